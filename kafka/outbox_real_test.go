//go:build real

package kafka_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestRealACompactedDeadLetterTopicRefusesANullKey(t *testing.T) {
	s := shared(t, 1)
	dlq := s.Topic(t, 1, map[string]string{"cleanup.policy": "compact"})
	bad := s.badThenGood(nil, []byte("x"))
	m := s.start(rejecting, deadLettersTo(dlq))
	s.wantHeldUntil(m, 0, func() { s.configure(dlq, "cleanup.policy", "delete") }, dlq, "no key", "cleanup.policy")
	s.wantLetters(dlq, "poison", bad)
}

func TestRealCompactionIsNoticedWithWriteAlone(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, kafkatest.ACLs())
	start := func(t *testing.T, policy string) (s *scene, m *member, dlq string) {
		t.Parallel()
		s = newScene(t, c, 1)
		dlq = s.Topic(t, 3, map[string]string{"cleanup.policy": policy})
		s.Grant(t, kadm.NewACLs().Allow(kafkatest.Anonymous).Groups(s.group).Topics(s.topic).Operations(kadm.OpRead))
		s.Grant(t, kadm.NewACLs().Allow(kafkatest.Anonymous).Topics(dlq).Operations(kadm.OpWrite))
		return s, s.start(rejecting, deadLettersTo(dlq)), dlq
	}

	t.Run("from the start", func(t *testing.T) {
		s, m, dlq := start(t, "compact")
		bad := s.badOnOneKey(10)
		m.awaitProblem(dlq, "is compacted")
		s.awaitCommit(0, 0)
		s.configure(dlq, "cleanup.policy", "delete")
		s.awaitCommit(0, 10)

		written := map[string]bool{} // The letter that found it out is there twice.
		for _, letter := range s.read(dlq) {
			written[string(letter.Value)] = true
		}
		if len(written) != len(bad) || written[""] {
			t.Errorf("%d different records were written, want the %d letters", len(written), len(bad))
		}
	})
	t.Run("later", func(t *testing.T) {
		s, m, dlq := start(t, "delete")
		bad := s.badOnOneKey(10)
		s.awaitCommit(0, 10)
		s.wantLetters(dlq, "poison", bad...)
		partitions := map[int32]bool{}
		for _, letter := range s.read(dlq) {
			partitions[letter.Partition] = true
		}
		if len(partitions) != 1 || strings.Contains(m.logged(), "compacted") {
			t.Errorf("one key went to the partitions %v, and the log says:\n%s", partitions, m.logged())
		}

		s.compact(dlq)
		s.badOnOneKey(3)
		m.awaitProblem(dlq, "is compacted")
		s.wantCommit(0, 10)
		s.wantLetters(dlq, "poison", bad...)
	})
}
