package assess_test

import (
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

var (
	defaults   = assess.Settings{}
	patient    = assess.Settings{Objective: 24 * time.Hour}
	coldLook   = assess.Settings{Window: 30 * time.Second, Objective: 24 * time.Hour}
	fifteenMin = assess.Settings{Objective: 15 * time.Minute}
)

func TestAgeAndTimeToCatchUpAreDifferentFigures(t *testing.T) {
	s := newScenario(t, defaults, 1, 0, 100)
	s.runUntil(720)
	s.resize(1, 300)
	g := s.watch(60)
	s.want(g, report.CatchingUp)
	near(t, "backlog", g.Backlog, 60_000, 0)
	near(t, "time lag", g.TimeLagSeconds, 600, 1)
	near(t, "catch-up", g.CatchUpSeconds, 300, 1)

	s.resize(1, 100)
	g = s.watch(300)
	if g.Status != report.Behind || g.CatchUpSeconds.Known() {
		t.Errorf("with output equal to input: %s, catch-up %v", g.Status, g.CatchUpSeconds)
	}
}

func TestCatchUpWaitsForTheLastMember(t *testing.T) {
	s := newScenario(t, patient, 2, 0, 100, 100)
	s.runUntil(600)
	s.members[0].capacity, s.members[1].capacity = 500, 200
	near(t, "catch-up", s.watch(60).CatchUpSeconds, 540, 5)
}

func TestOneDipCannotVetoATrend(t *testing.T) {
	for _, dipAt := range []float64{300, 490, 530, 570, 590} {
		s := newScenario(t, patient, 1, 60, 100)
		s.at(dipAt, func() { s.members[0].capacity = 160 })
		s.at(dipAt+10, func() { s.members[0].capacity = 60 })
		g := s.watch(600)
		if g.Status != report.FallingBehind {
			t.Errorf("dip at %v s: %s", dipAt, g.Status)
		}
		near(t, "growth", g.GrowthPerSecond, 40, 9)
		near(t, "backlog", g.Backlog, 23_000, 1)
	}
}

func TestCommitsThatStopAfterZeroLagAreAStall(t *testing.T) {
	s := newScenario(t, defaults, 1, 200, 100)
	near(t, "lag", s.watch(60).Lag, 0, 0)
	s.members[0].capacity = 0
	s.want(s.watch(30), report.Unknown)
	s.want(s.watch(20), report.Stalled, report.GroupStalled, report.ObjectiveRisk)
}

func TestAGroupThatLosesItsLastMemberWhileIdleIsNoticed(t *testing.T) {
	s := newScenario(t, patient, 1, 10, 0)
	s.want(s.watch(60), report.OK)
	s.resize(0, 0)
	s.want(s.watch(60), report.OK)
	s.logs[0].rate = 10
	s.want(s.watch(10), report.Unknown) // It may be restarting, but it is not healthy.
	g := s.watch(40)
	s.want(g, report.Stalled, report.NoConsumers)
	near(t, "lag", g.Lag, 500, 0)
	if g.Findings[0].Certainty != report.Seen {
		t.Errorf("certainty = %s, though the members were seen to leave", g.Findings[0].Certainty)
	}
}

func TestRareCommitsWithoutMembersAreHealthyUntilTwoAreMissed(t *testing.T) {
	s := newScenario(t, fifteenMin, 0, 0, 100)
	s.commitEvery, s.memberless = 600, true
	s.resize(1, 1000)
	s.watch(590, func(g *report.Group) { s.want(g, report.Unknown) })
	near(t, "lag", s.report.Groups[0].Lag, 59_000, 0)
	g := s.watch(3010, func(g *report.Group) { s.want(g, report.OK) })
	near(t, "commit interval", g.CommitIntervalSeconds, 600, 0)
	near(t, "output", g.OutPerSecond, 100, 0.1)

	s.resize(0, 0)
	s.want(s.watch(1190), report.Behind)
	s.want(s.watch(320), report.Stalled, report.NoConsumers)
}

func TestOneLookAtAGroupWithoutMembers(t *testing.T) {
	s := newScenario(t, defaults, 0, 0, 10)
	s.runUntil(200)
	s.want(s.glance(), report.Unknown)

	s = newScenario(t, defaults, 0, 0, 10)
	s.runUntil(400)
	g := s.glance()
	s.want(g, report.Stalled, report.NoConsumers)
	if g.Findings[0].Certainty != report.Suspected || g.InPerSecond.Known() || g.WindowSeconds != 0 {
		t.Errorf("one look claims too much: %+v", g)
	}
}

func TestOneLookAtALateGroupNamesNoCause(t *testing.T) {
	s := newScenario(t, defaults, 1, 1, 10)
	s.runUntil(600)
	s.want(s.glance(), report.Behind)
}

func TestAOneOffsetTailIsNeitherHealthyNorTroubleUnlessItWasRead(t *testing.T) {
	for name, c := range map[string]struct {
		pending maybe.Value[int64]
		status  report.Status
		causes  []report.Cause
	}{
		"unread": {status: report.Unknown},
		"marker": {pending: maybe.Of[int64](0), status: report.OK},
		"record": {pending: maybe.Of[int64](1), status: report.Stalled, causes: []report.Cause{report.GroupStalled}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, defaults, 1, 0, 1)
			s.runUntil(1)
			s.logs[0].rate = 0
			s.runUntil(3600)
			s.edit = func(snap *snapshot.Snapshot) { snap.Groups[0].Positions[0].Pending = c.pending }
			g := s.watch(300)
			s.want(g, c.status, c.causes...)
			near(t, "lag", g.Lag, 1, 0)
			if hasNote(g, report.MaybeMarker) != (name == "unread") {
				t.Errorf("notes = %v", g.Notes)
			}
		})
	}
}

