package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

var commits = []kmsg.Key{kmsg.OffsetCommit}

func TestBrokerCommitStopsAtAFailedRecordAndTheNextOwnerRunsOnlyThat(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := shared(t, 1).under(protocol)
		s.produce(0, "a", "b", "stuck", "c", "stuck", "d")
		first := s.start(failing("stuck"))
		s.awaitKeys("a", "b", "c", "d")
		first.stop()
		s.wantCommit(0, 2)

		// An owner that finishes nothing must carry the finished offsets forward.
		second := s.start(failing("stuck"))
		second.awaitPartitions(1)
		second.stop()

		s.start(succeed)
		s.awaitCommit(0, 6)
		s.awaitKeys("a", "b", "c", "d", "stuck", "stuck")
	})
}

func TestBrokerUntrustworthyMetadataSkipsNothing(t *testing.T) {
	t.Parallel()
	note := func(topic string, commit int64, finished offsets.Range) string {
		var log commitnote.Log
		log.History.Extend(finished.To, 0)
		note := commitnote.Note{Finished: []offsets.Range{finished}, Log: maybe.Some(log)}
		text, _ := commitnote.Encode(commitnote.Place{Topic: topic, Commit: commit}, note, commitnote.MaxLength)
		return text
	}
	for name, metadata := range map[string]func(topic string) string{
		"past the log's end":      func(topic string) string { return note(topic, 1, offsets.Range{From: 2, To: 2e9}) },
		"based on another offset": func(topic string) string { return note(topic, 0, offsets.Range{From: 2, To: 3}) },
		"foreign":                 func(string) string { return "kgo-1b2c" },
	} {
		t.Run(name, func(t *testing.T) {
			s := shared(t, 1)
			s.produce(0, "a", "b", "c", "d")
			s.setCommit(1, -1, metadata(s.topic))
			s.start(succeed)
			s.awaitKeys("b", "c", "d")
			s.awaitCommit(0, 4)
		})
	}
}

func TestEveryCommitClaimsOnlyWhatHasFinished(t *testing.T) {
	const records = 3000
	s := fake(t, 1)
	s.Produce(t, s.topic, 0, records)
	var finished [records]atomic.Bool
	var last int64
	s.Fake.Fault(kfake.Fault{Keys: commits, Observe: true, Count: -1, When: func(req kmsg.Request) bool {
		commit := req.(*kmsg.OffsetCommitRequest).Topics[0].Partitions[0]
		note, ok := commitnote.Decode(commitnote.Place{Topic: s.topic, Commit: commit.Offset}, *commit.Metadata)
		if commit.Offset < last || !ok && *commit.Metadata != "" {
			t.Errorf("commit %d with note %q follows commit %d", commit.Offset, *commit.Metadata, last)
		}
		last = commit.Offset
		for _, claimed := range append(note.Finished, offsets.Range{To: commit.Offset}) {
			for offset := claimed.From; offset < claimed.To; offset++ {
				if !finished[offset].Load() {
					t.Errorf("commit %d claims unfinished offset %d", commit.Offset, offset)
				}
			}
		}
		return true
	}})
	s.start(func(_ context.Context, r *headway.Record) error {
		time.Sleep(time.Duration(r.Offset%23) * time.Millisecond)
		finished[r.Offset].Store(true)
		return nil
	}, func(s *kafka.Source, c *headway.Config) {
		s.CommitInterval = time.Millisecond
		c.Ordering = headway.Unordered
		c.MinConcurrency = 64
		c.MaxConcurrency = 64
	})
	s.awaitCommit(0, records)
}

// A cable is a network that can be cut, which to the brokers looks like a crash.
type cable struct {
	mu    sync.Mutex
	isCut bool
	conns []net.Conn
}

func (c *cable) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isCut {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("the cable is cut")}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		c.conns = append(c.conns, conn)
	}
	return conn, err
}

func (c *cable) setCut(cut bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isCut = cut
	if cut {
		for _, conn := range c.conns {
			conn.Close()
		}
	}
}

func TestBrokerGroupThatStartsAtTheEndAndDiesLosesNothing(t *testing.T) {
	s := shared(t, 1)
	s.produce(0, "before")
	var wire cable
	s.start(succeed, atEnd, withoutPeriodicCommits,
		withOptions(kgo.Dialer(wire.dial), kgo.SessionTimeout(3*time.Second))).awaitPartitions(1)
	s.awaitCommit(0, 1)
	wire.setCut(true)

	s.produce(0, "meanwhile")
	s.start(succeed, atEnd)
	s.awaitKeys("meanwhile")
}

func TestStartingPositionIsCommittedBeforeTheFirstRecordRuns(t *testing.T) {
	s := fake(t, 1)
	s.produce(0, "a")
	s.Fake.Fault(kfake.Fault{Keys: commits, Err: kerr.RebalanceInProgress, Count: 3})
	s.start(func(context.Context, *headway.Record) error {
		if got := s.commit(0).At; got != 0 {
			t.Errorf("the commit is %d when the first record runs, want 0", got)
		}
		return nil
	}, withoutPeriodicCommits)
	s.awaitKeys("a")
}

