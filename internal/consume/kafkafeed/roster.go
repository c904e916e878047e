package kafkafeed

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A roster is the partitions that a member owns.
type roster struct {
	mu     sync.Mutex
	closed bool
	// unsaved is why progress was given up uncommitted, until the group next admits the member.
	unsaved    error
	memberID   string
	generation int32
	// owned is replaced and never changed, so that fetchers read it without a lock.
	owned atomic.Pointer[[]*partition]
}

func (r *roster) all() []*partition {
	if owned := r.owned.Load(); owned != nil {
		return *owned
	}
	return nil
}

func (r *roster) where(keep func(*partition) bool) []*partition {
	return slices.DeleteFunc(slices.Clone(r.all()), func(p *partition) bool { return !keep(p) })
}

// add takes on the partitions that are not owned yet, unless the roster is closed.
func (r *roster) add(memberID string, added map[string][]int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	r.unsaved = nil
	owned := slices.Clone(r.all())
	known := byName(owned)
	for topic, indexes := range added {
		for _, index := range indexes {
			if name := (partitionName{topic, index}); known[name] == nil {
				known[name] = newPartition(name, memberID)
				owned = append(owned, known[name])
			}
		}
	}
	r.owned.Store(&owned)
}

func (r *roster) remove(gone []*partition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := byName(gone)
	owned := r.where(func(p *partition) bool { return names[p.partitionName] != p })
	r.owned.Store(&owned)
}

// close refuses further partitions and returns those that are owned.
func (r *roster) close() []*partition {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return r.all()
}

// enter notes a generation of the group and reports whether it is a new one.
func (r *roster) enter(memberID string, generation int32) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	isNew := memberID != r.memberID || generation != r.generation
	r.memberID, r.generation = memberID, generation
	return isNew
}

// noteUnsaved keeps an error for the end of the run.
func (r *roster) noteUnsaved(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unsaved = err
}

func (r *roster) whyUnsaved() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unsaved
}
