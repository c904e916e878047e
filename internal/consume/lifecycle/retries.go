package lifecycle

import "time"

// A retry that is due waits in Machine.retries until the Gate has room for it. It is then
// admitted to its lane, and takes up that room until its call ends.

// retryClass sorts retries by how likely they are to succeed, or to cost little if they do not.
// In one queue, a healthy record's passing error would wait behind every retry of a tenant that is down.
type retryClass uint8

const (
	keyWorked retryClass = iota
	failedQuickly
	unlikely
	retryClasses
)

func (t *retryState) retryClass(slow bool) retryClass {
	const fewCalls = 4
	switch {
	case t.calls > fewCalls:
		return unlikely
	case t.keyWorked:
		return keyWorked
	case slow:
		return unlikely
	default:
		return failedQuickly
	}
}

// retryQueues has a queue for each class, by due time. They take turns.
type retryQueues struct {
	queues [retryClasses]itemQueue
	turn   retryClass
}

func (r *retryQueues) Len() (items int) {
	for i := range r.queues {
		items += r.queues[i].Len()
	}
	return items
}

func (r *retryQueues) purge() {
	for i := range r.queues {
		r.queues[i].purge()
	}
}

// recentKeys remembers some thousands of keys. A newer one may displace any other.
type recentKeys [4096]uint64

func (r *recentKeys) add(key uint64)      { r[key%uint64(len(r))] = key }
func (r *recentKeys) has(key uint64) bool { return key != 0 && r[key%uint64(len(r))] == key }

func (m *Machine) admitRetries(now time.Duration) {
	if m.retries.Len() == 0 || (m.gate.Probing && m.tenants == nil) { // Among tenants, a probe goes to the next in turn.
		return
	}
	for item := m.takeRetry(now); item != nil; item = m.takeRetry(now) {
		if !item.lane.stopped {
			item.retry.admitted = true
			item.lane.admitted++
			m.admitted++
		}
		m.wake(item)
	}
}

// takeRetry gives a retry that is due and for which there is room, or nil.
func (m *Machine) takeRetry(now time.Duration) *Item {
	if m.mayHaveReady() && now < m.gate.RetriesNotBefore {
		return nil
	}
	r := &m.retries
	for i := range retryClasses {
		p := (r.turn + i) % retryClasses
		if r.queues[p].due(now) && m.admitted < m.gate.roomFor(p) {
			r.turn = (p + 1) % retryClasses
			return r.queues[p].takeFirst()
		}
	}
	return nil
}

// roomFor keeps an eighth of the room, or one place beyond it, from the unlikely retries,
// which may each hold theirs for long.
func (g *Gate) roomFor(p retryClass) int {
	kept := g.Retries / 8
	if p == unlikely {
		return g.Retries - kept
	}
	return g.Retries - kept + max(kept, 1)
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
	if t := item.retry; t != nil && t.admitted && !item.lane.stopped {
		t.admitted = false
		item.lane.admitted--
		m.admitted--
	}
}

// setOutage keeps the count of a lane's items that wait out an outage.
func (l *Lane) setOutage(item *Item, waits bool) {
	t := item.retry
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
