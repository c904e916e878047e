package lifecycle

import (
	"math"
	"slices"
	"time"
)

// Never is the time of something that is not going to happen.
const Never = time.Duration(math.MaxInt64)

// call is the items of the next call, while it is being put together.
type call struct {
	items []*Item
	bytes int64
	// most is the number of items that it may hold.
	most int
	// due is when it starts with what it has; closed says that it need not wait.
	due    time.Duration
	closed bool
	// only is the tenant that has the call to itself, if any.
	only *Tenant
}

// SetPaused stops or resumes the starting of calls, and fetching with it.
func (m *Machine) SetPaused(paused bool, now time.Duration) {
	m.paused = paused
	m.updateAllPauses(now)
}

// SetLastStart lets calls start only before a time.
func (m *Machine) SetLastStart(before time.Duration) { m.lastStart = before }

// LastStart is that time.
func (m *Machine) LastStart() time.Duration { return m.lastStart }

// Gate is the advice of the policies on starting calls.
type Gate struct {
	// Concurrency bounds the calls that run at once, and none starts before NotBefore.
	Concurrency int
	NotBefore   time.Duration
	// Probing asks for calls of one item each, chosen to find one that succeeds.
	Probing bool
	// Retries bounds the items that have failed before and are ready or running. While
	// other items wait, none is added before RetriesNotBefore.
	Retries          int
	RetriesNotBefore time.Duration
}

// SetGate changes the advice in force.
func (m *Machine) SetGate(gate Gate) {
	if !gate.Probing {
		m.probes = probes{}
	}
	m.gate = gate
}

// Calls is the number of calls that are running.
func (m *Machine) Calls() int { return m.calls }

// Waiting reports whether more could start, but for the Gate.
func (m *Machine) Waiting() bool {
	return !m.paused && (m.mayHaveReady() || m.pending.closed)
}

func (m *Machine) mayHaveReady() bool {
	return m.runnable.Len() > 0 || m.mayHaveQueued()
}

func (m *Machine) mayHaveQueued() bool { return m.tenants != nil && m.tenants.turns.Len() > 0 }

// Saturated reports whether the calls take up all the Concurrency that any lane may use.
func (m *Machine) Saturated() bool { return m.calls >= m.gate.Concurrency-m.reserved() }

// Ready reports whether Start would give anything.
func (m *Machine) Ready(now time.Duration) bool { return m.writeReady(now) || m.callReady(now) }

// mayCall brings what is ready up to date, and reports whether the Gate and the rest allow another call.
func (m *Machine) mayCall(now time.Duration) bool {
	m.admitRetries(now)
	if m.sawFreeKey {
		// Keys are paced so that some record is left to succeed. A free key has come up to do that, so none need wait.
		m.wakePaced(Never)
		m.freeKeyAt = now
	}
	m.wakePaced(now)
	m.sawFreeKey = false
	if m.tenants != nil && !m.quick {
		m.noteStarving()
	}
	if m.tenants != nil && m.sharesFairly() {
		m.sortReady()
	}
	return !m.paused && m.calls < m.gate.Concurrency && now >= m.gate.NotBefore && now < m.lastStart
}

func (m *Machine) callReady(now time.Duration) bool {
	if !m.mayCall(now) {
		return false
	}
	switch {
	case m.tenants != nil:
		if m.fillFairly(); !m.sharesFairly() {
			m.fill()
		}
	case m.gate.Probing:
		m.addProbeToPending(now)
	default:
		m.fill()
	}
	return len(m.pending.items) > 0 && (m.pending.closed || now >= m.pending.due)
}

// Start appends the items of the next call, if one may start, or else one item
// that is to be written to its Destination. The caller must hand them to Finish.
func (m *Machine) Start(items []*Item, now time.Duration) []*Item {
	if m.writeReady(now) {
		return append(items, m.startWrite())
	}
	if !m.callReady(now) {
		return items
	}
	c := &m.pending
	for i, item := range c.items {
		item.state = running
		items = append(items, item)
		c.items[i] = nil
	}
	c.items = c.items[:0]
	c.bytes = 0
	c.closed = false
	m.calls++
	return items
}

