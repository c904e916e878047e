package assess

import (
	"math"
	"slices"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/vitals"
)

// Anyone who may commit for a group can write its notes, and a consumer may be
// wrong about itself. This file decides how much of a note to believe.

const (
	// staleAfter is three missed writings, in seconds.
	staleAfter = 3 * float64(vitals.Interval/time.Second)
	// greatestSkew is how far, in seconds, a consumer's clock may be from ours.
	greatestSkew = 2 * 60
	// keptLimits is how many writings vote on what limits a consumer.
	keptLimits = 6
)

// testimony is what is remembered of the vitals on one partition.
type testimony struct {
	// stamp is the latest writing's time by the consumer's clock. writtenAt is the
	// same by ours, or never if the two cannot be reconciled.
	stamp               time.Time
	writtenAt, lookedAt float64
	limits              []point[vitals.Limit]
}

// readNote sets the partition's finished count and, if they can be believed, its vitals.
func (g *group) readNote(p *partition, committed int64) {
	place := commitnote.Place{Topic: p.position.Topic, Partition: p.position.Partition, Commit: committed}
	note, _ := commitnote.Decode(place, p.position.Metadata)
	switch end := offsets.End(note.Finished, 0); {
	case p.position.SameLogTo > p.log.End:
		note.Finished, note.CutShort = nil, false
	case end > p.position.SameLogTo:
		note.Finished, note.CutShort = offsets.Below(note.Finished, p.position.SameLogTo), false
	}
	listedTo := p.head
	for _, r := range note.Finished {
		p.finished, listedTo = p.finished+max(0, r.To-max(r.From, p.head)), max(listedTo, r.To)
	}
	v, ok := note.Vitals.Get()
	if !ok {
		return
	}
	if p.testimony == nil {
		p.testimony = &testimony{lookedAt: never}
	}
	p.testimony.hear(&v, g.seconds(v.WrittenAt), g.now)
	if g.now-p.testimony.writtenAt > staleAfter || len(g.seen.Members) == 0 || !plausible(&v, p.log.End-committed) {
		return
	}
	// What the list leaves out lies beyond its end, after an offset that is not finished.
	if unlisted := v.Finished - p.finished; note.CutShort && committed == p.head && unlisted > 0 && unlisted < p.log.End-listedTo {
		p.finished = v.Finished
	}
	if b, blocked := v.Blocker.Get(); blocked && (b.Offset >= p.log.End || contains(note.Finished, b.Offset)) {
		v.Blocker = maybe.Value[vitals.Blocker]{}
	}
	v.LongestKey = min(v.LongestKey, v.Buffered)
	p.vitals = new(v)
}

func contains(set []offsets.Range, offset int64) bool {
	return slices.ContainsFunc(set, func(r offsets.Range) bool { return r.From <= offset && offset < r.To })
}

func plausible(v *vitals.Vitals, lag int64) bool {
	const mostCalls, mostProcessors, longestCall = 1 << 20, 1 << 16, 7 * 24 * time.Hour
	return int64(v.Buffered) <= lag && max(v.Running, v.Concurrency) <= mostCalls && v.Processors <= mostProcessors &&
		max(v.HandlerTime, v.BestHandlerTime) <= longestCall
}

// hear dates a writing. One that is new since the last look was made between
// the two, whatever the consumer's clock says.
func (t *testimony) hear(v *vitals.Vitals, stamped, now float64) {
	if !v.WrittenAt.Equal(t.stamp) {
		t.stamp, t.writtenAt = v.WrittenAt, max(t.lookedAt, min(stamped, now))
		if math.Abs(stamped-t.writtenAt) > greatestSkew {
			t.writtenAt = never
		}
		t.limits = appendLatest(t.limits, point[vitals.Limit]{t.writtenAt, v.Limit}, keptLimits)
	}
	t.lookedAt = now
}

// usualLimit is the limit most often given lately, the latest winning a tie. A
// consumer that has found its limit still probes now and then, so that has no vote.
func (t *testimony) usualLimit(now float64) vitals.Limit {
	usual, votes := t.limits[len(t.limits)-1].value, map[vitals.Limit]int{}
	for _, l := range t.limits {
		if now-l.at > staleAfter || l.value == vitals.LimitProbing || l.value == vitals.LimitUnknown {
			continue
		}
		if votes[l.value]++; votes[l.value] >= votes[usual] {
			usual = l.value
		}
	}
	return usual
}

// witnesses returns, of some partitions with vitals, the first that each owner has.
func witnesses(partitions []*partition) []*partition {
	heard := map[*owner]bool{}
	return filter(partitions, func(p *partition) bool {
		first := !heard[p.owner]
		heard[p.owner] = true
		return first
	})
}
