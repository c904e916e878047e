package kafkafeed

import "sync"

// A partitionList has each partition once, in the order of arrival.
type partitionList struct {
	order []*partition
	has   map[*partition]bool
}

func (l *partitionList) add(p *partition) {
	if l.has == nil {
		l.has = map[*partition]bool{}
	}
	if !l.has[p] {
		l.has[p] = true
		l.order = append(l.order, p)
	}
}

func (l *partitionList) take() []*partition {
	taken := l.order
	l.order = nil
	for _, p := range taken {
		delete(l.has, p)
	}
	return taken
}

// A wakeList is the partitions that a fetcher has been woken for. It is safe for concurrent use.
type wakeList struct {
	signal     signal
	mu         sync.Mutex
	partitions partitionList
}

func (w *wakeList) add(p *partition) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.partitions.add(p)
	w.signal.raise()
}

func (w *wakeList) take() []*partition {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.partitions.take()
}
