package alert

import (
	"math"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

const (
	// lastRounds is how many intervals ahead of a breach nothing is held back any longer. One would not survive a late round.
	lastRounds = 2
	// causeWaitRounds is for how many more rounds the page for a stall may wait for its cause.
	causeWaitRounds = 2
	// fastestRise is in seconds a second. A wait cannot outrun the clock, so anything faster is another record, or a better date.
	fastestRise = 2
)

// timing is how much room its objective leaves a group's alerts.
type timing struct {
	// breachAt is when time lag will pass the objective at its present pace. It is zero if that is not ahead, nor has just happened.
	breachAt time.Time
	// imminent says that waiting for another round could be too late.
	imminent bool
	// awaitsCause says that the cause is not known, and that there is time to wait for it.
	awaitsCause bool
	// mayBeElection says that all that shows a stall is one round without a leader.
	mayBeElection bool
}

// timingOf takes the time lag that the previous round proved, or 0.
func timingOf(g *report.Group, previous float64, r round) timing {
	var t timing
	interval := r.interval.Seconds()
	if left := secondsToBreach(g, previous, r); left < alertTTL.Seconds() {
		t.breachAt = r.observedAt.Add(time.Duration(left * float64(time.Second)))
		t.imminent = left <= lastRounds*interval
	}
	most, bounded := g.TimeLagAtMostSeconds.Get()
	t.awaitsCause = (g.Undecided || !hasRootCause(g)) && bounded && most+causeWaitRounds*interval < nearShare*g.ObjectiveSeconds
	return t
}

// secondsToBreach is infinite for a group that was already over its objective, or seems to have leapt there.
// Neither has a deadline to beat, and the latter may be a blip.
func secondsToBreach(g *report.Group, previous float64, r round) float64 {
	least, proved := g.TimeLagAtLeastSeconds.Get()
	if !proved || g.CaughtUp() || previous >= g.ObjectiveSeconds {
		return math.Inf(1)
	}
	lag := least
	if figure := g.TimeLagSeconds.Or(0); least >= clearShare*figure {
		lag = max(lag, figure)
	}
	left := max(0, g.ObjectiveSeconds-lag)
	if g.Status == report.Stalled && least < g.ObjectiveSeconds {
		return left
	}
	pace := (least - previous) / r.elapsed.Seconds()
	// Under an objective of a round or two, one slow record looks like a rise. There it takes the verdict of a whole window.
	sustained := g.Status == report.Stalled || g.Status == report.FallingBehind || least >= confirmRounds*r.interval.Seconds()
	if previous > 0 && sustained && pace > 0 && pace <= fastestRise {
		return left / min(pace, 1)
	}
	return math.Inf(1)
}

// roundsToOpen is for how many rounds a rule's condition must hold.
func (t timing) roundsToOpen(r *rule) int {
	switch {
	case t.mayBeElection && r == stalledRule:
		return confirmRounds
	case t.imminent && r.guardsObjective():
		return 1
	case t.awaitsCause && r == stalledRule:
		return confirmRounds + causeWaitRounds
	default:
		return confirmRounds
	}
}

// aboutToPass reports whether a group that loses ground is as good as over its objective.
func (t timing) aboutToPass(g *report.Group) bool {
	return t.imminent && g.Status == report.FallingBehind && !waitsAsUsual(g) &&
		g.TimeLagAtLeastSeconds.Or(0) >= clearShare*g.ObjectiveSeconds
}
