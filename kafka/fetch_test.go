package kafka_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

var fetches = []kmsg.Key{kmsg.Fetch}

func TestBrokerRecordsArriveIntactUnderEveryCodec(t *testing.T) {
	s := shared(t, 1)
	stamp := time.UnixMilli(time.Now().UnixMilli())
	value := bytes.Repeat([]byte("compressible "), 100)
	codecs := []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}
	var want []*headway.Record
	for i, codec := range codecs {
		must(t, s.Client(t, kgo.ProducerBatchCompression(codec)).ProduceSync(t.Context(),
			&kgo.Record{
				Topic: s.topic, Key: []byte("k"), Value: value, Timestamp: stamp,
				Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("1")}, {Key: "h"}},
			},
			&kgo.Record{Topic: s.topic, Value: []byte{}, Timestamp: stamp.Add(-time.Second)},
		).FirstErr())
		want = append(want,
			&headway.Record{
				Topic: s.topic, Offset: int64(2 * i), Key: []byte("k"), Value: value, Timestamp: stamp, Attempt: 1,
				Headers: []headway.Header{{Key: "h", Value: []byte("1")}, {Key: "h"}},
			},
			&headway.Record{Topic: s.topic, Offset: int64(2*i + 1), Value: []byte{}, Timestamp: stamp.Add(-time.Second), Attempt: 1},
		)
	}
	s.start(succeed, withBudget(256<<10))
	s.awaitEachOnce(len(want))
	for _, got := range s.records() {
		if !reflect.DeepEqual(got, want[got.Offset]) {
			t.Errorf("got %+v, want %+v", got, want[got.Offset])
		}
	}
}

func TestBrokerCommitPassesMarkersAndAbortedRecords(t *testing.T) {
	t.Parallel()
	for _, uncommitted := range []bool{false, true} {
		t.Run(fmt.Sprint("read uncommitted ", uncommitted), func(t *testing.T) {
			s := shared(t, 1)
			producer := s.Client(t, kgo.TransactionalID(s.Name(t, "producer")))
			transact := func(key string, end kgo.TransactionEndTry) {
				must(t, producer.BeginTransaction())
				must(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: s.topic, Key: []byte(key)}).FirstErr())
				must(t, producer.EndTransaction(t.Context(), end))
			}
			transact("aborted", kgo.TryAbort)
			transact("committed", kgo.TryCommit)
			s.start(succeed, func(s *kafka.Source, _ *headway.Config) { s.ReadUncommitted = uncommitted })
			s.awaitCommit(0, 4)
			transact("aborted", kgo.TryAbort) // A fetch with nothing in it for the handler.
			s.awaitCommit(0, 6)
			if uncommitted {
				s.awaitKeys("aborted", "committed", "aborted")
			} else {
				s.awaitKeys("committed")
			}
		})
	}
}

func TestCommitPassesCompactionGaps(t *testing.T) {
	s := fake(t, 1)
	s.topic = s.Topic(t, 1, map[string]string{"cleanup.policy": "compact"})
	s.produce(0, "a", "b", "b", "b")
	s.produce(0, "b")
	s.produce(0, "b", "c")
	s.produce(0, "d")
	s.Fake.Compact()
	s.setCommit(2, -1, "")
	s.start(succeed)
	s.awaitCommit(0, 8)
	s.awaitKeys("b", "c", "d")
}

func TestBrokerBufferStaysInItsBudget(t *testing.T) {
	t.Parallel()
	const budget = 1 << 20
	for name, load := range map[string]struct{ records, size int }{
		"empty records":        {30000, 0},
		"compressible records": {1500, 16 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t, 2)
			records, value := make([]*kgo.Record, load.records), make([]byte, load.size)
			for i := range records {
				records[i] = &kgo.Record{Topic: s.topic, Partition: int32(i % 2), Value: value}
			}
			must(t, s.Client(t, kgo.ProducerBatchCompression(kgo.ZstdCompression())).ProduceSync(t.Context(), records...).FirstErr())
			held := newGate()
			m := s.start(held.pass, withBudget(budget), withOptions(kgo.FetchMaxPartitionBytes(budget)))
			check := func() headway.Stats {
				stats := m.Stats()
				// The last record of each partition may overshoot its share.
				if limit := int64(budget + 2*(load.size+1024)); stats.BufferedBytes > limit {
					t.Fatalf("%d bytes are buffered, over %d", stats.BufferedBytes, limit)
				}
				return stats
			}
			awaitEqual(t, "both partitions are full", true, func() bool {
				p := check().Partitions
				return len(p) == 2 && len(p[0].Paused) > 0 && len(p[1].Paused) > 0
			})
			held.open()
			awaitEqual(t, "handled", uint64(load.records), func() uint64 { return check().Handled })
			s.awaitEachOnce(load.records)
		})
	}
}

