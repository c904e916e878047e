package consume

import (
	"sync/atomic"
	"time"
)

// A Loop times the passes of one of a feed's goroutines, so that one which has hung can be
// seen from outside. A wait that may rightly last, as for work or for a broker, is no part of a pass.
type Loop struct {
	epoch time.Time
	// began is 0 between passes.
	began atomic.Int64
}

// Loop returns the loop of a name, which reads as the subject of a sentence.
func (e *Engine) Loop(name string) *Loop {
	loop, _ := e.loops.LoadOrStore(name, &Loop{epoch: e.epoch})
	return loop.(*Loop)
}

// Begin starts a pass, and ends the one before.
func (l *Loop) Begin() { l.began.Store(int64(max(time.Since(l.epoch), 1))) }

// End says that the loop waits, or is over.
func (l *Loop) End() { l.began.Store(0) }

// LongestPass names the loop that has been longest in one pass, if any is in one. It never blocks.
func (e *Engine) LongestPass() (name string, lasted time.Duration) {
	now := time.Since(e.epoch)
	for key, loop := range e.loops.Range {
		if began := time.Duration(loop.(*Loop).began.Load()); began != 0 && now-began > lasted {
			name, lasted = key.(string), now-began
		}
	}
	return name, lasted
}
