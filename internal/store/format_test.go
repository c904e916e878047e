package store

import (
	"compress/gzip"
	"fmt"
	"io"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
)

// The samples hold two and a half hours of rounds from sampleBegins, of which the last are in the journal, with one spike and its event,
// an incident and a value. A sample is never written again: add one for each new format.
var sampleBegins = time.Date(2026, 12, 1, 10, 0, 0, 0, time.UTC)

func unpacked(t *testing.T, format int) string {
	t.Helper()
	packed, err := os.Open(fmt.Sprintf("testdata/format%d.db.gz", format))
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	reader, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	path := newPath(t)
	if all, err := io.ReadAll(reader); err != nil || os.WriteFile(path, all, 0o600) != nil {
		t.Fatal(err)
	}
	return path
}

func opensWhole(t *testing.T, path string) {
	t.Helper()
	s := start(t, "", time.Now())
	s.Store = openPlace(t, Config{Place: placeOf(path), Retention: 200 * 365 * day}, slog.New(slog.DiscardHandler))
	defer s.Close()
	s.settle()
	spike := sampleBegins.Add(time.Hour)
	for step, count := range map[time.Duration]int{0: 900, history.CoarseStep: 33, time.Hour: 6} {
		samples, events := s.Read(one, billing, history.Stretch{From: sampleBegins, To: sampleBegins.Add(day), Step: step, MostEvents: 9})
		first := history.Sample{At: sampleBegins.UnixMilli(), TimeLag: 1.5, Backlog: 15, In: 10.5, Out: 9.25, AfterGap: true}
		peak := slices.IndexFunc(samples, func(s history.Sample) bool { return s.TimeLag == 217.4 && s.At == spike.UnixMilli() })
		if len(samples) != count || samples[0] != first || peak < 0 ||
			!slices.Equal(events, []report.Event{{At: spike, Kind: report.Rebalanced, Message: "3 members left"}}) {
			t.Errorf("at a step of %v there are %d samples, the peak is at %d, and the events are %+v", step, len(samples), peak, events)
		}
	}
	got, _, _ := s.Incident(t.Context(), "first")
	if got.PeakBacklog != maybe.Of[int64](1820) || !reflect.DeepEqual(got, stall("first", spike, time.Minute)) ||
		s.ids(nil, incident.Query{Group: "billing", From: spike}) != "first" || string(s.Load(one, "test")["key"]) != "value" {
		t.Errorf("got %+v and %q; the problem is %q", got, s.Load(one, "test"), s.Problem())
	}
}

func TestEveryFormatOpensWhole(t *testing.T) {
	for format := 1; format <= len(migrations); format++ {
		opensWhole(t, unpacked(t, format))
	}
}

func TestAMigrationIsMadeWholeOrNotAtAll(t *testing.T) {
	released := migrations
	defer func() { migrations = released }()
	path := unpacked(t, 1)
	migrations = append(slices.Clone(released), "DELETE FROM blocks; DELETE FROM no_such_table;")
	failed := start(t, path, time.Now())
	failed.awaitProblem("no_such_table")
	failed.Close()
	migrations = append(slices.Clone(released), "ALTER TABLE incidents ADD COLUMN owner TEXT;")
	opensWhole(t, path)
	migrations = released
	older := start(t, path, time.Now())
	older.awaitProblem("newer release")
	older.Close()
}
