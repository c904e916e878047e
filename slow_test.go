package headway_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway"
)

// serial is a dependency that does one call at a time.
func serial(each time.Duration, longest *time.Duration) func(context.Context, *headway.Record) error {
	turn := make(chan struct{}, 1)
	return func(context.Context, *headway.Record) error {
		began := time.Now()
		turn <- struct{}{}
		time.Sleep(each)
		*longest = max(*longest, time.Since(began))
		<-turn
		return nil
	}
}

func TestSlowCallsAreNotHungCalls(t *testing.T) {
	skipIfShort(t)
	const timeout = 30 * time.Second
	for _, each := range []time.Duration{100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second, 8 * time.Second, timeout / 3} {
		bubble(t, fmt.Sprint("one at a time, ", each), func(t *testing.T) {
			var longest time.Duration
			r := start(t, headway.Config{Timeout: timeout}, serial(each, &longest))
			r.send(0, distinctKeys(300)...)
			pass(150 * each)
			limit := r.Stats().Limit
			pass(151 * each)
			r.wantProgress(0, "{300 []}")
			if longest > timeout*2/3 || limit == headway.LimitMaxConcurrency {
				t.Errorf("a call took %s, and the limit was %s", longest, limit)
			}
		})
	}
	bubble(t, "one at a time, with no timeout", func(t *testing.T) {
		var longest time.Duration
		r := start(t, headway.Config{}, serial(500*time.Millisecond, &longest))
		r.send(0, distinctKeys(1000)...)
		most := 0
		for range 501 {
			pass(time.Second)
			most = max(most, r.Stats().Running)
		}
		r.wantProgress(0, "{1000 []}")
		if most > 32 {
			t.Errorf("%d calls ran at once", most)
		}
	})
	for name, config := range map[string]headway.Config{"with a timeout": {Timeout: timeout}, "with none": {}} {
		for _, each := range []time.Duration{time.Second, 8 * time.Second, 25 * time.Second} {
			bubble(t, fmt.Sprint("any number at a time, ", each, ", ", name), func(t *testing.T) {
				r := start(t, config, sleeper(each))
				r.send(0, distinctKeys(10_000)...)
				pass(20 * each)
				if limit := r.Stats().Concurrency; limit != 256 {
					t.Errorf("the limit is %d after 20 rounds", limit)
				}
			})
		}
	}
}

func TestAServiceWithOneQueueAndUnevenCallsMeetsNoTimeout(t *testing.T) {
	const timeout, records, quick = 30 * time.Second, 60, 5 * time.Millisecond
	for name, length := range map[string]func(random *rand.Rand, n int) time.Duration{
		"the first is quick": func(_ *rand.Rand, n int) time.Duration { return quick + time.Duration(min(n, 1))*8*time.Second },
		"half are quick": func(random *rand.Rand, _ int) time.Duration {
			return quick + time.Duration(random.IntN(2))*8*time.Second
		},
		"log-normal": func(random *rand.Rand, _ int) time.Duration {
			return min(timeout/3, time.Duration(float64(6*time.Second)*math.Exp(0.3*random.NormFloat64())))
		},
	} {
		for seed := range uint64(4) {
			bubble(t, fmt.Sprint(name, ", seed ", seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 0))
				turn := make(chan struct{}, 1)
				n := 0
				r := start(t, headway.Config{Timeout: timeout}, func(ctx context.Context, r *headway.Record) error {
					turn <- struct{}{}
					time.Sleep(length(random, n))
					n++
					<-turn
					if ctx.Err() != nil {
						t.Errorf("offset %d timed out", r.Offset)
					}
					return nil
				})
				r.send(0, distinctKeys(records)...)
				pass(records * timeout / 3)
				r.wantProgress(0, fmt.Sprintf("{%d []}", records))
			})
		}
	}
}

func TestSlowFailuresAtTheStartDoNotHoldTheLimitDown(t *testing.T) {
	for name, c := range map[string]struct {
		first int
		share float64
		after time.Duration
	}{
		"four hang":                        {first: 4, after: time.Hour},
		"40% fail after 5 s":               {share: 0.4, after: 5 * time.Second},
		"the first and 40% fail after 5 s": {first: 1, share: 0.4, after: 5 * time.Second},
		"the first and 40% after 20 s":     {first: 1, share: 0.4, after: 20 * time.Second},
		"two and 10% fail after 10 s":      {first: 2, share: 0.1, after: 10 * time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			var handled atomic.Int64
			r := start(t, headway.Config{Timeout: 30 * time.Second}, func(ctx context.Context, r *headway.Record) error {
				if r.Key[0] != '!' {
					time.Sleep(20 * time.Millisecond)
					handled.Add(1)
					return nil
				}
				select {
				case <-time.After(c.after):
				case <-ctx.Done():
				}
				return headway.Unavailable(errBoom)
			})
			var sent, healthy int
			for second := range 60 {
				for range 10 {
					key := fmt.Sprint(sent)
					if sent < c.first || byChance(c.share)(sent) {
						key = "!" + key
					} else {
						healthy++
					}
					sent++
					r.send(0, key)
					pass(100 * time.Millisecond)
				}
				if done := int(handled.Load()); second >= 20 && done < healthy*95/100 {
					t.Fatalf("after %d s, %d of %d healthy records were handled; limit %d", second+1, done, healthy, r.Stats().Concurrency)
				}
			}
		})
	}
}
