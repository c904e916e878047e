package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

func TestBrokerRevokeCommitsNothingThatHasNotRunAndRunsNothingAfterwards(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := shared(t, 2).under(protocol)
		for partition := range int32(2) {
			s.produce(partition, "done", "held", "held", "held")
		}
		held := newGate()
		first := s.start(held.only("held"), withDrain(100*time.Millisecond))
		held.awaitCalls(t, 2)
		s.awaitKeys("done", "done")

		second := s.start(succeed)
		s.awaitKeys("done", "done", "held", "held", "held")
		s.awaitCommit(first.Stats().Partitions[0].Partition, 1)
		held.open()
		s.awaitCommit(0, 4)
		s.awaitCommit(1, 4)
		first.stop()
		second.stop()
		s.awaitEachOnce(8)
	})
}

func TestBrokerRevokeLeavesARetryingRecordUnfinished(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := shared(t, 2).under(protocol)
		s.produce(0, "stuck", "after")
		s.produce(1, "stuck", "after")
		s.start(failing("stuck"), withoutPeriodicCommits)
		s.awaitKeys("after", "after")
		second := s.start(succeed)
		second.awaitPartitions(1)
		moved := second.Stats().Partitions[0].Partition
		s.awaitCommit(moved, 2)
		s.wantCommit(1-moved, 0)
		s.awaitKeys("after", "after", "stuck")
	})
}

func TestBrokerKeptPartitionsWorkAndCommitWhileAnotherDrains(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := shared(t, 2).under(protocol)
		s.produce(0, "held")
		s.produce(1, "held")
		held := newGate()
		first := s.start(held.only("held"), withDrain(kafkatest.Patience))
		held.awaitCalls(t, 2)
		second := s.start(succeed)

		var kept int32
		kafkatest.Eventually(t, func() error {
			for _, p := range first.Stats().Partitions {
				if len(p.Paused) > 0 {
					kept = 1 - p.Partition
					return nil
				}
			}
			return errors.New("no partition is draining")
		})
		s.produce(kept, "meanwhile")
		s.awaitKeys("meanwhile")
		awaitEqual(t, "the kept partition's commit has a note", true, func() bool { return s.commit(kept).Metadata != "" })
		if n := len(second.Stats().Partitions); n > 0 {
			t.Fatal("the partition moved while its call was running")
		}
		held.open()
		second.awaitPartitions(1)
		s.awaitCommit(1-kept, 1)
		s.awaitCommit(kept, 2)
		s.awaitEachOnce(3)
	})
}

func TestBrokerFullPartitionThatLeavesAndReturnsIsReadAgain(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		const each = 2000
		s := shared(t, 2).under(protocol)
		s.Produce(t, s.topic, 0, each)
		s.Produce(t, s.topic, 1, each)
		held := newGate()
		first := s.start(held.pass, withBudget(256<<10), withDrain(100*time.Millisecond))
		awaitEqual(t, "full partitions", 2, func() int {
			return len(slices.DeleteFunc(first.Stats().Partitions, func(p headway.PartitionStats) bool { return len(p.Paused) == 0 }))
		})
		second := s.start(newGate().pass, withDrain(100*time.Millisecond))
		second.awaitPartitions(1)
		second.stop()
		first.awaitPartitions(2)

		held.open()
		s.awaitCommit(0, each)
		s.awaitCommit(1, each)
		s.awaitEachOnce(2 * each)
		awaitEqual(t, "buffered bytes", 0, func() int64 { return first.Stats().BufferedBytes })
	})
}

func TestBrokerKeyStaysLockedWhenItsPartitionComesStraightBack(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := shared(t, 2).under(protocol)
		s.produce(0, "deaf")
		s.produce(1, "deaf")
		deaf := newGate()
		var running [2]atomic.Int32
		first := s.start(func(_ context.Context, r *headway.Record) error {
			if string(r.Key) != "deaf" {
				return nil
			}
			defer running[r.Partition].Add(-1)
			if running[r.Partition].Add(1) > 1 {
				t.Error("one key is in two calls")
			}
			return deaf.pass(t.Context(), r)
		}, withDrain(100*time.Millisecond))
		deaf.awaitCalls(t, 2)
		second := s.start(failing("deaf"))
		second.awaitPartitions(1)
		second.stop()

		s.produce(0, "later")
		s.produce(1, "later")
		s.awaitKeys("later", "later")
		first.awaitPartitions(2)
		deaf.open()
		s.awaitCommit(0, 2)
		s.awaitCommit(1, 2)
	})
}

