//go:build !race

package assess_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/assess"
)

var saleSeeds = flag.Int("sale.seeds", 1, "how many flash sales to simulate for each rule")

// The sale, in seconds and records. Input triples for the middle two of four hours.
const (
	saleBegins                   = 3600
	saleEnds                     = 3 * 3600
	saleOver                     = 4 * 3600
	salePartitions, saleReplicas = 48, 8
	saleInput, saleCapacity      = 3000, 500
)

// A rule gives an autoscaler its metric, as a multiple of the target. It is
// asked every 5 s, and is unknown on an error.
type rule func(w *world) (replicas float64, known bool)

// lagRule is KEDA's Kafka scaler: total lag over a threshold, capped by the partitions.
func lagRule(threshold float64) rule {
	return func(w *world) (float64, bool) {
		var lag int64
		for _, log := range w.logs {
			lag += log.end - log.committed
		}
		return min(float64(lag)/threshold, float64(len(w.logs))), true
	}
}

// adviceRule is a monitor that starts with the simulation. Its window is to its
// objective as the defaults are.
func adviceRule(objective time.Duration) rule {
	assessor := assess.New(assess.Settings{Objective: objective, Window: objective * 2 / 5})
	var replicas int
	var known bool
	return func(w *world) (float64, bool) {
		if int(w.now)%10 == 0 {
			replicas, known = assessor.Assess(w.look(w.now == 0)).Groups[0].Scale.Replicas.Get()
		}
		return float64(replicas), known
	}
}

// hpa is Kubernetes' autoscaler with its default behaviour, synced every 15 s.
type hpa struct {
	replicas int
	// recent are the recommendations of the stabilisation window.
	recent []int
}

func (h *hpa) sync(metric float64) {
	const tolerance, stabilisation = 0.1, 300 / 15
	wanted := h.replicas
	if math.Abs(metric/float64(h.replicas)-1) > tolerance {
		wanted = max(1, int(math.Ceil(metric)))
	}
	h.recent = append(h.recent[max(0, len(h.recent)-stabilisation):], wanted)
	if wanted > h.replicas {
		h.replicas = min(wanted, max(2*h.replicas, h.replicas+4))
	} else {
		h.replicas = min(h.replicas, slices.Max(h.recent))
	}
}

// A sale is the circumstances of one simulation.
type sale struct {
	objective time.Duration
	// factor multiplies the input during the sale.
	factor float64
	// stuck blocks a partition when the sale begins.
	stuck bool
	// database, if set, is the most that all replicas together can handle.
	database float64
}

// outcome is what a sale cost, or the mean of several.
type outcome struct {
	minutesOver, replicaHours, events float64
	// peak is the most replicas, and rises how often the rule's highest demand so far went up.
	peak, rises float64
}

func (s sale) run(seed uint64, ask rule) (o outcome) {
	const step = 5
	rng := rand.New(rand.NewPCG(seed, 0))
	rates := even(salePartitions, saleInput)
	for i := range rates {
		rates[i] *= 0.9 + 0.2*rng.Float64()
	}
	w := newWorld(rng, rates, 3600)
	w.commitEvery, w.wobble = 5, 0.03
	w.load = func(at float64) float64 {
		if at >= saleBegins && at < saleEnds {
			return s.factor
		}
		return 1
	}
	w.at(saleBegins, func() { w.logs[3].blocked = s.stuck })
	w.resize(saleReplicas, saleCapacity)
	if s.stuck {
		// A monitor that had never seen the capacity would hold the size in any case.
		w.at(600, func() { w.restart(w.members[0], 40) })
	}

	scaler, highest := hpa{replicas: saleReplicas}, float64(saleReplicas)
	ready := slices.Repeat([]float64{0}, saleReplicas) // When each pod joins the group.
	for ; w.now < saleOver; w.runUntil(w.now + step) {
		metric, known := ask(w)
		if known && metric > highest {
			highest = metric
			o.rises++
		}
		if known && int(w.now)%15 == 0 {
			scaler.sync(metric)
		}
		if scaler.replicas != len(ready) {
			o.events++
			ready = ready[:min(len(ready), scaler.replicas)]
			for at := w.now + 30 + 30*rng.Float64(); len(ready) < scaler.replicas; {
				ready = append(ready, at+10*rng.Float64())
			}
			slices.Sort(ready)
		}
		if joined, _ := slices.BinarySearch(ready, w.now+1); joined != len(w.members) {
			w.rebalance(joined, min(saleCapacity, cmp.Or(s.database, math.Inf(1))/float64(joined)), 5+10*rng.Float64())
		}
		if w.timeLag() > s.objective.Seconds() {
			o.minutesOver += step / 60.0
		}
		o.replicaHours += float64(scaler.replicas) * step / 3600
		o.peak = max(o.peak, float64(scaler.replicas))
	}
	return o
}

