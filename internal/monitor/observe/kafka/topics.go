package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	offsetsTopic = "__consumer_offsets"
	// maxPartitions bounds what an assignment, which any client can write, makes us allocate.
	maxPartitions = 200_000
)

// layout is the topics as one Metadata response gives them. A topic that is in
// neither map has been deleted.
type layout struct {
	topics map[string]*snapshot.Topic
	hidden map[string]*report.Problem
	// rights are the operations that we may do on each topic, as the broker encodes them.
	rights map[string]int32
}

// logRef is a log that is being read.
type logRef struct {
	cluster.Partition
	*snapshot.Log
}

// readTopics reads the logs that the groups stand on. It runs after the commits
// were read, so that a consumer which keeps up never seems to be past the end.
func (o *Observer) readTopics(ctx context.Context, snap *snapshot.Snapshot, groups []*group) {
	wanted := map[string]bool{}
	for _, g := range groups {
		for topic := range snapshot.ByTopic(g.Positions) {
			wanted[topic] = true
		}
		for _, topic := range g.Subscribed {
			wanted[topic] = true
		}
	}
	checkCoordinators := len(o.config.Groups) == 0 && !o.offsetsTopicRefusal.stands()
	names := slices.Sorted(maps.Keys(wanted))
	if checkCoordinators && !wanted[offsetsTopic] {
		names = append(names, offsetsTopic)
	}
	found := o.readLayout(ctx, names)
	if checkCoordinators {
		o.checkCoordinators(found, snap)
	}
	maps.DeleteFunc(found.topics, func(name string, _ *snapshot.Topic) bool { return !wanted[name] })

	snap.At = o.readOffsets(ctx, logsOf(found.topics))
	o.readAgain(ctx, found, doubtfulLogs(groups, found))
	snap.Topics = found.topics
	for _, g := range groups {
		found.place(&g.Group)
	}
	o.remember(snap, found.rights)
}

func (o *Observer) readLayout(ctx context.Context, names []string) layout {
	found := layout{topics: map[string]*snapshot.Topic{}, hidden: map[string]*report.Problem{}, rights: map[string]int32{}}
	if len(names) > 0 {
		response, err := cluster.AskAny[*kmsg.MetadataResponse](ctx, o.cluster, cluster.Core, o.cluster.LayoutRequest(names))
		found.add(names, response, err)
		o.askAboutAbsent(ctx, found, names)
	}
	return found
}

// add takes in the outcome of a request for some topics.
func (l layout) add(names []string, response *kmsg.MetadataResponse, err error) {
	if err != nil {
		problem := cluster.ReadProblem("the topics' leaders", err)
		for _, name := range names {
			l.hidden[name] = problem
		}
		return
	}
	for i := range response.Topics {
		t := &response.Topics[i]
		switch err := kerr.ErrorForCode(t.ErrorCode); {
		case t.Topic == nil || errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException):
		case err != nil:
			l.hidden[*t.Topic] = topicProblem(*t.Topic, err)
		default:
			l.topics[*t.Topic], l.rights[*t.Topic] = newTopic(t), t.AuthorizedOperations
		}
	}
}

func newTopic(t *kmsg.MetadataResponseTopic) *snapshot.Topic {
	topic := &snapshot.Topic{ID: t.TopicID, Logs: make([]snapshot.Log, len(t.Partitions))}
	for i := range topic.Logs {
		topic.Logs[i].Leader = -1
	}
	for _, p := range t.Partitions {
		if p.Partition < 0 || int(p.Partition) >= len(topic.Logs) {
			continue
		}
		log := &topic.Logs[p.Partition]
		log.Leader, log.LeaderEpoch = p.Leader, p.LeaderEpoch
		switch {
		case p.Leader >= 0:
		case p.ErrorCode == kerr.ListenerNotFound.Code: // There is a leader, but not for us.
			log.Problem = topicProblem(*t.Topic, kerr.ListenerNotFound)
		default:
			log.Problem = noLeader(*t.Topic)
		}
	}
	return topic
}

