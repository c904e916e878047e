// Package concurrency finds the least concurrency that gives a dependency's full throughput.
//
// A dependency is full when even its quickest calls have to wait. The controller raises the
// limit until they take longer than at low load, and lowers it when they do. A consumer with a
// backlog never sees low load, so now and then the limit dips to measure it afresh.
// Where load makes calls uneven instead, as with contended rows, it goes by throughput: see climb.
//
// The package has no clock, lock or goroutine. Times are durations since any fixed start.
package concurrency

import (
	"time"
)

// Outcome is how a call ended.
type Outcome int

const (
	// Succeeded calls are the only ones that are timed.
	Succeeded Outcome = iota
	// Overloaded means that the dependency was unavailable, or that the call timed out.
	Overloaded
	// Failed is any other error, which says nothing about load.
	Failed
)

// Call is a finished call of the handler.
type Call struct {
	Start, End time.Duration
	Records    int
	Outcome    Outcome
	// Running counts the calls running as it ended, itself included.
	Running int
	// Waiting is whether more work could have started but for the limit.
	Waiting bool
	// Overtaken says that calls which began long after it have succeeded meanwhile.
	Overtaken bool
}

// Bound is why the limit is where it is.
type Bound int

const (
	// Unused means that there is too little work, or there are too few keys, to reach the limit.
	Unused Bound = iota
	// Probing means that the limit is still rising.
	Probing
	// Saturation means that more calls would only queue.
	Saturation
	// Overload means that the dependency refuses more calls, or lets them time out.
	Overload
	// Maximum means that the limit is used up and may go no higher.
	Maximum
)

const (
	// firstLimit is harmless to most dependencies, and four doublings from 256.
	firstLimit = 16
	// A large change of limit takes settleCalls usual calls to show, and a window lasts at least windowCalls.
	settleCalls = 3
	windowCalls = 2
	// idleAfter outlasts the gaps between fetches, in which no work waits.
	idleAfter = time.Second
)

// Controller holds the limit on concurrent calls. It is not safe for concurrent use.
type Controller struct {
	least, most, limit int
	bound              Bound
	// origin is the time of day at which the caller's clock began, and tickedAt is the time of the last tick.
	origin, tickedAt time.Duration

	window window
	// usual is the recent length of a call, and the unit in which the controller waits.
	usual time.Duration
	// first is the length of the first calls, which stands in for usual until that is known.
	first time.Duration
	// progressAt is when a call last ended or could have started; waitedAt is when work last waited.
	progressAt, waitedAt time.Duration

	search   search
	signs    signs
	climb    climb
	baseline baseline
	refusals refusals
	ceiling  ceiling
	ramp     ramp
	stall    stall
}

// New returns a controller whose limit stays from least to most.
// Origin is the time of day at which the caller's clock reads 0. If calls have a timeout,
// it starts with one, since even a few that queue could outlast it.
func New(least, most int, timeout time.Duration, origin time.Time) *Controller {
	c := &Controller{
		least:  max(least, 1),
		most:   max(least, most, 1),
		origin: time.Duration(origin.UnixNano()),
		search: search{step: largestStep},
	}
	c.ceiling, c.ramp = ceiling{timeout: timeout, most: c.most}, ramp{starting: true}
	if timeout > 0 {
		c.ceiling.most = c.least
	}
	c.set(firstLimit)
	c.startRound(0)
	c.baseline.peak = min(max(firstLimit, c.least), c.most)
	return c
}

// Limit is how many calls may run at once.
func (c *Controller) Limit() int { return c.limit }

// Bound says why the limit is where it is. The controller's own probes do not change it.
func (c *Controller) Bound() Bound {
	if c.bound == Probing && c.capped() {
		return Saturation
	}
	return c.bound
}

// BestLatency is the mean length of a call at low load, or 0 if that is not known.
func (c *Controller) BestLatency() time.Duration { return time.Duration(c.baseline.mean) }

