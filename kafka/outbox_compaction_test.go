package kafka_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/kafka"
)

// badOnOneKey appends records of an hour ago for rejecting to fail.
func (s *scene) badOnOneKey(n int) (bad []*kgo.Record) {
	s.t.Helper()
	for i := range n {
		bad = append(bad, &kgo.Record{
			Topic: s.topic, Key: []byte("bad"), Value: fmt.Append(nil, i, strings.Repeat("x", 300)),
			Headers: []kgo.RecordHeader{{Key: "h"}}, Timestamp: time.Now().Add(-time.Hour),
		})
	}
	s.ProduceRecords(s.t, bad...)
	return bad
}

// compact changes a topic's policy, and waits out the time for which a member trusts its last look.
func (s *scene) compact(topic string) {
	s.t.Helper()
	s.configure(topic, "cleanup.policy", "compact")
	client := s.Client(s.t)
	awaitEqual(s.t, "it is compacted", true, func() bool {
		compacted, _ := deadletter.Compacted(s.t.Context(), client, topic)
		return compacted
	})
	time.Sleep(500 * time.Millisecond)
}

func TestBrokerACompactedTopicGetsNoLetter(t *testing.T) {
	t.Parallel()
	shedTo := func(topic string) tweak {
		return func(_ *kafka.Source, c *headway.Config) {
			c.Shed = headway.ShedPolicy{After: time.Minute, Topic: topic, Sheddable: func(*headway.Record) bool { return true }}
		}
	}
	for _, c := range []struct {
		policy, message string
		to              func(string) tweak
	}{
		{"compact", "poison", deadLettersTo},
		{"compact,delete", "poison", deadLettersTo},
		{"compact", "shed under load", shedTo},
	} {
		t.Run(c.policy+" "+c.message, func(t *testing.T) {
			s := shared(t, 1)
			topic := s.Topic(t, 1, map[string]string{"cleanup.policy": c.policy})
			m := s.start(rejecting, c.to(topic))
			m.awaitLog("level=WARN", topic, "is compacted")

			bad := s.badOnOneKey(10)
			s.produce(0, "good")
			s.awaitKeys("good")
			m.awaitProblem(topic, "is compacted", "cleanup.policy")
			s.wantLetters(topic, "")
			s.awaitCommit(0, 0)

			s.configure(topic, "cleanup.policy", "delete")
			s.awaitCommit(0, 11)
			s.wantLetters(topic, c.message, bad...)
		})
	}
}

func TestBrokerATopicThatBecomesCompactedGetsNoMoreLetters(t *testing.T) {
	s := shared(t, 1)
	dlq := s.Topic(t, 1, nil)
	m := s.start(rejecting, deadLettersTo(dlq))
	first := s.badOnOneKey(1)
	m.awaitDeadLetters(1)
	s.compact(dlq)
	s.badOnOneKey(3)
	m.awaitProblem(dlq, "is compacted")
	s.awaitCommit(0, 1)
	s.wantLetters(dlq, "poison", first...)
}

func TestLettersAreWrittenWhereCompactionCannotBeKnown(t *testing.T) {
	s := fake(t, 1)
	dlq := s.Topic(t, 1, nil)
	s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	bad := s.badOnOneKey(3)
	s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.ClusterAuthorizationFailed, Count: -1})
	m := s.start(rejecting, deadLettersTo(dlq))
	m.awaitDeadLetters(3)
	m.awaitLog("level=WARN", dlq, "DescribeConfigs")
	s.wantLetters(dlq, "poison", bad...)
}

// tracing does to a record what a tracer's hook does.
type tracing struct{}

func (tracing) OnProduceRecordBuffered(r *kgo.Record) {
	r.Context = context.WithValue(r.Context, tracing{}, "span")
	for i, header := range r.Headers {
		if header.Key == "traceparent" {
			r.Headers[i].Value = []byte("the producer's span")
		}
	}
	r.Headers = append(r.Headers, kgo.RecordHeader{Key: "tracestate", Value: []byte("added")})
}

func TestHooksCannotChangeALetter(t *testing.T) {
	s := fake(t, 1)
	dlq := s.Topic(t, 1, nil)
	bad := &kgo.Record{Topic: s.topic, Headers: []kgo.RecordHeader{{Key: "traceparent", Value: []byte("its own")}}}
	s.ProduceRecords(t, bad)
	s.start(rejecting, deadLettersTo(dlq), withOptions(kgo.WithHooks(tracing{}))).awaitDeadLetters(1)
	s.wantLetters(dlq, "poison", bad)
}
