package concurrency

import (
	"math"
	"time"
)

const (
	// The calls left queueing at the dependency, so that it never idles, are queuedCalls and queuedShare
	// of the limit. The fixed part lets a small consumer bear more delay than a large one, which evens them out.
	queuedCalls = 1
	queuedShare = 0.05
	// leastDelay is the share by which calls must slow down for it to count. Less is lost in noise.
	leastDelay = 0.1
	// mostSlowdown is for handlers whose quick calls never reach the dependency, or never wait for it.
	// Where calls queue at random for many locks, it is reached at about three quarters of their throughput.
	mostSlowdown = 4
	// The limit rises by a share of itself, which doubles for as long as calls show no delay.
	smallestStep = 1.0 / 32
	largestStep  = 1.0
	// A limit is in use if work waits at the end of more than one call in usedOneIn.
	usedOneIn = 4
	// steadyRises is how many rises in a row refute a diagnosis. A few follow every cut.
	steadyRises = 8
	// steadyCut is the share of the limit that cuts must take to refute one: several of the smallest.
	steadyCut = 5 * smallestStep
)

// search is the state of the climb towards the dependency's capacity.
type search struct {
	step float64
	// rises counts the windows since the last cut.
	rises int
	// proven is the latest limit at which the dependency kept up, or 0.
	proven int
}

// tolerance is the logarithm of how much slower than the baseline the calls may be.
func (c *Controller) tolerance(r reading) float64 {
	share := queuedShare
	if r.quick/c.baseline.quick < 1+1.5*(r.body/c.baseline.body-1) {
		// A queue adds the same wait to every call, which shows far more in the quick ones.
		// When all slow down in proportion, the dependency is losing throughput.
		share = 0
	}
	// By Little's law, the share of calls that queue is the share of its time that a call queues.
	delay := (queuedCalls/r.running + share) * float64(r.usual())
	return math.Log1p(max(delay/c.baseline.body, leastDelay))
}

// judge ends a window at the working limit, unless it is too early to tell.
func (c *Controller) judge(now time.Duration, r reading) {
	b := &c.baseline
	if b.calls == 0 {
		if c.usual == 0 {
			// The first calls to end are the short ones, so these only set the scale.
			c.usual = r.usual()
			c.window.reset(0, max(now, c.window.opens+settleCalls*c.usual))
			return
		}
		if r.calls < dipCalls {
			return
		}
		b.reading = r
	}
	if c.mayClimb(r) && c.signs.startedTooHigh(r, max(firstLimit, c.least), c.window.rate(now)) {
		c.startClimb(now, r)
		return
	}
	gap, doubt := r.slowerThan(b.reading)
	tolerance := c.tolerance(r) + b.doubt/2
	if c.search.step == largestStep {
		// One doubling too many is plain to see and soon undone, but stopping short by chance costs a long climb.
		tolerance += 2 * doubt
	}
	// A cut needs more proof than a rise, which costs no throughput.
	if r.calls < manyCalls && gap > tolerance-r.doubt && gap < tolerance+2*doubt {
		return
	}
	c.usual = r.usual()
	// What even the quick calls wait is a queue that all must pass. Other delays leave parts of the dependency idle.
	allWait := r.quick > (1+leastDelay)*b.quick && r.queued(r.quick-b.quick) > queuedCalls
	full := gap > tolerance && allWait || gap > math.Log(mostSlowdown)
	if !c.mayClimb(r) {
		c.signs = signs{}
	} else if c.signs.showNoKnee(r, b.reading, c.window.rate(now), full) {
		c.startClimb(now, r)
		return
	}
	c.watch(r, full)

	limit := c.limit
	switch {
	case c.refusals.cut:
		c.refusals.cut = false
		c.search = search{step: smallestStep / 2, proven: limit}
	case r.waiting*usedOneIn <= 1:
		c.bound, c.search.proven = Unused, limit
		if r.running*dipDepth <= float64(limit) && r.precise() {
			b.learn(r)
		}
		c.move(now, limit)
		return
	case full && b.cutsFailed:
		// Cuts have not helped, so the limit waits for the dip.
	case full:
		limit = c.lowered(r)
	default:
		b.refine(r)
		limit = c.raised(gap < tolerance/2+doubt)
	}
	c.move(now, limit)
}

func (c *Controller) lowered(r reading) int {
	floor := c.limit / 2
	if c.search.proven > 0 && c.search.proven < c.limit {
		// The last rise was one too many.
		floor = c.search.proven
	}
	// Taking away the calls that queue costs no throughput.
	excess := int(r.queued(r.body-c.baseline.body) - queuedCalls - queuedShare*r.running)
	limit := max(c.limit-max(excess, 1, int(float64(c.limit)*smallestStep)), floor)
	c.search = search{step: smallestStep / 2}
	c.refusals.regain = 0
	// Chance makes small cuts now and then, which are no reason to change a diagnosis.
	if c.bound != Maximum && c.bound != Overload || float64(limit) < (1-steadyCut)*float64(c.baseline.peak) {
		c.bound = Saturation
	}
	return max(limit, c.least)
}

// raised goes faster while the calls show no sign of a queue.
func (c *Controller) raised(unhindered bool) int {
	s := &c.search
	s.proven = c.limit
	s.rises++
	if unhindered {
		s.step = min(max(2*s.step, 1/float64(c.limit)), largestStep)
	} else {
		s.step = max(s.step/2, smallestStep)
	}
	if c.bound != Saturation && c.bound != Overload || s.rises >= steadyRises && s.step == largestStep {
		c.bound = Probing
		if c.limit == c.most {
			c.bound = Maximum
		}
	}
	return min(c.limit+max(1, int(float64(c.limit)*s.step)), c.most)
}
