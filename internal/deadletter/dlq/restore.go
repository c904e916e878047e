package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/deadletter"
)

var (
	errNoCopy   = errors.New("the broker wrote it without a copy of the key and value")
	errNoSource = errors.New("it has no key or value: Kafka Streams no longer had the source record")
)

// whyNotReplayable is why an entry cannot be replayed, or nil. redirected is whether a topic
// is named in place of its own.
func (e Entry) whyNotReplayable(redirected bool) error {
	switch {
	case e.Letter.Format == deadletter.Kafka && e.Record.Key == nil && e.Record.Value == nil:
		return errNoCopy
	case e.Letter.Format == deadletter.Streams && e.Record.Key == nil && e.Record.Value == nil:
		return errNoSource
	case redirected:
		return nil
	}
	return e.Unreadable
}

func (r *replay) routeOf(e Entry) Route {
	return Route{From: e.Letter.Topic, To: cmp.Or(r.To, e.Letter.Topic), Group: cmp.Or(r.For, e.Letter.Group)}
}

// recipientGroup is the only group that is to handle a route's records, or empty for
// any. The readers of another topic have not had the original.
func (r *replay) recipientGroup(route Route) string {
	if route.To != route.From {
		return r.For
	}
	return route.Group
}

// findDestination lets a preview, too, tell of a topic that is not there.
func (r *replay) findDestination(ctx context.Context, topic string) error {
	if r.partitions[topic] > 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described, err := r.topic.describe(ctx, topic)
	if err == nil && len(described.Partitions) == 0 {
		err = kerr.LeaderNotAvailable
	}
	if err != nil {
		return fmt.Errorf("topic %q %w", topic, deadletter.ExplainWrite(err))
	}
	r.partitions[topic] = len(described.Partitions)
	return nil
}

// restore returns the marked record of each entry, or nil for one that is unfit.
func (r *replay) restore(ctx context.Context, entries []Entry) ([]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	records := make([]*kgo.Record, len(entries))
	for i, e := range entries {
		if e.whyNotReplayable(r.To != "") != nil {
			continue
		}
		route := r.routeOf(e)
		if err := r.findDestination(ctx, route.To); err != nil {
			return nil, err
		}
		producer, _, err := r.topic.client.ProducerID(ctx)
		if errors.Is(err, kerr.ClusterAuthorizationFailed) { // Brokers say so to a client that may write nowhere.
			return nil, fmt.Errorf("topic %q may not be written: grant this client Write on it, "+
				"and before Kafka 2.8 IdempotentWrite on the cluster: %w", route.To, err)
		} else if err != nil {
			return nil, fmt.Errorf("topic %q %w", route.To, deadletter.ExplainWrite(err))
		}
		records[i] = e.Letter.Replay(e.Record.Key, e.Record.Value, deadletter.Target{
			Topic: route.To, Partition: r.partitionOf(e, route), Group: r.recipientGroup(route), ProducerID: producer,
		})
	}
	return records, nil
}

// partitionOf is the original one, or else one that keeps together the records of
// a key, or those without a key from one partition.
func (r *replay) partitionOf(e Entry, route Route) int32 {
	partitions, original := r.partitions[route.To], e.Letter.Partition
	switch {
	case route.To == route.From && original >= 0 && int(original) < partitions:
		return original
	case e.Record.Key != nil:
		return deadletter.PartitionOf(e.Record.Key, partitions)
	case original >= 0:
		return original % int32(partitions)
	}
	return e.Record.Partition % int32(partitions)
}
