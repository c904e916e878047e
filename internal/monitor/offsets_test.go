package monitor_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// begin writes n records in a transaction, and returns the function that ends it and waits for its marker.
func begin(t *testing.T, c *kafkatest.Cluster, topic string, n int) func(kgo.TransactionEndTry) {
	t.Helper()
	producer := c.Client(t, kgo.TransactionalID(c.Name(t, "producer")), kgo.TransactionTimeout(5*time.Minute))
	must(t, producer.BeginTransaction())
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic}
	}
	must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	return func(outcome kgo.TransactionEndTry) {
		must(t, producer.EndTransaction(t.Context(), outcome))
		kafkatest.Eventually(t, func() error {
			stable, err := kadm.NewClient(producer).ListCommittedOffsets(t.Context(), topic)
			if err == nil && stable[topic][0].Offset <= records[n-1].Offset+1 {
				return errors.New("the marker is not written")
			}
			return err
		})
	}
}

func deleteBefore(t *testing.T, c *kafkatest.Cluster, topic string, partition int32, offset int64) {
	t.Helper()
	var before kadm.Offsets
	before.AddOffset(topic, partition, offset, -1)
	deleted, err := c.Admin(t).DeleteRecords(t.Context(), before)
	must(t, errors.Join(err, deleted.Error()))
}

func TestBrokerTransactionMarkerIsNoBacklog(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 1, nil)
	begin(t, c, topic, 3)(kgo.TryCommit)
	c.Commit(t, group, topic, offsets{0: 3})

	w := watch(t, c, group)
	for _, fetches := range []int{1, 0} { // A quiet tail is fetched once.
		g := w.group(group)
		known(t, "lag", g.Lag, 1)
		known(t, "backlog", g.Backlog, 0)
		known(t, "time lag", g.TimeLagSeconds, 0)
		equal(t, "status", g.Status, report.OK)
		equal(t, "fetches", w.sent(kmsg.Fetch), fetches)
	}

	begin(t, c, topic, 2)(kgo.TryAbort)
	for isolation, backlog := range map[assess.Isolation]int64{assess.ReadCommitted: 0, assess.ReadUncommitted: 2} {
		g := watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}}, assess.Settings{Isolation: isolation}).group(group)
		known(t, "lag", g.Lag, 4)
		known(t, "backlog under "+string(isolation), g.Backlog, backlog)
	}
	w.round()
	position := w.snapshot.Groups[0].Positions[0]
	known(t, "pending, counted on from the marker", position.Pending, 2)
	equal(t, "aborted", position.Aborted, 2)
}

func TestBrokerLoneRecordIsBacklog(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	stamps := every(time.Second, ago(time.Hour), 4)
	group, _ := lagging(t, c, 3, stamps...)
	withAndWithoutRead(t, c, group, func(t *testing.T, w *watcher, mayRead bool) {
		g := w.group(group)
		known(t, "backlog", g.Backlog, 1)
		w.wantAge(g.TimeLag, stamps[3])
		if !mayRead {
			wantNote(t, g, report.MaybeMarker, "")
		}
	})
}

func TestBrokerLongAbortedTailIsCounted(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 1, nil)
	begin(t, c, topic, 500)(kgo.TryAbort)
	c.Commit(t, group, topic, offsets{0: 0})
	g := watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}},
		assess.Settings{Isolation: assess.ReadCommitted}).group(group)
	known(t, "lag", g.Lag, 501)
	known(t, "backlog", g.Backlog, 0)
}

func TestBrokerMarkerIsNotTakenForTheOldestRecord(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 1, nil)
	begin(t, c, topic, 3)(kgo.TryCommit)
	c.Commit(t, group, topic, offsets{0: 3})
	describing := watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}, DescribeOnly: true}, assess.Settings{})
	describing.round()
	// A marker cannot be backdated, so the idle time after it is made by stamping ahead.
	burst := every(time.Millisecond, ago(-10*time.Minute), 500)
	c.ProduceAt(t, topic, 0, burst...)

	w := watch(t, c, group)
	w.round()
	equal(t, "oldest record", w.oldest().At.UnixMilli(), burst[0].UnixMilli())

	describing.round()
	stamp := describing.oldest()
	if bound, bounded := stamp.Error.Get(); bounded && (!stamp.MaybeMarker || stamp.At.Add(bound).Before(burst[0])) {
		t.Errorf("with Describe alone got %s, want an error that reaches to %v", dump(stamp), burst[0])
	}
}

