package concurrency

import "time"

const (
	// The ceiling rises freely while calls would stay within this part of their timeout,
	// even if the dependency made them one at a time and each were as long as the longest.
	freeTimeoutShare = 6
	// It rises by one for so many successes, since a few quick calls do not show that none is slow.
	successesPerCall = 4
	// rememberedCalls is the successes over which the longest call fades to about a third.
	rememberedCalls = 128
	// Calls that begin within this part of the timeout may arrive in any order.
	orderTimeoutShare = 120
)

// ceiling keeps the limit from where calls would time out by queueing behind each other.
type ceiling struct {
	// timeout is 0 if calls have none, and most is then the controller's own.
	timeout time.Duration
	most    int
	// successes counts towards the next rise.
	successes int
	// longest is the longest recent call, and turn is the longest once divided among the calls that ran with it.
	longest, turn time.Duration
	// accepted is a length that calls may have for other reasons than a queue.
	accepted time.Duration
	// latestStart is when the last call to begin of those that have succeeded began.
	latestStart time.Duration
	// others says that calls were running at othersAt, and none has ended since.
	others   bool
	othersAt time.Duration
	// passes counts the successes in a row that began and ended while those ran.
	passes int
}

// free is the limit that is safe even if the dependency makes one call at a time.
func (c *ceiling) free() int { return int(min(c.timeout/freeTimeoutShare/max(c.turn, 1), 1<<30)) }

// outOfOrder reports whether a later call has succeeded before this one, which a single queue does not allow.
func (c *ceiling) outOfOrder(call *Call) bool {
	return c.timeout > 0 && call.Start+c.timeout/orderTimeoutShare < c.latestStart
}

// nearsTimeout leaves out a call that much later ones have passed, which was slow by itself.
func (c *ceiling) nearsTimeout(call *Call) bool {
	length := call.End - call.Start
	return length > c.timeout/2 && slower(length, c.accepted) && c.latestStart < call.Start+length/2
}

// adjustCeiling times successes only: a queue shows in them too, and a slow failure may have its own cause.
func (c *Controller) adjustCeiling(call *Call) {
	l := &c.ceiling
	l.passes++
	if l.timeout == 0 || !l.others || call.Start < l.othersAt || call.Outcome != Succeeded {
		l.passes = 0
	}
	l.others, l.othersAt = call.Running > 1, call.End
	if l.timeout == 0 || call.Outcome != Succeeded || call.Overtaken {
		return
	}
	length := call.End - call.Start
	l.latestStart = max(l.latestStart, call.Start)
	l.longest = max(l.longest-l.longest/rememberedCalls, length)
	l.turn = max(l.turn-l.turn/rememberedCalls, length/time.Duration(call.Running))
	l.successes++
	switch {
	case l.nearsTimeout(call) && !c.baseline.dipping():
		l.accepted = length
		c.backOff(call.End, max(c.limit/2, 1))
	case l.most > l.free():
		// Beyond what is free, only a limit that is in use has been tried.
		l.most = min(l.most, max(l.free(), c.limit, c.baseline.returnTo))
	case l.passes > 0:
		// It began and ended while older calls ran, so it did not queue behind them.
		c.raiseCeiling(call.End, 2*l.most)
	case l.successes >= successesPerCall:
		c.raiseCeiling(call.End, l.most+1)
	}
}

// raiseCeiling takes the limit along, as far as where it starts without a timeout.
func (c *Controller) raiseCeiling(now time.Duration, most int) {
	l := &c.ceiling
	follows := c.limit >= l.most && c.limit < firstLimit && !c.baseline.dipping()
	l.most, l.successes = max(l.most, min(most, l.free(), c.most)), 0
	if follows && c.limit < l.most {
		c.move(now, min(l.most, firstLimit))
	}
}
