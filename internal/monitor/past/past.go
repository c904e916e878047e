// Package past rebuilds the Snapshots that a monitor would have taken before it
// began to watch, from the commit log and from where the logs ended by time.
// It is pure: all that it needs is in the first Snapshot.
package past

import (
	"iter"
	"slices"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/vitals"
)

const (
	// step is the time between two rebuilt Snapshots, as between two rounds of serve.
	step = 10 * time.Second
	// mostPositions bounds the work, summed over all steps. Past it, less of the past is rebuilt.
	mostPositions = 1 << 20
)

// Before returns the Snapshots before a first one, oldest first. They hold the groups that have a past.
func Before(first *snapshot.Snapshot) iter.Seq[*snapshot.Snapshot] {
	return func(yield func(*snapshot.Snapshot) bool) {
		groups, positions := groupsWithPast(first)
		if len(groups) == 0 {
			return
		}
		earliest := slices.MinFunc(groups, func(a, b *group) int { return a.from.Compare(b.from) }).from
		topics := topicsOf(first, groups)
		for n := min(int(first.At.Sub(earliest)/step), mostPositions/positions); n > 0; n-- {
			if !yield(rebuild(first, first.At.Add(-time.Duration(n)*step), groups, topics)) {
				return
			}
		}
	}
}

func groupsWithPast(first *snapshot.Snapshot) (groups []*group, positions int) {
	for i := range first.Groups {
		if g := newGroup(first, &first.Groups[i]); g != nil {
			groups = append(groups, g)
			positions += len(g.positions)
		}
	}
	return groups, positions
}

func topicsOf(first *snapshot.Snapshot, groups []*group) map[string]*topic {
	topics := map[string]*topic{}
	for _, g := range groups {
		for i := range g.present.Positions {
			p := &g.present.Positions[i]
			if topics[p.Topic] == nil {
				topics[p.Topic] = newTopic(first, p.Topic)
			}
			topics[p.Topic].pin(p)
		}
	}
	return topics
}

// believeNote returns how far a note shows the log to have got. It was written for the log of its own time, so all of it holds.
func believeNote(p *snapshot.Position) int64 {
	committed := p.Committed.Or(0)
	note, _ := commitnote.Decode(commitnote.Place{Topic: p.Topic, Partition: p.Partition, Commit: committed}, p.Metadata)
	p.SameLogTo = note.End()
	if v, known := note.Vitals.Get(); known {
		return max(p.SameLogTo, committed+int64(v.Buffered), v.Tenants.Or(vitals.Tenants{}).Front)
	}
	return p.SameLogTo
}

func rebuild(first *snapshot.Snapshot, at time.Time, groups []*group, topics map[string]*topic) *snapshot.Snapshot {
	snap := &snapshot.Snapshot{Cluster: first.Cluster, ClusterID: first.ClusterID, At: at, Topics: map[string]*snapshot.Topic{}}
	for _, g := range groups {
		if at.Before(g.from) {
			continue
		}
		then := g.advance(at)
		for i := range then.Positions {
			p := &then.Positions[i]
			snap.Topics[p.Topic] = nil
			// A commit proves that the log had got that far, and so does its note.
			topics[p.Topic].raise(p.Partition, p.Committed.Or(0))
			if p.Metadata != "" {
				topics[p.Topic].raise(p.Partition, believeNote(p))
			}
		}
		snap.Groups = append(snap.Groups, then)
	}
	for name := range snap.Topics {
		snap.Topics[name] = topics[name].advance(at)
	}
	for i := range snap.Groups {
		for j := range snap.Groups[i].Positions {
			p := &snap.Groups[i].Positions[j]
			p.Oldest = topics[p.Topic].stampOf(p.Partition, p.Committed.Or(0), at)
		}
	}
	return snap
}
