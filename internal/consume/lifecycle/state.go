package lifecycle

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/vitals"
)

// sampled bounds the items that a description of a lane looks at, from each end.
const sampled = 256

// State is what a lane shows of itself.
type State struct {
	ID
	Commit                     int64
	Records, Running, Retrying int
	Bytes                      int64
	Pauses                     Reasons
	Refetchable                bool
	// Of the oldest unfinished item, if there is one.
	HeadAttempt   int
	HeadPublished int64
	// Blocker is the oldest item that has failed, if one is near the head.
	Blocker maybe.Option[vitals.Blocker]
	// Outage counts the items that wait for their dependency. BlockedAt is when the Blocker first failed.
	Outage    int
	BlockedAt time.Duration
	TenancyState
}

// State describes the lane now.
func (l *Lane) State() State {
	s := State{
		ID: l.ID, Commit: l.commit(), Records: l.count, Running: l.active, Retrying: l.retrying,
		Bytes: l.used + l.pooled, Pauses: l.pauses, Refetchable: l.Refetchable, Outage: l.outage,
	}
	s.TenancyState = l.tenancyState(s.Commit)
	if l.head != nil {
		s.HeadAttempt, s.HeadPublished = l.head.Attempt(), l.head.Published
	}
	for item, n := l.head, 0; item != nil && item != l.scan && n < sampled; item, n = item.next, n+1 {
		if c := item.History(); c != nil && c.Failures > 0 {
			s.Blocker = maybe.Some(vitals.Blocker{
				Offset: item.offset, Attempts: item.retry.calls, Counted: c.Counted, Held: c.Held, Failure: c.Last,
			})
			s.BlockedAt = c.FirstAt
			break
		}
	}
	return s
}

// Finished counts the offsets above the commit that are finished.
func (l *Lane) Finished() int64 {
	if l.proving() {
		return 0
	}
	finished := l.position - l.commit() - int64(l.count) - l.leftRecords()
	for _, r := range l.skip {
		finished += r.To - r.From
	}
	return finished
}

// LongestKey estimates how many items the key with the most has, from a sample.
func (l *Lane) LongestKey() int {
	counts := map[uint64]int{}
	longest := 0
	seen := 0
	for first, last := l.head, l.tail; seen < min(l.count, 2*sampled); first, last = first.next, last.prev {
		for _, item := range []*Item{first, last}[:min(2, l.count-seen)] {
			seen++
			if item.Key != 0 {
				counts[item.Key]++
				longest = max(longest, counts[item.Key])
			}
		}
	}
	return longest * l.count / max(seen, 1)
}

// Outstanding counts the items that have come up for a call and are not finished. If failing
// items fill a lane it is the largest int, since an unknown number wait at the broker.
func (m *Machine) Outstanding() (items int) {
	for _, lane := range m.lanes {
		if lane.full && lane.scan == nil && lane.retrying > 0 {
			return failure.Countless
		}
		items += lane.count - lane.unscanned
	}
	return items
}

// WaitingOnKeys reports whether items wait only for earlier ones of their keys.
func (m *Machine) WaitingOnKeys() bool {
	if m.tenants != nil && m.tenants.inTrouble() { // Most of what waits is then theirs.
		return false
	}
	for _, lane := range m.lanes {
		if lane.count > lane.active+lane.retrying && !lane.mayHaveReady() && !lane.withheld && !m.mayHaveQueued() {
			return true
		}
	}
	return false
}

// AtRest reports whether nothing runs or is going to, unless items are added or held ones released.
func (m *Machine) AtRest() bool {
	queued := len(m.pending.items) + m.runnable.Len() + m.retries.Len() + m.paced.Len() + m.outbound.Len()
	if m.tenants != nil {
		queued += m.tenants.queued
	}
	return !m.paused && m.calls+m.writes+queued == 0 && !slices.ContainsFunc(m.lanes, func(l *Lane) bool { return l.withheld })
}

// Paused reports whether SetPaused is in force.
func (m *Machine) Paused() bool { return m.paused }
