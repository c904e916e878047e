package kafka_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
)

// kfake cannot cut a log back. But a commit of an epoch that ended sooner is what that leaves behind.
func TestCommitBeyondTheEndOfItsEpochResumesWhereThatEnds(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{
		"2.4": kversion.V2_4_0(), "2.6": kversion.V2_6_0(), "latest": kversion.Stable(),
	} {
		for logName, later := range map[string]int{"regrown": 500, "shorter": 100} {
			t.Run(name+" "+logName, func(t *testing.T) {
				s := fake(t, 1)
				s.Produce(t, s.topic, 0, 500)
				must(t, s.Fake.MoveTopicPartition(s.topic, 0, s.Fake.LeaderFor(s.topic, 0)))
				s.Produce(t, s.topic, 0, later)
				s.setCommit(800, 0, "")

				m := s.start(succeed, withOptions(kgo.MaxVersions(versions)))
				s.awaitCommit(0, int64(500+later))
				s.awaitEachOnce(later)
				m.awaitLog("truncated", "differs_from=500")
			})
		}
	}
}

func TestChangeOfLeaderAcrossACompactionGapIsNoTruncation(t *testing.T) {
	s := fake(t, 1)
	s.topic = s.Topic(t, 1, map[string]string{"cleanup.policy": "compact"})
	move := func() { must(t, s.Fake.MoveTopicPartition(s.topic, 0, s.Fake.LeaderFor(s.topic, 0))) }
	s.produce(0, "a")
	move()
	s.produce(0, "stuck")
	s.produce(0, "stuck")
	s.produce(0, "b")
	s.Fake.Compact()
	first := s.start(failing("stuck"))
	s.awaitKeys("a", "b")
	first.stop()
	move()
	s.produce(0, "c")

	second := s.start(succeed)
	s.awaitKeys("a", "b", "stuck", "c")
	if lacks(second.logged(), "truncated") == nil {
		t.Error("a truncation was reported")
	}
}
