package kafkafeed_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/vitals"
	"github.com/headway/headway/kafka"
)

// writtenVitals runs a consumer for two minutes of virtual time, and returns what it
// wrote for each partition. Partition 0 has one record, and partition 1 none.
func writtenVitals(
	t *testing.T, commitInterval time.Duration, handle func(context.Context, *headway.Record) error,
) (written [2][]vitals.Vitals) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var network kfake.VirtualNetwork
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "orders"), kfake.ListenFn(network.Listen))
	must(err)
	defer cluster.Close()
	dial := kgo.Dialer(network.DialContext)
	producer, err := kgo.NewClient(dial, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	must(err)
	defer producer.Close()
	must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr())

	var mu sync.Mutex
	cluster.ControlKey(kmsg.OffsetCommit.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		mu.Lock()
		defer mu.Unlock()
		for _, p := range req.(*kmsg.OffsetCommitRequest).Topics[0].Partitions {
			note, _ := commitnote.Decode(commitnote.Place{Topic: "orders", Partition: p.Partition, Commit: p.Offset}, *p.Metadata)
			v, ok := note.Vitals.Get()
			if !ok {
				t.Errorf("partition %d was committed without vitals: %q", p.Partition, *p.Metadata)
			}
			written[p.Partition] = append(written[p.Partition], v)
		}
		return nil, nil, false
	})
	consumer, err := headway.New(kafka.Source{
		Brokers: cluster.ListenAddrs(), Group: "billing", Topics: []string{"orders"}, CommitInterval: commitInterval,
		ClientOptions: []kgo.Opt{dial},
	}, handle, headway.Config{Logger: slog.New(slog.DiscardHandler)})
	must(err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	must(consumer.Run(ctx))
	mu.Lock()
	defer mu.Unlock()
	return written
}

func TestVitalsAreKeptFreshOnlyWhereThereIsABacklog(t *testing.T) {
	for _, commitInterval := range []time.Duration{time.Second, 3900 * time.Millisecond, 7 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			written := writtenVitals(t, commitInterval, func(context.Context, *headway.Record) error {
				return headway.Permanent(context.DeadlineExceeded)
			})
			stuck, idle := written[0], written[1]
			if len(stuck) < 12 || len(stuck) > 40 || len(idle) != 1 {
				t.Fatalf("committing every %s: %d commits with a backlog, and %d without", commitInterval, len(stuck), len(idle))
			}
			for i, v := range stuck[1:] {
				if gap := v.WrittenAt.Sub(stuck[i].WrittenAt); gap > vitals.Interval {
					t.Errorf("committing every %s: a gap of %s", commitInterval, gap)
				}
			}
			if b := stuck[len(stuck)-1].Blocker.Or(vitals.Blocker{}); b.Held != vitals.HeldNoDestination {
				t.Errorf("the blocker is %+v", b)
			}
		})
	}
}

func TestANewBlockerIsWrittenWithTheNextCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failedAt := make(chan time.Time, 1)
		written := writtenVitals(t, time.Second, func(context.Context, *headway.Record) error {
			time.Sleep(30500 * time.Millisecond)
			failedAt <- time.Now()
			return headway.Permanent(context.DeadlineExceeded)
		})
		for _, v := range written[0] {
			if v.Blocker.Known() {
				if delay := v.WrittenAt.Sub(<-failedAt); delay > time.Second {
					t.Errorf("it was written after %s", delay)
				}
				return
			}
		}
		t.Error("it was never written")
	})
}
