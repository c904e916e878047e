package monitor_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestBrokerPartitionsThatNobodyWasGivenStillExist(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 2, nil)
	c.Commit(t, group, topic, offsets{0: 0, 1: 0})
	member := join(t, c, group, topic, kgo.MetadataMaxAge(time.Hour), kgo.MetadataMinAge(10*time.Millisecond))
	equal(t, "status before", watch(t, c, group).until(group, settled(1)).Status, report.OK)

	_, err := c.Admin(t).UpdatePartitions(t.Context(), 4, topic)
	must(t, err)
	kafkatest.Eventually(t, func() error { // The broker learns of them after the controller.
		ends, err := c.Admin(t).ListEndOffsets(t.Context(), topic)
		if err == nil && len(ends[topic]) != 4 {
			return fmt.Errorf("%d partitions", len(ends[topic]))
		}
		return errors.Join(err, ends.Error())
	})
	first := ago(time.Hour)
	c.ProduceAt(t, topic, 2, every(time.Second, first, 200)...)
	c.ProduceAt(t, topic, 3, recent(28)...)

	w := watch(t, c, group)
	g := w.group(group)
	known(t, "backlog", g.Backlog, 228)
	w.wantAge(g.TimeLag, first)
	if g.Status != report.Stalled || len(g.Findings) != 1 || g.Findings[0].Cause != report.Unassigned ||
		len(g.Findings[0].Partitions) != 2 {
		t.Fatalf("one look gave %s", dump(g))
	}

	member.ForceMetadataRefresh()
	g = w.until(group, settled(1))
	equal(t, "unassigned once taken", hasCause(g, report.Unassigned), false)
}

func TestBrokerAnAbortedTailIsUnknownWithoutRead(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 1, nil)
	c.Commit(t, group, topic, offsets{0: 0})
	producer := c.Client(t, kgo.TransactionalID(c.Name(t, "producer")))
	must(t, producer.BeginTransaction())
	records := make([]*kgo.Record, 200)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Timestamp: ago(time.Hour)}
	}
	must(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	must(t, producer.EndTransaction(t.Context(), kgo.TryAbort))
	join(t, c, group, topic, kgo.FetchIsolationLevel(kgo.ReadCommitted()))

	withAndWithoutRead(t, c, group, func(t *testing.T, w *watcher, mayRead bool) {
		w.until(group, func(g *report.Group) bool { return settled(1)(g) && g.Lag.Or(0) == 201 })
		g := w.group(group)
		equal(t, "status", g.Status, report.Unknown)
		known(t, "the wait that is proved", g.TimeLagAtLeastSeconds, 0)
		if mayRead {
			equal(t, "problems", len(g.Problems), 0)
		} else {
			wantProblem(t, g.Problems, report.Denied, "Read ACL on topic "+topic)
		}
	})
}
