package assess

import (
	"fmt"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/internal/vitals"
)

func (d *diagnosis) poisonRecord() *finding {
	blocked := oldestFirst(lists.Filter(d.partitions, func(p *partition) bool { return p.halt == haltedByRecord }))
	if len(blocked) == 0 {
		return nil
	}
	return d.poisonOn(blocked)
}

// poisonOn words a finding on some partitions with a failing record, worst first.
func (d *diagnosis) poisonOn(blocked []*partition) *finding {
	blockerOf := func(p *partition) vitals.Blocker { return p.vitals.Blocker.Or(vitals.Blocker{}) }
	worst, blocker := blocked[0], blockerOf(blocked[0])
	summary := fmt.Sprintf("The record at offset %d of %s keeps failing, and holds back the commit", blocker.Offset, worst)
	if len(blocked) > 1 {
		summary = fmt.Sprintf("Records on %s keep failing, the first at offset %d of %s", listPartitions(blocked), blocker.Offset, worst)
	}
	evidence := describe(blocked, func(p *partition) string {
		b := blockerOf(p)
		why, _ := d.whyHeld(b.Held)
		return fmt.Sprintf("Offset %d of %s has failed %s%s, and is held because %s",
			b.Offset, p, human.Plural(b.Attempts, "time"), d.lastFailure(b), why)
	})
	if worst.frozen {
		evidence = append(evidence, d.standstill(worst))
	}
	if worst.finished > 0 {
		evidence = append(evidence, fmt.Sprintf("%s after the commit %s finished",
			human.Plural(worst.finished, "record"), human.Agree(int(worst.finished), "is", "are")))
	}
	_, advice := d.whyHeld(blocker.Held)
	if undecided := lists.Filter(blocked, awaitsDecision); len(undecided) > 0 {
		summary, advice = d.decisionNeeded(undecided)
	}
	return about(blocked, report.Finding{
		Certainty: certainIf(wouldDeadLetter(blocker) || blocker.Counted > 1),
		Summary:   summary, Advice: advice, Offset: maybe.Of(blocker.Offset),
		Evidence: append(evidence, d.errorEvidence(onePerMember(blocked))...),
	})
}

// whyHeld gives a clause on why a consumer keeps a failing record, and what to do about it.
func (d *diagnosis) whyHeld(held vitals.Held) (why, advice string) {
	const skip = "stop the group and move it past the record with headway skip."
	switch held {
	case vitals.HeldRetrying:
		return "it is still being retried",
			d.reader.Sprintf("%s has the error. Mend %s, or wait for the record to be dead-lettered, which takes %s.",
				theLog, theHandler, setting.DeadLetterTopic)
	case vitals.HeldNoProof:
		return "no other record has succeeded since, so the fault may not be its own",
			d.withSkip(d.reader.Sprintf("Read the error in the consumer's log, since an outage would look the same. "+
				"If the record is bad, %s for it, set %s", returnPermanent, giveUpAfter), ", or "+skip)
	case vitals.HeldManyFail:
		return "it is refused as unavailable, or so many records fail that it looks like an outage",
			d.reader.Sprintf("Read the errors in the consumer's log, and look for a bad deploy or one dead shard. "+
				"If the records are bad, %s for them.", returnPermanent)
	case vitals.HeldNoDestination:
		return "the consumer has no dead-letter topic",
			d.withSkip(d.reader.Sprintf("Set %s, or mend %s", setting.DeadLetterTopic, theHandler), ". To get going sooner, "+skip)
	case vitals.HeldNoToken:
		return "too many records have been dead-lettered lately",
			"A person must decide whether the records are bad, or a deploy is. " + d.releaseAdvice()
	case vitals.HeldWriteFails:
		return "writing it to the dead-letter topic fails",
			d.reader.Sprintf("Mend the dead-letter topic: it must exist, take records of this size and let the consumer write. "+
				"%s has the broker's answer.", theLog)
	default:
		return "of something that this version of Headway does not know",
			d.reader.Sprintf("%s has the reason. If the record is bad, %s", theLog, skip)
	}
}

func (d *diagnosis) releaseAdvice() string {
	release := d.reader.Choose("call Consumer.ReleaseHeld", "POST /api/v1/release to the relay, which needs --allow-control")
	return "See what the dead letters have in common with headway dlq list. If a deploy is at fault, roll it back first. " +
		"Then, on each member that holds records, " + release + ": " +
		"each is tried once more, and dead-lettered only if it is rejected again."
}

// awaitsDecision reports whether a partition's records are held for want of a token, by a consumer that counts them.
func awaitsDecision(p *partition) bool {
	return p.vitals.Blocker.Or(vitals.Blocker{}).Held == vitals.HeldNoToken && heldCount(p) > 0
}

func heldCount(p *partition) int { return p.vitals.Failures.Or(vitals.Failures{}).Held }

func (d *diagnosis) decisionNeeded(undecided []*partition) (summary, advice string) {
	held := 0
	for _, p := range onePerMember(undecided) {
		held += heldCount(p)
	}
	summary = fmt.Sprintf("%s held after many dead letters: a person must decide whether the records are bad, or a deploy is",
		human.Plural(held, "rejected record")+human.Agree(held, " is", " are"))
	return summary, d.releaseAdvice()
}
