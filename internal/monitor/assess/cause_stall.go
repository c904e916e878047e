package assess

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
)

func (d *diagnosis) noConsumers() *finding {
	if d.stall.extent != nobodyConsumes {
		return nil
	}
	stuck := d.stall.stuck
	m := &d.history.membership
	members := "The group has no members"
	if m.allLeft() {
		members = fmt.Sprintf("The last member left %s ago", human.Seconds(d.now-m.populatedAt))
	}
	f := report.Finding{
		Certainty: certainIf(m.allLeft() || missedCommits(stuck[0])), ScalingHelps: true,
		Summary: fmt.Sprintf("Nothing is consuming: no members and no commits, with %s waiting",
			human.Plural(unfinishedOf(d.partitions), "record")),
		Evidence: append([]string{members}, d.stallEvidence(stuck)...),
		Advice:   "Start the consumers, or find out why they stopped. If the group is retired, delete it.",
	}
	if d.mayBeBlocked() {
		f.Certainty = report.Suspected
		f.Summary = fmt.Sprintf("The group has lost its members, and has no commits, with %s waiting",
			human.Plural(backlogOf(d.partitions), "record"))
		f.Evidence = append(f.Evidence, "The last fell silent with records in hand, as one does whose handler blocks "+d.client.Name)
		f.Advice = "See whether the consumers still run. If not, start them. If so: " + d.blockedAdvice()
	} else if m.populatedAt-d.stoodSince(stuck) > d.sessionTimeout()+limitLooks*d.history.lookGap && m.allLeft() {
		return about(stuck, f).began(m.populatedAt) // They outlived the stall by more than a dead member stays.
	}
	// Once the oldest records are gone, their age no longer tells.
	if log := d.seen.Log; log != nil && log.Latest != nil && len(log.Latest.Members) == 0 && !log.Latest.At.IsZero() &&
		(stuck[0].out.Expired.Or(0) > 0 || !stuck[0].out.TimeLagAtMostSeconds.Known()) {
		return about(stuck, f).began(min(d.stoodSince(stuck), d.seconds(log.Latest.At)))
	}
	return about(stuck, f)
}

func (d *diagnosis) groupStalled() *finding {
	if d.stall.extent != nothingMoves {
		return nil
	}
	stuck := d.stall.stuck
	advice := "Check what all members share, such as a database or an API. To see where one waits, " + d.client.StackDump + "."
	if len(d.partitions) == 1 {
		advice = fmt.Sprintf("Look in the consumer's log for a failure on offset %d, and at what it depends on.", stuck[0].head)
	}
	f := report.Finding{
		Certainty: certainIf(slices.ContainsFunc(stuck, missedCommits)),
		Summary:   fmt.Sprintf("The group has %s, yet nothing moves", human.Plural(len(d.seen.Members), "member")),
		Evidence:  d.stallEvidence(stuck), Advice: advice,
	}
	if hung := d.stall.hung; len(hung) > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s left after %s without a poll, with too few records in hand to take that long",
			human.Plural(len(hung), "member"), human.Seconds(hung[0].silence)))
		if len(d.seen.Members) == 0 {
			f.Summary = "The members hung until they were evicted, and have not come back"
		}
	}
	return about(stuck, f)
}

func (d *diagnosis) stuckMember() *finding {
	members, theirs := d.stall.members, d.stall.ofMembers
	if len(theirs) == 0 {
		return nil
	}
	first := theirs[0]
	return about(theirs, report.Finding{
		// A record that it cannot get past stops all of its partitions too.
		Certainty: report.Suspected,
		Summary: fmt.Sprintf("%s %s stopped: %s frozen while other members move",
			human.Agree(len(members), "Member ", "Members ")+list(members, (*owner).String),
			human.Agree(len(members), "has", "have"), human.Plural(len(theirs), "partition")),
		Evidence: d.stallEvidence(theirs, stillMoving(len(d.stall.alive)),
			fmt.Sprintf("%s froze first, so a record there that fails for ever would look the same", first)),
		Advice: fmt.Sprintf("Look in that consumer's log for a failure at or just after offset %d of %s. If there is none, %s "+
			"and then restart it. If the stall follows the partition to its next owner, that record is the cause.",
			first.head, first, d.client.StackDump),
	})
}

