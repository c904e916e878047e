package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/plan"
)

// liveGroup gets 36/s, evenly over six partitions.
func liveGroup(members int, w report.Workload) plan.Live {
	g := &report.Group{Members: maybe.Of(members), ObjectiveSeconds: 60, WindowSeconds: 30, Workload: w}
	g.InPerSecond = maybe.Of(36.0)
	for i := range 6 {
		g.Partitions = append(g.Partitions, report.Partition{
			Topic: "orders", Partition: int32(i), Rates: report.Rates{InPerSecond: maybe.Of(6.0)},
			Owner: &report.Member{ID: fmt.Sprint(i % members)},
		})
	}
	return plan.Live{Group: g}
}

func planFor(t *testing.T, live plan.Live, handler time.Duration) plan.Plan {
	t.Helper()
	in := plan.Inputs{Load: usual}
	in.PerSecond, in.HandlerTime = 0, handler
	if err := in.Measure(live); err != nil {
		t.Fatal(err)
	}
	p, err := in.Plan()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func says(t *testing.T, p plan.Plan, phrases ...string) {
	t.Helper()
	all := fmt.Sprint(p.Steps, p.Warnings, p.Supposed)
	for _, phrase := range phrases {
		if !strings.Contains(all, phrase) {
			t.Errorf("%q is missing from %s", phrase, all)
		}
	}
}

func TestTheSafeReadingOfTheHandlersTimeIsPlannedOn(t *testing.T) {
	for workers, want := range map[report.Workers]int{report.WorkerPerPartition: 27, report.WorkersUnknown: 27, report.WorkerPerMember: 5} {
		w := report.Workload{Workers: workers, SecondsByMember: maybe.Of(0.034), SecondsByPartition: maybe.Of(0.2)}
		p := planFor(t, liveGroup(1, w), 0)
		if p.MaxConcurrency != want || p.PlainPartitions.Or(0) != want || p.Current.CarriesPeak.Or(true) {
			t.Errorf("workers %d: want %d calls, and a group that does not carry the peak: %+v", workers, want, p)
		}
		says(t, p, "34ms", "200ms", "That no key is hot")
	}
}

func TestTheGroupIsJudgedAsItStands(t *testing.T) {
	yes, no, unknown := maybe.Some(true), maybe.Some(false), maybe.Option[bool]{}
	// 108/s of 30 ms keep 3.24 workers busy.
	for _, c := range []struct {
		members int
		w       report.Workload
		want    maybe.Option[bool]
	}{
		{6, report.Workload{Workers: report.WorkerPerMember}, yes},
		{4, report.Workload{Workers: report.WorkerPerMember}, no}, // Two of them have two partitions.
		{1, report.Workload{Workers: report.WorkerPerPartition}, yes},
		{1, report.Workload{}, unknown},
		{6, report.Workload{}, yes},
		{1, report.Workload{Workers: report.WorkerPerKey, Calls: 4}, yes},
		{1, report.Workload{Workers: report.WorkerPerKey, Calls: 2}, unknown},
		{1, report.Workload{Workers: report.WorkerPerKey, Calls: 2, CallsAtMost: true}, no},
		{1, report.Workload{Workers: report.WorkerPerKey, Calls: 64, QueuedKeyShare: 0.4}, no},
	} {
		got := planFor(t, liveGroup(c.members, c.w), 30*time.Millisecond).Current
		if got.CarriesPeak != c.want || got.Members != c.members || got.Partitions != 6 {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}

func TestAHotKeyInTheSampleIsPlannedFor(t *testing.T) {
	live, ref := liveGroup(1, report.Workload{}), report.PartitionRef{Topic: "orders"}
	live.Traffic.Keys = map[report.PartitionRef]report.KeySample{ref: {Records: 1000, Counts: []int{900, 2, 1}}}
	if p := planFor(t, live, 200*time.Millisecond); p.Feasible {
		t.Errorf("15%% of 108/s is too much for calls of 200 ms: %+v", p)
	}
	says(t, planFor(t, live, 30*time.Millisecond), "Key skew", "moves keys")
}

func TestThePlanStartsFromTheHighestDemand(t *testing.T) {
	live := liveGroup(1, report.Workload{})
	live.Traffic = report.Traffic{
		PeakPerSecond: 90, PeakAt: time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC), PeakSpan: time.Minute, LookedBack: time.Hour,
	}
	says(t, planFor(t, live, time.Second), "90/s × 3", "from 2027-01-05 10:00 UTC")
	live.Group.OutPerSecond, live.Group.TimeLagAtLeastSeconds = maybe.Of(35.0), maybe.Of(50.0)
	says(t, planFor(t, live, time.Second), "Demand may be higher")
	live.Throttled = map[string]report.Throttling{"orders": {OfferedPerSecond: 110, RefusedPerSecond: 84}}
	says(t, planFor(t, live, time.Second), "120/s × 3", "Demand is higher")

	live = liveGroup(1, report.Workload{})
	live.Group.InPerSecond = maybe.Of(0.0)
	if err := new(plan.Inputs).Measure(live); !strings.Contains(fmt.Sprint(err), "give --rate") {
		t.Errorf("with no records: %v", err)
	}
}

func TestDemandThatGatesHideIsNotCalledCarried(t *testing.T) {
	live := liveGroup(6, report.Workload{Workers: report.WorkerPerMember})
	if p := planFor(t, live, time.Millisecond); !p.Current.CarriesPeak.Or(false) {
		t.Fatalf("with no gates: %+v", p.Current)
	}
	for _, gates := range []report.Throttling{{DelayedPerSecond: 30}, {Waiting: 2}, {SilentGates: 1}, {RefusedPerSecond: 1, Waiting: 2}} {
		live.Throttled = map[string]report.Throttling{"orders": gates}
		p := planFor(t, live, time.Millisecond)
		says(t, p, "higher than can be measured")
		if p.Current.CarriesPeak.Known() || planFor(t, live, time.Second).Current.CarriesPeak.Or(true) {
			t.Errorf("with %+v, want unknown for a quick handler and false for a slow one: %+v", gates, p.Current)
		}
	}
}

func TestBytesLimitBothKindsOfConsumer(t *testing.T) {
	load := usual
	load.PerSecond, load.HandlerTime, load.RecordBytes, load.Utilization, load.Copies = 1500, 10*time.Millisecond, 2e6, 0.5, 3
	p, _ := plan.For(load)
	// 9 GB/s at 10 MiB/s each, and three copies of 3 GB/s for a week.
	if p.PlainPartitions.Or(0) != 859 || p.Partitions < 859 || p.BrokerInBytesPerSecond != 27e9 || p.BrokerDiskBytes != 9e9*7*86400 {
		t.Errorf("%+v", p)
	}
}

func TestPlainPartitionsAllowForUnevenHashing(t *testing.T) {
	const seed, deals, busy = 1, 1000, 21.6
	random := rand.New(rand.NewPCG(seed, seed))
	for _, c := range []struct{ keys, hot float64 }{{200, 0}, {1000, 0}, {1000, 0.02}, {5000, 0.03}} {
		load := usual
		load.PerSecond, load.HandlerTime = 36, 200*time.Millisecond
		load.HottestKey, load.Collisions = c.hot, (1-c.hot)*(1-c.hot)/c.keys
		p, _ := plan.For(load)
		overloaded := 0
		for range deals {
			workers := make([]float64, p.PlainPartitions.Or(1))
			workers[0] = c.hot * busy
			for range int(c.keys) {
				workers[random.IntN(len(workers))] += (1 - c.hot) * busy / c.keys
			}
			if slices.Max(workers) >= 0.9 {
				overloaded++
			}
		}
		if overloaded > deals/50 {
			t.Errorf("seed %d, %+v: with %v partitions, %d of %d deals overload one", seed, c, p.PlainPartitions, overloaded, deals)
		}
	}
}
