// Package pressure says how near the groups that read a topic are to their
// limits, for producers that want to slow down in time. It is a pure function
// of a Report.
package pressure

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/headway/headway/internal/monitor/report"
)

// Group is one group's pressure on one topic. Its JSON form is a public contract.
type Group struct {
	Name string `json:"group"`
	// Pressure is WaitSeconds over LimitSeconds.
	Pressure float64 `json:"pressure"`
	// LossPressure passes 1 when records are about to be lost, and is 2 when they are. The objective plays no part in it.
	LossPressure float64 `json:"loss_pressure"`
	// WaitSeconds is how long a record produced now is expected to wait.
	WaitSeconds  float64 `json:"wait_seconds"`
	LimitSeconds float64 `json:"limit_seconds"`
	Limit        Limit   `json:"limit"`
	// OutPerSecond is the group's output on the topic.
	OutPerSecond float64 `json:"out_per_second"`
	// StuckPartitions are left out of the wait, and include those of a lone member that
	// is past helping. UnmeasuredPartitions count as last seen, if they were behind then.
	StuckPartitions      int `json:"stuck_partitions"`
	UnmeasuredPartitions int `json:"unmeasured_partitions"`
}

// Limit names what a wait is measured against.
type Limit string

// The nearer of these is a group's limit.
const (
	Objective Limit = "objective"
	Retention Limit = "retention"
)

// Calm is the highest pressure at which a gate slows nothing.
const Calm = 0.2

const (
	// retentionShare is how much of the retention a wait may take up. The rest is
	// room for a pause, and for the gates' own overshoot.
	retentionShare = 0.5
	// leastMargin is the share of a long retention that is kept free, since a long wait is not known more exactly.
	leastMargin = 0.1
	// pastHelping is the time lag, in limits, of a member that the gates would have
	// to stay shut for long to rescue.
	pastHelping = 2
)

// Reads reports whether the group is known to read the topic.
func Reads(g *report.Group, topic string) bool {
	if !g.HasPartitions() {
		return g.Name == topic
	}
	return slices.ContainsFunc(partitionsOf(g, topic), subscribed) ||
		slices.ContainsFunc(g.Hidden, func(p report.LastSeen) bool { return p.Topic == topic })
}

// Of returns the pressure of a group on a topic that it [Reads], or why it is unknown.
func Of(g *report.Group, topic string) (Group, error) {
	out := Group{Name: g.Name}
	out.LimitSeconds, out.Limit = limitOf(g, objectiveOn(g, topic))
	if !g.HasPartitions() {
		return ofQueue(g, out)
	}
	isStuck := stuckOn(g, topic)
	var moving, stuck []share
	for _, p := range partitionsOf(g, topic) {
		switch s, measured := shareOf(g, p); {
		case !subscribed(p):
		case !measured:
			out.UnmeasuredPartitions++
		case isStuck[p.Partition]:
			stuck = append(stuck, s)
		default:
			moving = append(moving, s)
			out.OutPerSecond += s.out
		}
	}
	if measured := len(moving) + len(stuck); out.UnmeasuredPartitions >= measured {
		return Group{}, fmt.Errorf("the backlog or output of group %s is not known on %d of %d partitions",
			g.Name, out.UnmeasuredPartitions, out.UnmeasuredPartitions+measured)
	}
	// Losing sight of a backlog must not open the gates.
	for _, p := range g.Hidden {
		switch s, measured := shareOf(g, p.Partition); {
		case p.Topic != topic || !measured:
		case p.Stuck:
			stuck = append(stuck, s)
		default:
			moving = append(moving, s)
		}
	}
	// Slowing everyone mends no stuck partition, but when most are stuck so are most new records.
	if len(stuck) > len(moving) {
		moving, stuck = stuck, nil
	}
	out.LossPressure = lossPressure(byOwner(moving), g)
	if out.Limit == Objective {
		moving = withoutMeantWaits(moving)
	}
	wait, leftOut := waitOf(byOwner(moving), g, out.LimitSeconds, out.Limit)
	out.StuckPartitions = len(stuck) + leftOut
	out.Pressure = rounded(wait / out.LimitSeconds)
	out.WaitSeconds = rounded(wait)
	out.OutPerSecond = rounded(out.OutPerSecond)
	return out, nil
}

