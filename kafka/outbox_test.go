package kafka_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

func deadLettersTo(topic string) tweak {
	return func(s *kafka.Source, c *headway.Config) {
		s.DeadLetterTopic = topic
		c.Retry = headway.RetryPolicy{MinBackoff: 5 * time.Millisecond, MaxBackoff: 100 * time.Millisecond}
	}
}

var errPoison = errors.New("poison")

// rejecting fails every record as permanent, but for those with the key "good".
func rejecting(_ context.Context, r *headway.Record) error {
	if string(r.Key) == "good" {
		return nil
	}
	return headway.Permanent(errPoison)
}

// read returns all that a topic holds now.
func (s *scene) read(topic string) (records []*kgo.Record) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), kafkatest.Patience)
	defer cancel()
	ends, err := s.admin.ListEndOffsets(ctx, topic)
	must(s.t, errors.Join(err, ends.Error()))
	var total int
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	for client := s.Client(s.t, kgo.ConsumeTopics(topic)); len(records) < total; {
		fetches := client.PollFetches(ctx)
		must(s.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// wantLetters checks that a topic holds exactly these records, each with its origin.
func (s *scene) wantLetters(topic, message string, originals ...*kgo.Record) {
	s.t.Helper()
	missing := slices.Clone(originals)
	for _, r := range s.read(topic) {
		letter, err := deadletter.Unwrap(r.Headers)
		must(s.t, err)
		i := slices.IndexFunc(missing, func(o *kgo.Record) bool { return o.Partition == letter.Partition && o.Offset == letter.Offset })
		if i < 0 {
			s.t.Fatalf("a letter that should not be there: %+v", letter.Origin)
		}
		o := missing[i]
		if !reflect.DeepEqual([]any{r.Key, r.Value, letter.Headers}, []any{o.Key, o.Value, o.Headers}) {
			s.t.Errorf("the letter of %+v has changed", letter.Origin)
		}
		if letter.Topic != s.topic || letter.Group != s.group || letter.Message != message ||
			letter.Timestamp.UnixMilli() != o.Timestamp.UnixMilli() {
			s.t.Errorf("wrong origin: %+v", letter.Origin)
		}
		missing = slices.Delete(missing, i, i+1)
	}
	if len(missing) > 0 {
		s.t.Errorf("%d of %d letters are missing", len(missing), len(originals))
	}
}

func (m *member) awaitDeadLetters(n uint64) {
	m.t.Helper()
	awaitEqual(m.t, "dead letters", n, func() uint64 { return m.Stats().DeadLettered })
}

func TestBrokerExactlyThePoisonIsDeadLettered(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]error{"permanent": headway.Permanent(errPoison), "unknown": errPoison} {
		t.Run(name, func(t *testing.T) { testPoison(t, failure, false) })
		t.Run(name+" with an outage", func(t *testing.T) { testPoison(t, failure, true) })
	}
}

func testPoison(t *testing.T, failure error, withOutage bool) {
	const partitions, total = 2, 2000
	s := shared(t, partitions)
	dlq := s.Topic(t, 2, nil)

	var records, poison []*kgo.Record
	for i := range total {
		r := &kgo.Record{Topic: s.topic, Partition: int32(i % partitions), Key: fmt.Append(nil, "k", i%74), Value: fmt.Append(nil, i)}
		records = append(records, r)
		if i%100 == 50 {
			r.Value = append([]byte("\xff\x00"), r.Value...)
			r.Headers = []kgo.RecordHeader{{Key: "h"}, {Key: "h", Value: []byte{}}, {Key: "\xfe", Value: []byte{0}}}
			poison = append(poison, r)
		}
	}
	s.ProduceRecords(t, records...)

	var (
		down   atomic.Bool
		mu     sync.Mutex
		calls  int
		latest = map[string]int64{}
	)
	m := s.start(func(_ context.Context, r *headway.Record) error {
		mu.Lock()
		defer mu.Unlock()
		if r.Offset < latest[string(r.Key)] {
			t.Errorf("key %s ran at offset %d after %d", r.Key, r.Offset, latest[string(r.Key)])
		}
		latest[string(r.Key)] = r.Offset
		calls++
		if withOutage && calls == total/2 {
			down.Store(true)
		}
		switch {
		case down.Load():
			return errors.New("connection refused")
		case bytes.HasPrefix(r.Value, []byte{0xff}):
			return failure
		}
		return nil
	}, deadLettersTo(dlq))

	if withOutage {
		awaitEqual(t, "the breaker is open", true, func() bool { return m.Stats().BreakerOpen })
		failed := m.Stats().Failed
		awaitEqual(t, "probes have failed", true, func() bool { return m.Stats().Failed >= failed+3 })
		down.Store(false)
	}
	// Only the successes of others show that a record is at fault, so they keep coming.
	healthy := total - len(poison)
	kafkatest.Eventually(t, func() error {
		s.produce(0, numbered(healthy, 20)...)
		healthy += 20
		if got := m.Stats().DeadLettered; got < uint64(len(poison)) {
			return fmt.Errorf("%d dead letters", got)
		}
		return nil
	})
	s.awaitEachOnce(healthy)
	m.stop()
	s.wantCommit(0, int64(healthy+len(poison)-total/partitions))
	s.wantCommit(1, total/partitions)
	s.wantLetters(dlq, "poison", poison...)
}

func numbered(from, n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprint("n", from+i))
	}
	return keys
}

