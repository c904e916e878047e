package kafka_test

import (
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
)

// A fetchMeter is a client's hook that counts its fetches.
type fetchMeter struct{ answered, failed, lastSize atomic.Int64 }

func (m *fetchMeter) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	switch {
	case key != kmsg.Fetch.Int16():
	case e2e.Err() != nil:
		m.failed.Add(1)
	default:
		m.lastSize.Store(int64(e2e.BytesWritten + e2e.BytesRead))
		m.answered.Add(1)
	}
}

// onFetch lets the broker go on with a fetch if answer returns nil.
func (s *scene) onFetch(answer func(*kmsg.FetchRequest) *kmsg.FetchResponse) {
	s.Fake.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		if resp := answer(req.(*kmsg.FetchRequest)); resp != nil {
			return resp, nil, true
		}
		return nil, nil, false
	})
}

// answerEach answers every partition of a request as edit says.
func answerEach(req *kmsg.FetchRequest, edit func(*kmsg.FetchResponseTopicPartition)) *kmsg.FetchResponse {
	resp := req.ResponseKind().(*kmsg.FetchResponse)
	for _, t := range req.Topics {
		topic := kmsg.FetchResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			answer := kmsg.NewFetchResponseTopicPartition()
			answer.Partition = p.Partition
			edit(&answer)
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func TestBrokerSendsManyBatchesInAFetchAndNothingOfIdlePartitions(t *testing.T) {
	const partitions, each = 60, 20
	s := shared(t, partitions)
	var records []*kgo.Record
	for i := range partitions * each {
		records = append(records, &kgo.Record{Topic: s.topic, Partition: int32(i / each), Value: make([]byte, 1000)})
	}
	producer := s.Client(t, kgo.ManualFlushing(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for _, r := range records {
		producer.Produce(t.Context(), r, nil)
	}
	must(t, producer.Flush(t.Context()))

	// A share holds two batches, and a first request asks for a third of one.
	var meter fetchMeter
	s.start(succeed, withBudget(4<<20), withOptions(kgo.WithHooks(&meter)))
	s.awaitEachOnce(len(records))
	if n := meter.answered.Load(); n > partitions/3 {
		t.Errorf("%d fetches for the %d batches", n, partitions)
	}
	awaitEqual(t, "an idle fetch and its answer are small", true, func() bool { return meter.lastSize.Load() < 150 })
	s.produce(partitions-1, "late")
	s.awaitEachOnce(len(records) + 1)
}

func TestALostFetchSessionIsNoFailure(t *testing.T) {
	t.Parallel()
	for _, loss := range []*kerr.Error{kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch, kerr.FetchSessionTopicIDError} {
		t.Run(loss.Message, func(t *testing.T) {
			s := fake(t, 2)
			var losses atomic.Int32
			s.onFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
				if req.SessionEpoch <= 0 {
					return nil
				}
				losses.Add(1)
				resp := req.ResponseKind().(*kmsg.FetchResponse)
				resp.ErrorCode = loss.Code
				return resp
			})
			m := s.start(succeed)
			for i := range 10 {
				s.produce(int32(i%2), "a")
				s.awaitEachOnce(i + 1)
			}
			if losses.Load() < 9 || lacks(m.logged(), "problem") == nil {
				t.Errorf("after %d losses the log is %s", losses.Load(), m.logged())
			}
		})
	}
}

func TestFetchSessionIsClosedAtTheEnd(t *testing.T) {
	s := fake(t, 1)
	s.produce(0, "a", "running")
	var closed atomic.Bool
	s.onFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
		if req.SessionEpoch == -1 && req.SessionID != 0 {
			closed.Store(true)
		}
		return nil
	})
	held := newGate()
	m := s.start(held.only("running"))
	held.awaitCalls(t, 1)
	go func() {
		for !closed.Load() && t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		held.open()
	}()
	m.stop()
	if !closed.Load() {
		t.Error("the session was left open")
	}
}

