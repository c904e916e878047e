package concurrency

import (
	"math"
	"math/bits"
	"time"
)

const (
	// dipDepth divides the limit during a dip. That shortens the queue plainly
	// even when this consumer makes only a quarter of the dependency's load.
	dipDepth = 4
	// dipCalls keeps a dip short, so that other consumers do not fill the room that it makes.
	dipCalls = 2 * fewCalls
	// shortestDip is two ticks.
	shortestDip = 100 * time.Millisecond
	// routineSpacing is the least time between routine dips, in lengths of a dip. It holds their cost to about 1%.
	routineSpacing = 80
	// promptSpacing is the least time between dips while the baseline is in doubt, in usual calls.
	promptSpacing = 32
	// A dip that leaves less than ownDip of the latency shows that most of the load has dipped.
	ownDip = 0.7
)

// baseline is how the dependency behaves at low load.
type baseline struct {
	reading
	// confirmed is whether a second look has found the same. Until then, a queue may be hidden in it.
	confirmed bool
	// promptDips counts the dips since the last routine one.
	promptDips int

	// returnTo is the limit to return to after a dip, and 0 between dips.
	returnTo int
	// before is the latest reading at the working limit, and cutsFailed says that cuts have not improved it.
	before     reading
	cutsFailed bool
	// peak is the highest limit proven since the last dip.
	peak int
	// top is where the present run of cuts began, or where latency last moved.
	top struct {
		reading
		limit int
	}
}

func (b *baseline) dipping() bool { return b.returnTo > 0 }

func (b *baseline) learn(r reading) {
	b.confirmed = b.calls > 0 && b.agrees(r)
	if b.confirmed {
		r = b.pooled(r)
	}
	b.reading = r
}

// precise reports whether the reading can serve as a baseline.
func (r reading) precise() bool { return r.doubt < leastDelay/2 || r.calls >= manyCalls/2 }

// refine improves the baseline with a window at the working limit, which costs nothing.
func (b *baseline) refine(r reading) {
	switch agrees := b.agrees(r); {
	case agrees && (r.running > 1.9*b.running || b.calls < manyCalls):
		// Calls that keep their pace at twice the load were not queueing.
		// And a baseline of few calls errs more by chance than by a short queue.
		b.reading = b.pooled(r)
	case !agrees && r.body < b.body*(1-leastDelay-3*r.doubt):
		b.reading, b.confirmed = r, false
	}
}

// watch looks at each window for reasons to doubt the baseline.
func (c *Controller) watch(r reading, full bool) {
	b := &c.baseline
	b.peak = max(b.peak, c.search.proven)
	b.before = r
	b.cutsFailed = false
	if !full {
		b.top.limit = 0
		return
	}
	if gap, doubt := r.slowerThan(b.top.reading); b.top.limit == 0 || math.Abs(gap) > leastDelay+2*doubt {
		b.top.reading, b.top.limit = r, c.limit
	}
	// A dependency that has become slower looks like one that is full, until cuts fail to help.
	if 4*c.limit <= 3*b.top.limit {
		b.cutsFailed, b.confirmed = true, false
	}
}

// dipIsDue reports whether a time for a dip lies between the last tick and now.
//
// One consumer's dip shows little while others keep the dependency full. So dips start when the
// time of day is a multiple of their period, and periods are powers of two: the dips then coincide.
func (c *Controller) dipIsDue(now time.Duration) bool {
	if c.bound == Unused || c.bound == Probing || c.baseline.dipping() || c.usual == 0 {
		return false
	}
	period := c.routinePeriod()
	if !c.baseline.confirmed && (!c.climb.active() || c.climb.wantsDip) {
		// Where latency never settles, dips must not take over.
		prompt := bits.Len64(uint64(max(promptSpacing*c.usual, 4*shortestDip)))
		period = min(period, prompt+c.baseline.promptDips/2)
	}
	return (c.origin+now)>>period != (c.origin+c.tickedAt)>>period
}

// routinePeriod is a power of two, of nanoseconds.
func (c *Controller) routinePeriod() int {
	length := time.Duration(settleCalls+max(windowCalls, dipCalls*dipDepth/c.limit)) * c.usual
	return bits.Len64(uint64(routineSpacing * max(length, shortestDip)))
}

func (c *Controller) dip(now time.Duration, returnTo, limit int) {
	c.baseline.returnTo = returnTo
	c.set(limit)
	c.window.reset(now, now+settleCalls*c.usual)
}

func (c *Controller) judgeDip(now time.Duration, r reading) {
	if r.doubt > leastDelay/2 && r.calls < dipCalls {
		return
	}
	b := &c.baseline
	returnTo := b.returnTo
	b.promptDips++
	if b.confirmed {
		b.promptDips = 0
	}
	switch {
	case b.before.calls > 0 && b.before.agrees(r) && (b.cutsFailed || r.body > b.body && !b.agrees(r)):
		// The load makes no difference, so the cuts were for nothing.
		b.reading, b.confirmed = b.before.pooled(r), false
		returnTo = max(returnTo, b.top.limit, b.peak)
	case b.calls == 0 || r.body < b.body || b.agrees(r):
		b.learn(r)
	case c.climb.active() && r.body < ownDip*b.before.body:
		// The dependency has become slower. With no knee, load always makes a difference, so the first case cannot show that.
		b.learn(r)
	default:
		// Others are keeping a queue up. Taking that for normal would lengthen it with every dip.
		b.confirmed = true
	}
	c.refusals.background = r.overloads
	if r.overloads > allowedRefusals {
		returnTo = max(returnTo, b.peak)
	}
	b.returnTo = 0
	b.peak = returnTo
	b.top.limit = 0
	b.cutsFailed = false
	c.climb.wantsDip = false
	c.signs.remember(r, c.window.rate(now))
	if c.climb.active() && r.overloads <= allowedRefusals {
		c.window.reset(now, now)
		c.resumeClimb(now)
	} else {
		c.climb.centre = 0
		c.usual = r.usual()
		c.move(now, returnTo)
	}
	c.refusals.allowance = max(c.refusals.allowance, c.fullAllowance()-refusalBurst)
}
