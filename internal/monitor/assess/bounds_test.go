package assess_test

import (
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

func TestAnOlderMarkerDoesNotHideALatePartition(t *testing.T) {
	s := newScenario(t, assess.Settings{}, 2, 100, 10, 0)
	s.logs[0].blocked = true
	s.edit = func(snap *snapshot.Snapshot) {
		snap.Topics["orders"].Logs[1] = snapshot.Log{End: 1, Stable: 1}
		snap.Groups[0].Positions[1].Oldest = snapshot.Stamp{At: simTime(-1000), Method: report.Search, Error: maybe.Of(time.Duration(0))}
	}
	g := s.watch(330)
	near(t, "at least", g.TimeLagAtLeastSeconds, 330, 1)
	near(t, "at most", g.TimeLagAtMostSeconds, 1330, 1)
	near(t, "the marker's least", g.Partitions[1].TimeLagAtLeastSeconds, 0, 0)

	s.logs[1].offline, s.edit = true, func(*snapshot.Snapshot) {}
	g = s.watch(10)
	near(t, "at least", g.TimeLagAtLeastSeconds, 340, 1)
	if g.TimeLagAtMostSeconds.Known() {
		t.Errorf("at most %v, with a partition unmeasured", g.TimeLagAtMostSeconds)
	}
}

func TestAHealthyGroupHasAnUpperBoundHoweverItIsDated(t *testing.T) {
	for name, blur := range map[string]func(*snapshot.Stamp){
		"proven":       func(*snapshot.Stamp) {},
		"no error":     func(s *snapshot.Stamp) { *s = snapshot.Stamp{At: s.At, Method: s.Method} },
		"no timestamp": func(s *snapshot.Stamp) { *s = snapshot.Stamp{Method: s.Method} },
		"not dated":    func(s *snapshot.Stamp) { *s = snapshot.Stamp{} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, assess.Settings{}, 1, 100, 10)
			s.commitEvery = 7
			s.edit = func(snap *snapshot.Snapshot) { blur(&snap.Groups[0].Positions[0].Oldest) }
			s.watch(100, func(g *report.Group) {
				near(t, "at least", g.TimeLagAtLeastSeconds, 0, 7)
				near(t, "at most", g.TimeLagAtMostSeconds, 0, 10)
			})
		})
	}
}

func TestOldRecordsWithNoCommitAreNotTakenForNone(t *testing.T) {
	s := newScenario(t, defaults, 1, 100, 10, 0.01)
	s.edit = func(snap *snapshot.Snapshot) {
		p := &snap.Groups[0].Positions[1]
		p.Committed, p.Pending = maybe.Value[int64]{}, maybe.Value[int64]{}
		p.Oldest = snapshot.Stamp{At: simTime(-3500), Method: report.Search, Error: maybe.Of(time.Duration(0))}
	}
	g := s.watch(10)
	s.want(g, report.Unknown)
	near(t, "at least", g.TimeLagAtLeastSeconds, 0, 0)
	near(t, "at most", g.TimeLagAtMostSeconds, 3510, 0)
}
