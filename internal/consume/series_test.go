package consume

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
)

// quickEngine does not run, so that a test can stand in for its workers. Each of its lanes has the same keys.
func quickEngine(lanes int, keys string, tenant func(*Record) string) *Engine {
	e := NewEngine(Settings{
		Settings: lifecycle.Settings{Budget: 1 << 20, CallRecords: 1, CallBytes: 1 << 20},
		Handler:  func(context.Context, []*Record, []error) error { return nil },
		Logger:   slog.New(slog.DiscardHandler), MinConcurrency: 4, MaxConcurrency: 4, Ordering: ByKey, Tenant: tenant,
	})
	e.pace.usual = time.Microsecond
	e.machine.SetQuick(true)
	for partition := range int32(lanes) {
		var items []*Item
		for i := range len(keys) {
			items = append(items, NewItem(Record{Offset: int64(i), Key: []byte{keys[i]}}))
		}
		e.Assign(Assignment{Topic: "orders", Partition: partition}).Deliver(0, items, int64(len(items)))
	}
	return e
}

func runSeries(t *testing.T, e *Engine, at time.Duration) *worker {
	t.Helper()
	w := &worker{ctx: t.Context()}
	if !e.takeSeries(w, at) {
		t.Fatal("there is no series")
	}
	e.callSeries(w)
	return w
}

// Prometheus takes a sum that falls for a restart.
func TestTheTimeInCallsNeverFalls(t *testing.T) {
	e := quickEngine(1, "abcdefgh", nil)
	w := runSeries(t, e, time.Second)
	w.doneAt = time.Second + time.Microsecond
	e.endSeries(nil, 2*time.Second) // Someone else has got the lock first.
	before := e.tally.unclassed.HandlerTime.Seconds
	e.settle(w)
	if after := e.tally.unclassed.HandlerTime.Seconds; after < before {
		t.Errorf("it fell from %v to %v", before, after)
	}
}

// A tenant whose later calls succeed is not one that hangs.
func TestASeriesNotesEachTenantsSuccess(t *testing.T) {
	e := quickEngine(1, "abbbb", func(r *Record) string { return string(r.Key) })
	w := runSeries(t, e, time.Second)
	first := w.series.items[0].Tenant()
	w.doneAt = time.Second
	e.settle(w)
	if first.SucceededAt != time.Second {
		t.Errorf("it last succeeded at %v", first.SucceededAt)
	}
}

// Each change of lane sorts them all.
func TestLanesTooShortForASeriesAreServedInRuns(t *testing.T) {
	e := quickEngine(2, "abc", nil)
	var order []int32
	for range 6 {
		if e.takeSeries(&worker{}, 0) {
			t.Fatal("there is a series")
		}
		items := e.machine.Start(nil, 0)
		order = append(order, items[0].Lane().Partition)
		e.machine.Finish(items, 0, func(int) lifecycle.Verdict { return lifecycle.Verdict{} })
	}
	if order[0] != order[1] || order[1] != order[2] {
		t.Errorf("the order was %v", order)
	}
}
