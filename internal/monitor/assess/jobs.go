package assess

import (
	"github.com/headway/headway/internal/monitor/assess/series"
)

// A periodic job joins, reads what has gathered, and leaves. Between its runs it looks like a
// service that has died. What tells them apart is the last run: a service stays once it has caught up.

// runs follows the times during which a group has members.
type runs struct {
	// Of the present run: its first look, the wait that it found, and the first look at which it had caught up.
	began, foundWait, caughtUpAt float64
	// unseen is for how long before that first look it may have run.
	unseen float64
	// lastWait is the group's time lag at the last look that measured it, at measuredAt.
	lastWait, measuredAt float64
	// likeJob says that the last run ended as a job's does.
	likeJob bool
	// ended says that some run has. trusted says that one wait will do for a period:
	// it is within the objective, and no service came before.
	ended, trusted bool
	// waits are what the last unbroken series of such runs found.
	waits series.Durations
}

func (g *group) learnRuns() {
	r, wait := &g.history.runs, oldestAge(g.partitions)
	if g.out.UnmeasuredPartitions > 0 {
		if r.began == never && len(g.seen.Members) > 0 { // It may be over before anything is measured.
			r.began, r.foundWait, r.caughtUpAt, r.unseen = g.now, r.lastWait, never, 0
		}
		return
	}
	running, moved := len(g.seen.Members) > 0, g.any(func(p *partition) bool { return p.gained > 0 })
	// A short run can fall between two looks.
	if r.began == never && (running || (moved && g.seen.Joined && g.now-g.history.membership.populatedAt > resetLooks*g.history.lookGap)) {
		r.began, r.foundWait, r.caughtUpAt, r.unseen = g.now, r.lastWait, never, max(0, g.lastLook-r.measuredAt)
	}
	if r.lastWait, r.measuredAt = wait, g.now; g.lastLook == never {
		r.foundWait = wait // Of a run that is under way.
	}
	if r.began == never {
		return
	}
	brief, length := briefRunShare*g.baseWindow, g.now-r.began
	if running {
		if r.caughtUpAt == never && !g.any(func(p *partition) bool { return p.clearAt < r.began }) {
			r.caughtUpAt = g.now
		}
		if r.caughtUpAt != never && g.now-r.caughtUpAt > brief {
			r.likeJob, r.waits = false, series.Durations{} // It stays, so it is a service.
		}
		return
	}
	cleared := wait <= r.unseen+length+resetLooks*g.history.lookGap+clockTolerance
	r.trusted, r.ended = (r.likeJob || !r.ended) && r.foundWait < lastChanceShare*g.strictestObjective(), true
	short := length <= max(brief, r.foundWait, resetLooks*g.history.lookGap)
	r.likeJob = cleared && short && (r.caughtUpAt == never || g.now-r.caughtUpAt <= brief)
	switch {
	case !r.likeJob:
		r.waits = series.Durations{}
	case r.foundWait >= brief:
		r.waits.Add(r.foundWait + g.history.lookGap)
	}
	r.began = never
}

// period is the longest that records wait for a job's next run, or 0 until its runs have shown it, and while they disagree.
func (r *runs) period() float64 {
	if r.waits.Len() == 0 || (r.waits.Len() == 1 && !r.trusted) || r.waits.Shortest() < regularShare*r.waits.UsualLongest() {
		return 0
	}
	return r.waits.UsualLongest()
}

// mayBeBetweenRuns reports whether an empty group may be a job: its last run was like one, or we have seen none.
func (g *group) mayBeBetweenRuns() bool {
	h := g.history
	return len(g.seen.Members) == 0 && (h.runs.likeJob || (h.membership.populatedAt == never && !g.seenToMove))
}

// nextRunDue is the wait at which a job is overdue. Until its period is known, that is as late as the objective allows.
func (g *group) nextRunDue(p *partition) float64 {
	period := g.history.runs.period()
	if period == 0 {
		return lastChanceShare * g.objectiveOf(p)
	}
	return min(period/regularShare+g.history.lookGap, max(lastChanceShare*g.objectiveOf(p), period+g.history.lookGap))
}

func hasMoved(p *partition) bool { return p.movedAt != never }
