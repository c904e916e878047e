package kafkafeed

import (
	"context"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/maybe"
)

// Starting at the end is for what existed when the group first ran. A partition that
// has no commit may also be one that came into being later, and all of its records are
// then wanted. Kafka does not say when either happened, so the group's notes do.

// A topicShape is a topic as a member found it on starting.
type topicShape struct {
	id         topicID
	partitions int32
}

// groupPast is what a group's commits show of its earlier runs.
type groupPast struct {
	// committed are the topics that have any commit.
	committed map[string]bool
	firstRuns map[string]commitnote.FirstRun
	readAt    time.Time
}

// readPast asks only if the answer matters.
func (m *member) readPast(ctx context.Context) (groupPast, error) {
	past := groupPast{committed: map[string]bool{}, firstRuns: map[string]commitnote.FirstRun{}, readAt: time.Now()}
	if m.StartAt != StartAtEnd {
		return past, nil
	}
	commits := m.fetchAllCommits(ctx)
	for name, commit := range commits.each {
		if commit.err != nil {
			return past, commit.err
		}
		if commit.value.offset < 0 {
			continue
		}
		past.committed[name.topic] = true
		note, _ := commitnote.Decode(name.place(commit.value.offset), commit.value.note)
		if run, ok := note.FirstRun.Get(); ok {
			past.firstRuns[name.topic] = earlier(past.firstRuns[name.topic], run)
		}
	}
	return past, commits.err
}

// earlier is for members that began at the same moment, and each took itself for the first.
func earlier(a, b commitnote.FirstRun) commitnote.FirstRun {
	if a.At.IsZero() || b.At.Before(a.At) {
		return b
	}
	return a
}

// firstPosition says where a partition with no commit starts, as ListOffsets takes it,
// and what its notes are to pass on. In doubt, that is the oldest record.
func (m *member) firstPosition(p located, past groupPast) (at int64, passOn maybe.Value[commitnote.FirstRun]) {
	if m.StartAt != StartAtEnd {
		return m.StartAt, passOn
	}
	found := m.topicsAtStart[p.topic]
	if found.id != p.at.topicID || p.index >= found.partitions {
		return StartAtOldest, passOn
	}
	if len(past.committed) == 0 {
		return StartAtEnd, maybe.Of(commitnote.FirstRun{At: past.readAt, Partitions: found.partitions})
	}

	run := past.firstRuns[p.topic]
	if !past.committed[p.topic] {
		for _, other := range past.firstRuns {
			run = earlier(run, other)
		}
		run.Partitions = found.partitions
	}
	if run.At.IsZero() || p.index >= run.Partitions {
		return StartAtOldest, passOn
	}
	// It existed then, or its topic is new to the group: what has arrived since is wanted.
	return run.At.UnixMilli(), maybe.Of(run)
}
