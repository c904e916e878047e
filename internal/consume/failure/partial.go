package failure

import (
	"math/bits"
	"time"
)

// partial tells a dependency that is down for some records from one that is overloaded.
// Both fail a share of the first attempts. But under overload a second attempt fares as
// any other call does, and in a partial outage it fails again.
type partial struct {
	// share is that of the recent first attempts that failed. longShare looks further back,
	// past a run of one tenant's records.
	share, longShare float64
	// failedAgain has a bit for each of the last 16 second attempts, newest lowest.
	failedAgain    uint16
	secondAttempts int
	// A long RetryAfter says that a second attempt would fail. deferred counts the records that
	// got one, as far as a success has followed; justDeferred is set until it has.
	deferred     int
	justDeferred bool
}

func (p *partial) firstAttempt(failed bool) {
	if !failed && p.justDeferred {
		p.deferred++
		p.justDeferred = false
	}
	if !failed && p.longShare < 1e-6 {
		p.share, p.longShare = 0, 0
		return
	}
	var outcome float64
	if failed {
		outcome = 1
	}
	p.share += (outcome - p.share) / 128
	p.longShare += (outcome - p.longShare) / 1024
}

// askedToWait takes the RetryAfter of a first attempt. An overloaded dependency may give a
// long one too, but not to a few calls.
func (p *partial) askedToWait(after time.Duration, running int) {
	const fewCalls = 4
	if after >= longSilence && running <= fewCalls {
		p.justDeferred = true
	}
}

// secondAttempt is for one with another record's success between it and the first.
func (p *partial) secondAttempt(failed bool) {
	p.failedAgain <<= 1
	if failed {
		p.failedAgain |= 1
	}
	p.secondAttempts = min(p.secondAttempts+1, 16)
}

func (p *partial) holds() bool {
	// Where nearly every call fails, a second failure says nothing of the record.
	const leastSeen, mostShare = 3, 0.75
	if p.longShare >= mostShare {
		return false
	}
	if p.secondAttempts < leastSeen {
		return p.deferred >= leastSeen
	}
	return 8*bits.OnesCount16(p.failedAgain) >= 7*p.secondAttempts
}

func (p *partial) forget() {
	p.failedAgain = 0
	p.secondAttempts = 0
	p.deferred = 0
}
