package assess

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// choosePositions decides which of the unassigned partitions are the group's to read.
// A client that assigns its own may leave some alone on purpose.
func (g *group) choosePositions() []snapshot.Position {
	all := g.seen.Positions
	if !anyUnassigned(all) {
		return all
	}
	chosen := make([]snapshot.Position, 0, len(all))
	for len(all) > 0 {
		name := all[0].Topic
		n := slices.IndexFunc(all, func(p snapshot.Position) bool { return p.Topic != name })
		if n < 0 {
			n = len(all)
		}
		chosen, all = g.chooseOnTopic(chosen, all[:n]), all[n:]
	}
	return chosen
}

// emptied reports whether the group had members, which have all left.
func (g *group) emptied() bool {
	return g.history.membership.allLeft() || (g.seen.Joined && len(g.seen.Members) == 0)
}

func isUnassigned(p snapshot.Position) bool { return p.Unassigned }

// anyUnassigned runs on every position of a cluster, so it copies none.
func anyUnassigned(positions []snapshot.Position) bool {
	for i := range positions {
		if positions[i].Unassigned {
			return true
		}
	}
	return false
}

func (g *group) chooseOnTopic(chosen, positions []snapshot.Position) []snapshot.Position {
	name := positions[0].Topic
	first := slices.IndexFunc(positions, isUnassigned)
	// Partitions are added at the end, so a group that has missed some has all the earlier ones.
	onlyLast := first > 0 && !slices.ContainsFunc(positions[first:], func(p snapshot.Position) bool { return !p.Unassigned })
	sawAdded := onlyLast && g.topics[name] != nil && first >= g.topics[name].firstPartitions
	meantForAll := g.emptied() || slices.Contains(g.seen.Subscribed, name) ||
		slices.ContainsFunc(positions, func(p snapshot.Position) bool { return p.Owner != "" })
	for _, p := range positions {
		if !p.Unassigned || meantForAll || sawAdded || g.tracks.of(name, p.Partition) != nil {
			chosen = append(chosen, p)
		} else if retained := g.retainedOn(&p); retained > 0 {
			ref := report.PartitionRef{Topic: names.Escape(name), Partition: p.Partition}
			g.neverRead = append(g.neverRead, neverRead{ref, retained, onlyLast})
		}
	}
	return chosen
}

// neverRead is a partition with records that the group has never read, perhaps on purpose.
type neverRead struct {
	report.PartitionRef
	retained int64
	// mayBeNew says that it comes after all that the group does read.
	mayBeNew bool
}

func (g *group) retainedOn(p *snapshot.Position) int64 {
	topic := g.snapshot.Topics[p.Topic]
	if topic == nil || int(p.Partition) >= len(topic.Logs) || topic.Logs[p.Partition].Problem != nil {
		return 0
	}
	log := &topic.Logs[p.Partition]
	return p.Pending.Or(log.End - log.Start)
}

// followAssignment decides whether a partition has been passed over, and is not just between two owners.
func (g *group) followAssignment(p *partition) {
	m := &g.history.membership
	switch {
	case p.position.Unread:
	case !p.position.Unassigned:
		if p.leftUnassigned {
			p.leftUnassigned, p.waitingSince = false, g.now // Its new owner is given time to commit.
		}
	case m.rebalancing || len(m.after(g.now-lastingShare*g.baseWindow)) > 0:
	default:
		// What lost its owner when all the members left has another cause.
		p.leftUnassigned = p.leftUnassigned || !g.emptied()
	}
}

// awaitsOwner reports whether records wait on a partition that nobody was given.
func (p *partition) awaitsOwner() bool { return p.position.Unassigned && p.waiting > 0 }

// mayHaveMissed returns the partitions outside the totals that may have been added to their topics.
func (g *group) mayHaveMissed() []neverRead {
	return lists.Filter(g.neverRead, func(l neverRead) bool { return l.mayBeNew })
}

func (g *group) noteNeverRead() {
	if len(g.neverRead) == 0 {
		return
	}
	refs, retained := sumNeverRead(g.neverRead)
	g.out.Notes = append(g.out.Notes, report.Note{Code: report.NeverRead, Message: fmt.Sprintf(
		"%s: never read by this group; the totals leave out %s", listRefs(refs), human.Plural(retained, "record"))})
}

func sumNeverRead(partitions []neverRead) (refs []report.PartitionRef, retained int64) {
	for _, l := range partitions {
		refs = append(refs, l.PartitionRef)
		retained += l.retained
	}
	return refs, retained
}
