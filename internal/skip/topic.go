package skip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/offsets"
)

const (
	// reason is the error of a skipped record's dead letter.
	reason = "skipped with headway skip"
	// recentLetters is how far back each partition is searched for earlier skips,
	// or further if it has had more within the repeatWindow.
	recentLetters = 1000
)

var errCompacted = errors.New("it is compacted, so the next record with the same key would replace this one")

// ClientOptions are those that a Skipper's and a Topic's client needs.
func ClientOptions() []kgo.Opt {
	// An idempotent write cannot be given up on, and a second copy is harmless.
	return append(deadletter.ProducerOptions(), kgo.DisableIdempotentWrite(), kafkaconn.CollectAroundLargeWrites())
}

// Topic saves records as dead letters.
type Topic struct {
	Name   string
	Client *kgo.Client
}

func (t Topic) String() string { return "topic " + t.Name }

func (t Topic) check(ctx context.Context, plan *Plan) error {
	if t.Name == plan.Topic {
		return errors.New("that is the record's own topic, where it would block the group again")
	}
	if _, err := t.describe(ctx); err != nil {
		return fmt.Errorf("it %w", deadletter.ExplainWrite(err))
	}
	// Reading settings takes a right of its own. Without it, save finds out.
	if compacted, _ := deadletter.Compacted(ctx, t.Client, t.Name); compacted {
		return errCompacted
	}
	return nil
}

func (t Topic) describe(ctx context.Context) (kadm.TopicDetail, error) {
	metadata, err := kadm.NewClient(t.Client).Metadata(ctx, t.Name)
	return metadata.Topics[t.Name], cmp.Or(err, metadata.Topics[t.Name].Err)
}

func (t Topic) earlier(ctx context.Context, plan *Plan) ([]pastSkip, error) {
	admin := kadm.NewClient(t.Client)
	topic, topicErr := t.describe(ctx)
	starts, startErr := admin.ListStartOffsets(ctx, t.Name)
	ends, endErr := admin.ListEndOffsets(ctx, t.Name)
	recent, recentErr := admin.ListOffsetsAfterMilli(ctx, time.Now().Add(-repeatWindow).UnixMilli(), t.Name)
	if err := cmp.Or(topicErr, startErr, endErr, recentErr, starts.Error(), ends.Error(), recent.Error()); err != nil {
		return nil, err
	}
	var skips []pastSkip
	for number, partition := range topic.Partitions {
		start, end := starts[t.Name][number].Offset, ends[t.Name][number].Offset
		span := offsets.Range{From: max(start, min(end-recentLetters, recent[t.Name][number].Offset)), To: end}
		log := partitionLog{topic: t.Name, topicID: topic.ID, partition: number, leader: partition.Leader}
		for record, err := range log.records(ctx, t.Client, span, kafkaconn.ReadUncommitted) {
			if errors.As(err, new(*kafkaconn.TooLargeError)) {
				continue // No skip could have written it.
			} else if err != nil {
				return nil, err
			}
			letter, _ := deadletter.Unwrap(record.Headers) // Any other record has no origin, and matches nothing.
			if letter.Message == reason && letter.Group == plan.Group && letter.Topic == plan.Topic && letter.Partition == plan.Partition {
				skips = append(skips, pastSkip{letter.Offset, record.Timestamp})
			}
		}
	}
	return skips, nil
}

func (t Topic) save(ctx context.Context, plan *Plan) (*Receipt, error) {
	r := plan.Record
	letter := deadletter.Wrap(t.Name, r.Key, r.Value, r.Headers, deadletter.Origin{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Group: plan.Group, Message: reason, Timestamp: r.Timestamp,
	})
	var unknown error
	written, err := deadletter.NewGuard(t.Client, t.Name, func(why error) { unknown = why }).Admit(ctx, letter)
	switch {
	case errors.Is(err, deadletter.ErrCompacted):
		return nil, errCompacted
	case unknown != nil:
		return nil, fmt.Errorf("it may be compacted, which would erase the record: grant DescribeConfigs on it: %w", unknown)
	case err == nil && !written:
		err = t.Client.ProduceSync(ctx, letter).FirstErr()
		if deadletter.RefusedForContent(err) {
			err = t.Client.ProduceSync(ctx, letter).FirstErr()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("it %w", deadletter.ExplainWrite(err))
	}
	return &Receipt{Topic: t.Name, Partition: letter.Partition, Offset: letter.Offset}, nil
}
