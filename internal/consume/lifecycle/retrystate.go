package lifecycle

import (
	"unsafe"

	"github.com/headway/headway/internal/consume/failure"
)

// retryState is kept only for an item that its first call did not finish.
type retryState struct {
	failure.History
	calls       int
	mostInCall  int
	destination Destination
	cause       string
	// admitted says that it counts against Gate.Retries. outage is the Outage of its last Verdict.
	admitted, outage bool
	// keyWorked says that an item of its key had lately succeeded when it first failed.
	keyWorked bool
}

const retryStateCost = int64(unsafe.Sizeof(retryState{})) + 16

func (m *Machine) retryStateOf(item *Item) *retryState {
	if item.retry == nil {
		item.retry = &retryState{keyWorked: m.succeededKeys.has(item.Key)}
		m.charge(item.lane, retryStateCost)
		if item.label != nil && !item.lane.dropped {
			item.Tenant().failing++
		}
	}
	return item.retry
}

// StartHistory returns the policy's record of a running item, which it starts if need be.
func (m *Machine) StartHistory(item *Item) *failure.History { return &m.retryStateOf(item).History }

// History is the policy's record of the item, or nil.
func (i *Item) History() *failure.History {
	if i.retry == nil {
		return nil
	}
	return &i.retry.History
}

// Destination is where the item is going.
func (i *Item) Destination() Destination {
	if i.retry == nil {
		return Handler
	}
	return i.retry.destination
}

// Cause is that of the Verdict that sent it there.
func (i *Item) Cause() string { return i.retry.cause }

// Halve keeps the items of a running call to calls of half its size from now on.
func (m *Machine) Halve(items []*Item) {
	for _, item := range items {
		t := m.retryStateOf(item)
		t.mostInCall, t.Halved = (len(items)+1)/2, true
	}
}
