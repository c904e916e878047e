// The race detector would only slow the simulation down: it has no goroutines.

//go:build !race

package concurrency

import (
	"math"
	"testing"
	"time"
)

const us = time.Microsecond

func TestSimulationOfDatabases(t *testing.T) {
	single := database{cores: 2, rows: 16, rowsPerCall: 1, work: 60 * us, crowding: 0.01, flush: 400 * us, length: 6 * time.Second}
	noisy, shared, timed := single, single, single
	noisy.neighbour = 30 * ms
	shared.consumers, shared.length = 4, 20*time.Second
	timed.timeout = 10 * time.Second
	slowing := single
	slowing.later, slowing.length = func(d *database) { d.work, d.flush = 4*d.work, 4*d.flush }, 20*time.Second
	for _, c := range []struct {
		name string
		database
		share float64
	}{
		{"16 rows, group commit, 2 cores", single, 0.9},
		{"the same, other work on the cores", noisy, 0.9},
		{"the same, four consumers", shared, 0.9},
		{"the same, with a timeout", timed, 0.9},
		{"the same, turning four times as slow", slowing, 0.9},
		{
			"batches that convoy",
			database{cores: 2, rows: 16, rowsPerCall: 8, work: 60 * us, crowding: 0.05, flush: 100 * us, length: 6 * time.Second}, 0.9,
		},
		{
			"batches that lock two rows of four",
			database{cores: 1, rows: 4, rowsPerCall: 2, work: 200 * us, crowding: 0.04, flush: 100 * us, length: 6 * time.Second}, 0.9,
		},
		{
			"64 rows, 16 cores, a flush of 5 ms",
			database{cores: 16, rows: 64, rowsPerCall: 2, work: ms, crowding: 0.02, flush: 5 * ms, length: time.Minute}, 0.9,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			best, at := c.bestFixed()
			worst, latency := math.Inf(1), 0.0
			for seed := range *seeds {
				s := c.run(seed, 0)
				share := float64(s.succeeded) / float64(best.succeeded)
				if share < c.share {
					t.Errorf("seed %d: got %.3f of the best fixed limit, want %.2f", seed, share, c.share)
				}
				worst = min(worst, share)
				latency = max(latency, float64(s.latency)/float64(best.latency)/share)
			}
			t.Logf("| %s | %.3f | %.2f | %d |", c.name, worst, latency, at)
		})
	}
}

func TestSimulationOfRowLocks(t *testing.T) {
	w := world{service: 20 * ms, draw: steady, slots: []int{1}, rows: 16, phase: 40 * time.Second, most: 256}
	best := w.bestFixed()
	eachSeed(t, w, func(t *testing.T, seed uint64, s *simulation) {
		if got := s.figures(best); !got.meet(figures{share: 0.85}) {
			t.Errorf("seed %d: got %v", seed, got)
		}
	})
}

// climbed returns a controller in the middle of a climb, and its time.
func climbed(t *testing.T) (*Controller, time.Duration) {
	t.Helper()
	s := world{service: 20 * ms, draw: steady, slots: []int{1}, rows: 16, phase: 10 * time.Second, most: 256}.run(0, 0)
	c := s.members[0].Controller
	if !c.climbing() {
		t.Fatal("row locks started no climb")
	}
	return c, s.now
}

func TestRefusalsEndAClimb(t *testing.T) {
	c, now := climbed(t)
	for range 2 * refusalBurst {
		c.Ended(Call{Start: now, End: now + ms, Outcome: Overloaded, Running: 9, Waiting: true})
	}
	c.Ended(Call{Start: now, End: now + 20*ms, Records: 1, Running: 8, Waiting: true})
	if c.climb.active() || c.Limit() != 8 || c.Bound() != Overload {
		t.Errorf("climbing %v, limit %d, bound %d", c.climb.active(), c.Limit(), c.Bound())
	}
}

func TestClimbComesBackGraduallyAfterAnOutage(t *testing.T) {
	c, now := climbed(t)
	for running := c.Limit(); running > 1; running-- {
		c.Ended(Call{Start: now, End: now + ms, Outcome: Overloaded, Running: running, Waiting: true})
	}
	now += time.Second
	c.Interrupt(now)
	c.Ended(Call{Start: now, End: now + 20*ms, Records: 1, Running: 1, Waiting: true})
	if c.Limit() != 2 {
		t.Errorf("the limit is %d after one success, want 2", c.Limit())
	}
}

func TestClimbDoesNotAllocate(t *testing.T) {
	c, now := climbed(t)
	allocations := testing.AllocsPerRun(1, func() {
		for range 10_000 {
			now += ms
			c.Ended(Call{Start: now - time.Duration(c.Limit())*ms, End: now, Records: 1, Running: c.Limit(), Waiting: true})
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