// Ended takes note of a call. It does not allocate.
func (c *Controller) Ended(call Call) {
	if c.least == c.most {
		return
	}
	c.progressAt = call.End
	if c.stall.from > 0 {
		c.endStall(&call)
	}
	c.adjustCeiling(&call)
	c.rampEnded(&call)
	switch call.Outcome {
	case Succeeded:
		if length := call.End - call.Start; c.usual == 0 && !call.Overtaken {
			c.first += (length - c.first) / time.Duration(min(c.window.succeeded+1, fewCalls))
		}
		if call.End >= c.window.opens {
			c.window.finished += call.Records
		}
		if (!c.climbing() || c.climbEnded(&call)) && c.window.covers(&call) {
			c.window.add(&call)
		}
		c.accepted(call.Waiting)
	case Overloaded:
		if c.window.covers(&call) {
			c.window.overloaded++
		}
		c.refused(&call)
	case Failed:
	}
}

// Tick makes the decisions. Call it every 50 ms or so, also when no call ends.
// Waiting is whether more work could start but for the limit.
func (c *Controller) Tick(now time.Duration, running int, waiting bool) {
	if waiting {
		c.waitedAt = now
		if c.least == c.most {
			c.bound = Maximum
		} else if c.bound == Unused && c.usual == 0 {
			c.bound = Probing
		}
	} else {
		c.progressAt = now
		if now-c.waitedAt > idleAfter && c.window.waiting*usedOneIn <= c.window.succeeded {
			c.bound = Unused
		}
	}
	switch {
	case c.least == c.most:
	case c.stallIsDue(now):
		c.stalled(now, running)
	case c.refusals.cut && !c.baseline.dipping() && 2*c.limit <= c.baseline.peak:
		// Some dependencies refuse a share of calls at any load, and would have the limit cut to nothing.
		c.refusals.cut = false
		c.dip(now, c.limit, c.limit/2)
	case c.baseline.dipping() && running > c.limit:
		// No call starts until enough have ended.
		c.window.reset(c.window.since, now+settleCalls*c.usual)
	case c.dipIsDue(now):
		c.dip(now, c.limit, c.limit/dipDepth)
	case c.window.succeeded < fewCalls || now-c.window.opens < windowCalls*c.usual:
		// Calls that start together end together, so a shorter window sees only some kinds.
	case c.baseline.dipping():
		c.judgeDip(now, c.window.read())
	case c.climbing():
		c.judgeClimb(now, c.window.read())
	default:
		c.judge(now, c.window.read())
	}
	c.tickedAt = now
}

// Interrupt discards the calls since the last decision, because something other
// than the limit held them back: an outage, a pause or a rate limit.
func (c *Controller) Interrupt(now time.Duration) {
	if c.baseline.dipping() {
		c.limit, c.baseline.returnTo = c.baseline.returnTo, 0
	}
	if c.bound == Overload {
		c.refusals.regain, c.bound = c.baseline.peak, Probing
		c.climb, c.signs = climb{}, signs{} // Its next turn would be a jump.
	}
	c.refusals.cut, c.refusals.interruptedAt = false, now
	c.progressAt, c.tickedAt = now, now
	c.startRound(now)
	c.window.reset(now, now)
	c.resumeClimb(now)
}

func (c *Controller) set(limit int) { c.limit = min(max(min(limit, c.ceiling.most), c.least), c.most) }

// move sets the limit and starts a window, which opens once the change has taken effect.
func (c *Controller) move(now time.Duration, limit int) {
	before := c.limit
	c.set(limit)
	switch {
	case c.limit == before:
		c.window.reset(c.window.since, now)
	case 2*c.limit <= before || c.limit >= 2*before:
		// The first to end of the new calls are the short ones, and the last of the old are the long ones.
		c.window.reset(now, now+settleCalls*c.usual)
	default:
		c.window.reset(c.window.since, now+c.usual)
	}
}