func TestBrokerAbortedRecordsAreSkippedUnderReadCommitted(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := lagging(t, c, 3, recent(3)...)
	for range 3 {
		begin(t, c, topic, 50)(kgo.TryAbort)
	}
	live := every(time.Millisecond, ago(-10*time.Minute), 5)
	c.ProduceAt(t, topic, 0, live...)
	w := watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}}, assess.Settings{Isolation: assess.ReadCommitted})
	known(t, "backlog", w.group(group).Backlog, 5)
	equal(t, "oldest record", w.oldest().At.UnixMilli(), live[0].UnixMilli())
}

func TestBrokerOpenTransactionBehindAnAbortedOneHoldsTheGroupBack(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 1, nil)
	begin(t, c, topic, 5)(kgo.TryCommit)
	begin(t, c, topic, 5)(kgo.TryAbort)
	end := begin(t, c, topic, 40)
	w := watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}}, assess.Settings{Isolation: assess.ReadCommitted})
	heldBack := func() bool { return w.snapshot.Groups[0].Positions[0].HeldBack }

	w.afterCommit(c, group, topic, 4)
	equal(t, "held back with a committed record to read", heldBack(), false)
	known(t, "backlog", w.afterCommit(c, group, topic, 5).Backlog, 40)
	equal(t, "held back", heldBack(), true)
	end(kgo.TryAbort)
	known(t, "backlog after the abort", w.group(group).Backlog, 0)
}

func TestBrokerOpenTransactionIsTheProducersFault(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := lagging(t, c, 500, recent(500)...)
	begin(t, c, topic, 400)
	join(t, c, group, topic, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	watch(t, c, group).until(group, settled(1)) // A busy broker can take longer over the join than the window below.

	w := watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}},
		assess.Settings{Objective: time.Second, Window: time.Second})
	g := w.until(group, func(g *report.Group) bool { return settled(1)(g) && len(g.Findings) > 0 })
	known(t, "backlog", g.Backlog, 400)
	equal(t, "last stable offset", w.snapshot.Topics[topic].Logs[0].Stable, 500)
	equal(t, "cause", g.Findings[0].Cause, report.OpenTransaction)
	equal(t, "scaling helps", g.Findings[0].ScalingHelps, false)
}

func TestTrafficBetweenRequestsFakesNeitherLagNorTransaction(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group, topic := lagging(t, c, 1040, recent(1000)...)
	// The log ends at 1000 until the commit is read, and grows by 50 with every request after that.
	end := int64(1000)
	control(c, func(*kmsg.OffsetFetchRequest) kmsg.Response { end = 1050; return nil })
	control(c, func(request *kmsg.ListOffsetsRequest) kmsg.Response {
		if askedTime(request) != -1 {
			return nil
		}
		end += 50
		return endsAt(request, end-50)
	})

	w := watch(t, c, group)
	known(t, "lag", w.group(group).Lag, 10)
	equal(t, "last stable offset", w.snapshot.Topics[topic].Logs[0].Stable, 1050)
}

func TestStaleEndIsReadAgain(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group, _ := lagging(t, c, 1040, recent(1050)...)
	var answered atomic.Bool
	control(c, func(request *kmsg.ListOffsetsRequest) kmsg.Response {
		if askedTime(request) != -1 || answered.Swap(true) {
			return nil
		}
		return endsAt(request, 1000)
	})
	g := watch(t, c, group).group(group)
	known(t, "lag", g.Lag, 10)
	equal(t, "commit beyond the end", hasCause(g, report.CommitBeyondEnd), false)
}

func TestMovingLeaderAndCoordinatorAreAskedAgain(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group, _ := lagging(t, c, 60, recent(100)...)
	c.Fake.Fault(
		kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.NotLeaderForPartition},
		kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Err: kerr.NotCoordinator},
	)
	known(t, "lag", watch(t, c, group).group(group).Lag, 40)
}

