package concurrency

import "math"

const (
	// Calls are uneven if the quick ones take less than unevenQuick of the body.
	// If they take over queuedQuick, and at least queuedRunning run, all wait in one queue.
	unevenQuick   = 0.65
	queuedQuick   = 0.8
	queuedRunning = 8
	// leastSpread is the logarithm of how much more uneven the calls must become for it to count.
	leastSpread = 0.05
	// A spread is plain if it exceeds that by spreadDoubts standard errors, in calls that are plainSlowdown times as slow.
	plainSlowdown = 1.3
	spreadDoubts  = 2.5
	// A sign must show in signWindows in a row, since one window may span a change.
	signWindows = 2
	// A slight spread counts if calls stay lastingSlowdown times as slow for lastingWindows, which no knee would allow.
	lastingSlowdown = 1.5
	lastingWindows  = 4
	// A rise was in vain if vainLoad times the calls brought less than vainGain times the throughput.
	vainLoad = 1.8
	vainGain = 1.1
	// Cuts were dear if they left less than dearCut of the best window's throughput, as well as of its latency.
	dearCut = 0.9
	// bestFades is what is left of the best throughput after each window.
	bestFades = 0.995
)

// signs gathers the evidence that a dependency has no knee for the search to find.
// A climb costs more than the search where there is one, so a sign must not come often by chance.
type signs struct {
	// best is the recent window with the most throughput, where a climb begins.
	best    struct{ rate, running, body float64 }
	windows int
	// plain, dear and slow count windows in a row, and spreads is the sum over the slow ones.
	plain, dear, slow int
	spreads           float64
}

func (s *signs) remember(r reading, rate float64) {
	s.windows++
	s.best.rate *= bestFades
	// Slower calls at a lower load mean that the dependency has changed.
	if rate > s.best.rate || r.running < s.best.running && r.body > (1+leastDelay)*s.best.body {
		s.best.rate, s.best.running, s.best.body = rate, r.running, r.body
	}
}

// spreadOver is the logarithm of how much further the body is from the quick calls, and about its standard error.
// A queue that all must pass narrows that gap, and a collapse keeps it. Contention widens it: some calls wait and others do not.
func (r reading) spreadOver(other reading) (spread, doubt float64) {
	gap, doubt := r.slowerThan(other)
	return gap - math.Log(max(r.quick, 1)/max(other.quick, 1)), 1.2 * doubt
}

func (r reading) uneven() bool { return r.quick < unevenQuick*r.body }

// showsQueue reports whether all of the calls have waited alike.
func (r reading) showsQueue(low reading) bool {
	spread, _ := r.spreadOver(low)
	return spread < -2*leastSpread && r.body > low.body || r.quick > queuedQuick*r.body && r.running >= queuedRunning
}

// startedTooHigh reports whether doubling the first limit was in vain.
// The top may then lie far below it, though the search takes it for low load.
func (s *signs) startedTooHigh(r reading, first int, rate float64) bool {
	return s.windows == 1 && s.best.running <= float64(first) && r.uneven() &&
		r.running > vainLoad*s.best.running && rate < vainGain*s.best.rate
}

// overshot reports whether the second window had more calls than the first, and plainly less throughput.
func (s *signs) overshot(r reading, rate float64) bool {
	return s.windows == 1 && r.running > s.best.running && rate < dearCut*s.best.rate
}

// showNoKnee takes note of a window at the working limit. Full is whether the search sees a queue in it.
func (s *signs) showNoKnee(r, low reading, rate float64, full bool) bool {
	s.remember(r, rate)
	spread, doubt := r.spreadOver(low)
	// A difference at much the same load is chance, or a poor baseline.
	loaded := r.running > levelLoad*low.running
	slow := loaded && r.uneven() && r.body > lastingSlowdown*low.body
	s.plain = streak(s.plain, loaded && spread > leastSpread+spreadDoubts*doubt &&
		r.body > plainSlowdown*low.body && r.quick < queuedQuick*r.body)
	// At a knee, calls that are this slow have a queue to spare, and the cuts would have cost nothing.
	s.dear = streak(s.dear, slow && full && spread > -leastSpread && r.body < dearCut*s.best.body && rate < dearCut*s.best.rate)
	s.spreads += spread
	if s.slow = streak(s.slow, slow); !slow {
		s.spreads = 0
	}
	return max(s.plain, s.dear) >= signWindows || s.slow >= lastingWindows && s.spreads > 2*leastSpread*float64(s.slow)
}

// streak counts how many times in a row something has held.
func streak(count int, holds bool) int {
	if holds {
		return count + 1
	}
	return 0
}
