// Package dlq reads a dead-letter topic, sums it up and replays it.
package dlq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/deadletter"
)

// requestTimeout is how long a fault that may pass is put up with.
const requestTimeout = 15 * time.Second

// A Topic is a dead-letter topic as far as it reached when it was opened. What
// is written later is not read, so a replay whose records fail again still ends.
type Topic struct {
	name   string
	id     [16]byte
	client *kgo.Client
	// spans is indexed by partition.
	spans   []span
	reading reading
	// epochs has the leader epoch of each partition, or -1.
	epochs map[int32]int32

	// Expired counts the offsets that were deleted before a scan reached them.
	Expired int64
}

// A span is the offsets of a partition from next up to end.
type span struct {
	partition, leader int32
	next, end         int64
}

// Open finds the extent of a topic.
func Open(ctx context.Context, name string, connect func(...kgo.Opt) (*kgo.Client, error)) (*Topic, error) {
	client, err := connect(append(producerOptions(), commitsWithRetention(), kgo.RetryTimeout(requestTimeout/3))...)
	if err != nil {
		return nil, err
	}
	t := &Topic{name: name, client: client}
	if err := t.measure(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return t, nil
}

// Close ends the connections.
func (t *Topic) Close() { t.client.Close() }

// Partitions is how many the topic has.
func (t *Topic) Partitions() int { return len(t.spans) }

// Compacted is whether the topic is known to be, and so may have lost letters.
func (t *Topic) Compacted(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	compacted, _ := deadletter.Compacted(ctx, t.client, t.name) // Reading letters takes no right to ask.
	return compacted
}

func (t *Topic) measure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described, err := t.describe(ctx, t.name)
	if _, answered := errors.AsType[*kerr.Error](err); err != nil && !answered {
		return fmt.Errorf("no broker answers: %w", err)
	} else if err != nil {
		return t.explainRead(err)
	}
	admin := kadm.NewClient(t.client)
	starts, err := admin.ListStartOffsets(ctx, t.name)
	if err != nil {
		return t.explainRead(err)
	}
	ends, err := admin.ListCommittedOffsets(ctx, t.name)
	if err != nil {
		return t.explainRead(err)
	}

	t.epochs = map[int32]int32{}
	for _, p := range described.Partitions {
		t.epochs[p.Partition] = p.LeaderEpoch
	}
	t.id, t.spans = described.TopicID, make([]span, len(described.Partitions))
	for i := range t.spans {
		partition := int32(i)
		start, hasStart := starts.Lookup(t.name, partition)
		end, hasEnd := ends.Lookup(t.name, partition)
		if err := errors.Join(start.Err, end.Err); err != nil {
			return t.explainRead(fmt.Errorf("partition %d: %w", partition, err))
		} else if !hasStart || !hasEnd {
			return t.explainRead(fmt.Errorf("partition %d: %w", partition, kerr.LeaderNotAvailable))
		}
		t.spans[i] = span{partition, leaderOf(described, partition), start.Offset, max(start.Offset, end.Offset)}
	}
	return nil
}

// describe never creates the topic, and never answers from a cache.
func (t *Topic) describe(ctx context.Context, name string) (kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	resp, err := req.RequestWith(ctx, t.client)
	if err != nil {
		return kmsg.MetadataResponseTopic{}, err
	}
	if len(resp.Topics) != 1 {
		return kmsg.MetadataResponseTopic{}, errNoAnswer
	}
	return resp.Topics[0], kerr.ErrorForCode(resp.Topics[0].ErrorCode)
}

var errNoAnswer = errors.New("the broker left it out of its answer")

func leaderOf(topic kmsg.MetadataResponseTopic, partition int32) int32 {
	for _, p := range topic.Partitions {
		if p.Partition == partition {
			return p.Leader
		}
	}
	return -1
}

func (t *Topic) explainRead(err error) error {
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		return fmt.Errorf("topic %q does not exist: check its name, and that --bootstrap-server names its cluster", t.name)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("topic %q may not be read: grant this client Read on it", t.name)
	}
	return fmt.Errorf("read topic %q: %w", t.name, err)
}
