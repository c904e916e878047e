package lifecycle

import "time"

const rangeCost = 16

// budget splits the memory. Three quarters are for items, in equal shares, so
// that no lane depends on another's progress. The rest is a pool for bytes that
// a source has fetched and could not yet deliver.
type budget struct {
	itemLimit, poolLimit int64
	share                int64
	used, pooled         int64
	// exhausted is set when used reaches itemLimit. Shares alone prevent that,
	// unless they have just shrunk or are smaller than a record.
	exhausted bool

	resumed []*Lane
	// pauseCounts counts the times that each reason began, by its bit.
	pauseCounts [len(AllReasons)]uint64
}

func newBudget(bytes int64) budget { return budget{itemLimit: bytes - bytes/4, poolLimit: bytes / 4} }

// Reasons is a set of reasons why a lane wants no records. They are derived from
// the state each time that it changes, so none can outlive its cause.
type Reasons uint8

// The reasons for a pause.
const (
	ShareFull Reasons = 1 << iota
	BudgetFull
	PausedByUser
	HandingOver
)

// AllReasons lists each reason alone.
var AllReasons = [...]Reasons{ShareFull, BudgetFull, PausedByUser, HandingOver}

func (b *budget) charge(lane *Lane, cost int64) {
	lane.used += cost
	b.used += cost
}

// Used is the number of bytes charged.
func (b *budget) Used() int64 { return b.used + b.pooled }

// PauseCounts is how often a lane was paused for each of AllReasons.
func (b *budget) PauseCounts() [len(AllReasons)]uint64 { return b.pauseCounts }

// TakeResumed returns the lanes that have come to want records, or earlier ones, since
// the last call. The slice is valid until the machine is next used.
func (b *budget) TakeResumed() []*Lane {
	resumed := b.resumed
	b.resumed = b.resumed[:0]
	return resumed
}

// Want is what a lane asks of its source.
type Want struct {
	// Position is the next offset wanted. It goes back when the lane evicts items.
	Position int64
	// Room is the cost of the items that it takes now. The last may overshoot.
	Room int64
	// ReadAheadFull says that the lane has enough decoded items for the moment, so
	// further records are better left in the pool. The lane is resumed when that ends.
	ReadAheadFull bool
	// FullFor is how long Room has been 0.
	FullFor time.Duration
	// RecordOverhead is what each record may cost beyond its Item.
	RecordOverhead int64
	// Proving says that the records are read only to prove what the last owner claimed.
	Proving bool
	// Behind says that tenants are left behind, and Hungry that one has room for more. FedFor is how long none has had.
	Behind, Hungry bool
	FedFor         time.Duration
}

// Want says what a lane asks of its source now.
func (m *Machine) Want(lane *Lane, now time.Duration) Want {
	want := Want{Position: lane.position}
	if lane.pauses != 0 {
		want.FullFor = now - lane.pausedAt
	} else {
		want.Room = max(1, min(m.share-lane.nextCost-lane.used-lane.reserved(), m.itemLimit-m.used))
		want.ReadAheadFull = lane.readAheadFull
	}
	if t := lane.tenancy; t != nil {
		want.RecordOverhead, want.Behind, want.Hungry, want.FedFor = flowCost, len(t.behind) > 0, t.hungry, now-t.fedAt
		if t.proof != nil {
			want.Position, want.Proving = t.proof.position, true
		}
	}
	return want
}

func (m *Machine) updateReadAhead(lane *Lane) {
	was := lane.readAheadFull
	lane.readAheadFull = m.quick && (lane.unscanned >= quickReadAhead || (was && lane.unscanned > quickReadAhead/2))
	if was && !lane.readAheadFull {
		m.resumed = append(m.resumed, lane)
	}
}

