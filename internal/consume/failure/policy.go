// Package failure decides what becomes of a record whose call has failed, and
// when calls should stop altogether. It has no clock, and its randomness is passed in.
package failure

import (
	"math"
	"time"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/vitals"
)

// Limits say when, and how often, records may be dead-lettered.
type Limits struct {
	// AfterFailures is how many failures must have counted against a record.
	AfterFailures int
	// GiveUpAfter, if set, is how long a record may fail when none can be counted.
	GiveUpAfter time.Duration
	// The bucket holds Burst tokens, and earns some for each success and each minute.
	Burst                 int
	PerSuccess, PerMinute float64
}

// Policy tells a bad record from a bad dependency. Counting attempts cannot:
// only another record's success can. It is not safe for concurrent use.
type Policy struct {
	backoff backoff.Exponential
	limits  Limits
	// HasDestination says that dead letters have somewhere to go.
	HasDestination bool
	// RetriesHeld is for a handler that can be mended while the consumer runs. A held
	// record is then tried again now and then, and not only when a token comes.
	RetriesHeld bool

	successes uint64
	evidence  evidence
	partial   partial
	breaker   breaker
	bucket    bucket
	// proofDue is the time of the latest retry among the records that need another's success to prove them bad.
	proofDue time.Duration
	// succeededAt is the last review that found new successes, and reviewed is their total at that time.
	succeededAt time.Duration
	reviewed    uint64
	// tenancy is set in the Policy of one tenant.
	tenancy
}

// NewPolicy starts with a full bucket and a closed breaker.
func NewPolicy(waits backoff.Exponential, limits Limits) *Policy {
	return &Policy{backoff: waits, limits: limits, breaker: breaker{run: 1}, bucket: bucket{tokens: float64(limits.Burst), scale: 1}}
}

// Limits are those in force.
func (p *Policy) Limits() Limits { return p.limits }

// SetLimits changes them. A larger Burst adds its extra tokens at once.
func (p *Policy) SetLimits(limits Limits, now time.Duration) {
	p.bucket.refill(&p.limits, p.successes, now)
	p.bucket.tokens += p.bucket.scale * float64(max(0, limits.Burst-p.limits.Burst))
	p.limits = limits
}

// History is one record's failures. The zero History has never failed.
type History struct {
	// Failures are those that were the record's own and not a whole batch's.
	// Counted is how many were followed by another record's success, while few failed.
	Failures, Counted int
	Held              vitals.Held
	// Halved says that a batch that it was in failed whole.
	Halved bool
	// DetailBytes at the end of the cause that is kept for its dead letter may not be logged.
	DetailBytes int32

	// FirstAt is when it first failed, and Last what the handler said the last time.
	FirstAt time.Duration
	Last    vitals.Failure

	// hasToken says that it has been released, and is dead-lettered if it fails as before.
	hasToken bool
	// outlasted counts its failures that came after another record's success.
	outlasted int
	// As of its last failure.
	successes, run uint64
	unknown        bool
	episode        uint64
}

// Decision is what to do with a record that has failed.
type Decision struct {
	Action Action
	After  time.Duration
}

// Action is one of the things that can be done with it.
type Action uint8

// The actions.
const (
	Retry      Action = iota // Call the handler again, after a wait.
	DeadLetter               // A token has been taken for it.
	Hold                     // It is bad, and waits for Release, or for its retry.
)

// untilReleased is the wait of a held record that gets no retry.
const untilReleased = 100 * 365 * 24 * time.Hour

// Succeeded notes a success. The History is nil for a record that has none.
func (p *Policy) Succeeded(h *History) {
	if h == nil || h.Failures == 0 {
		p.evidence.succeeded()
		p.partial.firstAttempt(false)
		if h != nil && h.Halved {
			p.evidence.siblings++
		}
	} else {
		p.evidence.recovered(h.episode)
		p.noteSecondAttempt(h, false)
		p.returnToken(h)
	}
	p.successes++
	p.breaker.succeeded()
	p.bucket.spendWaiver()
}

func (p *Policy) noteSecondAttempt(h *History, failed bool) {
	if h.Failures == 1 && h.successes != p.successes {
		p.partial.secondAttempt(failed)
	}
}

func (p *Policy) returnToken(h *History) {
	if h.hasToken {
		h.hasToken = false
		p.bucket.tokens++
		if p.shared != nil {
			p.shared.bucket.tokens++
		}
	}
}

