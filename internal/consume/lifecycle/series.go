package lifecycle

import "time"

// A series is a lane's next items, which one worker calls with one after another. That keeps their keys in order with no bookkeeping,
// which costs more than a quick call does. Between StartSeries and EndSeries the Machine may only be given items and asked for room.

// shortestSeries is the fewest items for which one is worth its while.
const shortestSeries = 4

// StartSeries appends up to most items, or none if the next call is for Start.
func (m *Machine) StartSeries(items []*Item, most int, now time.Duration) []*Item {
	plain := m.quick && m.settings.CallRecords == 1 && !m.gate.Probing && len(m.pending.items) == 0
	if !plain || (m.tenants != nil && (m.sharesFairly() || m.mayHaveQueued())) {
		return items
	}
	if m.writeReady(now) || !m.mayCall(now) || m.runnable.Len() == 0 {
		return items
	}
	lane := m.runnable.next(0)
	if lane.released.Len()+lane.passed.Len() > 0 || (lane.active > 0 && m.Saturated()) {
		return items
	}
	alone := len(lane.lastOfKey)+len(lane.lastGroup) == 0
	for item := lane.scan; item != nil && len(items) < most && (alone || !lane.knowsKeyOf(item)); item = item.next {
		items = append(items, item)
	}
	if len(items) < shortestSeries {
		clear(items)
		return items[:0]
	}
	m.runnable.turnsLeft = 0 // A series is the whole of a lane's run.
	m.calls++
	return items
}

// knowsKeyOf reports whether an unscanned item might have to wait for a scanned one.
func (l *Lane) knowsKeyOf(item *Item) bool {
	return l.lastOfKey[item.Key] != nil || (item.recordKey != nil && l.lastGroup[item.recordKey.hash] != nil)
}

// EndSeries takes the start of a series. All but the last of those items have succeeded. The last is in a call, which the caller
// must hand to Finish. The rest of the series was never taken from its lane.
func (m *Machine) EndSeries(items []*Item, now time.Duration) {
	succeeded, last := items[:len(items)-1], items[len(items)-1]
	lane := last.lane
	// They are neighbours, and so leave the list together.
	if last.prev = items[0].prev; last.prev == nil {
		lane.head = last
	} else {
		last.prev.next = last
	}
	var cost int64
	for _, item := range succeeded {
		item.prev, item.next, item.state = nil, nil, gone
		cost += item.Cost()
		m.succeededKeys.add(item.Key)
		lane.countScanned(item)
		m.noteFinished(item)
	}
	lane.scan, lane.count = last, lane.count-len(succeeded)
	m.charge(lane, -cost)

	lane.chain(lane.takeUnscanned())
	last.state, m.sawFreeKey = running, true
	m.activate(last)
	m.runnable.update(lane)
	m.updatePauses(lane, now)
}
