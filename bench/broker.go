package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/testkit/kafkajvm"
)

// A broker is the Kafka that the contenders read, and the topics made on it.
type broker struct {
	addrs       []string
	description string
	cluster     *kafkajvm.Cluster // Nil when the broker is someone else's.
	admin       *kadm.Client
	topics      []string
}

func startBroker(ctx context.Context) (_ *broker, err error) {
	b := &broker{}
	if shared := os.Getenv(kafkajvm.EnvShared); shared != "" {
		b.addrs, b.description = strings.Split(shared, ","), "Kafka was already running."
	} else {
		progress("starting Kafka")
		if b.cluster, err = kafkajvm.Start(ctx, kafkajvm.Config{FullJIT: true}); err != nil {
			return nil, err
		}
		b.addrs, b.description = []string{b.cluster.Nodes[0].Addr}, "Kafka "+kafkajvm.Version+" ran on the same cores."
	}
	if b.admin, err = kadm.NewOptClient(kgo.SeedBrokers(b.addrs...), kgo.MetadataMinAge(50*time.Millisecond)); err != nil {
		return nil, err
	}
	return b, nil
}

func (b *broker) close() error {
	defer b.admin.Close()
	if b.cluster != nil {
		return b.cluster.Close()
	}
	return b.deleteTopics()
}

func (b *broker) createTopic(ctx context.Context, partitions int) (string, error) {
	topic := "bench-" + rand.Text()
	if _, err := b.admin.CreateTopic(ctx, int32(partitions), 1, nil, topic); err != nil {
		return "", fmt.Errorf("create a topic on %s: %w", b.addrs[0], err)
	}
	b.topics = append(b.topics, topic)
	return topic, b.awaitLeaders(ctx, topic, partitions)
}

// awaitLeaders keeps clients from backing off a partition that is not served yet.
func (b *broker) awaitLeaders(ctx context.Context, topic string, partitions int) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		ends, err := b.admin.ListEndOffsets(ctx, topic)
		if err = errors.Join(err, ends.Error()); err == nil && len(ends[topic]) == partitions {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for a new topic's leaders: %w", errors.Join(ctx.Err(), err))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// empty deletes a topic's records, which is far quicker than to make another with many partitions.
func (b *broker) empty(ctx context.Context, topic string) error {
	ends, err := b.admin.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return fmt.Errorf("list a topic's ends: %w", err)
	}
	deleted, err := b.admin.DeleteRecords(ctx, ends.Offsets())
	if err = errors.Join(err, deleted.Error()); err != nil {
		return fmt.Errorf("delete a topic's records: %w", err)
	}
	return nil
}

// deleteTopics takes no context, because it also cleans up after an interrupt.
func (b *broker) deleteTopics() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	deleted, err := b.admin.DeleteTopics(ctx, b.topics...)
	if err = errors.Join(err, deleted.Error()); err != nil {
		return fmt.Errorf("delete topics: %w", err)
	}
	b.topics = nil
	return nil
}

func (b *broker) producer(topic string, opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts,
		kgo.SeedBrokers(b.addrs...),
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	)...)
}

// fill returns a new topic that holds the load.
func (b *broker) fill(ctx context.Context, l load, hooks ...kgo.Hook) (string, error) {
	topic, err := b.createTopic(ctx, cmp.Or(l.partitions, partitions))
	if err != nil {
		return "", err
	}
	// The linger and the buffer are large enough for every batch to be full.
	client, err := b.producer(topic, kgo.ProducerBatchMaxBytes(l.batchBytes), kgo.ProducerBatchCompression(l.codec),
		kgo.ProducerLinger(time.Minute), kgo.MaxBufferedRecords(partitions*int(l.batchBytes)/4),
		kgo.MaxBufferedBytes(64<<20), kgo.WithHooks(hooks...))
	if err != nil {
		return "", err
	}
	defer client.Close()

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	promise := failOnError(fail)
	produced := 0
	for r := range l.records {
		if ctx.Err() != nil {
			break
		}
		client.Produce(ctx, r, promise)
		produced++
		if l.flushEvery > 0 && produced%l.flushEvery == 0 {
			promise(nil, client.Flush(ctx))
		}
	}
	if err := errors.Join(client.Flush(ctx), context.Cause(ctx)); err != nil {
		return "", fmt.Errorf("fill a topic: %w", err)
	}
	return topic, nil
}

// trickle publishes one record at a time, each stamped with the time, until
// ctx ends or a write fails.
func (b *broker) trickle(ctx context.Context, topic string, partitions int, gap time.Duration) error {
	client, err := b.producer(topic, kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	for i := uint32(0); ; i++ {
		r := stamp{key: i % keyCount, sequence: i / keyCount, published: time.Now().UnixNano()}.record()
		r.Partition = int32(int(i) % partitions)
		if err := client.ProduceSync(ctx, r).FirstErr(); err != nil {
			return fmt.Errorf("publish: %w", err)
		}
		time.Sleep(gap)
	}
}

func failOnError(fail context.CancelCauseFunc) func(*kgo.Record, error) {
	return func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
	}
}

// A batchMeter is a producer's hook that adds up what was really written.
type batchMeter struct {
	mu    sync.Mutex
	total batchTotals
}

type batchTotals struct{ plain, compressed, largest uint64 }

func (m *batchMeter) totals() batchTotals {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}

func (m *batchMeter) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.ProduceBatchMetrics) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.plain += uint64(batch.UncompressedBytes)
	m.total.compressed += uint64(batch.CompressedBytes)
	m.total.largest = max(m.total.largest, uint64(batch.UncompressedBytes))
}
