package lifecycle

import (
	"time"
	"unsafe"

	"github.com/headway/headway/internal/consume/failure"
)

// mostWrites bounds the items that are being written to another destination at once.
const mostWrites = 256

// Destination is where an item goes next.
type Destination uint8

// The destinations. An item that has left the Handler never returns to it.
const (
	Handler Destination = iota
	DeadLetters
	Later
)

// Verdict is what becomes of an item after a call or a write. The zero Verdict finishes it.
type Verdict struct {
	// Again keeps it unfinished, and its key locked, until it has gone to a
	// Destination, no sooner than After. Without Again, it is the next item of
	// its key that waits.
	Again bool
	After time.Duration
	To    Destination
	// Hold keeps it from the Handler until ReleaseHeld.
	Hold bool
	// Outage says that it waits for its dependency, and is not suspected itself.
	Outage bool
	// Slow says that its call failed only after far longer than calls usually take.
	Slow bool
	// Cause is kept, if set, for whoever writes it.
	Cause string
}

// trouble is the history of an item that its first call did not finish.
type trouble struct {
	failure.Case
	calls       int
	mostInCall  int
	destination Destination
	cause       string
	// admitted says that it takes up room for a retry, and outage is that of its last Verdict.
	admitted, outage bool
	// keyWorked says that an item of its key had lately succeeded when it first failed.
	keyWorked bool
}

const troubleCost = int64(unsafe.Sizeof(trouble{})) + 16

func (m *Machine) troubleOf(item *Item) *trouble {
	if item.trouble == nil {
		item.trouble = &trouble{keyWorked: m.succeededKeys.has(item.Key)}
		m.charge(item.lane, troubleCost)
	}
	return item.trouble
}

// OpenCase returns the policy's record of a running item, which it starts if need be.
func (m *Machine) OpenCase(item *Item) *failure.Case { return &m.troubleOf(item).Case }

// Case is the policy's record of the item, or nil.
func (i *Item) Case() *failure.Case {
	if i.trouble == nil {
		return nil
	}
	return &i.trouble.Case
}

// Destination is where the item is going.
func (i *Item) Destination() Destination {
	if i.trouble == nil {
		return Handler
	}
	return i.trouble.destination
}

// Cause is that of the Verdict that sent it there.
func (i *Item) Cause() string { return i.trouble.cause }

// Halve keeps the items of a running call to calls of half its size from now on.
func (m *Machine) Halve(items []*Item) {
	for _, item := range items {
		t := m.troubleOf(item)
		t.mostInCall, t.Halved = (len(items)+1)/2, true
	}
}

func (m *Machine) apply(item *Item, verdict Verdict, now time.Duration) {
	if !verdict.Again {
		if verdict.After > 0 {
			m.rest(item, now+verdict.After)
		}
		if item.Destination() == Handler {
			m.succeededKeys.add(item.Key)
		}
		m.complete(item)
		return
	}
	t := m.troubleOf(item)
	if t.destination == Handler {
		t.calls++
		t.destination, t.cause = verdict.To, verdict.Cause
		m.charge(item.lane, int64(len(t.cause)))
	}
	item.lane.setOutage(item, verdict.Outage)
	item.state = backingOff
	item.lane.retrying++
	queue := &m.retries.queues[t.prospect(verdict.Slow)]
	if verdict.Hold {
		queue = &m.holding
	} else if t.destination != Handler {
		queue = &m.outbound
	}
	queue.add(int64(now+verdict.After), item)
}

// Held is the number of items that wait for ReleaseHeld.
func (m *Machine) Held() int { return m.holding.Len() }

// HeldIsDue reports whether the After of a held item's Verdict has passed.
func (m *Machine) HeldIsDue(now time.Duration) bool { return m.holding.due(now) }

// ReleaseHeld has the item that has been held longest tried again.
func (m *Machine) ReleaseHeld(now time.Duration) *Item {
	item := m.holding.takeFirst()
	m.retries.queues[unlikely].add(int64(now), item)
	return item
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
	m.activate(item.lane)
	m.runnable.update(item.lane)
	return item
}

func (m *Machine) purgeQueues() {
	m.retries.purge()
	m.resting.purge()
	m.outbound.purge()
	m.holding.purge()
}
