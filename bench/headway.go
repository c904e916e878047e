package main

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
)

func consumeHeadway(ctx context.Context, j job, h *handler) error {
	consumer, err := headway.New(
		kafka.Source{Brokers: j.Brokers, Group: j.Group, Topics: []string{j.Topic}, ClientOptions: []kgo.Opt{countTraffic()}},
		func(_ context.Context, r *headway.Record) error {
			h.handle(r.Value)
			return nil
		},
		headway.Config{MinConcurrency: j.Workers, MaxConcurrency: j.Workers, MaxBufferBytes: 64 << 20},
	)
	if err != nil {
		return err
	}
	if j.Stuck {
		go func() {
			for !slices.ContainsFunc(consumer.Stats().Partitions, isStuckAndFull) {
				time.Sleep(20 * time.Millisecond)
			}
			h.shareFilled.Store(true)
		}()
	}
	return consumer.Run(ctx)
}

func isStuckAndFull(p headway.PartitionStats) bool {
	return p.Partition == partitions-1 && p.Running > 0 && slices.Contains(p.Paused, headway.PauseShareFull)
}
