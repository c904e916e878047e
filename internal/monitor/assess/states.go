package assess

import "github.com/headway/headway/internal/monitor/report"

// The states of a partition on which records wait. They are not exclusive: the
// indented ones are kinds of the one above.
//
//	State             Means                                                   Effect
//	lagging           its last commit left records that had waited a while    none by itself
//	  backlogged      it moves, but has long failed to clear                  its owner is busy, and has a trend
//	commitsOverdue    it has missed commits, not yet enough to be frozen      the group is unknown
//	frozen            its commit has stood still for too long                 the group is stalled
//	  starved         its owner is busy and about as late elsewhere           not frozen until longestTurn is over
//	  stuck           it is frozen, and not starved                           the rules on stalls explain it
//	halt              its consumer gives a reason for standing (halt.go)      frozen sooner, and never starved
//	ambiguous         its offsets may be markers, aborted, or already done    never frozen by offsets alone
//	  longAmbiguous   a record would have been read by now                    the group is unknown
//	delayed           it waits out a long delay that is by design             left out of the time lag
//	notYetWaiting     it has no commit, and there was no time to make one     left out of the time lag
//	  mayBeIgnored    its owner may start at the end, or never commit         never frozen
//	leftUnassigned    the group settled without giving it to anyone           its retained records are backlog

// isFrozen goes by the offsets alone.
func (g *group) isFrozen(p *partition) bool {
	if p.waiting == 0 || p.ambiguous || p.mayBeIgnored {
		return false
	}
	if p.leftUnassigned {
		return p.age > min(g.objectiveOf(p), metadataRefresh)
	}
	if g.mayBeBetweenRuns() {
		return p.age > g.nextRunDue(p)
	}
	if (g.mayBeHeld(p) && len(g.seen.Members) > 0) || g.inHandOfPoll(p) {
		return false
	}
	waited := g.waited(p)
	if (p.interval > 0 || g.history.membership.allLeft()) && waited >= g.stallTimeout(p) {
		return true
	}
	if p.age <= g.objectiveOf(p) {
		return false
	}
	return waited >= max(nearlyAll*g.baseWindow, stallCommits*p.cadence.waits.UsualLongest(), stallCommits*g.interval)
}

// waited is how long the partition has stood. One that has lost its owner starts afresh with the next,
// unless others have failed before, or it was the partition that was stuck and not its owner.
func (g *group) waited(p *partition) float64 {
	r := &g.history.roster
	fresh := r.returnedAt
	if g.history.verdict.root != report.StuckPartition && len(r.departures) > 0 && r.departures[len(r.departures)-1].at > p.waitingSince {
		fresh = max(fresh, p.ownedSince)
	}
	if fresh > p.waitingSince && len(r.members) > 0 && len(r.visitsAfter(p.waitingSince)) == 0 {
		return g.now - fresh
	}
	return g.now - p.waitingSince
}

// inHandOfPoll reports whether the partition's owner may be working through a long poll. That is no excuse
// for one which stood before the poll began, or which has outlasted several owners.
func (g *group) inHandOfPoll(p *partition) bool {
	if !p.owner.polling {
		return false
	}
	if g.waited(p) < g.now-p.waitingSince {
		return true
	}
	return !p.stoodBefore && g.waited(p) <= g.silence(p.owner)+g.stallTimeout(p) && len(g.history.roster.visitsAfter(p.waitingSince)) == 0
}

// stallTimeout is how long a backlog may stand still when we know how often it should move.
func (g *group) stallTimeout(p *partition) float64 {
	// One long wait may be the first of many: slow handlers commit less often.
	interval := max(p.interval, min(p.cadence.waits.Latest(), g.objectiveOf(p)))
	if g.deserted(p) {
		interval = 0 // However rare its commits were, none will come.
	}
	timeout := max(stallCommits*interval, lastingShare*g.baseWindow)
	if m := &g.history.membership; m.rebalancing || len(m.after(p.waitingSince-timeout)) > 0 {
		timeout += lastingShare * g.baseWindow
	}
	return timeout
}

// frozenByVitals reports whether the notes show that a commit is not merely
// late: its consumer says that it is halted, or has worked around it for a whole window.
func (g *group) frozenByVitals(p *partition) bool {
	waited := g.now - p.waitingSince
	return (p.halt != noHalt && waited >= lastingShare*g.baseWindow) || (p.workedAt > p.waitingSince && waited >= nearlyAll*g.window)
}

// starved reports whether the partition may only be waiting its turn. Most
// clients work through one partition's fetch before they start on the next.
func (p *partition) starved() bool {
	// What has stopped is excused only by records that stopped with it.
	inTurn := p.owner.served > p.age/starvedAgeFactor && (!p.stoodBefore || (!p.stoodAlone && p.owner.served > sameStopShare*p.age))
	return p.halt == noHalt && !p.crashes && !p.ownWorker && (inTurn || p.owner.wait > p.age/starvedAgeFactor)
}

// stuck reports whether the partition is frozen with no such excuse.
func (p *partition) stuck() bool { return p.frozen && !p.starved() }

// commitsOverdue reports whether commits are overdue, though not yet for long enough to call a stall.
func (g *group) commitsOverdue(p *partition) bool {
	waited := g.now - p.waitingSince
	if missed := p.interval > 0 && waited >= max(stallCommits*p.interval, overdueShare*g.baseWindow); !missed && !g.deserted(p) {
		return false
	}
	if p.waiting == 0 || p.ambiguous || p.starved() || (g.heldAsUsual(p) && len(g.seen.Members) > 0) {
		return false
	}
	return !g.mayBeBetweenRuns() || g.history.runs.period() <= 0
}

// isLagging reports whether the last commit left a real backlog behind.
func (g *group) isLagging(p *partition) bool {
	return p.laggingSince != never && p.waitAtCommit >= noticeableShare*g.window && !g.withinDelay(p, p.waitAtCommit)
}

// isBacklogged reports whether the partition has been lagging for long enough to count.
func (g *group) isBacklogged(p *partition) bool {
	return g.isLagging(p) && max(p.movedAt-p.laggingSince, p.waitAtCommit) >= lastingShare*g.window
}

// longAmbiguous reports whether an ambiguous backlog is older than a record in passing would be.
func (g *group) longAmbiguous(p *partition) bool {
	if !p.ambiguous {
		return false
	}
	age, dated := p.out.TimeLagSeconds.Get()
	if p.interval == 0 && p.waiting > 1 && !p.position.Pending.Known() {
		return !dated || age >= lastingShare*g.baseWindow // Any busy consumer has a few fresh records before it.
	}
	return !dated || age >= stallCommits*p.interval
}

// notYetWaiting reports whether the partition's records may never be read,
// because it has no commit and the group has not yet had time to make one.
func (p *partition) notYetWaiting() bool {
	return !p.position.Committed.Known() && p.waiting > 0 && !p.frozen && !p.leftUnassigned
}