// SetPooled sets the charge for a lane's fetched but undelivered bytes. When the pool
// has no room for them, the lane is charged nothing and SetPooled reports false.
func (m *Machine) SetPooled(lane *Lane, bytes int64) bool {
	m.pooled -= lane.pooled
	lane.pooled = 0
	if lane.dropped || m.pooled+bytes > m.poolLimit {
		lane.poolRefused = true
		return bytes == 0
	}
	lane.pooled = bytes
	m.pooled += bytes
	lane.poolRefused = lane.poolRefused && bytes == 0
	return true
}

// Pool is the room for bytes that a source has fetched and cannot yet deliver.
type Pool struct {
	Room, Size int64
	// WorkWaits says that the items in hand are enough for several more rounds of calls.
	WorkWaits bool
	// Quick says that calls take less time than decoding does.
	Quick bool
}

// Pool describes the pool now.
func (m *Machine) Pool() Pool {
	const rounds = 4
	pool := Pool{Room: m.poolLimit - m.pooled, Size: m.poolLimit, Quick: m.quick}
	lacking := rounds * max(m.calls, 1) * m.settings.CallRecords
	if m.quick {
		lacking = max(lacking, quickReadAhead)
	}
	if m.mayHaveQueued() {
		lacking -= m.tenants.queued
	}
	for _, lane := range m.lanes {
		if !lane.stopped {
			lacking -= lane.unscanned
		}
		if lacking <= 0 {
			pool.WorkWaits = true
			break
		}
	}
	return pool
}

// updatePauses is called after a lane's charge has changed. A pause ends a
// quarter of a share below where it began, so that fetches are worth making.
func (m *Machine) updatePauses(lane *Lane, now time.Duration) {
	gap, hasItems := m.share/4, lane.head != nil
	if lane.hasBehind() {
		hasItems = lane.count > m.updateWindows(lane, now)
	}
	if exhausted := m.used >= m.itemLimit || (m.exhausted && m.used > m.itemLimit-gap); exhausted != m.exhausted {
		m.exhausted = exhausted
		m.updateAllPauses(now)
	}
	if lane.poolRefused {
		gap = m.share - m.share/8 - lane.keptForBehind() // Each resumption costs a whole batch, so make them few.
	}
	needed := lane.used + lane.nextCost + lane.reserved()
	// A lane without items must be able to fetch, or nothing would ever free it.
	lane.full = hasItems && (needed > m.share || (lane.full && needed > m.share-gap))
	if lane.full && lane.active > 0 && len(m.pending.items) > 0 && m.pending.items[len(m.pending.items)-1].lane == lane {
		m.pending.due = 0
	}
	m.updateReadAhead(lane)
	if lane.pauses == 0 && !lane.full && !m.exhausted && !m.paused && !lane.stopped {
		return
	}
	var pauses Reasons
	for i, holds := range [...]bool{lane.full, m.exhausted && !lane.full, m.paused, lane.stopped} {
		if holds {
			pauses |= AllReasons[i]
			if lane.pauses&AllReasons[i] == 0 {
				m.pauseCounts[i]++
			}
		}
	}
	switch {
	case lane.pauses == 0 && pauses != 0:
		lane.pausedAt = now
	case lane.pauses != 0 && pauses == 0:
		m.resumed = append(m.resumed, lane)
	}
	lane.pauses = pauses
}

func (m *Machine) updateAllPauses(now time.Duration) {
	for _, lane := range m.lanes {
		m.updatePauses(lane, now)
	}
}

// Reshare divides the budget among the lanes. If it is exhausted, lanes over
// their share give up items, or one that is stuck would starve those assigned after
// it. Running items are in the way, so call it again from time to time.
func (m *Machine) Reshare(now time.Duration) {
	m.share = m.itemLimit / int64(max(1, len(m.lanes)))
	tight := m.used > m.itemLimit-m.share/4
	for _, lane := range m.lanes {
		if lane.hasBehind() {
			m.shrinkWindows(lane)
		}
		if tight && lane.used > m.share && lane.count > 1 && !lane.stopped && lane.Refetchable {
			m.evict(lane)
		}
	}
	m.updateAllPauses(now)
}
