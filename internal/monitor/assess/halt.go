package assess

import (
	"slices"

	"github.com/headway/headway/internal/vitals"
)

// A halt is the reason that a consumer gives for not getting past a partition's commit.
type halt int

const (
	noHalt halt = iota
	haltedByRecord
	haltedByOutage
	haltedByPause
)

// haltOf reads the reason from the vitals. p.frozen must already be set from the offsets alone.
func (g *group) haltOf(p *partition) halt {
	v := p.vitals
	if v == nil || p.waiting == 0 {
		return noHalt
	}
	blocker, blocked := v.Blocker.Get()
	seen, _ := v.Failures.Get()
	failing := v.ErrorRate > mostCallsFail && v.CallsPerSecond > 0 && seen.Commonest != vitals.FailurePermanent
	if p.apart != nil && (blocked && blocker.Offset < p.head || p.apart.standing) {
		// The failures that it counts are those of the tenants that it has left behind.
		blocked, failing, seen = blocked && blocker.Offset >= p.head, false, vitals.Failures{}
	}
	stands := p.frozen || g.now-p.waitingSince >= max(usualRetrying, lastingShare*g.baseWindow)
	holdsCommit := blocked && blocker.Offset == p.cursor.Or(0) && stands
	switch {
	case v.Limit == vitals.LimitPaused:
		return haltedByPause
	case v.BreakerOpenFor > 0:
		return haltedByOutage
	case blocked && wouldDeadLetter(blocker):
		return haltedByRecord
	case blocked && notBlamed(blocker) && (seen.Partial || holdsCommit || blocker.Attempts >= manyAttempts):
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

// wouldDeadLetter reports whether the consumer would dead-letter the record if it could.
func wouldDeadLetter(b vitals.Blocker) bool {
	return b.Held == vitals.HeldNoDestination || b.Held == vitals.HeldNoToken || b.Held == vitals.HeldWriteFails
}

// notBlamed reports whether the consumer holds nothing against a record that it keeps trying.
// One that does not say how calls fail leaves that open.
func notBlamed(b vitals.Blocker) bool {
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
