package assess

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/scale"
	"github.com/headway/headway/internal/vitals"
)

// scalingPolicy takes each setting from the group, else the cluster, else the default.
func (r *round) scalingPolicy() scale.Policy {
	s := r.ownScaling.Or(r.settings.Scaling).Or(Scaling{Utilization: scale.DefaultUtilization, ConsumersPerReplica: 1, MinReplicas: 1})
	return scale.Policy{
		Utilization: s.Utilization, CatchUp: cmp.Or(s.CatchUp.Seconds(), r.objective),
		ConsumersPerReplica: s.ConsumersPerReplica, MinReplicas: s.MinReplicas, MaxReplicas: s.MaxReplicas,
	}
}

// advise gives the scaling advice, which rests on the findings.
func (g *group) advise() {
	if reason := g.whyNoAdvice(); reason != "" {
		g.history.disturbedAt = g.now
		g.out.Scale = report.Scale{Reason: reason}
		return
	}
	look, policy := g.scalingLook(), g.scalingPolicy()
	advice := g.history.advisor.Advise(&look, policy)
	g.out.Scale = scaleOf(advice)
	if look.Consumers == 0 && g.out.Uncommitted.Or(0) > 0 {
		g.out.Scale.Reason += "; some records lie where the group has no commit: a consumer that starts at the latest offset will skip them"
	}
	alignFindings(g.out.Findings, advice, fmt.Sprintf("Go from %d to %d members.", len(g.seen.Members), advice.Replicas*policy.ConsumersPerReplica))
}

func scaleOf(advice scale.Advice) report.Scale {
	out := report.Scale{Replicas: maybe.Of(advice.Replicas), CurrentReplicas: maybe.Of(advice.Current), Reason: advice.Reason}
	if capacity, known := advice.Capacity.Get(); known {
		out.CapacityPerSecond = maybe.Of(rounded(capacity))
	}
	return out
}

func (g *group) whyNoAdvice() string {
	m := &g.history.membership
	switch {
	case g.out.UnmeasuredPartitions > 0 || len(g.seen.Gaps) > 0:
		return g.doubt()
	case len(g.partitions) == 0:
		return "no topics known"
	case m.settledAt == never:
		return "the group is rebalancing, so its size is not known"
	case m.size == 0 && !g.movedByHand():
		return "the group commits without members, so its size is not known"
	case m.populatedAt == never && g.seen.Joined && g.scalingPolicy().MinReplicas > 0:
		// To advise the minimum would scale in a group whose replicas are all failing.
		return "no member has been seen, so the group's size is not known"
	default:
		return ""
	}
}

// alignFindings makes the findings say what the advice says.
func alignFindings(findings []report.Finding, advice scale.Advice, step string) {
	for i := range findings {
		f := &findings[i]
		switch {
		case !f.ScalingHelps:
		case advice.Futile:
			f.ScalingHelps = false
		case f.Cause.Traits().NeedsCapacity && advice.Replicas > advice.Current && advice.Current > 0:
			f.Advice = step + " " + f.Advice
		}
	}
}