// checkCoordinators finds the groups that no listing can show: a broker which
// is out of the cluster is not asked, and nobody has taken over its groups.
func (o *Observer) checkCoordinators(found layout, snap *snapshot.Snapshot) {
	if problem := found.hidden[offsetsTopic]; problem != nil && problem.Kind == report.Denied {
		o.offsetsTopicRefusal.refuse("")
	} else if problem == nil {
		o.offsetsTopicRefusal = refusal{held: true}
	}
	if coordinatorsAreDown(found) {
		problem := noLeader(offsetsTopic)
		problem.Message += ", so the groups stored there are not listed"
		snap.Problems = append(snap.Problems, *problem)
	}
}

func coordinatorsAreDown(found layout) bool {
	topic := found.topics[offsetsTopic]
	return topic != nil && slices.ContainsFunc(topic.Logs, func(log snapshot.Log) bool { return log.Problem != nil })
}

// logsOf returns the logs that have no problem.
func logsOf(topics map[string]*snapshot.Topic) []logRef {
	count := 0
	for _, topic := range topics {
		count += len(topic.Logs)
	}
	logs := make([]logRef, 0, count)
	for name, topic := range topics {
		for i := range topic.Logs {
			if log := &topic.Logs[i]; log.Problem == nil {
				logs = append(logs, logRef{cluster.Partition{Topic: name, Number: int32(i)}, log})
			}
		}
	}
	return logs
}

// readOffsets reads the logs' offsets and returns when it asked for the ends.
// Offsets only rise, so the order keeps start <= end, and a stable offset that
// is below an end read before it proves an open transaction.
func (o *Observer) readOffsets(ctx context.Context, logs []logRef) time.Time {
	work := map[*cluster.Broker][]logRef{}
	for _, log := range logs {
		if b := o.cluster.Broker(log.Leader); b != nil {
			work[b] = append(work[b], log)
		} else {
			log.Problem = topicProblem(log.Topic, kerr.BrokerNotAvailable)
		}
	}
	readers := make(map[*cluster.Broker]*offsetReader, len(work))
	for b, logs := range work {
		readers[b] = &offsetReader{broker: b, logs: logs, lookups: make([]cluster.Lookup, 0, len(logs))}
	}
	inParallel(readers, func(_ *cluster.Broker, r *offsetReader) {
		r.read(ctx, cluster.AtStart, kafkaconn.ReadUncommitted, func(log logRef, offset int64) { log.Start, log.LocalStart = offset, offset })
	})
	at := time.Now()
	inParallel(readers, func(_ *cluster.Broker, r *offsetReader) {
		r.read(ctx, cluster.AtEnd, kafkaconn.ReadUncommitted, func(log logRef, offset int64) { log.End = offset })
		r.read(ctx, cluster.AtEnd, kafkaconn.ReadCommitted, func(log logRef, offset int64) { log.Stable = min(offset, log.End) })
	})
	return at
}

// An offsetReader reads the logs that one broker leads.
type offsetReader struct {
	broker  *cluster.Broker
	logs    []logRef
	lookups []cluster.Lookup
}

// read reads one kind of offset for the logs that have not failed yet.
func (r *offsetReader) read(ctx context.Context, at int64, isolation int8, set func(logRef, int64)) {
	r.logs = slices.DeleteFunc(r.logs, func(log logRef) bool { return log.Problem != nil })
	if len(r.logs) == 0 {
		return
	}
	r.lookups = appendLookups(r.lookups[:0], r.logs, at)
	if err := r.broker.ListOffsets(ctx, cluster.Core, isolation, r.lookups); err != nil {
		problem := cluster.RequestProblem(r.broker, "offsets", err)
		for _, log := range r.logs {
			log.Problem = problem
		}
		return
	}
	for i, log := range r.logs {
		switch q := &r.lookups[i]; {
		case q.Err != nil:
			log.Problem = topicProblem(q.Topic, q.Err)
		case q.Found.Offset < 0:
			log.Problem = topicProblem(q.Topic, kerr.OffsetNotAvailable)
		default:
			set(log, q.Found.Offset)
		}
	}
}

func appendLookups(lookups []cluster.Lookup, logs []logRef, at int64) []cluster.Lookup {
	for _, log := range logs {
		lookups = append(lookups, cluster.Lookup{Partition: log.Partition, At: at})
	}
	return lookups
}

