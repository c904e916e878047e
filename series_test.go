package headway_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

// untilQuick is enough calls to leave one worker doing everything. Before that there are several, and any may be kept from the processor.
const untilQuick = 2000

// After a thousand calls that take no time, a worker takes many records at once. Whatever then happens to one must not touch the others.
func TestAQuickHandlerKeepsEveryGuarantee(t *testing.T) {
	const records, keys, odd = 3000, 10, 2505
	feed := func(r *rig) {
		all := make([]string, records)
		for i := range all {
			all[i] = fmt.Sprint(i % keys)
		}
		r.send(0, all[:untilQuick]...)
		r.send(0, all[untilQuick:]...)
	}
	// A handler that gives what happens at the first call for the odd record, and checks the order of all that succeed.
	handler := func(t *testing.T, atOdd func(context.Context) error) func(context.Context, *headway.Record) error {
		t.Helper()
		var handled [keys]atomic.Int64
		return func(ctx context.Context, r *headway.Record) error {
			if r.Offset == odd && r.Attempt == 1 {
				if err := atOdd(ctx); err != nil {
					return err
				}
			}
			if n := handled[r.Offset%keys].Add(1); n != r.Offset/keys+1 {
				t.Errorf("offset %d was call %d of its key", r.Offset, n)
			}
			return nil
		}
	}
	wantAll := func(r *rig, failed uint64) {
		r.t.Helper()
		pass(time.Minute)
		r.wantProgress(0, fmt.Sprintf("{%d []}", records))
		s := r.Stats()
		if s.Handled != records || s.Failed != failed || s.Wait.Count != records || s.Classes[""].HandlerTime.Count != records+failed ||
			s.BufferedBytes != 0 || s.Running != 0 {
			r.t.Errorf("got %+v", s)
		}
	}

	for name, fail := range map[string]func(context.Context) error{
		"an error": func(context.Context) error { return errBoom },
		"a panic":  func(context.Context) error { panic("boom") },
		"an exit":  func(context.Context) error { runtime.Goexit(); return nil },
	} {
		bubble(t, name, func(t *testing.T) {
			r := start(t, fixed(4), handler(t, fail))
			feed(r)
			if got := r.lane(0).Progress(0).Commit; got != odd {
				t.Errorf("the commit is at %d", got)
			}
			wantAll(r, 1)
		})
	}
	bubble(t, "a call that blocks holds up only its key", func(t *testing.T) {
		r := start(t, fixed(4), handler(t, func(ctx context.Context) error { return sleeper(time.Second)(ctx, nil) }))
		feed(r)
		pass(2 * time.Millisecond)
		if s := r.Stats(); s.BufferedRecords != (records-odd)/keys+1 || s.Partitions[0].Offset != odd || s.Running != 1 {
			t.Errorf("got %+v", s.Partitions)
		}
		wantAll(r, 0)
	})
	bubble(t, "no call starts after Pause", func(t *testing.T) {
		var r *rig
		r = start(t, fixed(4), handler(t, func(context.Context) error { r.Pause(); return nil }))
		feed(r)
		pass(time.Second)
		r.wantProgress(0, fmt.Sprintf("{%d []}", odd+1))
		r.Resume()
		wantAll(r, 0)
	})
	bubble(t, "a hand-over finishes the running call and starts no other", func(t *testing.T) {
		r := start(t, fixed(1), handler(t, func(ctx context.Context) error { return sleeper(time.Second)(ctx, nil) }))
		feed(r)
		if got := fmt.Sprint(r.revoke(0)); got != fmt.Sprintf("{%d []}", odd+1) {
			t.Errorf("got %s", got)
		}
	})
}

// A process that thaws after its lease has ended gets no warning from a timer.
func TestAQuickHandlerStopsAtTheEndOfTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const records, odd, lease = 3000, 2505, 100 * time.Microsecond
		r := start(t, fixed(4), func(_ context.Context, r *headway.Record) error {
			if r.Offset == odd {
				time.Sleep(lease)
			}
			return nil
		})
		r.engine.StartCallsUntil(time.Now().Add(lease))
		r.send(0, distinctKeys(untilQuick)...)
		r.send(0, distinctKeys(records-untilQuick)...)
		pass(time.Second)
		r.wantProgress(0, fmt.Sprintf("{%d []}", odd+1))
		r.engine.StartCallsUntil(time.Now().Add(time.Minute))
		r.wantProgress(0, fmt.Sprintf("{%d []}", records))
	})
}

// The goroutines run side by side, and the clock stands still, so the calls count as quick even under the race detector.
func TestAQuickHandlerBesideStatsPausesAndHandOvers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds, perRound, keys, workers = 60, 600, 7, 4
		var next [keys]int64 // Not atomic: the engine must order a key's calls.
		var calls atomic.Int64
		r := start(t, fixed(workers), func(_ context.Context, r *headway.Record) error {
			key := r.Offset % keys
			if r.Offset/keys != next[key] {
				t.Errorf("offset %d was call %d of its key", r.Offset, next[key])
			}
			next[key] = r.Offset/keys + 1
			if calls.Add(1)%50 == 0 {
				runtime.Gosched()
			}
			return nil
		})
		var done atomic.Bool
		var watching sync.WaitGroup
		watching.Go(func() {
			for !done.Load() {
				if handled := r.Stats().Handled; int64(handled) > calls.Load() {
					t.Errorf("%d records count as handled before their calls", handled)
				}
				runtime.Gosched()
			}
		})
		for round := range int64(rounds) {
			r.feedUpTo(round*perRound+perRound/2, keys)
			r.feedUpTo((round+1)*perRound, keys)
			for calls.Load() < round*perRound+perRound/3 {
				runtime.Gosched()
			}
			if round%2 == 0 {
				p := r.revoke(0)
				r.lanes[0] = r.engine.Assign(consume.Assignment{Topic: "orders", Start: p.Commit, Finished: p.Finished})
				continue
			}
			r.Pause()
			paused := calls.Load()
			for r.Stats().Running > 0 {
				runtime.Gosched()
			}
			if more := calls.Load() - paused; more > workers {
				t.Errorf("%d calls began after Pause", more)
			}
			r.Resume()
		}
		done.Store(true)
		watching.Wait()
		r.wantProgress(0, fmt.Sprintf("{%d []}", rounds*perRound))
		if s := r.Stats(); s.Handled != rounds*perRound || calls.Load() != rounds*perRound || s.BufferedBytes != 0 {
			t.Errorf("after %d calls, got %+v", calls.Load(), s)
		}
	})
}

// feedUpTo, unlike send, does not wait for the calls.
func (r *rig) feedUpTo(end, keys int64) {
	from := r.lane(0).Want().Position
	var items []*consume.Item
	for offset := from; offset < end; offset++ {
		items = append(items, consume.NewItem(consume.Record{Offset: offset, Key: []byte{'a' + byte(offset%keys)}}))
	}
	r.lane(0).Deliver(from, items, end)
}
