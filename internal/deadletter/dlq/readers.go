package dlq

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/kafkaconn/acl"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// readers are the groups that have a commit on some topics, or are assigned them.
type readers struct {
	// byTopic says of each group whether it passes over another's replays.
	byTopic map[string]map[string]bool
	// doubt is why there may be more, as a sentence, or empty.
	doubt string
}

// findReaders looks as the monitor does.
func findReaders(ctx context.Context, cluster kafka.Config, topics []string) (readers, error) {
	observer, err := kafka.New(kafka.Config{
		Brokers: cluster.Brokers, ClientOptions: cluster.ClientOptions, DescribeOnly: true, MaxProbes: 1,
		WantGroup:  func(group string) bool { return !strings.HasPrefix(group, GroupPrefix) },
		WantTopic:  func(topic string) bool { return slices.Contains(topics, topic) },
		TopicScope: acl.Scope{Names: topics},
	})
	if err != nil {
		return readers{}, err
	}
	defer observer.Close()
	snap := observer.Observe(ctx)
	if missedIn(snap) != "" && backoff.Sleep(ctx, time.Second) { // Any group's passing trouble would refuse the replay.
		snap = observer.Observe(ctx)
	}
	found := readers{byTopic: map[string]map[string]bool{}, doubt: cmp.Or(hiddenFrom(ctx, observer), missedIn(snap))}
	for _, g := range snap.Groups {
		for _, position := range g.Positions {
			if !position.Unsubscribed {
				found.add(g.Name, position)
			}
		}
	}
	return found, ctx.Err()
}

// add trusts a group only if the last owner of every partition knew the mark.
func (r readers) add(group string, p snapshot.Position) {
	if r.byTopic[p.Topic] == nil {
		r.byTopic[p.Topic] = map[string]bool{}
	}
	place := commitnote.Place{Topic: p.Topic, Partition: p.Partition, Commit: p.Committed.Or(-1)}
	soFar, seen := r.byTopic[p.Topic][group]
	r.byTopic[p.Topic][group] = (soFar || !seen) && knowsMarks(place, p.Metadata)
}

// knowsMarks is whether a commit is from a consumer that passes over the replays of
// other groups. Only a consumer writes vitals, and the first release, which does not
// know the mark, does not say which log it read either.
func knowsMarks(place commitnote.Place, metadata string) bool {
	note, ours := commitnote.Decode(place, metadata)
	return ours && note.Vitals.Known() && note.Log.Known()
}

func (r readers) of(topic string) []string { return slices.Sorted(maps.Keys(r.byTopic[topic])) }

// hiddenFrom says why the brokers may leave groups out in silence, or is empty.
func hiddenFrom(ctx context.Context, observer *kafka.Observer) string {
	access, problem := acl.Probe(ctx, observer.Cluster(), []string{acl.AnyName}, nil)
	if problem != nil {
		return problem.Message
	}
	if !access.Groups[acl.AnyName].MayDescribe() && !access.Cluster.MayDescribe() {
		return "Without Describe on every group, the brokers hide them."
	}
	return ""
}

// missedIn says what a look failed to read, or is empty.
func missedIn(snap *snapshot.Snapshot) string {
	if len(snap.Problems) > 0 {
		return snap.Problems[0].Message
	}
	for _, g := range snap.Groups {
		if g.Problem != nil {
			return "Group " + names.Escape(g.Name) + ": " + g.Problem.Message
		}
	}
	return ""
}
