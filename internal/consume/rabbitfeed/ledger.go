package rabbitfeed

import (
	"slices"
	"sync"
)

// A ledger knows which deliveries of one channel are unacknowledged. Their tags
// count from 1. It is safe for concurrent use.
type ledger struct {
	// news is raised when a message has finished.
	news chan struct{}

	// mu is taken under the engine's lock, so nothing waits while holding it.
	mu sync.Mutex
	// started holds the unfinished messages that the engine has, by offset.
	started map[int64]*message
	// open holds the unfinished tags below next. Two consumers share the channel, so
	// some of them may have yet to be added.
	open        map[uint64]bool
	floor, next uint64
	finished    []*message
	// added counts all deliveries, and rescued the unacknowledged ones from the rescue queue.
	added   uint64
	rescued int
}

func newLedger() *ledger {
	return &ledger{news: make(chan struct{}, 1), started: map[int64]*message{}, open: map[uint64]bool{}, floor: 1, next: 1}
}

func (l *ledger) add(m *message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ; l.next <= m.DeliveryTag; l.next++ {
		l.open[l.next] = true
	}
	l.added++
	if m.rescued {
		l.rescued++
	}
}

func (l *ledger) start(m *message, offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.started[offset] = m
}

// counts are those of a ledger at one moment.
type counts struct {
	added               uint64
	unfinished, rescued int
}

func (l *ledger) counts() counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return counts{l.added, len(l.open), l.rescued}
}

// message is nil unless the record is unfinished.
func (l *ledger) message(offset int64) *message {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.started[offset]
}

// finish takes a record that the engine is done with.
func (l *ledger) finish(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if m := l.started[offset]; m != nil { // A second acknowledgement would close the channel.
		delete(l.started, offset)
		l.close(m)
	}
}

// moved takes messages whose copies have been confirmed.
func (l *ledger) moved(messages []*message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, m := range messages {
		l.close(m)
	}
}

func (l *ledger) close(m *message) {
	delete(l.open, m.DeliveryTag)
	l.finished = append(l.finished, m)
	raise(l.news)
}

// acks are what to acknowledge: everything up to a tag, unless that is 0, and then
// single ones. Their bodies had so many bytes.
type acks struct {
	upTo    uint64
	singles []uint64
	bytes   int64
	rescued int
}

// takeFinished never puts a message before an earlier one of its key, which a crash
// between the two would have run again after it.
func (l *ledger) takeFinished() (a acks) {
	l.mu.Lock()
	for l.floor < l.next && !l.open[l.floor] {
		l.floor++
	}
	finished, floor := l.finished, l.floor
	l.finished = nil
	l.mu.Unlock()

	a.singles = make([]uint64, len(finished))
	for i, m := range finished {
		a.singles[i] = m.DeliveryTag
		a.bytes += m.size
		if m.rescued {
			a.rescued++
		}
	}
	if a.rescued > 0 {
		return a // Rescued messages run before others whose tags are lower.
	}
	slices.Sort(a.singles)
	if below, _ := slices.BinarySearch(a.singles, floor); below > 0 {
		a.upTo, a.singles = a.singles[below-1], a.singles[below:]
	}
	return a
}

// sent notes that the acknowledgements have been written.
func (l *ledger) sent(a acks) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rescued -= a.rescued
}
