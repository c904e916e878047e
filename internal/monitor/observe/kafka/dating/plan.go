package dating

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// When probes are capped, so are the commits that a round begins to date. The
// looks themselves date a record that arrives between two of them, so for those
// a probe only adds precision, and a large cluster gets few.
const (
	cappedUrgent  = 20_000
	cappedRefined = 500
)

// A backlog is a position with something waiting, and the offset of its first record.
type backlog struct {
	group    *snapshot.Group
	position *snapshot.Position
	topic    *Topic
	log      *snapshot.Log
	offset   int64
}

func (b *backlog) memory() *logMemory { return &b.topic.logs[b.position.Partition] }

func (b *backlog) key() taskKey { return taskKey{b.position.Partition, b.offset} }

// urgent reports whether only a probe can judge the backlog: its record is older
// than our first look, or it is the tail of an idle log and may be all markers.
func (b *backlog) urgent() bool {
	m := b.memory()
	return b.offset < m.firstEnd || m.idle
}

func (d *Dater) eachBacklog(snap *snapshot.Snapshot, visit func(backlog)) {
	for i := range snap.Groups {
		g := &snap.Groups[i]
		for name, positions := range snapshot.ByTopic(g.Positions) {
			topic, memory := snap.Topics[name], d.topics[name]
			for j := range positions {
				p := &positions[j]
				log := &topic.Logs[p.Partition]
				offset := max(p.Committed.Or(0), log.Start)
				if lag, known := p.ShareLag.Get(); known {
					// A share group's start offset trails the records that it has finished.
					offset = max(offset, log.End-lag)
				}
				if log.Problem == nil && !p.Unread && offset < log.End {
					visit(backlog{g, p, memory, log, offset})
				}
			}
		}
	}
}

// planTasks returns the partitions that need requests, worst first.
func (d *Dater) planTasks(snap *snapshot.Snapshot) []*partition {
	d.renewTasks(snap)
	now := snap.At.UnixMilli()
	var partitions []*partition
	for name, topic := range snap.Topics {
		memory := d.topics[name]
		mayRead := !d.config.DescribeOnly && !memory.ReadDenied
		byNumber := map[int32]*partition{}
		for key, t := range memory.tasks {
			p := byNumber[key.partition]
			if p == nil {
				if !topic.HasPartition(key.partition) || topic.Logs[key.partition].Problem != nil {
					continue
				}
				id := cluster.Partition{Topic: name, Number: key.partition}
				p = &partition{logRef: logRef{id, &topic.Logs[key.partition]}, memory: memory}
				byNumber[key.partition] = p
			}
			if t.lastRound != d.round {
				memory.dropTask(key)
			} else if t.needsSearch(p, now, mayRead) || mayRead && t.needsFetch(p, now) {
				p.tasks = append(p.tasks, t)
			}
		}
		if len(memory.tasks) == 0 {
			memory.tasks = nil // A map keeps its room.
		}
		partitions = slices.AppendSeq(partitions, maps.Values(byNumber))
	}
	partitions = slices.DeleteFunc(partitions, func(p *partition) bool { return len(p.tasks) == 0 })
	for _, p := range partitions {
		slices.SortFunc(p.tasks, func(a, b *task) int { return worseFirst(a, b, p.End, p.End) })
	}
	slices.SortFunc(partitions, func(a, b *partition) int { return worseFirst(a.tasks[0], b.tasks[0], a.End, b.End) })
	return partitions
}

// worseFirst puts commits that have stood still for longer first, and then the
// larger lags. One old record is thus not passed over for ever.
func worseFirst(a, b *task, endA, endB int64) int {
	return cmp.Or(cmp.Compare(a.firstRound, b.firstRound), cmp.Compare(endB-b.offset(), endA-a.offset()))
}

// renewTasks keeps the tasks of the offsets that groups still wait at, and
// begins as many others as the cap allows.
func (d *Dater) renewTasks(snap *snapshot.Snapshot) {
	urgent, refined := shortlist{limit: cappedUrgent}, shortlist{limit: cappedRefined}
	d.eachBacklog(snap, func(b backlog) {
		switch {
		case d.config.MaxProbes == 0 || b.topic.task(b.key()) != nil:
			d.taskAt(b, snap.At).lastRound = d.round
		case b.urgent(): // Logs take turns, so that deep backlogs which move cannot keep the rest out.
			urgent.offer(candidate{b, b.memory().lastBegun, b.log.End - b.offset})
		default:
			refined.offer(candidate{b, 0, b.log.End - b.offset})
		}
	})
	for _, list := range []*shortlist{&urgent, &refined} {
		list.trim()
		for _, c := range list.candidates {
			t := d.taskAt(c.backlog, snap.At)
			t.lastRound = d.round
			t.shortLived = list == &refined && list.full
			c.memory().lastBegun = d.round
		}
	}
}

func (d *Dater) taskAt(b backlog, now time.Time) *task {
	compacted := b.topic.Compacted
	t := b.topic.task(b.key())
	// Compaction can remove a record that was dated or counted.
	if t != nil && (!compacted || now.Sub(t.created) < compactedLife) {
		if s := &t.scan; s.settled < s.next && s.settled < b.log.Stable {
			*s = newScan(b.offset, s.skipAborted) // The transaction has ended, perhaps by aborting.
		}
		return t
	}
	t = &task{
		search: newSearch(b.offset), neighbours: neighbours{follower: noRecord}, scan: newScan(b.offset, d.config.ReadCommitted),
		created: now, firstRound: d.round,
	}
	// Without an ID, the hint could belong to an earlier topic of this name.
	hint := b.memory().searchHint
	if hint.Millis > 0 && b.log.Start <= hint.Offset && hint.Offset < b.offset && b.topic.HasID && !compacted {
		t.search.below = hint
	}
	b.topic.setTask(b.key(), t)
	return t
}

type candidate struct {
	backlog
	lastBegun int
	lag       int64
}

func (c candidate) compare(other candidate) int {
	return cmp.Or(cmp.Compare(c.lastBegun, other.lastBegun), cmp.Compare(other.lag, c.lag))
}

// A shortlist keeps the first few candidates in order, without holding all.
type shortlist struct {
	limit      int
	candidates []candidate
	// full says that the first limit candidates are the best as of the last trim.
	full bool
}

func (s *shortlist) offer(c candidate) {
	if s.full && c.compare(s.candidates[s.limit-1]) >= 0 {
		return
	}
	s.candidates = append(s.candidates, c)
	if len(s.candidates) == 2*s.limit {
		s.trim()
	}
}

func (s *shortlist) trim() {
	if len(s.candidates) > s.limit {
		slices.SortFunc(s.candidates, candidate.compare)
		s.candidates = s.candidates[:s.limit]
		s.full = true
	}
}
