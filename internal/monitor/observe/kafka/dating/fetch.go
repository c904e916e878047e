package dating

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// A partition whose first batch is larger than its limit gets nothing, so the
// limit starts near the size of a usual batch and grows for those that need it.
const (
	minReadBytes   = 2 << 10
	usualReadBytes = 32 << 10
	maxReadBytes   = 1 << 20
	readGrowth     = 8
)

// add takes in an answer, and returns how many bytes that decompressed. An empty one
// proves nothing: the first batch may not have fitted, or the broker may be throttling us.
func (s *scan) add(r *kafkaconn.Read, log *snapshot.Log, isolation int8, budget int) int {
	end := log.End
	if isolation == kafkaconn.ReadCommitted {
		end = log.Stable
	}
	before := *s
	latest := s.first.Millis
	survey, err := r.Survey(end, budget, func(run kafkaconn.Run) {
		if run.Aborted {
			s.aborted += run.Count
		} else if isolation == kafkaconn.ReadCommitted {
			s.committed += run.Count
		}
		if run.Aborted && s.skipAborted {
			return
		}
		millis := max(run.Millis, -1)
		if s.first == noRecord {
			s.first = cluster.Record{Offset: run.Offset, Millis: millis}
			s.estimated, s.spread = run.Estimated, run.LatestMillis-millis
		}
		s.unordered = s.unordered || run.LatestMillis >= 0 && run.LatestMillis < latest-skewMillis
		latest = max(latest, millis)
	})
	if err != nil {
		*s = before
		s.failed = true
		return survey.Spent
	}
	if isolation == kafkaconn.ReadCommitted {
		s.settled = survey.Next
	}
	s.bytes += r.Bytes()
	s.next = survey.Next
	return survey.Spent
}

// A fetchJob is a partition whose tasks want records.
type fetchJob struct {
	*partition
	limit int
}

// fetch reads records for the tasks that need them, within the byte budget.
func (p *prober) fetch(ctx context.Context, reserve int, needs func(*task, *partition) bool) {
	// Only a read_committed fetch reveals aborts, but it stops at an open transaction.
	for _, isolation := range []int8{kafkaconn.ReadCommitted, kafkaconn.ReadUncommitted} {
		due := func(t *task, p *partition) bool {
			return (t.scan.next < p.Stable) == (isolation == kafkaconn.ReadCommitted) && needs(t, p)
		}
		var queue []*fetchJob
		for _, partition := range p.partitions {
			if p.mayRead(partition) && slices.ContainsFunc(partition.tasks, func(t *task) bool { return due(t, partition) }) {
				queue = append(queue, &fetchJob{partition: partition})
			}
		}
		for _, job := range queue {
			job.limit = min(max(p.bytes/2/len(queue), minReadBytes), usualReadBytes)
		}
		for len(queue) > 0 {
			queue = p.fetchOnce(ctx, reserve, isolation, queue, due)
		}
	}
}

// fetchOnce sends one request and returns the jobs that may want another.
func (p *prober) fetchOnce(
	ctx context.Context, reserve int, isolation int8, queue []*fetchJob, needs func(*task, *partition) bool,
) []*fetchJob {
	var reads []kafkaconn.Read
	var jobs, waiting []*fetchJob
	var tasks []*task
	room := p.bytes
	for _, job := range queue {
		i := slices.IndexFunc(job.tasks, func(t *task) bool { return needs(t, job.partition) })
		switch {
		case i < 0 || !p.mayRead(job.partition):
		case job.limit > room || len(reads) == p.maxPartitions:
			waiting = append(waiting, job)
		default:
			room -= job.limit
			jobs = append(jobs, job)
			tasks = append(tasks, job.tasks[i])
			byName := kafkaconn.Partition{Topic: job.Topic, Number: job.Number}
			reads = append(reads, kafkaconn.Read{Partition: byName, Offset: job.tasks[i].scan.next, MaxBytes: job.limit})
		}
	}
	if len(reads) == 0 || !p.spend(ctx, reserve) {
		return nil
	}
	if err := kafkaconn.Fetch(ctx, p.conn(), isolation, reads); err != nil {
		p.abandon(ctx, tasks)
		return nil
	}

	var again []*fetchJob
	for i, job := range jobs {
		r, s := &reads[i], &tasks[i].scan
		if errors.Is(r.Err, kerr.TopicAuthorizationFailed) {
			p.deniedTopics[r.Topic] = true
		}
		if r.Err != nil {
			s.failed = !kerr.IsRetriable(r.Err) && !p.deniedTopics[r.Topic]
			continue
		}
		p.bytes -= r.Bytes()
		p.decompressible -= s.add(r, job.Log, isolation, p.decompressible)
		if s.next == r.Offset && job.limit == maxReadBytes && !s.failed {
			s.failed = p.purpose == cluster.RemoteProbes // Elsewhere it is cheap to try in the next round.
			continue
		}
		if needs(tasks[i], job.partition) {
			job.limit = min(job.limit*readGrowth, maxReadBytes)
		}
		again = append(again, job)
	}
	return append(again, waiting...)
}
