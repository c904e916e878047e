package assess

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// explainStall finds the widest thing that has stopped: the producer's
// transaction, the group, a member or a partition.
func (g *group) explainStall() {
	all := oldestFirst(unexplained(filter(g.partitions, (*partition).stuck)))
	g.openTransaction(filter(all, g.behindTransaction))
	stuck := filter(all, func(p *partition) bool { return !g.behindTransaction(p) })
	empty := len(g.seen.Members) == 0
	if len(stuck) == 0 && empty {
		stuck = all // A transaction that ends will not help if nobody reads.
	}
	if len(stuck) == 0 {
		return
	}
	alive := g.aliveDuring(stuck)
	onlyOneWaits := len(g.partitions) > 1 && backlogOf(stuck[:1]) == backlogOf(g.partitions)
	switch {
	case empty && (len(alive) == 0 || g.history.membership.deserted()):
		g.noConsumers(stuck)
	case len(alive) > 0:
		g.suspectHotPartition(stuck)
		g.stuckMembers(stuck, alive)
	case onlyOneWaits:
		g.stuckPartitions(stuck, report.Suspected)
	default:
		g.groupStalled(stuck)
	}
}

// aliveDuring returns the partitions that were worked on well after some others froze.
func (g *group) aliveDuring(stuck []*partition) []*partition {
	durations := make([]float64, len(stuck))
	for i, p := range stuck {
		durations[i] = g.frozenFor(p)
	}
	halfway := g.now - median(durations)/2
	return filter(g.partitions, func(p *partition) bool {
		if p.frozen || !p.position.Committed.Known() {
			return false
		}
		// Before we watched, the proof is a commit past records that came later.
		_, later, _ := p.topic.ends.around(halfway)
		end := later.of(p.position.Partition)
		return p.movedAt > halfway || (end != unknownEnd && p.position.Committed.Or(0) > end && p.head <= p.log.End)
	})
}

// frozenFor is how long a partition has stood still. When it did so from the
// first look, the age of its backlog is the best guess.
func (g *group) frozenFor(p *partition) float64 {
	if p.movedAt == never {
		return max(p.age, g.now-p.waitingSince)
	}
	return g.now - p.waitingSince
}

// standstill is the evidence that one partition is frozen.
func (g *group) standstill(p *partition) string {
	waiting := human.Plural(p.waiting, "record")
	if p.age > 0 {
		waiting += ", the oldest for " + human.Seconds(p.age)
	}
	waited := g.now - p.waitingSince
	switch {
	case !p.position.Committed.Known():
		return fmt.Sprintf("%s has never had a commit; retained: %s", p, waiting)
	case waited == 0:
		return fmt.Sprintf("%s is at offset %d; waiting: %s", p, p.head, waiting)
	case p.movedAt == never && p.clearAt == never:
		return fmt.Sprintf("%s stayed at offset %d for all of the %s watched; waiting: %s", p, p.head, human.Seconds(waited), waiting)
	default:
		return fmt.Sprintf("%s has stayed at offset %d for %s; waiting: %s", p, p.head, human.Seconds(waited), waiting)
	}
}

// stallEvidence lists the worst standstills, and what makes them abnormal.
func (g *group) stallEvidence(stuck []*partition, more ...string) []string {
	evidence := append(describe(stuck, g.standstill), more...)
	if g.interval > 0 {
		evidence = append(evidence, "Commits normally come at least every "+human.Seconds(g.interval))
	}
	switch {
	case overdue(stuck[0]) || g.history.membership.deserted():
		return evidence
	case len(g.seen.Members) == 0:
		return append(evidence, "A job that commits rarely, without joining the group, would look the same")
	default:
		return append(evidence, "Its consumer was never seen to commit regularly: one that is working through a very long poll would look the same")
	}
}

// overdue reports whether the partition has missed commits that its own consumer led us to expect.
func overdue(p *partition) bool {
	return p.interval > 0 && p.position.Committed.Known() && p.owner.seenToCommit()
}

func (g *group) noConsumers(stuck []*partition) {
	m := &g.history.membership
	members := "The group has no members"
	if m.deserted() {
		members = fmt.Sprintf("The last member left %s ago", human.Seconds(g.now-m.populatedAt))
	}
	g.find(report.Finding{
		Cause: report.NoConsumers, Certainty: certainIf(m.deserted() || overdue(stuck[0])), ScalingHelps: true,
		Summary:  fmt.Sprintf("Nothing is consuming: no members and no commits, with %s waiting", human.Plural(backlogOf(g.partitions), "record")),
		Evidence: append([]string{members}, g.stallEvidence(stuck)...),
		Advice:   "Start the consumers, or find out why they stopped. If the group is retired, delete it.",
	}, stuck)
}