func TestBrokerMembersComeAndGoWithoutLossRepeatOrDisorder(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]struct {
		protocol kafka.Protocol
		options  []kgo.Opt
	}{
		"cooperative": {},
		"eager":       {options: []kgo.Opt{kgo.Balancers(kgo.RangeBalancer())}},
		"consumer":    {protocol: kafka.ConsumerProtocol},
	} {
		t.Run(name, func(t *testing.T) {
			const partitions = 6
			s := shared(t, partitions).under(setup.protocol)
			producer, total := s.Client(t), 0
			producing, stopProducing := context.WithCancel(t.Context())
			var producers sync.WaitGroup
			defer producers.Wait()
			defer stopProducing()
			producers.Go(func() {
				for ; producing.Err() == nil; total++ {
					record := &kgo.Record{Topic: s.topic, Partition: int32(total % partitions), Key: fmt.Append(nil, total%30)}
					producer.Produce(context.Background(), record, nil)
					time.Sleep(time.Millisecond)
				}
			})
			start := func() *member {
				return s.start(func(_ context.Context, r *headway.Record) error {
					time.Sleep(time.Duration(r.Offset%40) * time.Millisecond)
					return nil
				}, withOptions(setup.options...))
			}
			old := start()
			for range 3 {
				next, other := start(), start()
				awaitEqual(t, "the new member works", true, func() bool { return next.Stats().Handled > 0 })
				old.cancel()
				other.stop()
				old.stop()
				old = next
			}
			stopProducing()
			producers.Wait()
			must(t, producer.Flush(t.Context()))
			s.awaitEachOnce(total)
			last := map[string]int64{}
			for _, r := range s.records() {
				if r.Offset < last[string(r.Key)] {
					t.Fatalf("key %s: offset %d ran after %d", r.Key, r.Offset, last[string(r.Key)])
				}
				last[string(r.Key)] = r.Offset
			}
		})
	}
}

func TestBrokerSlowHandlerCausesNoRebalance(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		const timeout = 4 * time.Second
		s := shared(t, 1).under(protocol)
		s.Produce(t, s.topic, 0, 2000)
		slow := newGate()
		m := s.start(slow.pass, withBudget(256<<10), withDrain(time.Second), func(s *kafka.Source, _ *headway.Config) {
			s.RebalanceTimeout = timeout
			if protocol == kafka.ClassicProtocol {
				s.SessionTimeout = timeout
			}
		})
		awaitEqual(t, "a call runs", true, func() bool { return slow.waiting.Load() > 0 })
		before := m.Stats().Rebalances
		time.Sleep(timeout * 3 / 2) // The passing of time is what is tested.
		slow.open()
		s.awaitEachOnce(2000)
		if stats := m.Stats(); stats.Rebalances != before || stats.Failed > 0 {
			t.Errorf("%d more rebalances and %d failed calls, want none", stats.Rebalances-before, stats.Failed)
		}
	})
}

func TestBrokerShutdownFinishesCommitsAndLeaves(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := shared(t, 1).under(protocol)
		s.produce(0, "a", "held")
		held := newGate()
		m := s.start(held.only("held"), withoutPeriodicCommits)
		held.awaitCalls(t, 1)
		s.awaitKeys("a")
		m.cancel()
		held.open()
		m.stop()
		s.wantCommit(0, 2)
		if n := s.members(); n != 0 {
			t.Errorf("the group still has %d members", n)
		}
	})
}

func TestBrokerMemberLeavesWhileItsJoinWaitsForAnother(t *testing.T) {
	s := shared(t, 2)
	s.produce(0, "held")
	s.produce(1, "held")
	held := newGate()
	defer held.open()
	eager := withOptions(kgo.Balancers(kgo.RangeBalancer()))
	s.start(held.pass, eager, withDrain(kafkatest.Patience))
	held.awaitCalls(t, 2)
	joining := s.start(succeed, eager)
	awaitEqual(t, "members", 2, s.members)
	joining.stop()
	if n := s.members(); n != 1 {
		t.Errorf("the group has %d members, want 1", n)
	}
}

