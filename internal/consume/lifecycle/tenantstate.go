package lifecycle

import (
	"time"

	"github.com/headway/headway/internal/offsets"
)

// Trouble is why the others do not wait for a tenant.
type Trouble uint8

// The troubles, the gravest last.
const (
	Flooding Trouble = iota // It has more records than its part of the workers can take.
	Blocked                 // Its records wait for failing ones of its own.
	Down                    // Its calls all fail, or hang.
)

// Apart is a tenant for whose records the others in a lane do not wait.
type Apart struct {
	ID      uint64
	Name    string
	Trouble Trouble
	Since   time.Duration
	// Records counts its unfinished ones, and Published is when the oldest in memory was, or 0.
	Records, Published int64
}

// TenancyState is what a lane shows of its tenants.
type TenancyState struct {
	Apart []Apart
	// Front is the oldest unfinished offset of everyone else, and FrontPublished when its record was, or 0 if it is not in memory.
	Front, FrontPublished int64
	// Proving lasts until the last owner's claim is proved, or Disproved.
	Proving, Disproved bool
	// AtBound says that no more can be left behind, and SharedKeys that a key has been seen with two tenants.
	AtBound, SharedKeys bool
}

func (f *flow) apart() bool { return f.behind != nil || (f.items > 0 && f.tenant.down()) }

func (l *Lane) tenancyState(commit int64) TenancyState {
	t, s := l.tenancy, TenancyState{Front: commit}
	if t == nil {
		return s
	}
	s.Disproved, s.SharedKeys = t.disproved, t.sharedKeys
	if t.proof != nil {
		s.Proving, s.Front = true, offsets.End(t.proof.claim.Finished, commit)
		return s
	}
	if !t.all.inTrouble() {
		return s
	}
	undated := map[*flow]int{}
	for _, f := range t.flows {
		if f.apart() {
			if f.items > 0 {
				undated[f] = len(s.Apart)
			}
			s.Apart = append(s.Apart, f.describe())
		}
	}
	s.Front, s.AtBound = l.position, len(t.behind) >= offsets.MostCursors
	for item, found := l.head, false; item != nil && (!found || len(undated) > 0); item = item.next {
		f := item.label.flow
		if i, first := undated[f]; first {
			s.Apart[i].Published = item.Published
			delete(undated, f)
		} else if !found && !f.apart() {
			s.Front, s.FrontPublished, found = item.offset, item.Published, true
		}
	}
	return s
}

func (f *flow) describe() Apart {
	t := f.tenant
	a := Apart{ID: t.id, Name: t.Name, Since: Never, Records: int64(f.items)}
	if f.behind != nil {
		a.Since, a.Records = f.behind.since, a.Records+f.behind.records
	}
	switch {
	case t.down():
		a.Trouble, a.Since = Down, min(a.Since, t.gatedAt)
	case t.failing > 0 && f.items > 0 && f.queued.Len() == 0:
		a.Trouble = Blocked
	}
	return a
}
