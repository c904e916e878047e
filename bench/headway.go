package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
)

func consumeHeadway(ctx context.Context, j job, h *handler) error {
	config := headway.Config{MinConcurrency: j.Workers, MaxConcurrency: j.Workers, MaxBufferBytes: 64 << 20}
	if j.StuckEvery > 0 {
		config.Ordering = headway.Unordered // A stuck key would hold up its later records.
	}
	if j.Tenants {
		config.Tenant = tenantOf
	}
	consumer, err := headway.New(
		kafka.Source{Brokers: j.Brokers, Group: j.Group, Topics: []string{j.Topic}, ClientOptions: []kgo.Opt{countTraffic()}},
		func(_ context.Context, r *headway.Record) error {
			if h.down(r.Value) {
				return errTenantDown
			}
			if j.StuckEvery > 0 && r.Offset%j.StuckEvery == 0 {
				return h.keepStuck(r)
			}
			h.handle(r.Value)
			return nil
		},
		config,
	)
	if err != nil {
		return err
	}
	h.consumer.Store(consumer)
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

// keepStuck counts a record as handled, and has it wait in the buffer for the rest of the run.
func (h *handler) keepStuck(r *headway.Record) error {
	h.handle(r.Value)
	return headway.RetryAfter(errors.New("it is stuck"), time.Hour)
}
