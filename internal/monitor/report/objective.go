package report

import (
	"cmp"
	"slices"

	"github.com/headway/headway/internal/maybe"
)

// ObjectiveOf is what one of the group's partitions is held to.
func (g *Group) ObjectiveOf(p *Partition) float64 {
	return cmp.Or(p.ObjectiveSeconds, g.ObjectiveSeconds)
}

// JudgedTimeLag is the time lag to set against ObjectiveSeconds: that of the ObjectiveTopic, if there is one.
func (g *Group) JudgedTimeLag() TimeLag {
	if g.ObjectiveTopic == "" {
		return g.TimeLag
	}
	worst := TimeLag{TimeLagMethod: NoMethod}
	for i := range g.Partitions {
		p := &g.Partitions[i]
		if p.Topic == g.ObjectiveTopic && p.TimeLagSeconds.Or(-1) > worst.TimeLagSeconds.Or(-1) {
			worst = p.TimeLag
		}
	}
	worst.TimeLagAtLeastSeconds = g.TimeLagAtLeastSeconds
	if !g.TimeLagAtMostSeconds.Known() {
		worst.TimeLagAtMostSeconds = maybe.Value[float64]{}
	}
	return worst
}

// StrictestObjective is the shortest that any of the topics which the group reads is held to.
func (g *Group) StrictestObjective() float64 {
	strictest := g.ObjectiveSeconds
	for i := range g.Partitions {
		if p := &g.Partitions[i]; !slices.Contains(p.Notes, Unsubscribed) {
			strictest = min(strictest, g.ObjectiveOf(p))
		}
	}
	return strictest
}
