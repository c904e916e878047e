package kafkafeed

import (
	"slices"
	"sync"
	"sync/atomic"
)

// An assignment is the partitions that a member owns.
type assignment struct {
	mu     sync.Mutex
	closed bool
	// unsaved is why progress was given up uncommitted, until the group next admits the member.
	unsaved    error
	memberID   string
	generation int32
	// owned is replaced and never changed, so that fetchers read it without a lock.
	owned atomic.Pointer[[]*partition]
}

func (a *assignment) all() []*partition {
	if owned := a.owned.Load(); owned != nil {
		return *owned
	}
	return nil
}

func (a *assignment) where(keep func(*partition) bool) []*partition {
	return slices.DeleteFunc(slices.Clone(a.all()), func(p *partition) bool { return !keep(p) })
}

// add takes on the partitions that are not owned yet, unless the assignment is closed.
func (a *assignment) add(memberID string, added map[string][]int32) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return
	}
	a.unsaved = nil
	owned := slices.Clone(a.all())
	known := byName(owned)
	for topic, indexes := range added {
		for _, index := range indexes {
			if name := (partitionName{topic, index}); known[name] == nil {
				known[name] = newPartition(name, memberID)
				owned = append(owned, known[name])
			}
		}
	}
	a.owned.Store(&owned)
}

func (a *assignment) remove(gone []*partition) {
	a.mu.Lock()
	defer a.mu.Unlock()
	names := byName(gone)
	owned := a.where(func(p *partition) bool { return names[p.partitionName] != p })
	a.owned.Store(&owned)
}

// close refuses further partitions and returns those that are owned.
func (a *assignment) close() []*partition {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	return a.all()
}

// enter notes a generation of the group and reports whether it is a new one.
func (a *assignment) enter(memberID string, generation int32) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	isNew := memberID != a.memberID || generation != a.generation
	a.memberID, a.generation = memberID, generation
	return isNew
}

// noteUnsaved keeps an error for the end of the run.
func (a *assignment) noteUnsaved(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unsaved = err
}

func (a *assignment) whyUnsaved() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unsaved
}
