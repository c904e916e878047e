package assess

import (
	"cmp"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	// windowCommits is how many commit intervals the window must hold.
	windowCommits = 3
	// stallCommits is how many commit intervals a backlog may stand still: two
	// missed commits, and some slack.
	stallCommits = 2.5
	// lasting is the share of the window for which a state must hold to count.
	// Anything shorter is taken for a burst, a pause or a restart.
	lasting = 1.0 / 3
	// noticeable is the share of the window that records must wait, after a commit,
	// to be a real backlog and not the consumer's usual delay.
	noticeable = 1.0 / 20
	// longestTurn is how long, in seconds, overload may excuse a partition for standing still.
	longestTurn = 15 * 60
	// nearlyAll of a window stands for the whole: the last look of a watch may come a little early.
	nearlyAll = 0.9
)

// group is one group during one round.
type group struct {
	*round
	seen    *snapshot.Group
	history *groupHistory
	out     *report.Group

	// positions are those that are the group's to read, and leftAlone the others that hold records.
	positions []snapshot.Position
	leftAlone []leftAlone
	// oneShort counts the partitions whose lag is one offset that could not be read.
	oneShort int
	// views are one for each position.
	views []partition
	// partitions are those measured and subscribed; offline ones have no leader.
	partitions, offline []*partition
	owners              []*owner
	// interval is the usual commit interval, or 0 when unknown.
	interval float64
	window   float64
	trend    trend
}

func (g *group) watched() float64 { return g.now - g.history.since }

// warmedUp reports whether we have watched for long enough that a state could have counted.
func (g *group) warmedUp() bool { return g.watched() >= lasting*g.baseWindow }

// judge decides how each backlog is doing, and from that the group's status.
func (g *group) judge() {
	g.learnIntervals()
	for _, p := range g.partitions {
		p.frozen = g.isFrozen(p)
		p.halt = g.haltOf(p)
		p.frozen = p.frozen || g.standsByItsOwnAccount(p)
		if p.held = !p.frozen && g.isHeld(p); p.held {
			p.owner.wait = max(p.owner.wait, p.waitAtCommit)
			p.owner.onset = max(p.owner.onset, p.clearAt)
		}
	}
	g.excuseRareCommitters()
	for _, p := range g.partitions {
		if p.frozen && p.starved() && g.now-p.waitingSince < max(g.objective, g.window, longestTurn) {
			p.frozen = false
		}
		from := max(g.now-g.window, g.history.since)
		p.input, p.output = p.topic.inflow(p.position.Partition, from), p.outflow(from)
		if p.frozen && p.log.Stable == p.log.End && !g.takenAsItSeems(p) {
			p.stalledHead = true
		}
		if (p.stuck() && p.workedAt <= from) || p.position.Unassigned {
			p.output = flow{span: g.watched()}
		}
		if p.notYetWaiting() {
			// Its records may never be read, or they may have waited all along.
			p.out.TimeLag, p.age = report.TimeLag{TimeLagMethod: report.NoMethod, TimeLagAtMostSeconds: p.out.TimeLagAtMostSeconds}, 0
		}
	}
	g.total()
	g.askForRead()
	g.findTrend()
	g.out.Status, g.out.Reason = g.status()
}

// excuseRareCommitters covers members that we have not yet seen commit. Most
// clients commit between polls, and an overloaded one polls rarely. So if those
// who did commit are about as late, all are behind together.
func (g *group) excuseRareCommitters() {
	latest := longestWait(g.owners)
	for _, o := range g.owners {
		if g.watched() >= max(g.objective, longestTurn) || o.seenToCommit() {
			continue
		}
		for _, p := range o.partitions {
			if p.frozen && p.halt == noHalt && !p.passedOver && p.age <= 3*latest {
				p.frozen, o.wait = false, max(o.wait, p.age)
			}
		}
	}
}

// learnIntervals gives each partition the commit interval seen on it, else on
// its owner's other partitions, else in the group, and stretches the window.
func (g *group) learnIntervals() {
	var intervals, shortIntervals []float64
	for _, o := range g.owners {
		var quickest *partition
		for _, p := range o.partitions {
			if p.interval = p.cadence.interval(); p.interval > 0 && (quickest == nil || p.interval < quickest.interval) {
				quickest = p
			}
		}
		if quickest == nil {
			continue
		}
		intervals = append(intervals, quickest.interval)
		shortIntervals = append(shortIntervals, quickest.cadence.shortInterval())
		for _, p := range o.partitions {
			p.interval = cmp.Or(p.interval, quickest.interval)
		}
	}
	usual := median(intervals)
	for _, p := range g.partitions {
		p.interval = cmp.Or(p.interval, usual)
	}
	if g.interval = median(shortIntervals); g.interval > 0 {
		g.out.CommitIntervalSeconds = maybe.Of(rounded(g.interval))
	}
	g.window = max(g.baseWindow, windowCommits*g.interval)
	g.history.window = g.window
}

func (g *group) isFrozen(p *partition) bool {
	if p.waiting == 0 || p.ambiguous {
		return false
	}
	if p.passedOver {
		return p.age > min(g.objective, metadataRefresh)
	}
	waited := g.now - p.waitingSince
	m := &g.history.membership
	if (p.interval > 0 || m.deserted()) && waited >= g.patience(p) {
		return true
	}
	if p.age <= g.objective {
		return false
	}
	// With nobody in the group and no commit ever seen, there is nothing to wait for.
	if m.size == 0 && p.movedAt == never && p.interval == 0 {
		return true
	}
	return waited >= max(nearlyAll*g.baseWindow, stallCommits*p.cadence.waits.usualLongest(), stallCommits*g.interval)
}

// patience is how long a backlog may stand still when we know how often it should move.
func (g *group) patience(p *partition) float64 {
	// One long wait may be the first of many: slow handlers commit less often.
	interval := max(p.interval, min(p.cadence.waits.latest(), g.objective))
	patience := max(stallCommits*interval, lasting*g.baseWindow)
	if m := &g.history.membership; m.rebalancing || len(m.after(p.waitingSince-patience)) > 0 {
		patience += lasting * g.baseWindow
	}
	return patience
}

// isLagging reports whether the last commit left a real backlog behind.
func (g *group) isLagging(p *partition) bool {
	return p.laggingSince != never && p.waitAtCommit >= noticeable*g.window
}

func (g *group) isHeld(p *partition) bool {
	return g.isLagging(p) && max(p.movedAt-p.laggingSince, p.waitAtCommit) >= lasting*g.window
}
