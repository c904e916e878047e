package lifecycle

import "time"

// Only another record's success shows that a failing one is bad. Under a backlog
// with few keys, every key would soon be stuck behind a bad record, and none would
// be left to succeed. So the last free keys are paced: each waits between its records.

// FewKeysFree reports whether twice as many keys wait for a retry as are free to
// run, and no key has come up afresh since a time.
func (m *Machine) FewKeysFree(since time.Duration) bool {
	return m.freeKeyAt <= since && m.runnable.Len() == 0 && m.retries.Len() >= 2*(m.calls+m.paced.Len()+1)
}

// FewKeysFree is the same for one tenant.
func (t *Tenant) FewKeysFree() bool { return t.queued == 0 && t.failing >= 2*(t.active+1) }

// delaySuccessor keeps the successor of an item that is about to finish from starting before a time.
func (m *Machine) delaySuccessor(item *Item, until time.Duration) {
	if next := item.successor; next != nil && next.state == waiting {
		next.state = backingOff
		next.lane.retrying++
		m.paced.add(int64(until), next)
	}
}

// wakePaced makes the paced items ready whose time has come.
func (m *Machine) wakePaced(now time.Duration) {
	for m.paced.due(now) {
		m.wake(m.paced.takeFirst())
	}
}
