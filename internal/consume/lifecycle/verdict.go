package lifecycle

import "time"

// mostWrites bounds the items that are being written to another destination at once.
const mostWrites = 256

// Destination is where an item goes next.
type Destination uint8

// The destinations. An item that has left the Handler never returns to it.
const (
	Handler Destination = iota
	DeadLetters
	Postponed
)

// Verdict is what becomes of an item after a call or a write. The zero Verdict finishes it.
type Verdict struct {
	// Again keeps it unfinished, and its key locked, until it has gone to a Destination.
	Again bool
	To    Destination
	// After is how long it waits before it goes there.
	After time.Duration
	// KeyDelay, for an item that is finished, is how long the next item of its key waits.
	KeyDelay time.Duration
	// Hold makes it a held item: one that is bad and cannot be dead-lettered now. It waits for ReleaseHeld.
	Hold bool
	// Outage says that it waits for its dependency, and is not suspected itself.
	Outage bool
	// Slow says that its call failed only after far longer than calls usually take.
	Slow bool
	// Cause is kept, if set, for whoever writes it.
	Cause string
}

func (m *Machine) apply(item *Item, verdict Verdict, now time.Duration) {
	if !verdict.Again {
		if verdict.KeyDelay > 0 {
			m.delaySuccessor(item, now+verdict.KeyDelay)
		}
		if item.Destination() == Handler {
			m.succeededKeys.add(item.Key)
		}
		m.complete(item)
		return
	}
	t := m.retryStateOf(item)
	if t.destination == Handler {
		t.calls++
		t.destination, t.cause = verdict.To, verdict.Cause
		m.charge(item.lane, int64(len(t.cause)))
	}
	item.lane.setOutage(item, verdict.Outage)
	item.state = backingOff
	item.lane.retrying++
	queue := &m.retries.queues[t.retryClass(verdict.Slow)]
	if verdict.Hold {
		queue = &m.held
	} else if t.destination != Handler {
		queue = &m.outbound
	}
	queue.add(int64(now+verdict.After), item)
}

// Held is the number of items that wait for ReleaseHeld.
func (m *Machine) Held() int { return m.held.Len() }

// HeldIsDue reports whether the After of a held item's Verdict has passed.
func (m *Machine) HeldIsDue(now time.Duration) bool { return m.held.due(now) }

// ReleaseHeld has the item that has been held longest tried again.
func (m *Machine) ReleaseHeld(now time.Duration) *Item {
	item := m.held.takeFirst()
	m.retries.queues[unlikely].add(int64(now), item)
	return item
}

// ReleaseHeldIf has those tried again for which a function says so.
func (m *Machine) ReleaseHeldIf(now time.Duration, release func(*Item) bool) {
	m.held.removeIf(func(item *Item) bool {
		released := release(item)
		if released {
			m.retries.queues[unlikely].add(int64(now), item)
		}
		return released
	})
}

// writeReady ignores the Gate, which is about the handler's dependency.
func (m *Machine) writeReady(now time.Duration) bool {
	for m.outbound.due(now) && m.outbound.entries[0].item.lane.stopped {
		m.outbound.takeFirst() // Its next owner decides afresh.
	}
	return m.outbound.due(now) && m.writes < mostWrites
}

func (m *Machine) startWrite() *Item {
	item := m.outbound.takeFirst()
	item.state = running
	item.lane.retrying--
	m.writes++
	m.activate(item)
	m.runnable.update(item.lane)
	return item
}

func (m *Machine) purgeQueues() {
	m.retries.purge()
	m.paced.purge()
	m.outbound.purge()
	m.held.purge()
}
