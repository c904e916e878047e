package store

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/report"
)

func TestARestartKeepsEveryRoundAndLeavesAGap(t *testing.T) {
	path := newPlace(t)
	s := start(t, path, ago(5*time.Hour))
	s.repeat(30*time.Minute, lagging(1.234))
	rebalanced := lagging(300)
	rebalanced.Events = []report.Event{{At: s.now.Add(time.Nanosecond), Kind: report.Rebalanced, Message: "3 members left"}}
	s.repeat(time.Minute, rebalanced)
	s.repeat(time.Minute, report.Group{Cluster: billing.Cluster, Name: billing.Name})
	before := s.all()
	s.Close()

	s = start(t, path, s.now.Add(2*time.Minute))
	s.repeat(2*time.Hour, lagging(2))
	after := s.all()
	if n := len(before.Points); len(after.Points) != n+720 || !slices.Equal(after.Points[:n], before.Points) {
		t.Errorf("%d points became %d, or changed", n, len(after.Points))
	}
	if !slices.Equal(after.Events, rebalanced.Events) || !after.Begins.Equal(before.Begins) {
		t.Errorf("got %+v from %v", after.Events, after.Begins)
	}
	for _, most := range []int{0, 100, 400} {
		points := s.board.History(billing, before.Begins, s.now, most).Points
		if gaps := gapsOf(points); len(gaps) != 1 || gaps[0] != 2*time.Minute+interval {
			t.Errorf("in %d points, the gaps are %v", most, gaps)
		}
	}
}

func TestAnySpanIsThinnedWithItsPeakAndTheOldIsPruned(t *testing.T) {
	path := newPlace(t)
	s := start(t, path, ago(34*day))
	s.SaveIncident(one, stall("old", s.now, time.Hour))
	s.SaveIncident(one, stall("open", s.now, 0))
	s.Save(other, set("old", "x"))
	s.SaveIncident(other, stall("abandoned", s.now, 0))
	s.id = other.Identity
	s.round(lagging(1))
	s.id = one.Identity
	gone := lagging(1)
	gone.Name = "gone"
	s.round(gone)
	var spikes []time.Time
	for range 17 {
		next := s.now.Add(2 * day)
		s.repeat(70*time.Minute, lagging(2))
		spikes = append(spikes, s.now)
		s.round(lagging(float64(100 + len(spikes))))
		s.repeat(time.Hour, lagging(2))
		s.now = next
	}
	s.Close()

	s = start(t, path, time.Now())
	s.round(lagging(2))
	s.settle()
	for i, spike := range spikes {
		for _, reach := range []time.Duration{10 * time.Minute, 6 * time.Hour, 30 * day} {
			points := s.board.History(billing, spike.Add(-reach), spike.Add(time.Hour), 60).Points
			if time.Since(spike) > DefaultRetention+time.Hour {
				if len(points) > 0 {
					t.Errorf("spike %d has outlived the retention", i)
				}
			} else if peak := peakOf(points); time.Since(spike) < DefaultRetention &&
				(peak.TimeLagSeconds != maybe.Of(float64(101+i)) || !peak.At.Equal(spike) || len(points) > 75) {
				t.Errorf("spike %d at %v, from %v before it: %d points with the peak %+v", i, spike, reach, len(points), peak)
			}
		}
	}
	var series, hours, days, incidents int
	err := s.readable().reads.QueryRowContext(t.Context(), `SELECT (SELECT count(*) FROM series),
		(SELECT count(*) FROM blocks WHERE tier = 0), (SELECT count(*) FROM blocks WHERE tier = 1),
		(SELECT count(*) FROM incidents)`).Scan(&series, &hours, &days, &incidents)
	if err != nil || series != 1 || hours > 4 || days > 31 || incidents != 1 || len(s.Load(other, "test")) > 0 {
		t.Errorf("%d series, %d hours, %d days and %d incidents are left: %v", series, hours, days, incidents, err)
	}
}

func TestAGroupThatIsGoneKeepsItsPast(t *testing.T) {
	s := start(t, newPlace(t), ago(2*time.Hour))
	s.repeat(25*time.Minute, lagging(7))
	s.repeat(time.Minute, lagging(8))
	before := s.all()
	s.repeat(time.Minute)
	if after := s.all(); !reflect.DeepEqual(after, before) || len(after.Points) != 156 {
		t.Errorf("%d points became %d", len(before.Points), len(after.Points))
	}
}

func TestARecentSpanNeedsNoFile(t *testing.T) {
	s := start(t, newPlace(t), time.Now().Add(-8*time.Hour))
	s.repeat(8*time.Hour, lagging(1))
	counting := &countedReads{Store: s.Store}
	s.board.Store = counting
	for _, span := range []time.Duration{time.Minute, time.Hour, 6 * time.Hour, 30 * day} {
		if points := s.board.History(billing, time.Now().Add(-span), time.Time{}, 120).Points; len(points) == 0 || counting.reads > 0 {
			t.Errorf("%v took %d reads for %d points", span, counting.reads, len(points))
		}
	}
	from := time.Now().Add(-5 * time.Hour)
	if zoomed := s.board.History(billing, from, from.Add(10*time.Minute), 120).Points; len(zoomed) != 60 || counting.reads != 1 {
		t.Errorf("zooming took %d reads for %d points, want every round", counting.reads, len(zoomed))
	}
}