// badThenGood appends a record for rejecting to fail, and one for it to accept.
func (s *scene) badThenGood(key, value []byte) *kgo.Record {
	s.t.Helper()
	bad := &kgo.Record{Topic: s.topic, Key: key, Value: value}
	s.ProduceRecords(s.t, bad)
	s.produce(0, "good")
	return bad
}

func (s *scene) configure(topic, name, value string) {
	s.t.Helper()
	altered, err := s.admin.AlterTopicConfigs(s.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	must(s.t, err)
	must(s.t, altered[0].Err)
}

func (s *scene) create(topic string) {
	s.t.Helper()
	kafkatest.Eventually(s.t, func() error {
		_, err := s.admin.CreateTopic(s.t.Context(), 1, 1, nil, topic)
		return err
	})
}

// wantHeldUntil checks that the record at an offset is held for a reason, and
// is dead-lettered once that is mended.
func (s *scene) wantHeldUntil(m *member, offset int64, mend func(), reason ...string) {
	s.t.Helper()
	m.awaitProblem(reason...)
	s.awaitCommit(0, offset)
	before := m.Stats().DeadLettered
	mend()
	m.awaitDeadLetters(before + 1)
	awaitEqual(s.t, "the commit has moved", true, func() bool { return s.commit(0).At > offset })
}

func TestBrokerAMissingDeadLetterTopicHoldsTheRecord(t *testing.T) {
	s := shared(t, 1)
	dlq := s.Name(t, "dlq")
	m := s.start(rejecting, deadLettersTo(dlq))
	m.awaitLog("level=WARN", dlq, "does not exist")

	bad := s.badThenGood([]byte("bad"), nil)
	s.awaitKeys("good")
	s.wantHeldUntil(m, 0, func() { s.create(dlq) }, dlq, "does not exist: create it", "Source.DeadLetterTopic")
	s.wantLetters(dlq, "poison", bad)

	// The client must also forget a topic that it has written to.
	_, err := s.admin.DeleteTopic(t.Context(), dlq)
	must(t, err)
	awaitEqual(t, "the topic is listed", false, func() bool {
		topics, err := s.Admin(t).ListTopics(t.Context())
		return err != nil || topics.Has(dlq)
	})
	bad = s.badThenGood([]byte("worse"), nil)
	awaitEqual(t, "failures", 2, func() uint64 { return m.Stats().Failed })
	s.wantHeldUntil(m, 2, func() { s.create(dlq) }, "offset 2", "does not exist: create it")
	s.wantLetters(dlq, "poison", bad)
	m.awaitNoProblem()
}

func noise(n int) []byte {
	value := make([]byte, n)
	_, _ = rand.Read(value) // It never fails.
	return value
}

func TestBrokerALetterThatIsTooLargeHoldsOnlyItself(t *testing.T) {
	s := shared(t, 1)
	dlq := s.Topic(t, 1, map[string]string{"max.message.bytes": "4096"})
	records := []*kgo.Record{{Topic: s.topic, Key: []byte("large"), Value: noise(8000)}}
	for _, key := range numbered(0, 30) {
		records = append(records, &kgo.Record{Topic: s.topic, Key: []byte(key), Value: noise(3000)})
	}
	s.ProduceRecords(t, records...)
	m := s.start(rejecting, deadLettersTo(dlq))
	m.awaitDeadLetters(30)
	s.wantHeldUntil(m, 0, func() { s.configure(dlq, "max.message.bytes", "20000") }, dlq, "too large", "max.message.bytes")
	s.wantLetters(dlq, "poison", records...)
}

func TestBrokerARecordAtTheSizeLimitIsDeadLettered(t *testing.T) {
	s := shared(t, 1)
	const defaultLimit = 1048588
	dlq := s.Topic(t, 1, map[string]string{"max.message.bytes": fmt.Sprint(defaultLimit + 2048)})
	full := &kgo.Record{Topic: s.topic, Value: noise(defaultLimit - 100)}
	packed := &kgo.Record{Topic: s.topic, Value: make([]byte, 3*defaultLimit)}
	client := s.Client(t, kgo.ProducerBatchMaxBytes(8<<20))
	for _, r := range []*kgo.Record{full, packed} {
		must(t, client.ProduceSync(t.Context(), r).FirstErr())
	}
	s.start(rejecting, deadLettersTo(dlq)).awaitDeadLetters(2)
	s.wantLetters(dlq, "poison", full, packed)
}

func TestARefusedLetterIsHeldAndExplained(t *testing.T) {
	t.Parallel()
	for refusal, advice := range map[*kerr.Error]string{
		kerr.TopicAuthorizationFailed: "grant this client Write",
		kerr.InvalidRecord:            "cleanup.policy",
		kerr.NotEnoughReplicas:        "min.insync.replicas",
	} {
		t.Run(refusal.Message, func(t *testing.T) {
			s := fake(t, 1)
			dlq := s.Topic(t, 1, nil)
			bad := s.badThenGood([]byte("bad"), nil)
			fault := s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: dlq, Err: refusal, Count: -1})
			m := s.start(rejecting, deadLettersTo(dlq), withOptions(kgo.MetadataMinAge(100*time.Millisecond)))
			s.wantHeldUntil(m, 0, fault.Remove, dlq, advice)
			s.wantLetters(dlq, "poison", bad)
		})
	}
}

