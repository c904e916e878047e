package assess_test

import (
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/pressure"
	"github.com/headway/headway/internal/monitor/report"
)

const retryTopic = "orders.retry"

func byTopic(group, retry time.Duration) assess.Settings {
	topic := assess.TopicObjective{Match: func(raw string) bool { return strings.HasSuffix(raw, ".retry") }, Objective: retry}
	return assess.Settings{ForGroup: ownSettings("billing", assess.GroupSettings{Objective: group, Topics: []assess.TopicObjective{topic}})}
}

// newTwoTopics has a member for orders and one for its retry topic, each just able to keep up, and so many seconds behind.
func newTwoTopics(t *testing.T, settings assess.Settings, orders, retry float64) *scenario {
	t.Helper()
	s := newScenario(t, settings, 2, 10, 10, 10)
	s.otherTopic, s.otherFrom = retryTopic, 1
	for i, seconds := range []float64{orders, retry} {
		log := s.logs[i]
		log.committed -= int64(seconds * log.rate)
		log.read = float64(log.committed)
	}
	return s
}

func wantJudged(t *testing.T, g *report.Group, topic string, objective, lag float64) {
	t.Helper()
	if g.ObjectiveTopic != topic || g.ObjectiveSeconds != objective {
		t.Fatalf("it is judged by %v s on %q, want %v s on %q", g.ObjectiveSeconds, g.ObjectiveTopic, objective, topic)
	}
	near(t, "proved time lag", g.TimeLagAtLeastSeconds, lag, 5)
	near(t, "judged time lag", g.JudgedTimeLag().TimeLagSeconds, lag, 5)
}

func TestASlowTopicWithinItsOwnObjectiveIsNoTrouble(t *testing.T) {
	s := newTwoTopics(t, byTopic(2*time.Minute, time.Hour), 0, 2400)
	g := s.watch(900, func(g *report.Group) {
		if g.InTrouble() || g.TimeLagAtLeastSeconds.Or(0) > 0.7*g.ObjectiveSeconds || g.Scale.Replicas.Or(0) > 2 {
			t.Fatalf("at %.0f s: %s with %v, %v s of %v s, and %+v",
				s.now, g.Status, summaries(g), g.TimeLagAtLeastSeconds, g.ObjectiveSeconds, g.Scale)
		}
	})
	s.want(g, report.OK)
	near(t, "the group's time lag", g.TimeLagSeconds, 2400, 5)
	if most := g.TimeLagAtMostSeconds.Or(1e9); most > 0.7*g.ObjectiveSeconds {
		t.Errorf("at most %v s of %v s would keep an alert open", most, g.ObjectiveSeconds)
	}
	for topic, limit := range map[string]float64{"orders": 120, retryTopic: 3600} {
		if p, err := pressure.Of(g, topic); err != nil || p.LimitSeconds != limit || p.Pressure > pressure.Calm {
			t.Errorf("on %s the pressure is %+v (%v), want it calm, under a limit of %v s", topic, p, err, limit)
		}
	}
}

func TestASlowTopicHidesNoBreachOfAnother(t *testing.T) {
	s := newTwoTopics(t, byTopic(2*time.Minute, time.Hour), 150, 2400)
	g := s.watch(300, func(g *report.Group) { wantJudged(t, g, "orders", 120, 150) })
	if g.Status != report.Behind {
		t.Errorf("it is %s, want it behind", g.Status)
	}
	near(t, "the group's time lag", g.TimeLagSeconds, 2400, 5)
}

func TestATopicIsHeldToItsOwnObjectiveLongerOrShorter(t *testing.T) {
	for _, c := range []struct {
		objective     time.Duration
		orders, retry float64
	}{{30 * time.Minute, 0, 2400}, {20 * time.Second, 90, 40}} {
		s := newTwoTopics(t, byTopic(2*time.Minute, c.objective), c.orders, c.retry)
		g := s.watch(300, func(g *report.Group) { wantJudged(t, g, retryTopic, c.objective.Seconds(), c.retry) })
		if g.Status != report.Behind {
			t.Errorf("under %v it is %s, want it behind", c.objective, g.Status)
		}
	}
}

func TestAStallIsAsUrgentAsItsOwnTopicsObjective(t *testing.T) {
	for log, urgent := range []bool{true, false} {
		s := newTwoTopics(t, byTopic(2*time.Minute, time.Hour), 0, 0)
		s.watch(300)
		s.logs[log].blocked = true
		if g := s.watch(300); g.Status != report.Stalled || g.Urgent != urgent {
			t.Errorf("with log %d blocked it is %s, and urgent is %t", log, g.Status, g.Urgent)
		}
	}
}

func TestAWaitByDesignLeavesTheVerdictToTheOtherTopics(t *testing.T) {
	s := newJavaScenario(t, byTopic(2*time.Minute, 11*time.Minute), true, 2, 0.02, even(4, 12)...)
	s.otherTopic, s.otherFrom = retryTopic, 2
	s.delay(600, s.logs[2:]...)
	s.runUntil(1500)
	s.always(300)
	g := s.always(600, untroubled)
	wantJudged(t, g, "orders", 120, 0)
	near(t, "the group's time lag", g.TimeLagSeconds, 600, 20)
	near(t, "the longest possible wait", g.TimeLagAtMostSeconds, 0, 20)
	if g.UsualWaitSeconds.Known() {
		t.Errorf("a usual wait of %v s would excuse a stall of orders", g.UsualWaitSeconds)
	}
}

func TestTheBacklogOfASlowTopicAsksForFewerReplicas(t *testing.T) {
	advised := func(settings assess.Settings) int {
		s := newScenario(t, settings, 2, 35, even(16, 80)...)
		s.otherTopic, s.otherFrom = retryTopic, 14
		for _, log := range s.logs[14:] {
			log.committed -= int64(2400 * log.rate)
			log.read = float64(log.committed)
		}
		s.order = evenly
		return s.watch(200).Scale.Replicas.Or(0)
	}
	if with, without := advised(byTopic(5*time.Minute, time.Hour)), advised(ownObjective(5*time.Minute)); with < 3 || with >= without {
		t.Errorf("it advises %d replicas, and %d without the topic's objective", with, without)
	}
}

func TestAGroupThatReadsNoSuchTopicIsJudgedAsAWhole(t *testing.T) {
	g := newScenario(t, byTopic(2*time.Minute, time.Hour), 1, 20, 10).watch(60)
	if g.ObjectiveTopic != "" || g.ObjectiveSeconds != 120 || g.Partitions[0].ObjectiveSeconds != 0 {
		t.Errorf("got %+v", g)
	}
}
