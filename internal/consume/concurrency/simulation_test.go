// The race detector would only slow the simulation down: it has no goroutines.

//go:build !race

package concurrency

import (
	"flag"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

var (
	wide  = flag.Bool("wide", false, "also simulate other service times, sizes and distributions")
	seeds = flag.Uint64("seeds", 5, "run each scenario this many times")
)

const ms = time.Millisecond

// figures describe a run. As a target, a zero field asks for nothing.
type figures struct {
	share, latency, refused, fairness float64
	reached                           time.Duration
}

type scenario struct {
	name   string
	world  world
	target figures
}

// kinds builds the main scenarios. The run's length follows the service time, so that each sees enough calls.
func kinds(service time.Duration, slots int) []scenario {
	phase := max(1000*service, 5*time.Second)
	name := func(format string, args ...any) string {
		return fmt.Sprintf(format, args...) + fmt.Sprint(", ", service)
	}
	shared := figures{share: 0.90, latency: 2, fairness: 0.4}
	return []scenario{
		{
			name("%d slots, then %d, then %[1]d", slots, slots/4),
			world{service: service, slots: []int{slots, slots / 4, slots}, phase: phase, most: 256},
			figures{share: 0.95, latency: 1.5, reached: max(5*time.Second, 100*service)},
		},
		{
			name("collapses above %d", 2*slots),
			world{service: service, slots: []int{2 * slots}, collapses: true, phase: 2 * phase, most: 1024},
			figures{share: 0.85},
		},
		{
			name("refuses above %d", slots),
			world{service: service, slots: []int{slots}, refuses: true, phase: 2 * phase, most: 256},
			figures{share: 0.90, refused: 0.05},
		},
		{
			name("four share %d, %d, %[1]d", slots, slots/4),
			world{service: service, slots: []int{slots, slots / 4, slots}, phase: phase, most: 256, consumers: 4},
			shared,
		},
		{
			name("four join %d one by one", slots),
			world{service: service, slots: []int{slots}, phase: 3 * phase, most: 256, consumers: 4, stagger: phase / 10},
			shared,
		},
	}
}

func scenarios() []scenario {
	all := append(kinds(20*ms, 32),
		scenario{
			"512 slots, 50ms",
			world{service: 50 * ms, slots: []int{512}, phase: 60 * time.Second, most: 1024},
			figures{share: 0.95, reached: 10 * time.Second},
		},
		scenario{
			"no limit, 10ms",
			world{service: 10 * ms, slots: []int{256}, phase: 3 * time.Second, most: 256},
			figures{reached: time.Second},
		},
		scenario{
			"8 keys, 10ms",
			world{service: 10 * ms, slots: []int{256}, phase: 20 * time.Second, most: 256, keys: 8},
			figures{share: 0.90},
		},
		scenario{
			"40 keys, 10ms",
			world{service: 10 * ms, slots: []int{256}, phase: 10 * time.Second, most: 256, keys: 40},
			figures{share: 0.90},
		},
		scenario{
			"no limit, 20ms, then 60ms",
			world{service: 20 * ms, slots: []int{64, 64}, slowdown: 3, phase: 20 * time.Second, most: 64},
			figures{share: 0.90},
		},
		scenario{
			"32 slots, a third ignored, 20ms",
			world{service: 20 * ms, slots: []int{32}, ignored: 1.0 / 3, phase: 30 * time.Second, most: 256},
			figures{share: 0.90, latency: 2},
		},
		scenario{
			"32 slots, 5% always refused, 20ms",
			world{service: 20 * ms, slots: []int{32}, flaky: 0.05, phase: 40 * time.Second, most: 256},
			figures{share: 0.85},
		},
		scenario{
			"16 row locks, steady 20ms",
			world{service: 20 * ms, draw: steady, slots: []int{1}, rows: 16, phase: 40 * time.Second, most: 256},
			figures{share: 0.75},
		},
		scenario{"16 row locks, 20ms", world{service: 20 * ms, slots: []int{1}, rows: 16, phase: 40 * time.Second, most: 256}, figures{}},
	)
	if !*wide {
		return all
	}
	for _, more := range [][]scenario{kinds(ms, 32), kinds(50*ms, 32), kinds(2*time.Second, 32), kinds(20*ms, 16), kinds(20*ms, 100)} {
		all = append(all, more...)
	}
	for _, s := range kinds(20*ms, 32) {
		heavier, even := s, s
		heavier.name, heavier.world.draw = s.name+", Pareto", pareto
		even.name, even.world.draw = s.name+", steady", steady
		all = append(all, heavier, even)
	}
	return all
}

func (s *simulation) figures(best float64) figures {
	return figures{
		share:    float64(s.succeeded) / best,
		latency:  float64(s.latency) / float64(s.succeeded) / float64(s.service),
		refused:  float64(s.refused) / float64(s.refused+s.succeeded),
		fairness: s.leastShare(),
		reached:  s.reached(),
	}
}

func (f figures) meet(target figures) bool {
	return f.share >= target.share && f.fairness >= target.fairness &&
		(target.latency == 0 || f.latency <= target.latency) &&
		(target.refused == 0 || f.refused <= target.refused) &&
		(target.reached == 0 || f.reached <= target.reached)
}

func (f figures) worse(g figures) figures {
	return figures{
		share: min(f.share, g.share), fairness: min(f.fairness, g.fairness),
		latency: max(f.latency, g.latency), refused: max(f.refused, g.refused), reached: max(f.reached, g.reached),
	}
}

func (f figures) String() string {
	return fmt.Sprintf("%.3f | %.2f | %.1f%% | %v | %.2f", f.share, f.latency, 100*f.refused, f.reached, f.fairness)
}

func TestSimulation(t *testing.T) {
	var table strings.Builder
	table.WriteString("\n| Dependency | Share of the best fixed limit | Latency | Refused | Reached | Least share |\n")
	for _, sc := range scenarios() {
		t.Run(sc.name, func(t *testing.T) {
			best, worst := sc.world.bestFixed(), figures{share: math.Inf(1), fairness: 1}
			for seed := range *seeds {
				got := sc.world.run(seed, 0).figures(best)
				if !got.meet(sc.target) {
					t.Errorf("seed %d: got %v, want %v", seed, got, sc.target)
				}
				worst = worst.worse(got)
			}
			fmt.Fprintf(&table, "| %s | %v |\n", sc.name, worst)
		})
	}
	t.Log(table.String())
}
