package assess_test

import (
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// leaveOut makes a partition one that nobody owns or has committed.
func (s *scenario) leaveOut(partition int) {
	s.logs[partition].blocked = true
	s.edit = func(snap *snapshot.Snapshot) {
		p := &snap.Groups[0].Positions[partition]
		p.Owner = ""
		p.Committed = maybe.Value[int64]{}
		p.Unassigned = true
	}
}

// grow adds a partition that gets 2 records a second, and that the group does not take.
func (s *scenario) grow() {
	s.logs = append(s.logs, &simLog{rate: 2, growth: []logPoint{{s.now, 0}}})
	s.members[0].logs = append(s.members[0].logs, s.logs[len(s.logs)-1]) // The world writes only to the logs of a member.
	s.leaveOut(len(s.logs) - 1)
}

func TestANewPartitionThatNobodyTakesCountsAndThenStalls(t *testing.T) {
	s := newScenario(t, fifteenMin, 1, 100, 10, 10)
	s.want(s.watch(60), report.OK)
	s.grow()
	g := s.watch(300, func(g *report.Group) { s.want(g, report.Unknown, report.Unassigned) })
	near(t, "backlog", g.Backlog, 600, 0)
	near(t, "at least", g.TimeLagAtLeastSeconds, 300, 1)
	says(t, g.Findings[0], "may yet take")

	g = s.watch(40)
	s.want(g, report.Stalled, report.Unassigned, report.ObjectiveRisk)
	if f := g.Findings[0]; f.Certainty != report.Seen || f.ScalingHelps || f.Partitions[0].Partition != 2 {
		t.Errorf("finding = %+v", f)
	}

	s.logs[2].blocked, s.edit = false, func(*snapshot.Snapshot) {}
	s.resize(1, 100)
	s.want(s.watch(60), report.OK)
}

func TestOneLookFindsAnUnassignedPartition(t *testing.T) {
	for seconds, status := range map[float64]report.Status{100: report.Unknown, 400: report.Stalled} {
		s := newScenario(t, defaults, 1, 100, 10, 10)
		s.grow()
		s.runUntil(seconds)
		g := s.glance()
		s.want(g, status, report.Unassigned)
		near(t, "time lag", g.TimeLagSeconds, seconds, 1)
	}
}

func TestAPartitionBetweenOwnersIsNotUnassigned(t *testing.T) {
	s := newScenario(t, defaults, 2, 100, 10, 10)
	s.watch(60)
	s.restart(s.members[0], 15)
	s.leaveOut(1)
	s.watch(30, func(g *report.Group) { s.want(g, report.Unknown) })
}

func TestAGroupThatAssignsItsOwnPartitions(t *testing.T) {
	start := func() *scenario {
		s := newScenario(t, defaults, 1, 100, 10, 10, 10)
		s.memberless = true
		return s
	}
	t.Run("leaves one out among the others", func(t *testing.T) {
		s := start()
		s.leaveOut(1)
		g := s.watch(600)
		if s.want(g, report.OK); !hasNote(g, report.NeverRead) || len(g.Partitions) != 2 {
			t.Errorf("notes %v, %d partitions", g.Notes, len(g.Partitions))
		}
	})
	t.Run("leaves out the last", func(t *testing.T) {
		s := start()
		s.leaveOut(2)
		g := s.watch(600)
		s.want(g, report.Unknown, report.Unassigned)
		near(t, "time lag", g.TimeLagSeconds, 0, 1)
	})
	t.Run("misses one that we saw added", func(t *testing.T) {
		s := start()
		s.watch(60)
		s.grow()
		g := s.watch(400)
		if s.want(g, report.Stalled, report.Unassigned); g.Findings[0].Certainty != report.Suspected {
			t.Errorf("certainty = %s", g.Findings[0].Certainty)
		}
	})
}

func TestAPartitionThatADeadGroupNeverCommittedStillWaits(t *testing.T) {
	s := newScenario(t, defaults, 0, 0, 0, 0)
	s.logs[0].rate = 1
	s.leaveOut(0)
	s.runUntil(400)
	snap := s.look(true)
	s.edit(snap)
	snap.Groups[0].Joined = true
	g := &s.assessor.Assess(snap).Groups[0]
	if s.want(g, report.Stalled, report.NoConsumers); g.Scale.Replicas.Known() {
		t.Errorf("advice of %v for a group of unknown size", g.Scale.Replicas)
	}
}

func TestATopicWhoseSubscribersDiedStaysInTheTotals(t *testing.T) {
	for name, deployed := range map[string]bool{"died": false, "replaced by a deploy": true} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, patient, 2, 100, 10, 10)
			s.watch(60)
			if deployed {
				s.restart(s.members[0], 0)
			}
			s.watch(60)
			s.resize(1, 100)
			s.logs[1].blocked = true
			s.edit = func(snap *snapshot.Snapshot) {
				p := &snap.Groups[0].Positions[1]
				p.Owner, p.Unsubscribed = "", true
			}
			if g := s.watch(600); deployed {
				s.want(g, report.OK)
			} else {
				s.want(g, report.Stalled, report.StuckPartition)
				says(t, g.Findings[0], "have left")
			}
		})
	}
}
