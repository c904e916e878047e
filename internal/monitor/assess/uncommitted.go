package assess

import (
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// A commit that is missing, or one short, may be a habit of the consumer and not
// a stall. This file decides when the two cannot be told apart. The commit log does not
// help: a consumer that hangs on those very records writes the same commits at the same times.

// learnCommitHabits runs before any partition is measured, since each is judged in the light of the others.
func (g *group) learnCommitHabits() {
	for topic, positions := range snapshot.ByTopic(g.positions) {
		config := g.snapshot.Topics[topic]
		for i := range positions {
			p := &positions[i]
			committed, known := p.Committed.Get()
			g.history.hasCommitted = g.history.hasCommitted || known
			if !known || p.Unsubscribed || config == nil || !config.HasPartition(p.Partition) || config.Logs[p.Partition].Problem != nil {
				continue
			}
			switch log := &config.Logs[p.Partition]; {
			case committed == log.End && committed > 0:
				g.history.reachedEnd = true
			case committed == log.End-1:
				g.beforeLastOffset++
			}
		}
	}
}

// mayNeverRead reports whether a member may have no business with what a partition without a commit retains. One that starts
// at the end owes a commit only for what arrives once it holds the partition, and one that never commits owes none.
func (g *group) mayNeverRead(p *partition) bool {
	shared := g.seen.Kind == report.Share && len(g.seen.Members) > 0 // All of them hold it, and the broker commits for them.
	if !p.owned && !shared {
		// A commit that was owed stays owed, or a member that keeps crashing would never be found.
		if p.endWhenOwned == maybe.Of(p.end) {
			p.endWhenOwned = maybe.Value[int64]{}
		}
		return !g.history.hasCommitted && g.seen.Rebalancing
	}
	p.endWhenOwned = maybe.Of(p.endWhenOwned.Or(p.log.End))
	return !g.history.hasCommitted && !shared || p.endWhenOwned == maybe.Of(p.log.End)
}

// mayCommitOneShort reports whether the only record that waits may be done, by a consumer that commits its offset and not
// the next. Such a group never reaches an end. It is seen to commit up to the last record, or stands there on several partitions.
func (g *group) mayCommitOneShort(p *partition) bool {
	if g.history.reachedEnd || p.stalledHead || p.vitals != nil || g.seen.Kind == report.Share {
		return false
	}
	arrived := p.committed.Known() && p.cursor.Or(0) > p.committed.Or(0)
	return p.headMayBeDone || arrived || (len(g.seen.Members) > 0 && g.beforeLastOffset > 1)
}

// oneShortEvidence names the other reading of a stall in which single records wait.
func oneShortEvidence(stuck []*partition) []string {
	if slices.ContainsFunc(stuck, func(p *partition) bool { return p.head != p.log.End-1 || !p.position.Committed.Known() }) {
		return nil
	}
	return []string{"A consumer that commits the offset of its last record, and not the next, would look the same"}
}
