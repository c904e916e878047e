package assess

import (
	"cmp"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/client"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// group is one group during one round.
type group struct {
	*round
	seen    *snapshot.Group
	history *groupHistory
	// tracks are the history's, unpacked.
	tracks tracks
	out    *report.Group
	client client.Client

	// lastLook is never at the first.
	lastLook float64
	// positions are those that are the group's to read, and neverRead the others that hold records.
	positions []snapshot.Position
	neverRead []neverRead
	// oneShort counts the partitions whose lag is one offset that could not be read.
	oneShort int
	// beforeLastOffset counts those whose lag is one offset of any kind.
	beforeLastOffset int
	// all has a partition for each position, measured or not.
	all []partition
	// partitions are those measured and subscribed; offline ones have no leader.
	partitions, offline []*partition
	owners              []*owner
	// interval is the usual commit interval, or 0 when unknown.
	interval float64
	window   float64
	trend    series.Trend
	// frontStatus is the status without the tenants that are left behind.
	frontStatus report.Status
	// byTopic says that one of its topics has an objective of its own.
	byTopic bool
	// seenToMove says that some look has found a new commit on one of the partitions.
	seenToMove bool
	// evictions are the recent departures that a poll limit explains. crashLoop is nil unless there is one.
	evictions []departure
	crashLoop *crashLoop
}

func (g *group) watched() float64 { return g.now - g.history.since }

// warmedUp reports whether we have watched for long enough that a state could have counted.
func (g *group) warmedUp() bool { return g.watched() >= lastingShare*g.baseWindow }

// judge decides how each backlog is doing, and from that the group's status.
func (g *group) judge() {
	g.seenToMove = g.any(hasMoved)
	g.learnIntervals()
	g.learnDelays()
	g.learnPolls()
	g.learnRuns()
	g.allowForUsualWait()
	g.findLongPolls()
	g.excuseRareCommits()
	for _, p := range g.partitions {
		p.ownWorker = g.client.WorkerPerPartition
		p.frozen = g.isFrozen(p)
		p.halt = g.haltOf(p)
		p.frozen = p.frozen || g.frozenByVitals(p)
		p.backlogged = !p.frozen && !g.deserted(p) && g.isBacklogged(p)
		if p.backlogged {
			p.owner.wait = max(p.owner.wait, p.waitAtCommit)
			p.owner.onset = max(p.owner.onset, p.clearAt)
		}
	}
	g.unfreezeRareCommitters()
	g.discountLongDelays()
	g.evictions = g.recentEvictions()
	g.crashLoop = g.findCrashLoop()
	for _, p := range g.partitions {
		if p.frozen && p.starved() && g.now-p.waitingSince < max(g.objectiveOf(p), g.window, longestTurn) {
			p.frozen = false
		}
		g.measureRates(p)
		p.wasStopped = (p.stuck() && !p.owner.mayHaveSlowed) || (p.waiting > 0 && g.deserted(p))
		if p.frozen && p.log.Stable == p.log.End && !g.presumedReal(p) {
			p.stalledHead = true
		}
		if p.notYetWaiting() {
			// Its records may never be read, or they may have waited all along.
			p.out.TimeLag = report.TimeLag{TimeLagMethod: report.NoMethod, TimeLagAtMostSeconds: p.out.TimeLagAtMostSeconds}
			p.age = 0
		}
	}
	g.total()
	g.totalTenants()
	g.judgeByTopic()
	g.askForRead()
	g.findTrend()
	g.followTrend()
	g.out.Status, g.out.Reason = g.status()
	g.judgeTenants()
	for _, o := range g.owners {
		g.restartAfterCatchUp(o)
	}
}

// unfreezeRareCommitters covers members that we have not yet seen commit. Most
// clients commit between polls, and an overloaded one polls rarely. So if those
// who did commit are about as late, all are behind together.
func (g *group) unfreezeRareCommitters() {
	latest, strictest := longestWait(g.owners), g.strictestObjective()
	for _, o := range g.owners {
		if g.watched() >= max(strictest, longestTurn) || o.seenToCommit() {
			continue
		}
		for _, p := range o.partitions {
			if p.frozen && p.halt == noHalt && !p.leftUnassigned && p.age <= rareCommitterAgeFactor*latest {
				p.frozen = false
				o.wait = max(o.wait, p.age)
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
			p.interval = p.cadence.interval()
			if p.interval > 0 && (quickest == nil || p.interval < quickest.interval) {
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
	usual := series.Median(intervals)
	for _, p := range g.partitions {
		p.interval = cmp.Or(p.interval, usual)
	}
	g.interval = series.Median(shortIntervals)
	if g.interval > 0 {
		g.out.CommitsWithinSeconds = maybe.Of(rounded(g.interval))
	}
	g.learnCommitTimes()
	g.out.CommitIntervalSeconds = g.commitInterval()
	g.window = max(g.baseWindow, windowCommits*g.interval)
	g.history.window = g.window
}
