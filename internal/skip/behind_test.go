package skip

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/vitals"
)

// A tenantLog is a partition's records, by offset.
type tenantLog struct {
	tenants []uint64
	done    []bool
}

func (l tenantLog) leftBehind(b *offsets.Behind, offset int64) bool {
	return slices.ContainsFunc(b.Cursors, func(c offsets.Cursor) bool { return c.Tenant == l.tenants[offset] && c.From <= offset })
}

func (l tenantLog) digest(b *offsets.Behind) (sum uint64) {
	for offset := b.From; offset < b.To; offset++ {
		if l.leftBehind(b, offset) {
			sum += offsets.Digest(offset)
		}
	}
	return sum
}

// stageTenants leaves two tenants of four behind, and returns what their consumer commits.
func stageTenants(random *rand.Rand) (tenantLog, Commit) {
	const size = 60
	l := tenantLog{make([]uint64, size), make([]bool, size)}
	b := &offsets.Behind{From: random.Int64N(6), To: size}
	b.Cursors = []offsets.Cursor{{Tenant: 0, From: b.From + random.Int64N(4)}, {Tenant: 1, From: b.From + 4 + random.Int64N(9)}}
	for offset := range l.tenants {
		l.tenants[offset] = random.Uint64N(4)
	}
	for _, c := range b.Cursors {
		l.tenants[c.From] = c.Tenant
	}
	var listed []offsets.Range
	for offset := range int64(size) {
		behind := l.leftBehind(b, offset)
		if l.done[offset] = !behind && random.IntN(4) > 0; behind || l.done[offset] {
			listed = offsets.Append(listed, offsets.Range{From: offset, To: offset + 1})
		}
	}
	commit := int64(slices.Index(l.done, false))
	if random.IntN(2) == 0 { // A tenant that catches up holds the commit back.
		commit = min(commit, b.From)
	}
	var v vitals.Vitals
	if first := int64(slices.Index(l.done, false)); first > commit {
		v.Blocker = maybe.Some(vitals.Blocker{Offset: first, Attempts: 3})
	}
	b.From = max(b.From, commit)
	b.Finished, b.Digest = offsets.From(listed, b.From), l.digest(b)
	text, _ := commitnote.Encode(commitnote.Place{Topic: "t", Commit: commit}, commitnote.Note{
		Finished: offsets.From(offsets.Below(listed, b.From), commit), Behind: b,
		Log: maybe.Some(commitnote.Log{History: leaderepoch.OfCommit(size, 0)}), Vitals: maybe.Some(v),
	}, commitnote.MaxLength)
	return l, Commit{commit, text}
}

func positionAt(t *testing.T, commit Commit) position {
	t.Helper()
	note, ours := commitnote.Decode(commitnote.Place{Topic: "t", Commit: commit.Offset}, commit.Metadata)
	if !ours {
		t.Fatalf("%+v has no note", commit)
	}
	p := position{partitionLog: partitionLog{topic: "t"}, commit: commit, note: note}
	p.bounds.End = 60
	claim := note.Claim(commitnote.Commit{Offset: commit.Offset}, commitnote.LogID{}, 0)
	p.believe(claim, claim.History)
	if blocker, noted := note.Vitals.Or(vitals.Vitals{}).Blocker.Get(); noted {
		p.failing = maybe.Of(blocker.Offset)
	}
	return p
}

// takeOver proves a commit as its next owner would, and counts the records that it repeats.
func (l tenantLog) takeOver(t *testing.T, seed uint64, commit Commit) (repeated int64) {
	t.Helper()
	next := positionAt(t, commit)
	if next.behind != nil && l.digest(next.behind) != next.behind.Digest {
		t.Fatalf("seed %d: the next owner's proof fails", seed)
	}
	for offset, done := range l.done {
		at := offsets.Range{From: int64(offset), To: int64(offset) + 1}
		believed := at.From < commit.Offset || next.hasFinished(at) ||
			(next.behind != nil && covers(next.behind.Finished, at) && !l.leftBehind(next.behind, at.From))
		if believed && !done {
			t.Fatalf("seed %d: offset %d is lost", seed, offset)
		} else if done && !believed {
			repeated++
		}
	}
	return repeated
}

func TestSkipsKeepWhatWasFinishedBesideTenantsLeftBehind(t *testing.T) {
	var kept, given int
	for seed := range uint64(500) {
		l, commit := stageTenants(rand.New(rand.NewPCG(seed, 0)))
		for skips := range 5 {
			p := positionAt(t, commit)
			record := &kgo.Record{Offset: commit.Offset}
			for p.hasFinished(offsets.Range{From: record.Offset, To: record.Offset + 1}) {
				record.Offset++
			}
			plan := &Plan{Move: Move{From: commit}, Record: record}
			p.commitPast(plan)
			if undo, err := ParseUndo(plan.Undo().String()); err != nil || undo.Restore != commit {
				t.Fatalf("seed %d: the undo restores %+v, %v", seed, undo, err)
			}
			if p.unprovedBelow(min(plan.To.Offset, record.Offset)) {
				t.Fatalf("seed %d: the commit passes offsets that nobody has proved", seed)
			}
			l.done[record.Offset], commit = true, plan.To
			repeated := l.takeOver(t, seed, commit)
			if repeated > plan.Repeated || (skips == 0 && plan.Repeated > 0) {
				t.Fatalf("seed %d: skip %d repeats %d offsets, and says %d", seed, skips, repeated, plan.Repeated)
			}
			if plan.Repeated > 0 {
				given++
				break
			}
			kept++
		}
	}
	if kept == 0 || given == 0 {
		t.Errorf("the stretch was kept %d times and given up %d times; want some of each", kept, given)
	}
}
