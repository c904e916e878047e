package lifecycle

import "time"

// A retry that is due waits in Machine.retries until the Gate has room for it. It is then
// admitted to its lane, and takes up that room until its call ends.

func (m *Machine) admitRetries(now time.Duration) {
	for m.retries.due(now) && m.hasRoomForRetry(now) {
		item := m.retries.takeFirst()
		if !item.lane.stopped {
			item.trouble.admitted = true
			item.lane.admitted++
			m.admitted++
		}
		m.wake(item)
	}
}

func (m *Machine) hasRoomForRetry(now time.Duration) bool {
	othersWait := m.runnable.Len() > 0
	if m.gate.Probing {
		return !othersWait // The next probe is enough.
	}
	return m.admitted < m.gate.Retries && (!othersWait || now >= m.gate.RetriesNotBefore)
}

// wake ends an item's backing off.
func (m *Machine) wake(item *Item) {
	item.state = waiting
	item.lane.retrying--
	item.lane.release(item)
	m.runnable.update(item.lane)
}

// leaveRetryRoom is for an item whose call has ended, or that is evicted.
func (m *Machine) leaveRetryRoom(item *Item) {
	if t := item.trouble; t != nil && t.admitted && !item.lane.stopped {
		t.admitted = false
		item.lane.admitted--
		m.admitted--
	}
}

// setOutage keeps the count of a lane's items that wait out an outage.
func (l *Lane) setOutage(item *Item, waits bool) {
	t := item.trouble
	if t == nil || t.outage == waits {
		return
	}
	t.outage = waits
	if waits {
		l.outage++
	} else {
		l.outage--
	}
}

// Failing counts the items that wait for another try, and those of them that wait out an outage.
func (m *Machine) Failing() (retrying, outage int) {
	for _, lane := range m.lanes {
		outage += lane.outage
	}
	return m.retries.Len() + m.admitted, outage
}