func TestLettersFollowTheirTopicsLeader(t *testing.T) {
	s := fake(t, 1, kfake.NumBrokers(3))
	dlq := s.Topic(t, 1, nil)
	m := s.start(rejecting, deadLettersTo(dlq))
	var bad []*kgo.Record
	for node := range int32(3) {
		must(t, s.Fake.MoveTopicPartition(dlq, 0, node))
		bad = append(bad, s.badThenGood(nil, nil))
		m.awaitDeadLetters(uint64(len(bad)))
	}
	s.wantLetters(dlq, "poison", bad...)
}

func TestProducerOptionsCannotWeakenADeadLetter(t *testing.T) {
	s := fake(t, 1)
	dlq := s.Topic(t, 1, nil)
	bad := s.badThenGood(nil, []byte{})
	weak := s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Observe: true, Count: -1,
		When: func(r kmsg.Request) bool { return r.(*kmsg.ProduceRequest).Acks != -1 }})
	s.start(rejecting, deadLettersTo(dlq), withOptions(
		kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite(), kgo.ManualFlushing(), kgo.BrokerMaxWriteBytes(2<<20),
		kgo.DefaultProduceTopic(s.topic), kgo.DefaultProduceTopicAlways(),
	)).awaitDeadLetters(1)
	s.wantLetters(dlq, "poison", bad)
	if weak.Hits() > 0 {
		t.Error("a letter did not wait for all replicas")
	}
}

func TestBrokerAShutdownDeadLettersNothing(t *testing.T) {
	s := shared(t, 1)
	dlq := s.Topic(t, 1, nil)
	s.produce(0, "a")
	g := newGate()
	m := s.start(func(ctx context.Context, r *headway.Record) error { return headway.Permanent(g.pass(ctx, r)) },
		deadLettersTo(dlq), withDrain(50*time.Millisecond))
	g.awaitCalls(t, 1)
	m.stop()
	s.wantLetters(dlq, "")
	s.wantCommit(0, 0)
}

func TestBrokerShedRecordsAreMoved(t *testing.T) {
	s := shared(t, 1)
	later, old := s.Topic(t, 1, nil), time.Now().Add(-time.Hour)
	shed := &kgo.Record{
		Topic: s.topic, Key: []byte("click"), Value: []byte("\xff"), Timestamp: old, Headers: []kgo.RecordHeader{{Key: "h"}},
	}
	s.ProduceRecords(t, shed,
		&kgo.Record{Topic: s.topic, Key: []byte("order"), Timestamp: old},
		&kgo.Record{Topic: s.topic, Key: []byte("fresh")})
	s.start(succeed, func(_ *kafka.Source, c *headway.Config) {
		c.Shed = headway.ShedPolicy{After: 30 * time.Minute, Topic: later, Sheddable: func(r *headway.Record) bool {
			return string(r.Key) != "order"
		}}
	})
	s.awaitCommit(0, 3)
	s.awaitKeys("order", "fresh")
	s.wantLetters(later, "shed under load", shed)
}