func TestBrokerBatchesLargerThanTheFetchLimitsAreReadFromEveryPartition(t *testing.T) {
	s := shared(t, 6)
	other := s.Topic(t, 6, nil)
	var records []*kgo.Record
	for i := range 12 {
		value := make([]byte, 20<<10)
		rand.Read(value)
		records = append(records, &kgo.Record{Topic: []string{s.topic, other}[i%2], Partition: int32(i / 2), Value: value})
	}
	s.ProduceRecords(t, records...)
	m := s.start(succeed, func(s *kafka.Source, _ *headway.Config) { s.Topics, s.MaxFetchBytes = append(s.Topics, other), 1024 })
	awaitEqual(t, "handled", 12, func() uint64 { return m.Stats().Handled })
}

func TestBrokerBatchOverTheLimitHaltsOnlyItsPartition(t *testing.T) {
	s := shared(t, 2)
	s.produce(0, "before")
	must(t, s.Client(t, kgo.ProducerBatchCompression(kgo.GzipCompression())).
		ProduceSync(t.Context(), &kgo.Record{Topic: s.topic, Key: []byte("large"), Value: make([]byte, 500_000)}).FirstErr())
	s.produce(0, "after")
	m := s.start(succeed, withOptions(kgo.MaxDecompressBatchBytes(100_000)))
	m.awaitProblem(s.topic+"/0", "offset 1", "100000 bytes", "MaxBufferBytes")
	s.produce(1, "other")
	s.awaitKeys("before", "other")
	m.stop()
	s.wantCommit(0, 1)

	s.start(succeed)
	s.awaitKeys("before", "other", "large", "after")
}

// answerFetch has the broker answer one fetch of partition 0 at an offset as edit says.
func (s *scene) answerFetch(offset int64, edit func(kmsg.FetchRequestTopicPartition, *kmsg.FetchResponseTopicPartition)) {
	s.Fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		req := request.(*kmsg.FetchRequest)
		if req.SessionEpoch > 0 {
			// Only a full request says where each partition stands.
			s.Fake.KeepControl()
			resp := req.ResponseKind().(*kmsg.FetchResponse)
			resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
			return resp, nil, true
		}
		if len(req.Topics) == 0 || req.Topics[0].Partitions[0].FetchOffset != offset {
			return nil, nil, false
		}
		s.Fake.DropControl()
		asked := req.Topics[0].Partitions[0]
		answer := kmsg.NewFetchResponseTopicPartition()
		edit(asked, &answer)
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		resp.Topics = []kmsg.FetchResponseTopic{
			{Topic: s.topic, TopicID: req.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}},
		}
		return resp, nil, true
	})
}

func TestCorruptBatchIsReportedAndFetchedAgain(t *testing.T) {
	s := fake(t, 1)
	s.produce(0, "a", "b")
	s.answerFetch(0, func(_ kmsg.FetchRequestTopicPartition, answer *kmsg.FetchResponseTopicPartition) {
		answer.RecordBatches = (&kmsg.RecordBatch{Length: 49, Magic: 2, CRC: 1, LastOffsetDelta: 1}).AppendTo(nil)
	})
	m := s.start(succeed)
	m.awaitLog(s.topic+"/0", "offset 0", "checksum")
	s.awaitKeys("a", "b")
	m.awaitNoProblem()
}

