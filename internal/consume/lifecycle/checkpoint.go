package lifecycle

import (
	"cmp"
	"maps"
	"slices"

	"github.com/headway/headway/internal/offsets"
)

const (
	// manyRanges is more than a commit's note is sure to hold.
	manyRanges = 512
	// worthACursor is the fewest items for which a cursor is shorter than the list of them.
	worthACursor = 16
)

// Checkpoint is the Progress, and above it the stretch in which tenants are left behind, if there is one. Sharing the workers fairly
// leaves more holes than a note can list, so a cursor also stands for the items in memory that follow a flow's last finished one.
func (l *Lane) Checkpoint(maxRanges int) (Progress, *offsets.Behind) {
	if l.proving() {
		claim := l.tenancy.proof.claim
		return l.progressInMemory(maxRanges), claim
	}
	if !l.hasBehind() {
		if p := l.progressInMemory(maxRanges); l.tenancy == nil || !l.CatchesUp || len(p.Finished) < manyRanges {
			return p, nil
		}
	}
	cursors := l.cursors()
	b := &offsets.Behind{From: l.floor()}
	for f, from := range cursors {
		b.Cursors, b.From = append(b.Cursors, offsets.Cursor{Tenant: f.tenant.id, From: from}), min(b.From, from)
		if f.behind != nil {
			b.Digest += f.behind.digest
		}
	}
	if len(cursors) == 0 {
		return l.progressInMemory(maxRanges), nil
	}
	slices.SortFunc(b.Cursors, func(x, y offsets.Cursor) int { return cmp.Compare(x.Tenant, y.Tenant) })

	p := Progress{Commit: l.commit()}
	var finished []offsets.Range
	at := p.Commit
	for item := l.head; item != nil; item = item.next {
		if from, has := cursors[item.label.flow]; has && item.offset >= from {
			b.Digest += offsets.Digest(item.offset)
			continue
		}
		finished, at = offsets.Append(finished, offsets.Range{From: at, To: item.offset}), item.offset+1
	}
	finished = offsets.Append(finished, offsets.Range{From: at, To: l.position})
	for _, r := range offsets.From(l.skip, p.Commit) {
		finished = offsets.Append(finished, r)
	}
	p.Finished, b.Finished = offsets.Below(finished, b.From), offsets.From(finished, b.From)
	b.To = offsets.End(b.Finished, b.From)
	if len(p.Finished) > maxRanges {
		return Progress{p.Commit, p.Finished[:maxRanges]}, nil
	}
	b.Finished = b.Finished[:min(len(b.Finished), maxRanges)]
	return p, b
}

// cursors has those of the flows that are left behind, and of the others for which one saves the most.
func (l *Lane) cursors() map[*flow]int64 {
	t, cursors := l.tenancy, map[*flow]int64{}
	for _, f := range t.behind {
		if len(f.behind.segments) > 0 {
			cursors[f] = f.behind.cursor
		}
	}
	if len(l.skip) > 0 || t.sharedKeys { // Finished records may lie ahead, or the next owner might let one overtake another.
		return cursors
	}
	type tail struct {
		from  int64
		items int
	}
	tails := map[*flow]*tail{}
	for item := l.head; item != nil; item = item.next {
		f := item.label.flow
		if item.offset < f.finishedTo || (f.items < worthACursor && f.behind == nil) {
			continue
		}
		if tails[f] == nil {
			tails[f] = &tail{from: item.offset}
		}
		tails[f].items++
	}
	longestFirst := func(a, b *flow) int {
		return cmp.Or(cmp.Compare(tails[b].items, tails[a].items), cmp.Compare(a.tenant.id, b.tenant.id))
	}
	for _, f := range slices.SortedFunc(maps.Keys(tails), longestFirst) {
		if _, has := cursors[f]; has || (tails[f].items >= worthACursor && len(cursors) < offsets.MostCursors) {
			cursors[f] = tails[f].from
		}
	}
	return cursors
}