func TestWorkThatFinishesDuringACommitIsCommittedNext(t *testing.T) {
	s := fake(t, 1)
	s.produce(0, "a", "late")
	late := newGate()
	s.Fake.ControlKey(kmsg.OffsetCommit.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if req.(*kmsg.OffsetCommitRequest).Topics[0].Partitions[0].Offset == 1 {
			s.Fake.DropControl()
			late.open()
			s.Fake.SleepControl(func() {
				for len(s.records()) < 2 && t.Context().Err() == nil {
					time.Sleep(time.Millisecond)
				}
			})
		}
		return nil, nil, false
	})
	s.start(late.only("late"))
	s.awaitCommit(0, 2)
}

func TestOnlyChangedPartitionsAreCommitted(t *testing.T) {
	s := fake(t, 2)
	s.produce(0, "quiet")
	s.start(succeed)
	s.awaitCommit(0, 1)
	quiet := s.Fake.Fault(kfake.Fault{Keys: commits, Partitions: []int32{0}, Observe: true, Count: -1})
	for n := range int64(3) {
		s.produce(1, "busy")
		s.awaitCommit(1, n+1)
	}
	if quiet.Hits() > 0 {
		t.Errorf("the quiet partition was committed %d more times", quiet.Hits())
	}
}

func TestOnePartitionsRefusedCommitIsReportedAndMadeUpFor(t *testing.T) {
	s := fake(t, 2)
	m := s.start(succeed)
	s.awaitCommit(1, 0)
	refusal := s.Fake.Fault(kfake.Fault{Keys: commits, Partitions: []int32{1}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	s.produce(0, "a")
	s.produce(1, "b")
	s.awaitCommit(0, 1)
	m.awaitProblem("cannot commit", s.topic+"/1", "TOPIC_AUTHORIZATION_FAILED")
	if m.Stats().CommitFailures == 0 {
		t.Error("the failure was not counted")
	}
	refusal.Remove()
	s.awaitCommit(1, 1)
	m.awaitNoProblem()
}

func TestCommitGoesWithoutItsNoteWhenTheBrokerRefusesTheSize(t *testing.T) {
	s := fake(t, 1)
	refusals := s.Fake.Fault(kfake.Fault{Keys: commits, Err: kerr.OffsetMetadataTooLarge, Count: -1, When: func(req kmsg.Request) bool {
		return *req.(*kmsg.OffsetCommitRequest).Topics[0].Partitions[0].Metadata != ""
	}})
	s.produce(0, "a", "stuck", "b")
	m := s.start(failing("stuck"))
	s.awaitCommit(0, 1)
	m.awaitLog("offset.metadata.max.bytes")
	s.produce(0, "c")
	s.awaitKeys("a", "b", "c")
	m.stop()
	if refusals.Hits() != 1 {
		t.Errorf("the note was refused %d times, want once", refusals.Hits())
	}
}

func TestLastCommitOutlastsARebalance(t *testing.T) {
	t.Parallel()
	for _, err := range []*kerr.Error{kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.StaleMemberEpoch} {
		t.Run(err.Message, func(t *testing.T) {
			s := fake(t, 1)
			s.produce(0, "a", "b")
			m := s.start(succeed, withoutPeriodicCommits)
			s.awaitKeys("a", "b")
			s.Fake.Fault(kfake.Fault{Keys: commits, Err: err, Count: 3})
			m.stop()
			s.wantCommit(0, 2)
		})
	}
}

func TestFailedCommitDuringARevokeIsReportedAndConsumingGoesOn(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := fake(t, 2).under(protocol)
		s.produce(0, "a")
		s.produce(1, "a")
		first := s.start(succeed, withoutPeriodicCommits, withDrain(10*time.Second), withOptions(kgo.RebalanceTimeout(20*time.Second)))
		s.awaitKeys("a", "a")
		refusal := s.Fake.Fault(kfake.Fault{Keys: commits, Err: kerr.RebalanceInProgress, Count: -1})
		second := s.start(succeed)
		first.awaitLog("could not commit before handing partitions over", "REBALANCE_IN_PROGRESS")
		refusal.Remove()
		second.awaitPartitions(1)
		s.produce(0, "b")
		s.produce(1, "b")
		s.awaitKeys("a", "a", "a", "b", "b")
	})
}

func TestBrokerCommitCarriesTheLeaderEpoch(t *testing.T) {
	s := shared(t, 1)
	s.produce(0, "a")
	s.start(succeed)
	s.awaitCommit(0, 1)
	kafkatest.Eventually(t, func() error {
		topics, err := s.admin.ListTopics(t.Context(), s.topic)
		if got, want := s.commit(0).LeaderEpoch, topics[s.topic].Partitions[0].LeaderEpoch; err == nil && got != want {
			return fmt.Errorf("committed epoch %d, want %d", got, want)
		}
		return err
	})
}

func TestQuietPartitionIsCommittedAgainEveryFewMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var network kfake.VirtualNetwork
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"), kfake.ListenFn(network.Listen))
		must(t, err)
		defer cluster.Close()
		committed := cluster.Fault(kfake.Fault{Keys: commits, Observe: true, Count: -1})
		consumer, err := headway.New(kafka.Source{
			Brokers: cluster.ListenAddrs(), Group: "billing", Topics: []string{"orders"},
			ClientOptions: []kgo.Opt{kgo.Dialer(network.DialContext)},
		}, succeed, headway.Config{})
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), 12*time.Minute)
		defer cancel()
		must(t, consumer.Run(ctx))
		if n := committed.Hits(); n != 3 {
			t.Errorf("%d commits in 12 minutes, want the first and two more", n)
		}
	})
}
