package kafka_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
)

func static(instance string, topics ...string) tweak {
	return func(s *kafka.Source, _ *headway.Config) { s.InstanceID, s.Topics = instance, topics }
}

func TestBrokerStaticMemberThatRestartsWithOtherTopicsJoinsAgain(t *testing.T) {
	s := shared(t, 2)
	added := s.Topic(t, 2, nil)
	leader := s.start(succeed, static("leader", s.topic))
	leader.awaitPartitions(2)
	follower := s.start(succeed, static("follower", s.topic))
	follower.awaitPartitions(1)
	leader.awaitPartitions(1)

	follower.stop()
	s.ProduceRecords(t, &kgo.Record{Topic: added, Key: []byte("a")}, &kgo.Record{Topic: added, Partition: 1, Key: []byte("b")})
	follower = s.start(succeed, static("follower", s.topic, added))
	s.awaitKeys("a", "b")

	follower.stop()
	follower = s.start(succeed, static("follower", s.topic))
	follower.awaitPartitions(1)
	follower.stop()
	s.start(succeed, static("follower", added)).awaitPartitions(2)
	leader.awaitPartitions(2)
}

func TestBrokerDeletedTopicIsReportedOnceAndHoldsNothingUp(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := shared(t, 1).under(protocol)
		doomed := s.Topic(t, 1, nil)
		s.ProduceRecords(t, &kgo.Record{Topic: doomed, Key: []byte("held")})
		held := newGate()
		m := s.start(held.only("held"), withDrain(shortDrain), func(s *kafka.Source, _ *headway.Config) {
			s.Topics = append(s.Topics, doomed)
		})
		held.awaitCalls(t, 1)
		_, err := s.admin.DeleteTopic(t.Context(), doomed)
		must(t, err)
		m.awaitProblem(doomed, "has been deleted")
		held.open()

		s.produce(0, "a")
		s.awaitCommit(0, 1)
		awaitEqual(t, "problems", 1, func() int { return len(m.Stats().Problems) })
		m.stop()
		if failures := m.Stats().CommitFailures; failures > 1 || lacks(m.logged(), "could not commit before") == nil {
			t.Errorf("its commits were tried again, %d times", failures)
		}
	})
}

func TestSilentBrokerIsAProblemAndNotTakenForNoInput(t *testing.T) {
	s := fake(t, 1, kfake.NumBrokers(1))
	m := s.start(succeed, withOptions(kgo.RequestTimeoutOverhead(10*time.Minute)))
	awaitEqual(t, "the limit", headway.LimitInput, func() headway.Limit { return m.Stats().Limit })
	var thawed atomic.Bool
	defer thawed.Store(true)
	s.Fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		return nil, nil, !thawed.Load()
	})
	m.awaitProblem("has answered nothing")
	awaitEqual(t, "the limit", "", func() headway.Limit { return m.Stats().Limit })
}

func TestLetterIsWrittenToABrokerThatRefusesCompression(t *testing.T) {
	s := fake(t, 1)
	letters := s.Topic(t, 1, nil)
	s.ProduceRecords(t, &kgo.Record{Topic: s.topic, Value: make([]byte, 50_000)})
	s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.UnsupportedForMessageFormat, Count: -1,
		When: func(req kmsg.Request) bool {
			var batch kmsg.RecordBatch
			return batch.ReadFrom(req.(*kmsg.ProduceRequest).Topics[0].Partitions[0].Records) != nil || batch.Attributes&7 != 0
		}})
	s.start(func(context.Context, *headway.Record) error { return headway.Permanent(errors.New("bad")) },
		func(s *kafka.Source, _ *headway.Config) { s.DeadLetterTopic = letters })
	s.awaitCommit(0, 1)
}

func TestAddedPartitionIsReadWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network kfake.VirtualNetwork
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.ListenFn(network.Listen))
		must(t, err)
		defer cluster.Close()
		dial := kgo.Dialer(network.DialContext)
		consumer, err := headway.New(kafka.Source{
			Brokers: cluster.ListenAddrs(), Group: "billing", Topics: []string{"orders"}, ClientOptions: []kgo.Opt{dial},
		}, succeed, headway.Config{})
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 70*time.Second)
		defer cancel()
		var partitions int
		go func() {
			time.Sleep(10 * time.Second)
			client, _ := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), dial)
			defer client.Close()
			_, _ = kadm.NewClient(client).CreatePartitions(ctx, 1, "orders")
			time.Sleep(45 * time.Second)
			partitions = len(consumer.Stats().Partitions)
			cancel()
		}()
		must(t, consumer.Run(ctx))
		if partitions != 2 {
			t.Errorf("it reads %d partitions", partitions)
		}
	})
}