// InPerSecond is a topic's input as a group that reads it sees it, over the partitions that were measured.
func InPerSecond(g *report.Group, topic string) (sum float64) {
	if !g.HasPartitions() {
		return g.InPerSecond.Or(0)
	}
	for _, p := range partitionsOf(g, topic) {
		sum += p.InPerSecond.Or(0)
	}
	return rounded(sum)
}

// ofQueue takes a queue as one share, since its consumers work on all of it together.
func ofQueue(g *report.Group, out Group) (Group, error) {
	s, measured := shareOf(g, asPartition(g))
	if !measured {
		return Group{}, fmt.Errorf("the depth or output of queue %s is not known", g.Name)
	}
	wait := s.wait(g, out.LimitSeconds)
	out.LossPressure = lossPressure([]share{s}, g)
	out.Pressure = rounded(wait / out.LimitSeconds)
	out.WaitSeconds = rounded(wait)
	out.OutPerSecond = rounded(s.out)
	return out, nil
}

func partitionsOf(g *report.Group, topic string) []report.Partition {
	all := g.Partitions
	all = all[sort.Search(len(all), func(i int) bool { return all[i].Topic >= topic }):]
	return all[:sort.Search(len(all), func(i int) bool { return all[i].Topic > topic })]
}

func subscribed(p report.Partition) bool { return !slices.Contains(p.Notes, report.Unsubscribed) }

func asPartition(queue *report.Group) report.Partition {
	return report.Partition{Counts: queue.Counts, TimeLag: queue.TimeLag, Rates: queue.Rates}
}

// retentionOf adds what the oldest record has waited to what is left to it.
func retentionOf(g *report.Group) float64 {
	return g.TimeLagSeconds.Or(0) + g.DataLossInSeconds.Or(math.Inf(1))
}

// lossPressure goes from 1 to 2 as the wait crosses the last stretch of the retention: the
// time that people need to react, but at most half.
func lossPressure(owners []share, g *report.Group) float64 {
	retention := max(2, retentionOf(g))
	if math.IsInf(retention, 1) {
		return 0
	}
	margin := min(retentionShare*retention, max(g.ReactionTimeSeconds, leastMargin*retention))
	wait, _ := waitOf(owners, g, retention-margin, Retention)
	return rounded(max(0, 2-(retention-wait)/margin))
}

func objectiveOn(g *report.Group, topic string) float64 {
	if partitions := partitionsOf(g, topic); len(partitions) > 0 {
		return g.ObjectiveOf(&partitions[0])
	}
	return g.ObjectiveSeconds
}

func limitOf(g *report.Group, objective float64) (seconds float64, limit Limit) {
	if allowed := max(1, retentionShare*retentionOf(g)); allowed < objective {
		return rounded(allowed), Retention
	}
	return objective, Objective
}

func stuckOn(g *report.Group, topic string) map[int32]bool {
	stuck := map[int32]bool{}
	for i := range g.Findings {
		f := &g.Findings[i]
		if !f.Cause.Traits().BlocksPartitions {
			continue
		}
		for _, p := range f.Partitions {
			if p.Topic == topic {
				stuck[p.Partition] = true
			}
		}
	}
	return stuck
}

// waitOf is the wait at the member that is furthest behind. Alone, that member
// cannot take it past the limit, and its partitions are left out once it is past
// helping, unless that means that its records are about to be deleted.
func waitOf(owners []share, g *report.Group, limit float64, kind Limit) (wait float64, leftOut int) {
	slices.SortFunc(owners, func(a, b share) int { return cmp.Compare(b.wait(g, limit), a.wait(g, limit)) })
	worst := owners[0].wait(g, limit)
	if len(owners) == 1 {
		return worst, 0
	}
	second := owners[1].wait(g, limit)
	if owners[0].age.Or(0) > pastHelping*limit && kind != Retention && second < limit {
		return second, owners[0].partitions
	}
	return max(second, min(worst, limit)), 0
}

func rounded(x float64) float64 { return math.Round(x*1e4) / 1e4 }
