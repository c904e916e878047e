package concurrency

const (
	// A return of over takenReturn that the dependency had no room for is too large for chance.
	takenReturn = 0.4
	// It counts as yieldedReturn. Counting it as none would leave the load wherever the clients had pushed it.
	yieldedReturn = -0.2
	// Up to believedReturn is taken as it comes, so that a baseline which is too low cannot stop a climb.
	believedReturn = 0.15
	// Calls that are staleSlowdown times as slow as the baseline may mean that the dependency itself has slowed.
	staleSlowdown = 4
)

// ownReturn is the share of added throughput, for a share of added calls, that was not taken from other clients.
//
// Their loss does not show here, so more calls can seem to pay well past the top. But where calls take n times as long
// as at low load, only about one part in n of the dependency is left to win.
func (c *Controller) ownReturn(seen, slowdown float64) float64 {
	room := 1 / slowdown
	if seen <= max(room, takenReturn) {
		return min(seen, max(room, believedReturn))
	}
	if slowdown > staleSlowdown {
		c.climb.wantsDip, c.baseline.confirmed = true, false
	}
	return yieldedReturn
}
