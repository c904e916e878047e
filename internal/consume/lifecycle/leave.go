package lifecycle

import (
	"math"
	"slices"
	"time"

	"github.com/headway/headway/internal/offsets"
)

// A flow that is left behind keeps a window of its oldest records in memory. The lane reads on past the rest, which it sums
// up and drops, and reads them again whenever the window has room. The windows of a lane divide a quarter of its share.

// leftBehind is a lane's flows that are.
type leftBehind struct {
	behind []*flow
	// window is the room of each. reserved is what they do not use of it, inWindows what they do, and charged the cost of the rest.
	window, reserved, inWindows, charged int64
	// hungry says that one has room for more, which none has had since fedAt.
	hungry bool
	fedAt  time.Duration
	// turn is the place of the one that is to be read for next.
	turn int
}

func (l *Lane) hasBehind() bool { return l.tenancy != nil && len(l.tenancy.behind) > 0 }

// reserved is the room that the others may not take.
func (l *Lane) reserved() int64 {
	if l.tenancy == nil {
		return 0
	}
	return l.tenancy.reserved
}

// keptForBehind is all of the share that the others do not have.
func (l *Lane) keptForBehind() int64 {
	if l.tenancy == nil {
		return 0
	}
	return l.tenancy.reserved + l.tenancy.inWindows + l.tenancy.charged
}

// floor is the lowest offset that may hold a record which was left, if there is one.
func (l *Lane) floor() int64 {
	floor := int64(math.MaxInt64)
	switch {
	case l.proving():
		return l.tenancy.proof.claim.From
	case l.hasBehind():
		for _, f := range l.tenancy.behind {
			if len(f.behind.segments) > 0 {
				floor = min(floor, f.behind.segments[0].from)
			}
		}
	}
	return floor
}

func (l *Lane) leftRecords() (records int64) {
	if l.hasBehind() {
		for _, f := range l.tenancy.behind {
			records += f.behind.records
		}
	}
	return records
}

// ReviewTenants leaves behind those that crowd others out, and takes back those that have caught up. Call it a few times a second.
func (m *Machine) ReviewTenants(now time.Duration) {
	if m.tenants == nil {
		return
	}
	m.tenants.uneven = false
	m.sweepFlows(now)
	for _, lane := range m.lanes {
		if !lane.CatchesUp || lane.stopped || lane.withheld || lane.proving() {
			continue
		}
		m.rejoinIf(lane, func(f *flow) bool {
			return len(f.behind.segments) == 0 && f.used <= lane.tenancy.windowOf(f)/2 && f.tenant.gate == Open
		})
		if !m.paused && now >= m.tenants.leaveFrom {
			m.narrow(lane, now)
			m.makeRoom(lane, now)
		}
		m.updatePauses(lane, now)
	}
}

// makeRoom acts well before the lane is full, where it is plain who will fill it.
func (m *Machine) makeRoom(lane *Lane, now time.Duration) {
	t := lane.tenancy
	before := t.crowdedBy
	t.crowdedBy = nil
	for len(t.behind) < offsets.MostCursors && (lane.full || lane.used+t.reserved > m.share/2) {
		largest, largestGated := t.largest()
		switch {
		case largestGated != nil && !m.gate.Probing: // When everyone fails, there is nobody to make room for.
			largest = largestGated
		case largest == nil || !m.crowds(lane, largest):
			return
		case largest != before:
			t.crowdedBy = largest // A burst may be over by the next review.
			return
		}
		m.leaveBehind(lane, largest, offsets.End(lane.skip, lane.position), now)
		m.shrinkWindows(lane)
		m.updatePauses(lane, now)
	}
}

// largest returns the flows that take the most room, of those that are not left behind.
func (t *tenancy) largest() (ofAll, ofGated *flow) {
	larger := func(f, than *flow) bool {
		return than == nil || f.used > than.used || (f.used == than.used && f.tenant.id < than.tenant.id)
	}
	for _, f := range t.flows {
		if f.behind != nil || f.items == 0 {
			continue
		}
		if larger(f, ofAll) {
			ofAll = f
		}
		if f.tenant.gate != Open && larger(f, ofGated) {
			ofGated = f
		}
	}
	return ofAll, ofGated
}

// crowds reports whether a flow holds twice its part of a lane that is nearly full. Under an even overload nobody does, and
// leaving anyone behind would only have the log read twice.
func (m *Machine) crowds(lane *Lane, f *flow) bool {
	const least, most = 1.0 / 8, 2.0 / 3
	t := lane.tenancy
	if !lane.full && lane.used+t.reserved <= m.share*5/8 {
		return false
	}
	if m.quick && !m.spaced() && 2*lane.unscanned > lane.count {
		return false // Dropping these records would take as long as handling them.
	}
	part := min(max(2/float64(max(1, len(m.tenants.byID)-len(t.behind))), least), most)
	return float64(f.used+flowCost) > part*float64(lane.used-t.inWindows-t.charged)
}

