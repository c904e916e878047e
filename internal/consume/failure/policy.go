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
	// proofDue is the last retry of the records against which a success would count.
	proofDue time.Duration
	// succeededAt is the last review that found new successes, of which there were then reviewed.
	succeededAt time.Duration
	reviewed    uint64
}

// NewPolicy starts with a full bucket and a closed breaker.
func NewPolicy(waits backoff.Exponential, limits Limits) *Policy {
	return &Policy{backoff: waits, limits: limits, breaker: breaker{run: 1}, bucket: bucket{tokens: float64(limits.Burst)}}
}

// Limits are those in force.
func (p *Policy) Limits() Limits { return p.limits }

// SetLimits changes them. A larger Burst adds its extra tokens at once.
func (p *Policy) SetLimits(limits Limits, now time.Duration) {
	p.bucket.refill(&p.limits, p.successes, now)
	p.bucket.tokens += float64(max(0, limits.Burst-p.limits.Burst))
	p.limits = limits
}

// Case is what is held against one record. The zero Case has never failed.
type Case struct {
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

// Succeeded notes a success. The Case is nil for a record that has none.
func (p *Policy) Succeeded(c *Case) {
	if c == nil || c.Failures == 0 {
		p.evidence.succeeded()
		p.partial.firstAttempt(false)
		if c != nil && c.Halved {
			p.evidence.siblings++
		}
	} else {
		p.evidence.recovered(c.episode)
		p.noteSecondAttempt(c, false)
		p.returnToken(c)
	}
	p.successes++
	p.breaker.succeeded()
	p.bucket.spendWaiver()
}

func (p *Policy) noteSecondAttempt(c *Case, failed bool) {
	if c.Failures == 1 && c.successes != p.successes {
		p.partial.secondAttempt(failed)
	}
}

func (p *Policy) returnToken(c *Case) {
	if c.hasToken {
		c.hasToken = false
		p.bucket.tokens++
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
func (p *Policy) Failed(c *Case, f Failure, now time.Duration, jitter float64) Decision {
	if c.Failures == 0 {
		c.FirstAt = now
	}
	if f.Kind == Permanent {
		return p.failedForGood(c, now, jitter)
	}
	if c.hasToken && f.Kind == Unknown && !f.NotCounted && c.Counted >= p.limits.AfterFailures {
		return Decision{Action: DeadLetter} // It was proved bad before it was held.
	}
	p.returnToken(c)
	p.noteSecondAttempt(c, true)
	c.Failures++
	if c.Failures == 1 {
		c.episode = p.evidence.failedFirst(c.Halved, p.successes)
		p.partial.firstAttempt(true)
		p.partial.askedToWait(f.After, p.evidence.running)
	}
	guilty := p.weigh(c, f, now)
	if c.Failures > 1 && c.successes != p.successes {
		c.outlasted++
	}
	if p.speaksOfAll(c, f, now) {
		p.breaker.failed(f, c.run != p.breaker.run, now)
		c.run = p.breaker.run
	}
	c.successes, c.unknown = p.successes, f.Kind == Unknown && !f.NotCounted
	if guilty {
		c.Held = p.obstacle(now)
		if c.Held == vitals.HeldRetrying {
			return Decision{Action: DeadLetter}
		}
	}
	after := p.wait(f, c.Failures, jitter)
	if c.Held == vitals.HeldNoToken {
		return Decision{Action: Hold, After: after}
	}
	if c.unknown && c.Counted < p.limits.AfterFailures {
		p.proofDue = max(p.proofDue, now+after)
	}
	return Decision{Action: Retry, After: after}
}

func (p *Policy) failedForGood(c *Case, now time.Duration, jitter float64) Decision {
	c.Failures++
	p.Unprobed(now)
	c.Held = vitals.HeldRetrying
	if !c.hasToken {
		c.Held = p.obstacle(now)
	}
	switch {
	case c.Held == vitals.HeldRetrying:
		return Decision{Action: DeadLetter}
	case p.RetriesHeld:
		return Decision{Action: Hold, After: p.backoff.After(math.MaxInt, jitter)}
	default:
		return Decision{Action: Hold, After: untilReleased}
	}
}

// After longSilence with no success, a partial outage may have become a whole one.
const longSilence = 10 * time.Second

// speaksOfAll reports whether a failure counts towards opening the breaker. The retries of
// records that keep failing among successes must not stop the rest.
func (p *Policy) speaksOfAll(c *Case, f Failure, now time.Duration) bool {
	const often = 3 // Once or twice may be calls that were running when an outage began.
	switch {
	case c.Failures == 1:
		return true
	case (f.Kind == Unavailable || p.ManyFail()) && (p.breaker.open || now-p.succeededAt >= longSilence):
		return true
	default:
		return c.successes == p.successes && c.Counted == 0 && c.outlasted < often
	}
}

// Partial reports whether the dependency is down for some records, and serves the rest.
func (p *Policy) Partial() bool { return p.partial.holds() }

// FailingShare is that of the recent first attempts that failed, other than as Permanent.
func (p *Policy) FailingShare() float64 { return p.partial.share }

// SucceededAt is about when a record last succeeded.
func (p *Policy) SucceededAt() time.Duration { return p.succeededAt }

// WantsProof reports whether a success would bring a failing record nearer to
// being dead-lettered and, if so, how often one is wanted.
func (p *Policy) WantsProof(now time.Duration) (every time.Duration, wanted bool) {
	if now >= p.proofDue || !p.HasDestination || !p.evidence.fewFail() {
		return 0, false
	}
	return p.backoff.After(2, 0.5), true
}

// ManyFail reports whether failures have come in a burst, as from a dependency in trouble.
func (p *Policy) ManyFail() bool { return p.evidence.episode.active }

// weigh counts the record's previous failure, if what happened since allows, and
// reports whether this one is its last.
func (p *Policy) weigh(c *Case, f Failure, now time.Duration) bool {
	switch {
	case !p.evidence.fewFail() || f.Kind == Unavailable:
		c.Held = vitals.HeldManyFail
	case f.NotCounted, c.Failures > 1 && p.successes == c.successes:
		c.Held = vitals.HeldNoProof
	default:
		c.Held = vitals.HeldRetrying
		if c.unknown {
			c.Counted++
		}
		if c.Counted >= p.limits.AfterFailures {
			return true
		}
	}
	if c.Held == vitals.HeldManyFail && f.Kind == Unknown && !p.evidence.episode.active {
		c.Held = vitals.HeldNoProof // Too few others have been seen to speak of many.
	}
	return f.Kind == Unknown && p.limits.GiveUpAfter > 0 && now-c.FirstAt >= p.limits.GiveUpAfter
}

// obstacle takes a token for a dead letter, or says why there can be none.
func (p *Policy) obstacle(now time.Duration) vitals.Held {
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
	return p.HasDestination && p.bucket.take()
}

// Release gives a held record the token that MayDeadLetter took. It is tried once more,
// since the handler may take it by now.
func (c *Case) Release() { c.hasToken, c.Held = true, vitals.HeldRetrying }

// Waive lets the next so many records that end be dead-lettered without a token.
func (p *Policy) Waive(records int) { p.bucket.waived = records }

// longestRetryAfter keeps a wild value from parking a record for ever.
const longestRetryAfter = time.Hour

func (p *Policy) wait(f Failure, failures int, jitter float64) time.Duration {
	switch {
	case f.After > 0:
		return time.Duration(float64(min(f.After, longestRetryAfter)) * (1 + jitter/10))
	case p.breaker.open:
		// The breaker spaces the calls, and a long backoff would outlast the outage.
		return p.backoff.After(1, jitter)
	default:
		return p.backoff.After(failures, jitter)
	}
}

// Load is how many records wait for another try, how many wait because of failures in all,
// and how many calls run.
type Load struct{ Retrying, HeldUp, Running int }

// Review is to be called about twenty times a second.
func (p *Policy) Review(load Load, now time.Duration) {
	p.evidence.review(load.HeldUp, load.Running, p.successes)
	if p.successes != p.reviewed {
		p.succeededAt, p.reviewed = now, p.successes
	}
	if load.Retrying == 0 {
		p.partial.forget()
		p.breaker.wary = false
	}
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

// Unprobed notes that a call said nothing of the dependency, so that another may try.
func (p *Policy) Unprobed(now time.Duration) {
	if p.breaker.open && p.breaker.probeAt <= now+probeInterval {
		p.breaker.probeAt = now
	}
}
