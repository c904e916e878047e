package consume

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/vitals"
)

const (
	ms = time.Millisecond
	// maxClasses bounds the classes that are counted apart; the rest are OtherClass.
	maxClasses = 32
	// OtherClass stands for the classes beyond the bound.
	OtherClass = "other"
)

// Bounds are the upper bounds of a Histogram's buckets. Usual objectives are
// among them, with 80% of each.
var Bounds = [...]time.Duration{
	ms / 10, ms / 2, ms, 2500 * time.Microsecond, 5 * ms, 10 * ms, 25 * ms, 50 * ms, 80 * ms,
	100 * ms, 250 * ms, 400 * ms, 500 * ms, 800 * ms,
	time.Second, 2500 * ms, 4 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, 48 * time.Second,
	time.Minute, 4 * time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour,
}

// Histogram counts durations.
type Histogram struct {
	// Counts has one bucket for each of Bounds, and one for longer durations.
	Counts [len(Bounds) + 1]uint64
	// Seconds is their sum, which would overflow a Duration.
	Seconds float64
	// bucket is the last one used, and most likely the next.
	bucket int
}

func (h *Histogram) observe(d time.Duration, times uint64) {
	if i := h.bucket; (i < len(Bounds) && d > Bounds[i]) || (i > 0 && d <= Bounds[i-1]) {
		h.bucket, _ = slices.BinarySearch(Bounds[:], d)
	}
	h.Counts[h.bucket] += times
	h.Seconds += float64(times) * float64(d) * (1 / float64(time.Second))
}

// Class counts the work on one class of records.
type Class struct {
	Handled, Failed uint64
	HandlerTime     Histogram
	// lastCall keeps a call from being counted twice for one class.
	lastCall uint64
}

// Counters only ever rise.
type Counters struct {
	Wait                                Histogram
	ClockAhead                          uint64
	Rebalances, CommitFailures, Expired uint64
	DeadLettered, Shed, Rescued         uint64
	RereadBytes                         uint64
}

// tally is what the engine has counted.
type tally struct {
	Counters
	classes map[string]*Class
	// unclassed is classes[""], which most consumers use alone.
	unclassed *Class
	callTotals
	// wallEpoch turns the engine's time into Unix nanoseconds. It follows the wall clock's steps.
	wallEpoch int64
	// longestWait is the longest since the watcher last asked.
	longestWait time.Duration
}

type callTotals struct {
	calls, failed uint64
	seconds       float64
}

func newTally() tally {
	unclassed := &Class{}
	return tally{wallEpoch: time.Now().UnixNano(), classes: map[string]*Class{"": unclassed}, unclassed: unclassed}
}

func (t *tally) class(name string) *Class {
	if name == "" {
		return t.unclassed
	}
	if t.classes[name] == nil && len(t.classes) > maxClasses {
		name = OtherClass
	}
	if t.classes[name] == nil {
		t.classes[name] = &Class{}
	}
	return t.classes[name]
}

func (t *tally) call(w *worker, failed bool) {
	t.calls++
	t.seconds += float64(w.doneAt-w.takenAt) * (1 / float64(time.Second))
	if failed {
		t.failed++
	}
	began := t.wallEpoch + int64(w.takenAt)
	for i, item := range w.items {
		if w.results[i].shed {
			continue
		}
		if class := t.class(w.results[i].class); class.lastCall != t.calls {
			class.lastCall = t.calls
			class.HandlerTime.observe(w.doneAt-w.takenAt, 1)
		}
		if item.Attempt() == 1 {
			t.waited(item.Published, began, 1)
		}
	}
}

// series counts calls that have succeeded at the first attempt, one after another.
func (t *tally) series(items []*Item, takenAt, each time.Duration) {
	calls := uint64(len(items))
	t.calls += calls
	t.seconds += float64(calls) * each.Seconds()
	t.unclassed.Handled += calls
	t.unclassed.HandlerTime.observe(each, calls)
	// Neighbours were mostly published in the same millisecond.
	for from, i := 0, 1; i <= len(items); i++ {
		if i == len(items) || items[i].Published != items[from].Published {
			t.waited(items[from].Published, t.wallEpoch+int64(takenAt), uint64(i-from))
			from = i
		}
	}
}

func (t *tally) waited(published, began int64, records uint64) {
	if published == 0 {
		return
	}
	wait := time.Duration(began - published)
	if wait < 0 {
		t.ClockAhead, wait = t.ClockAhead+records, 0
	}
	t.Wait.observe(wait, records)
	t.longestWait = max(t.longestWait, wait)
}

// Stats is the engine at one moment.
type Stats struct {
	Counters
	Classes            map[string]Class
	Pauses             [len(lifecycle.AllReasons)]uint64
	Calls, Concurrency int
	Limit              vitals.Limit
	BreakerOpen        bool
	Held               int
	Failures           vitals.Failures
	Bytes              int64
	Lanes              []lifecycle.State
	Problems           []error
	KnownTenants       int
}

// Stats takes one consistent snapshot.
func (e *Engine) Stats() Stats {
	problems := e.problems.current()
	now := e.lock()
	defer e.mu.Unlock()
	s := Stats{
		Counters: e.tally.Counters, Classes: make(map[string]Class, len(e.tally.classes)), Pauses: e.machine.PauseCounts(),
		Calls: e.machine.Calls(), Concurrency: e.controller.Limit(), Bytes: e.machine.Used(), Problems: problems,
		Limit: e.recent.limit(), Held: e.machine.Held(), Failures: e.recent.failuresSeen,
	}
	s.BreakerOpen, s.KnownTenants = e.breakerOpenFor(now) > 0, e.machine.KnownTenants()
	s.Expired += uint64(max(0, e.machine.ExpiredBehind()))
	for name, class := range e.tally.classes {
		s.Classes[name] = *class
	}
	for _, lane := range e.machine.Lanes() {
		s.Lanes = append(s.Lanes, lane.State())
	}
	return s
}

// CountRebalance notes a change of the assignment.
func (e *Engine) CountRebalance() { e.count(&e.tally.Rebalances, 1) }

// CountCommitFailure notes a commit that was not acknowledged.
func (e *Engine) CountCommitFailure() { e.count(&e.tally.CommitFailures, 1) }

// CountExpired notes offsets that were deleted before they were read.
func (e *Engine) CountExpired(n int64) { e.count(&e.tally.Expired, uint64(max(n, 0))) }

// CountReread notes bytes that were fetched again, for tenants that were left behind.
func (e *Engine) CountReread(bytes int) { e.count(&e.tally.RereadBytes, uint64(max(bytes, 0))) }

// CountRescued notes messages that were moved away from a queue's delivery limit.
func (e *Engine) CountRescued(n int) { e.count(&e.tally.Rescued, uint64(n)) }

func (e *Engine) count(counter *uint64, n uint64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	*counter += n
}