// scalingLook puts the group in the advisor's terms.
func (g *group) scalingLook() scale.Look {
	h, obstacle := g.history, obstacle(g.out.Findings)
	look := scale.Look{
		Now: g.now, Window: g.window,
		Consumers: len(g.seen.Members), Working: g.workingMembers(), Rebalancing: g.seen.Rebalancing,
		Output: g.out.OutPerSecond.Or(0), Idle: true, Unwatchable: len(g.positions) < len(g.seen.Positions),
	}
	if g.seen.Kind != report.Share {
		look.MostConsumers = len(g.partitions)
	}
	paused := false
	for _, p := range g.partitions {
		look.Idle = look.Idle && p.waiting == 0 && p.input.count == 0
		look.Unwatchable = look.Unwatchable || !p.position.Committed.Known()
		look.Behind = look.Behind || (p.waiting > 0 && (p.held || p.frozen))
		paused = paused || (!p.frozen && look.Consumers > 0 && g.paused(p))
	}
	switch {
	case obstacle != nil:
		look.Obstacle = "more consumers would not help with " + string(obstacle.Cause)
	case paused && !g.seen.Rebalancing:
		look.Obstacle = "commits have paused"
	}
	if g.seen.Rebalancing || paused || look.Consumers == 0 || len(h.membership.after(h.disturbedAt)) > 0 || g.hampered() {
		h.disturbedAt = g.now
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

// obstacle is the root cause, unless some cause is one that more consumers would relieve.
func obstacle(findings []report.Finding) (root *report.Finding) {
	for i := range findings {
		switch f := &findings[i]; {
		case f.Cause.Traits().Consequence:
		case f.ScalingHelps:
			return nil
		case root == nil:
			root = f
		}
	}
	return root
}

func (g *group) hampered() bool {
	return slices.ContainsFunc(g.out.Findings, func(f report.Finding) bool { return f.Cause.Traits().HidesCapacity })
}

// flatOut is the usual output of the members that have been behind since a time, and their number.
func (g *group) flatOut(since float64) (each float64, members int) {
	var outputs []float64
	for _, o := range g.owners {
		if !o.busy() || slices.ContainsFunc(o.partitions, g.onlyRetriesWait) {
			continue
		}
		// From a trough, since output between two may have been anything but even.
		from := o.partitions[0].troughFrom(max(since, o.onset, o.first, g.now-g.window))
		if o.last-from < max(2*g.interval, g.baseWindow/5) {
			continue
		}
		if g.seen.Kind == report.Share {
			// Its members work on all partitions together.
			return outflowOf(g.partitions, from).rate() / float64(max(1, len(g.seen.Members))), len(g.seen.Members)
		}
		if out := outflowOf(o.partitions, from); o.member != nil && out.count > 0 {
			outputs = append(outputs, out.rate())
		}
	}
	return median(outputs), len(outputs)
}

// onlyRetriesWait reports whether a commit trails for its failing records, while the consumer keeps
// up. Its output is then its input, and says nothing of its capacity.
func (g *group) onlyRetriesWait(p *partition) bool {
	return p.vitals != nil && p.vitals.Failures.Known() && p.vitals.Blocker.Known() && p.testimony.usualLimit(g.now) == vitals.LimitInput
}

// demand is the work that is not stuck, and the most input that one member has.
// Input is taken over a part of the window, so that a rise shows in full sooner.
func (g *group) demand() (d scale.Demand, busiest float64) {
	from := g.now - lasting*g.window
	deserted := len(g.seen.Members) == 0
	// Partitions with next to nothing, such as a retry topic's, are no reason for a member.
	slight := g.out.InPerSecond.Or(0) / float64(len(g.partitions)) / 10
	for _, o := range g.owners {
		owned := 0.0
		for _, p := range o.partitions {
			if (p.stuck() || p.passedOver) && !deserted {
				continue
			}
			in, backlog := p.topic.inflow(p.position.Partition, from), 0.0
			// Any other lag is only the wait for the next commit.
			if o.busy() || deserted {
				backlog = float64(p.waiting)
			}
			owned += in.rate()
			d.Total.Backlog += backlog
			if in.rate() > slight || backlog > 0 {
				d.Partitions++
			}
			const deviations = 3 // Some partition is always ahead by chance.
			in.count -= deviations * math.Sqrt(in.count)
			if in.rate()+backlog/g.objective > d.Hottest.Input+d.Hottest.Backlog/g.objective {
				d.Hottest = scale.Load{Input: max(0, in.rate()), Backlog: backlog}
			}
		}
		d.Total.Input, busiest = d.Total.Input+owned, max(busiest, owned)
	}
	if g.seen.Kind == report.Share {
		return scale.Demand{Total: d.Total}, 0
	}
	return d, busiest
}
