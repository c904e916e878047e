package concurrency

import "time"

const (
	// A stall is a silence of stallCalls usual calls, and at least of leastStall,
	// which is longer than the pauses of a busy machine.
	stallCalls = 10
	leastStall = 250 * time.Millisecond
	// Each doubling that ends no silence makes the next wait so many times as long.
	stallPatience = 2
)

// stall is a silence in which the limit has been raised. Calls that hang and calls that
// are slow look alike until one ends: if that is one of the old ones, they were only slow.
type stall struct {
	// The silence began at silentSince, and the limit was first raised at since.
	silentSince, since time.Duration
	// from is the limit before it, and 0 when there is none. ceiling is the ceiling then.
	from, ceiling, doublings int
}

// StallAfter is how long a call may run before it seems to hang.
func (c *Controller) StallAfter() time.Duration {
	if c.usual == 0 {
		return max(leastStall, stallCalls*c.first)
	}
	return max(leastStall, stallCalls*c.usual)
}

func (c *Controller) stallIsDue(now time.Duration) bool {
	wait := c.StallAfter()
	for range min(c.stall.doublings, 4) {
		wait *= stallPatience
	}
	silentSince := c.progressAt
	if c.stall.from > 0 {
		silentSince = c.stall.silentSince
	}
	if timeout := c.ceiling.timeout; timeout > 0 && c.limit >= max(c.ceiling.most, 2) && now-silentSince < timeout/safeLimit+leastStall {
		// Behind calls that are only slow, more would time out. One of those would have ended by then.
		return false
	}
	return now-c.progressAt >= wait
}

// stalled makes room beside calls that hang. If the dependency has collapsed instead,
// the next calls to end are slow, and the search returns to the limit that it had proven.
func (c *Controller) stalled(now time.Duration, running int) {
	if c.stall.from == 0 {
		c.stall = stall{silentSince: c.progressAt, since: now, from: c.limit, ceiling: c.ceiling.most}
	}
	c.progressAt = now
	c.ceiling.others, c.ceiling.othersAt = true, now
	if c.limit >= c.ceiling.most {
		c.ceiling.most = 2 * c.limit
	}
	if c.baseline.dipping() {
		// Calls that hang are no load, so a dip has to leave room beyond them.
		c.set(running + c.limit)
		c.baseline.returnTo = max(c.baseline.returnTo, c.limit)
		return
	}
	c.stall.doublings++
	c.set(2 * c.limit)
	if c.limit == c.most {
		c.bound = Maximum
	}
}

func (c *Controller) endStall(call *Call) {
	if call.Start < c.stall.since {
		c.ceiling.most = c.stall.ceiling
		c.set(min(c.limit, c.stall.from))
	}
	c.stall = stall{}
}
