package lifecycle

import (
	"container/heap"
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/failure"
)

// With tenants, items that could start are sorted from their lanes into their flows, and the next call goes to the tenant with the
// fewest items in calls. That is spared, and the lanes are served as they are without tenants, while nobody is in trouble and either
// the order of the log is fair already, or calls take so little time that sorting would cost more than anyone waits.

// TenantGate says which of a tenant's calls may start.
type TenantGate uint8

// The gates.
const (
	Open    TenantGate = iota
	Limited            // None, since enough of them are slow.
	Hanging            // None, since they have been for long.
	Probed             // One item for each [Machine.AllowProbe], since they all fail.
)

// Gate is the one in force, and since when the tenant's has not been Open.
func (t *Tenant) Gate() (gate TenantGate, since time.Duration) { return t.gate, t.gatedAt }

func (t *Tenant) down() bool { return t.gate >= Hanging }

// SetTenantGate changes it.
func (m *Machine) SetTenantGate(t *Tenant, gate TenantGate, now time.Duration) {
	switch {
	case gate == t.gate:
		return
	case gate == Open:
		m.tenants.gated--
	case t.gate == Open:
		m.tenants.gated++
		t.gatedAt = now
		for _, f := range t.ready { // Its retries must not keep those of others waiting.
			for _, e := range f.queued.entries {
				m.leaveRetryRoom(e.item)
			}
		}
	}
	t.gate, t.mayProbe = gate, false
	m.tenants.update(t)
}

// WantsProbe reports whether AllowProbe would let a call start.
func (t *Tenant) WantsProbe() bool { return t.gate == Probed && t.queued > 0 && !t.mayProbe }

// AllowProbe lets one item of a Probed tenant start.
func (m *Machine) AllowProbe(t *Tenant) {
	t.mayProbe = true
	m.tenants.update(t)
}

// Load describes the tenant to its Policy.
func (t *Tenant) Load() failure.Load {
	load := failure.Load{Retrying: t.failing, Outstanding: t.items - t.unscanned - t.queued, Running: t.active, AtRest: t.items == 0}
	if t.behind > 0 && t.queued == 0 && t.failing > 0 {
		load.Outstanding = failure.Countless
	}
	return load
}

// alone is the item's tenant if that must have its calls to itself, so that an error for a whole batch is not laid on others.
func (i *Item) alone() *Tenant {
	if t := i.Tenant(); t != nil && t.alone() {
		return t
	}
	return nil
}

func (t *Tenant) alone() bool { return t.failing > 0 || t.gate != Open }

// spaced says that calls wait for their time, as under a rate limit. Records then wait however quick or few the calls are.
func (m *Machine) spaced() bool { return m.gate.NotBefore > 0 }

func (m *Machine) sharesFairly() bool {
	return (m.tenants.uneven && !m.quick) || m.spaced() || m.gate.Probing || m.tenants.inTrouble()
}

// noteStarving looks for a tenant that has items and no call, when the last worker is about to be taken.
func (m *Machine) noteStarving() {
	if ts := m.tenants; ts.present > max(ts.busy, 1) && m.calls+1 >= m.gate.Concurrency-m.reserved() {
		ts.uneven = true
	}
}

// exceedsShare reports whether a tenant has twice its part of the active items, or three quarters. Chance seldom gives it so many.
func (ts *tenants) exceedsShare(t *Tenant) bool {
	return ts.present > 1 && (t.active*ts.present > 2*ts.active || 4*t.active > 3*ts.active)
}

// addUnscanned notes a new item of a flow. Unless the workers are shared fairly, nobody is going to look at the starved.
func (t *tenancy) addUnscanned(f *flow, fair bool) {
	f.unscanned++
	f.tenant.unscanned++
	switch {
	case !fair:
		t.sorted, t.unsorted = false, true
	case f.unscanned == 1 && f.queued.Len() == 0 && !t.unsorted:
		t.sorted, t.starved = false, append(t.starved, f)
	}
}

// sortReady scans only until each flow has an item to offer, which keeps the map of keys small enough for the processor's cache.
func (m *Machine) sortReady() {
	for m.runnable.Len() > 0 {
		lane := m.runnable.lanes[0]
		t := lane.tenancy
		m.sortReleased(lane)
		if t.unsorted {
			t.starved = slices.AppendSeq(t.starved, maps.Values(t.flows))
		}
		for _, f := range t.starved {
			m.scanFor(lane, f)
		}
		t.starved, t.sorted, t.unsorted = nil, true, false
		m.updateReadAhead(lane)
		m.runnable.update(lane)
	}
}

func (m *Machine) sortReleased(lane *Lane) {
	for lane.released.Len() > 0 {
		m.enqueue(lane.released.takeAt(lane.released.Len() - 1))
	}
}

func (m *Machine) scanFor(lane *Lane, f *flow) {
	for f.unscanned > 0 && f.queued.Len() == 0 {
		m.admit(lane.takeUnscanned())
	}
}

// refill is for a flow whose last queued item has been taken.
func (m *Machine) refill(lane *Lane, f *flow) {
	if m.sharesFairly() {
		m.scanFor(lane, f)
		m.updateReadAhead(lane)
		return
	}
	lane.tenancy.sorted, lane.tenancy.unsorted = false, true
	m.runnable.update(lane)
}

// sortLane leaves no item of a running lane unscanned.
func (m *Machine) sortLane(lane *Lane) {
	m.sortReleased(lane)
	for lane.scan != nil {
		m.admit(lane.takeUnscanned())
	}
	m.updateReadAhead(lane)
	m.runnable.update(lane)
}

