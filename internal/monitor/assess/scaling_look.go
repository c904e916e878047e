package assess

import (
	"math"
	"slices"

	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/scale"
	"github.com/headway/headway/internal/vitals"
)

// scalingLook puts the group in the advisor's terms.
func (g *group) scalingLook() scale.Look {
	h := g.history
	look := scale.Look{
		Now: g.now, Window: g.window,
		Consumers: len(g.seen.Members), Working: g.workingMembers(), Rebalancing: g.seen.Rebalancing,
		Output: g.out.OutPerSecond.Or(0), Idle: true, Unwatchable: len(g.positions) < len(g.seen.Positions),
		PollShare: g.pollShare(), SideBySide: g.client.WorkerPerPartition, MaybeSideBySide: g.mayWorkSideBySide(),
	}
	if g.scalingPolicy().ConsumersPerReplica == 0 {
		look.PerReplica = g.client.PerReplica(g.seen.Members)
	}
	if g.seen.Kind != report.Share {
		look.MostConsumers = len(g.partitions)
	}
	for _, p := range g.partitions {
		look.Idle = look.Idle && p.unfinished() == 0 && p.input.Count == 0
		look.Unwatchable = look.Unwatchable || !p.position.Committed.Known()
		look.Behind = look.Behind || p.apart != nil || (p.waiting > 0 && (p.backlogged || p.frozen || p.owner.busy()))
	}
	readFindings(&look, g.out.Findings)
	if !g.seen.Rebalancing && g.commitsPaused() {
		look.Doubt = "commits have paused"
	}
	// The first commit after a disturbance still reflects it.
	steadyFrom := max(h.since, h.disturbedAt+max(g.interval, h.lookGap))
	look.Steady = max(0, g.now-steadyFrom)
	look.FlatOut, look.Busy = g.flatOut(steadyFrom)
	if look.FlatOut > 0 || h.advisor.KnowsCapacity() {
		look.Demand, look.BusiestInput = g.demand()
	}
	return look
}

// pollShare is the part of the poll limit that the slowest member's full poll takes, or 0 if polls have no known limit or size.
func (g *group) pollShare() (share float64) {
	if limit := g.pollLimit(); limit > 0 && (g.history.pollSize > 0 || g.client.DefaultPollSize > 0) {
		for _, o := range g.busyOwners() {
			share = max(share, g.fullPoll(o)/limit)
		}
	}
	return share
}

// mayWorkSideBySide reports whether a member may have a worker for each of its partitions. One that takes polls of a set size has not.
func (g *group) mayWorkSideBySide() bool {
	return g.seen.Kind != report.Share && g.client.DefaultPollSize == 0 && !slices.ContainsFunc(g.owners, (*owner).reportsVitals)
}

// recordDisturbance remembers a look at which output said nothing of capacity.
func (g *group) recordDisturbance() {
	h := g.history
	resized := g.seen.Rebalancing || len(h.membership.after(h.disturbedAt)) > 0
	if resized || len(g.seen.Members) == 0 || g.commitsPaused() || g.capacityHidden() {
		h.disturbedAt = g.now
	}
}

// commitsPaused reports whether members are overdue with a commit that is not yet frozen, and that no long poll explains.
func (g *group) commitsPaused() bool {
	return len(g.seen.Members) > 0 && g.any(func(p *partition) bool { return !p.frozen && !p.owner.polling && g.commitsOverdue(p) })
}

// capacityHidden reports whether some cause keeps the members from showing what they can do.
func (g *group) capacityHidden() bool {
	return slices.ContainsFunc(g.out.Findings, func(f report.Finding) bool { return f.Cause.Traits().HidesCapacity })
}

// capacitySpan is the least time over which output is a measure of capacity.
func (g *group) capacitySpan() float64 {
	return max(capacityCommits*g.interval, capacityShare*g.baseWindow)
}

