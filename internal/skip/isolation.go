package skip

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
)

const tellIsolation = "Give the consumers' isolation.level: --isolation-level read_uncommitted, which is Java's default, " +
	"or --isolation-level read_committed, which is that of librdkafka and Headway."

// blockerOf returns the record that the consumers of a partition get next. Brokers
// do not reveal their isolation level, so unless it is told, both levels must agree.
func (s *Skipper) blockerOf(ctx context.Context, p position, readUncommitted maybe.Option[bool]) (*kgo.Record, error) {
	if at := p.commit.Offset; at < p.bounds.Start || at > p.bounds.End {
		return nil, fail(OutOfRange,
			"The consumer's auto.offset.reset decides where it goes on. To choose, use kafka-consumer-groups.sh --reset-offsets.",
			"no record blocks %s: its commit, at offset %d, is outside the log, which runs from %d to %d",
			p, at, p.bounds.Start, p.bounds.End)
	}
	switch uncommitted, told := readUncommitted.Get(); {
	case told && uncommitted:
		return s.firstUnfinished(ctx, p, kafkaconn.ReadUncommitted)
	case told:
		return s.firstUnfinished(ctx, p, kafkaconn.ReadCommitted)
	}

	first, err := s.firstUnfinished(ctx, p, kafkaconn.ReadUncommitted)
	if err != nil {
		return nil, err // With no record at this level, there is none at the other.
	}
	offset, state := first.Offset, "was aborted"
	if offset >= p.bounds.Stable {
		state = "is held back by an open transaction"
	}
	committed, err := s.firstUnfinished(ctx, p, kafkaconn.ReadCommitted)
	otherwise := "it has no record to read"
	switch {
	case err == nil && committed.Offset == offset:
		return committed, nil
	case err == nil:
		otherwise = fmt.Sprintf("its next record is at offset %d", committed.Offset)
	case hasCode(err, TooLarge):
		otherwise = "its next record is a later one"
	case !hasCode(err, NoBacklog):
		return nil, err
	}
	return nil, fail(UnknownIsolation, tellIsolation,
		"cannot tell which record blocks %s: the one at offset %d %s, so only a read_uncommitted consumer gets it; "+
			"under read_committed %s",
		p, offset, state, otherwise)
}

func (s *Skipper) firstUnfinished(ctx context.Context, p position, isolation int8) (*kgo.Record, error) {
	span := offsets.Range{From: p.commit.Offset, To: p.bounds.End}
	if isolation == kafkaconn.ReadCommitted {
		span.To = p.bounds.Stable
	}
	for record, err := range p.records(ctx, s.Client, span, isolation) {
		large, tooLarge := errors.AsType[*kafkaconn.TooLargeError](err)
		switch {
		case tooLarge && p.hasFinished(large.Offsets):
		case tooLarge:
			return nil, fail(TooLarge, fmt.Sprintf("It cannot be saved, so it is not skipped. To pass it with no copy, use "+
				"kafka-consumer-groups.sh --reset-offsets --topic %s:%d --to-offset %d.", p.topic, p.partition, large.Offsets.To),
				"cannot read %s %v", p, err)
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			return nil, fail(Unreadable, "Saving a record needs Read on its topic.",
				"access to the records of topic %s is denied", p.topic)
		case err != nil:
			return nil, fail(Unreadable, "A record that cannot be read cannot be saved, so it is not skipped.",
				"cannot read %s %v", p, err)
		case !p.hasFinished(offsets.Range{From: record.Offset, To: record.Offset + 1}):
			return record, nil
		}
	}
	switch {
	case span.To < p.bounds.End:
		return nil, fail(NoBacklog, "Its producer must commit or abort it; skipping would not help.",
			"no record blocks %s: the group waits for an open transaction at offset %d", p, span.To)
	case isolation == kafkaconn.ReadCommitted:
		return nil, fail(NoBacklog, "There is nothing to skip.",
			"%s has no backlog: only markers, aborted records and finished ones follow its commit", p)
	default:
		return nil, fail(NoBacklog, "There is nothing to skip.",
			"%s has no backlog: only markers and finished records follow its commit", p)
	}
}

func (p position) hasFinished(span offsets.Range) bool {
	return covers(p.passable(), span)
}
