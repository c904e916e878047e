package relay_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/relay"
)

func field(t testing.TB, typed string) *relay.Field {
	t.Helper()
	var f relay.Field
	if err := f.Set(typed); err != nil {
		t.Fatal(err)
	}
	return &f
}

func withHeader(value string) *headway.Record {
	return &headway.Record{Headers: []headway.Header{{Key: "H", Value: []byte(value)}}}
}

const sentMillis = 1_700_000_000_500

func TestATimeIsReadFromAHeaderOrTheValue(t *testing.T) {
	record := withHeader("1700000000500")
	record.Value = []byte(`{"@timestamp": "2023-11-14T23:13:20.5+01:00", "s": [1700000000.5], "ns": 1700000000500000000}`)
	for _, typed := range []string{"header:h", "JSON: @timestamp", "json:$.s[0]", "json:.ns"} {
		if got, err := field(t, typed).Time(record, nil); err != nil || got.UnixMilli() != sentMillis {
			t.Errorf("%s is %v: %v", typed, got, err)
		}
	}
	for _, text := range []string{
		"2023-11-14t22:13:20.5z", "2023-11-14 22:13:20.500+00", "2023-11-14T23:13:20,5+0100", "2023-11-14 22:13:20.5 UTC",
		"2023-11-14 22:13:20.5 +0000 UTC", "2023-11-14 14:13:20.5 -0800", "2023-11-14T23:13:20.5+01:00[Europe/Paris]",
	} {
		if got, err := field(t, "header:h").Time(withHeader(text), nil); err != nil || got.UnixMilli() != sentMillis {
			t.Errorf("%s is %v: %v", text, got, err)
		}
	}
}

func TestATimeThatIsInDoubtIsUnknownWithTheReason(t *testing.T) {
	for reason, texts := range map[string][]string{
		"--published-zone": {"2023-11-14 22:13:20", "2023-11-14T22:13:20.5"},
		"cannot be true": {
			"0", "7", "-1", "NaN", "Inf", "8999999999", "20231114221320", "0001-01-01T00:00:00Z", "1970-01-01T00:00:01Z",
			"9999-12-31T23:59:59Z",
		},
		"missing": {"", "yesterday", "2023-11-14", "2023-11-14 14:13:20 PST"},
	} {
		for _, text := range texts {
			if got, err := field(t, "header:h").Time(withHeader(text), nil); !got.IsZero() || !strings.Contains(fmt.Sprint(err), reason) {
				t.Errorf("%q is %v: %v; want %q", text, got, err, reason)
			}
		}
	}
}

func TestANamedZoneIsForTimesThatHaveNone(t *testing.T) {
	zone, err := time.LoadLocation("America/Los_Angeles")
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"2023-11-14 14:13:20": "2023-11-14T22:13:20Z", "2023-11-14T14:13:20Z": "2023-11-14T14:13:20Z",
		"2023-11-05 01:30:00": "2023-11-05T09:30:00Z", // That hour came twice.
	} {
		if got, err := field(t, "header:h").Time(withHeader(text), zone); err != nil || got.UTC().Format(time.RFC3339) != want {
			t.Errorf("%s is %v, want %s: %v", text, got, want, err)
		}
	}
}

func FuzzATimeIsTrueOrUnknown(f *testing.F) {
	f.Add("2023-11-14 22:13:20.5 +0000 UTC")
	f.Add("1.7e18")
	f.Fuzz(func(t *testing.T, text string) {
		at, err := field(t, "header:h").Time(withHeader(text), time.UTC)
		if at.IsZero() != (err != nil) || (err == nil && (at.Year() < 2001 || at.Year() > time.Now().Year()+2)) {
			t.Errorf("%q is %v: %v", text, at, err)
		}
	})
}

func TestOnlyANameBecomesAClass(t *testing.T) {
	for text, shown := range map[string]bool{
		"": true, "view": true, "com.shop.OrderPaid/v2": true, "404": true, "größe": true, "named 123456": true,
		"4111 1111 1111 1111": false, "ann@example.com": false, `{"type":"view"}`: false, "\xff": false, strings.Repeat("a", 65): false,
	} {
		want := "other"
		if shown {
			want = text
		}
		if got := field(t, "header:h").Class(withHeader(text), []string{"named 123456"}); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}