// BatchFailed notes one error for several records, which counts against none of
// them. It returns how long they wait, and whether to try them in halves.
func (p *Policy) BatchFailed(f Failure, calls int, now time.Duration, jitter float64) (after time.Duration, halve bool) {
	wasOpen := p.breaker.open
	// If the dependency serves others, a batch that it refuses twice holds a record that it is down for.
	othersSucceed := p.successes > 0 && now-p.succeededAt < longSilence && !wasOpen
	if f.Kind == Unavailable && calls > 1 && othersSucceed {
		return p.wait(f, 1, jitter), true
	}
	p.breaker.failed(f, true, now)
	if f.Kind == Unavailable {
		return p.wait(f, calls, jitter), false
	}
	if p.breaker.open && !wasOpen {
		p.breaker.probeAt = now // One bad record in each batch looks the same, and a probe tells.
	}
	return p.wait(f, 1, jitter), true
}

// Failed notes one record's failure, and decides.
func (p *Policy) Failed(h *History, f Failure, now time.Duration, jitter float64) Decision {
	if h.Failures == 0 {
		h.FirstAt = now
	}
	if f.Kind == Permanent {
		return p.failedPermanently(h, now, jitter)
	}
	if h.hasToken && f.Kind == Unknown && !f.NotCounted && h.Counted >= p.limits.AfterFailures {
		return Decision{Action: DeadLetter} // It was proved bad before it was held.
	}
	p.returnToken(h)
	p.noteSecondAttempt(h, true)
	h.Failures++
	if h.Failures == 1 {
		h.episode = p.evidence.failedFirst(h.Halved, p.successes)
		p.partial.firstAttempt(true)
		p.partial.askedToWait(f.After, p.evidence.running)
	}
	provedBad := p.countFailure(h, f, now)
	if h.Failures > 1 && h.successes != p.successes {
		h.outlasted++
	}
	if p.countsForBreaker(h, f, now) {
		p.breaker.failed(f, h.run != p.breaker.run, now)
		h.run = p.breaker.run
	}
	h.successes, h.unknown = p.successes, f.Kind == Unknown && !f.NotCounted
	if provedBad {
		h.Held = p.claimToken(now)
		if h.Held == vitals.HeldRetrying {
			return Decision{Action: DeadLetter}
		}
	}
	after := p.wait(f, h.Failures, jitter)
	if h.Held == vitals.HeldNoToken {
		return Decision{Action: Hold, After: after}
	}
	if h.unknown && h.Counted < p.limits.AfterFailures {
		p.proofDue = max(p.proofDue, now+after)
	}
	return Decision{Action: Retry, After: after}
}

func (p *Policy) failedPermanently(h *History, now time.Duration, jitter float64) Decision {
	h.Failures++
	p.Inconclusive(now)
	h.Held = vitals.HeldRetrying
	if !h.hasToken {
		h.Held = p.claimToken(now)
	}
	switch {
	case h.Held == vitals.HeldRetrying:
		return Decision{Action: DeadLetter}
	case p.RetriesHeld:
		return Decision{Action: Hold, After: p.backoff.After(math.MaxInt, jitter)}
	default:
		return Decision{Action: Hold, After: untilReleased}
	}
}

// After longSilence with no success, a partial outage may have become a whole one.
const longSilence = 10 * time.Second

// countsForBreaker reports whether a failure counts towards opening the breaker. The retries of
// records that keep failing among successes must not stop the rest.
func (p *Policy) countsForBreaker(h *History, f Failure, now time.Duration) bool {
	const often = 3 // Once or twice may be calls that were running when an outage began.
	switch {
	case h.Failures == 1:
		return true
	case (f.Kind == Unavailable || p.ManyFail()) && (p.breaker.open || now-p.succeededAt >= longSilence):
		return true
	default:
		return h.successes == p.successes && h.Counted == 0 && h.outlasted < often
	}
}

// Partial reports whether the dependency is down for some records, and serves the rest.
func (p *Policy) Partial() bool { return p.partial.holds() }

// FailingShare is the share of the recent first attempts that failed, other than as Permanent.
func (p *Policy) FailingShare() float64 { return p.partial.share }

// SucceededAt is about when a record last succeeded.
func (p *Policy) SucceededAt() time.Duration { return p.succeededAt }

