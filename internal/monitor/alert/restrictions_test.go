package alert

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

const limitOpens, limitCloses = "+HeadwayMonitorPartlyBlind problem", "-HeadwayMonitorPartlyBlind problem"

func denied(name string) report.Group {
	g := unreadable(name, report.Denied)
	g.Problems[0].Message = "denied " + name
	return g
}

// inPart is what a principal gets that may not list every group.
func inPart(groups ...report.Group) report.Report {
	return report.Report{Groups: groups, Problems: problem(report.Denied)}
}

func (r *rig) wantWarning(evidence ...string) {
	r.t.Helper()
	r.wantAlerts(limitOpens)
	if told := r.wantMessages("opened 1")[0].Incidents[0]; told.Severity != warning || !slices.Equal(told.Evidence, evidence) {
		r.t.Errorf("the webhook was told %+v, want a warning of %q", told, evidence)
	}
}

func TestEachLimitIsNamedInOneWarning(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.rounds(1, of(healthy("ok"), denied("a")))
		r.rounds(30, of(healthy("ok"), denied("a"), denied("b")))
		r.wantWarning("denied a", "denied b")

		seen := of(healthy("ok"), denied("a"), denied("b"), denied("c"))
		r.rounds(30, seen)
		r.wantWarning("denied c")
		seen.Problems = problem(report.NotFound)
		r.rounds(30, seen)
		r.wantWarning("it is not_found")

		seen.Groups[1] = healthy("a")
		r.rounds(30, seen)
		r.wantAlerts()
		seen.Groups[1] = denied("a")
		r.rounds(30, seen)
		r.wantWarning("denied a")

		r.restart(time.Second)
		r.rounds(30, seen)
		r.wantAlerts()
		r.rounds(calmRounds, of(healthy("ok")))
		r.wantAlerts(limitCloses, limitCloses, limitCloses, limitCloses)
	})
}

func TestAStandingLimitHidesNoOutageAndNoDeletion(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		r.rounds(10, inPart(healthy("a"), healthy("b")))
		r.wantWarning("it is denied")
		r.rounds(10, inPart(stalled("a"), unreadable("b", report.NoLeader)))
		r.wantAlerts("+HeadwayGroupStalled a", "+HeadwayMonitorPartlyBlind")
		r.rounds(30, report.Report{Groups: []report.Group{unreadable("a", report.Unreachable)}, Problems: problem(report.Unreachable)})
		r.wantAlerts("+HeadwayMonitorBlind")
		r.rounds(10, inPart(stalled("a"), healthy("b")))
		r.wantAlerts("-HeadwayMonitorBlind", "-HeadwayMonitorPartlyBlind")
		r.rounds(1, inPart(healthy("b")))
		r.wantAlerts("-HeadwayGroupStalled a")
	})
}

func TestAGroupThatANewPrincipalNeverSawIsHeldForADay(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		withRig(t, func(_ *testing.T, r *rig) {
			r.rounds(5, of(stalled("a"), healthy("b")))
			if restarts {
				r.restart(time.Second)
			}
			r.rounds(60, inPart(healthy("b")))
			r.wantAlerts("+HeadwayGroupStalled a", limitOpens)
			time.Sleep(alertTTL)
			r.rounds(calmRounds, inPart(healthy("b")))
			r.wantAlerts("-HeadwayGroupStalled a", "+HeadwayMonitorBlind", "-HeadwayMonitorBlind")
		})
	}
}

func TestARevokedRightWarnsThoughNoFigureIsLost(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		g := healthy("a")
		r.rounds(10, of(g))
		g.Notes = []report.Note{{Code: report.Limited, Message: "It needs a right.", Revoked: true}}
		r.rounds(30, of(g))
		r.wantWarning("It needs a right")
	})
}

func TestAnOptionalRightWarnsOnlyWhenItIsLost(t *testing.T) {
	without := func(g report.Group, lost bool) report.Group {
		g.DataLossInSeconds, g.Findings = maybe.Value[float64]{}, nil
		g.Notes = []report.Note{{Code: report.Limited, Message: "It needs a right.", Revoked: lost}}
		return g
	}
	g := found(late("a", 9), report.FallingBehind, report.RetentionRisk)
	withRig(t, func(_ *testing.T, r *rig) {
		r.rounds(10, of(without(g, false)))
		r.wantAlerts()
		r.rounds(10, of(g))
		r.wantAlerts("+HeadwayGroupRetentionRisk a")
		r.wantMessages("opened 1")
		r.rounds(30, of(without(g, true)))
		r.wantWarning("It needs a right")
		r.rounds(10, of(g))
		r.wantAlerts(limitCloses)
	})
}

func TestTheEndOfOneLimitDoesNotClaimFullSight(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.rounds(30, of(healthy("ok"), denied("a")))
		r.rounds(30, of(healthy("ok"), denied("a"), denied("b")))
		r.wantMessages("opened 1", "opened 1")
		r.rounds(calmRounds, of(healthy("ok"), denied("a")))
		if told := r.wantMessages("closed 1")[0].Incidents[0].Summary; !strings.Contains(told, "others remain") {
			t.Errorf("the webhook was told %q", told)
		}
	})
}
