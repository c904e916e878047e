package headway_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/headway/headway"
)

// shop is a handler with 10 ms calls that checks key order, and traffic for it.
type shop struct {
	*rig
	// fail gives a record's error.
	fail func(*headway.Record) error
	keys int

	mu       sync.Mutex
	began    time.Time
	sent     int64
	calls    []time.Duration
	done     map[int64]bool
	lastDone map[string]int64
}

func openShop(t *testing.T, config headway.Config, keys int, batches bool, fail func(s *shop, r *headway.Record) error) *shop {
	t.Helper()
	s := &shop{keys: keys, began: time.Now(), done: map[int64]bool{}, lastDone: map[string]int64{}}
	s.fail = func(r *headway.Record) error { return fail(s, r) }
	if batches {
		s.rig = start(t, config, s.handle)
	} else {
		s.rig = start(t, config, func(ctx context.Context, r *headway.Record) error { return s.handle(ctx, []*headway.Record{r}) })
	}
	return s
}

// handle does all of its records or none, as a transaction would.
func (s *shop) handle(_ context.Context, records []*headway.Record) error {
	s.mu.Lock()
	s.calls = append(s.calls, s.elapsed())
	s.mu.Unlock()
	for _, r := range records {
		if err := s.fail(r); err != nil {
			time.Sleep(time.Millisecond)
			return err
		}
	}
	time.Sleep(10 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range records {
		if last, seen := s.lastDone[string(r.Key)]; seen && len(r.Key) > 0 && last >= r.Offset {
			s.t.Errorf("key %s: offset %d came after %d", r.Key, r.Offset, last)
		}
		s.done[r.Offset], s.lastDone[string(r.Key)] = true, r.Offset
	}
	return nil
}

func (s *shop) elapsed() time.Duration { return time.Since(s.began) }

func (s *shop) during(from, to time.Duration) bool { return s.elapsed() >= from && s.elapsed() < to }

// trade sends records at a rate for some time. With no keys they have none.
func (s *shop) trade(perSecond int, d time.Duration) {
	step := max(100*time.Millisecond, time.Second/time.Duration(perSecond))
	for range d / step {
		keys := make([]string, max(1, perSecond/10))
		for i := range keys {
			if s.keys > 0 {
				keys[i] = fmt.Sprint(s.sent % int64(s.keys))
			}
			s.sent++
		}
		s.send(0, keys...)
		pass(step)
	}
}

func (s *shop) callsIn(from, to time.Duration) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.calls), func(at time.Duration) bool { return at < from || at >= to }))
}

// wantDead checks that exactly some records were dead-lettered, and all others handled.
func (s *shop) wantDead(dead func(offset int64) bool) {
	s.t.Helper()
	var want []int64
	for offset := range s.sent {
		if dead(offset) {
			want = append(want, offset)
		}
	}
	if got := s.deadLetters(); !slices.Equal(got, want) || len(s.done)+len(want) != int(s.sent) {
		s.t.Errorf("of %d records, %d were handled and %d dead-lettered, want %d: %v",
			s.sent, len(s.done), len(got), len(want), got[:min(len(got), 20)])
	}
	s.wantProgress(0, fmt.Sprintf("{%d []}", s.sent))
}

func none(int64) bool { return false }

const outageFrom, outageTo = 5 * time.Second, 65 * time.Second

func TestAnOutageDeadLettersNothing(t *testing.T) {
	skipIfShort(t)
	for name, c := range map[string]struct {
		err     error
		keys    int
		batches bool
	}{
		"unknown errors":             {errBoom, 1000, false},
		"unknown errors, no keys":    {errBoom, 0, false},
		"unknown errors, three keys": {errBoom, 3, false},
		"unknown errors, batches":    {errBoom, 1000, true},
		"unavailable":                {headway.Unavailable(errBoom), 1000, false},
		"unavailable, batches":       {headway.Unavailable(errBoom), 1000, true},
	} {
		bubble(t, name, func(t *testing.T) {
			s := openShop(t, headway.Config{}, c.keys, c.batches, func(s *shop, _ *headway.Record) error {
				if s.during(outageFrom, outageTo) {
					return c.err
				}
				return nil
			})
			s.trade(200, 60*time.Second)
			if st := s.Stats(); !st.BreakerOpen || st.Limit != headway.LimitBreaker {
				t.Errorf("breaker open: %t, limit %s", st.BreakerOpen, st.Limit)
			}
			s.wantProblem("breaker is open")
			for at := outageFrom + 3*time.Second; at < 59*time.Second; at += 250 * time.Millisecond {
				if n := s.callsIn(at, at+time.Second); n < 1 || n > 2 {
					t.Fatalf("%d calls in the second from %s", n, at)
				}
			}
			s.trade(200, 10*time.Second)
			pass(time.Minute)
			s.wantDead(none)
			s.wantProblem("")
		})
	}
	for name, c := range map[string]struct {
		keys, rate int
		batches    bool
	}{
		"by offset": {1000, 300, false}, "without keys": {0, 300, false}, "by key": {90, 300, false},
		"by key, slowly": {90, 2, false}, "by key, of nine": {9, 100, false}, "in batches": {1000, 300, true},
		"by key, in batches": {90, 300, true},
	} {
		bubble(t, "while a third succeeds, "+name, func(t *testing.T) {
			s := openShop(t, headway.Config{}, c.keys, c.batches, func(s *shop, r *headway.Record) error {
				if s.during(outageFrom, 3*time.Minute) && r.Offset%3 != 0 {
					return errBoom
				}
				return nil
			})
			s.trade(c.rate, 200*time.Second)
			pass(time.Minute)
			s.wantDead(none)
		})
	}
}

