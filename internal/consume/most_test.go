package consume

import (
	"context"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
)

// adaptiveEngine does not run, so that a test can stand in for its workers. It has records to spare, each of its own key.
func adaptiveEngine(t *testing.T, handle func(context.Context)) *Engine {
	t.Helper()
	e := NewEngine(Settings{
		Settings: lifecycle.Settings{Budget: 1 << 24, CallRecords: 1, CallBytes: 1 << 20},
		Handler:  func(ctx context.Context, _ []*Record, _ []error) error { handle(ctx); return nil },
		Logger:   slog.New(slog.DiscardHandler), MinConcurrency: 1, MaxConcurrency: 256, Ordering: ByKey, Timeout: time.Minute,
	})
	e.calls, e.epoch = t.Context(), e.epoch.Add(-time.Second)
	var items []*Item
	for i := range 1000 {
		items = append(items, NewItem(Record{Offset: int64(i), Key: []byte(strconv.Itoa(i))}))
	}
	// With no worker to wake, the lock's release starts none.
	e.waking = true
	e.Assign(Assignment{Topic: "orders"}).Deliver(0, items, int64(len(items)))
	return e
}

func newWorker(e *Engine, at time.Duration) *worker {
	w := &worker{takenAt: at}
	w.ctx = context.WithValue(e.calls, excuseKey{}, w)
	return w
}

// begin starts as many calls as the gate lets through.
func begin(e *Engine, at time.Duration) (calls []*worker) {
	for {
		w := newWorker(e, at)
		if w.items = e.machine.Start(nil, at); len(w.items) == 0 {
			return calls
		}
		calls = append(calls, w)
	}
}

func end(e *Engine, calls []*worker, took time.Duration) {
	for _, w := range calls {
		e.call(w)
		w.doneAt = w.takenAt + took
		e.settle(w)
	}
}

// The quick answers of the old service would otherwise let a slow new one be swamped.
func TestANewMostIsFoundFromTheCallsThatBeginUnderIt(t *testing.T) {
	e := adaptiveEngine(t, func(context.Context) {})
	e.machine.SetGate(lifecycle.Gate{Concurrency: 200})
	old := begin(e, 0)
	e.SetMaxConcurrency(8)
	end(e, old, time.Millisecond)
	if limit := e.controller.Limit(); len(old) != 200 || limit != 1 {
		t.Errorf("after %d old calls the limit is %d, want 1", len(old), limit)
	}
	for round := range 40 {
		end(e, begin(e, e.controlledFrom+time.Duration(round)*time.Millisecond), time.Millisecond)
	}
	if running := len(begin(e, time.Minute)); running != 8 {
		t.Errorf("%d calls run, want the new most of 8", running)
	}
}

func TestAnExcuseIsKeptFromTheLimitForOneCall(t *testing.T) {
	stallAfter := func(took, excuse time.Duration) time.Duration {
		e := adaptiveEngine(t, func(ctx context.Context) {
			if excuse > 0 {
				Excuse(ctx, excuse)
			}
		})
		calls := begin(e, 0)
		end(e, calls, took)
		excuse = 0
		if err := e.invoke(calls[0]); err != nil || calls[0].excused != 0 {
			t.Errorf("the next call is excused %v: %v", calls[0].excused, err)
		}
		return e.controller.StallAfter()
	}
	excused, short, long := stallAfter(5*time.Second, 3*time.Second), stallAfter(2*time.Second, 0), stallAfter(5*time.Second, 0)
	if excused != short || excused >= long {
		t.Errorf("calls stall after %v with an excuse, %v if they are as short, and %v if not", excused, short, long)
	}
}