func TestRecordsBehindAnOldMarkerAreNotTakenForOld(t *testing.T) {
	s := newScenario(t, defaults, 1, 0, 1)
	s.edit = func(snap *snapshot.Snapshot) { snap.Groups[0].Positions[0].Pending = maybe.Value[int64]{} }
	s.runUntil(1)
	s.logs[0].rate = 0
	s.watch(3600)
	s.logs[0].rate = 5
	if g := s.watch(10); g.InTrouble() {
		t.Errorf("10 s after new records came: %s with %v", g.Status, summaries(g))
	}
}

func TestAStampThatMayBeAMarkersIsJudgedByTheRecordAfterIt(t *testing.T) {
	s := newScenario(t, defaults, 1, 0, 10)
	s.runUntil(8)
	s.edit = func(snap *snapshot.Snapshot) {
		snap.Groups[0].Positions[0].Oldest = snapshot.Stamp{
			At: simTime(-3600), Method: report.Search, Error: maybe.Of(time.Hour), MaybeMarker: true,
		}
	}
	g := s.glance()
	s.want(g, report.Unknown)
	near(t, "error", g.TimeLagErrorSeconds, 3600, 0)
	if !hasNote(g, report.MaybeMarker) {
		t.Errorf("notes = %v", g.Notes)
	}
}

func TestUncommittedRecordsWaitOnceTheGroupHasHadTimeToCommit(t *testing.T) {
	s := newScenario(t, patient, 1, 100, 10, 0.01)
	s.edit = func(snap *snapshot.Snapshot) {
		p := &snap.Groups[0].Positions[1]
		p.Committed, p.Pending = maybe.Value[int64]{}, maybe.Value[int64]{}
		p.Oldest = snapshot.Stamp{At: simTime(-3500), Method: report.Search, Error: maybe.Of(time.Duration(0))}
	}
	g := s.watch(20)
	near(t, "uncommitted", g.Uncommitted, 36, 0)
	near(t, "time lag", g.TimeLagSeconds, 0, 0)
	if p := g.Partitions[1]; p.Lag.Known() || p.Backlog.Known() || g.UnmeasuredPartitions != 0 || g.InTrouble() {
		t.Errorf("too early to tell, but got %+v", g)
	}
	s.logs[1].rate = 1
	g = s.watch(50)
	s.want(g, report.Stalled, report.StuckPartition)
	near(t, "time lag", g.TimeLagSeconds, 3570, 0)
}

func TestAFailedLookIsUnknownAndForgetsNothing(t *testing.T) {
	s := newScenario(t, patient, 2, 100, 10, 10)
	s.watch(60)
	s.logs[0].blocked = true
	s.want(s.watch(60), report.Stalled, report.StuckPartition)

	s.edit = func(snap *snapshot.Snapshot) {
		snap.Groups[0], snap.Topics = snapshot.Group{Name: "billing", Problem: &report.Problem{Kind: report.Unreachable}}, nil
	}
	g := s.watch(20)
	if s.want(g, report.Unknown); g.Lag.Known() || g.TimeLagSeconds.Known() || g.Members.Known() || g.UnmeasuredPartitions != 2 {
		t.Errorf("figures without a measurement: %+v", g)
	}
	s.edit = func(*snapshot.Snapshot) {}
	s.want(s.watch(10), report.Stalled, report.StuckPartition)
}

func TestLosingSightOfALatePartitionIsNotCatchingUp(t *testing.T) {
	s := newScenario(t, patient, 2, 50, 100, 10)
	s.watch(200)
	s.logs[0].offline = true
	g := s.watch(200, func(g *report.Group) { s.want(g, report.Unknown, report.PartitionOffline) })
	if g.UnmeasuredPartitions != 1 || g.TimeLagErrorSeconds.Known() {
		t.Errorf("the totals do not admit the gap: %+v", g)
	}
}

