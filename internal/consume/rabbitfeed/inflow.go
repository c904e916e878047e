package rabbitfeed

import (
	"sync"
	"time"
)

// The broker closes a connection to which it cannot write for 30 s. So much is read
// in each period, even into a full buffer.
const (
	trickleBytes  = 1 << 20
	tricklePeriod = 5 * time.Second
)

// An inflow bounds the bodies that have been read and not yet acknowledged. A prefetch
// counts only messages, and changing it means subscribing again, which can delete an
// auto-delete queue and hands a single active consumer's place to another. It is safe
// for concurrent use.
type inflow struct {
	changed chan struct{}

	mu sync.Mutex
	// A limit of 0 bounds nothing.
	limit, unacked int64
	// admitted counts the bytes since a time, up to trickleBytes.
	admitted int64
	since    time.Time
	// full says that a body waits for room, and fullAt is when one last did.
	full   bool
	fullAt time.Time
}

func newInflow() *inflow { return &inflow{changed: make(chan struct{}, 1), since: time.Now()} }

// admit waits until there is room for a body, and returns for how long.
func (f *inflow) admit(size int64) (waited time.Duration) {
	patience := f.tryAdmit(size)
	if patience == 0 {
		return 0
	}
	began := time.Now()
	for ; patience > 0; patience = f.tryAdmit(size) {
		select {
		case <-f.changed:
		case <-time.After(patience):
		}
	}
	return time.Since(began)
}

// tryAdmit returns 0, or else how long it is until the body gets in without room.
func (f *inflow) tryAdmit(size int64) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.limit > 0 && f.unacked > 0 && f.unacked+size > f.limit {
		if patience := tricklePeriod - time.Since(f.since); patience > 0 {
			f.full = true
			return patience
		}
	}
	if f.full {
		f.full, f.fullAt = false, time.Now()
	}
	f.unacked += size
	f.admitted += size
	if f.admitted >= trickleBytes {
		f.admitted, f.since = 0, time.Now()
	}
	return 0
}

func (f *inflow) release(size int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unacked -= size
	raise(f.changed)
}

func (f *inflow) setLimit(limit int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limit = limit
	raise(f.changed)
}

// isFull reports whether more is likely to be waiting in the socket. It stays so while a few bodies get in.
func (f *inflow) isFull() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.full || time.Since(f.fullAt) < time.Second
}

// raise wakes whoever waits on a signal, or is next to.
func raise(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
