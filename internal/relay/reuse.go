package relay

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// Beside a slowCall, a new connection costs next to nothing.
	slowCall = time.Second
	// closesPerSecond keeps one call that hangs from costing thousands of quick ones a connection each.
	closesPerSecond = 100
)

// reuse decides whether a call leaves its connection open. While a target is slow it does not, which
// makes one queue of its calls. Node.js, when its event loop is blocked, accepts one connection for each
// pass over all the open ones, so the calls on new connections would starve. It also takes an open
// one for idle, and closes it, with a request waiting unread.
type reuse struct {
	closes *rate.Limiter
	// slow counts the running calls that are, and quick says that the last call to end was not.
	slow  atomic.Int64
	quick atomic.Bool
}

func newReuse(connections int) *reuse {
	return &reuse{closes: rate.NewLimiter(closesPerSecond, connections)}
}

// begin notes a call, until end is called.
func (r *reuse) begin() (closeAfter bool, end func()) {
	closeAfter = (!r.quick.Load() || r.slow.Load() > 0) && r.closes.Allow()
	timer := time.AfterFunc(slowCall, func() { r.slow.Add(1) })
	return closeAfter, func() {
		quick := timer.Stop()
		r.quick.Store(quick)
		if !quick {
			r.slow.Add(-1)
		}
	}
}
