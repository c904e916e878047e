package skip

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/offsets"
)

// position is a commit that is short of its log's end.
type position struct {
	partitionLog
	bounds      snapshot.Log
	commit      Commit
	commitEpoch int32
	note        commitnote.Note
	foreign     bool
	oldest      time.Time // Zero if unknown.

	// The rest is set by verify.
	history  leaderepoch.History
	finished []offsets.Range
	behind   *offsets.Behind
	// failing is the offset on which a Headway consumer has noted that it fails.
	failing maybe.Value[int64]
}

func (p position) String() string { return fmt.Sprintf("%s/%d", p.topic, p.partition) }

// findBlocker returns the blocking record of the one partition that fits the
// target and has a backlog.
func (s *Skipper) findBlocker(
	ctx context.Context, g *snapshot.Group, topics map[string]*snapshot.Topic, target Target,
) (position, *kgo.Record, error) {
	lagging, err := laggingPositions(g, topics, target)
	if err != nil {
		return position{}, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()

	// Lag alone is no backlog: a transactional topic's last offset is a marker.
	var (
		blocked      []position
		blocker      *kgo.Record
		idle, unsure error
	)
	for i, p := range lagging {
		if err := s.verify(ctx, &p); err != nil {
			return position{}, nil, err
		}
		record, err := s.blockerOf(ctx, p, target.ReadUncommitted)
		switch {
		case hasCode(err, NoBacklog):
			idle = cmp.Or(idle, err)
			continue
		case hasCode(err, UnknownIsolation): // It may be the one that is meant.
			unsure = err
		case err != nil:
			return position{}, nil, err
		}
		blocked = append(blocked, p)
		blocker = record
		if len(blocked) > 1 {
			return position{}, nil, ambiguous(append(blocked, lagging[i+1:]...))
		}
	}
	if blocker == nil {
		return position{}, nil, cmp.Or(unsure, idle)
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
		committed = append(committed, fmt.Sprintf("%s/%d", p.Topic, p.Partition))
		if !fits {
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
		return nil, fail(NoCommit, "Without a commit, the consumer's auto.offset.reset decides where it starts.",
			"group %s has no commits", g.Name)
	case fitting == 0:
		return nil, fail(NoCommit,
			"Check --topic and --partition. Without a commit, the consumer's auto.offset.reset decides where it starts.",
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
	note, ours := commitnote.Decode(commitnote.Place{Topic: p.Topic, Partition: p.Partition, Commit: commit.Offset}, commit.Metadata)
	return position{
		partitionLog: partitionLog{topic: p.Topic, topicID: topic.ID, partition: p.Partition, leader: bounds.Leader},
		bounds:       bounds, commit: commit, commitEpoch: p.Epoch, note: note,
		foreign: !ours && commit.Metadata != "", oldest: p.Oldest.At,
	}, nil
}
