package lifecycle

import (
	"time"

	"github.com/headway/headway/internal/offsets"
)

// ID names a partition.
type ID struct {
	Topic     string
	Partition int32
}

// Lane is one assignment of one partition. A partition that leaves and returns
// gets a new Lane.
//
// Only unfinished items are kept. Whatever lies below position and is not among
// them is finished, so markers and gaps need no handling, and any amount of work
// finished behind a stuck record costs no memory.
type Lane struct {
	ID
	// Refetchable says that its source can deliver an item again. Only then may the lane evict items.
	Refetchable bool
	// CatchesUp says that it can also deliver an earlier stretch, to [Machine.AddBehind]. Only then may tenants be left behind.
	CatchesUp bool
	// OnFinished, if set, is called for each item that is finished.
	OnFinished func(offset int64)
	// position is the next offset to be added.
	position int64
	// head and tail are the ends of the unfinished items.
	head, tail *Item
	count      int
	// skip holds the finished offsets from position on.
	skip []offsets.Range
	// finishedTo is above every offset below position that was finished out of order.
	finishedTo int64

	// scan is the first item not yet looked at for a call. released holds earlier
	// ones that have become ready since.
	scan     *Item
	released itemQueue
	// passed holds the untried items that a probe went past. They may be a run of one failing
	// tenant's records, so they take turns with the later ones.
	passed     itemQueue
	passedTurn bool
	// unscanned counts the items from scan on.
	unscanned int
	// lastOfKey is the item that the next one of each key must wait for. It knows
	// only those before scan, and so stays small enough for the processor's cache.
	lastOfKey map[uint64]*Item
	// lastGroup is the newest group of each record key, among the same items.
	lastGroup map[uint64]*keyGroup

	// active counts its batched and running items, and retrying those backing off.
	active, retrying int
	// admitted counts its retries that are ready or running, and outage its items that wait for their dependency.
	admitted, outage int
	servedAt         uint64
	place            int

	// used is the cost of its items and of skip; pooled is the bytes that its source has fetched and not yet delivered.
	used, pooled int64
	// nextCost is our guess at the cost of its next item: that of the last.
	nextCost int64
	// full is set when the next item would not fit in the share, and cleared well below that.
	full bool
	// poolRefused says that the pool had no room for what the source last fetched for it.
	poolRefused bool
	// readAheadFull is set while it has room, but enough unscanned items for now.
	readAheadFull bool
	// pausedAt is when it last ceased to want records.
	pausedAt time.Duration
	pauses   Reasons

	// tenancy is nil unless the items have tenants.
	tenancy *tenancy

	// withheld says that its items may not start yet.
	withheld         bool
	stopped, dropped bool
}

func (l *Lane) link(item *Item) {
	item.lane, item.prev = l, l.tail
	if l.tail == nil {
		l.head = item
	} else {
		l.tail.next = item
	}
	l.tail = item
	l.count++
	l.unscanned++
	if l.scan == nil {
		l.scan = item
	}
}

// unlink also clears the item's links, which a handler that keeps it would keep alive.
func (l *Lane) unlink(item *Item) {
	if l.scan != nil && item.offset >= l.scan.offset {
		l.countScanned(item)
	}
	if l.scan == item {
		l.scan = item.next
	}
	if item.prev == nil {
		l.head = item.next
	} else {
		item.prev.next = item.next
	}
	if item.next == nil {
		l.tail = item.prev
	} else {
		item.next.prev = item.prev
	}
	item.prev, item.next = nil, nil
	l.count--
}

// mayHaveReady is false when the lane certainly has no item that could start.
func (l *Lane) mayHaveReady() bool {
	toScan := l.scan != nil && (l.tenancy == nil || !l.tenancy.sorted)
	return !l.stopped && !l.withheld && (toScan || l.released.Len() > 0 || l.passed.Len() > 0)
}

