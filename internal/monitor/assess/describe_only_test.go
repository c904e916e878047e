package assess_test

import (
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

func describeOnly(snap *snapshot.Snapshot) {
	snap.Topics["orders"].ReadProblem = &report.Problem{Kind: report.Denied, Message: "not authorised", Fix: "Grant Read."}
	for i := range snap.Groups[0].Positions {
		snap.Groups[0].Positions[i].Pending = maybe.Value[int64]{}
	}
}

// burst writes records to the first log in one second, after which the log is quiet.
func (s *scenario) burst(records float64) {
	s.logs[0].rate = records
	s.runUntil(s.now + 1)
	s.logs[0].rate = 0
}

func TestWhatOnlyReadingCouldTellIsUnknownAndAsksForTheRight(t *testing.T) {
	for name, c := range map[string]struct {
		isolation assess.Isolation
		members   int
		records   float64
	}{
		"a live consumer before a burst":          {"", 1, 200},
		"a declared one":                          {assess.ReadCommitted, 1, 200},
		"a declared one that assigns for itself":  {assess.ReadCommitted, 0, 200},
		"a dead group before one offset":          {"", 0, 1},
		"a live consumer before a lone offset":    {"", 1, 1},
		"an uncommitted reader before one offset": {assess.ReadUncommitted, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, assess.Settings{Isolation: c.isolation}, c.members, 0, 0)
			s.edit = describeOnly
			s.burst(c.records)
			s.runUntil(73 * 60)
			check := func(g *report.Group) {
				s.want(g, report.Unknown)
				near(t, "at least", g.TimeLagAtLeastSeconds, 0, 0)
				if g.TimeLagErrorSeconds != g.TimeLagSeconds || len(g.Problems) != 1 || g.Problems[0].Kind != report.Denied {
					t.Fatalf("error %v, problems %v", g.TimeLagErrorSeconds, g.Problems)
				}
				if phrase.LeavesOut(g) {
					t.Fatal("a lag that may be none is shown as a lower bound")
				}
			}
			check(s.glance())
			s.watch(600, check)
		})
	}
}

func TestAnAbortSeenWhileWatchingPagesNobody(t *testing.T) {
	s := newScenario(t, defaults, 1, 100, 10)
	s.edit = describeOnly
	s.watch(60)
	s.logs[0].blocked = true
	s.burst(200)
	g := s.watch(900, func(g *report.Group) {
		if g.InTrouble() || g.TimeLagAtLeastSeconds.Or(0) > 15 {
			t.Fatalf("at %.0f s: %s, at least %v", s.now, g.Status, g.TimeLagAtLeastSeconds)
		}
	})
	if s.want(g, report.Unknown); len(g.Problems) != 1 || !hasNote(g, report.MaybeAborted) {
		t.Errorf("problems %v, notes %v", g.Problems, g.Notes)
	}
}

func TestDescribeAloneStillProvesAStall(t *testing.T) {
	t.Run("under traffic, and after it ends", func(t *testing.T) {
		s := newScenario(t, assess.Settings{Objective: patient.Objective, Isolation: assess.ReadCommitted}, 1, 100, 10)
		s.edit = describeOnly
		s.watch(60)
		s.logs[0].blocked = true
		s.want(s.watch(50), report.Stalled, report.GroupStalled)
		s.logs[0].rate = 0
		s.want(s.watch(600), report.Stalled, report.GroupStalled)
	})
	t.Run("of a backlog that took long to arrive", func(t *testing.T) {
		s := newScenario(t, defaults, 1, 0, 10)
		s.edit = describeOnly
		s.runUntil(600)
		s.logs[0].rate = 0
		s.runUntil(700)
		s.want(s.watch(120), report.Stalled, report.GroupStalled)
	})
	t.Run("of a dead group", func(t *testing.T) {
		s := newScenario(t, defaults, 0, 0, 0)
		s.edit = describeOnly
		s.burst(500)
		s.runUntil(3600)
		s.want(s.glance(), report.Stalled, report.NoConsumers)
	})
}

func TestAHealthyGroupThatStopsBeforeMarkersAsksForNothing(t *testing.T) {
	for name, c := range map[string]struct {
		rates   []float64
		watched float64
	}{"seen to read up to it": {[]float64{10}, 60}, "on several partitions": {[]float64{10, 10}, 0}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, defaults, 1, 100, c.rates...)
			s.edit = func(snap *snapshot.Snapshot) { s.oneShort(snap); describeOnly(snap) }
			s.watch(c.watched)
			s.load = func(float64) float64 { return 0 }
			s.watch(900, func(g *report.Group) {
				if g.InTrouble() || len(g.Problems) > 0 || !g.TimeLagAtMostSeconds.Known() {
					t.Fatalf("at %.0f s: %s with %v, at most %v", s.now, g.Status, g.Problems, g.TimeLagAtMostSeconds)
				}
			})
		})
	}
}

