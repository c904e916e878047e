package lifecycle

import (
	"slices"

	"github.com/headway/headway/internal/offsets"
)

// evict gives up a lane's newest items, to be fetched again. What was finished
// among them stays finished.
func (m *Machine) evict(lane *Lane) {
	var gaps []offsets.Range
	position := lane.position
	keep := m.share - retryStateCost // Its oldest may be about to fail, and that charge cannot be refused.
	for item := lane.tail; item != lane.head && lane.used > keep && item.evictable(); item = lane.tail {
		if gap := lane.gapAfter(item); gap.From < gap.To {
			gaps = append(gaps, gap)
		}
		lane.position = item.offset
		lane.nextCost = item.Cost()
		m.discard(item)
	}
	if lane.position == position {
		return
	}
	slices.Reverse(gaps)
	for _, r := range lane.skip {
		gaps = offsets.Append(gaps, r)
	}
	m.charge(lane, rangeCost*int64(len(gaps)-len(lane.skip)))
	lane.skip = gaps
	if t := lane.tenancy; t != nil {
		t.inheritedTo = max(t.inheritedTo, position)
	}
	m.forgetDiscarded(lane)
	m.resumed = append(m.resumed, lane) // Its source may have a standing request for the former position.
}

// evictable is false for an item that is in a call, or for which another waits.
func (i *Item) evictable() bool {
	return i.state != running && i.state != batched && (i.successor == nil || i.successor.state == gone) && i.lastOfRecordKey()
}

// discard takes an evictable item out of its lane. Call forgetDiscarded after the last.
func (m *Machine) discard(item *Item) {
	lane := item.lane
	if item.state == backingOff {
		lane.retrying--
	}
	item.state = gone
	item.successor = nil
	if lane.lastOfKey[item.Key] == item {
		delete(lane.lastOfKey, item.Key)
	}
	m.leaveRetryRoom(item)
	lane.setOutage(item, false)
	lane.leaveGroup(item)
	lane.unlink(item)
	m.charge(lane, -item.Cost())
	if item.label != nil {
		m.leaveFlow(item)
	}
}

func (m *Machine) forgetDiscarded(lane *Lane) {
	endChain := func(item *Item) {
		if item.successor != nil && item.successor.state == gone {
			item.successor, lane.lastOfKey[item.Key] = nil, item
		}
	}
	for _, orphan := range m.orphans[lane.ID] {
		endChain(orphan)
	}
	for item := lane.head; item != nil; item = item.next {
		endChain(item)
	}
	lane.released.purge()
	lane.passed.purge()
	m.purgeQueues()
	if lane.tenancy != nil {
		m.purgeFlows(lane)
		m.unpark(lane)
	}
	m.runnable.update(lane)
}