func (d *diagnosis) stuckPartition() *finding {
	switch s := &d.stall; {
	case s.topic != "":
		return about(s.stuck, report.Finding{
			Certainty: certainIf(missedCommits(s.stuck[0])),
			Summary:   fmt.Sprintf("The whole topic %s stands still while others move, which no single record explains", s.topic),
			Evidence:  d.stallEvidence(s.stuck, stillMoving(len(s.alive))), Advice: d.wholeTopicAdvice(s.stuck[0]),
		})
	case len(s.single) > 0:
		return d.stuckAt(s.single, certainIf(missedCommits(s.single[0])), stillMoving(len(s.alive)))
	case s.extent == onlyOneWaits:
		return d.stuckAt(s.stuck, report.Suspected)
	default:
		return nil
	}
}

const abandonedTopicAdvice = "The members that subscribed to this topic have left. " +
	"Start them again or, if they are retired, delete the group's offsets on it."

func (d *diagnosis) wholeTopicAdvice(p *partition) string {
	if p.abandoned {
		return abandonedTopicAdvice
	}
	return "See whether the consumers have paused this topic, and check what only its records need, such as a sink or a schema."
}

// starvedPartition names the partitions that have waited their turn for too long to be excused.
func (d *diagnosis) starvedPartition() *finding {
	if !d.progressUnexplained() {
		return nil
	}
	starved := d.unexplained(lists.Filter(d.partitions, func(p *partition) bool { return p.frozen && p.starved() }))
	if len(starved) == 0 {
		return nil
	}
	return d.stuckAt(oldestFirst(starved), report.Suspected)
}

func stillMoving(n int) string {
	return human.Plural(n, "other partition") + human.Agree(n, " is moving", " are moving")
}

// stuckAt words a finding on some partitions, oldest first, with more evidence if there is any.
func (d *diagnosis) stuckAt(stuck []*partition, certainty report.Certainty, more ...string) *finding {
	worst := stuck[0]
	summary := fmt.Sprintf("%s is stuck at offset %d", worst, worst.head)
	if len(stuck) > 1 {
		summary = fmt.Sprintf("%s are stuck, the first at offset %d", listPartitions(stuck), worst.head)
	}
	advice := d.reader.Sprintf("Look in the log of %s for a record that keeps failing, at or just after offset %d. "+
		"Mend %s or set that record aside.", worst.owner, worst.head, theHandler)
	switch {
	case worst.starved():
		advice = "Its owner is overloaded, so it may only be waiting its turn. If it stays put once that is mended, " +
			"look in the consumer's log for a record that keeps failing."
	case !worst.position.Committed.Known():
		advice = "Check whether the consumer fails on its first record there. If it starts at the latest offset, " +
			"it skips these records, and this clears with its first commit."
	case worst.abandoned:
		advice = abandonedTopicAdvice
	case worst.owner.member == nil && len(d.seen.Members) > 0 && d.seen.Kind != report.Share:
		advice = "No member holds this partition. Check that the members know of it and subscribe to its topic."
	}
	return about(stuck, report.Finding{
		Certainty: certainty,
		Summary:   summary, Evidence: d.stallEvidence(stuck, more...), Advice: advice,
	})
}

func (d *diagnosis) openTransaction() *finding {
	blocked := d.stall.behindTransaction
	if len(blocked) == 0 {
		return nil
	}
	// A read_uncommitted consumer that hangs on the transaction's first record stands at the same offset.
	declared := d.settings.Isolation == ReadCommitted
	holds, blame := "holds", "The consumers are not at fault. Find"
	if !declared {
		holds = "may hold"
		blame = "Check the consumers' isolation.level. If it is read_uncommitted, the transaction is not in their way: " +
			d.client.StackDump + ". If it is read_committed, find"
	}
	return about(blocked, report.Finding{
		Certainty: certainIf(declared && d.watched() > 0),
		Summary: fmt.Sprintf("A producer's open transaction %s back %s on %s",
			holds, human.Plural(backlogOf(blocked), "record"), listPartitions(blocked)),
		Evidence: append(describe(blocked, func(p *partition) string {
			return fmt.Sprintf("%s: the commit is at %d, the last stable offset at %d and the end at %d",
				p, p.head, p.log.Stable, p.log.End)
		}), d.standstill(blocked[0])),
		Advice: blame + " the producer with kafka-transactions.sh describe-producers, " +
			"then let it finish, restart it, or abort the transaction.",
	})
}
