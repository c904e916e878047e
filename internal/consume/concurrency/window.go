package concurrency

import (
	"math"
	"slices"
	"time"
)

const (
	// quickShare is the share of calls that count as the quick ones. A dependency with
	// idle parts, such as rows that nobody has locked, still serves these at once.
	quickShare = 1.0 / 8
	// bodyShare is the share of calls that are timed together. The rest are the tail, which is mostly noise.
	bodyShare = 3.0 / 4
	// fewCalls puts six calls among the quick ones.
	fewCalls = 48
	// manyCalls times the body to within 5% when the slowest call in a hundred
	// takes ten times the median. Waiting for more would only delay decisions.
	manyCalls = 400
	// keptCalls bounds the cost of sorting.
	keptCalls = 1024
)

// window gathers the calls that end between two decisions.
type window struct {
	// Calls count if they start from since and end from opens.
	since, opens time.Duration

	succeeded, overloaded int
	// Sums over the calls that succeeded.
	waiting, running, records int
	// finished counts the records that succeeded from opens, whenever their calls began.
	finished int
	// latest is a ring of their lengths.
	latest [keptCalls]time.Duration
}

func (w *window) reset(since, opens time.Duration) {
	w.since, w.opens = since, opens
	w.succeeded = 0
	w.overloaded = 0
	w.waiting = 0
	w.running = 0
	w.records = 0
	w.finished = 0
}

func (w *window) covers(call *Call) bool { return call.Start >= w.since && call.End >= w.opens }

func (w *window) add(call *Call) {
	w.latest[uint(w.succeeded)%keptCalls] = call.End - call.Start
	w.succeeded++
	w.running += call.Running
	w.records += call.Records
	if call.Waiting {
		w.waiting++
	}
}

// rate is the throughput, in records a nanosecond.
func (w *window) rate(now time.Duration) float64 {
	return float64(w.finished) / float64(max(now-w.opens, 1))
}

// reading sums up a window. Times are in nanoseconds.
type reading struct {
	calls int
	// body is the mean of the calls outside the tail, and doubt is its relative standard error.
	body, doubt float64
	// quick is the time within which the quick calls end.
	quick, mean float64
	// Means for each call that succeeded.
	waiting, running, records, overloads float64
}

// read needs at least fewCalls.
func (w *window) read() reading {
	sorted := w.latest
	lengths := sorted[:min(w.succeeded, keptCalls)]
	slices.Sort(lengths)
	n := float64(len(lengths))
	edge := int(n * bodyShare)
	var sum, body, capped, squares float64
	for i, length := range lengths {
		sum += float64(length)
		if i < edge {
			body += float64(length)
		}
		// The error of a trimmed mean follows from the variance of the values capped at its edge.
		x := float64(min(length, lengths[edge]))
		capped, squares = capped+x, squares+x*x
	}
	body = max(body/float64(edge), 1)
	variance := max(squares/n-capped*capped/(n*n), 0)
	calls := float64(w.succeeded)
	return reading{
		calls:     len(lengths),
		body:      body,
		doubt:     math.Sqrt(variance/n) / bodyShare / body,
		quick:     float64(lengths[int(n*quickShare)]),
		mean:      max(sum/n, 1),
		waiting:   float64(w.waiting) / calls,
		running:   float64(w.running) / calls,
		records:   float64(w.records) / calls,
		overloads: float64(w.overloaded) / calls,
	}
}

// usual is the mean, unless a few calls that hung have made that meaningless.
func (r reading) usual() time.Duration { return time.Duration(min(r.mean, 4*r.body)) }

// queued is how many calls are queueing if each waits so long, by Little's law.
func (r reading) queued(wait float64) float64 { return r.running * wait / float64(r.usual()) }

// slowerThan is the logarithm of how much longer the calls took, and its standard error.
func (r reading) slowerThan(other reading) (gap, doubt float64) {
	return math.Log(r.body / other.body), math.Hypot(r.doubt, other.doubt)
}

// agrees reports whether chance, or the few percent by which any machine wanders, explains the difference.
func (r reading) agrees(other reading) bool {
	gap, doubt := r.slowerThan(other)
	return math.Abs(gap) < leastDelay/2+2*doubt
}

// pooled joins two readings of the same thing. The older counts for at most keptCalls, so that it fades.
func (r reading) pooled(newer reading) reading {
	calls := min(r.calls, keptCalls)
	old := float64(calls) / float64(calls+newer.calls)
	newer.calls += calls
	newer.body += old * (r.body - newer.body)
	newer.quick += old * (r.quick - newer.quick)
	newer.mean += old * (r.mean - newer.mean)
	newer.doubt = math.Hypot(old*r.doubt, (1-old)*newer.doubt)
	return newer
}