func TestARecreatedTopicStartsAfresh(t *testing.T) {
	for name, c := range map[string]struct {
		id     byte
		passes int64
	}{"by its ID": {2, 30}, "by its ID, already longer": {2, 900_000}, "without IDs": {0, 30}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, defaults, 1, 100, 2)
			s.topic.ID[0] = min(1, c.id)
			s.watch(60)
			s.topic.ID[0] = c.id
			*s.logs[0] = simLog{end: c.passes, committed: c.passes - 5, growth: []logPoint{{62, 0}, {65, c.passes}}}
			s.now += 10
			g := s.glance()
			near(t, "lag", g.Lag, 5, 0)
			if len(g.Findings) > 0 || eventsOf(g, report.TopicRecreated) != 1 || g.InPerSecond.Known() || g.OutPerSecond.Known() {
				t.Errorf("history survived: %+v", g)
			}
		})
	}
}

func TestATopicThatTheGroupLeftStaysOutOfTheTotals(t *testing.T) {
	s := newScenario(t, defaults, 2, 100, 10, 10)
	s.watch(60)
	s.logs[1].blocked = true
	s.edit = func(snap *snapshot.Snapshot) {
		p := &snap.Groups[0].Positions[1]
		p.Owner, p.Unsubscribed = "", len(snap.Groups[0].Members) > 0
	}
	g := s.watch(100, func(g *report.Group) { s.want(g, report.OK) })
	near(t, "group lag", g.Lag, 0, 0)
	near(t, "partition lag", g.Partitions[1].Lag, 1000, 0)
	if eventsOf(g, report.TopicDropped) != 1 || !hasNote(g, report.Unsubscribed) {
		t.Errorf("events %v, notes %v", g.Events, g.Notes)
	}
	s.resize(0, 0)
	near(t, "group lag once empty", s.watch(10).Lag, 100, 0)
}

func TestTimestampsThatAreNotArrivalTimes(t *testing.T) {
	for name, stamp := range map[string]time.Time{
		"a year back": simEpoch.AddDate(-1, 0, 0), "ahead": simEpoch.Add(30 * time.Minute), "none": {},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, defaults, 1, 0, 0)
			s.every = 1
			s.edit = func(snap *snapshot.Snapshot) {
				snap.Groups[0].Positions[0].Oldest = snapshot.Stamp{At: stamp, Method: report.Fetch}
			}
			s.watch(10)
			s.logs[0].rate = 10
			g := s.watch(5)
			near(t, "time lag", g.TimeLagSeconds, 5, 1)
			near(t, "error", g.TimeLagErrorSeconds, 0.5, 0.5)
			if g.TimeLagMethod != report.Observed || !hasNote(g, report.TimestampsDisagree) {
				t.Errorf("method %s, notes %v", g.TimeLagMethod, g.Notes)
			}
		})
	}
}

func TestAFutureTimestampAtFirstLookIsNotZeroLag(t *testing.T) {
	s := newScenario(t, defaults, 1, 0, 10)
	s.runUntil(100)
	s.edit = func(snap *snapshot.Snapshot) { snap.Groups[0].Positions[0].Oldest.At = simTime(2000) }
	if g := s.glance(); g.TimeLagSeconds.Known() || g.Status != report.Unknown {
		t.Errorf("time lag %v, status %s", g.TimeLagSeconds, g.Status)
	}
}

func TestAShareGroupIsJudgedByItsLagNotItsStartOffset(t *testing.T) {
	s := newScenario(t, patient, 1, 200, 100)
	start := s.logs[0].committed
	s.edit = func(snap *snapshot.Snapshot) {
		snap.Groups[0].Kind = report.Share
		p := &snap.Groups[0].Positions[0]
		// The broker counts its lag a moment before the end is read.
		p.ShareLag = maybe.Of(max(0, s.logs[0].end-s.logs[0].committed-s.rng.Int64N(20)))
		p.Owner, p.Committed = "", maybe.Of(start)
	}
	s.want(s.watch(300), report.OK)
	s.members[0].capacity = 50
	g := s.watch(120)
	if s.want(g, report.FallingBehind, report.Slowdown); !g.Findings[0].ScalingHelps {
		t.Error("a share group has no partition limit")
	}
	s.members[0].capacity = 0
	s.want(s.watch(60), report.Stalled, report.GroupStalled)
}

func TestGroupsComeWorstFirstUnderEscapedNames(t *testing.T) {
	s := newScenario(t, defaults, 0, 0, 10)
	s.runUntil(400)
	s.edit = func(snap *snapshot.Snapshot) {
		stalled := snap.Groups[0]
		stalled.Name = "g\xff"
		healthy := snapshot.Group{Name: "a", Positions: []snapshot.Position{{Topic: "orders", Committed: maybe.Of(s.logs[0].end)}}}
		snap.Groups = []snapshot.Group{healthy, {Name: "g\xfe"}, stalled}
	}
	s.glance()
	for i, want := range []string{`g\xff stalled`, `g\xfe unknown`, "a ok"} {
		if g := s.report.Groups[i]; g.Name+" "+string(g.Status) != want {
			t.Errorf("group %d is %s %s, want %s", i, g.Name, g.Status, want)
		}
	}
}
