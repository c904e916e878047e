package lifecycle

import (
	"math"
	"strings"
	"time"
	"unsafe"

	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/offsets"
)

const (
	// longestName bounds what is kept of a tenant's name. It is told from others by its ID.
	longestName = 128
	// mostIdleFlows bounds those that are kept with no items, and so with no charge. Each goes after idleFlowLasts.
	mostIdleFlows = 2048
	idleFlowLasts = time.Minute
	// flowCost allows for a flow whose tenant has no other, with a policy and a place in two maps.
	flowCost = int64(unsafe.Sizeof(flow{})+unsafe.Sizeof(Tenant{})+unsafe.Sizeof(failure.Policy{})+unsafe.Sizeof(Label{})) +
		longestName + 64
)

// nobody is the tenant of the records that name none.
var nobody = offsets.TenantID("")

// Label says whose an item is. The items of one tenant in one delivery may share it.
type Label struct {
	id   uint64
	name string
	// flow is set when the first of them is added.
	flow *flow
}

// NewLabel takes the tenant's [offsets.TenantID].
func NewLabel(id uint64, name string) *Label {
	return &Label{id: id, name: strings.Clone(name[:min(len(name), longestName)])} // It may be a part of a large record.
}

func (l *Label) disagreesWith(other *Label) bool {
	return l.id != other.id && l.id != nobody && other.id != nobody
}

// SetLabel must be called before the item is added.
func (i *Item) SetLabel(label *Label) { i.label = label }

// TenantName is empty without one. It does not change, and so may be read at any time.
func (i *Item) TenantName() string {
	if i.label == nil {
		return ""
	}
	return i.label.name
}

// Tenant is that of an item which has been added, or nil if there are no tenants.
func (i *Item) Tenant() *Tenant {
	if i.label == nil {
		return nil
	}
	return i.label.flow.tenant
}

// Tenant is known for as long as it has records in memory or left behind, or a Policy, and a little longer.
type Tenant struct {
	Name string
	// Policy is nil until a record fails. It is the caller's, who ends it with [Machine.Forgive].
	Policy *failure.Policy
	// SucceededAt is the caller's too: when the latest of its calls that succeeded began.
	SucceededAt time.Duration

	id    uint64
	flows int
	// ready are its flows that have queued items, which take turns. turn is the place of the next.
	ready []*flow
	turn  int
	// Of its items, unscanned have not been looked at, queued could start, active are in calls, and failing have been in one before.
	items, unscanned, queued, active, failing int
	// behind counts its flows that are left behind.
	behind int

	gate     TenantGate
	gatedAt  time.Duration
	mayProbe bool
	probes   int
	servedAt uint64
	place    int
}

// tenants is what the Machine knows of them all.
type tenants struct {
	byID map[uint64]*Tenant
	// turns has those that could start an item.
	turns tenantQueue
	// These are sums over the tenants. Those that are present have items, busy active ones, and gated a gate that is not Open.
	queued, active, behind, present, busy, gated int
	// uneven says that one has had far more than its share of the workers, or none, since the last review.
	uneven    bool
	idleFlows int
	sweptAt   time.Duration
	// leaveFrom is the time before which nobody is left behind.
	leaveFrom time.Duration
	// expired counts the records that were deleted while they were left behind.
	expired int64
}

func (ts *tenants) inTrouble() bool { return ts.gated > 0 || ts.behind > 0 }

// idle is how many calls should be kept from the next tenant: one for each that has none. One that seems to be alone may hide others
// behind its records. If it has more than the mean, it is as many as may be, since the others cannot take back calls that are slow.
func (ts *tenants) idle() int {
	if len(ts.turns) > 0 && ts.turns[0].active*len(ts.byID) > ts.active+len(ts.byID) {
		return math.MaxInt
	}
	return max(len(ts.byID), 2) - ts.busy
}

// flow is one tenant's records in one lane.
type flow struct {
	tenant *Tenant
	// queued are its items that could start, by offset. inTurn says that it is among its tenant's ready flows.
	queued           itemQueue
	inTurn           bool
	items, unscanned int
	used             int64
	// finishedTo is above every record of the flow that may be finished. Those after it can be described by one cursor.
	finishedTo int64
	// behind is nil unless it is left behind.
	behind *behind
	// fresh says that it has had an item since the last sweep.
	fresh bool
}

// tenancy is what a lane knows of its tenants.
type tenancy struct {
	all   *tenants
	flows map[uint64]*flow
	// inheritedTo is the finishedTo of a new flow. Below it, records were finished that the lane has not seen.
	inheritedTo int64
	// sorted says that each flow with unscanned items has a queued one. While it does not, starved are those that may lack
	// one, unless unsorted says that any may.
	sorted, unsorted bool
	starved          []*flow
	// crowdedBy is the flow that took most of the lane at the last review.
	crowdedBy *flow
	// sharedKeys says that a key has been seen with two tenants.
	sharedKeys bool

	leftBehind
	parking
	// proof is nil unless the last owner's claim is being proved.
	proof *proof
	// disproved says that it turned out not to hold.
	disproved bool
}

