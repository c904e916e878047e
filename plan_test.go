package headway_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/plan"
)

// The worst case that a plan allows for: the peak, with the spare replica gone.
func TestAConsumerConfiguredFromAPlanCarriesItsLoad(t *testing.T) {
	skipIfShort(t)
	const seed, seconds = 1, 60
	load := plan.Load{
		PerSecond: 400, Peak: 2.5, HandlerTime: 100 * time.Millisecond, CPUTime: 100 * time.Microsecond, RecordBytes: 100,
		HottestKey: 0.004,
		Objective:  5 * time.Second, Retention: time.Hour, Utilization: 0.8, Cores: 1, CallsPerReplica: 256,
	}
	p, err := plan.For(load)
	if err != nil || p.Replicas != 2 {
		t.Fatalf("%+v, %v", p, err)
	}
	for name, concurrency := range map[string]int{"as planned": p.MaxConcurrency, "but not with 70% of it": p.MaxConcurrency * 7 / 10} {
		bubble(t, name, func(t *testing.T) {
			config := headway.Config{MaxConcurrency: concurrency, MaxBufferBytes: p.MaxBufferBytes}
			r := start(t, config, func(_ context.Context, r *headway.Record) error {
				own := rand.New(rand.NewPCG(uint64(r.Partition), uint64(r.Offset)))
				time.Sleep(time.Duration(float64(load.HandlerTime) * math.Exp(own.NormFloat64()/2-0.125)))
				return nil
			})
			random, longest := rand.New(rand.NewPCG(seed, seed)), 0
			for range seconds * 100 {
				for range int(load.PerSecond*load.Peak) / 100 {
					key := 1 + random.IntN(100_000)
					if random.Float64() < load.HottestKey {
						key = 0
					}
					r.send(int32(key%p.Partitions), strconv.Itoa(key))
				}
				pass(10 * time.Millisecond)
				longest = max(longest, r.Stats().BufferedRecords)
			}
			wait := time.Duration(float64(longest) / (load.PerSecond * load.Peak) * float64(time.Second))
			t.Logf("seed %d: %d handled, and the backlog reached %v of input", seed, r.Stats().Handled, wait)
			if carried := wait < load.Objective; carried != (concurrency == p.MaxConcurrency) {
				t.Errorf("seed %d: with %d calls the backlog reached %v of input", seed, concurrency, wait)
			}
		})
	}
}
