package skip

import (
	"slices"

	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/vitals"
)

// passable are the offsets in which no blocker is sought. Those of a stretch are finished only if the next owner's proof holds,
// so the commit must not pass them.
func (p position) passable() []offsets.Range {
	if p.behind == nil {
		return p.finished
	}
	lowest := p.behind.To
	for _, c := range p.behind.Cursors {
		lowest = min(lowest, c.From)
	}
	return slices.Concat(p.finished, offsets.Below(p.behind.Finished, lowest))
}

// unprovedBelow reports whether the stretch claims any offset before one.
func (p position) unprovedBelow(offset int64) bool {
	return p.behind != nil && len(offsets.Below(p.behind.Finished, offset)) > 0
}

// knownUnfinished reports whether the consumer, which alone writes vitals, vouches for a record at a cursor.
// A cursor that a skip has moved may be at anyone's record.
func (p position) knownUnfinished(offset int64) bool {
	v, written := p.note.Vitals.Get()
	return p.failing.Or(-1) == offset || (written && offset == p.commit.Offset && !v.Tenants.Or(vitals.Tenants{}).Proving)
}

// behindPast is the stretch of the tenants left behind, once the first unfinished record is skipped and the commit
// has moved. It is nil if nothing is left of it, or if only the Tenant function could say whether its digest holds the record.
func (p position) behindPast(skipped, commit int64) *offsets.Behind {
	if p.behind == nil || skipped < p.behind.From {
		return p.behind
	}
	b, record := *p.behind, offsets.Range{From: skipped, To: skipped + 1}
	reached := slices.ContainsFunc(b.Cursors, func(c offsets.Cursor) bool { return c.From <= skipped })
	if reached && covers(b.Finished, record) {
		if !p.knownUnfinished(skipped) {
			return nil
		}
		b.Digest -= offsets.Digest(skipped)
	} else if skipped >= offsets.End(b.Finished, 0) {
		return nil
	}
	b.From, b.Finished, b.Cursors = max(b.From, commit), offsets.From(with(b.Finished, record), commit), slices.Clone(b.Cursors)
	if len(b.Finished) == 0 {
		return nil
	}
	for i := range b.Cursors {
		b.Cursors[i].From = max(b.Cursors[i].From, record.To)
	}
	return &b
}

func with(set []offsets.Range, added offsets.Range) []offsets.Range {
	joined := offsets.Append(offsets.Below(set, added.From), added)
	for _, r := range offsets.From(set, added.To) {
		joined = offsets.Append(joined, r)
	}
	return joined
}

// stretchAbove counts the offsets from one on that a stretch keeps from being repeated, with those of its own tenants.
func stretchAbove(b *offsets.Behind, offset int64) int64 {
	if b == nil {
		return 0
	}
	return count(offsets.From(b.Finished, offset))
}

func count(set []offsets.Range) (n int64) {
	for _, r := range set {
		n += r.To - r.From
	}
	return n
}

func covers(set []offsets.Range, span offsets.Range) bool {
	return slices.ContainsFunc(set, func(r offsets.Range) bool { return r.From <= span.From && span.To <= r.To })
}
