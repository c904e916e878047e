package kafka

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// logRef is a log that is being read.
type logRef struct {
	cluster.Partition
	*snapshot.Log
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
		r.read(ctx, cluster.AtStart, kafkaconn.ReadUncommitted, func(log logRef, offset int64) {
			log.Start, log.LocalStart = offset, offset
		})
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
		names[id.Topic] = true
		wait = wait || erred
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
				old.Logs[i] = topic.Logs[i]
				if old.Logs[i].Problem == nil {
					logs = append(logs, logRef{id, &old.Logs[i]})
				}
			}
		}
	}
	o.readOffsets(ctx, logs)
}

// readLocalStarts finds where remote storage ends, on the topics that may use it.
func (o *Observer) readLocalStarts(ctx context.Context, snap *snapshot.Snapshot) {
	candidates := map[string]*snapshot.Topic{}
	for name, topic := range snap.Topics {
		if s := &o.topics[name].settings; s.tiered || !s.known {
			candidates[name] = topic
		}
	}
	work := map[*cluster.Broker][]logRef{}
	for _, log := range logsOf(candidates) {
		if b := o.cluster.Broker(log.Leader); b.KnowsLocalStart() {
			work[b] = append(work[b], log)
		}
	}
	inParallel(work, func(b *cluster.Broker, logs []logRef) {
		lookups := appendLookups(nil, logs, cluster.AtLocalStart)
		if err := b.ListOffsets(ctx, cluster.Core, kafkaconn.ReadUncommitted, lookups); err != nil {
			return
		}
		for i, q := range lookups {
			if log := logs[i]; q.Err == nil {
				log.LocalStart = max(log.Start, min(q.Found.Offset, log.End))
			}
		}
	})
}
