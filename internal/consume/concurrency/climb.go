package concurrency

import (
	"math"
	"math/bits"
	"time"
)

const (
	// The limit goes to either side of its centre by a factor that follows the stride. A wide swing shows the way
	// plainly, but costs 5% at a rounded top, where the narrow one costs 1%.
	widestSwing    = math.Sqrt2
	narrowestSwing = 1.15
	// The narrow one needs so many more calls on each side, for as plain an answer.
	narrowCalls = 200
	// leastReturn is the share of added throughput, for a share of added calls, that is worth their wait: 3.5% for a doubling.
	leastReturn = 0.05
	// A turn lasts at least turnCalls usual calls, and shortestTurn. That gives all consumers with quick calls the same turns.
	turnCalls    = 6
	shortestTurn = 100 * time.Millisecond
	// It begins with a time to settle, which is not counted, and takes at most one part in settlingOneIn.
	settlingOneIn = 3
	// The centre moves by the gain in throughput times the stride, which shrinks when it turns back and grows when it goes on.
	shortestStride = 1
	longestStride  = 5
	// Quick calls that take less than one part in reachedOneIn of the others have not reached the dependency, and show nothing of it.
	reachedOneIn = 20
	// mostGain bounds what one comparison counts for, since a pause of the machine can make any difference.
	mostGain = 0.3
	// If the first doubling loses throughput, the top is likely far below, and a climb begins so many times lower.
	overshotBy = 2
	// A climb ends after narrowWindows in a row that show a queue, or levelMoves in a row that show a level stretch.
	narrowWindows = 4
	levelMoves    = 2
	// A stretch is level if calls keep their pace at loads that are levelLoad times apart.
	levelLoad = 1.35
	// The two sides are timed briefly, and so must be levelSides times apart.
	levelSides = 1.6
)

// climb finds the top of a dependency that has no knee. Its calls slow down long before it gives all that it can, or
// are slow at any load that the search tries, so latency cannot tell where the top is. The limit takes turns below and
// above a centre, which moves towards the side that completes more records. Short turns cancel the machine's drift.
//
// The turns follow the time of day, as dips do. Consumers that share a dependency then rise together,
// and do not take each other's throughput for a gain. For clients that are out of step, see ownReturn.
type climb struct {
	// centre is 0 while the search holds the limit.
	centre, stride float64
	rising         bool
	// wantsDip says that the baseline may be out of date.
	wantsDip bool
	// narrow and level count the signs of a knee that have come in a row.
	narrow, level int

	// The present turn has this side and limit, and counts the calls that end from opens until ends.
	side, limit int
	opens, ends time.Duration
	sides       [2]side
}

const (
	below = iota
	above
)

// side sums up the turns on one side of the centre since it last moved.
type side struct {
	limit, calls, records, waiting int
	time, lengths                  time.Duration
}

func (s *side) rate() float64 { return float64(s.records) / float64(s.time) }

func (s *side) mean() float64 { return float64(s.lengths) / float64(s.calls) }

// levelWith reports whether calls at another load, with this mean, kept the same pace.
func (s *side) levelWith(running, mean float64) bool {
	return math.Abs(math.Log(float64(s.limit)/running)) > math.Log(levelLoad) && math.Abs(math.Log(s.mean()/mean)) < leastDelay
}

func (k *climb) active() bool { return k.centre > 0 }

// settled goes from 0, while the centre is on its way, to 1 once it keeps turning back.
func (k *climb) settled() float64 {
	return (longestStride - k.stride) / (longestStride - shortestStride)
}

func (k *climb) swing() float64 { return widestSwing - (widestSwing-narrowestSwing)*k.settled() }

func (c *Controller) climbing() bool { return c.climb.active() && !c.baseline.dipping() }

// highest is the most that a climb may try: no call times out there, even if they all queue.
func (c *Controller) highest() int {
	if c.ceiling.timeout == 0 {
		return c.most
	}
	return min(c.most, c.ceiling.most, c.ceiling.free())
}

// mayClimb reports whether the limit is in use, and nothing but latency holds it.
func (c *Controller) mayClimb(r reading) bool {
	return r.waiting*usedOneIn > 1 && c.bound != Overload && c.limit <= c.highest() && c.least < c.highest() &&
		c.baseline.quick > c.baseline.body/reachedOneIn
}

// startClimb takes the limit from the search.
func (c *Controller) startClimb(now time.Duration, r reading) {
	c.climb = climb{centre: c.signs.best.running / widestSwing, stride: longestStride}
	if c.signs.overshot(r, c.window.rate(now)) {
		c.climb.centre /= overshotBy
	}
	c.usual, c.bound, c.refusals.regain = r.usual(), Saturation, 0
	c.window.reset(now, now)
	c.startTurn(now)
}

