package assess

import (
	"cmp"
	"math"
	"slices"

	"github.com/headway/headway/internal/maybe"
)

// Each partition is held to its topic's objective, or else to the group's. Where topics have their own, the Report gives
// the objective and the bounds of the topic that has used the most of it, so that whoever compares the two is right for all.

// topicObjective is the first that matches, or 0. All are tried, since a pattern that is never tried is reported as unused.
func (r *round) topicObjective(raw string) (seconds float64) {
	for _, topic := range r.topicObjectives {
		if topic.Match(raw) {
			seconds = cmp.Or(seconds, topic.Objective.Seconds())
		}
	}
	return seconds
}

func (g *group) objectiveOf(p *partition) float64 { return cmp.Or(p.ownObjective, g.objective) }

// strictestObjective is for what holds up all of a group's topics alike, such as the time between its commits.
func (g *group) strictestObjective() float64 {
	if !g.byTopic || len(g.partitions) == 0 {
		return g.objective
	}
	strictest := math.Inf(1)
	for _, p := range g.partitions {
		strictest = min(strictest, g.objectiveOf(p))
	}
	return strictest
}

// meantToWait reports whether a partition's wait is by design, and within its objective.
func (g *group) meantToWait(p *partition) bool {
	return g.withinDelay(p, p.age) && p.age <= g.objectiveOf(p)
}

// compareUse orders partitions by the share of their objective that they have used. A wait that is meant
// comes below all others, or it would hide their first signs of trouble.
func (g *group) compareUse(a, b *partition) int {
	use := func(p *partition) []float64 {
		objective, unmeant := g.objectiveOf(p), 1.0
		if g.meantToWait(p) {
			unmeant = 0
		}
		return []float64{unmeant, p.out.TimeLagAtLeastSeconds.Or(0) / objective, p.out.TimeLagSeconds.Or(0) / objective, -objective}
	}
	return slices.Compare(use(a), use(b))
}

// judgeByTopic runs once the group's totals are known.
func (g *group) judgeByTopic() {
	if !g.byTopic {
		return
	}
	for i := range g.all {
		g.all[i].out.ObjectiveSeconds = g.objectiveOf(&g.all[i])
	}
	if len(g.partitions) == 0 {
		return
	}
	out, nearest := g.out, slices.MaxFunc(g.partitions, g.compareUse)
	out.ObjectiveTopic, out.ObjectiveSeconds = nearest.out.Topic, g.objectiveOf(nearest)
	var least maybe.Value[float64]
	most := 0.0
	for _, p := range g.partitions {
		p.out.MeantToWait = p.ownObjective > 0 && g.meantToWait(p) && len(g.seen.Members) > 0
		same := p.position.Topic == nearest.position.Topic
		if proved, known := p.out.TimeLagAtLeastSeconds.Get(); known && same {
			least = maybe.Of(max(proved, least.Or(0)))
		}
		// Recovery is judged by this bound, so it leaves room for the share that any other topic may have used.
		if same || !g.meantToWait(p) {
			most = max(most, p.out.TimeLagAtMostSeconds.Or(0)*out.ObjectiveSeconds/g.objectiveOf(p))
		}
	}
	out.TimeLagAtLeastSeconds = least
	if out.TimeLagAtMostSeconds.Known() {
		out.TimeLagAtMostSeconds = maybe.Of(rounded(most))
	}
	out.UsualWaitSeconds = maybe.Value[float64]{}
	if wait := cmp.Or(g.history.runs.period(), nearest.delay.usual); wait > 0 {
		out.UsualWaitSeconds = maybe.Of(math.Round(wait))
	}
}

// pressingBacklog is a partition's backlog as scaling counts it: with ten times the group's objective, it has ten times as long to go.
func (g *group) pressingBacklog(p *partition) float64 {
	switch {
	case p.ownObjective == 0:
		return float64(p.waiting)
	case p.out.MeantToWait:
		return 0
	default:
		return float64(p.waiting) * g.objective / p.ownObjective
	}
}