func TestBrokerCommitBeyondTheEndIsAFinding(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, _ := lagging(t, c, 900, recent(200)...)
	g := watch(t, c, group).group(group)
	known(t, "lag", g.Lag, 0)
	equal(t, "commit beyond the end", hasCause(g, report.CommitBeyondEnd), true)
}

func recreate(t *testing.T, c *kafkatest.Cluster, topic string) {
	t.Helper()
	admin := c.Admin(t)
	_, err := admin.DeleteTopic(t.Context(), topic)
	must(t, err)
	kafkatest.Eventually(t, func() error {
		_, err := admin.CreateTopic(t.Context(), 1, -1, nil, topic)
		return err
	})
	kafkatest.Eventually(t, func() error {
		ends, err := c.Admin(t).ListEndOffsets(t.Context(), topic)
		if end, ok := ends.Lookup(topic, 0); err == nil && (!ok || end.Err != nil || end.Offset != 0) {
			return fmt.Errorf("the new topic's end is %+v", end)
		}
		return err
	})
}

func TestBrokerRecreatedTopicStartsAfresh(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	for name, written := range map[string]int{"shorter": 30, "longer": 8100} {
		t.Run(name, func(t *testing.T) {
			group, topic := lagging(t, c, 8000, recent(8000)...)
			w := watch(t, c, group)
			known(t, "lag before", w.group(group).Lag, 0)
			recreate(t, c, topic)
			c.Produce(t, topic, 0, written)
			g := w.afterCommit(c, group, topic, int64(written-5))

			known(t, "lag", g.Lag, 5)
			unknown(t, "input rate", g.InPerSecond)
			equal(t, "recreated events", count(g.Events, func(e report.Event) bool { return e.Kind == report.TopicRecreated }), 1)
			equal(t, "rewind", hasCause(g, report.OffsetRewind), false)
		})
	}
}

func (w *watcher) afterCommit(c *kafkatest.Cluster, group, topic string, offset int64) *report.Group {
	w.t.Helper()
	c.Commit(w.t, group, topic, offsets{0: offset})
	return w.group(group)
}

func TestRecreatedTopicIsDatedAgain(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		versions *kversion.Versions
		written  int
	}{
		"with IDs":    {kversion.Stable(), 900},
		"without IDs": {kversion.V2_7_0(), 300},
	} {
		t.Run(name, func(t *testing.T) {
			c := kafkatest.Fake(t, kfake.MaxVersions(test.versions))
			group, topic := lagging(t, c, 100, every(time.Second, ago(time.Hour), 500)...)
			w := watch(t, c, group)
			w.round()
			recreate(t, c, topic)
			stamps := recent(test.written)
			c.ProduceAt(t, topic, 0, stamps...)
			w.afterCommit(c, group, topic, 100)
			equal(t, "oldest record", w.oldest().At.UnixMilli(), stamps[100].UnixMilli())
		})
	}
}

func TestBrokerExpiredOffsetsAreNoBacklog(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	stamps := every(time.Second, ago(2*time.Hour), 5000)
	group, topic := lagging(t, c, 100, stamps...)

	deleteBefore(t, c, topic, 0, 4000)
	withAndWithoutRead(t, c, group, func(t *testing.T, w *watcher, _ bool) {
		g := w.group(group)
		known(t, "backlog", g.Backlog, 1000)
		known(t, "expired", g.Expired, 3900)
		w.wantAge(g.TimeLag, stamps[4000])
	})

	deleteBefore(t, c, topic, 0, 5000)
	w := watch(t, c, group)
	g := w.group(group)
	known(t, "backlog", g.Backlog, 0)
	known(t, "expired", g.Expired, 4900)
	equal(t, "requests for start, end and stable offset alone", w.sent(kmsg.ListOffsets, kmsg.Fetch), 3)
}

