package plan_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/plan"
	"github.com/headway/headway/kafka"
)

var usual = plan.Load{
	PerSecond: 5000, Peak: 3, HandlerTime: 20 * time.Millisecond, CPUTime: 100 * time.Microsecond, RecordBytes: 1000,
	Objective: time.Minute, Retention: 168 * time.Hour, Utilization: 0.8, Cores: 1, CallsPerReplica: 256,
}

func TestAPlanWorkedByHand(t *testing.T) {
	// 15,000/s × 20 ms is 300 calls, or 375 at 80%: two replicas and a spare, of which the busier holds 5 partitions of 9.
	load := usual
	load.RetentionBytes = 1e9
	p, err := plan.For(load)
	got := fmt.Sprint(p.Replicas, p.Partitions, p.MaxConcurrency, p.PlainPartitions.Or(0), p.MaxBufferBytes>>20, p.SessionTimeoutSeconds,
		math.Round(p.OutageSeconds), p.CatchUpRatio.Or(0))
	if want := "3 9 209 375 32 20 600 0.2"; got != want || err != nil || !p.Feasible || len(p.Warnings) > 0 {
		t.Errorf("got %s, want %s: %+v, %v", got, want, p, err)
	}
}

func TestALoadThatCannotBeCarriedIsSaidToBe(t *testing.T) {
	hot, slow := usual, usual
	hot.HottestKey, slow.HandlerTime = 0.01, 2*time.Minute
	for want, load := range map[string]plan.Load{"gets 150/s, and in order it can take only 50/s": hot, "longer than the objective": slow} {
		if p, _ := plan.For(load); p.Feasible || !strings.Contains(fmt.Sprint(p.Warnings), want) {
			t.Errorf("feasible %v, with %q; want %q", p.Feasible, p.Warnings, want)
		}
	}
}

func TestTheRuntimeAcceptsEveryPlan(t *testing.T) {
	const seed = 1
	random := rand.New(rand.NewPCG(seed, seed))
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	seconds := func(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
	for range 300 {
		load := usual
		load.PerSecond, load.RecordBytes, load.HottestKey = between(0.001, 1e6), int64(between(1, 1e8)), between(1e-9, 1)
		load.HandlerTime, load.Objective = seconds(between(1e-5, 3600)), seconds(between(0.1, 1e5))
		p, err := plan.For(load)
		if err != nil {
			continue
		}
		_, err = headway.New(kafka.Source{
			Brokers: []string{"localhost:9092"}, Group: "g", Topics: []string{"t"},
			SessionTimeout: seconds(p.SessionTimeoutSeconds), HeartbeatInterval: seconds(p.HeartbeatIntervalSeconds),
			MaxFetchBytes: int32(p.MaxFetchBytes), MaxPartitionFetchBytes: int32(p.MaxPartitionFetchBytes),
		}, func(context.Context, *headway.Record) error { return nil },
			headway.Config{
				MaxConcurrency: p.MaxConcurrency, MaxBufferBytes: p.MaxBufferBytes, DrainTimeout: seconds(p.DrainTimeoutSeconds),
			})
		if _, unwritable := json.Marshal(p); err != nil || unwritable != nil {
			t.Fatalf("seed %d: %+v: %v, %v", seed, load, err, unwritable)
		}
	}
}