func TestBrokerExpiredRecordsAreReportedAndPassed(t *testing.T) {
	s := shared(t, 1)
	s.produce(0, "a", "b", "c", "d", "e")
	s.setCommit(1, -1, "")
	var upTo kadm.Offsets
	upTo.AddOffset(s.topic, 0, 4, -1)
	deleted, err := s.admin.DeleteRecords(t.Context(), upTo)
	must(t, errors.Join(err, deleted.Error()))

	m := s.start(succeed, atEnd)
	s.awaitCommit(0, 5)
	s.awaitKeys("e")
	m.awaitLog("level=ERROR", "deleted before this group read them", "from=1 to=4")
	if got := m.Stats().Expired; got != 3 {
		t.Errorf("%d offsets are counted as expired, want 3", got)
	}
}

func TestBrokerCommitPastTheEndStartsOver(t *testing.T) {
	t.Parallel()
	for name, epoch := range map[string]int32{"without an epoch": -1, "with an unknown epoch": 7} {
		t.Run(name, func(t *testing.T) {
			s := shared(t, 1)
			s.produce(0, "a", "b")
			s.setCommit(1000, epoch, "")
			m := s.start(succeed, atEnd)
			s.awaitKeys("a", "b")
			s.awaitCommit(0, 2)
			m.awaitLog("past the end of the log", "position=1000")
		})
	}
}

func TestTruncatedLogIsReadAgainFromWhereItDiffers(t *testing.T) {
	s := fake(t, 1)
	s.produce(0, "stuck", "a", "b", "c")
	held := newGate()
	m := s.start(held.only("stuck"))
	s.awaitKeys("a", "b", "c")
	s.answerFetch(4, func(asked kmsg.FetchRequestTopicPartition, answer *kmsg.FetchResponseTopicPartition) {
		answer.DivergingEpoch.Epoch, answer.DivergingEpoch.EndOffset = asked.LastFetchedEpoch, 2
	})
	s.awaitKeys("a", "b", "c", "b", "c")
	m.awaitLog("truncated", "differs_from=2")
	s.wantCommit(0, 0)
	held.open()
	s.awaitCommit(0, 4)
}

func TestBrokerRecreatedTopicIsReadFromItsStart(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := shared(t, 1).under(protocol)
		s.produce(0, "old", "old")
		m := s.start(succeed)
		s.awaitCommit(0, 2)
		_, err := s.admin.DeleteTopic(t.Context(), s.topic)
		must(t, err)
		if protocol == kafka.ClassicProtocol {
			m.awaitProblem(s.topic, "does not exist")
		}
		s.createAgain("a", "b", "c")
		s.awaitKeys("old", "old", "a", "b", "c")
		s.awaitCommit(0, 3)
		m.awaitNoProblem()
	})
}

// createAgain creates the deleted topic, with a record for each key.
func (s *scene) createAgain(keys ...string) {
	t := s.t
	t.Helper()
	var created kadm.CreateTopicResponse
	kafkatest.Eventually(t, func() (err error) {
		created, err = s.admin.CreateTopic(t.Context(), 1, 1, nil, s.topic)
		return err
	})
	// Until the broker has heard from the controller, it appends to the old topic.
	kafkatest.Eventually(t, func() error {
		req := kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &s.topic}}}
		resp, err := req.RequestWith(t.Context(), s.Client(t))
		if err == nil && resp.Topics[0].TopicID != created.ID {
			return errors.New("the broker does not have the new topic yet")
		}
		return err
	})
	for _, key := range keys {
		must(t, s.Client(t, kgo.UnknownTopicRetries(-1)).ProduceSync(t.Context(), &kgo.Record{Topic: s.topic, Key: []byte(key)}).FirstErr())
	}
}

func TestFetchingFollowsTheLeaders(t *testing.T) {
	const partitions, rounds, each = 6, 5, 20
	s := fake(t, partitions, kfake.NumBrokers(3))
	s.start(succeed)
	for round := range rounds {
		for partition := range int32(partitions) {
			s.Produce(t, s.topic, partition, each)
		}
		s.Fake.ShufflePartitionLeaders()
		s.Fake.RehashCoordinators()
		s.awaitEachOnce((round + 1) * partitions * each)
	}
	for partition := range int32(partitions) {
		s.awaitCommit(partition, rounds*each)
	}
}

