package assess

import (
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// The reasons for which a group that has caught up stays unknown.
const (
	mayHoldNoRecords = "lag may hold no records"
	mayBeOneShort    = "commits may be one short"
	mayPredateGroup  = "records may predate the group"
)

const tooFewCommits = "too few commits seen"

// status gives the first symptom that holds and, when that is unknown, why.
func (g *group) status() (report.Status, string) {
	doubt := g.doubt()
	switch {
	case g.any(func(p *partition) bool { return p.frozen }):
		return report.Stalled, ""
	case g.history.verdict.rising && len(g.partitions) > 0:
		return report.FallingBehind, ""
	case doubt != "":
		return report.Unknown, doubt
	case g.trend.Falling() || g.gainsGroundAfterStop():
		return report.CatchingUp, ""
	case g.overObjective():
		return report.Behind, ""
	default:
		return report.OK, ""
	}
}

func (g *group) any(test func(*partition) bool) bool { return slices.ContainsFunc(g.partitions, test) }

func (g *group) overObjective() bool {
	return g.any(func(p *partition) bool { return p.age > g.objectiveOf(p) })
}

// doubt says what keeps us from calling the group healthy, if anything does.
func (g *group) doubt() string {
	switch {
	case g.out.UnmeasuredPartitions > 0:
		return human.Plural(g.out.UnmeasuredPartitions, "partition") + " not measured"
	case len(g.seen.Gaps) > 0:
		return problemReason(g.seen.Gaps[0].Kind)
	case !g.out.Backlog.Known():
		return "no committed offsets"
	case g.overObjective():
		return ""
	case g.any((*partition).awaitsOwner) || len(g.mayHaveMissed()) > 0:
		return "records wait on unassigned partitions"
	case g.history.runs.period() > 0 && g.mayBeBetweenRuns():
		return ""
	case g.history.runs.likeJob && g.mayBeBetweenRuns() && g.out.Backlog.Or(0) > 0:
		return "no members; it may be a job that runs now and then"
	case g.seen.Joined && g.mayBeBetweenRuns() && g.any(g.unproven):
		return "no members; it has stopped, or is a job between runs"
	case g.watched() == 0 && g.any(g.unproven):
		return "one look shows no trend"
	case g.any(g.commitsOverdue) || g.any(func(p *partition) bool { return p.owner.inLongPoll && !g.trend.Falling() }):
		return "commits have paused"
	case g.any(g.unproven) || g.any(func(p *partition) bool { return g.mayBeLateUncommitted(p) && !p.mayBeIgnored }):
		return "no commit seen yet"
	case g.any(g.yetToMove):
		return "an old backlog has not moved yet"
	case g.gainsGroundAfterStop():
		return ""
	case !g.trend.Known && g.any(g.waitsItsTurn):
		return "a partition has not moved while others do"
	case g.any(g.undecided) || g.recoveryUnmeasured():
		return tooFewCommits
	case g.trend.Inconclusive() && longestWait(g.owners) > g.window:
		return "too few records to show a trend"
	case g.any(g.mayBeLateUntilCommit):
		return commitsTooRare
	case g.any(g.mayBeLateUncommitted):
		return mayPredateGroup
	case g.any(func(p *partition) bool { return p.headMayBeDone && g.longAmbiguous(p) }):
		return mayBeOneShort
	case g.any(func(p *partition) bool { return g.longAmbiguous(p) || p.out.Expired.Or(0) == 1 }):
		return mayHoldNoRecords
	case !g.trend.Falling() && (g.any(undated) || g.any(g.mayBeLate)):
		return "backlog could not be dated"
	default:
		return ""
	}
}

// mayBeLateUncommitted reports whether records with no commit are over the objective, should the group come to read them.
func (g *group) mayBeLateUncommitted(p *partition) bool {
	most, bounded := p.out.TimeLagAtMostSeconds.Get()
	return p.notYetWaiting() && (!bounded || most > g.objectiveOf(p))
}

// mayBeLate reports whether a time lag is over the objective, though that is not proved.
func (g *group) mayBeLate(p *partition) bool {
	return !p.delayed && p.apart == nil && p.out.TimeLagSeconds.Or(0) > g.objectiveOf(p)
}

// gainsGroundAfterStop stands in for a trend in the first rounds of a recovery.
func (g *group) gainsGroundAfterStop() bool {
	return g.recoveryUnmeasured() && !g.overObjective() && g.out.OutPerSecond.Or(0) > spikeFactor*g.out.InPerSecond.Or(0)
}

func (g *group) recoveryUnmeasured() bool {
	return !g.trend.Known && g.now-g.history.resumedAt < g.window &&
		g.any(func(p *partition) bool { return p.age >= lastingShare*g.window && !g.heldAsUsual(p) })
}

// undated reports whether a real backlog could be of any age, for all we know.
func undated(p *partition) bool {
	unasked := p.waiting > 0 && !p.ambiguous && p.position.Oldest.Method == ""
	return (p.backlogged || unasked) && !p.out.TimeLagErrorSeconds.Known() && p.arrival.after == never
}

// unproven reports whether records wait and we have seen nobody at work who would take them.
func (g *group) unproven(p *partition) bool {
	if p.waiting == 0 || p.interval > 0 || g.heldAsUsual(p) || (p.ambiguous && g.longAmbiguous(p)) {
		return false
	}
	return !slices.ContainsFunc(p.owner.partitions, func(sibling *partition) bool {
		return g.now-sibling.movedAt <= max(g.window, stallCommits*sibling.cadence.waits.Latest())
	})
}

// undecided reports whether a real backlog has been watched too briefly to show a trend.
func (g *group) undecided(p *partition) bool {
	return g.isLagging(p) && p.clearAt == never && !g.trend.Known
}

func problemReason(kind report.ProblemKind) string {
	switch kind {
	case report.Denied:
		return "permission denied"
	case report.Unreachable:
		return "broker unreachable"
	case report.NoHistory:
		return "the past is not known"
	case report.Unsupported:
		return "not supported"
	default:
		return "could not be read"
	}
}

// urgent reports whether a stall needs someone now. A job that is late may yet run, so it is given as long as the objective allows.
func (g *group) urgent() bool {
	if g.out.Status != report.Stalled {
		return false
	}
	if g.mayBeBetweenRuns() {
		return g.any(func(p *partition) bool { return p.frozen && p.age >= lastChanceShare*g.objectiveOf(p) })
	}
	return g.any(func(p *partition) bool {
		return (p.frozen || p.tenantsStand()) && p.oldest()+g.reactionTime >= g.objectiveOf(p)
	}) || !g.out.TimeLagAtMostSeconds.Known()
}

// tooSoonToTell reports whether watching on may change the verdict.
func (g *group) tooSoonToTell() bool {
	switch root := g.rootFinding(); {
	case g.out.Reason == string(report.Abandoned) || g.out.UnmeasuredPartitions > 0:
		return false
	case root != nil:
		return root.Certainty == report.Suspected && g.watched() < shortWatch && len(g.seen.Members) > 0 && g.watchMayCorrect(root.Cause)
	case g.out.Status == report.Unknown || (g.out.Status == report.Behind && !g.trend.Known):
		return g.any(g.commitsOverdue) || g.any(g.unproven) || g.any(g.yetToMove) || g.any(g.waitsItsTurn) ||
			g.any(g.undecided) || len(g.busyOwners()) > 0
	default:
		return g.out.Status == report.FallingBehind || (g.watched() < shortWatch && g.any(g.waitsLong) && !g.trend.Falling())
	}
}

// waitsLong reports whether records wait on a partition that moves, for a reason that its topic's name does not give.
func (g *group) waitsLong(p *partition) bool {
	return p.owner.busy() || (p.delay.usual > 0 && !p.delay.meant)
}

// yetToMove reports whether records have waited since well before the watch, on a partition that has not moved in it.
func (g *group) yetToMove(p *partition) bool {
	return p.movedAt == never && p.clearAt == never && p.interval > 0 && !p.ambiguous && !p.notYetWaiting() && !p.starved() &&
		!g.heldAsUsual(p) && p.age > max(g.watched(), lastingShare*g.baseWindow)+stallCommits*p.interval
}

// waitsItsTurn reports whether a partition would be frozen, were its owner not behind elsewhere.
func (g *group) waitsItsTurn(p *partition) bool { return p.starved() && g.isFrozen(p) }

func (g *group) rootFinding() *report.Finding {
	if len(g.out.Findings) == 0 || g.out.Findings[0].Cause.Traits().Consequence {
		return nil
	}
	return &g.out.Findings[0]
}

// watchMayCorrect reports whether a guess at a cause rests on too few commits, which more time would bring.
func (g *group) watchMayCorrect(cause report.Cause) bool {
	if g.out.Status == report.Stalled {
		return (g.commitsByPoll() || !g.any(hasMoved)) && cause != report.OpenTransaction && cause != report.Unassigned
	}
	return cause != report.Unassigned && (cause != report.Slowdown || !g.trend.Known)
}
