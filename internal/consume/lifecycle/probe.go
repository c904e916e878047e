package lifecycle

import (
	"time"
)

// While every call fails, some records may still be able to succeed: those beyond a run of one
// tenant's, those whose keys worked until a short outage, or any that have been tried little.
// The probes look among each of these in turn, so that no supply of failing ones can use them all.

// probes counts, since the probing began, the turns taken and the looks ahead.
type probes struct{ turns, looks int }

var probeTurns = [...]func(m *Machine, now time.Duration) *Item{
	(*Machine).probeAhead,
	(*Machine).probeWorkingKey,
	(*Machine).probeReady,
	(*Machine).probeAhead,
	(*Machine).probeRetry,
}

func (m *Machine) addProbeToPending(now time.Duration) {
	if len(m.pending.items) > 0 {
		m.pending.closed = true
		return
	}
	for range probeTurns {
		take := probeTurns[m.probes.turns%len(probeTurns)]
		m.probes.turns++
		if item := take(m, now); item != nil {
			m.addToPending(item)
			m.updateReadAhead(item.lane)
			m.runnable.update(item.lane)
			return
		}
	}
}

// probeAhead takes an item that has never come up. Each look goes four times as far as the last.
func (m *Machine) probeAhead(time.Duration) *Item {
	const deepest = 6
	depth := 1 << (2 * (m.probes.looks % (deepest + 1)))
	for {
		lane := m.laneToProbe(func(l *Lane) bool { return l.scan != nil })
		if lane == nil {
			return nil
		}
		if item := lane.takeAhead(depth); item != nil {
			m.probes.looks++
			return item
		}
		m.updateReadAhead(lane)
		m.runnable.update(lane)
	}
}

// takeAhead goes past up to depth free items, and takes the last.
func (l *Lane) takeAhead(depth int) *Item {
	item := l.takeFresh()
	for ; depth > 1 && item != nil; depth-- {
		later := l.takeFresh()
		if later == nil {
			break
		}
		l.passed.add(item.offset, item)
		item = later
	}
	return item
}

// probeReady takes an item that was ready when the probing began, or one that a look went past.
func (m *Machine) probeReady(time.Duration) *Item {
	lane := m.laneToProbe(func(l *Lane) bool { return l.released.Len() > 0 || l.passed.Len() > 0 })
	switch {
	case lane == nil:
		return nil
	case lane.released.Len() > 0:
		return lane.released.takeAt(lane.released.leastTried(func(rankedItem) bool { return true }))
	default:
		return lane.passed.takeAt(lane.passed.Len() - 1) // A late one, and so far from where the failures began.
	}
}

// laneToProbe is the lane that was served longest ago among the runnable ones that match, or nil.
func (m *Machine) laneToProbe(match func(*Lane) bool) *Lane {
	var found *Lane
	for _, lane := range m.runnable.lanes {
		if match(lane) && (found == nil || lane.servedAt < found.servedAt) {
			found = lane
		}
	}
	return found
}

func (m *Machine) probeWorkingKey(now time.Duration) *Item {
	return m.takeLeastTriedRetry(now, func(item *Item) bool { return item.retry.keyWorked })
}

func (m *Machine) probeRetry(now time.Duration) *Item {
	return m.takeLeastTriedRetry(now, func(*Item) bool { return true })
}

func (m *Machine) takeLeastTriedRetry(now time.Duration, match func(*Item) bool) *Item {
	isDue := func(e rankedItem) bool { return time.Duration(e.rank) <= now && !e.item.lane.stopped && match(e.item) }
	var from *itemQueue
	var at int
	for p := range m.retries.queues {
		q := &m.retries.queues[p]
		if !q.due(now) {
			continue
		}
		if i := q.leastTried(isDue); i >= 0 && (from == nil || q.entries[i].item.Attempt() < from.entries[at].item.Attempt()) {
			from, at = q, i
		}
	}
	if from == nil {
		return nil
	}
	item := from.takeAt(at)
	item.lane.retrying--
	return item
}
