package assess

import (
	"math"
	"slices"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/vitals"
)

// Anyone who may commit for a group can write its notes, and a consumer may be
// wrong about itself. This file decides how much of a note to believe.

// vitalsHistory is what is remembered of the vitals on one partition.
type vitalsHistory struct {
	// stamp is the latest writing's time by the consumer's clock. writtenAt is the
	// same by ours, or never if the two cannot be reconciled.
	stamp               time.Time
	writtenAt, lookedAt float64
	limits              []series.Point[vitals.Limit]
}

// readCommitNote sets the partition's finished count and, if they can be believed, its vitals.
func (g *group) readCommitNote(p *partition, committed int64) {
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
		p.finished += max(0, r.To-max(r.From, p.head))
		listedTo = max(listedTo, r.To)
	}
	g.readVitals(p, note, committed, listedTo)
	g.readTenants(p, note, committed)
}

// readVitals is given where the note's list of finished offsets ends.
func (g *group) readVitals(p *partition, note commitnote.Note, committed, listedTo int64) {
	v, ok := note.Vitals.Get()
	if !ok {
		return
	}
	if p.vitalsHistory == nil {
		p.vitalsHistory = &vitalsHistory{lookedAt: never}
	}
	p.vitalsHistory.record(&v, g.seconds(v.WrittenAt), g.now)
	if g.now-p.vitalsHistory.writtenAt > staleAfter || len(g.seen.Members) == 0 || !plausible(&v, p.log.End-committed) {
		return
	}
	// What the list leaves out lies beyond its end, after an offset that is not finished.
	if unlisted := v.Finished - p.finished; note.CutShort && committed == p.head && unlisted > 0 && unlisted < p.log.End-listedTo {
		p.finished = v.Finished
	}
	if b, blocked := v.Blocker.Get(); blocked && (b.Offset >= p.log.End || contains(note.Finished, b.Offset)) {
		v.Blocker = maybe.Option[vitals.Blocker]{}
	}
	v.LongestKey = min(v.LongestKey, v.Buffered)
	p.vitals = new(v)
}

func contains(set []offsets.Range, offset int64) bool {
	return slices.ContainsFunc(set, func(r offsets.Range) bool { return r.From <= offset && offset < r.To })
}

func plausible(v *vitals.Vitals, lag int64) bool {
	return int64(v.Buffered) <= lag && max(v.Running, v.Concurrency) <= mostCalls && v.Processors <= mostProcessors &&
		max(v.HandlerTime, v.BestHandlerTime) <= longestCall
}

// record dates a writing. One that is new since the last look was made between
// the two, whatever the consumer's clock says.
func (t *vitalsHistory) record(v *vitals.Vitals, stamped, now float64) {
	if !v.WrittenAt.Equal(t.stamp) {
		t.stamp = v.WrittenAt
		t.writtenAt = max(t.lookedAt, min(stamped, now))
		if math.Abs(stamped-t.writtenAt) > greatestSkew {
			t.writtenAt = never
		}
		t.limits = appendLatest(t.limits, series.Point[vitals.Limit]{At: t.writtenAt, Value: v.Limit}, keptLimits)
	}
	t.lookedAt = now
}

// usualLimit is the limit most often given lately, the latest winning a tie. A
// consumer that has found its limit still probes now and then, so that has no vote.
func (t *vitalsHistory) usualLimit(now float64) vitals.Limit {
	usual, votes := t.limits[len(t.limits)-1].Value, map[vitals.Limit]int{}
	for _, l := range t.limits {
		if now-l.At > staleAfter || l.Value == vitals.LimitProbing || l.Value == vitals.LimitUnknown {
			continue
		}
		votes[l.Value]++
		if votes[l.Value] >= votes[usual] {
			usual = l.Value
		}
	}
	return usual
}

// onePerMember returns, of some partitions with vitals, the first that each owner has.
func onePerMember(partitions []*partition) []*partition {
	seen := map[*owner]bool{}
	return lists.Filter(partitions, func(p *partition) bool {
		first := !seen[p.owner]
		seen[p.owner] = true
		return first
	})
}
