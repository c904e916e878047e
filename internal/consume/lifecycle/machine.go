// Package lifecycle is the state machine that owns every record from its
// delivery until it is finished, and the budget that it is charged to. It has no
// clock, lock or goroutine: callers pass the time, as a duration since any
// start, and carry out what it decides.
//
// It keeps these promises:
//   - A lane's commit never passes an unfinished item.
//   - Items of one key and partition are in one call at a time, in order, even
//     across a partition's leaving and returning.
//   - An item that lacks the field to be ordered by keeps its place among the
//     items of its record key.
//   - With tenants, the first three hold also for the records of one that is left behind, which are not in memory.
//   - Every item's charge is returned, however it leaves.
package lifecycle

import (
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/internal/offsets"
)

// Settings are a Machine's limits.
type Settings struct {
	// Budget bounds the cost of all items and pooled bytes.
	Budget int64
	// A call starts when it has CallRecords items or CallBytes of data, or when
	// its oldest item has waited for CallWait.
	CallRecords int
	CallBytes   int64
	CallWait    time.Duration
	// Tenants says that every item has a Label.
	Tenants bool
}

// Machine is not safe for concurrent use.
type Machine struct {
	settings Settings
	lanes    []*Lane
	// orphans are the last running items of each key on dropped lanes. They keep
	// the key locked against the partition's next lane.
	orphans map[ID]map[uint64]*Item

	runnable laneQueue
	// Items that are backing off wait in one of these: for a retry, for their key's turn, for a write, or for ReleaseHeld.
	retries               retryQueues
	paced, outbound, held itemQueue
	succeededKeys         recentKeys
	gate                  Gate
	probes                probes
	pending               call
	// calls and writes count those running, and idleLanes the lanes with no active item.
	calls, writes, idleLanes int
	// admitted is the sum of that of the lanes.
	admitted      int
	served        uint64
	paused, quick bool
	lastStart     time.Duration
	// sawFreeKey says that an item has just come up that had to wait for no other.
	sawFreeKey bool
	freeKeyAt  time.Duration
	// tenants is nil unless Settings.Tenants is set.
	tenants *tenants

	budget
}

// New returns a Machine with no lanes, and a Gate that lets nothing start.
func New(settings Settings) *Machine {
	m := &Machine{settings: settings, orphans: map[ID]map[uint64]*Item{}, lastStart: Never, budget: newBudget(settings.Budget)}
	if settings.Tenants {
		m.tenants = &tenants{byID: map[uint64]*Tenant{}}
	}
	return m
}

// Lanes are those assigned and not dropped. The caller must not change the slice.
func (m *Machine) Lanes() []*Lane { return m.lanes }

// Assign starts a partition at an offset. The finished ranges, which must be
// ascending and above it, are not run again.
func (m *Machine) Assign(id ID, start int64, finished []offsets.Range, now time.Duration) *Lane {
	lane := &Lane{
		ID: id, position: start, skip: slices.Clone(finished), place: notQueued,
		lastOfKey: map[uint64]*Item{}, lastGroup: map[uint64]*keyGroup{},
	}
	if m.tenants != nil {
		lane.tenancy = &tenancy{all: m.tenants, flows: map[uint64]*flow{}, inheritedTo: offsets.End(finished, start)}
	}
	maps.Copy(lane.lastOfKey, m.orphans[id])
	m.lanes = append(m.lanes, lane)
	m.idleLanes++
	m.charge(lane, rangeCost*int64(len(lane.skip)))
	m.Reshare(now)
	return lane
}

// Withhold keeps the items of a new lane from starting, until it is called with false.
func (m *Machine) Withhold(lane *Lane, withheld bool) {
	lane.withheld = withheld
	m.runnable.update(lane)
}

// Add gives a lane the items that lie from one offset up to the next. It refuses
// them, and reports false, unless they continue where the lane stands.
func (m *Machine) Add(lane *Lane, from int64, items []*Item, next int64, now time.Duration) bool {
	if lane.tenancy != nil {
		return m.addAmongTenants(lane, from, items, next, now)
	}
	if lane.stopped || from != lane.position || next < from {
		return false
	}
	ranges := len(lane.skip)
	for _, item := range items {
		if item.offset < lane.position || item.offset >= next || lane.passSkipped(item.offset) {
			continue
		}
		item.arrived = now
		lane.position = item.offset + 1
		lane.nextCost = item.Cost()
		lane.link(item)
		m.charge(lane, item.Cost())
	}
	lane.position = next
	lane.passSkipped(next)
	m.charge(lane, rangeCost*int64(len(lane.skip)-ranges))
	m.runnable.update(lane)
	m.updatePauses(lane, now)
	return true
}

