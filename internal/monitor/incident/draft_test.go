package incident

import (
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

func TestAnIncidentHasItsCausesCertaintyAndCorrectedOnset(t *testing.T) {
	d := NewDraft(time.Time{}, time.Time{})
	look := func(at, since int, certainty report.Certainty) {
		f := report.Finding{Cause: report.NoConsumers, Certainty: certainty, Since: new(minute(since))}
		d.Look(&report.Group{Status: report.Stalled, Findings: []report.Finding{f}}, minute(at), time.Minute)
	}
	want := func(began int, certainty report.Certainty) {
		t.Helper()
		if got := d.Detail(); !got.BeganAt.Equal(minute(began)) || got.Certainty != certainty {
			t.Errorf("began at %v and is %q, want %v and %q", got.BeganAt, got.Certainty, minute(began), certainty)
		}
	}
	look(42, 8, report.Suspected)
	d.Open(Subject{ID: "a", Group: new("billing")}, minute(42), minute(42))
	want(8, report.Suspected)
	look(43, 0, report.Seen)
	want(0, report.Seen)
	look(44, 30, report.Seen)
	want(0, report.Seen)
}

func openDraft(findings ...report.Finding) *Draft {
	d := NewDraft(time.Time{}, time.Time{})
	d.Look(&report.Group{Status: report.Stalled, Findings: findings}, minute(1), time.Minute)
	d.Open(Subject{ID: "a", Group: new("billing")}, minute(1), minute(1))
	return d
}

func TestAnEndInAGapIsDatedWheneverItIsLearnedOf(t *testing.T) {
	unknown := report.Group{Status: report.Unknown}
	well := report.Group{Status: report.OK}
	unknown.Backlog, well.Backlog = maybe.Of[int64](5), maybe.Of[int64](0)
	told := well
	told.Events = []report.Event{{At: minute(4), Kind: report.FindingClosed}}
	stalled, catchingUp := unknown, told
	stalled.Status, catchingUp.Status, catchingUp.Backlog = report.Stalled, report.CatchingUp, unknown.Backlog
	for name, c := range map[string]struct {
		looks  []report.Group
		end    int
		unseen bool
	}{
		"at once":             {[]report.Group{told, told}, 4, true},
		"after unknown looks": {[]report.Group{unknown, unknown, told}, 4, true},
		"a round later":       {[]report.Group{well, told}, 4, true},
		"never":               {[]report.Group{unknown, well}, 11, true},
		"still catching up":   {[]report.Group{catchingUp, told}, 11, true},
		"still in trouble":    {[]report.Group{stalled, told}, 11, false},
	} {
		d := openDraft(report.Finding{Cause: report.NoConsumers}).Stored(minute(1)).Draft(minute(1))
		for i := range c.looks {
			g := &c.looks[i]
			d.Look(g, minute(10+i), time.Minute)
			if g.Status == report.Unknown || g.Status == report.Stalled {
				d.Holds(Alert{}, g.Status == report.Stalled)
			} else {
				d.Clear()
			}
		}
		if outcome := d.Close("Recovered", minute(20)); !d.Ended().Equal(minute(c.end)) || (outcome != "Recovered") != c.unseen {
			t.Errorf("%s: %q at %v, want %v", name, outcome, d.Ended(), minute(c.end))
		}
	}
}

func TestAFinishedIncidentForecastsNothing(t *testing.T) {
	d := openDraft(report.Finding{Cause: report.ObjectiveRisk}, report.Finding{Cause: report.RetentionRisk, Summary: "Loss in 5m"})
	if open := d.Detail().Findings; len(open) != 2 {
		t.Errorf("while open it has %+v", open)
	}
	d.Opened(Alert{Forecast: true, Finding: report.Finding{Summary: "Late in 2s"}}, minute(1))
	d.Close("Recovered", minute(2))
	if got := d.Detail().Summary; got != "Forecast at the time: Late in 2s" {
		t.Errorf("once ended its summary is %q", got)
	}
	if ended := d.Detail().Findings; len(ended) != 1 || ended[0].Summary != "Forecast at the time: Loss in 5m" {
		t.Errorf("once ended it has %+v", ended)
	}
}

func TestOnlyATopicOverItsOwnObjectiveCountsAsOver(t *testing.T) {
	d := openDraft()
	look := func(at int, topic string, lag, objective float64) {
		wait := report.TimeLag{TimeLagSeconds: maybe.Of(lag), TimeLagAtLeastSeconds: maybe.Of(lag)}
		g := report.Group{
			Status: report.Behind, Counts: report.Counts{Backlog: maybe.Of[int64](9)}, ObjectiveTopic: topic, ObjectiveSeconds: objective,
			TimeLag:    report.TimeLag{TimeLagSeconds: maybe.Of(2400.0), TimeLagAtLeastSeconds: maybe.Of(lag)},
			Partitions: []report.Partition{{Topic: topic, TimeLag: wait}},
		}
		d.Look(&g, minute(at), time.Minute)
	}
	look(2, "orders.retry", 2400, 3600)
	look(3, "orders", 100, 120)
	look(4, "orders", 160, 120)         // Over for 40 s.
	look(5, "orders.retry", 2400, 3600) // Down from 160 s to 80 s or less, so over for half of the minute.
	d = d.Stored(minute(5)).Draft(minute(6))
	look(7, "orders.retry", 2400, 3600)
	got := d.Detail()
	if got.SecondsOverObjective != 70 || got.PeakTimeLagSeconds.Or(0) != 160 ||
		got.ObjectiveTopic != "orders" || got.ObjectiveSeconds != 120 {
		t.Errorf("got %+v, want 70 s over, and a peak of 160 s on orders", got.Incident)
	}
}
