package kafkafeed_test

import (
	"context"
	"log/slog"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
)

// Each partition has one batch of about four times its share, and the pool holds a tenth of them.
const (
	widePartitions = 100
	wideBatch      = 100
	wideValue      = 1000
	wideBudget     = 3 << 20
)

type fetchedBytes struct{ atomic.Int64 }

func (b *fetchedBytes) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, e2e kgo.BrokerE2E) {
	if key == kmsg.Fetch.Int16() {
		b.Add(int64(e2e.BytesRead))
	}
}

// drainWide waits until so many records are handled, and returns the bytes that were fetched.
func drainWide(t *testing.T, records uint64, handle func(context.Context, *headway.Record) error) int64 {
	t.Helper()
	var network kfake.VirtualNetwork
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(network.Listen), kfake.SeedTopics(widePartitions, simTopic))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(network.DialContext),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ManualFlushing())
	if err != nil {
		t.Fatal(err)
	}
	defer producer.Close()
	for i := range widePartitions * wideBatch {
		r := &kgo.Record{Topic: simTopic, Partition: int32(i / wideBatch), Key: []byte(strconv.Itoa(i)), Value: make([]byte, wideValue)}
		producer.Produce(t.Context(), r, nil)
	}
	if err := producer.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}

	var fetched fetchedBytes
	source := kafka.Source{
		Brokers: cluster.ListenAddrs(), Group: "billing", Topics: []string{simTopic},
		ClientOptions: []kgo.Opt{kgo.Dialer(network.DialContext), kgo.WithHooks(&fetched)},
	}
	consumer, err := headway.New(source, handle,
		headway.Config{MaxBufferBytes: wideBudget, MinConcurrency: 8, MaxConcurrency: 8, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- consumer.Run(ctx) }()
	for began := time.Now(); consumer.Stats().Handled < records && time.Since(began) < time.Minute; {
		time.Sleep(100 * time.Millisecond)
		if stats := consumer.Stats(); stats.BufferedBytes > wideBudget+widePartitions*2*wideValue {
			t.Errorf("%d bytes are buffered", stats.BufferedBytes)
		}
	}
	if handled := consumer.Stats().Handled; handled != records {
		t.Errorf("%d records were handled, want %d", handled, records)
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
	return fetched.Load()
}

func TestBatchesLargerThanTheSharesAreFetchedAboutOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const records = widePartitions * wideBatch
		fetched := drainWide(t, records, func(context.Context, *headway.Record) error {
			time.Sleep(10 * time.Millisecond)
			return nil
		})
		if times := float64(fetched) / (records * wideValue); times > 1.5 {
			t.Errorf("the backlog was fetched %.1f times", times)
		}
	})
}

func TestPartitionsThatAreStuckOnThePoolDoNotStopTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		drainWide(t, widePartitions/2*wideBatch, func(_ context.Context, r *headway.Record) error {
			time.Sleep(10 * time.Millisecond)
			if r.Partition%2 == 0 {
				return headway.RetryAfter(errNotNow, time.Hour)
			}
			return nil
		})
	})
}