func TestBrokerStaticMemberRestartsWithoutARebalance(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := shared(t, 2).under(protocol)
		as := func(id string) tweak { return func(s *kafka.Source, _ *headway.Config) { s.InstanceID = id } }
		stays := s.start(succeed, as("stays"))
		stays.awaitPartitions(2)
		restarts := s.start(succeed, as("restarts"))
		restarts.awaitPartitions(1)
		its := restarts.Stats().Partitions[0].Partition
		s.produce(its, "before")
		s.awaitKeys("before")
		restarts.stop()
		if n := s.members(); n != 2 {
			t.Fatalf("the group has %d members, want 2", n)
		}

		s.produce(its, "after")
		restarted := s.start(succeed, as("restarts"))
		s.awaitKeys("before", "after")
		awaitEqual(t, "records handled after the restart", 1, func() uint64 { return restarted.Stats().Handled })
	})
}

func TestShutdownEndsWithTheBrokersGone(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := fake(t, 1).under(protocol)
		s.produce(0, "a")
		var wire cable
		m := s.start(succeed, withoutPeriodicCommits, withOptions(kgo.Dialer(wire.dial)))
		s.awaitKeys("a")
		wire.setCut(true)
		m.cancel()
		m.wantFailure("will run again")
		m.awaitLog("next owner repeats what was not committed")
	})
}

func TestShutdownEndsWhenTheBrokersAnswerNothing(t *testing.T) {
	s := fake(t, 1)
	s.produce(0, "a")
	m := s.start(succeed, withoutPeriodicCommits, withOptions(kgo.RequestTimeoutOverhead(10*time.Minute)))
	s.awaitKeys("a")
	var thawed atomic.Bool
	defer thawed.Store(true)
	s.Fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.KeepControl()
		return nil, nil, !thawed.Load()
	})
	m.cancel()
	m.wantFailure("the last commit", "will run again")
	m.awaitLog("could not commit")
}

func TestLostPartitionIsCancelledAndNeverCommitted(t *testing.T) {
	underBothProtocols(t, func(t *testing.T, protocol kafka.Protocol) {
		s := fake(t, 1).under(protocol)
		s.produce(0, "a", "held")
		held := newGate()
		m := s.start(held.only("held"), withoutPeriodicCommits, withDrain(time.Hour))
		defer held.open()
		held.awaitCalls(t, 1)
		s.awaitKeys("a")

		late := s.Fake.Fault(kfake.Fault{Keys: commits, Observe: true, Count: -1})
		denial := s.Fake.Fault(kfake.Fault{
			Keys: []kmsg.Key{kmsg.Heartbeat, kmsg.JoinGroup, kmsg.ConsumerGroupHeartbeat}, Err: kerr.GroupAuthorizationFailed, Count: -1,
		})
		held.awaitCalls(t, 0)
		m.awaitPartitions(0)
		m.awaitProblem(s.group, "grant this client Read")
		if late.Hits() > 0 {
			t.Error("the member committed a partition that it had lost")
		}
		denial.Remove()
		s.awaitKeys("a", "a")
		m.awaitNoProblem()
	})
}

func TestMemberEvictedDuringAJoinStartsAgainFromTheCommit(t *testing.T) {
	s := fake(t, 1)
	s.produce(0, "a")
	m := s.start(succeed, withoutPeriodicCommits)
	s.awaitKeys("a")

	// The member's heartbeat learns only of a rebalance, and its join of the eviction.
	rebalance := s.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.RebalanceInProgress, Count: -1})
	evicted := make(chan struct{})
	joining := make(chan string, 1)
	s.Fake.ControlKey(kmsg.JoinGroup.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Fake.DropControl()
		joining <- req.(*kmsg.JoinGroupRequest).MemberID
		s.Fake.SleepControl(func() {
			select {
			case <-evicted:
			case <-t.Context().Done():
			}
		})
		return nil, nil, false
	})
	leave := kmsg.NewPtrLeaveGroupRequest()
	leave.Group, leave.Members = s.group, []kmsg.LeaveGroupRequestMember{{MemberID: <-joining}}
	rebalance.Remove()
	_, err := leave.RequestWith(t.Context(), s.Client(t))
	must(t, err)
	close(evicted)

	s.awaitKeys("a", "a")
	m.stop()
	s.wantCommit(0, 1)
}
