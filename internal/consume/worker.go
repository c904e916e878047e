package consume

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
)

var errExited = errors.New("the handler's goroutine exited")

// worker is a goroutine that makes one call, or one write, at a time.
type worker struct {
	wake chan struct{}

	// Written by the worker under the engine's lock, and read by others under it.
	items   []*Item
	ctx     context.Context //nolint:containedctx // It serves call after call, until one is cancelled.
	cancel  context.CancelCauseFunc
	takenAt time.Duration
	// writing says that its one item goes to the outbox, and not to the handler.
	writing bool
	// overtaken says that its call no longer counts against the limit.
	overtaken bool
	// series stands for items until it is ended.
	series series

	// The worker's own.
	records []*Record
	errs    []error
	// results has one for each item, also for those that were shed.
	results []result
	// failedWhole says that one error stands for several records.
	failedWhole, timedOut bool
	writeErr              error
	// The clock is read once for each call: one ends when the next is taken.
	doneAt time.Duration
	// excused is what its call gave to Excuse.
	excused time.Duration
}

func (e *Engine) wakeWorker() {
	e.waking = true
	if last := len(e.idle) - 1; last >= 0 {
		e.idle[last].wake <- struct{}{}
		e.idle = e.idle[:last]
		return
	}
	w := &worker{wake: make(chan struct{}, 1)}
	w.ctx, w.cancel = context.WithCancelCause(context.WithValue(e.calls, excuseKey{}, w))
	w.wake <- struct{}{}
	e.workers = append(e.workers, w)
	e.working.Go(func() { e.work(w) })
}

func (e *Engine) work(w *worker) {
	defer e.retire(w)
	for range w.wake {
		now := e.lock()
		e.waking = false
		// Finishing one call and starting the next share one turn of the lock.
		for e.take(w, now) {
			e.unlock(now)
			switch {
			case len(w.series.items) > 0:
				e.callSeries(w)
			case w.writing:
				e.write(w)
			default:
				e.call(w)
			}
			now = w.doneAt
			e.mu.Lock()
			e.settle(w)
		}
		if e.closed {
			e.unlock(now)
			return
		}
		e.idle = append(e.idle, w)
		e.unlock(now)
	}
}

// retire also covers a handler that ends its goroutine, as testing.T.Fatal does.
func (e *Engine) retire(w *worker) {
	if len(w.series.items) > 0 {
		e.unlock(e.lock()) // It ends the series.
	}
	if len(w.items) > 0 {
		w.results = append(w.results, make([]result, len(w.items)-len(w.results))...)
		w.doneAt, w.writeErr = time.Since(e.epoch), errExited
		e.classify(w, errExited)
	}
	now := e.lock()
	defer e.unlock(now)
	if len(w.items) > 0 {
		e.settle(w)
	}
	w.cancel(nil)
	e.workers = slices.DeleteFunc(e.workers, func(other *worker) bool { return other == w })
}

func (e *Engine) take(w *worker, now time.Duration) bool {
	if !e.starting() || e.pace.keepsUp(now) {
		return false
	}
	if e.takeSeries(w, now) {
		return true
	}
	w.items, w.takenAt = e.machine.Start(w.items, now), now
	if len(w.items) == 0 {
		return false
	}
	w.writing = w.items[0].Destination() != lifecycle.Handler
	if !w.writing {
		e.pace.taker, e.pace.takenAt = w, now
		e.policy.Started(now)
		if t := w.items[0].Tenant(); t != nil && t.Policy != nil {
			t.Policy.Started(now)
		}
		e.rate.charge(len(w.items), now)
		e.updateGate()
	}
	return true
}