// leaveBehind takes no more of a flow's records from a cursor on, beyond its window.
func (m *Machine) leaveBehind(lane *Lane, f *flow, cursor int64, now time.Duration) {
	t := lane.tenancy
	if len(t.behind) == 0 {
		t.fedAt, t.leftKeys = now, newKeyFilter(m.share)
	}
	f.behind = &behind{cursor: cursor, since: now}
	t.behind = append(t.behind, f)
	t.window = m.share / 4 / int64(len(t.behind))
	f.tenant.behind++
	m.tenants.behind++
}

// rejoinIf ends the leaving behind of some flows.
func (m *Machine) rejoinIf(lane *Lane, rejoins func(*flow) bool) {
	t := lane.tenancy
	t.behind = slices.DeleteFunc(t.behind, func(f *flow) bool {
		if !rejoins(f) {
			return false
		}
		f.behind = nil
		f.tenant.behind--
		m.tenants.behind--
		return true
	})
	if len(t.behind) == 0 {
		m.charge(lane, -t.charged)
		t.leftBehind, t.leftKeys = leftBehind{}, nil
	}
}

// leaves decides on a new record of a flow that is behind, and notes it if it is not to be kept.
func (m *Machine) leaves(lane *Lane, f *flow, item *Item) bool {
	t, b := lane.tenancy, f.behind
	switch {
	case item.offset < b.cursor: // It was in the window of the last owner, or has been evicted from ours.
		return false
	case len(b.segments) == 0 && f.used < t.windowOf(f):
		b.cursor = item.offset + 1
		return false
	default:
		t.leave(f, item)
		return true
	}
}

func (t *tenancy) leave(f *flow, item *Item) {
	const fewest, most = 4, 128
	f.behind.leave(item.offset, int(min(max(t.window/(8*segmentCost), fewest), most)))
	t.leftKeys.addItem(item, f)
}

// shrinkWindows drops the newest items of the flows that have far more than their windows.
func (m *Machine) shrinkWindows(lane *Lane) {
	t := lane.tenancy
	t.window, t.leftKeys = m.share/4/int64(len(t.behind)), t.leftKeys.within(m.share)
	if lane.stopped || lane.withheld || len(lane.skip) > 0 { // Records that are finished may lie ahead.
		return
	}
	shrinking := map[*flow]bool{}
	for _, f := range t.behind {
		if f.used > 2*t.windowOf(f) && f.items > 1 {
			shrinking[f] = true
		}
	}
	if len(shrinking) == 0 {
		return
	}
	m.sortLane(lane)
	before := lane.count
	for item := lane.tail; item != nil && len(shrinking) > 0; {
		f, earlier := item.label.flow, item.prev
		if shrinking[f] && f.used > t.windowOf(f) && f.items > 1 && item.offset >= f.finishedTo && item.evictable() {
			f.behind.putBack(item.offset)
			t.leftKeys.addItem(item, f)
			m.discard(item)
		} else {
			delete(shrinking, f)
		}
		item = earlier
	}
	if lane.count < before {
		m.forgetDiscarded(lane)
	}
}

// updateWindows finds the flows that have room, and returns the number of items in the windows.
func (m *Machine) updateWindows(lane *Lane, now time.Duration) (items int) {
	t := lane.tenancy
	reads := !m.paused && !lane.stopped && !lane.withheld && t.proof == nil
	if reads {
		m.narrowInherited(lane, now)
	}
	wasHungry, cost := t.hungry, t.leftKeys.cost()
	t.window = m.share / 4 / int64(len(t.behind))
	t.reserved, t.inWindows, t.hungry = 0, 0, false
	for _, f := range t.behind {
		b, window := f.behind, t.windowOf(f)
		// With no items it must be able to fetch, since others may be waiting for its records.
		room := f.items == 0 || (f.used < window && (b.hungry || f.used <= window/2) && lane.used < m.share && m.used < m.itemLimit)
		b.hungry = reads && room && len(b.segments) > 0 && b.cursor < lane.position
		t.hungry = t.hungry || b.hungry
		t.reserved += max(0, window-f.used)
		t.inWindows += f.used
		items += f.items
		cost += segmentCost * int64(cap(b.segments))
	}
	m.charge(lane, cost-t.charged)
	t.charged = cost
	switch {
	case t.hungry && !wasHungry:
		m.resumed = append(m.resumed, lane)
	case wasHungry && !t.hungry:
		t.fedAt = now
	}
	return items
}

// passFinished forgets the skipped ranges below the position, of which there were so many. Where tenants are left behind those may
// span hours, so the position jumps to their end.
func (m *Machine) passFinished(lane *Lane, ranges int) {
	for lane.passSkipped(lane.position) && lane.hasBehind() {
		lane.position = lane.skip[0].To
	}
	m.charge(lane, rangeCost*int64(len(lane.skip)-ranges))
}
