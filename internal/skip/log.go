package skip

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/offsets"
)

// throttledPause follows an empty answer, which is how a broker throttles.
const throttledPause = 200 * time.Millisecond

// partitionLog says where a partition's records are.
type partitionLog struct {
	topic             string
	topicID           [16]byte
	partition, leader int32
}

// records yields the records of a span, and ends at the first error. Only after a
// [kafkaconn.TooLargeError] can it go on, past the offsets that the error names.
func (l partitionLog) records(ctx context.Context, client *kgo.Client, span offsets.Range, isolation int8) iter.Seq2[*kgo.Record, error] {
	partition := kafkaconn.Partition{Topic: l.topic, TopicID: l.topicID, Number: l.partition}
	return func(yield func(*kgo.Record, error) bool) {
		cursor := kafkaconn.ReadRange(partition, span, isolation)
		defer func() { cursor.Close() }()
		for !cursor.Done() {
			records, err := cursor.Next(ctx, client.Broker(int(l.leader)))
			if errors.Is(err, kafkaconn.ErrNoRecords) {
				time.Sleep(throttledPause)
				continue
			}
			if err != nil {
				large, passable := errors.AsType[*kafkaconn.TooLargeError](err)
				if !yield(nil, fmt.Errorf("at offset %d: %w", cursor.Rest().From, err)) || !passable {
					return
				}
				cursor.Close()
				cursor = kafkaconn.ReadRange(partition, offsets.Range{From: large.Offsets.To, To: span.To}, isolation)
			}
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}