func (g *group) groupStalled(stuck []*partition) {
	advice := "Check what all members share, such as a database or an API, and take a thread dump of one to see where it waits."
	if len(g.partitions) == 1 {
		advice = fmt.Sprintf("Look in the consumer's log for a failure on offset %d, and at what it depends on.", stuck[0].head)
	}
	members := len(g.seen.Members)
	g.find(report.Finding{
		Cause: report.GroupStalled, Certainty: certainIf(slices.ContainsFunc(stuck, overdue)),
		Summary:  fmt.Sprintf("The group has %s, yet nothing moves", human.Plural(members, "member")),
		Evidence: g.stallEvidence(stuck), Advice: advice,
	}, stuck)
}

// stuckMembers blames a member when several of its partitions are frozen and
// none moves. Any other frozen partition stands for itself.
func (g *group) stuckMembers(stuck, alive []*partition) {
	frozen := map[*owner]int{}
	for _, p := range stuck {
		frozen[p.owner]++
	}
	for _, p := range alive {
		delete(frozen, p.owner)
	}
	owners := filter(g.owners, func(o *owner) bool { return frozen[o] > 1 })
	if theirs := filter(stuck, func(p *partition) bool { return frozen[p.owner] > 1 }); len(theirs) > 0 {
		g.find(report.Finding{
			Cause: report.StuckMember, Certainty: certainIf(overdue(theirs[0])),
			Summary: fmt.Sprintf("%s %s stopped: %s frozen while other members move",
				agree(len(owners), "Member ", "Members ")+list(owners, (*owner).String),
				agree(len(owners), "has", "have"), human.Plural(len(theirs), "partition")),
			Evidence: g.stallEvidence(theirs, stillMoving(len(alive))),
			Advice: "Take a thread dump of that consumer, then restart it. If the stall follows a partition " +
				"to its next owner, a record there is the cause.",
		}, theirs)
	}
	if rest := filter(stuck, func(p *partition) bool { return frozen[p.owner] <= 1 }); len(rest) > 0 {
		g.stuckPartitions(rest, certainIf(overdue(rest[0])), stillMoving(len(alive)))
	}
}

func stillMoving(n int) string {
	return human.Plural(n, "other partition") + agree(n, " is moving", " are moving")
}

func (g *group) stuckPartitions(stuck []*partition, certainty report.Certainty, more ...string) {
	if len(stuck) == 0 {
		return
	}
	stuck = oldestFirst(stuck)
	worst := stuck[0]
	summary := fmt.Sprintf("%s is stuck at offset %d", worst, worst.head)
	if len(stuck) > 1 {
		summary = fmt.Sprintf("%s are stuck, the first at offset %d", listPartitions(stuck), worst.head)
	}
	advice := g.reader.Sprintf("Look in the log of %s for a record that keeps failing, at or just after offset %d. "+
		"Mend %s or set that record aside.", worst.owner, worst.head, theHandler)
	switch {
	case worst.starved():
		advice = "Its owner is overloaded, so it may only be waiting its turn. If it stays put once that is mended, " +
			"look in the consumer's log for a record that keeps failing."
	case !worst.position.Committed.Known():
		advice = "Check whether the consumer fails on its first record there. If it starts at the latest offset, " +
			"it skips these records, and this clears with its first commit."
	case worst.abandoned:
		advice = "The members that subscribed to this topic have left. " +
			"Start them again or, if they are retired, delete the group's offsets on it."
	case worst.owner.member == nil && len(g.seen.Members) > 0 && g.seen.Kind != report.Share:
		advice = "No member holds this partition. Check that the members know of it and subscribe to its topic."
	}
	g.find(report.Finding{
		Cause: report.StuckPartition, Certainty: certainty,
		Summary: summary, Evidence: g.stallEvidence(stuck, more...), Advice: advice,
	}, stuck)
}

// behindTransaction reports whether the consumer has read all that a
// read_committed one may. It can stop one short, before a marker.
func (g *group) behindTransaction(p *partition) bool {
	atLimit := p.position.HeldBack || (p.log.Stable-1 <= p.head && p.head <= p.log.Stable)
	return g.settings.Isolation != ReadUncommitted && p.log.Stable < p.log.End && atLimit
}

func (g *group) openTransaction(held []*partition) {
	if len(held) == 0 {
		return
	}
	g.find(report.Finding{
		Cause: report.OpenTransaction, Certainty: certainIf(g.watched() > 0),
		Summary: fmt.Sprintf("A producer's open transaction holds back %s on %s",
			human.Plural(backlogOf(held), "record"), listPartitions(held)),
		Evidence: append(describe(held, func(p *partition) string {
			return fmt.Sprintf("%s: the commit is at %d, the last stable offset at %d and the end at %d", p, p.head, p.log.Stable, p.log.End)
		}), g.standstill(held[0])),
		Advice: "The consumers are not at fault. Find the producer with kafka-transactions.sh describe-producers, " +
			"then let it finish, restart it, or abort the transaction.",
	}, held)
}
