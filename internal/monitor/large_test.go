package monitor_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/rawbatch"
)

func TestBrokerARecordDeepInALargeBatchIsDatedWithinItsError(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	topic, group := c.Topic(t, 1, nil), c.Name(t, "group")
	first := ago(time.Hour).Truncate(time.Millisecond)
	var records []rawbatch.Record
	for i := range int64(20) {
		records = append(records, rawbatch.Record{Offset: i, Millis: i * time.Minute.Milliseconds(), Zeros: 1 << 20})
	}
	batch := rawbatch.Encode(kmsg.RecordBatch{FirstTimestamp: first.UnixMilli()}, rawbatch.Zstd, slices.Values(records))
	metadata, err := c.Admin(t).Metadata(t.Context(), topic)
	if err != nil {
		t.Fatal(err)
	}
	client := c.Client(t)
	if err := client.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}
	rawbatch.Produce(t, client.Broker(int(metadata.Topics[topic].Partitions[0].Leader)), topic, 0, batch)
	c.Commit(t, group, topic, offsets{0: 15})

	w := watch(t, c, group)
	g := w.group(group)
	known(t, "backlog", g.Backlog, 5)
	oldest, want := w.oldest(), first.Add(15*time.Minute)
	bound, bounded := oldest.Error.Get()
	if off := math.Abs(oldest.At.Sub(want).Seconds()); !bounded || off > bound.Seconds() || g.Status == report.OK {
		t.Errorf("the record is dated %.3f s off, with an error of %v, and the group is %s", off, oldest.Error, g.Status)
	}
	if c.Real() && bound != 0 { // kfake's search is not Kafka's.
		t.Errorf("the error is %v, though a search can find the record", bound)
	}
}
