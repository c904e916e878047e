package dlq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/offsets"
)

const retryPause = 200 * time.Millisecond

// An Entry is one record of a dead-letter topic.
type Entry struct {
	// Record says where and when the letter was written, and has the key and value.
	Record *kgo.Record
	Letter deadletter.Letter
	// Unreadable is why Letter has no origin, or nil.
	Unreadable error
}

func newEntry(r *kgo.Record) Entry {
	letter, err := deadletter.Unwrap(r.Headers)
	return Entry{r, letter, err}
}

// Scan visits the entries that match, a partition at a time and oldest first,
// until visit returns an error.
func (t *Topic) Scan(ctx context.Context, filter Filter, visit func(Entry) error) error {
	for _, s := range t.spansFor(filter) {
		for s.next < s.end {
			records, err := t.read(ctx, &s)
			if err != nil {
				return err
			}
			for _, r := range records {
				if entry := newEntry(r); filter.matches(entry) {
					if err := visit(entry); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}

func (t *Topic) spansFor(f Filter) (spans []span) {
	for _, s := range t.spans {
		if f.Partition.Or(s.partition) != s.partition {
			continue
		}
		if wanted, given := f.Offsets.Get(); given {
			s.end = min(s.end-1, wanted.Last) + 1
			s.next = min(max(s.next, wanted.First), s.end)
		}
		spans = append(spans, s)
	}
	return spans
}

// read returns the next records of a span, which may be none, and moves past them.
func (t *Topic) read(ctx context.Context, s *span) ([]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		records, err := t.fetch(ctx, s)
		if err == nil {
			return records, nil
		}
		err = fmt.Errorf("partition %d at offset %d: %w", s.partition, s.next, err)
		if large, ok := errors.AsType[*kafkaconn.TooLargeError](err); ok {
			return nil, t.explainRead(fmt.Errorf("%w; to read what follows, give --partition %d --offset %d-",
				err, s.partition, large.Offsets.To))
		}
		refusal, refused := errors.AsType[*kerr.Error](err)
		if (refused && !refusal.Retriable) || !backoff.Sleep(ctx, retryPause) {
			return nil, t.explainRead(err)
		}
		if described, err := t.describe(ctx, t.name); err == nil {
			s.leader = leaderOf(described, s.partition)
		}
	}
}

// A reading is the cursor of the span that was read last. It is kept because a
// batch may fill many pages, and can only be decompressed from its start.
type reading struct {
	partition int32
	cursor    *kafkaconn.Cursor
}

func (t *Topic) fetch(ctx context.Context, s *span) ([]*kgo.Record, error) {
	if s.leader < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	rest := offsets.Range{From: s.next, To: s.end}
	if r := t.reading; r.cursor == nil || r.partition != s.partition || r.cursor.Rest() != rest {
		partition := kafkaconn.Partition{Topic: t.name, TopicID: t.id, Number: s.partition}
		t.reading = reading{s.partition, kafkaconn.ReadRange(partition, rest, kafkaconn.ReadCommitted)}
	}
	records, err := t.reading.cursor.Next(ctx, t.client.Broker(int(s.leader)))
	s.next = t.reading.cursor.Rest().From
	if err != nil {
		t.reading = reading{} // Damage may have come on the way, so a retry fetches again.
	}
	if errors.Is(err, kerr.OffsetOutOfRange) {
		return nil, t.skipExpired(ctx, s)
	}
	return records, err
}

// skipExpired moves a span up to the oldest record that retention has left.
func (t *Topic) skipExpired(ctx context.Context, s *span) error {
	starts, err := kadm.NewClient(t.client).ListStartOffsets(ctx, t.name)
	if err != nil {
		return err
	}
	start, _ := starts.Lookup(t.name, s.partition)
	if start.Err != nil {
		return start.Err
	}
	if start.Offset <= s.next {
		return fmt.Errorf("the log has been truncated: %w", kerr.OffsetOutOfRange)
	}
	next := min(start.Offset, s.end)
	t.Expired += next - s.next
	s.next = next
	return nil
}
