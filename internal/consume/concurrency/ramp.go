package concurrency

import "time"

const (
	// A doubling has not helped if calls then take this much longer. Behind a queue they take
	// half as long again in the first round, and twice as long after that.
	failedTrialSlowdown = 1.3
	// longestRest bounds the rounds between doublings that do not help.
	longestRest = 32
	// Calls that take more than this part of their timeout are a few doublings from it.
	riskyTimeoutShare = 12
	// riskyCalls is the fewest by which a trial of such calls is judged.
	riskyCalls = 8
	// safeLimit calls of a third of the timeout can queue.
	safeLimit = 3
)

// ramp raises the limit for slow calls, which the search would take hundreds of to judge.
// It goes by rounds of as many successes as the limit. It tries twice the limit, also
// above the ceiling, and goes back unless completions double too.
type ramp struct {
	// starting lasts until the first sign of what the dependency can take.
	starting bool

	round round
	// During a trial, from is the limit before it, and before is the mean call then.
	from   int
	before time.Duration
	// rest is the rounds between trials, which grows while they do not help.
	rest int
}

type round struct {
	since               time.Duration
	size, calls         int
	time, longest       time.Duration
	waiting, outOfOrder bool
}

func (r *round) mean() time.Duration { return r.time / time.Duration(r.calls) }

func slower(length, than time.Duration) bool {
	return float64(length) > failedTrialSlowdown*float64(than)
}

func (c *Controller) startRound(now time.Duration) {
	c.ramp.round = round{since: now, size: c.limit}
	if c.ramp.from == 0 {
		// A rest is timed as a whole, which gives the next trial a better figure to compare with.
		c.ramp.round.size *= max(c.ramp.rest, 1)
	}
}

func (c *Controller) rampEnded(call *Call) {
	r := &c.ramp.round
	if call.Outcome != Succeeded || call.Start < r.since || call.Overtaken || c.baseline.dipping() {
		return
	}
	r.calls++
	r.time += call.End - call.Start
	r.longest = max(r.longest, call.End-call.Start)
	r.waiting = r.waiting || call.Waiting
	r.outOfOrder = r.outOfOrder || c.ceiling.outOfOrder(call) || c.ceiling.passes > 1
	// A few uneven calls can hide a queue. Each new trial is another chance of that, so it needs more.
	tooFew := c.ramp.from > 0 && c.risky() && r.calls < riskyCalls*max(c.ramp.rest, 1)
	if r.calls >= max(r.size, c.limit) && !tooFew {
		c.endRound(call.End)
	}
}

// risky reports whether recent calls were long for their timeout.
func (c *Controller) risky() bool {
	timeout := c.ceiling.timeout
	return timeout > 0 && c.ceiling.longest > timeout/riskyTimeoutShare
}

// mayHaveQueued reports whether the round's calls were long and uneven, yet none passed another.
func (c *Controller) mayHaveQueued(usual time.Duration) bool {
	return c.risky() && !c.ramp.round.outOfOrder && slower(c.ramp.round.longest, usual)
}

func (c *Controller) endRound(now time.Duration) {
	r, l := &c.ramp, &c.ceiling
	if r.from > 0 && !c.trialHelped() {
		c.backOff(now, r.from)
		return
	}
	if r.from > 0 {
		r.from = 0
		r.rest = 0
		l.accepted = r.round.longest
	}
	l.accepted = min(l.accepted, r.round.longest)
	r.starting = r.starting && c.bound != Saturation && c.bound != Overload && r.round.mean() > leastStall
	if c.trialIsDue() {
		limit := 2 * c.limit
		if c.limit < safeLimit && c.risky() {
			limit = min(limit, safeLimit)
		}
		r.from = c.limit
		r.before = r.round.mean()
		l.most = max(l.most, limit)
		c.move(now, limit)
	}
	c.startRound(now)
}

func (c *Controller) trialIsDue() bool {
	r := &c.ramp
	if !r.round.waiting || c.limit >= c.most || c.bound == Overload || c.limit >= safeLimit && c.mayHaveQueued(r.round.mean()) {
		return false
	}
	return r.starting || c.limit >= max(c.ceiling.most, c.ceiling.free())
}

func (c *Controller) trialHelped() bool {
	r := &c.ramp
	switch {
	case r.round.outOfOrder && r.from < firstLimit && r.round.mean() <= c.ceiling.timeout/freeTimeoutShare:
		// The calls are parallel and have time to spare, and so few uneven ones have no reliable mean.
		return true
	case c.mayHaveQueued(r.before):
		return false
	default:
		return !slower(r.round.mean(), r.before)
	}
}

// backOff lowers the limit and its ceiling, ends any trial, and puts off the next.
func (c *Controller) backOff(now time.Duration, limit int) {
	r := &c.ramp
	if r.from > 0 {
		limit = r.from
	}
	r.from = 0
	r.starting = false
	r.rest = min(max(2*r.rest, 2), longestRest)
	if c.ceiling.timeout > 0 {
		c.ceiling.most = max(limit, c.least)
	}
	c.move(now, min(c.limit, limit))
	c.startRound(now)
}

// capped reports whether the limit stands where more calls gave no more completions.
func (c *Controller) capped() bool { return c.ramp.rest > 0 && c.limit >= c.ceiling.most }