// Finish ends a call or a write. It asks for a verdict on each item that still
// matters: not one whose lane was dropped, nor one that follows an unfinished item
// of its key, which must run again whatever the handler said of it.
func (m *Machine) Finish(items []*Item, now time.Duration, judge func(index int) Verdict) {
	if items[0].Destination() != Handler {
		m.writes--
	} else {
		m.calls--
	}
	for i, item := range items {
		lane := item.lane
		m.deactivate(item)
		m.leaveRetryRoom(item)
		switch {
		case lane.dropped:
			m.releaseOrphan(item)
		case item.behind:
			item.state = waiting
			m.retryStateOf(item).calls++
		default:
			m.apply(item, judge(i), now)
		}
		m.runnable.update(lane)
		m.updatePauses(lane, now)
	}
}

func (m *Machine) complete(item *Item) {
	lane := item.lane
	lane.unlink(item)
	lane.setOutage(item, false)
	m.charge(lane, -item.Cost())
	// In this order, a successor that waited for both is released once.
	lane.leaveGroup(item)
	m.passKeyOn(item, lane)
	m.noteFinished(item)
}

func (m *Machine) noteFinished(item *Item) {
	lane := item.lane
	lane.finishedTo = max(lane.finishedTo, item.offset+1)
	if item.label != nil {
		f := item.label.flow
		f.finishedTo = max(f.finishedTo, item.offset+1)
		m.leaveFlow(item)
	}
	if lane.OnFinished != nil {
		lane.OnFinished(item.offset)
	}
}

// passKeyOn frees the key of an item that is leaving, on the lane that knows of it.
func (m *Machine) passKeyOn(item *Item, lane *Lane) {
	next := item.successor
	item.state, item.successor = gone, nil
	if next == nil {
		if item.Key != 0 {
			delete(lane.lastOfKey, item.Key)
		}
		return
	}
	next.behind = false
	if next.state == waiting {
		lane.release(next)
	}
}

func (m *Machine) releaseOrphan(item *Item) {
	id := item.lane.ID
	m.charge(item.lane, -item.Cost())
	if m.orphans[id][item.Key] != item {
		return
	}
	delete(m.orphans[id], item.Key)
	if len(m.orphans[id]) == 0 {
		delete(m.orphans, id)
	}
	if i := slices.IndexFunc(m.lanes, func(l *Lane) bool { return l.ID == id }); i >= 0 {
		m.passKeyOn(item, m.lanes[i])
		m.runnable.update(m.lanes[i])
	}
}

// Stop starts no more of a lane's items, and takes no more. Running ones may still finish.
func (m *Machine) Stop(lane *Lane, now time.Duration) {
	lane.stopped = true
	m.admitted -= lane.admitted
	lane.admitted = 0
	m.removeFromPending(lane)
	m.unqueue(lane)
	m.runnable.update(lane)
	m.updatePauses(lane, now)
}

// Drop forgets a lane. Its running items stay charged, and keep their keys
// locked, until their calls return.
func (m *Machine) Drop(lane *Lane, now time.Duration) {
	if lane.dropped {
		return
	}
	m.Stop(lane, now)
	commit := lane.commit()
	for _, orphan := range m.orphans[lane.ID] {
		orphan.successor = nil
	}
	for lane.head != nil {
		item := lane.head
		lane.unlink(item)
		if item.recordKey != nil {
			item.recordKey.group = nil
		}
		item.successor = nil
		if item.label != nil {
			m.leaveFlow(item)
		}
		if item.state != running {
			item.state = gone
			m.charge(lane, -item.Cost())
		} else if item.Key != 0 {
			if m.orphans[lane.ID] == nil {
				m.orphans[lane.ID] = map[uint64]*Item{}
			}
			m.orphans[lane.ID][item.Key] = item
		}
	}
	m.charge(lane, -rangeCost*int64(len(lane.skip)))
	m.SetPooled(lane, 0)
	m.endTenancy(lane)
	m.purgeQueues()
	if lane.active == 0 {
		m.idleLanes--
	}
	lane.dropped, lane.skip = true, nil
	lane.released, lane.passed = itemQueue{}, itemQueue{}
	lane.lastOfKey, lane.lastGroup = nil, nil
	lane.position = commit // Its forgotten items must not seem finished.
	m.lanes = slices.DeleteFunc(m.lanes, func(l *Lane) bool { return l == lane })
	m.Reshare(now)
}
