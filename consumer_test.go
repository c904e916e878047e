package headway_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

var errBoom = errors.New("boom")

func TestOrdering(t *testing.T) {
	firstLetter := func(r *headway.Record) []byte { return r.Key[:min(1, len(r.Key))] }
	for name, c := range map[string]struct {
		ordering headway.Ordering
		key      func(*headway.Record) []byte
		running  int
	}{
		"by key, with keyless records free": {running: 5},
		"by a key function":                 {key: firstLetter, running: 4},
		"by partition":                      {ordering: headway.ByPartition, running: 1},
		"unordered":                         {ordering: headway.Unordered, running: 6},
	} {
		bubble(t, name, func(t *testing.T) {
			config := fixed(16)
			config.Ordering, config.Key = c.ordering, c.key
			r := start(t, config, sleeper(time.Second))
			r.send(0, "a1", "a1", "a2", "b", "", "")
			if got := r.Stats().Running; got != c.running {
				t.Errorf("%d calls run, want %d", got, c.running)
			}
			pass(6 * time.Second)
			r.wantProgress(0, "{6 []}")
		})
	}
}

func TestFairness(t *testing.T) {
	bubble(t, "a burst does not delay another partition", func(t *testing.T) {
		r := start(t, fixed(4), sleeper(time.Second))
		r.send(0, distinctKeys(1000)...)
		r.send(1, distinctKeys(10)...)
		pass(6 * time.Second) // One second to get a worker, and five with half of them.
		r.wantProgress(1, "{10 []}")
	})
	bubble(t, "calls that never return leave a worker for another partition", func(t *testing.T) {
		r := start(t, fixed(16), func(ctx context.Context, record *headway.Record) error {
			if record.Partition == 0 {
				<-ctx.Done()
			}
			return nil
		})
		r.lane(1)
		r.send(0, distinctKeys(100)...)
		r.send(1, distinctKeys(100)...)
		r.wantProgress(1, "{100 []}")
	})
	bubble(t, "a hot key never waits for a worker", func(t *testing.T) {
		r := start(t, fixed(4), sleeper(time.Second))
		keys := distinctKeys(400)
		for i := 0; i < len(keys); i += 4 {
			keys[i] = "hot"
		}
		r.send(0, keys...)
		pass(100 * time.Second)
		r.wantProgress(0, "{400 []}")
	})
	for _, c := range []struct{ stuck, size int }{{1, 10}, {8, 500}, {12, 50_000}} {
		bubble(t, fmt.Sprint(c.stuck, " stuck partitions make room for a later one"), func(t *testing.T) {
			r := start(t, headway.Config{MaxBufferBytes: 1 << 20}, func(context.Context, *headway.Record) error { return errBoom })
			for partition := range int32(c.stuck) {
				r.lane(partition)
			}
			for _, lane := range r.lanes {
				for want := lane.Want(); want.Room > 0; want = lane.Want() {
					item := consume.NewItem(consume.Record{Offset: want.Position, Key: []byte("stuck"), Value: make([]byte, c.size)})
					lane.Deliver(want.Position, []*consume.Item{item}, want.Position+1)
				}
			}
			late := r.lane(int32(c.stuck))
			pass(time.Second)
			if room, share := late.Want().Room, int64(768<<10/(c.stuck+1)); room < share {
				t.Errorf("the new partition has room for %d bytes of its share of %d", room, share)
			}
		})
	}
}

