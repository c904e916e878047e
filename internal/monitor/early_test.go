package monitor_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestBrokerTheLagsComeBeforeAnyDating(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	topic, group := c.Topic(t, 2, nil), c.Name(t, "group")
	c.Produce(t, topic, 0, 10)
	c.Produce(t, topic, 1, 5)
	c.Commit(t, group, topic, offsets{0: 3, 1: 5})

	w := watch(t, c, group)
	var early *report.Report
	whole := w.monitor.Round(snapshot.WithEarly(t.Context(), func(snap *snapshot.Snapshot) {
		early = assess.Early(snap, assess.Settings{})
		equal(t, "fetches", w.sent(kmsg.Fetch), 0)
	}))
	if early == nil {
		t.Fatal("nothing was shown early")
	}
	first, then := groupIn(t, early, group), groupIn(t, whole, group)
	equal(t, "status", first.Status, report.Unknown)
	known(t, "early lag", first.Lag, 7)
	unknown(t, "early time lag", first.TimeLagSeconds)
	for i, p := range then.Partitions {
		equal(t, "a partition's early lag", first.Partitions[i].Lag, p.Lag)
	}
	equal(t, "dated", then.TimeLagSeconds.Known(), true)
}