// flatOut is the usual output of the members that have been behind since a time, and their number.
func (g *group) flatOut(since float64) (each float64, members int) {
	var outputs []float64
	for _, o := range g.owners {
		busy := o.busy() || slices.ContainsFunc(o.partitions, g.floodTakesAll)
		if !busy || slices.ContainsFunc(o.partitions, g.onlyRetriesWait) || slices.ContainsFunc(o.partitions, g.mayBeDelayed) {
			continue
		}
		// Troughs are dated by looks, which is coarse beside the one or two commits of a poll loop.
		if rate := g.pollRate(o); rate > 0 {
			outputs = append(outputs, rate)
			continue
		}
		// From a trough, since output between two may have been anything but even.
		from := o.partitions[0].troughFrom(max(since, o.onset, o.first, g.now-g.window))
		if o.last-from < g.capacitySpan() {
			continue
		}
		if g.seen.Kind == report.Share {
			// Its members work on all partitions together.
			return outflowOf(g.partitions, from).Rate() / float64(max(1, len(g.seen.Members))), len(g.seen.Members)
		}
		if out := outflowOf(o.partitions, from); o.member != nil && out.Count > 0 {
			outputs = append(outputs, out.Rate())
		}
	}
	return series.Median(outputs), len(outputs)
}

// pollRate is a member's output over its long polls since the last rebalance, or 0. One is enough, since it has no idle time in it.
func (g *group) pollRate(o *owner) float64 {
	if o.history == nil || g.seen.Rebalancing || g.capacityHidden() {
		return 0
	}
	m, settled := &o.history.polls, max(g.history.membership.lastRebalance(), g.history.membership.unsettledAt)
	var done series.Flow
	for _, one := range m.recent {
		if !one.long || m.committedAt-done.Span-one.seconds < settled-g.history.lookGap || done.Span >= g.baseWindow {
			break
		}
		done = series.Flow{Count: done.Count + float64(one.records), Span: done.Span + one.seconds}
	}
	// The poll in hand speaks only once it has clearly outlasted that pace.
	if most := float64(g.mostInHand(m)) / g.silence(o); o.inLongPoll && most < slowdownShare*done.Rate() {
		return most
	}
	return done.Rate()
}

// onlyRetriesWait reports whether a commit trails for its failing records, while the consumer keeps
// up. Its output is then its input, and says nothing of its capacity.
func (g *group) onlyRetriesWait(p *partition) bool {
	return p.vitals != nil && p.vitals.Failures.Known() && p.vitals.Blocker.Known() &&
		p.vitalsHistory.usualLimit(g.now) == vitals.LimitInput
}

// demand is the work that is not stuck, and the most input that one member has.
// Input is taken over a part of the window, so that a rise shows in full sooner.
func (g *group) demand() (d scale.Demand, busiest float64) {
	from := g.now - lastingShare*g.window
	deserted := len(g.seen.Members) == 0
	slight := g.out.InPerSecond.Or(0) / float64(len(g.partitions)) * slightInputShare
	for _, o := range g.owners {
		owned := 0.0
		for _, p := range o.partitions {
			if (p.stuck() || p.leftUnassigned) && !deserted {
				continue
			}
			in, backlog := p.topic.inflow(p.position.Partition, from), 0.0
			// Any other lag is only the wait for the next commit.
			if o.busy() || deserted {
				backlog = g.pressingBacklog(p)
			}
			if g.floodTakesAll(p) {
				backlog += float64(p.apart.backlog) * g.objective / g.objectiveOf(p)
			}
			owned += in.Rate()
			d.Total.Backlog += backlog
			if in.Rate() > slight || backlog > 0 {
				d.Partitions++
			}
			in.Count -= hottestDeviations * math.Sqrt(in.Count)
			if in.Rate()+backlog/g.objective > d.Hottest.Input+d.Hottest.Backlog/g.objective {
				d.Hottest = scale.Load{Input: max(0, in.Rate()), Backlog: backlog}
			}
		}
		d.Total.Input += owned
		busiest = max(busiest, owned)
	}
	if g.seen.Kind == report.Share {
		return scale.Demand{Total: d.Total}, 0
	}
	return d, busiest
}
