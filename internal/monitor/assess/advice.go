package assess

import (
	"cmp"
	"fmt"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/scale"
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
	g.recordDisturbance()
	look, policy := g.scalingLook(), g.scalingPolicy()
	advice := g.history.advisor.Advise(&look, policy)
	g.out.Scale = scaleOf(advice)
	if look.Consumers == 0 && g.out.Uncommitted.Or(0) > 0 {
		g.out.Scale.Reason += "; some records lie where the group has no commit: a consumer that starts at the latest offset will skip them"
	}
	step := fmt.Sprintf("Go from %d to %d members.", len(g.seen.Members), advice.Replicas*policy.ConsumersPerReplica)
	alignFindings(g.out.Findings, advice, step)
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
	case m.size == 0 && !g.mayBeOperatorReset():
		return "the group commits without members, so its size is not known"
	case m.populatedAt == never && g.seen.Joined && g.scalingPolicy().MinReplicas > 0:
		// To advise the minimum would scale in a group whose replicas are all failing.
		return "no member has been seen, so the group's size is not known"
	default:
		return ""
	}
}

// alignFindings withdraws "scaling helps" if the advisor has seen it fail, and
// otherwise puts the advised step before the advice of the causes that need capacity.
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
