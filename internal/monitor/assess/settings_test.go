package assess_test

import (
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// withTwin adds a second group, which does just what the first does.
func withTwin(raw string) func(*snapshot.Snapshot) {
	return func(snap *snapshot.Snapshot) {
		twin := snap.Groups[0]
		twin.Name = raw
		snap.Groups = append(snap.Groups, twin)
	}
}

func ownSettings(group string, own assess.GroupSettings) func(string) assess.GroupSettings {
	return func(raw string) assess.GroupSettings { return map[string]assess.GroupSettings{group: own}[raw] }
}

// holdBack leaves the group a minute behind, for good.
func (s *scenario) holdBack() {
	for _, log := range s.logs {
		log.committed -= int64(60 * log.rate)
		log.read = float64(log.committed)
	}
}

func TestAGroupIsHeldToItsOwnObjective(t *testing.T) {
	const raw = `corp\strict`
	own := ownSettings(raw, assess.GroupSettings{Objective: 30 * time.Second})
	s := newScenario(t, assess.Settings{ReactionTime: time.Hour, ForGroup: own}, 1, 10, 10)
	s.edit = withTwin(raw)
	s.holdBack()
	s.watch(300)
	strict, usual := &s.report.Groups[0], &s.report.Groups[1]
	if strict.Name != `corp\\strict` || strict.Status != report.Behind ||
		strict.ObjectiveSeconds != 30 || strict.ReactionTimeSeconds != 3600 {
		t.Errorf("got %+v, want it behind an objective of 30 s, with the cluster's reaction time", strict)
	}
	s.want(usual, report.OK)
	if usual.ObjectiveSeconds != assess.DefaultObjective.Seconds() {
		t.Errorf("the other group's objective is %v s", usual.ObjectiveSeconds)
	}

	s.assessor.SetSettings(assess.Settings{})
	s.want(s.watch(10), report.OK) // With its history lost, it would be unknown.
}

func TestAGroupIsWarnedByItsOwnReactionTime(t *testing.T) {
	s := newScenario(t, assess.Settings{ForGroup: ownSettings("hasty", assess.GroupSettings{ReactionTime: time.Minute})}, 1, 14, 10, 10)
	s.edit = withTwin("hasty")
	s.watch(240)
	for _, g := range s.report.Groups {
		warned := g.Findings[len(g.Findings)-1].Cause == report.ObjectiveRisk
		if warned == (g.Name == "hasty") {
			t.Errorf("%s, with a reaction time of %v s, has %v", g.Name, g.ReactionTimeSeconds, summaries(&g))
		}
	}
}

func TestABacklogThatWaitsForItsProbeIsNeverHealthy(t *testing.T) {
	s := newScenario(t, assess.Settings{}, 1, 10, 10)
	s.every, s.edit = 1, func(snap *snapshot.Snapshot) { snap.Groups[0].Positions[0].Oldest = snapshot.Stamp{} }
	s.holdBack()
	s.watch(55, func(g *report.Group) { s.want(g, report.Unknown) })
	s.want(s.watch(60), report.OK) // It has reached the records that we saw arrive.
}
