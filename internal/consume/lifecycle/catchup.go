package lifecycle

import "time"

// afterUnsound is for how long nobody is left behind once the Tenant function has been seen to change its mind.
const afterUnsound = 10 * time.Minute

// NextBehind asks for the records of a flow that is left behind and has room. Each call turns to the next. Room is 0 if there is none.
func (m *Machine) NextBehind(lane *Lane) Want {
	if !lane.hasBehind() {
		return Want{}
	}
	t := lane.tenancy
	for range t.behind {
		t.turn = (t.turn + 1) % len(t.behind)
		if b := t.behind[t.turn].behind; b.hungry {
			return m.WantBehind(lane, b.cursor)
		}
	}
	return Want{}
}

// WantBehind says how much the flows that are left behind can take of the records from a position on.
func (m *Machine) WantBehind(lane *Lane, position int64) Want {
	want := Want{Position: position}
	if !lane.hasBehind() {
		return want
	}
	t := lane.tenancy
	want.Behind, want.Hungry = true, t.hungry
	for _, f := range t.behind {
		if f.behind.hungry && f.behind.cursor >= position {
			want.Room = max(want.Room, 1, min(t.windowOf(f)-f.used, m.share-lane.used, m.itemLimit-m.used))
		}
	}
	return want
}

// Stretch is the items that lie from one offset up to the next.
type Stretch struct {
	From, Next int64
	Items      []*Item
	// Removed counts the offsets between whose records compaction has removed.
	Removed int64
}

// AddBehind gives a stretch that has been read again to the flows that have come that far and have room, and returns how many items
// they took. If it is not sound, records that were left have not come back: the lane must then be replaced by one with its Progress.
func (m *Machine) AddBehind(lane *Lane, s Stretch, now time.Duration) (taken int, sound bool) {
	if !lane.hasBehind() || !lane.tenancy.hungry {
		return 0, true
	}
	t, next := lane.tenancy, min(s.Next, lane.position)
	m.sortLane(lane)
	for _, f := range t.behind {
		b := f.behind
		if b.reading = b.hungry && s.From <= b.cursor && b.cursor < next; b.reading {
			b.removed += s.Removed
		}
	}
	sound = true
	advance := func(b *behind, to int64) {
		expired, met := b.advance(to, s.Removed)
		m.tenants.expired += expired
		b.reading, sound = met && len(b.segments) > 0, sound && met
	}
	var after *Item
	for _, item := range s.Items {
		f := t.flows[item.label.id]
		if f == nil || f.behind == nil || !f.behind.reading || item.offset >= next {
			continue
		}
		b := f.behind
		if advance(b, item.offset); !b.reading || item.offset < b.cursor {
			continue
		}
		if after == nil && b.last != nil && b.last.state != gone {
			after = b.last
		}
		b.take(item.offset)
		item.label.flow = f
		lane.insert(item, after)
		m.joinFlow(item, now)
		m.admit(item)
		after, b.last = item, item
		taken++
	}
	for _, f := range t.behind {
		if f.behind.reading {
			advance(f.behind, next)
		}
	}
	if !sound {
		m.tenants.leaveFrom = now + afterUnsound
		m.Stop(lane, now)
		return taken, false
	}
	m.unpark(lane)
	m.updatePauses(lane, now)
	return taken, true
}

// insert links an item among the scanned ones. It looks for the place from an earlier item on, or else from the head.
func (l *Lane) insert(item, after *Item) {
	before := l.head
	if after != nil && after.offset < item.offset {
		before = after.next
	}
	for before != nil && before.offset < item.offset {
		before = before.next
	}
	item.lane, item.next = l, before
	if before == nil {
		item.prev, l.tail = l.tail, item
	} else {
		item.prev, before.prev = before.prev, item
	}
	if item.prev == nil {
		l.head = item
	} else {
		item.prev.next = item
	}
	l.count++
}

// ExpireBehind gives up the left records below the start of the log, and reports whether there may have been any.
func (m *Machine) ExpireBehind(lane *Lane, logStart int64, now time.Duration) (found bool) {
	if !lane.hasBehind() || lane.proving() {
		return false
	}
	for _, f := range lane.tenancy.behind {
		if b := f.behind; len(b.segments) > 0 && b.cursor < logStart {
			removed := logStart - b.cursor
			b.removed, b.expired, found = b.removed+removed, true, true
			expired, _ := b.advance(logStart, removed) // The next delivery meets what is not sound again.
			b.cursor = max(b.cursor, logStart)
			m.tenants.expired += expired
		}
	}
	if !lane.stopped {
		m.unpark(lane)
	}
	m.updatePauses(lane, now)
	return found
}

// ExpiredBehind counts the records that were deleted while they were left behind.
func (m *Machine) ExpiredBehind() int64 {
	if m.tenants == nil {
		return 0
	}
	return m.tenants.expired
}
