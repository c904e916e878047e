package main

import (
	"context"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
)

// goContenders consume until the process exits, or return the reason why not.
// The three baselines keep franz-go's defaults. Its automatic commits pass the
// records in their queues, so they do less than a safe consumer has to.
var goContenders = map[string]func(context.Context, job, *handler) error{
	bare:         consumeBare,
	perPartition: consumePerPartition,
	hashedLanes:  consumeHashedLanes,
	ours:         consumeHeadway,
	httpLoop:     postInLoop,
}

// queuedRecords lets the lanes read about as far ahead as Headway's default
// budget does. With short queues, one busy lane would hold up all the others.
const queuedRecords = 128 << 10

func consumeBare(ctx context.Context, j job, h *handler) error {
	return poll(ctx, j, func(p kgo.FetchTopicPartition) {
		for _, r := range p.Records {
			h.handle(r.Value)
		}
	})
}

func consumePerPartition(ctx context.Context, j job, h *handler) error {
	var queues [partitions]chan []*kgo.Record
	for i := range queues {
		queues[i] = make(chan []*kgo.Record, 2)
		go func() {
			for records := range queues[i] {
				for _, r := range records {
					h.handle(r.Value)
				}
			}
		}()
	}
	return poll(ctx, j, func(p kgo.FetchTopicPartition) { queues[p.Partition] <- p.Records })
}

func consumeHashedLanes(ctx context.Context, j job, h *handler) error {
	lanes := make([]chan *kgo.Record, j.Workers)
	for i := range lanes {
		lanes[i] = make(chan *kgo.Record, queuedRecords/j.Workers)
		go func() {
			for r := range lanes[i] {
				h.handle(r.Value)
			}
		}()
	}
	return poll(ctx, j, func(p kgo.FetchTopicPartition) {
		for _, r := range p.Records {
			lanes[crc32.ChecksumIEEE(r.Key)%uint32(len(lanes))] <- r
		}
	})
}

func poll(ctx context.Context, j job, dispatch func(kgo.FetchTopicPartition)) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(j.Brokers...), kgo.ConsumerGroup(j.Group), kgo.ConsumeTopics(j.Topic), countTraffic())
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachPartition(dispatch)
	}
}
