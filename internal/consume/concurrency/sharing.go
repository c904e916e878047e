package concurrency

import "math"

const (
	// A return was taken from others if the dependency had no room for it, and it is over takenReturn.
	takenReturn = 0.4
	// It must exceed both by chanceDoubts standard errors.
	chanceDoubts = 2
	// It counts as yieldedReturn. Counting it as none would leave the load wherever the clients had pushed it.
	yieldedReturn = -0.2
	// Up to believedReturn is taken as it comes, so that a baseline which is too low cannot stop a climb.
	believedReturn = 0.15
	// Under group commit, calls take up to groupSlowdown times as long once there are a few, and then keep
	// their pace while there are fewer than about groupCalls. That is room, though it looks like none.
	groupSlowdown = 2.2
	groupCalls    = 8
	// Calls that are staleSlowdown times as slow as the baseline may mean that the dependency itself has slowed.
	staleSlowdown = 4
)

// ownReturn is the share of added throughput, for a share of added calls, that was not taken from other clients.
//
// Their loss does not show here, so more calls can seem to pay well past the top. But where calls take n times as long
// as at low load, only about one part in n of the dependency is left to win.
func (c *Controller) ownReturn(low, high *side, span float64) float64 {
	seen, slowdown := math.Log(high.rate()/low.rate())/span, low.mean()/c.baseline.mean
	room := 1 / slowdown
	// Calls that vary widely even at low load make large returns by chance.
	variation := c.baseline.doubt * math.Sqrt(float64(c.baseline.calls))
	chance := chanceDoubts * variation * math.Sqrt(1/float64(low.calls)+1/float64(high.calls)) / span
	if seen-chance <= max(room, takenReturn) || slowdown < groupSlowdown && c.climb.centre < groupCalls {
		return min(seen, max(room, believedReturn)+chance/chanceDoubts)
	}
	if slowdown > staleSlowdown {
		c.climb.wantsDip, c.baseline.confirmed = true, false
	}
	return yieldedReturn
}