// doubtfulLogs returns the logs to read a second time: those whose leader
// answered with an error, and those whose end is behind a commit, as it can be
// just after a change of leader. The value says whether to wait first.
func doubtfulLogs(groups []*group, found layout) map[cluster.Partition]bool {
	doubtful := map[cluster.Partition]bool{}
	for i := range groups {
		for name, positions := range snapshot.ByTopic(groups[i].Positions) {
			topic := found.topics[name]
			if topic == nil {
				continue
			}
			for j := range positions {
				p := &positions[j]
				if !topic.HasPartition(p.Partition) {
					continue
				}
				log := &topic.Logs[p.Partition]
				erred := log.Problem != nil && log.Problem.Kind == report.Failed
				if erred || log.Problem == nil && max(p.Committed.Or(0), log.Start) > log.End {
					doubtful[cluster.Partition{Topic: name, Number: p.Partition}] = erred
				}
			}
		}
	}
	return doubtful
}

// readAgain reads the doubtful logs from whoever leads them now.
func (o *Observer) readAgain(ctx context.Context, found layout, doubtful map[cluster.Partition]bool) {
	names, wait := map[string]bool{}, false
	for id, erred := range doubtful {
		names[id.Topic], wait = true, wait || erred
	}
	if wait {
		backoff.Sleep(ctx, retryWait)
	}
	fresh := o.readLayout(ctx, slices.Sorted(maps.Keys(names)))
	var logs []logRef
	for name := range names {
		old, topic := found.topics[name], fresh.topics[name]
		switch problem := fresh.hidden[name]; {
		case problem != nil:
			for i := range old.Logs {
				if _, ok := doubtful[cluster.Partition{Topic: name, Number: int32(i)}]; ok {
					old.Logs[i].Problem = problem
				}
			}
		case topic == nil:
			delete(found.topics, name)
		case topic.ID != old.ID || len(topic.Logs) != len(old.Logs):
			found.topics[name] = topic
			logs = append(logs, logsOf(map[string]*snapshot.Topic{name: topic})...)
		default:
			for i := range old.Logs {
				id := cluster.Partition{Topic: name, Number: int32(i)}
				if _, ok := doubtful[id]; !ok {
					continue
				}
				if old.Logs[i] = topic.Logs[i]; old.Logs[i].Problem == nil {
					logs = append(logs, logRef{id, &old.Logs[i]})
				}
			}
		}
	}
	o.readOffsets(ctx, logs)
}

// place leaves the group only positions that have a log. Those on a topic that
// we cannot see stay, unread, so that they count as unmeasured.
func (l layout) place(g *snapshot.Group) {
	kept := g.Positions[:0]
	for name, positions := range snapshot.ByTopic(g.Positions) {
		if problem := l.hidden[name]; problem != nil {
			g.Gaps = addProblem(g.Gaps, problem)
			l.standIn(name, positions, problem)
		}
		topic := l.topics[name]
		if topic == nil {
			continue
		}
		for i := range positions {
			switch p := &positions[i]; {
			case topic.HasPartition(p.Partition):
				kept = append(kept, *p)
			case p.Committed.Known() || g.Kind != report.Streams: // A streams task spans topics of unequal size.
				g.Gaps = addProblem(g.Gaps, topicProblem(name, kerr.UnknownTopicOrPartition))
			}
		}
	}
	g.Positions = kept

	for _, name := range g.Subscribed {
		if problem := l.hidden[name]; problem != nil {
			g.Gaps = addProblem(g.Gaps, problem)
			l.standIn(name, nil, problem)
		}
	}
	// A member may subscribe to a topic that does not exist.
	g.Subscribed = lists.Filter(g.Subscribed, func(name string) bool { return l.topics[name] != nil })
}

// standIn makes up unreadable logs for the positions on a hidden topic.
func (l layout) standIn(name string, positions []snapshot.Position, problem *report.Problem) {
	topic := l.topics[name]
	if topic == nil {
		topic = &snapshot.Topic{}
		l.topics[name] = topic
	}
	for i := range positions {
		p := &positions[i]
		p.Unread = !p.Committed.Known() // The broker drops such commits in silence.
		for p.Partition < maxPartitions && len(topic.Logs) <= int(p.Partition) {
			topic.Logs = append(topic.Logs, snapshot.Log{Problem: problem, Leader: -1})
		}
	}
}
