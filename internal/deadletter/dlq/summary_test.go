package dlq

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/maybe"
)

func TestFold(t *testing.T) {
	for message, want := range map[string]string{
		"10.0.0.7:3000 answered 422 Unprocessable Entity: order 404": "* answered 422 Unprocessable Entity: order *",
		"HTTP/1.1 503, then status code: 499 for 500 ms":             "HTTP/* 503, then status code: 499 for * ms",
		"404 Client Error, user 404 not found, status 7":             "404 Client Error, user * not found, status *",
		"order 1234 has no customer":                                 "order * has no customer",
		"user deadbeef-dead-4bad-beef-decafcafebad is gone":          "user * is gone",
		"dial 10.0.0.7:5432 at 2027-01-05T10:00:00.5Z: slow":         "dial * at *: slow",
		"no charge ch_3Nx9 after 1.5s\r\n\tat Main.java":             "no charge * after *",
	} {
		if got := fold(message); got != want {
			t.Errorf("fold(%q) = %q, want %q", message, got, want)
		}
	}
}

func TestASummaryIsBoundedAndCountsEverything(t *testing.T) {
	s := newSummary()
	add := func(topic, message string) {
		s.add(Entry{Record: new(kgo.Record), Letter: deadletter.Letter{Origin: deadletter.Origin{Topic: topic, Message: message}}})
	}
	for i := range 2000 {
		add(strings.Repeat("t", i+1), "common")
		add("orders", strings.Repeat("a", i/50+1)+strings.Repeat("b", i%50))
	}
	kinds, counted := s.Kinds(), s.Ungrouped
	for _, kind := range kinds {
		counted += kind.Count
	}
	if len(kinds) != maxKinds || len(kinds[0].Sources) != maxSources || counted != 4000 || s.Total != 4000 {
		t.Errorf("%d kinds, %d sources, %d counted of %d", len(kinds), len(kinds[0].Sources), counted, s.Total)
	}
}

func TestEveryWayOfReplayingHasAGroupOfItsOwn(t *testing.T) {
	at := time.Unix(1, 0)
	seen := map[string]bool{groupFor("dlq", [16]byte{1}, Filter{}, ""): true, groupFor("dlq", [16]byte{}, Filter{}, "x"): true}
	for _, f := range []Filter{
		{}, {Error: "x"}, {SourceTopic: "x"}, {Group: "x"}, {Key: "x"}, {Headers: []Header{{Name: "x"}}},
		{Headers: []Header{{"x", maybe.Some("")}}}, {Since: at}, {Until: at},
		{Partition: maybe.Some[int32](0)}, {Offsets: maybe.Some(Offsets{})},
	} {
		group := groupFor("dlq", [16]byte{}, f, "")
		if seen[group] {
			t.Errorf("%+v shares %s", f, group)
		}
		seen[group] = true
	}
}
