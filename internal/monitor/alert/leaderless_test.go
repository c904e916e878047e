package alert

import (
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

func leaderless(name string) report.Group {
	g := found(unreadable(name, report.NoLeader), report.Unknown, report.PartitionOffline)
	g.Members, g.UnmeasuredPartitions = maybe.Of(1), 1
	return g
}

func TestGroupsWithNoLeaderPageOnceThroughARestart(t *testing.T) {
	withStore(t, func(t *testing.T, r *rig) {
		quiet, abandoned := leaderless("quiet"), leaderless("old")
		quiet.Silence, abandoned.Notes = report.Silence{ID: "s", Comment: "moving"}, []report.Note{{Code: report.Abandoned}}
		r.rounds(12, joined(groupsOf(leaderless("a"), leaderless("b"), quiet), healthy("well"), abandoned))
		m := r.wantMessages("opened 3")[0] // The third is the monitor's own.
		wantShared(t, m, "a", "b")
		if !strings.Contains(m.Text, "Critical") || !strings.Contains(m.Text, "Cannot read") || strings.Contains(m.Text, "quiet") {
			t.Error(m.Text)
		}
		r.kill(time.Second)
		r.rounds(20, of(leaderless("a"), leaderless("b"), quiet, healthy("well"))) // The new run never saw who led them.
		r.wantMessages()
		r.rounds(calmRounds+2, of(healthy("a"), leaderless("b"), healthy("well")))
		r.wantMessages()
		r.rounds(calmRounds+2, of(healthy("a"), healthy("b"), healthy("well")))
		wantShared(t, r.wantMessages("closed 3")[0], "a", "b")
	})
}

func TestAnElectionPagesNobody(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		for range 3 {
			r.rounds(2, joined(groupsOf(leaderless("a"), leaderless("b")), healthy("well")))
			r.rounds(2, of(healthy("a"), healthy("b"), healthy("well")))
		}
		r.wantMessages()
	})
}

func TestAGroupWithNoLeaderPagesWithinItsObjective(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		g := leaderless("a")
		g.ObjectiveSeconds = 30
		r.rounds(2, joined(groupsOf(g, unreadable("b", report.Unreachable)), healthy("well")))
		r.wantAlerts("+HeadwayGroupStalled a")
		r.wantMessages("opened 1")
	})
}
