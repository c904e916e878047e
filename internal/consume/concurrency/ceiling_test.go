//go:build !race

package concurrency

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const timeout = 30 * time.Second

// lengths gives the time that a dependency spends on its nth call.
type lengths func(random *rand.Rand, n int) time.Duration

func uneven(median time.Duration, sigma float64) lengths {
	return func(random *rand.Rand, _ int) time.Duration {
		return min(timeout/3, time.Duration(float64(median)*math.Exp(sigma*random.NormFloat64())))
	}
}

func partlyQuick(share float64, slow time.Duration) lengths {
	return func(random *rand.Rand, _ int) time.Duration {
		if random.Float64() < share {
			return 5 * ms
		}
		return slow
	}
}

func changing(after int, first, then time.Duration) lengths {
	return func(_ *rand.Rand, n int) time.Duration {
		if n < after {
			return first
		}
		return then
	}
}

// queue runs a backlog through a dependency that takes calls into its slots in order.
// It returns how many outlasted the timeout, and how long they all took.
func queue(seed uint64, slots, calls int, length lengths) (late int, took time.Duration) {
	c, random := New(1, 256, timeout, time.Unix(0, 0)), rand.New(rand.NewPCG(seed, 1))
	freeAt := make([]time.Duration, slots)
	var running []Call
	var now, tickAt time.Duration
	for started := 0; started < calls || len(running) > 0; {
		for ; started < calls && len(running) < c.Limit(); started++ {
			slot := slices.Index(freeAt, slices.Min(freeAt))
			freeAt[slot] = max(freeAt[slot], now) + length(random, started)
			running = append(running, Call{Start: now, End: freeAt[slot], Records: 1})
			slices.SortStableFunc(running, func(a, b Call) int { return int(a.End - b.End) })
		}
		call := running[0]
		if tickAt < call.End {
			now, tickAt = tickAt, tickAt+tick
			c.Tick(now, len(running), started < calls)
			continue
		}
		now = call.End
		call.Running = len(running)
		call.Waiting = started < calls
		running = running[1:]
		c.Ended(call)
		if call.End-call.Start > timeout {
			late++
		}
	}
	return late, now
}

func TestUnevenCallsInOneQueueDoNotTimeOut(t *testing.T) {
	for name, length := range map[string]lengths{
		"around 500 ms":          uneven(500*ms, 0.5),
		"around 2 s":             uneven(2*time.Second, 0.5),
		"around 6 s":             uneven(6*time.Second, 0.3),
		"widely around 4 s":      uneven(4*time.Second, 1),
		"8 s, the first quick":   changing(1, 5*ms, 8*time.Second),
		"8 s, the first 8 quick": changing(8, 5*ms, 8*time.Second),
		"500 ms, and then 2 s":   changing(100, 500*ms, 2*time.Second),
		"2 s, half quick":        partlyQuick(0.5, 2*time.Second),
		"10 s, half quick":       partlyQuick(0.5, timeout/3),
		"8 s, a fifth quick":     partlyQuick(0.2, 8*time.Second),
		"2 s, most quick":        partlyQuick(0.9, 2*time.Second),
	} {
		for seed := range max(*seeds, 20) {
			if late, _ := queue(seed, 1, 300, length); late > 0 {
				t.Errorf("%s, seed %d: %d calls timed out", name, seed, late)
			}
		}
	}
}

func TestParallelCallsRiseAboveTheCeiling(t *testing.T) {
	coldStart := func(random *rand.Rand, n int) time.Duration {
		if n == 0 {
			return 3 * time.Second
		}
		return uneven(200*ms, 0.5)(random, n)
	}
	for name, c := range map[string]struct {
		length lengths
		within time.Duration
	}{
		"around 20 ms":       {uneven(20*ms, 0.5), 2 * time.Second},
		"around 200 ms":      {uneven(200*ms, 0.5), 15 * time.Second},
		"after a slow start": {coldStart, 30 * time.Second},
		"around 2 s":         {uneven(2*time.Second, 0.5), 2 * time.Minute},
		"8 s, half quick":    {partlyQuick(0.5, 8*time.Second), 4 * time.Minute},
	} {
		for seed := range max(*seeds, 20) {
			if _, took := queue(seed, 256, 1500, c.length); took > c.within {
				t.Errorf("%s, seed %d: 1,500 calls took %s", name, seed, took)
			}
		}
	}
}
