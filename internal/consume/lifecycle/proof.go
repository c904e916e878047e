package lifecycle

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/offsets"
)

// proof reads a stretch in which the last owner left tenants behind. If the same offsets come to their cursors here, all the others
// are finished. Nothing of the lane runs until that is known, since a record might otherwise overtake one of its key.
type proof struct {
	claim    *offsets.Behind
	position int64
	digest   uint64
}

func (l *Lane) proving() bool { return l.tenancy != nil && l.tenancy.proof != nil }

// Prove is for a new lane whose last owner left tenants behind, above all its finished ranges. A Machine without tenants
// cannot prove that, and repeats the stretch.
func (m *Machine) Prove(lane *Lane, claim *offsets.Behind, now time.Duration) {
	t := lane.tenancy
	if t == nil || !lane.CatchesUp {
		return
	}
	t.proof = &proof{claim: claim, position: claim.To}
	for _, c := range claim.Cursors {
		f := m.flowOf(lane, c.Tenant, "")
		m.leaveBehind(lane, f, c.From, now)
		t.proof.position = min(t.proof.position, c.From)
	}
	m.addToProof(lane, t.proof.position, nil, t.proof.position, now)
}

func (m *Machine) addToProof(lane *Lane, from int64, items []*Item, next int64, now time.Duration) bool {
	t := lane.tenancy
	p := t.proof
	if from > p.position {
		return false
	}
	finishedTo := offsets.End(p.claim.Finished, p.claim.From)
	for _, item := range items {
		f := t.flows[item.label.id]
		if f == nil || item.offset < max(p.position, f.behind.cursor) || item.offset >= min(next, p.claim.To) {
			continue
		}
		p.digest += offsets.Digest(item.offset)
		if f.tenant.Name = item.label.name; item.offset < finishedTo {
			t.leave(f, item)
		}
	}
	if p.position = max(p.position, next); p.position >= p.claim.To {
		m.endProof(lane, p.digest == p.claim.Digest)
	}
	m.updatePauses(lane, now)
	return true
}

// GiveUpProof is for a log that no longer reaches the end of the stretch, which is then repeated.
func (m *Machine) GiveUpProof(lane *Lane, now time.Duration) {
	if lane.proving() {
		m.endProof(lane, false)
		m.updatePauses(lane, now)
	}
}

func (m *Machine) endProof(lane *Lane, proved bool) {
	t := lane.tenancy
	claim, ranges := t.proof.claim, len(lane.skip)
	t.proof, t.disproved = nil, !proved
	m.resumed = append(m.resumed, lane)
	if !proved {
		m.rejoinIf(lane, func(*flow) bool { return true })
		return
	}
	lane.skip = slices.Clip(lane.skip)
	for _, r := range claim.Finished {
		lane.skip = offsets.Append(lane.skip, r)
	}
	t.inheritedTo = offsets.End(lane.skip, t.inheritedTo)
	for _, f := range t.behind {
		f.finishedTo, f.behind.inherited = min(f.behind.cursor, t.inheritedTo), true
	}
	m.passFinished(lane, ranges)
}
