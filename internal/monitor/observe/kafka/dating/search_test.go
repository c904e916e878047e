package dating

import (
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const modelNow = 1_800_000_000_000

// modelLog answers ListOffsets as a broker does. A negative timestamp is a
// record without one, or an offset that was compacted away.
type modelLog struct{ stamps, runningMax []int64 }

func newModelLog(stamps []int64) modelLog {
	log := modelLog{stamps: stamps, runningMax: slices.Clone(stamps)}
	for i := 1; i < len(stamps); i++ {
		log.runningMax[i] = max(log.runningMax[i-1], stamps[i])
	}
	return log
}

func (l modelLog) lookUp(at int64) cluster.Record {
	if at == cluster.AtNewest {
		at = max(0, l.runningMax[len(l.stamps)-1])
	}
	i := sort.Search(len(l.stamps), func(i int) bool { return l.runningMax[i] >= at })
	if i == len(l.stamps) {
		return noRecord
	}
	return cluster.Record{Offset: int64(i), Millis: l.stamps[i]}
}

func (l modelLog) date(target int64, newest, compacted bool) (snapshot.Stamp, int) {
	s, end := newSearch(target), int64(len(l.stamps))
	for !s.done(modelNow) {
		at := s.next(end, modelNow, newest)
		s.learn(at, l.lookUp(at), 0, modelNow)
	}
	return s.stamp(end, compacted), s.steps
}

// traffic returns n ordered timestamps that end idle before now, with gaps drawn from gap.
func traffic(n int, idle time.Duration, gap func() int64) []int64 {
	stamps := make([]int64, n)
	at := modelNow - idle.Milliseconds()
	for i := n - 1; i >= 0; i-- {
		stamps[i] = at
		at -= gap()
	}
	return stamps
}

func TestSearchDatesOrderedTrafficInFewSteps(t *testing.T) {
	const seed, mostSteps = 1, 18
	random := rand.New(rand.NewPCG(seed, 0))
	poisson := func(mean float64) int64 { return int64(random.ExpFloat64() * mean) }
	rarely := func(oneIn int, rare, usual float64) func() int64 {
		return func() int64 {
			if random.IntN(oneIn) == 0 {
				return poisson(rare)
			}
			return poisson(usual)
		}
	}
	for _, shape := range []struct {
		name   string
		stamps []int64
	}{
		{"steady", traffic(500_000, 0, func() int64 { return 100 })},
		{"random", traffic(500_000, 0, func() int64 { return poisson(1000) })},
		{"dense", traffic(500_000, 0, func() int64 { return poisson(0.5) })},
		{"batched", traffic(500_000, 0, rarely(100, 5000, 0))},
		{"bursty", traffic(500_000, 0, rarely(2000, 1_800_000, 5))},
		{"nightly", traffic(500_000, time.Hour, rarely(70_000, 86_400_000, 0.6))},
		{"idle", traffic(5000, 72*time.Hour, func() int64 { return poisson(60_000) })},
	} {
		log := newModelLog(shape.stamps)
		var total, worst, exact int
		const searches = 2000
		for i := range searches {
			// Most commits are near the end.
			target := int64(len(shape.stamps) - 1 - random.IntN(len(shape.stamps)>>(i%10)))
			stamp, steps := log.date(target, i%2 == 0, false)
			truth := shape.stamps[target]
			off := stamp.At.Sub(time.UnixMilli(truth)).Abs()
			bound, bounded := stamp.Error.Get()
			if target > 0 && shape.stamps[target-1] == truth && !bounded {
				bound = time.Duration(max(500, (modelNow-truth)/200)) * time.Millisecond
				bounded = !stamp.At.IsZero() // It could be out of order.
			}
			if !bounded || off > bound || bound.Milliseconds() > max(500, (modelNow-truth)/200) || stamp.Unordered {
				t.Fatalf("seed %d, %s, offset %d: got %+v, which is %v off", seed, shape.name, target, stamp, off)
			}
			total, worst = total+steps, max(worst, steps)
			if off == 0 {
				exact++
			}
		}
		t.Logf("%-8s %4.1f steps on average, %d at most; %.1f%% to the millisecond",
			shape.name, float64(total)/searches, worst, 100*float64(exact)/searches)
		if worst > mostSteps {
			t.Errorf("seed %d, %s: a search took %d steps, want at most %d", seed, shape.name, worst, mostSteps)
		}
	}
}

func TestSearchClaimsNoErrorOnlyWhenRight(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		anyStamp := rapid.OneOf(rapid.Just[int64](-1), rapid.Int64Range(modelNow-50, modelNow), rapid.Int64Range(0, 1000*modelNow))
		stamps := rapid.SliceOfN(anyStamp, 1, 60).Draw(t, "stamps")
		target := rapid.IntRange(0, len(stamps)-1).Draw(t, "target")
		stamp, _ := newModelLog(stamps).date(int64(target), rapid.Bool().Draw(t, "newest"), false)
		if stamp.Error.Or(1) == 0 && stamp.At.UnixMilli() != stamps[target] {
			t.Fatalf("claimed %+v for a record stamped %d", stamp, stamps[target])
		}
		if slices.Max(stamps[:target+1]) > modelNow+skewMillis && !stamp.Unordered {
			t.Fatalf("got %+v behind a record stamped ahead, want it marked unordered", stamp)
		}
	})
}

func TestSearchBoundsItsErrorOnCompactedLogs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stamps := rapid.SliceOfN(rapid.Int64Range(modelNow-10_000_000, modelNow), 1, 60).Draw(t, "stamps")
		slices.Sort(stamps)
		for i := range stamps[1:] {
			if rapid.Bool().Draw(t, "cleaned") {
				stamps[i] = -1
			}
		}
		target := rapid.IntRange(0, len(stamps)-1).Draw(t, "target")
		survivor := stamps[target+slices.IndexFunc(stamps[target:], func(stamp int64) bool { return stamp >= 0 })]
		stamp, _ := newModelLog(stamps).date(int64(target), rapid.Bool().Draw(t, "newest"), true)
		if bound, bounded := stamp.Error.Get(); !bounded || stamp.At.Sub(time.UnixMilli(survivor)).Abs() > bound {
			t.Fatalf("got %+v, but the first survivor is stamped %d", stamp, survivor)
		}
	})
}

func TestSearchDoubtsALoneRecordThatItCannotSee(t *testing.T) {
	stamps := traffic(1000, 0, func() int64 { return 100 })
	stamps[500] -= (3 * time.Hour).Milliseconds()
	if stamp, _ := newModelLog(stamps).date(500, true, false); stamp.Error.Known() {
		t.Errorf("got %+v, want no bound", stamp)
	}
}

func TestSearchDistrustsAnImpossiblyLongMillisecond(t *testing.T) {
	// A record was stamped half an hour ahead an hour ago, and hides that half hour.
	stamps := traffic(720_000, 0, func() int64 { return 10 })
	stamps[360_000] += (30 * time.Minute).Milliseconds()
	stamp, _ := newModelLog(stamps).date(400_000, true, false)
	if !stamp.Unordered || stamp.Error.Known() {
		t.Errorf("got %+v, want it unordered, with no bound", stamp)
	}
}
