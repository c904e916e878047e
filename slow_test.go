package headway_test

import (
	"context"
	"fmt"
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
		if r.wantProgress(0, "{1000 []}"); most > 32 {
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
