package assess_test

import (
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const hour, day = 3600, 24 * 3600

func TestWhichDeadGroupsAreAbandoned(t *testing.T) {
	ownObjective := assess.Settings{ForGroup: func(string) assess.GroupSettings { return assess.GroupSettings{Objective: time.Minute} }}
	for name, c := range map[string]struct {
		group            string
		deadFor          float64
		settings         assess.Settings
		named, abandoned bool
	}{
		"a console consumer's":     {group: "console-consumer-4711", deadFor: hour, abandoned: true},
		"with a name like it":      {group: "console-consumer-billing", deadFor: hour},
		"dead for days":            {group: "billing", deadFor: 3 * day, abandoned: true},
		"with a topic's objective": {group: "billing", deadFor: 3 * day, settings: byTopic(0, time.Hour)},
		"dead for an hour":         {group: "billing", deadFor: hour},
		"two days old in a while":  {group: "billing", deadFor: 2*day - 60},
		"named":                    {group: "billing", deadFor: 3 * day, named: true},
		"with its own objective":   {group: "console-consumer-4711", deadFor: 3 * day, settings: ownObjective},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t, c.settings, 0, 0, 1, 1)
			s.edit = func(snap *snapshot.Snapshot) { snap.Groups[0].Name, snap.Groups[0].Named = c.group, c.named }
			s.runUntil(c.deadFor)
			s.watch(300, func(g *report.Group) {
				if !c.abandoned {
					s.want(g, report.Stalled, report.NoConsumers)
					return
				}
				s.pagesNobody(g)
				if s.wantUnknown(g, "abandoned"); !hasNote(g, report.Abandoned) || g.Backlog.Or(0) == 0 {
					t.Fatalf("backlog %v, notes %v", g.Backlog, g.Notes)
				}
			})
		})
	}
}

func TestAConsoleConsumerThatIsClosedPagesNobody(t *testing.T) {
	s := newScenario(t, defaults, 1, 100, 10)
	s.edit = func(snap *snapshot.Snapshot) { snap.Groups[0].Name = "console-consumer-4711" }
	s.want(s.watch(60), report.OK)
	s.resize(0, 0)
	s.wantUnknown(s.watch(600, s.pagesNobody), "abandoned")
}

func TestAGroupThatReadOnePartitionLatelyIsNotAbandoned(t *testing.T) {
	s := newScenario(t, defaults, 1, 100, 1, 1)
	s.logs[0].blocked = true
	s.runUntil(3 * day)
	s.resize(0, 0)
	s.logs[1].rate = 0
	s.runUntil(3*day + hour)
	s.want(s.watch(60), report.Stalled, report.NoConsumers)
}

func TestAGroupIsAbandonedThroughAnOutageButNotOnceItHasRun(t *testing.T) {
	s := newScenario(t, defaults, 0, 0, 1, 1)
	s.runUntil(3 * day)
	s.watch(60)
	s.logs[1].offline = true
	s.wantUnknown(s.watch(60), "abandoned")
	s.logs[1].offline = false
	s.resize(1, 0)
	s.watch(20)
	s.resize(0, 0)
	s.want(s.watch(200), report.Stalled, report.NoConsumers)
}