func TestClustersOfOneNameAreNeverMixed(t *testing.T) {
	path := newPlace(t)
	s := start(t, path, ago(2*time.Hour))
	holds := func(identity string, lag float64, points int) {
		t.Helper()
		s.settle()
		all, got := s.all().Points, s.board.View().Clusters[0].Saved.Identity
		if got != identity || len(all) != points ||
			slices.ContainsFunc(all, func(p history.Point) bool { return p.TimeLagSeconds.Or(0) != lag }) {
			t.Errorf("%q has %+v, want %q with %d of %v", got, all, identity, points, lag)
		}
	}
	unreachable := func(address string) {
		s.board.Watch(board.Watched{Name: "default", Interval: interval, Address: address})
		s.board.Publish("default", &report.Report{ObservedAt: s.now, Problems: []report.Problem{{Kind: report.Unreachable}}}, 0)
	}
	s.round(lagging(1))
	s.id = "other" // The name now leads elsewhere.
	s.round(lagging(2))
	holds("other", 2, 1)
	s.id = "one"
	s.round(lagging(1))
	holds("one", 1, 2)
	s.Close()

	s = start(t, path, s.now)
	unreachable("kafka:9092")
	holds("one", 1, 2)
	unreachable("moved:9092")
	holds("", 0, 0)
	s.round(lagging(1))
	holds("one", 1, 3)

	for _, s.id = range []string{"", "5L6g3nShT-eMCtK--X86sw"} { // No ID, and one that every container has.
		for _, address := range []string{"a:9092", "b:9092"} {
			s.board.Watch(board.Watched{Name: "default", Interval: interval, Address: address})
			s.round(lagging(3))
			holds(s.board.View().Clusters[0].Saved.Identity, 3, 1)
		}
	}
}

func TestOutputThatIsLearnedLateIsStored(t *testing.T) {
	path := newPlace(t)
	s := start(t, path, ago(2*time.Hour))
	for i := range int64(200) {
		g := lagging(1)
		g.WindowSeconds = 300
		g.Partitions = []report.Partition{{
			Topic: "orders", End: maybe.Of(100*i + 50), Committed: maybe.Of(700 * (i / 7)),
			Counts: report.Counts{Backlog: maybe.Of[int64](50)},
		}}
		s.round(g)
	}
	s.settle()
	before := s.all().Points
	s.Close()
	s = start(t, path, s.now)
	s.round()
	if after := s.all().Points; !slices.Equal(after, before) || after[118].OutPerSecond != maybe.Of(10.0) {
		t.Errorf("got %+v, want %+v", after, before)
	}
}

func TestARunOfSamplesIsReadBackToAThousandth(t *testing.T) {
	figure := rapid.OneOf(rapid.Just[float32](-1), rapid.Float32Range(0, 1e15))
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.Custom(func(t *rapid.T) history.Sample {
			return history.Sample{
				At: rapid.Int64Range(0, 1<<42).Draw(t, "at"), TimeLag: figure.Draw(t, "lag"), In: figure.Draw(t, "in"), Out: -1,
				Backlog:     float32(rapid.Int64Range(-1, 1<<60).Draw(t, "backlog")),
				StepSeconds: rapid.Int32Range(0, 3600).Draw(t, "step"), AfterGap: rapid.Bool().Draw(t, "gap"),
			}
		})).Draw(t, "samples")
		encoded := appendRun(nil, 1<<40, want)
		d, cut := decoder{rest: encoded}, decoder{rest: encoded[:len(encoded)-1]}
		near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= 0.001 }
		same := slices.EqualFunc(d.run(nil, 1<<40), want, func(a, b history.Sample) bool {
			nearEnough := near(a.TimeLag, b.TimeLag) && near(a.In, b.In)
			a.TimeLag, a.In = b.TimeLag, b.In
			return nearEnough && a == b
		})
		if cut.run(nil, 0); !same || d.err != nil || len(d.rest) > 0 || cut.err == nil {
			t.Fatalf("the same: %v; errors: %v, and of a cut run %v", same, d.err, cut.err)
		}
	})
}

func TestWhatWasOpenBeforeARestartIsClosedAndNotOpenedAgain(t *testing.T) {
	stuck := func(name string, lag float64) report.Group {
		g := lagging(lag)
		g.Name, g.Status, g.TimeLagAtLeastSeconds = name, report.Stalled, maybe.Of(lag)
		g.Findings = []report.Finding{{Cause: report.StuckPartition, Summary: "orders/2 is stuck"}}
		return g
	}
	path := newPlace(t)
	s := start(t, path, ago(2*time.Hour))
	s.repeat(time.Minute, stuck("billing", 600), stuck("deleted", 600))
	s.Close()
	s = start(t, path, s.now)
	s.repeat(time.Minute, stuck("billing", 120))
	s.repeat(time.Minute, lagging(1))
	events := s.all().Events
	var kinds []report.EventKind
	for _, event := range events {
		kinds = append(kinds, event.Kind)
	}
	want := []report.EventKind{history.ObjectiveBreached, report.FindingOpened, history.ObjectiveMet, report.FindingClosed}
	slices.Sort(kinds)
	slices.Sort(want)
	if !slices.Equal(kinds, want) || !strings.Contains(events[2].Message, "peak of 10m") || len(s.Load(one, "history")) > 0 {
		t.Errorf("got %+v, and kept %q", events, s.Load(one, "history"))
	}
}

func TestAGroupThatNeverSettlesKeepsOnlyItsLatestEvents(t *testing.T) {
	s := start(t, newPlace(t), ago(day))
	for s.now.Before(ago(day - 8*time.Hour).Add(time.Second)) {
		g := lagging(1)
		g.Events = []report.Event{{At: s.now, Kind: report.Rebalanced}}
		s.repeat(interval, g)
	}
	var kept int
	err := s.readable().reads.QueryRowContext(t.Context(), "SELECT count(*) FROM events").Scan(&kept)
	if events := s.all().Events; err != nil || kept != mostEvents || len(events) < 500 ||
		!events[len(events)-1].At.Equal(s.now.Add(-interval)) {
		t.Errorf("%d are kept and %d shown: %v", kept, len(events), err)
	}
}