func TestSpeedReturnsAfterAnOutage(t *testing.T) {
	for name, err := range map[string]error{"unknown": errBoom, "unavailable": headway.Unavailable(errBoom)} {
		bubble(t, name, func(t *testing.T) {
			const from, to = 4 * time.Second, 64200 * time.Millisecond
			s := openShop(t, headway.Config{MaxConcurrency: 64}, 10_000, false, func(s *shop, _ *headway.Record) error {
				if s.during(from, to) {
					return err
				}
				return nil
			})
			s.trade(1_200_000, 100*time.Millisecond)
			pass(to + 10*time.Second)
			full, reached := s.callsIn(from-time.Second, from), to
			for s.callsIn(reached, reached+time.Second) < full*9/10 && reached < to+9*time.Second {
				reached += 100 * time.Millisecond
			}
			t.Logf("%d calls a second before; 90%% of that from %s after the end; %d calls during it",
				full, reached-to, s.callsIn(from, to))
			if reached >= to+9*time.Second || full < 6000 {
				t.Errorf("90%% of %d calls a second was not reached within 10 s", full)
			}
		})
	}
}

func TestExactlyThePoisonIsDeadLettered(t *testing.T) {
	onePercent := func(offset int64) bool { return offset%100 == 37 && offset < 20_000 }
	for name, c := range map[string]struct {
		err             error
		poison          func(int64) bool
		batches, outage bool
	}{
		"permanent":                      {headway.Permanent(errBoom), onePercent, false, false},
		"unknown":                        {errBoom, onePercent, false, false},
		"unknown, with an outage":        {errBoom, onePercent, false, true},
		"permanent for a whole batch":    {headway.Permanent(errBoom), onePercent, true, false},
		"unknown for a whole batch":      {errBoom, onePercent, true, false},
		"in batches, with an outage":     {errBoom, onePercent, true, true},
		"unknown, fifty of them at once": {errBoom, func(offset int64) bool { return offset >= 500 && offset < 550 }, false, false},
	} {
		bubble(t, name, func(t *testing.T) {
			s := openShop(t, headway.Config{}, 997, c.batches, func(s *shop, r *headway.Record) error {
				switch {
				case c.outage && s.during(outageFrom, outageTo):
					return errBoom
				case c.poison(r.Offset):
					return c.err
				default:
					return nil
				}
			})
			s.trade(100_000, 100*time.Millisecond)
			s.trade(1000, 10*time.Second)
			s.trade(20, 3*time.Minute)
			pass(time.Minute)
			s.wantDead(c.poison)
			s.wantProblem("")
		})
	}
}

func TestARecordIsDeadLetteredOnTheFailureAfterFiveCountedOnes(t *testing.T) {
	bubble(t, "among successes", func(t *testing.T) {
		attempts := 0
		s := openShop(t, fixed(4), 0, false, func(_ *shop, r *headway.Record) error {
			if r.Offset == 50 {
				attempts = r.Attempt
				return errBoom
			}
			return nil
		})
		s.trade(100, 10*time.Second)
		s.wantDead(func(offset int64) bool { return offset == 50 })
		if attempts != 6 || s.Stats().DeadLettered != 1 {
			t.Errorf("dead-lettered after %d attempts", attempts)
		}
	})
}

