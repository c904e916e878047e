package lifecycle

import (
	"time"

	"github.com/headway/headway/internal/offsets"
)

// A cursor stands only for records above a flow's last finished one. Those that wait below it, as for a stuck key while the tenant's
// other keys go on, are pinned: they can be neither dropped nor summed up. So a flow is left behind, with a narrow window, before
// they are more than a commit's note can list, or than would leave the others room if the share shrank.

// mostPinned is about a third of the holes that a note holds when they lie among the records of other tenants.
const mostPinned = 1024

// windowOf is the room of a flow that is left behind.
func (t *tenancy) windowOf(f *flow) int64 {
	if f.behind.narrowedTo > 0 {
		return min(f.behind.narrowedTo, t.window)
	}
	return t.window
}

func (f *flow) narrowed() bool { return f.behind != nil && f.behind.narrowedTo > 0 }

// pinning returns the first flow to pin more than its part, if any, and what that part costs. The more have been narrowed,
// the smaller the part.
func (m *Machine) pinning(lane *Lane) (pinner *flow, cost int64) {
	t, parts := lane.tenancy, 1
	for _, f := range t.behind {
		if f.narrowed() {
			parts++
		}
	}
	mostItems, mostCost := mostPinned/parts, m.share/4/int64(parts)
	type sum struct {
		items int
		cost  int64
	}
	var to int64
	suspects := map[*flow]*sum{}
	for _, f := range t.flows {
		mayLeave := f.behind != nil || len(t.behind) < offsets.MostCursors
		if mayLeave && !f.narrowed() && f.items > worthACursor && (f.items > mostItems || f.used > mostCost) {
			suspects[f], to = &sum{}, max(to, f.finishedTo)
		}
	}
	for item := lane.head; item != nil && item.offset < to; item = item.next {
		f := item.label.flow
		if item.offset >= f.finishedTo || (!item.behind && item.state != backingOff) {
			continue
		}
		if s := suspects[f]; s != nil {
			s.items, s.cost = s.items+1, s.cost+item.Cost()
			if s.items > worthACursor && (s.items > mostItems || s.cost > mostCost) {
				return f, s.cost
			}
		}
	}
	return nil, 0
}

// narrow leaves behind the flows that pin too much.
func (m *Machine) narrow(lane *Lane, now time.Duration) {
	if now < m.tenants.leaveFrom {
		return
	}
	for f, cost := m.pinning(lane); f != nil; f, cost = m.pinning(lane) {
		if f.behind == nil {
			m.leaveBehind(lane, f, offsets.End(lane.skip, lane.position), now)
		}
		f.behind.narrowedTo = cost
	}
}

// narrowInherited looks at what the last owner had pinned as soon as it is all in memory, before a window is filled beyond it.
func (m *Machine) narrowInherited(lane *Lane, now time.Duration) {
	due := false
	for _, f := range lane.tenancy.behind {
		if b := f.behind; b.inherited && b.cursor < lane.position {
			b.inherited, due = false, true
		}
	}
	if due {
		m.sortLane(lane)
		m.narrow(lane, now)
	}
}
