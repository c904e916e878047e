package alert

import (
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// withLeaders gives a deadline to a group that cannot read, whose time lag cannot be measured.
// Records may have waited since the round before the first that showed it.
func (t timing) withLeaders(stall *condition, g *report.Group, r round) timing {
	if !g.Leaderless() {
		return t
	}
	first := r.now
	if stall != nil {
		first = stall.startedAt
	}
	breachAt := first.Add(time.Duration(g.ObjectiveSeconds*float64(time.Second)) - r.interval)
	if t.breachAt.IsZero() || breachAt.Before(t.breachAt) {
		t.breachAt = breachAt
	}
	t.mayBeElection = !r.now.After(first) && g.Status != report.Stalled
	t.imminent = t.imminent || (!t.mayBeElection && breachAt.Sub(r.now) <= lastRounds*r.interval)
	t.awaitsCause = false
	return t
}

// stillSetBack reports whether a group that was paged for its leaders has them again, and has yet to gain ground.
func stillSetBack(stall *condition, g *report.Group) bool {
	return stall != nil && stall.cause == string(report.PartitionOffline) && (g.Status == report.FallingBehind || g.Status == report.Behind)
}
