package deadletter

import (
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/maybe"
)

var (
	forBilling = Target{Topic: "orders", Partition: 2, Group: "billing", ProducerID: 41}

	// storedMark is in people's topics, on a record with the key "k" and the value "10".
	storedMark = headers(
		"trace", "abc",
		"headway.replay.topic", "orders",
		"headway.replay.partition", "2",
		"headway.replay.offset", "125001",
		"headway.replay.timestamp", "1799143200000",
		"headway.replay.group", "billing",
		"headway.replay.producer", "41",
		"headway.replay.digest", "9f101cb936583a88c917eb5f0f6bd49e",
	)
)

func replayed(to Target) *kgo.Record {
	return Letter{origin, Headway, stored[:1]}.Replay([]byte("k"), []byte("10"), to)
}

func delivered(r *kgo.Record) Delivery {
	d := Delivery{Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value, ProducerID: maybe.Of(forBilling.ProducerID)}
	for _, header := range r.Headers {
		d.Headers = append(d.Headers, Header(header))
	}
	return d
}

func TestTheStoredMark(t *testing.T) {
	want := &kgo.Record{Topic: "orders", Partition: 2, Key: []byte("k"), Value: []byte("10"), Headers: storedMark}
	if got := replayed(forBilling); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got.Headers)
	}
	if d := delivered(want); d.ReplayedForAnother("billing") || !d.ReplayedForAnother("audit") {
		t.Error("it is not for billing alone")
	}
}

func TestAMarkHoldsOnlyForTheRecordThatTheReplayWrote(t *testing.T) {
	for name, change := range map[string]func(*Delivery){
		"another topic":            func(d *Delivery) { d.Topic = "eu.orders" },
		"another partition":        func(d *Delivery) { d.Partition = 0 },
		"another key":              func(d *Delivery) { d.Key = []byte("j") },
		"another value":            func(d *Delivery) { d.Value = []byte("11") },
		"a tombstone":              func(d *Delivery) { d.Value = nil },
		"the same bytes, cut anew": func(d *Delivery) { d.Key, d.Value = []byte("k1"), []byte("0") },
		"a changed header":         func(d *Delivery) { d.Headers[0].Value = []byte("def") },
		"a header before":          func(d *Delivery) { d.Headers = slices.Insert(d.Headers, 0, Header{Key: "try"}) },
		"a header after":           func(d *Delivery) { d.Headers = append(d.Headers, Header{Key: "try"}) },
		"no digest":                func(d *Delivery) { d.Headers = d.Headers[:len(d.Headers)-1] },
		"an exact copy":            func(d *Delivery) { d.ProducerID = maybe.Of[int64](42) },
		"a copy without an ID":     func(d *Delivery) { d.ProducerID = maybe.Of[int64](-1) },
	} {
		d := delivered(replayed(forBilling))
		change(&d)
		if d.ReplayedForAnother("audit") {
			t.Errorf("%s is passed over", name)
		}
	}
	if delivered(replayed(Target{Topic: "retry", ProducerID: forBilling.ProducerID})).ReplayedForAnother("audit") {
		t.Error("a replay for any group is passed over")
	}
}

func TestAReplayThatFailsAgainStillSaysWhereItFirstWas(t *testing.T) {
	record, again := replayed(forBilling), origin
	for range 5 {
		again.Offset++
		letter, err := Unwrap(Wrap("dlq", record.Key, record.Value, record.Headers, again).Headers)
		if err != nil {
			t.Fatal(err)
		}
		record = letter.Replay(record.Key, record.Value, forBilling)
	}
	if !reflect.DeepEqual(record.Headers, storedMark) {
		t.Errorf("got %q", record.Headers)
	}

	// A record that only inherited the headers was where its own letter says.
	derived := Letter{again, Headway, storedMark}.Replay(nil, []byte("derived"), forBilling)
	if len(derived.Headers) != len(storedMark) || string(derived.Headers[3].Value) != "125006" {
		t.Errorf("got %q", derived.Headers)
	}
}

func TestARecordWithoutAMarkCostsNoAllocation(t *testing.T) {
	for _, d := range []Delivery{{}, {Headers: []Header{{Key: "trace"}}}} {
		if n := testing.AllocsPerRun(10, func() { d.ReplayedForAnother("audit") }); n > 0 {
			t.Errorf("%v allocations", n)
		}
	}
}
