package kafkafeed

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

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
	// now is what a first run would note of the cluster.
	now commitnote.FirstRun
}

// readPast asks only if the answer matters.
func (m *member) readPast(ctx context.Context) (groupPast, error) {
	past := groupPast{committed: map[string]bool{}, firstRuns: map[string]commitnote.FirstRun{}}
	past.now.At = time.Now()
	if m.StartAt == StartAtOldest {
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
	if commits.err != nil || len(past.committed) > 0 {
		return past, commits.err
	}
	var err error
	past.now.Topics, err = m.listTopics(ctx)
	return past, err
}

func (m *member) listTopics(ctx context.Context) (commitnote.TopicSet, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	resp, err := metadataRequest(nil).RequestWith(ctx, m.client)
	if err != nil {
		return "", fmt.Errorf("listing the topics: %w", err)
	}
	var topics []commitnote.Topic
	for _, topic := range resp.Topics {
		if topic.Topic != nil {
			topics = append(topics, commitnote.Topic{Name: *topic.Topic, ID: topic.TopicID})
		}
	}
	return commitnote.NewTopicSet(topics), nil
}

// groupHasRun reports whether the coordinator remembers former members, and has none now. A
// group that has lost its commits with its topic is otherwise like a new one. It is asked
// before joining, and in doubt the commits decide.
func (m *member) groupHasRun(ctx context.Context) bool {
	const empty = "Empty"
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if m.ConsumerProtocol {
		resp, err := (&kmsg.ConsumerGroupDescribeRequest{Groups: []string{m.Group}}).RequestWith(ctx, m.client)
		return err == nil && len(resp.Groups) == 1 && resp.Groups[0].State == empty
	}
	group, err := m.describeClassicGroup(ctx)
	// One whose first member is just joining is empty too, but has no protocol yet.
	return err == nil && group.State == empty && group.ProtocolType != ""
}

// earlier is for members that began at the same moment, and each took itself for the first.
func earlier(a, b commitnote.FirstRun) commitnote.FirstRun {
	topics := cmp.Or(a.Topics, b.Topics)
	if a.At.IsZero() || b.At.Before(a.At) {
		a = b
	}
	a.Topics = topics
	return a
}

// firstPosition says where a partition with no commit starts, as ListOffsets takes it,
// and what its notes are to pass on. In doubt, that is the oldest record.
func (m *member) firstPosition(p located, past groupPast) (at int64, passOn maybe.Option[commitnote.FirstRun]) {
	found := m.topicsAtStart[p.topic]
	if m.StartAt == StartAtOldest || found.id != p.at.topicID || p.index >= found.partitions {
		return StartAtOldest, passOn
	}
	if m.StartAt != StartAtEnd {
		return m.firstPositionByTime(p, past)
	}
	run := past.firstRuns[p.topic]
	switch {
	case len(past.committed) == 0 && m.groupHadRun:
		return StartAtOldest, passOn
	case len(past.committed) == 0:
		run = past.now
		run.Partitions = found.partitions
		return StartAtEnd, passedOn(run, p.index)
	case !past.committed[p.topic]:
		for _, other := range past.firstRuns {
			run = earlier(run, other)
		}
		if run.Topics.Lacks(commitnote.Topic{Name: p.topic, ID: found.id}) {
			return StartAtOldest, passOn
		}
		run.Partitions = found.partitions
	}
	if run.At.IsZero() || p.index >= run.Partitions {
		return StartAtOldest, passOn
	}
	// It existed then, and what has arrived since is wanted.
	return run.At.UnixMilli(), passedOn(run, p.index)
}

// firstPositionByTime keeps to the time with which the group began. This member's own may be an age, and so
// later at each start: it would pass over the first records of a partition that was added in between.
func (m *member) firstPositionByTime(p located, past groupPast) (at int64, passOn maybe.Option[commitnote.FirstRun]) {
	var run commitnote.FirstRun
	for _, other := range past.firstRuns {
		run = earlier(run, other)
	}
	found := m.topicsAtStart[p.topic]
	isNew := len(past.committed) == 0 && !m.groupHadRun
	addedByName := !past.committed[p.topic] && !m.matches(p.topic) && !run.Topics.Lacks(commitnote.Topic{Name: p.topic, ID: found.id})
	switch {
	case isNew || addedByName:
		at, run.Topics = m.StartAt, past.now.Topics
	case run.At.IsZero():
		return StartAtOldest, passOn
	default:
		at = min(m.StartAt, run.At.UnixMilli())
	}
	run.At, run.Partitions = time.UnixMilli(at), found.partitions
	return at, passedOn(run, p.index)
}

func passedOn(run commitnote.FirstRun, partition int32) maybe.Option[commitnote.FirstRun] {
	if partition != 0 {
		run.Topics = ""
	}
	return maybe.Some(run)
}