// admit puts an item in its key's order.
func (m *Machine) admit(item *Item) {
	switch lane := item.lane; {
	case lane.hasBehind() && lane.tenancy.mustPark(item):
		lane.tenancy.park(item)
	case !lane.chain(item):
	case !item.behind:
		m.enqueue(item)
	case m.fits(item): // It follows one that is in the next call.
		m.addToPending(item)
	}
}

func (m *Machine) enqueue(item *Item) {
	f := item.label.flow
	t := f.tenant
	if t.gate != Open {
		m.leaveRetryRoom(item)
	}
	f.queued.add(item.offset, item)
	if !f.inTurn {
		f.inTurn, t.ready = true, append(t.ready, f)
	}
	t.queued++
	m.tenants.queued++
	if t.queued == 1 {
		m.tenants.update(t)
	}
}

// take gives the oldest queued item of the tenant's next flow. A probe takes turns between one that has been tried least and
// a late one, so that a run of bad records cannot pass for an outage.
func (m *Machine) take(t *Tenant) *Item {
	if t.turn >= len(t.ready) {
		t.turn = 0
	}
	f, at := t.ready[t.turn], 0
	if m.gate.Probing || t.gate == Probed {
		m.sortLane(f.queued.entries[0].item.lane)
		t.probes++
		t.mayProbe, at = false, f.queued.Len()-1
		if t.probes%2 == 1 {
			at = f.queued.leastTried(func(rankedItem) bool { return true })
		}
	}
	item := f.queued.takeAt(at)
	t.queued--
	m.tenants.queued--
	return item
}

// endTurn comes once the item that was taken from a flow has been placed.
func (m *Machine) endTurn(lane *Lane, f *flow) {
	t := f.tenant
	if f.queued.Len() == 0 && f.unscanned > 0 {
		m.refill(lane, f)
	}
	if f.inTurn = f.queued.Len() > 0; f.inTurn {
		t.turn++
	} else {
		t.ready = slices.Delete(t.ready, t.turn, t.turn+1)
	}
	m.tenants.update(t)
}

func (m *Machine) fillFairly() {
	// mostPassed bounds the tenants that are passed over, so that a batch can fill, because they need calls of their own.
	const mostPassed = 8
	ts, c := m.tenants, &m.pending
	c.closed = c.closed || (m.gate.Probing && len(c.items) > 0)
	var passed []*Tenant
	for !c.closed && ts.turns.Len() > 0 && len(passed) < mostPassed {
		t := ts.turns[0]
		switch {
		case len(c.items) == 0 && t.active > 0 && m.Saturated():
			return
		case len(c.items) > 0 && c.only != nil:
			if t = c.only; t.place == notQueued || t.gate != Open {
				c.closed = true
				continue
			}
		case len(c.items) > 0 && t.alone():
			passed = append(passed, t)
			heap.Pop(&ts.turns)
			continue
		}
		item := m.take(t)
		if m.fits(item) {
			m.addKeyToPending(item)
		} else {
			c.closed = true
			m.enqueue(item)
		}
		m.endTurn(item.lane, item.label.flow)
	}
	for _, t := range passed {
		c.closed = true
		ts.update(t)
	}
}

// unqueue is for a lane that has stopped.
func (m *Machine) unqueue(lane *Lane) {
	if lane.tenancy != nil {
		for _, f := range lane.tenancy.flows {
			m.tenants.forgetQueued(f, func(*Item) bool { return true })
		}
	}
}

// purgeFlows removes the queued items that are gone.
func (m *Machine) purgeFlows(lane *Lane) {
	lane.tenancy.sorted, lane.tenancy.unsorted = false, true
	for _, f := range lane.tenancy.flows {
		m.tenants.forgetQueued(f, func(item *Item) bool { return item.state == gone })
	}
}

func (ts *tenants) forgetQueued(f *flow, unwanted func(*Item) bool) {
	t, before := f.tenant, f.queued.Len()
	if before == 0 {
		return
	}
	f.queued.removeIf(unwanted)
	t.queued -= before - f.queued.Len()
	ts.queued -= before - f.queued.Len()
	if f.queued.Len() == 0 {
		f.inTurn, t.ready = false, slices.DeleteFunc(t.ready, func(other *flow) bool { return other == f })
		ts.update(t)
	}
}

func (ts *tenants) addActive(t *Tenant, items int) {
	if t.active == 0 {
		ts.busy++
	}
	if t.active += items; t.active == 0 {
		ts.busy--
	}
	ts.active += items
	ts.uneven = ts.uneven || (items > 0 && ts.exceedsShare(t))
	if t.place != notQueued {
		ts.update(t)
	}
}

// update puts a tenant that has changed in its place, or takes it out.
func (ts *tenants) update(t *Tenant) {
	switch ready := t.queued > 0 && (t.gate == Open || t.mayProbe); {
	case ready && t.place == notQueued:
		heap.Push(&ts.turns, t)
	case ready:
		heap.Fix(&ts.turns, t.place)
	case t.place != notQueued:
		heap.Remove(&ts.turns, t.place)
	}
}

// tenantQueue is a heap. First comes the one with the fewest items in calls, and among equals the one served longest ago.
type tenantQueue []*Tenant

func (q *tenantQueue) Len() int { return len(*q) }

func (q *tenantQueue) Less(i, j int) bool {
	a, b := (*q)[i], (*q)[j]
	return a.active < b.active || (a.active == b.active && a.servedAt < b.servedAt)
}

func (q *tenantQueue) Swap(i, j int) {
	all := *q
	all[i], all[j] = all[j], all[i]
	all[i].place, all[j].place = i, j
}

func (q *tenantQueue) Push(x any) {
	t, _ := x.(*Tenant)
	t.place, *q = len(*q), append(*q, t)
}

func (q *tenantQueue) Pop() any {
	last := len(*q) - 1
	(*q)[last].place = notQueued
	*q = slices.Delete(*q, last, last+1)
	return nil
}
