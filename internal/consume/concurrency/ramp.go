package concurrency

import "time"

const (
	// A doubling has not paid if calls then take this much longer. Behind a queue they take
	// half as long again in the first round, and twice as long after that.
	unpaidSlowdown = 1.3
	// The limit may rise freely for as long as calls would stay within this part of their
	// timeout even if the dependency made them one at a time.
	freeTimeoutShare = 12
	// longestRest bounds the rounds between doublings that do not pay.
	longestRest = 32
)

// ramp raises the limit for slow calls, which the search would take hundreds of to judge, and
// keeps it from where they would time out. It goes by rounds of as many calls as the limit.
// It tries twice the limit, and goes back unless completions double too.
type ramp struct {
	// timeout is 0 if calls have none, and most is then the controller's own.
	timeout time.Duration
	most    int
	// starting lasts until the first sign of what the dependency can take.
	starting bool

	round round
	// During a trial, from is the limit before it, and before is the mean call then.
	from   int
	before time.Duration
	// repeated says that the trial is in its second round.
	repeated bool
	// rest is the rounds until the next trial, and rested the length of the last rest.
	rest, rested int
}

type round struct {
	since                time.Duration
	size, calls, running int
	time                 time.Duration
	waiting              bool
}

func (c *Controller) rampEnded(call *Call) {
	r := &c.ramp.round
	if call.Start < r.since || call.Overtaken || c.baseline.dipping() {
		return
	}
	r.calls++
	r.running += call.Running
	r.time += call.End - call.Start
	r.waiting = r.waiting || call.Waiting
	if r.calls >= r.size {
		c.endRound(call.End)
		*r = round{since: call.End, size: c.limit}
	}
}

func (c *Controller) endRound(now time.Duration) {
	r := &c.ramp
	mean := max(r.round.time/time.Duration(r.round.calls), 1)
	if r.needsSecondRound(mean) {
		r.repeated = true
		return
	}
	if r.from > 0 {
		c.endTrial(now, mean)
	}
	r.starting = r.starting && c.bound != Saturation && c.bound != Overload
	if r.timeout > 0 {
		running := float64(r.round.running) / float64(r.round.calls)
		free := running * float64(r.timeout/freeTimeoutShare) / float64(mean)
		r.most = max(int(min(free, float64(c.most))), min(r.most, c.limit))
		if r.starting && c.limit < min(r.most, firstLimit) {
			c.move(now, min(r.most, firstLimit))
			return
		}
	}
	r.starting = r.starting && mean > leastStall
	switch {
	case r.rest > 0:
		r.rest--
	case r.round.waiting && c.limit < c.most && c.bound != Overload && (r.starting || c.limit >= r.most):
		r.from, r.before = c.limit, mean
		r.most = max(r.most, 2*c.limit)
		c.move(now, 2*c.limit)
	}
}

// needsSecondRound reports whether a trial may only seem to have paid, where the next could cause
// timeouts. A few uneven calls can hide a queue in the first round, but hardly in the second.
func (r *ramp) needsSecondRound(mean time.Duration) bool {
	risky := r.timeout > 0 && mean > r.timeout/freeTimeoutShare
	return r.from > 0 && !r.repeated && risky && r.round.calls < firstLimit && r.paid(mean)
}

func (r *ramp) paid(mean time.Duration) bool {
	return float64(mean) <= unpaidSlowdown*float64(r.before)
}

func (c *Controller) endTrial(now, mean time.Duration) {
	r := &c.ramp
	from := r.from
	r.from, r.repeated = 0, false
	if r.paid(mean) {
		r.rested = 0
		return
	}
	r.rested = min(max(2*r.rested, 2), longestRest)
	r.rest, r.starting = r.rested, false
	if r.timeout > 0 {
		r.most = from
	}
	c.move(now, min(c.limit, from))
}

// held reports whether the limit stands where more calls gave no more completions.
func (c *Controller) held() bool { return c.ramp.rested > 0 && c.limit >= c.ramp.most }