func (w *world) timeLag() (worst float64) {
	for _, log := range w.logs {
		if log.committed < log.end {
			worst = max(worst, w.now-log.arrivalOf(log.committed))
		}
	}
	return worst
}

// mean runs every seed, and shows each outcome to check.
func (s sale) mean(newRule func() rule, check ...func(seed uint64, o outcome)) (m outcome) {
	n := float64(*saleSeeds)
	for seed := range uint64(*saleSeeds) {
		o := s.run(seed, newRule())
		for _, c := range check {
			c(seed, o)
		}
		m = outcome{
			m.minutesOver + o.minutesOver/n, m.replicaHours + o.replicaHours/n,
			m.events + o.events/n, m.peak + o.peak/n, m.rises + o.rises/n,
		}
	}
	return m
}

// compare logs a table. The best threshold is the one with the least time over
// the objective and, among those within a minute of that, the fewest replica-hours.
func (s sale) compare(t *testing.T, thresholds []float64, check ...func(seed uint64, o outcome)) (advice, best outcome) {
	t.Helper()
	var table strings.Builder
	row := func(name string, o outcome) outcome {
		fmt.Fprintf(&table, "| %s | %.1f | %.1f | %.1f | %.1f |\n", name, o.minutesOver, o.replicaHours, o.events, o.peak)
		return o
	}
	advice = row("Headway", s.mean(func() rule { return adviceRule(s.objective) }, check...))
	var stock []outcome
	for _, threshold := range thresholds {
		stock = append(stock, row(fmt.Sprintf("lag threshold %.0f", threshold), s.mean(func() rule { return lagRule(threshold) })))
	}
	least := slices.MinFunc(stock, func(a, b outcome) int { return cmp.Compare(a.minutesOver, b.minutesOver) }).minutesOver
	stock = slices.DeleteFunc(stock, func(o outcome) bool { return o.minutesOver > least+1 })
	best = row("the best of these", slices.MinFunc(stock, func(a, b outcome) int { return cmp.Compare(a.replicaHours, b.replicaHours) }))
	t.Logf("seeds 0 to %d\n| Rule | Minutes over %s | Replica-hours | Scaling events | Most replicas |\n%s",
		*saleSeeds-1, s.objective, &table)
	return advice, best
}

func TestSaleBesideTheLagRule(t *testing.T) {
	for _, objective := range []time.Duration{time.Minute, assess.DefaultObjective} {
		t.Run(objective.String(), func(t *testing.T) {
			advice, best := sale{objective: objective, factor: 3}.compare(t, []float64{10, 1000, 5000, 10_000, 25_000, 35_000, 50_000})
			if advice.minutesOver > best.minutesOver {
				t.Error("more time over the objective")
			}
			if advice.replicaHours > 0.75*best.replicaHours && advice.minutesOver > best.minutesOver/2 {
				t.Error("neither a quarter fewer replica-hours nor half the time over the objective")
			}
			if advice.events > best.events/2 {
				t.Error("more than half the scaling events")
			}
		})
	}
}

func TestSaleOfAStuckPartitionAddsNoReplicas(t *testing.T) {
	sale{objective: assess.DefaultObjective, factor: 1, stuck: true}.compare(t, []float64{25_000}, func(seed uint64, o outcome) {
		if o.peak > saleReplicas {
			t.Errorf("seed %d: %+v", seed, o)
		}
	})
}

func TestSaleOnASaturatedDatabaseStopsWithinTwoSteps(t *testing.T) {
	for _, database := range []float64{4000, 6000} {
		limited := sale{objective: assess.DefaultObjective, factor: 3, database: database}
		advice, _ := limited.compare(t, []float64{25_000}, func(seed uint64, o outcome) {
			if o.rises > 2 {
				t.Errorf("seed %d, a database of %.0f/s: %+v", seed, database, o)
			}
		})
		t.Logf("a database of %.0f/s: %.1f steps", database, advice.rises)
	}
}
