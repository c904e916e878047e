package rabbitmq

import (
	"context"
	"net/url"
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// markUncounted finds the queues whose consumers feed no counters. Only the channels of AMQP 0-9-1 feed them,
// and that a queue has counters proves little: one look at a message in the web console leaves some.
func (o *Observer) markUncounted(ctx context.Context, l *listing, brokerCounts bool) {
	for i := range l.queues {
		l.queues[i].NeverConsumed = l.queues[i].NeverConsumed && brokerCounts
	}
	consumed := func(q snapshot.Queue) bool { return q.Consumers > 0 && o.wants(q.Name) }
	if !slices.ContainsFunc(l.queues, consumed) {
		return
	}
	var consumers []struct {
		Queue   any `json:"queue"`
		Channel any `json:"channel_details"`
	}
	failed := o.get(ctx, "consumers", url.Values{"columns": {"queue,channel_details.name"}}, &consumers)
	if failed == nil {
		o.channelless = map[queueID]bool{}
		for _, consumer := range consumers {
			if text(consumer.Channel, "name") == "" {
				o.channelless[queueID{text(consumer.Queue, "vhost"), text(consumer.Queue, "name")}] = true
			}
		}
	}
	for i := range l.queues {
		q := &l.queues[i]
		// A counter is absent until its event has first happened, which a message in hand rules out.
		absent := q.Delivered == 0 && q.Finished == 0 && (q.Unacknowledged > 0 || failed != nil)
		if q.Consumers > 0 && (!brokerCounts || absent || o.channelless[queueID{q.Vhost, q.Name}]) {
			q.Uncounted = true
			q.Rates.OutPerSecond = maybe.Value[float64]{}
		}
	}
}