// KnownTenants is their number.
func (m *Machine) KnownTenants() int {
	if m.tenants == nil {
		return 0
	}
	return len(m.tenants.byID)
}

// flowOf makes the flow, and its tenant, if need be. A new one is idle.
func (m *Machine) flowOf(lane *Lane, id uint64, name string) *flow {
	f := lane.tenancy.flows[id]
	if f == nil {
		t := m.tenants.byID[id]
		if t == nil {
			t = &Tenant{id: id, place: notQueued}
			m.tenants.byID[id] = t
		}
		t.flows++
		m.tenants.idleFlows++
		f = &flow{tenant: t, finishedTo: lane.tenancy.inheritedTo}
		lane.tenancy.flows[id] = f
	}
	if name != "" { // A note gives only its ID.
		f.tenant.Name = name
	}
	return f
}

// joinFlow charges for an item that has been linked.
func (m *Machine) joinFlow(item *Item, now time.Duration) {
	f := item.label.flow
	if f.items == 0 {
		m.tenants.idleFlows--
		m.charge(item.lane, flowCost)
		f.fresh = true
	}
	item.arrived = now
	f.items++
	if f.tenant.items++; f.tenant.items == 1 {
		m.tenants.present++
	}
	f.used += int64(item.size) + overhead
	m.charge(item.lane, item.Cost())
}

// leaveFlow is for an item that is finished, evicted or dropped.
func (m *Machine) leaveFlow(item *Item) {
	f := item.label.flow
	f.items--
	if f.tenant.items--; f.tenant.items == 0 {
		m.tenants.present--
	}
	f.used -= int64(item.size) + overhead
	if item.retry != nil {
		f.tenant.failing--
	}
	if f.items > 0 {
		return
	}
	m.charge(item.lane, -flowCost)
	m.tenants.idleFlows++
	if m.tenants.idleFlows > mostIdleFlows && f.behind == nil {
		m.forgetFlow(item.lane, f)
	}
}

func (m *Machine) forgetFlow(lane *Lane, f *flow) {
	m.tenants.forgetQueued(f, func(*Item) bool { return true })
	delete(lane.tenancy.flows, f.tenant.id)
	m.tenants.idleFlows--
	f.tenant.flows--
	m.forgetIfUnused(f.tenant)
}

func (m *Machine) forgetIfUnused(t *Tenant) {
	if t.flows == 0 && t.Policy == nil && m.tenants.byID[t.id] == t {
		m.SetTenantGate(t, Open, 0)
		delete(m.tenants.byID, t.id)
	}
}

// Forgive ends a tenant's Policy.
func (m *Machine) Forgive(t *Tenant) {
	t.Policy = nil
	m.forgetIfUnused(t)
}

// sweepFlows forgets those that have been idle since the last sweep.
func (m *Machine) sweepFlows(now time.Duration) {
	if now-m.tenants.sweptAt < idleFlowLasts {
		return
	}
	m.tenants.sweptAt = now
	for _, lane := range m.lanes {
		for _, f := range lane.tenancy.flows {
			if !f.fresh && f.items == 0 && f.behind == nil {
				m.forgetFlow(lane, f)
			}
			f.fresh = f.items > 0
		}
	}
}

// endTenancy is for a lane that has no items any more.
func (m *Machine) endTenancy(lane *Lane) {
	t := lane.tenancy
	if t == nil {
		return
	}
	t.proof, t.parking = nil, parking{}
	m.rejoinIf(lane, func(*flow) bool { return true })
	for _, f := range t.flows {
		m.forgetFlow(lane, f)
	}
}

// addAmongTenants is Add. Where tenants are left behind the position jumps over what is finished, so a delivery may begin before it.
func (m *Machine) addAmongTenants(lane *Lane, from int64, items []*Item, next int64, now time.Duration) bool {
	if lane.stopped || next < from {
		return false
	}
	if lane.proving() {
		return m.addToProof(lane, from, items, next, now)
	}
	if from > lane.position {
		return false
	}
	ranges, fair := len(lane.skip), m.sharesFairly()
	for _, item := range items {
		if item.offset < lane.position || item.offset >= next || lane.passSkipped(item.offset) {
			continue
		}
		lane.position = item.offset + 1
		if label := item.label; label.flow == nil {
			label.flow = m.flowOf(lane, label.id, label.name)
		}
		if f := item.label.flow; f.behind != nil && m.leaves(lane, f, item) {
			continue
		}
		lane.nextCost = item.Cost()
		lane.link(item)
		m.joinFlow(item, now)
		lane.tenancy.addUnscanned(item.label.flow, fair)
	}
	lane.position = max(lane.position, next)
	m.passFinished(lane, ranges)
	m.runnable.update(lane)
	m.updatePauses(lane, now)
	return true
}