func TestRetries(t *testing.T) {
	for name, fail := range map[string]func() error{
		"an error":      func() error { return errBoom },
		"a panic":       func() error { panic("boom") },
		"a nil pointer": func() error { return (*os.PathError)(nil) },
		"an exit":       func() error { runtime.Goexit(); return nil },
	} {
		bubble(t, name+" holds only its key, and no worker", func(t *testing.T) {
			var calls journal
			r := start(t, fixed(1), func(_ context.Context, record *headway.Record) error {
				calls.add("%d#%d", record.Offset, record.Attempt)
				if record.Offset == 0 && record.Attempt < 3 {
					return fail()
				}
				return nil
			})
			r.send(0, "a", "a", "b")
			calls.want(t, "0#1 2#1")
			r.wantProgress(0, "{0 [{2 3}]}")
			pass(time.Second)
			calls.want(t, "0#1 2#1 0#2 0#3 1#1")
			r.wantProgress(0, "{3 []}")
			if s := r.Stats(); s.Handled != 3 || s.Failed != 2 || s.BufferedBytes != 0 {
				t.Errorf("stats = %+v", s)
			}
		})
	}
	bubble(t, "the wait doubles from 100 ms to 30 s", func(t *testing.T) {
		var kept []*headway.Record
		var times []time.Time
		r := start(t, fixed(1), func(_ context.Context, record *headway.Record) error {
			kept, times = append(kept, record), append(times, time.Now())
			return errBoom
		})
		r.send(0, "a")
		pass(10 * time.Minute)
		r.stop()
		for i := 1; i < len(times); i++ {
			least := min(100*time.Millisecond<<min(i-1, 10), 15*time.Second)
			if wait := times[i].Sub(times[i-1]); wait < least || wait > 2*least || kept[i].Attempt != i+1 {
				t.Errorf("attempt %d came after %s", kept[i].Attempt, wait)
			}
		}
		if len(times) < 25 || r.logged("the handler failed") == 0 {
			t.Errorf("%d calls; log:\n%s", len(times), &r.log)
		}
	})
}

func TestHandOver(t *testing.T) {
	bubble(t, "running calls finish, queued ones do not start, and kept partitions work on", func(t *testing.T) {
		r := start(t, fixed(8), sleeper(time.Second))
		r.send(0, "a", "a", "b")
		r.send(1, "a", "a", "a")
		if got := fmt.Sprint(r.revoke(0)); got != "{1 [{2 3}]}" {
			t.Errorf("handed over %s", got)
		}
		pass(2 * time.Second)
		r.wantProgress(1, "{3 []}")
	})
	bubble(t, "a cancelled call is unfinished even if it returns nil", func(t *testing.T) {
		r := start(t, headway.Config{DrainTimeout: 5 * time.Second}, sleeper(time.Hour))
		r.send(0, "a")
		began := time.Now()
		r.stop()
		if s := r.Stats(); r.final[0].Commit != 0 || time.Since(began) != 5*time.Second || s.Handled+s.Failed != 0 || s.BufferedBytes != 0 {
			t.Errorf("stopped after %s at %v with %+v", time.Since(began), r.final, s)
		}
	})
	bubble(t, "a key stays locked when its partition comes straight back", func(t *testing.T) {
		var calls journal
		r := start(t, fixed(8), func(_ context.Context, record *headway.Record) error {
			calls.add("%s", record.Key)
			time.Sleep(time.Second)
			return nil
		})
		r.send(0, "a")
		r.engine.Drop(r.lane(0))
		delete(r.lanes, 0)
		r.send(0, "a", "b")
		calls.want(t, "a b")
		pass(2 * time.Second)
		calls.want(t, "a b a")
		r.wantProgress(0, "{2 []}")
	})
	bubble(t, "shutdown ends even if a handler ignores its context", func(t *testing.T) {
		release := make(chan struct{})
		r := start(t, headway.Config{}, func(context.Context, *headway.Record) error { <-release; return nil })
		r.send(0, "a")
		r.stop()
		close(release)
		if r.final[0].Commit != 0 || r.logged("still running") != 1 {
			t.Errorf("stopped at %v; log:\n%s", r.final, &r.log)
		}
		if err := r.Run(t.Context()); err == nil {
			t.Error("a second Run was accepted")
		}
	})
}

func TestPause(t *testing.T) {
	bubble(t, "holds for later partitions too", func(t *testing.T) {
		r := start(t, fixed(1), sleeper(time.Second))
		r.send(0, "a", "b")
		r.Pause()
		pass(time.Minute)
		r.wantProgress(0, "{1 []}")
		if room, s := r.lane(1).Want().Room, r.Stats(); room != 0 ||
			!slices.Equal(s.Partitions[1].Paused, []headway.PauseReason{headway.PauseRequested}) {
			t.Errorf("room = %d, stats = %+v", room, s.Partitions)
		}
		r.Resume()
		pass(time.Second)
		r.wantProgress(0, "{2 []}")
		if s := r.Stats(); len(s.Partitions[1].Paused) != 0 || s.Pauses[headway.PauseRequested] != 2 {
			t.Errorf("stats = %+v", s)
		}
	})
}

