package failure

import "time"

// With tenants, each that has failed has a Policy of its own, and only its own successes prove its records bad. The shared Policy
// sees each tenant once: its breaker opens when many fail in a row, and its bucket bounds what a bad deploy dead-letters among all.

// sharedBuckets is how many tenants' tokens all can take together.
const sharedBuckets = 10

type tenancy struct {
	shared *Policy
	// These are the shared Policy's run and successes at the tenant's last failure.
	sharedRun, sharedSuccesses uint64
}

// Share makes a new Policy the shared one.
func (p *Policy) Share() {
	p.bucket.scale = sharedBuckets
	p.bucket.tokens *= sharedBuckets
}

// ForTenant returns a Policy of one tenant's, from the shared one.
func (p *Policy) ForTenant(now time.Duration) *Policy {
	own := NewPolicy(p.backoff, p.limits)
	own.HasDestination, own.RetriesHeld, own.shared, own.bucket.at = p.HasDestination, p.RetriesHeld, p, now
	return own
}

// FailsAlone reports whether the tenant's last call failed, and others have succeeded since. A failure then says nothing of load.
func (p *Policy) FailsAlone() bool {
	return p.breaker.open || (p.breaker.failures > 0 && p.sharedSuccesses != p.shared.successes)
}

// ShareFailure shows the shared Policy a failure that the tenant's is about to be given.
func (p *Policy) ShareFailure(f Failure, firstAttempt bool, now time.Duration) {
	shared := p.shared
	if f.Kind == Permanent {
		shared.Inconclusive(now)
		return
	}
	if firstAttempt {
		shared.partial.firstAttempt(true)
		if !p.FailsAlone() {
			shared.evidence.failedFirst(false, shared.successes)
		}
	}
	if shared.breaker.open || (p.sharedRun != shared.breaker.run && !p.breaker.open) {
		shared.breaker.failed(f, true, now)
	}
	p.sharedRun, p.sharedSuccesses = shared.breaker.run, shared.successes
}

// AfterMixed is how long the records of several tenants wait when their batch has failed whole. They then go in separate calls.
func (p *Policy) AfterMixed(jitter float64) time.Duration { return p.backoff.After(1, jitter) }

// Rested reports whether a new Policy would do as well for a tenant that has no failing record.
func (p *Policy) Rested(now time.Duration) bool {
	p.bucket.refill(&p.limits, p.successes, now)
	return !p.breaker.open && p.bucket.tokens >= whole*float64(p.limits.Burst)
}

func (p *Policy) takeBothTokens(now time.Duration) bool {
	shared := p.shared
	if shared.bucket.spendWaiver() {
		return true
	}
	shared.bucket.refill(&shared.limits, shared.successes, now)
	return p.bucket.tokens >= whole && shared.bucket.take() && p.bucket.take()
}

// Probes spaces the probes of the tenants that are down. While nothing succeeds they share one trickle, as in any outage.
type Probes struct {
	at        time.Duration
	successes uint64
}

// Due takes the shared Policy.
func (r *Probes) Due(shared *Policy, now time.Duration) bool {
	return shared.successes != r.successes || now-r.at >= probeInterval
}

// Allowed notes that one may start.
func (r *Probes) Allowed(shared *Policy, now time.Duration) {
	r.at, r.successes = now, shared.successes
}