// takeReady gives the oldest item that could join the next call, or nil. Oldest
// first keeps the commit moving, and gives a hot key a worker as soon as it can
// use one. On the way it queues items behind the earlier ones of their keys.
func (l *Lane) takeReady() *Item {
	if l.released.Len() > 0 {
		return l.released.takeFirst()
	}
	if l.passed.Len() > 0 {
		l.passedTurn = !l.passedTurn
		if l.passedTurn || l.scan == nil {
			return l.passed.takeFirst()
		}
	}
	return l.takeFresh()
}

func (l *Lane) takeFresh() *Item {
	for l.scan != nil {
		if item := l.takeUnscanned(); l.chain(item) {
			return item
		}
	}
	return nil
}

func (l *Lane) takeUnscanned() *Item {
	item := l.scan
	l.countScanned(item)
	l.scan = item.next
	return item
}

func (l *Lane) countScanned(item *Item) {
	l.unscanned--
	if item.label != nil {
		f := item.label.flow
		f.unscanned--
		f.tenant.unscanned--
	}
}

// chain queues an item behind the last of its key, and reports whether it could join the next call.
func (l *Lane) chain(item *Item) bool {
	if item.Key == 0 {
		return true
	}
	if item.recordKey != nil {
		l.joinGroup(item)
	}
	last := l.lastOfKey[item.Key]
	l.lastOfKey[item.Key] = item
	if last != nil {
		last.successor, item.behind = item, true
		if item.label != nil && item.label.disagreesWith(last.label) {
			l.tenancy.sharedKeys = true
		}
	}
	return (last == nil || last.state == batched) && !item.blocked()
}

// release makes an item ready. One that is blocked is released again when that ends.
func (l *Lane) release(item *Item) {
	if !item.blocked() {
		l.released.add(item.offset, item)
	}
}

// Active is the number of the lane's items that are in calls.
func (l *Lane) Active() int { return l.active }

// Progress is how far a lane's work has come, at one moment.
type Progress struct {
	// Commit is the lowest offset that is not finished.
	Commit int64
	// Finished are offsets above Commit that are, in ascending order.
	Finished []offsets.Range
}

// Progress lists at most maxRanges finished ranges, the lowest ones.
func (l *Lane) Progress(maxRanges int) Progress {
	p, floor := l.progressInMemory(maxRanges), l.floor()
	if l.hasBehind() {
		p.Commit, p.Finished = min(p.Commit, floor), offsets.Below(p.Finished, floor)
	}
	return p
}

// commit is the lowest offset that is not known to be finished.
func (l *Lane) commit() int64 { return min(l.progressInMemory(0).Commit, l.floor()) }

// progressInMemory takes no account of tenants that are left behind.
func (l *Lane) progressInMemory(maxRanges int) Progress {
	p := Progress{Commit: l.position}
	if l.head != nil {
		p.Commit = l.head.offset
	}
	for item := l.head; item != nil && item.offset < l.finishedTo && len(p.Finished) <= maxRanges; item = item.next {
		p.Finished = offsets.Append(p.Finished, l.gapAfter(item))
	}
	for _, r := range l.skip {
		if len(p.Finished) > maxRanges {
			break
		}
		if r.From == p.Commit {
			p.Commit = r.To
		} else {
			p.Finished = offsets.Append(p.Finished, r)
		}
	}
	p.Finished = p.Finished[:min(len(p.Finished), maxRanges)]
	return p
}

// gapAfter is the finished offsets between an item and the next.
func (l *Lane) gapAfter(item *Item) offsets.Range {
	if item.next == nil {
		return offsets.Range{From: item.offset + 1, To: l.position}
	}
	return offsets.Range{From: item.offset + 1, To: item.next.offset}
}

// passSkipped forgets the skipped offsets below an offset, and reports whether
// that one is to be skipped.
func (l *Lane) passSkipped(offset int64) bool {
	for len(l.skip) > 0 && l.skip[0].From < offset {
		first := &l.skip[0]
		first.From = min(first.To, offset)
		l.finishedTo = max(l.finishedTo, first.From)
		if first.From == first.To {
			l.skip = l.skip[1:]
		}
	}
	return len(l.skip) > 0 && l.skip[0].From == offset
}
