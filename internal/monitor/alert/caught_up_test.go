package alert

import (
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

func TestAnOldMarkerHoldsNoAlertOpenOnceTheGroupHasCaughtUp(t *testing.T) {
	g := found(late("billing", 900), report.Unknown)
	g.TimeLagAtLeastSeconds, g.DataLossInSeconds = maybe.Of(0.0), maybe.Value[float64]{}
	caughtUp := g
	caughtUp.Notes = []report.Note{{Code: report.CaughtUp}}
	for _, rule := range groupRules {
		if rule.read(&g) == over || rule.read(&caughtUp) != over {
			t.Errorf("%s reads %d without the note, and %d with it", rule.name, rule.read(&g), rule.read(&caughtUp))
		}
	}
}

func TestAStallIsNotDatedByAnOldMarker(t *testing.T) {
	g := found(late("billing", 86400), report.Stalled)
	g.TimeLagAtLeastSeconds = maybe.Of(40.0)
	if got, want := describeStalled(&g).summary, "Stalled with a backlog of 500, at least 40s behind"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
