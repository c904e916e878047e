package skip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/offsets"
)

// position is a commit that is short of its log's end.
type position struct {
	partitionLog
	bounds   snapshot.Log
	commit   Commit
	finished []offsets.Range
	foreign  bool
	oldest   time.Time // Zero if unknown.
}

func (p position) String() string { return fmt.Sprintf("%s/%d", p.topic, p.partition) }

// findBlocker returns the blocking record of the one partition that fits the
// target and has a backlog.
func (s *Skipper) findBlocker(ctx context.Context, g *snapshot.Group, topics map[string]*snapshot.Topic, target Target) (position, *kgo.Record, error) {
	lagging, err := laggingPositions(g, topics, target)
	if err != nil {
		return position{}, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()

	// Lag alone is no backlog: a transactional topic's last offset is a marker.
	var (
		blocked []position
		blocker *kgo.Record
		idle    error
	)
	for i, p := range lagging {
		record, err := s.firstUnfinished(ctx, p, target.ReadUncommitted)
		if failure, ok := errors.AsType[*Error](err); ok && failure.Code == NoBacklog {
			idle = cmp.Or(idle, err)
			continue
		} else if err != nil {
			return position{}, nil, err
		}
		if blocked, blocker = append(blocked, p), record; len(blocked) > 1 {
			return position{}, nil, ambiguous(append(blocked, lagging[i+1:]...))
		}
	}
	if blocker == nil {
		return position{}, nil, idle
	}
	return blocked[0], blocker, nil
}

func ambiguous(positions []position) error {
	var choices []string
	for _, p := range positions {
		choice := fmt.Sprintf("%s at offset %d", p, p.commit.Offset)
		if !p.oldest.IsZero() {
			choice += " for " + human.Duration(max(time.Since(p.oldest), 0))
		}
		choices = append(choices, choice)
	}
	return fail(Ambiguous, "Choose one with --topic and --partition.", "several partitions have a backlog: %s", list(choices))
}

// laggingPositions returns at least one position, longest wait first.
func laggingPositions(g *snapshot.Group, topics map[string]*snapshot.Topic, target Target) ([]position, error) {
	var (
		lagging   []position
		committed []string
		fitting   int
	)
	for _, p := range g.Positions {
		fits := cmp.Or(target.Topic, p.Topic) == p.Topic && target.Partition.Or(p.Partition) == p.Partition
		if fits && p.Unread && len(g.Gaps) > 0 {
			return nil, unreadable(&g.Gaps[0])
		}
		if !p.Committed.Known() {
			continue
		}
		if committed = append(committed, fmt.Sprintf("%s/%d", p.Topic, p.Partition)); !fits {
			continue
		}
		fitting++
		at, err := locate(p, topics[p.Topic])
		if err != nil {
			return nil, err
		}
		if at.commit.Offset != at.bounds.End {
			lagging = append(lagging, at)
		}
	}
	switch {
	case len(committed) == 0:
		return nil, fail(NoCommit, "Without a commit, the consumer's auto.offset.reset decides where it starts.", "group %s has no commits", g.Name)
	case fitting == 0:
		return nil, fail(NoCommit, "Check --topic and --partition. Without a commit, the consumer's auto.offset.reset decides where it starts.",
			"group %s has no commit on %s, only on %s", g.Name, target.scope(), list(committed))
	case len(lagging) == 0:
		return nil, fail(NoBacklog, "There is nothing to skip.", "group %s has no backlog on %s", g.Name, target.scope())
	}
	now := time.Now()
	slices.SortStableFunc(lagging, func(a, b position) int { return cmp.Or(a.oldest, now).Compare(cmp.Or(b.oldest, now)) })
	return lagging, nil
}

func (t Target) scope() string {
	switch {
	case t.Topic != "" && t.Partition.Known():
		return fmt.Sprintf("%s/%d", t.Topic, t.Partition.Or(0))
	case t.Partition.Known():
		return fmt.Sprintf("partition %d", t.Partition.Or(0))
	default:
		return cmp.Or(t.Topic, "any partition")
	}
}

func locate(p snapshot.Position, topic *snapshot.Topic) (position, error) {
	if topic == nil || int(p.Partition) >= len(topic.Logs) {
		return position{}, fail(Unreadable, "Check that the topic still exists.", "cannot find partition %s/%d", p.Topic, p.Partition)
	}
	bounds := topic.Logs[p.Partition]
	if bounds.Problem != nil {
		return position{}, unreadable(bounds.Problem)
	}
	commit := Commit{p.Committed.Or(0), p.Metadata}
	note, ours := commitnote.Decode(commitnote.Place{Topic: p.Topic, Partition: p.Partition, Commit: commit.Offset}, commit.Metadata, bounds.End)
	return position{
		partitionLog: partitionLog{topic: p.Topic, topicID: topic.ID, partition: p.Partition, leader: bounds.Leader},
		bounds:       bounds, commit: commit, finished: note.Finished, foreign: !ours && commit.Metadata != "", oldest: p.Oldest.At,
	}, nil
}

func (s *Skipper) firstUnfinished(ctx context.Context, p position, readUncommitted bool) (*kgo.Record, error) {
	if at := p.commit.Offset; at < p.bounds.Start || at > p.bounds.End {
		return nil, fail(OutOfRange, "The consumer's auto.offset.reset decides where it goes on. To choose, use kafka-consumer-groups.sh --reset-offsets.",
			"no record blocks %s: its commit, at offset %d, is outside the log, which runs from %d to %d", p, at, p.bounds.Start, p.bounds.End)
	}
	span := offsets.Range{From: p.commit.Offset, To: p.bounds.Stable}
	isolation := kafkaconn.ReadCommitted
	if readUncommitted {
		span.To, isolation = p.bounds.End, kafkaconn.ReadUncommitted
	}
	for record, err := range p.records(ctx, s.Client, span, isolation) {
		switch {
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			return nil, fail(Unreadable, "Saving a record needs Read on its topic.", "access to the records of topic %s is denied", p.topic)
		case err != nil:
			return nil, fail(Unreadable, "A record that cannot be read cannot be saved, so it is not skipped.", "cannot read %s: %v", p, err)
		case !slices.ContainsFunc(p.finished, func(r offsets.Range) bool { return r.From <= record.Offset && record.Offset < r.To }):
			return record, nil
		}
	}
	if span.To < p.bounds.End {
		return nil, fail(NoBacklog, "Its producer must commit or abort it; skipping would not help.",
			"no record blocks %s: the group waits for an open transaction at offset %d", p, span.To)
	}
	return nil, fail(NoBacklog, "There is nothing to skip. If the consumers do read aborted records, add --isolation-level read_uncommitted.",
		"%s has no backlog: only markers, aborted records and finished ones follow its commit", p)
}
