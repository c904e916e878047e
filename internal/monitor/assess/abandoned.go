package assess

import (
	"regexp"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// toolGroup matches the names that Kafka's own tools make up when they are given none.
var toolGroup = regexp.MustCompile(`^((console|perf)-consumer-\d+|(console|perf)-share-consumer)$`)

// setAsideIfAbandoned takes back the verdict on a group that nobody means to run, so that it pages nobody. Its figures stay.
func (g *group) setAsideIfAbandoned() {
	g.learnWhetherAtWork()
	why := g.whyAbandoned()
	if why == "" || (g.out.Status == report.OK && !g.out.InTrouble()) {
		return
	}
	g.out.Status, g.out.Reason, g.out.Findings = report.Unknown, string(report.Abandoned), []report.Finding{}
	g.out.TimeLagAtLeastSeconds = maybe.Value[float64]{} // Alerts open on it.
	g.out.Notes = append(g.out.Notes, report.Note{Code: report.Abandoned, Message: why +
		", so it is taken for abandoned and alerts nobody. Delete it or, if it should run, name it or give it an objective of its own"})
}

func (g *group) learnWhetherAtWork() {
	h := g.history
	h.seenAtWork = h.seenAtWork || len(g.seen.Members) > 0 || g.any(func(p *partition) bool { return p.movedAt != never })
	h.longDead = !h.seenAtWork && (h.longDead || g.wasLongDead())
}

// whyAbandoned is empty for a group that may be wanted.
func (g *group) whyAbandoned() string {
	switch {
	case len(g.seen.Members) > 0 || g.seen.Named || g.hasOwnObjective || len(g.topicObjectives) > 0:
		return ""
	case toolGroup.MatchString(g.seen.Name):
		return "One of Kafka's own tools left this group behind"
	case g.history.longDead:
		return "When first seen, the group had no members and had read nothing that came in the last " + human.Seconds(abandonedAfter)
	default:
		return ""
	}
}

// wasLongDead reports whether every partition shows that the group had been gone for days when we first saw it.
func (g *group) wasLongDead() bool {
	mayHaveBeenRead := func(p *partition) bool {
		if p.waiting == 0 || p.ambiguous {
			return p.topic.inflow(p.position.Partition, never).Count > 0
		}
		return p.position.Committed.Known() && p.age-g.watched() < max(abandonedAfter, g.objectiveOf(p))
	}
	waits := g.any(func(p *partition) bool { return p.frozen && p.position.Committed.Known() })
	return waits && g.out.UnmeasuredPartitions == 0 && len(g.seen.Gaps) == 0 && !g.any(mayHaveBeenRead)
}