// kfake reads the partitions that a request names before the others of its session.
func TestABatchAboveTheLimitGetsItsTurnBesideABusyPartition(t *testing.T) {
	s := fake(t, 2)
	busy := make([]*kgo.Record, 600)
	for i := range busy {
		busy[i] = &kgo.Record{Topic: s.topic, Value: []byte(rand.Text())}
	}
	must(t, s.Client(t, kgo.ProducerBatchMaxBytes(512)).ProduceSync(t.Context(), busy...).FirstErr())
	s.ProduceRecords(t, &kgo.Record{Topic: s.topic, Partition: 1, Value: noise(5000)})
	s.ProduceRecords(t, &kgo.Record{Topic: s.topic, Partition: 1, Value: noise(5000)})
	s.start(succeed, fixedWorkers(1), func(s *kafka.Source, _ *headway.Config) { s.MaxPartitionFetchBytes = 100 })
	s.awaitEachOnce(len(busy) + 2)
	if last := s.records()[len(busy)+1]; last.Partition == 1 {
		t.Error("the large batch waited until the other partition was drained")
	}
}

func TestReferralIsFollowedWithoutARack(t *testing.T) {
	s := fake(t, 1, kfake.NumBrokers(2))
	leader := s.Fake.LeaderFor(s.topic, 0)
	s.Fake.SetFollowers(s.topic, 0, []int32{1 - leader})
	s.produce(0, "a")
	var circular atomic.Bool
	s.onFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
		node := s.Fake.CurrentNode()
		if node != leader && !circular.Load() {
			return nil
		}
		resp := answerEach(req, func(p *kmsg.FetchResponseTopicPartition) { p.PreferredReadReplica = 1 - node })
		if req.SessionEpoch > 0 {
			resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		}
		return resp
	})
	m := s.start(succeed)
	s.awaitKeys("a")

	circular.Store(true)
	m.awaitProblem("refers the fetch")
	circular.Store(false)
	s.produce(0, "b")
	s.awaitKeys("a", "b")
	m.awaitNoProblem()
}

func TestALongWaitWithoutTopicIDsKeepsItsConnection(t *testing.T) {
	s := fake(t, 1)
	var meter fetchMeter
	s.start(succeed, withOptions(kgo.MaxVersions(kversion.V2_6_0()), kgo.WithHooks(&meter),
		kgo.RequestTimeoutOverhead(2*time.Second), kgo.FetchMaxWait(3*time.Second)))
	awaitEqual(t, "a fetch has ended", true, func() bool { return meter.answered.Load()+meter.failed.Load() > 0 })
	if meter.failed.Load() > 0 {
		t.Error("the client gave up on a fetch before its wait was over")
	}
}

func TestRemoteRecordsAreReadHoweverShortTheWait(t *testing.T) {
	t.Parallel()
	for _, takes := range []int32{200, 700} {
		t.Run(fmt.Sprint(takes, " ms"), func(t *testing.T) {
			s := fake(t, 1)
			s.produce(0, "remote")
			s.onFetch(func(req *kmsg.FetchRequest) *kmsg.FetchResponse {
				if req.MaxWaitMillis >= takes {
					return nil
				}
				s.Fake.SleepControl(func() { time.Sleep(time.Duration(req.MaxWaitMillis) * time.Millisecond) })
				return answerEach(req, func(p *kmsg.FetchResponseTopicPartition) { p.HighWatermark, p.LastStableOffset = 1, 1 })
			})
			s.start(succeed, withOptions(kgo.FetchMaxWait(10*time.Millisecond)))
			s.awaitKeys("remote")
		})
	}
}

func TestAKeyFunctionThatBlocksHoldsUpNoCommitAndNoShutdown(t *testing.T) {
	s := fake(t, 1)
	s.produce(0, "a")
	blocked, held := newGate(), newGate()
	defer blocked.open()
	m := s.start(held.pass, func(_ *kafka.Source, c *headway.Config) {
		c.Key = func(r *headway.Record) []byte {
			if string(r.Key) == "blocks" {
				_ = blocked.pass(t.Context(), r)
			}
			return r.Key
		}
	})
	held.awaitCalls(t, 1)
	s.produce(0, "blocks")
	blocked.awaitCalls(t, 1)
	held.open()
	s.awaitCommit(0, 1)
	m.awaitProblem("Config.Key", "offset 1")
	m.stop()
	s.wantCommit(0, 1)
}