// judgeClimb reads the calls of the upper turns, and gives the limit back to the search if all of them queue.
func (c *Controller) judgeClimb(now time.Duration, r reading) {
	k, b := &c.climb, &c.baseline
	b.before, b.peak = r, max(b.peak, int(k.centre))
	k.narrow = streak(k.narrow, r.showsQueue(b.reading))
	c.window.reset(c.window.since, now)
	if k.narrow >= narrowWindows {
		c.endClimb(now, int(k.centre))
	}
}

func (c *Controller) endClimb(now time.Duration, limit int) {
	c.climb, c.signs = climb{}, signs{}
	c.search = search{step: smallestStep}
	c.move(now, max(limit, 1))
}

// climbEnded counts a call, and reports whether the window should too.
func (c *Controller) climbEnded(call *Call) bool {
	k := &c.climb
	switch {
	case c.limit != k.limit || c.refusals.cut:
		// Refusals, a stall or the timeout have moved the limit, and they know better.
		c.endClimb(call.End, c.limit)
	case call.End >= k.ends:
		c.endTurn(call.End)
	case call.End >= k.opens:
		s := &k.sides[k.side]
		s.calls++
		s.records += call.Records
		s.lengths += call.End - call.Start
		if call.Waiting {
			s.waiting++
		}
		return k.side == above
	}
	return false
}

func (c *Controller) startTurn(now time.Duration) {
	k := &c.climb
	// At a bound the two sides close up, so that little is lost if the top lies beyond it.
	const beyond = 1.25
	highest := c.highest()
	k.centre = max(min(k.centre, float64(highest)*beyond), float64(c.least)/beyond)
	swing := k.swing()
	limit := max(min(int(k.centre/swing+0.5), highest-1), c.least)

	period := bits.Len64(uint64(max(turnCalls*c.usual, shortestTurn)))
	settle := min(settleCalls*c.usual, time.Duration(1)<<period/settlingOneIn)
	turn := (c.origin + now) >> period
	if k.side = int(turn & 1); k.side == above {
		limit = min(max(int(k.centre*swing+0.5), limit+1), highest)
	}
	c.set(limit)
	k.limit, k.sides[k.side].limit = c.limit, c.limit
	k.opens, k.ends = now+settle, (turn+1)<<period-c.origin
}

// resumeClimb leaves out the turns before a gap.
func (c *Controller) resumeClimb(now time.Duration) {
	if c.climb.active() {
		c.climb.sides = [2]side{}
		c.startTurn(now)
	}
}

func (c *Controller) endTurn(now time.Duration) {
	k := &c.climb
	k.sides[k.side].time += max(k.ends-k.opens, 0)
	low, high := &k.sides[below], &k.sides[above]
	if min(low.calls, high.calls) >= fewCalls/2+int(narrowCalls*k.settled()) {
		if low.waiting*usedOneIn <= low.calls {
			c.endClimb(now, high.limit)
			return
		}
		level := float64(high.limit) > levelSides*float64(low.limit) && low.levelWith(float64(high.limit), high.mean())
		k.level = streak(k.level, level || low.levelWith(c.baseline.running, c.baseline.mean))
		if k.level >= levelMoves {
			// There is a knee after all, which the search holds at less cost.
			c.endClimb(now, int(k.centre))
			return
		}
		if span := math.Log(float64(high.limit) / float64(low.limit)); span > 0 {
			k.moveCentre((c.ownReturn(low, high, span)-leastReturn)*span, turnCalls*c.usual > shortestTurn)
		}
		// A few calls that hung would make the mean meaningless.
		c.usual = min((low.lengths+high.lengths)/time.Duration(low.calls+high.calls), 2*c.usual) + 1
		c.bound = Saturation
		if k.centre >= float64(c.most) {
			c.bound = Maximum
		}
		k.sides = [2]side{}
	}
	c.startTurn(now)
}

func (k *climb) moveCentre(gain float64, slow bool) {
	if math.IsNaN(gain) {
		return
	}
	if rising := gain > 0; rising == k.rising {
		k.stride = min(k.stride*1.25, longestStride)
	} else {
		k.stride, k.rising = max(k.stride/2, shortestStride), rising
	}
	step := k.stride * min(max(gain, -mostGain), mostGain)
	// It rises no further than has been tried, since others that share the dependency would take a leap for a change in it.
	// Slow calls give too few comparisons for that.
	most := k.swing()
	if slow {
		most = 2
	}
	k.centre *= min(max(math.Exp(step), 1.0/3), most)
}
