package kafka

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

// A wait is a position with something waiting, and the offset of its first record.
type wait struct {
	group    *snapshot.Group
	position *snapshot.Position
	topic    *topicMemory
	log      *snapshot.Log
	offset   int64
}

func (w *wait) memory() *logMemory { return &w.topic.logs[w.position.Partition] }

func (w *wait) key() datingKey { return datingKey{w.position.Partition, w.offset} }

// urgent reports whether only a probe can judge the wait: its record is older
// than our first look, or it is the tail of an idle log and may be all markers.
func (w *wait) urgent() bool {
	m := w.memory()
	return w.offset < m.firstEnd || m.idle
}

func (o *Observer) eachWait(snap *snapshot.Snapshot, visit func(wait)) {
	for i := range snap.Groups {
		g := &snap.Groups[i]
		for name, positions := range byTopic(g.Positions) {
			topic, memory := snap.Topics[name], o.topics[name]
			for j := range positions {
				p := &positions[j]
				log := &topic.Logs[p.Partition]
				offset := max(p.Committed.Or(0), log.Start)
				if lag, known := p.ShareLag.Get(); known {
					// A share group's start offset trails the records that it has finished.
					offset = max(offset, log.End-lag)
				}
				if log.Problem == nil && !p.Unread && offset < log.End {
					visit(wait{g, p, memory, log, offset})
				}
			}
		}
	}
}

// planDatings returns the partitions that need requests, worst first.
func (o *Observer) planDatings(snap *snapshot.Snapshot) []*partition {
	o.renewDatings(snap)
	now := snap.At.UnixMilli()
	var partitions []*partition
	for name, topic := range snap.Topics {
		memory := o.topics[name]
		mayRead := !o.config.DescribeOnly && !memory.readRefusal.stands()
		byNumber := map[int32]*partition{}
		for key, d := range memory.datings {
			p := byNumber[key.partition]
			if p == nil {
				if !holds(topic, key.partition) || topic.Logs[key.partition].Problem != nil {
					continue
				}
				p = &partition{logRef: logRef{cluster.Partition{Topic: name, Number: key.partition}, &topic.Logs[key.partition]}, memory: memory}
				byNumber[key.partition] = p
			}
			if d.lastRound != o.round {
				delete(memory.datings, key)
			} else if d.needsSearch(p, now, mayRead) || mayRead && d.needsFetch(p, now) {
				p.datings = append(p.datings, d)
			}
		}
		if len(memory.datings) == 0 {
			memory.datings = nil // A map keeps its room.
		}
		partitions = slices.AppendSeq(partitions, maps.Values(byNumber))
	}
	partitions = slices.DeleteFunc(partitions, func(p *partition) bool { return len(p.datings) == 0 })
	for _, p := range partitions {
		slices.SortFunc(p.datings, func(a, b *dating) int { return worseFirst(a, b, p.End, p.End) })
	}
	slices.SortFunc(partitions, func(a, b *partition) int { return worseFirst(a.datings[0], b.datings[0], a.End, b.End) })
	return partitions
}

// worseFirst puts commits that have stood still for longer first, and then the
// larger lags. One old record is thus not passed over for ever.
func worseFirst(a, b *dating, endA, endB int64) int {
	return cmp.Or(cmp.Compare(a.firstRound, b.firstRound), cmp.Compare(endB-b.offset(), endA-a.offset()))
}

// renewDatings keeps the datings of the offsets that groups still wait at, and
// begins as many others as the cap allows.
func (o *Observer) renewDatings(snap *snapshot.Snapshot) {
	urgent, refined := shortlist{limit: cappedUrgent}, shortlist{limit: cappedRefined}
	o.eachWait(snap, func(w wait) {
		switch {
		case o.config.MaxProbes == 0 || w.topic.datings[w.key()] != nil:
			o.datingAt(w, snap.At).lastRound = o.round
		case w.urgent(): // Logs take turns, so that deep backlogs which move cannot keep the rest out.
			urgent.offer(candidate{w, w.memory().turn, w.log.End - w.offset})
		default:
			refined.offer(candidate{w, 0, w.log.End - w.offset})
		}
	})
	for _, list := range []*shortlist{&urgent, &refined} {
		list.trim()
		for _, c := range list.candidates {
			d := o.datingAt(c.wait, snap.At)
			d.lastRound, d.fleeting, c.memory().turn = o.round, list == &refined && list.full, o.round
		}
	}
}

func (o *Observer) datingAt(w wait, now time.Time) *dating {
	compacted := w.topic.settings.compacted
	d := w.topic.datings[w.key()]
	// Compaction can remove a record that was dated or counted.
	if d != nil && (!compacted || now.Sub(d.created) < memoryTime) {
		if s := &d.scan; s.settled < s.next && s.settled < w.log.Stable {
			*s = newScan(w.offset, s.skipAborted) // The transaction has ended, perhaps by aborting.
		}
		return d
	}
	d = &dating{
		search: newSearch(w.offset), neighbours: neighbours{follower: noRecord}, scan: newScan(w.offset, o.config.ReadCommitted),
		created: now, firstRound: o.round,
	}
	// Without an ID, the landmark could belong to an earlier topic of this name.
	if mark := w.memory().landmark; mark.Millis > 0 && w.log.Start <= mark.Offset && mark.Offset < w.offset && hasID(w.topic.topic) && !compacted {
		d.search.below = mark
	}
	if w.topic.datings == nil {
		w.topic.datings = map[datingKey]*dating{}
	}
	w.topic.datings[w.key()] = d
	return d
}

type candidate struct {
	wait
	turn int
	lag  int64
}

func (c candidate) compare(other candidate) int {
	return cmp.Or(cmp.Compare(c.turn, other.turn), cmp.Compare(other.lag, c.lag))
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
	if s.candidates = append(s.candidates, c); len(s.candidates) == 2*s.limit {
		s.trim()
	}
}

func (s *shortlist) trim() {
	if len(s.candidates) > s.limit {
		slices.SortFunc(s.candidates, candidate.compare)
		s.candidates, s.full = s.candidates[:s.limit], true
	}
}