func TestBrokerNoCommitAndNothingRetainedIsHealthy(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 1, nil)
	c.Produce(t, topic, 0, 750)
	deleteBefore(t, c, topic, 0, 750)
	join(t, c, group, topic)

	g := watch(t, c, group).until(group, settled(1))
	known(t, "backlog", g.Backlog, 0)
	unknown(t, "committed", g.Partitions[0].Committed)
	wantNote(t, g, report.NeverCommitted, "")
	equal(t, "in trouble", g.InTrouble(), false)
}

func TestBrokerUncommittedRecordsAreCountedApart(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 2, nil)
	c.Produce(t, topic, 0, 100)
	c.Produce(t, topic, 1, 260)
	deleteBefore(t, c, topic, 1, 200)
	c.Commit(t, group, topic, offsets{0: 90})
	join(t, c, group, topic, kgo.ClientID("billing-1"))

	g := watch(t, c, group).until(group, settled(1))
	known(t, "lag", g.Lag, 10)
	known(t, "uncommitted", g.Uncommitted, 60)
	equal(t, "unmeasured partitions", g.UnmeasuredPartitions, 0)
	equal(t, "owner", g.Partitions[1].Owner.ClientID, "billing-1")
}

func TestBrokerRetentionAndDisksAreRead(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group := c.Name(t, "group")
	deleting := c.Topic(t, 1, map[string]string{"retention.ms": "3600000", "retention.bytes": "5000000"})
	compacting := c.Topic(t, 1, map[string]string{"retention.ms": "3600000", "cleanup.policy": "compact"})
	forEver := c.Topic(t, 1, map[string]string{"retention.ms": "9223372036854775807"})
	c.Produce(t, deleting, 0, 100)
	for _, topic := range []string{deleting, compacting, forEver} {
		c.Commit(t, group, topic, offsets{0: 0})
	}

	w := watch(t, c, group)
	for _, requests := range []int{1, 0} {
		w.round()
		topics := w.snapshot.Topics
		equal(t, "requests for settings", w.sent(kmsg.DescribeConfigs), requests)
		known(t, "retention time", topics[deleting].RetentionTime, time.Hour)
		known(t, "retention bytes", topics[deleting].RetentionBytes, 5_000_000)
		equal(t, "compacted", topics[compacting].Compacted, true)
		unknown(t, "retention under compaction", topics[compacting].RetentionTime)
		unknown(t, "endless retention", topics[forEver].RetentionTime)
		if topics[deleting].Logs[0].Bytes.Or(0) == 0 || len(w.snapshot.Disks) == 0 {
			t.Errorf("log %s, disks %s: want sizes", dump(topics[deleting].Logs), dump(w.snapshot.Disks))
		}
	}
}

func TestCompactedRangeIsCounted(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	testCompactedRange(t, c, map[string]string{"cleanup.policy": "compact"}, c.Fake.Compact)
}

// testCompactedRange writes ten keys a thousand times each, and waits for the cleaner.
func testCompactedRange(t *testing.T, c *kafkatest.Cluster, configs map[string]string, clean func()) {
	t.Helper()
	group, topic := c.Name(t, "group"), c.Topic(t, 1, configs)
	stamps := every(time.Second, ago(3*time.Hour), 10_000)
	records := make([]*kgo.Record, len(stamps))
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Key: fmt.Append(nil, i%10), Value: []byte("v"), Timestamp: stamps[i]}
	}
	c.ProduceRecords(t, records...)
	// The newest segment is never cleaned.
	c.ProduceRecords(t, &kgo.Record{Topic: topic, Key: []byte("last"), Value: []byte("v")})
	c.Commit(t, group, topic, offsets{0: 0})
	kafkatest.Eventually(t, func() error {
		clean()
		if g := watch(t, c, group).group(group); g.Backlog.Or(0) != 11 {
			return fmt.Errorf("want the 11 surviving records, got %s", dump(g))
		}
		return nil
	})

	withAndWithoutRead(t, c, group, func(t *testing.T, w *watcher, mayRead bool) {
		g := w.group(group)
		known(t, "lag", g.Lag, 10_001)
		if c.Real() { // kfake moves the log start past the batches that it empties.
			known(t, "expired", g.Expired, 0)
		}
		w.wantAge(g.TimeLag, stamps[9990])
		if !mayRead {
			wantNote(t, g, report.UpperBound, "")
		}
	})
}
