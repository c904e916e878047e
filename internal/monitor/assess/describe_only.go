package assess

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
)

// Offsets alone do not show whether a backlog holds anything that its consumer
// will be given. This file decides when that is in doubt, and when to say so.

// mayBeAborted reports whether a backlog that we may not read looks just as an
// aborted transaction does before a read_committed consumer that has caught up.
func (g *group) mayBeAborted(p *partition) bool {
	if p.config.ReadProblem == nil || g.settings.Isolation == ReadUncommitted || g.seen.Kind == report.Share {
		return false
	}
	if g.presumedReal(p) {
		return false
	}
	ended := p.log.Stable == p.log.End && p.waiting <= largestTransaction
	atWork := p.vitals != nil || (p.measured && p.cursor != p.committed) || p.committedTwiceSinceQuiet()
	return ended && !atWork && !p.topic.stillGrowing(p.position.Partition) && !g.outlastsTransaction(p)
}

// presumedReal reports whether an unread backlog has no consumer, and no sign of transactions, to cast doubt on it.
func (g *group) presumedReal(p *partition) bool {
	return p.config.ReadProblem != nil && len(g.seen.Members) == 0 && g.settings.Isolation != ReadCommitted && !p.topic.transactional
}

// committedTwiceSinceQuiet reports whether the consumer has been working off what the log now holds.
func (p *partition) committedTwiceSinceQuiet() bool {
	return p.cadence.gaps.Len() > 0 && p.movedAt-p.cadence.gaps.Latest() >= p.topic.firstWith(p.position.Partition, p.log.End-1)
}

// outlastsTransaction reports whether the backlog took longer to arrive than a transaction lasts.
func (g *group) outlastsTransaction(p *partition) bool {
	// A marker may stand at either end, at any distance from the records.
	partition := p.position.Partition
	began := p.topic.firstWith(partition, p.head+1)
	return p.topic.lastWithout(partition, p.log.End-2)-began > longestTransaction
}

// askForRead gives the group one problem when only the right to read keeps us from telling whether it has stalled.
func (g *group) askForRead() {
	undecided := lists.Filter(g.partitions, func(p *partition) bool {
		return p.ambiguous && !p.position.Pending.Known() && p.config.ReadProblem != nil && g.overdueIfReal(p) && !g.restsBeforeMarker(p)
	})
	for _, p := range undecided {
		problem := *p.config.ReadProblem
		problem.Doubt = true
		problem.Message = fmt.Sprintf("cannot tell whether the lag on topic %s holds records to process: %s", p.out.Topic, problem.Message)
		if !slices.Contains(g.out.Problems, problem) {
			g.out.Problems = append(g.out.Problems, problem)
		}
	}
}

// overdueIfReal reports whether a record in the place of the first offset would be late or stalled by now.
func (g *group) overdueIfReal(p *partition) bool {
	age := p.out.TimeLagSeconds.Or(0)
	return age > g.objectiveOf(p) || ((p.interval > 0 || g.history.membership.allLeft()) && age >= g.stallTimeout(p))
}

// restsBeforeMarker reports whether one offset of lag is what a healthy consumer
// leaves on a transactional topic: it was seen to read up to there, or it stops one short elsewhere too.
func (g *group) restsBeforeMarker(p *partition) bool {
	if p.waiting != 1 || g.history.membership.allLeft() {
		return false
	}
	return p.movedAt >= p.arrival.by || (len(g.seen.Members) > 0 && g.oneShort > 1)
}