// Wake is the next time after now at which Ready may turn true by time alone.
func (m *Machine) Wake(now time.Duration) time.Duration {
	wake := Never
	consider := func(at time.Duration) {
		if at > now {
			wake = min(wake, at)
		}
	}
	for i := range m.retries.queues {
		consider(m.retries.queues[i].next())
	}
	if m.retries.Len() > 0 {
		consider(m.gate.RetriesNotBefore)
	}
	consider(m.paced.next())
	consider(m.outbound.next())
	if len(m.pending.items) > 0 {
		consider(m.pending.due)
	}
	if len(m.pending.items) > 0 || m.mayHaveReady() || m.retries.Len() > 0 {
		consider(m.gate.NotBefore)
	}
	return wake
}

func (m *Machine) fill() {
	for !m.pending.closed && m.runnable.Len() > 0 {
		lane := m.runnable.next(m.moreTurns())
		if len(m.pending.items) == 0 && lane.active > 0 && m.Saturated() {
			return
		}
		fresh := lane.released.Len() == 0
		item := lane.takeReady()
		m.sawFreeKey = m.sawFreeKey || (fresh && item != nil)
		if item != nil && !m.fits(item) {
			m.pending.closed = true
			if !item.behind {
				lane.release(item)
			}
		}
		m.addKeyToPending(item)
		m.updateReadAhead(lane)
		m.runnable.update(lane)
	}
}

// addKeyToPending takes the later items of the key too, which can only go in this call, or wait for it to end.
func (m *Machine) addKeyToPending(item *Item) {
	for ; item != nil && !item.blocked() && m.fits(item); item = item.successor {
		m.addToPending(item)
	}
}

// SetQuick says whether calls take next to no time, so that the processor is the
// bottleneck. The machine then favours its cache: it takes a lane's items in runs,
// and asks for few to be decoded ahead. Slower calls are better served by strict
// turns, and by a full buffer that hides the time of a fetch.
func (m *Machine) SetQuick(quick bool) { m.quick = quick }

const (
	quickTurns     = 512
	quickReadAhead = 2048
)

func (m *Machine) moreTurns() int {
	if m.quick && m.settings.CallRecords == 1 {
		return quickTurns
	}
	return 0
}

// reserved is the number of calls kept for lanes, or else tenants, that have none, so that even
// calls that never return cannot shut them out.
func (m *Machine) reserved() int {
	if m.tenants != nil {
		return min(m.tenants.idle(), (m.gate.Concurrency+4)/8)
	}
	return min(m.idleLanes, m.gate.Concurrency/8)
}

func (m *Machine) fits(item *Item) bool {
	c := &m.pending
	return len(c.items) == 0 ||
		(!c.closed && len(c.items) < m.mostWith(item) && c.bytes+int64(item.size) <= m.settings.CallBytes && item.alone() == c.only)
}

// mostWith is the largest call that an item may be in.
func (m *Machine) mostWith(item *Item) int {
	switch {
	case m.gate.Probing, item.label != nil && item.Tenant().gate == Probed:
		return 1
	case item.retry != nil && item.retry.mostInCall > 0:
		return item.retry.mostInCall
	default:
		return m.settings.CallRecords
	}
}

func (m *Machine) addToPending(item *Item) {
	c, lane := &m.pending, item.lane
	if len(c.items) == 0 {
		c.due, c.most, c.only = Never, m.settings.CallRecords, item.alone()
	}
	item.state = batched
	c.items, c.bytes = append(c.items, item), c.bytes+int64(item.size)
	c.due = min(c.due, item.arrived+m.settings.CallWait)
	c.most = min(c.most, m.mostWith(item))
	c.closed = len(c.items) >= c.most || c.bytes >= m.settings.CallBytes
	if lane.full {
		c.due = 0 // No more can come while this waits.
	}
	m.activate(item)
}

func (m *Machine) activate(item *Item) {
	lane := item.lane
	if lane.active == 0 {
		m.idleLanes--
	}
	m.served++
	lane.active, lane.servedAt = lane.active+1, m.served
	if item.label != nil {
		item.Tenant().servedAt = m.served
		m.tenants.addActive(item.Tenant(), 1)
	}
}

func (m *Machine) deactivate(item *Item) {
	lane := item.lane
	lane.active--
	if lane.active == 0 && !lane.dropped {
		m.idleLanes++
	}
	if item.label != nil {
		m.tenants.addActive(item.Tenant(), -1)
	}
}

// removeFromPending takes a stopped lane's items out of the next call.
func (m *Machine) removeFromPending(lane *Lane) {
	c := &m.pending
	c.items = slices.DeleteFunc(c.items, func(item *Item) bool {
		if item.lane == lane {
			item.state = waiting
			c.bytes -= int64(item.size)
			c.closed = false
			m.deactivate(item)
		}
		return item.lane == lane
	})
}
