package monitor_test

import (
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// afterCommitsAreRead is a hook that holds a round up at its first answer about commits.
type afterCommitsAreRead func()

func (do afterCommitsAreRead) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if kmsg.Key(key) == kmsg.OffsetFetch {
		do()
	}
}

func watchInterrupted(t *testing.T, c *kafkatest.Cluster, group string, do func()) *watcher {
	t.Helper()
	hook := kgo.WithHooks(afterCommitsAreRead(sync.OnceFunc(do)))
	return watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}, ClientOptions: []kgo.Opt{hook}}, assess.Settings{})
}

func TestBrokerRecordsDeletedJustAfterTheirCommitAreNotLost(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	for _, want := range []struct{ committed, expired int64 }{{80, 0}, {50, 30}} {
		group, topic := lagging(t, c, 10, recent(100)...)
		g := watchInterrupted(t, c, group, func() {
			c.Commit(t, group, topic, offsets{0: want.committed})
			deleteBefore(t, c, topic, 0, 80)
		}).group(group)
		known(t, "expired", g.Expired, want.expired)
		known(t, "backlog", g.Backlog, 20)
		equal(t, "data_expired", hasCause(g, report.DataExpired), want.expired > 0)
	}
}

func TestALossThatCannotBeConfirmedIsUnknown(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group, topic := lagging(t, c, 10, recent(100)...)
	deleteBefore(t, c, topic, 0, 80)
	g := watchInterrupted(t, c, group, func() { failing(c, kmsg.OffsetFetch, kerr.NotCoordinator, kfake.Fault{}) }).group(group)
	equal(t, "status", g.Status, report.Unknown)
	equal(t, "unmeasured partitions", g.UnmeasuredPartitions, 1)
	equal(t, "problems", len(g.Problems), 1)
}