func TestReporting(t *testing.T) {
	bubble(t, "waits, clocks that run ahead, and classes", func(t *testing.T) {
		config := fixed(64)
		config.Class = func(r *headway.Record) string { return string(r.Key) }
		config.PublishedAt = func(r *headway.Record) time.Time {
			if r.Offset == 0 {
				return r.Timestamp.Add(time.Minute)
			}
			return r.Timestamp.Add(-300 * time.Millisecond)
		}
		r := start(t, config, sleeper(time.Second))
		r.send(0, distinctKeys(50)...)
		pass(time.Second)
		s := r.Stats()
		within := func(d time.Duration) uint64 {
			return s.Wait.Buckets[slices.IndexFunc(s.Wait.Buckets, func(b headway.HistogramBucket) bool { return b.UpTo == d })].Count
		}
		if s.ClockAhead != 1 || within(250*time.Millisecond) != 1 || within(400*time.Millisecond) != 50 {
			t.Errorf("ahead %d, wait %+v", s.ClockAhead, s.Wait)
		}
		if other := s.Classes["other"]; len(s.Classes) != 34 || other.Handled != 18 || math.Round(other.HandlerTime.SumSeconds) != 18 {
			t.Errorf("%d classes, with other = %+v", len(s.Classes), other)
		}
	})
	bubble(t, "a panic in a function of the Config loses nothing", func(t *testing.T) {
		config := fixed(4)
		config.Key = func(r *headway.Record) []byte { return r.Value[:4] }
		r := start(t, config, sleeper(time.Second))
		r.send(0, "a", "a")
		pass(time.Second)
		r.wantProgress(0, "{1 []}")
		if r.logged("Config.Key panicked") != 1 {
			t.Errorf("log:\n%s", &r.log)
		}
	})
	bubble(t, "a warning at 80% of the objective, even when nothing is handled", func(t *testing.T) {
		r := start(t, headway.Config{Objective: 10 * time.Second}, sleeper(time.Hour))
		r.send(0, "a")
		pass(7900 * time.Millisecond)
		early := r.logged("objective")
		pass(time.Minute)
		if early != 0 || r.logged("80% of the objective") == 0 || r.logged("running for long") != 1 {
			t.Errorf("log:\n%s", &r.log)
		}
	})
	bubble(t, "a partition that stops behind a stuck key", func(t *testing.T) {
		var mended atomic.Bool
		r := start(t, headway.Config{MaxBufferBytes: 64 << 10}, func(context.Context, *headway.Record) error {
			if mended.Load() {
				return nil
			}
			return errBoom
		})
		for r.lane(0).Want().Room > 0 {
			r.send(0, "stuck")
		}
		pass(11 * time.Second)
		if s := r.Stats(); !strings.Contains(fmt.Sprint(s.Problems), "full behind offset 0") || s.Partitions[0].Retrying != 1 {
			t.Errorf("stats = %+v", s)
		}
		mended.Store(true)
		pass(time.Minute)
		if s := r.Stats(); len(s.Problems) != 0 || s.BufferedBytes != 0 {
			t.Errorf("stats = %+v", s)
		}
	})
}

func TestARecordOwnsItsBytes(t *testing.T) {
	bubble(t, "and tells nil from empty", func(t *testing.T) {
		var got *headway.Record
		r := start(t, headway.Config{}, func(_ context.Context, record *headway.Record) error { got = record; return nil })
		buffer := []byte("kv")
		r.sendRecords(0, consume.Record{
			Key: buffer[:1], Headers: []consume.Header{{Key: "h", Value: buffer[1:]}, {Key: "h", Value: []byte{}}},
		})
		clear(buffer)
		_ = append(got.Key, 'x')
		if string(got.Key) != "k" || got.Value != nil || string(got.Headers[0].Value) != "v" || got.Headers[1].Value == nil {
			t.Errorf("record = %+v", got)
		}
	})
}
