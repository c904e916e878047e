package assess_test

import (
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

func TestAColdLookSaysWhenInputRose(t *testing.T) {
	s := newScenario(t, coldLook, 2, 100, 25, 25, 25, 25)
	s.every = 1
	s.load = func(float64) float64 { return 3 }
	s.runUntil(690)
	g := s.watch(30)
	s.want(g, report.FallingBehind, report.TrafficSpike)
	says(t, g.Findings[0], "Input tripled 12m ago")
	says(t, g.Findings[0], "Go from 2 to 4 members")
	near(t, "input", g.InPerSecond, 300, 1)
	near(t, "output", g.OutPerSecond, 200, 1)
	if !g.Findings[0].ScalingHelps || g.Accelerating {
		t.Errorf("scaling helps: %t, accelerating: %t", g.Findings[0].ScalingHelps, g.Accelerating)
	}
}

func TestThePartitionLimitFollowsTheReasonAndRulesOutScaling(t *testing.T) {
	s := newScenario(t, patient, 2, 100, 50, 50)
	s.watch(300)
	s.load = func(float64) float64 { return 3 }
	g := s.watch(120)
	if s.want(g, report.FallingBehind, report.TrafficSpike, report.PartitionLimit); g.Findings[0].ScalingHelps {
		t.Error("scaling cannot help")
	}
}

func TestAHotPartitionIsBlamedNotItsStarvedNeighbours(t *testing.T) {
	s := newScenario(t, assess.Settings{Objective: time.Minute}, 2, 100, 10, 10, 10, 10)
	s.watch(300)
	s.logs[0].rate, s.logs[2].blocked = 300, true
	g := s.watch(100)
	s.want(g, report.FallingBehind, report.HotPartition)
	if f := g.Findings[0]; len(f.Partitions) != 1 || f.Partitions[0].Partition != 0 || f.ScalingHelps {
		t.Errorf("finding = %+v", f)
	}
	s.want(s.watch(900), report.Stalled, report.HotPartition, report.StuckPartition)
}

func TestAStuckPartitionIsNamedWithItsOffsetAndOwner(t *testing.T) {
	s := newScenario(t, patient, 2, 100, 10, 10, 10, 10)
	s.watch(60)
	s.logs[3].blocked = true
	g := s.watch(60)
	s.want(g, report.Stalled, report.StuckPartition)
	says(t, g.Findings[0], "orders/3 is stuck at offset 36600")
	if f := g.Findings[0]; f.ScalingHelps || len(f.Members) != 1 || f.Members[0].ID != "member-2" {
		t.Errorf("finding = %+v", f)
	}
}

func TestASlowdownSaysWhenRecordsGotHeavier(t *testing.T) {
	s := newScenario(t, patient, 1, 200, 50, 50)
	s.watch(300)
	s.recordBytes, s.members[0].capacity = 1000, 40
	g := s.watch(120)
	s.want(g, report.FallingBehind, report.Slowdown)
	says(t, g.Findings[0], "from 100/s to 40/s")
	says(t, g.Findings[0], "heavier")
}

func TestASlowdownIsSeenInAGroupThatWasAlreadyBehind(t *testing.T) {
	s := newScenario(t, coldLook, 1, 0, 50, 50)
	s.every = 1
	s.runUntil(3000)
	s.members[0].capacity = 150
	s.want(s.watch(15), report.CatchingUp)
	s.members[0].capacity = 20
	g := s.watch(25)
	s.want(g, report.FallingBehind, report.Slowdown)
	says(t, g.Findings[0], "Input is 100/s and output 20/s")
}

func TestScalingThatHelpsIsNotCalledIneffective(t *testing.T) {
	for capacity, causes := range map[float64][]report.Cause{
		50: {report.Slowdown},
		25: {report.ScalingIneffective, report.Slowdown},
	} {
		s := newScenario(t, patient, 2, 500, 50, 50, 50, 50, 50, 50, 50, 50)
		s.watch(200)
		s.resize(2, 50)
		s.watch(200)
		s.resize(4, capacity)
		g := s.watch(100)
		if s.want(g, report.FallingBehind, causes...); g.Findings[len(causes)-1].ScalingHelps != (capacity == 50) {
			t.Errorf("capacity %v: findings = %+v", capacity, g.Findings)
		}
	}
}

func TestScalingOutStepByStepIsNoRebalanceLoop(t *testing.T) {
	s := newScenario(t, patient, 1, 1000, 50, 50, 50, 50, 50, 50, 50, 50, 50, 50, 50, 50)
	s.watch(200)
	for members := 1; members <= 4; members++ {
		s.resize(members, 100)
		s.watch(60)
	}
	s.want(&s.report.Groups[0], report.FallingBehind, report.Slowdown)
}

func TestAnOpenTransactionIsTheProducersFault(t *testing.T) {
	for isolation, cause := range map[assess.Isolation]report.Cause{
		"":                     report.OpenTransaction,
		assess.ReadUncommitted: report.GroupStalled,
	} {
		s := newScenario(t, assess.Settings{Objective: time.Hour, Isolation: isolation}, 1, 100, 8)
		s.watch(60)
		s.logs[0].openFrom = maybe.Of(s.logs[0].end)
		g := s.watch(50)
		s.want(g, report.Stalled, cause)
		near(t, "backlog", g.Backlog, 400, 0)
	}
}

func TestARewindIsReportedButALateCommitIsNot(t *testing.T) {
	for back, causes := range map[int64][]report.Cause{150: nil, 50_000: {report.OffsetRewind}} {
		s := newScenario(t, patient, 1, 200, 100)
		s.watch(60)
		log := s.logs[0]
		log.committed -= back
		log.read = float64(log.committed)
		s.now++
		s.glance()
		status := map[int64]report.Status{150: report.OK, 50_000: report.CatchingUp}[back]
		s.want(s.watch(100), status, causes...)
		s.want(s.watch(600), report.OK)
	}
}

func TestDataLossFollowsItsCauseAndOutlivesTheEvidence(t *testing.T) {
	s := newScenario(t, defaults, 0, 0, 10)
	s.runUntil(1000)
	log := s.logs[0]
	log.start = log.committed + 3900
	g := s.glance()
	s.want(g, report.Stalled, report.NoConsumers, report.DataExpired)
	near(t, "expired", g.Expired, 3900, 0)
	near(t, "backlog", g.Backlog, 6100, 0)

	log.read = float64(log.start)
	s.resize(1, 5000)
	g = s.watch(30)
	s.want(g, report.OK, report.DataExpired)
	near(t, "expired", g.Expired, 0, 0)
	s.want(s.watch(120), report.OK)
}

func TestRetentionByTime(t *testing.T) {
	s := newScenario(t, patient, 1, 200, 100)
	s.topic.RetentionTime = maybe.Of(10 * time.Minute)
	s.want(s.watch(120), report.OK) // A short retention is no risk to a group that keeps up.

	s.members[0].capacity = 50
	g := s.watch(200)
	s.want(g, report.FallingBehind, report.Slowdown, report.PartitionLimit, report.RetentionRisk)
	near(t, "earliest loss", g.DataLossInSeconds, 500, 1)
	says(t, g.Findings[2], "is 17m away") // The age grows by half a second each second.
}

func TestRetentionBySize(t *testing.T) {
	s := newScenario(t, patient, 1, 200, 100)
	s.topic.RetentionBytes = maybe.Of[int64](20_000_000)
	s.watch(60)
	s.members[0].capacity = 0
	g := s.watch(100)
	s.want(g, report.Stalled, report.GroupStalled)
	near(t, "earliest loss", g.DataLossInSeconds, 1900, 1)
	s.want(s.watch(110), report.Stalled, report.GroupStalled, report.RetentionRisk)
}

func TestTheObjectiveForecastComesTrue(t *testing.T) {
	s := newScenario(t, defaults, 1, 75, 50, 50)
	g := s.watch(200)
	s.want(g, report.FallingBehind, report.UnderCapacity, report.ObjectiveRisk)
	says(t, g.Findings[1], "in about 17m")
	near(t, "time lag", s.watch(1000).TimeLagSeconds, 300, 1)
}

func TestAcceleratingGrowthShortensTheForecast(t *testing.T) {
	settings := assess.Settings{Objective: 10 * time.Minute}
	steady := newScenario(t, settings, 1, 100, 50, 50)
	steady.load = func(float64) float64 { return 1.3 }
	g := steady.watch(180)
	if steady.want(g, report.FallingBehind, report.TrafficSpike); g.Accelerating {
		t.Error("steady growth is called accelerating")
	}

	s := newScenario(t, settings, 1, 100, 50, 50)
	s.load = func(at float64) float64 { return 1 + 0.45*at/180 } // The same growth, on average, over the last window.
	g = s.watch(180)
	if s.want(g, report.FallingBehind, report.TrafficSpike, report.ObjectiveRisk); !g.Accelerating {
		t.Error("growth is not called accelerating")
	}
}

func TestDiskForecast(t *testing.T) {
	for name, c := range map[string]struct {
		used      func(at float64) int64
		byKafka   int64
		forecasts bool
		causes    []report.Cause
	}{
		"filled by logs":   {func(at float64) int64 { return int64(at) * 1e6 }, 1, true, []report.Cause{report.DiskRisk}},
		"filled by others": {func(at float64) int64 { return int64(at) * 1e6 }, 0, true, nil},
		"one large file":   {func(at float64) int64 { return int64(at) / 100 * 5e8 }, 1, false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, defaults, 1, 200, 100)
			s.edit = func(snap *snapshot.Snapshot) {
				snap.Disks = []snapshot.Disk{{
					Dir: "/data", TotalBytes: 4e9, UsableBytes: 1e9 - c.used(s.now), LogBytes: c.byKafka * c.used(s.now),
				}}
			}
			s.want(s.watch(120), report.OK, c.causes...)
			if full := s.report.Disks[0].FullInSeconds; c.forecasts {
				near(t, "full in", full, 880, 1)
			} else if full.Known() {
				t.Errorf("full in %v", full)
			}
		})
	}
}

func TestSkippingARecordOfAStoppedGroupIsNotWork(t *testing.T) {
	for _, sawMembers := range []bool{false, true} {
		s := newScenario(t, assess.Settings{}, 1, 100, 10)
		if sawMembers {
			s.watch(60)
		}
		s.resize(0, 0)
		s.runUntil(s.now + 600)
		s.watch(60)
		s.logs[0].committed++
		g := s.watch(300, func(g *report.Group) {
			if len(g.Findings) > 0 && g.Findings[0].Cause != report.NoConsumers {
				t.Fatalf("at %.0f s: %v", s.now, summaries(g))
			}
		})
		if g.Status != report.Stalled {
			t.Errorf("it ends as %s", g.Status)
		}
	}
}