// WantsProof reports whether a success would bring a failing record nearer to
// being dead-lettered and, if so, how often one is wanted.
func (p *Policy) WantsProof(now time.Duration) (every time.Duration, wanted bool) {
	if now >= p.proofDue || !p.HasDestination || !p.evidence.fewFail() {
		return 0, false
	}
	// The usual wait before a second retry, so that a success falls between most retries.
	const secondRetry, middle = 2, 0.5
	return p.backoff.After(secondRetry, middle), true
}

// ManyFail reports whether failures have come in a burst, as from a dependency in trouble.
func (p *Policy) ManyFail() bool { return p.evidence.episode.active }

// countFailure counts the record's previous failure, if what happened since allows, and
// reports whether this one is its last.
func (p *Policy) countFailure(h *History, f Failure, now time.Duration) bool {
	switch {
	case !p.evidence.fewFail() || f.Kind == Unavailable:
		h.Held = vitals.HeldManyFail
	case f.NotCounted, h.Failures > 1 && p.successes == h.successes:
		h.Held = vitals.HeldNoProof
	default:
		h.Held = vitals.HeldRetrying
		if h.unknown {
			h.Counted++
		}
		if h.Counted >= p.limits.AfterFailures {
			return true
		}
	}
	if h.Held == vitals.HeldManyFail && f.Kind == Unknown && !p.evidence.episode.active {
		h.Held = vitals.HeldNoProof // Too few others have been seen to speak of many.
	}
	return f.Kind == Unknown && p.limits.GiveUpAfter > 0 && now-h.FirstAt >= p.limits.GiveUpAfter
}

// claimToken takes a token for a dead letter, or says why there can be none.
func (p *Policy) claimToken(now time.Duration) vitals.Held {
	switch {
	case !p.HasDestination:
		return vitals.HeldNoDestination
	case !p.MayDeadLetter(now):
		return vitals.HeldNoToken
	default:
		return vitals.HeldRetrying
	}
}

// MayDeadLetter takes a token, if there is one and a destination.
func (p *Policy) MayDeadLetter(now time.Duration) bool {
	p.bucket.refill(&p.limits, p.successes, now)
	if p.shared != nil {
		return p.HasDestination && p.takeBothTokens(now)
	}
	return p.HasDestination && p.bucket.take()
}

// Release gives a held record the token that MayDeadLetter took. It is tried once more,
// since the handler may take it by now.
func (h *History) Release() { h.hasToken, h.Held = true, vitals.HeldRetrying }

// Waive lets the next so many records that end be dead-lettered without a token.
func (p *Policy) Waive(records int) { p.bucket.waived = records }

// LongestRetryAfter keeps a wild value from parking a record for ever.
const LongestRetryAfter = time.Hour

func (p *Policy) wait(f Failure, failures int, jitter float64) time.Duration {
	switch {
	case f.After > 0:
		return time.Duration(float64(min(f.After, LongestRetryAfter)) * (1 + jitter/10))
	case p.breaker.open:
		// The breaker spaces the calls, and a long backoff would outlast the outage.
		return p.backoff.After(1, jitter)
	default:
		return p.backoff.After(failures, jitter)
	}
}

// Countless is the Outstanding of records of which an unknown number wait at the broker.
const Countless = math.MaxInt

// Load is how many records wait for another try, how many wait because of failures in all,
// and how many calls run.
type Load struct {
	Retrying, Outstanding, Running int
	// AtRest says that no call runs or is going to.
	AtRest bool
}

// Review is to be called about twenty times a second.
func (p *Policy) Review(load Load, now time.Duration) {
	p.evidence.review(load.Outstanding, load.Running, p.successes)
	if p.successes != p.reviewed {
		p.succeededAt, p.reviewed = now, p.successes
	}
	if load.Retrying == 0 {
		p.partial.forget()
		p.breaker.hadFalseAlarm = false
	}
	p.breaker.review(load.AtRest, now)
}

// Breaker reports whether the breaker is open and, if so, since when, and when
// the next probe may start.
func (p *Policy) Breaker() (open bool, since, probeAt time.Duration) {
	return p.breaker.open, p.breaker.openedAt, p.breaker.probeAt
}

// Started notes that a call begins, which is a probe if the breaker is open.
func (p *Policy) Started(now time.Duration) {
	if p.breaker.open {
		p.breaker.probeAt = now + probeInterval
		p.breaker.probes++
	}
}

// Inconclusive notes that a call said nothing of the dependency, so that another may try.
func (p *Policy) Inconclusive(now time.Duration) {
	if p.breaker.open && p.breaker.probeAt <= now+probeInterval {
		p.breaker.probeAt = now
	}
}
