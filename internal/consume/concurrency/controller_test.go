// The race detector would only slow the simulation down: it has no goroutines.

//go:build !race

package concurrency

import (
	"testing"
	"time"
)

func eachSeed(t *testing.T, w world, check func(t *testing.T, seed uint64, s *simulation)) {
	t.Helper()
	for seed := range *seeds {
		check(t, seed, w.run(seed, 0))
	}
}

func TestSpeedReturnsAfterAnOutage(t *testing.T) {
	w := world{service: 50 * ms, slots: []int{100, 100, 100}, phase: 5 * time.Second, most: 256, outage: true}
	eachSeed(t, w, func(t *testing.T, seed uint64, s *simulation) {
		if s.refused == 0 || s.reached() > 3*time.Second {
			t.Errorf("seed %d: %d calls refused, and full speed %v after the outage", seed, s.refused, s.reached())
		}
	})
}

func TestHungCallsLeaveRoomForTheRest(t *testing.T) {
	w := world{service: 20 * ms, slots: []int{32}, phase: 20 * time.Second, most: 256}
	best := w.bestFixed()
	w.hung = 100
	eachSeed(t, w, func(t *testing.T, seed uint64, s *simulation) {
		if got := s.figures(best); !got.meet(figures{share: 0.75, latency: 1.5, reached: 3 * time.Second}) {
			t.Errorf("seed %d: got %v", seed, got)
		}
	})
}

func TestLimitComesDownAfterASilenceWasACollapse(t *testing.T) {
	w := world{service: 500 * ms, slots: []int{32}, collapses: true, phase: 20 * time.Minute, most: 256}
	eachSeed(t, w, func(t *testing.T, seed uint64, s *simulation) {
		if limit := s.members[0].Limit(); limit > 48 {
			t.Errorf("seed %d: the limit is still %d", seed, limit)
		}
	})
}

func TestUnusedLimitStays(t *testing.T) {
	w := world{service: 10 * ms, slots: []int{256}, phase: 10 * time.Second, most: 256, keys: 8}
	eachSeed(t, w, func(t *testing.T, seed uint64, s *simulation) {
		c := s.members[0]
		if c.Limit() != firstLimit || c.BestLatency() < 5*ms || c.BestLatency() > 20*ms {
			t.Errorf("seed %d: limit %d, best latency %v", seed, c.Limit(), c.BestLatency())
		}
	})
}

func TestBoundIsSteady(t *testing.T) {
	for want, w := range map[Bound]world{
		Unused:     {slots: []int{64}, keys: 8},
		Saturation: {slots: []int{16}},
		Overload:   {slots: []int{16}, refuses: true},
		Maximum:    {slots: []int{64}},
	} {
		w.service = 20 * ms
		w.phase = 20 * time.Second
		w.most = 32
		eachSeed(t, w, func(t *testing.T, seed uint64, s *simulation) {
			if 10*s.bounds[want] < 8*len(s.busy) {
				t.Errorf("seed %d: want bound %d at most ticks, got %v", seed, want, s.bounds)
			}
		})
	}
}

func TestLimitKeepsToItsBounds(t *testing.T) {
	for _, bounds := range [][2]int{{1, 1}, {5, 5}, {2, 4}, {40, 50}} {
		c := New(bounds[0], bounds[1], 0, time.Time{})
		var now time.Duration
		for step := range 400 {
			now += tick
			// Each outcome has a turn, and so does silence.
			for i := 0; i < 30 && step%100 < 75; i++ {
				c.Ended(Call{Start: now - ms, End: now, Outcome: Outcome(step % 100 / 25), Running: c.Limit(), Waiting: true})
			}
			c.Tick(now, c.Limit(), true)
			if c.Limit() < bounds[0] || c.Limit() > bounds[1] {
				t.Fatalf("limit %d at step %d, outside %v", c.Limit(), step, bounds)
			}
		}
	}
}

func BenchmarkEnded(b *testing.B) {
	c := New(1, 256, 0, time.Now())
	b.ReportAllocs()
	for now := time.Duration(0); b.Loop(); now++ {
		c.Ended(Call{Start: now, End: now + 100, Records: 1, Running: 1})
	}
}
