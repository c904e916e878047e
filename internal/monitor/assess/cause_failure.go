package assess

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/vitals"
)

const (
	// Retries are ordinary until a record has had manyAttempts, or has held the
	// commit for usualRetrying seconds.
	manyAttempts, usualRetrying = 10, 10
	// mostCallsFail is the error rate above which the fault is not the records'.
	mostCallsFail = 0.5
	// The shares of calls that fail, and of segments sent again, that are worth a mention.
	notableErrors, notableRetransmits = 0.01, 0.01
)

// A halt is the reason that a consumer gives for not getting past a partition's commit.
type halt int

const (
	noHalt halt = iota
	haltedByRecord
	haltedByOutage
	haltedByPause
)

// haltOf needs the partition to be judged frozen or not by its offsets alone.
func (g *group) haltOf(p *partition) halt {
	v := p.vitals
	if v == nil || p.waiting == 0 {
		return noHalt
	}
	blocker, blocked := v.Blocker.Get()
	seen, _ := v.Failures.Get()
	failing := v.ErrorRate > mostCallsFail && v.CallsPerSecond > 0 && seen.Commonest != vitals.FailurePermanent
	stands := p.frozen || g.now-p.waitingSince >= max(usualRetrying, lasting*g.baseWindow)
	holdsCommit := blocked && blocker.Offset == p.position.Committed.Or(0) && stands
	switch {
	case v.Limit == vitals.LimitPaused:
		return haltedByPause
	case v.BreakerOpenFor > 0:
		return haltedByOutage
	case blocked && condemned(blocker):
		return haltedByRecord
	case blocked && unsuspected(blocker) && (seen.Partial || holdsCommit || blocker.Attempts >= manyAttempts):
		return haltedByOutage
	case !blocked && stands && v.Buffered > 0 && seen.Outage > v.Running && seen.Commonest == vitals.FailureUnavailable:
		return haltedByOutage // When whole batches are refused, no one record has failed.
	case failing && (!blocked || blocker.Held == vitals.HeldManyFail || (blocker.Counted == 0 && !p.onlyOneKeyWaits())):
		return haltedByOutage
	case blocked && blocker.Attempts >= manyAttempts && blocker.Held != vitals.HeldManyFail, holdsCommit:
		return haltedByRecord
	default:
		return noHalt
	}
}

// condemned reports whether the consumer would dead-letter the record if it could.
func condemned(b vitals.Blocker) bool {
	return b.Held == vitals.HeldNoDestination || b.Held == vitals.HeldNoToken || b.Held == vitals.HeldWriteFails
}

// unsuspected reports whether the consumer holds nothing against a record that it keeps trying.
// One that does not say how calls fail leaves that open.
func unsuspected(b vitals.Blocker) bool {
	switch b.Failure {
	case vitals.FailureUnavailable:
		return true
	case vitals.FailureTimeout:
		return b.Held == vitals.HeldManyFail || (b.Held == vitals.HeldNoProof && b.Counted == 0)
	case vitals.FailureError, vitals.FailurePanic:
		return b.Held == vitals.HeldManyFail
	default:
		return false
	}
}

// onlyOneKeyWaits reports whether the owner has just one record to try, in which
// case every call fails without any outage.
func (p *partition) onlyOneKeyWaits() bool {
	return p.vitals.Buffered <= max(1, p.vitals.LongestKey) && !slices.ContainsFunc(p.owner.partitions, func(other *partition) bool {
		return other != p && other.vitals != nil && other.vitals.Buffered > 0
	})
}

// standsByItsOwnAccount reports whether the notes show that a commit is not merely
// late: its consumer says that it is halted, or has worked around it for a whole window.
func (g *group) standsByItsOwnAccount(p *partition) bool {
	waited := g.now - p.waitingSince
	return (p.halt != noHalt && waited >= lasting*g.baseWindow) || (p.workedAt > p.waitingSince && waited >= nearlyAll*g.window)
}

// explainFailures names the failures that consumers report. An outage needs a
// backlog that has waited, so that a passing one troubles nobody.
func (g *group) explainFailures() {
	down := oldestFirst(filter(g.partitions, func(p *partition) bool {
		return p.halt == haltedByOutage && (p.frozen || p.held || g.frozenFor(p) >= lasting*g.baseWindow)
	}))
	for _, cause := range outageCauses {
		if theirs := filter(down, func(p *partition) bool { return g.outageCause(p) == cause }); len(theirs) > 0 {
			f := g.outageFinding(cause, theirs)
			f.Evidence = append(f.Evidence, retransmits(witnesses(theirs))...)
			g.findByVitals(f, theirs)
		}
	}
	g.poisonRecord(oldestFirst(filter(g.partitions, func(p *partition) bool { return p.halt == haltedByRecord })))
}

// findByVitals adds a finding that takes the place of any guess about the same partitions.
func (g *group) findByVitals(f report.Finding, partitions []*partition) {
	for _, p := range partitions {
		p.explained = true
	}
	g.find(f, partitions)
}

func unexplained(partitions []*partition) []*partition {
	return filter(partitions, func(p *partition) bool { return !p.explained })
}

func (g *group) failures(p *partition) string {
	return fmt.Sprintf("%s of the calls of %s fail, at %s%s",
		percent(p.vitals.ErrorRate), p.owner, human.Rate(p.vitals.CallsPerSecond), g.usualFailure(p.vitals))
}

// failureWords is empty for a failure that the consumer does not name, or that this version does not know.
func (g *group) failureWords(failure vitals.Failure) string {
	switch failure {
	case vitals.FailureError:
		return "an error that does not say whose fault it is"
	case vitals.FailurePanic:
		return "a panic"
	case vitals.FailureTimeout:
		return "a timeout"
	case vitals.FailureUnavailable:
		return g.reader.Choose("Unavailable or RetryAfter", "a refusal (such as 503, 429 or 401) or no connection")
	case vitals.FailurePermanent:
		return g.reader.Choose("a Permanent error", "a rejection (422, 400 or 413)")
	default:
		return ""
	}
}

// usualFailure and lastFailure are clauses, and empty when the consumer does not say.
func (g *group) usualFailure(v *vitals.Vitals) string {
	if words := g.failureWords(commonestFailure(v)); words != "" {
		return "; the usual failure is " + words
	}
	return ""
}

func (g *group) lastFailure(b vitals.Blocker) string {
	if words := g.failureWords(b.Failure); words != "" {
		return ", last with " + words
	}
	return ""
}

// circumstances are the errors and retransmits that coincide with some trouble.
func (g *group) circumstances(members []*partition) []string {
	failing := filter(members, func(p *partition) bool { return p.vitals.ErrorRate >= notableErrors && p.vitals.CallsPerSecond > 0 })
	return append(describe(failing, g.failures), retransmits(members)...)
}

func retransmits(members []*partition) []string {
	lossy := filter(members, func(p *partition) bool { return p.vitals.Retransmits.Or(0) >= notableRetransmits })
	return describe(lossy, func(p *partition) string {
		return fmt.Sprintf("Where %s runs, %s of TCP segments are retransmitted, so the network may play a part", p.owner, percent(p.vitals.Retransmits.Or(0)))
	})
}

func percent(share float64) string { return human.Number(100*share) + "%" }
