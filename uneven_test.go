package headway_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/headway/headway"
)

func TestUnevenSlowCallsInOneQueueDoNotTimeOut(t *testing.T) {
	const timeout, records = 30 * time.Second, 40
	for seed := range uint64(12) {
		bubble(t, fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, turn := rand.New(rand.NewPCG(seed, 0)), make(chan struct{}, 1)
			var longest time.Duration
			r := start(t, headway.Config{Timeout: timeout}, func(context.Context, *headway.Record) error {
				began := time.Now()
				turn <- struct{}{}
				time.Sleep(time.Duration(float64(timeout/3) * (1 - 0.3*random.Float64())))
				longest = max(longest, time.Since(began))
				<-turn
				return nil
			})
			r.send(0, distinctKeys(records)...)
			pass(records * timeout / 3)
			r.wantProgress(0, fmt.Sprintf("{%d []}", records))
			if longest >= timeout {
				t.Errorf("a call took %s", longest)
			}
		})
	}
}