func TestABurstThatIsBeingWorkedOffIsNotTakenForAborted(t *testing.T) {
	s := newScenario(t, patient, 1, 50, 0)
	s.commitEvery, s.edit = 30, describeOnly
	s.watch(60)
	s.burst(50_000)
	s.watch(180)
	s.watch(300, func(g *report.Group) {
		if s.want(g, report.CatchingUp); len(g.Problems) > 0 {
			t.Fatalf("at %.0f s: %v", s.now, g.Problems)
		}
	})
}

func TestAConsumerThatReturnsCastsDoubtOnABacklogThatWasNeverRead(t *testing.T) {
	s := newScenario(t, defaults, 0, 0, 0)
	s.edit = describeOnly
	s.burst(200)
	s.runUntil(3600)
	s.want(s.watch(60), report.Stalled, report.NoConsumers)
	s.resize(1, 0)
	s.want(s.watch(10), report.Unknown)
}

// oneShort keeps the commits before the last offset of each log, as a transaction marker does.
func (s *scenario) oneShort(snap *snapshot.Snapshot) {
	for i, log := range s.logs {
		held := *log
		held.committed = min(log.committed, log.end-1)
		_, position := held.look(int32(i))
		position.Owner = snap.Groups[0].Positions[i].Owner
		snap.Groups[0].Positions[i] = position
	}
}

func TestAGroupThatRecoversAndRestsBeforeAMarkerHasCaughtUp(t *testing.T) {
	s := newScenario(t, defaults, 1, 100, 10)
	s.edit = func(snap *snapshot.Snapshot) { s.oneShort(snap); describeOnly(snap) }
	s.watch(60)
	s.logs[0].blocked = true
	s.watch(400)
	s.logs[0].rate = 0
	s.watch(100, func(g *report.Group) {
		if g.Status != report.Stalled || g.CaughtUp() {
			t.Fatalf("at %.0f s: %s, notes %v", s.now, g.Status, g.Notes)
		}
	})
	s.logs[0].blocked = false
	s.watch(300)
	s.watch(600, func(g *report.Group) {
		if s.want(g, report.Unknown); !g.CaughtUp() {
			t.Fatalf("at %.0f s: %s, notes %v", s.now, g.Reason, g.Notes)
		}
	})
}

func TestALastOffsetIsNoRecoveryIfItMayBeTheTrouble(t *testing.T) {
	notCaughtUp := func(g *report.Group) {
		if g.CaughtUp() {
			t.Errorf("%s, with notes %v", g.Status, g.Notes)
		}
	}
	t.Run("it was there before we watched", func(t *testing.T) {
		s := newScenario(t, defaults, 1, 0, 0)
		s.edit = describeOnly
		s.burst(1)
		s.runUntil(3600)
		s.watch(600, notCaughtUp)
	})
	t.Run("it was read before the right was lost", func(t *testing.T) {
		s := newScenario(t, defaults, 1, 100, 10)
		s.watch(20) // It reaches the end, so it has no habit of committing one short.
		s.edit = func(snap *snapshot.Snapshot) {
			s.oneShort(snap)
			snap.Groups[0].Positions[0].Pending = maybe.Of[int64](1)
		}
		s.watch(200)
		s.logs[0].rate = 0
		s.watch(20)
		s.edit = func(snap *snapshot.Snapshot) { s.oneShort(snap); describeOnly(snap) }
		s.watch(600, notCaughtUp)
	})
}

func TestAFirstLookDoesNotTakeFreshRecordsForAborted(t *testing.T) {
	s := newScenario(t, defaults, 1, 0, 0)
	s.edit = describeOnly
	s.runUntil(600)
	s.burst(5)
	if g := s.glance(); hasNote(g, report.MaybeAborted) || g.Reason != "one look shows no trend" {
		t.Errorf("%s, with notes %v", g.Reason, g.Notes)
	}
}

func TestALogThatComesBackIntoSightHasNotGrown(t *testing.T) {
	s := newScenario(t, defaults, 1, 100, 10)
	s.edit = describeOnly
	s.watch(60)
	s.logs[0].blocked = true
	s.burst(200)
	s.watch(60)
	s.edit = func(snap *snapshot.Snapshot) {
		snap.Topics["orders"].Logs[0].Problem = &report.Problem{Kind: report.Unreachable}
	}
	s.watch(120)
	s.edit = describeOnly
	s.watch(120, func(g *report.Group) { s.want(g, report.Unknown) })
}