func TestOutageIsAProblemUntilItEnds(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := fake(t, 1).under(protocol)
		var wire cable
		wire.setCut(true)
		m := s.start(succeed, withOptions(kgo.Dialer(wire.dial)))
		m.awaitProblem("cannot reach", "the cable is cut")
		wire.setCut(false)
		s.produce(0, "a")
		s.awaitCommit(0, 1)
		m.awaitNoProblem()

		wire.setCut(true)
		m.awaitProblem("still trying", "the cable is cut")
		s.produce(0, "b")
		wire.setCut(false)
		s.awaitKeys("a", "b")
		m.awaitNoProblem()
	})
}

func TestTopicThatIsDeniedLaterIsAProblemUntilItIsAllowed(t *testing.T) {
	s := fake(t, 1)
	m := s.start(succeed)
	s.awaitCommit(0, 0)
	denial := s.Fake.Fault(kfake.Fault{Keys: fetches, Err: kerr.TopicAuthorizationFailed, Count: -1})
	m.awaitProblem(s.topic, "grant this client Read")
	denial.Remove()
	s.produce(0, "a")
	s.awaitKeys("a")
	m.awaitNoProblem()
}

func TestRackReadsFromThePreferredReplicaUntilItFails(t *testing.T) {
	s := fake(t, 1, kfake.NumBrokers(2))
	follower := 1 - s.Fake.LeaderFor(s.topic, 0)
	s.Fake.SetFollowers(s.topic, 0, []int32{follower})
	s.produce(0, "a")
	s.answerFetch(0, func(_ kmsg.FetchRequestTopicPartition, answer *kmsg.FetchResponseTopicPartition) {
		answer.PreferredReadReplica = follower
	})
	fromFollower := s.Fake.Fault(kfake.Fault{Keys: fetches, Nodes: []int32{follower}, Observe: true, Count: -1,
		When: func(req kmsg.Request) bool {
			return req.(*kmsg.FetchRequest).Rack == "east"
		}})
	s.start(succeed, withOptions(kgo.Rack("east")))
	s.awaitKeys("a")
	awaitHits(t, fromFollower, 1)

	// A follower that lags must not be taken for a truncated log.
	awaitHits(t, s.Fake.Fault(kfake.Fault{Keys: fetches, Nodes: []int32{follower}, Err: kerr.OffsetOutOfRange, Count: -1}), 1)
	s.produce(0, "b")
	s.awaitKeys("a", "b")
}

func TestThrottledFetchIsNoFailure(t *testing.T) {
	s := fake(t, 1)
	s.produce(0, "a")
	var throttled atomic.Int32
	s.Fake.ControlKey(kmsg.Fetch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		if throttled.Add(1) > 10 {
			return nil, nil, false
		}
		resp := req.ResponseKind().(*kmsg.FetchResponse)
		resp.ThrottleMillis = 20
		return resp, nil, true
	})
	m := s.start(succeed)
	s.awaitKeys("a")
	if lacks(m.logged(), "problem") == nil {
		t.Error("the throttle was reported as a problem")
	}
}

func TestBrokerOldVersionsOfTheProtocolWork(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{
		"2.4": kversion.V2_4_0(), "2.8": kversion.V2_8_0(), "3.5": kversion.V3_5_0(),
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t, 1)
			s.produce(0, "a", "b")
			s.setCommit(1, -1, "")
			s.start(succeed, withOptions(kgo.MaxVersions(versions)))
			s.awaitCommit(0, 2)
			s.awaitKeys("b")
		})
	}
}

func TestBrokerNewGroupStartsAfterATime(t *testing.T) {
	s := shared(t, 2)
	now := time.Now()
	s.ProduceAt(t, s.topic, 0, now.Add(-time.Hour), now)
	s.ProduceAt(t, s.topic, 1, now.Add(-time.Hour))
	s.start(func(_ context.Context, r *headway.Record) error {
		if r.Offset == 0 {
			t.Errorf("partition %d started too early", r.Partition)
		}
		return nil
	}, withOptions(kgo.ConsumeResetOffset(kgo.NewOffset().AfterMilli(now.Add(-time.Minute).UnixMilli()))))
	s.awaitCommit(0, 2)
	s.awaitCommit(1, 1)
	s.awaitEachOnce(1)
}
