package lifecycle

import "time"

// Only another record's success shows that a failing one is bad. Under a backlog
// with few keys, every key would soon be stuck behind a bad record, and none would
// be left to succeed. So the last free keys rest between their records.

// FewKeysFree reports whether twice as many keys wait for a retry as are free to
// run, and no key has come up afresh since a time.
func (m *Machine) FewKeysFree(since time.Duration) bool {
	return m.freeKeyAt <= since && m.runnable.Len() == 0 && m.retries.Len() >= 2*(m.calls+m.resting.Len()+1)
}

// rest keeps the successor of an item that is about to finish from starting before a time.
func (m *Machine) rest(item *Item, until time.Duration) {
	if next := item.successor; next != nil && next.state == waiting {
		next.state = backingOff
		next.lane.retrying++
		m.resting.add(int64(until), next)
	}
}

// endRests makes the resting items ready whose time has come.
func (m *Machine) endRests(now time.Duration) {
	for m.resting.due(now) {
		m.wake(m.resting.takeFirst())
	}
}
