package concurrency

import "time"

const (
	// allowedRefusals is how many calls may be refused, for each that succeeds, without a cut.
	allowedRefusals = 0.01
	// refusalBurst is how many of those may come together by chance.
	refusalBurst = 3
	// More than one refusal for this many successes is taken for overload, until no cut is left to make.
	mostBackgroundOneIn = 4
)

// refusals is the state of the response to overload errors. That cannot wait for a window:
// a refusal is quick, so one call too many is refused over and over.
type refusals struct {
	// allowance is how many refusals can pass without a cut.
	allowance float64
	// background is the refusals for each success at low load, which no cut would prevent.
	background float64
	// cut is whether refusals have lowered the limit in this window.
	cut bool
	// regain is the limit from before an outage, while the limit climbs back to it.
	regain        int
	interruptedAt time.Duration
}

// fullAllowance covers the refusals that come, being quick, before a round of successes.
func (c *Controller) fullAllowance() float64 {
	return refusalBurst + float64(fewCalls+2*c.limit)*c.refusals.background
}

func (c *Controller) accepted(waiting bool) {
	r := &c.refusals
	if r.allowance < c.fullAllowance() {
		r.allowance += allowedRefusals + 2*r.background
	}
	if r.regain == 0 {
		return
	}
	// One more for each success doubles the limit in the time of a call. A jump would
	// look like another outage to the breaker if the dependency has come back smaller.
	if c.limit >= r.regain || c.baseline.dipping() {
		r.regain = 0
	} else if waiting {
		c.set(c.limit + 1)
	}
}

func (c *Controller) refused(call *Call) {
	r := &c.refusals
	switch {
	case r.allowance >= 1:
		r.allowance--
	case c.baseline.dipping() && (c.limit == c.least || c.window.overloaded <= refusalBurst+c.window.succeeded/mostBackgroundOneIn):
		// A dip holds still, to count the refusals that load does not cause.
	case c.limit == c.least && call.Running <= c.least:
		// It was not for our load, so the cuts were for nothing.
		r.cut, r.regain = false, c.baseline.peak
	default:
		// The dependency had room for the others at most.
		c.set(min(c.limit, call.Running-1))
		c.baseline.returnTo = 0
		// The last calls of an outage may end after it.
		if call.Start > r.interruptedAt || r.regain == 0 {
			r.cut = true
			r.regain = 0
			c.bound = Overload
		}
	}
}