func TestHeldRecords(t *testing.T) {
	longWhile := time.Hour
	if testing.Short() {
		longWhile = 5 * time.Minute // Every tick of it is slow under the race detector.
	}
	failing := func(err error) func(context.Context, *headway.Record) error {
		return func(context.Context, *headway.Record) error { return err }
	}
	bad := failing(headway.Permanent(errBoom))
	bubble(t, "a bad deploy stops at the bucket, which refills and can be raised", func(t *testing.T) {
		r := start(t, headway.Config{}, bad)
		r.send(0, distinctKeys(300)...)
		pass(time.Second)
		r.wantProblem("too many records")
		counts := []int{len(r.deadLetters())}
		pass(2 * time.Minute)
		counts = append(counts, len(r.deadLetters()))
		if err := r.SetDeadLetterPolicy(headway.DeadLetterPolicy{Burst: 1000}); err != nil {
			t.Fatal(err)
		}
		pass(time.Second)
		counts = append(counts, len(r.deadLetters()))
		if !slices.Equal(counts, []int{100, 102, 300}) || r.Stats().Failed != 300+200 {
			t.Errorf("dead letters: %v; stats %+v", counts, r.Stats())
		}
		r.wantProgress(0, "{300 []}")
	})
	bubble(t, "without a destination", func(t *testing.T) {
		r := start(t, headway.Config{}, bad)
		r.engine.SetOutbox(r, false)
		r.send(0, "a", "a")
		pass(longWhile)
		r.wantProgress(0, "{0 []}")
		r.wantProblem("DeadLetterTopic")
		if s := r.Stats(); s.Held != 1 || s.Failed != 1 {
			t.Errorf("stats = %+v", s)
		}
	})
	bubble(t, "until the write is acknowledged, with its key locked", func(t *testing.T) {
		r := start(t, headway.Config{}, bad)
		r.refuse(errBoom)
		r.send(0, "a", "a")
		pass(longWhile)
		r.wantProgress(0, "{0 []}")
		r.wantProblem("cannot be set aside: boom")
		failed := r.Stats().Failed
		r.refuse(nil)
		pass(6 * time.Second)
		r.wantProgress(0, "{2 []}")
		r.wantProblem("")
		if failed != 1 {
			t.Errorf("%d calls while the write failed", failed)
		}
	})
	bubble(t, "on a quiet topic, unless told to give up", func(t *testing.T) {
		r := start(t, headway.Config{}, failing(errBoom))
		r.send(0, "a")
		pass(longWhile)
		r.wantProgress(0, "{0 []}")
		r.wantProblem("no other record succeeds")
		if err := r.SetDeadLetterPolicy(headway.DeadLetterPolicy{GiveUpAfter: time.Minute}); err != nil {
			t.Fatal(err)
		}
		pass(time.Minute)
		r.wantProgress(0, "{1 []}")
	})
	bubble(t, "an error at shutdown dead-letters nothing", func(t *testing.T) {
		r := start(t, headway.Config{}, func(context.Context, *headway.Record) error {
			time.Sleep(time.Second)
			return headway.Permanent(errBoom)
		})
		r.send(0, "a")
		r.stop()
		if len(r.deadLetters()) > 0 || r.final[0].Commit != 0 {
			t.Errorf("dead letters %v, final %v", r.deadLetters(), r.final)
		}
	})
}

func TestProbesRotatePastBadRecords(t *testing.T) {
	bubble(t, "when the oldest ones never succeed", func(t *testing.T) {
		s := openShop(t, fixed(4), 0, false, func(s *shop, r *headway.Record) error {
			if r.Offset < 12 || s.during(0, 30*time.Second) {
				return errBoom
			}
			return nil
		})
		s.trade(200, 100*time.Millisecond)
		pass(time.Minute)
		s.wantProgress(0, "{0 [{12 20}]}")
	})
}

func TestBadRecordsCannotKeepTheBreakerFromClosing(t *testing.T) {
	bubble(t, "by failing again before any other record starts", func(t *testing.T) {
		config := fixed(1)
		config.Retry.MaxBackoff = 200 * time.Millisecond // So that they are all due when a probe succeeds.
		s := openShop(t, config, 0, false, func(_ *shop, r *headway.Record) error {
			if r.Offset < 40 {
				return errBoom
			}
			return nil
		})
		s.trade(20_000, 100*time.Millisecond)
		pass(2 * time.Minute)
		if handled := s.Stats().Handled; handled != 1960 {
			t.Errorf("%d handled", handled)
		}
	})
}

func TestWaits(t *testing.T) {
	bubble(t, "RetryAfter", func(t *testing.T) {
		var calls journal
		r := start(t, headway.Config{}, func(_ context.Context, r *headway.Record) error {
			calls.add("%d", r.Attempt)
			return headway.RetryAfter(nil, time.Minute)
		})
		r.send(0, "a")
		pass(59 * time.Second)
		calls.want(t, "1")
		pass(8 * time.Second)
		calls.want(t, "1 2")
	})
	bubble(t, "Timeout", func(t *testing.T) {
		r := start(t, headway.Config{Timeout: time.Second}, func(ctx context.Context, r *headway.Record) error {
			if r.Attempt == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		r.send(0, "a")
		pass(time.Second)
		r.wantProgress(0, "{0 []}")
		pass(time.Second)
		r.wantProgress(0, "{1 []}")
	})
	bubble(t, "a rate limit, changed while running", func(t *testing.T) {
		r := start(t, headway.Config{RateLimit: 100}, sleeper(0))
		r.send(0, distinctKeys(20_000)...)
		for _, rate := range []float64{100, 5000, 0.5} {
			if err := r.SetRateLimit(rate); err != nil {
				t.Fatal(err)
			}
			before := r.Stats().Handled
			pass(2 * time.Second)
			if s := r.Stats(); float64(s.Handled-before) < 2*rate*0.98-1 || float64(s.Handled-before) > 2*rate*1.02+1 ||
				s.Limit != headway.LimitRate {
				t.Errorf("%d records in 2 s at %v a second, limited by %s", s.Handled-before, rate, s.Limit)
			}
		}
		if r.SetRateLimit(-1) == nil || r.SetRateLimit(0) != nil {
			t.Error("want only the negative limit refused")
		}
		pass(time.Second)
		r.wantProgress(0, "{20000 []}")
	})
}

// skipIfShort spares the race detector long runs along paths that shorter tests also take.
func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("a long simulation")
	}
}
