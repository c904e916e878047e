package lifecycle_test

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/offsets"
)

// This is the part of the simulation that has tenants.

var tenantNames = []string{"a", "a", "b", "c"}

// giveTenant keeps the keys of tenants apart. Some records name none, though their key is a tenant's.
func (s *sim) giveTenant(r *simRecord) {
	n := s.rng.IntN(len(tenantNames))
	if r.tenant = tenantNames[n]; r.key != 0 {
		r.key += uint64(r.tenant[0]) << 32
	}
	if r.recordKey != 0 {
		r.recordKey += uint64(r.tenant[0]) << 32
	}
	if s.seed%2 == 0 && s.rng.IntN(12) == 0 {
		r.tenant = ""
	}
}

func (s *sim) stepTenants(p *simPartition, faults bool) {
	switch n := s.rng.IntN(1000); {
	case n < 600:
		s.fetchBehind(p)
	case n < 800:
		s.m.ReviewTenants(s.now)
	case n < 950:
		s.gateTenants(faults)
	case !faults:
	case n < 960:
		s.down = tenantNames[s.rng.IntN(len(tenantNames))]
	case s.seed%5 == 0:
		s.changeTenant(p)
	case s.seed%5 == 1:
		s.compact(p)
	}
}

func (s *sim) gateTenants(faults bool) {
	for _, t := range s.tenants {
		gate := lifecycle.Open
		if faults && t.Name == s.down && s.rng.IntN(10) > 0 {
			gate = lifecycle.Probed
		}
		if s.m.SetTenantGate(t, gate, s.now); t.WantsProbe() {
			s.m.AllowProbe(t)
		}
	}
}

// changeTenant has the function change its mind about a record that was left.
func (s *sim) changeTenant(p *simPartition) {
	if p.lane != nil && p.lane.State().Proving {
		return // The model could not tell which of its answers the proof had.
	}
	for _, i := range s.rng.Perm(len(p.records)) {
		if r := p.records[i]; p.left[r] && !r.done {
			r.tenant, p.changed = "changed", true
			return
		}
	}
}

// compact removes a record that was left, while the partition has no owner.
func (s *sim) compact(p *simPartition) {
	if p.lane != nil || len(s.calls) > 0 {
		return
	}
	if i := slices.IndexFunc(p.records, func(r *simRecord) bool { return p.left[r] && !r.done }); i >= 0 {
		delete(p.byOff, p.records[i].offset)
		p.records, p.changed = slices.Delete(p.records, i, i+1), true
		s.reached["compacted"]++
	}
}

func (s *sim) fetchBehind(p *simPartition) {
	if p.lane == nil {
		return
	}
	want := s.m.NextBehind(p.lane)
	if hungry := s.m.Want(p.lane, s.now).Hungry; hungry != (want.Room > 0) {
		s.failf("the lane is hungry (%t), and has room for %d", hungry, want.Room)
	} else if !hungry {
		return
	}
	stretch := lifecycle.Stretch{From: max(0, want.Position-s.rng.Int64N(3))}
	room, most := want.Room, min(p.end, want.Position+1+s.rng.Int64N(60))
	for stretch.Next = stretch.From; stretch.Next < most && room > 0; stretch.Next++ {
		if r := p.byOff[stretch.Next]; r != nil {
			stretch.Items = append(stretch.Items, s.item(r))
			room -= s.item(r).Cost()
		}
	}
	taken, sound := s.m.AddBehind(p.lane, stretch, s.now)
	s.reached["caught up"] += taken
	if sound {
		return
	}
	if s.reached["unsound"]++; !p.changed {
		s.failf("%+v is not sound, though nothing has changed", stretch)
	}
	p.saved, p.savedBehind = p.lane.Progress(1000), nil
	s.drop(p)
	s.now += time.Hour
}

// findLeft gives the cursors the meaning that they have for a reader with the same function.
func (s *sim) findLeft(p *simPartition) {
	p.left = map[*simRecord]bool{}
	b := p.savedBehind
	if b == nil {
		return
	}
	var digest uint64
	for _, r := range p.records {
		past := func(c offsets.Cursor) bool { return c.Tenant == offsets.TenantID(r.tenant) && r.offset >= c.From }
		if r.offset < b.To && slices.ContainsFunc(b.Cursors, past) {
			p.left[r], digest = true, digest+offsets.Digest(r.offset)
		}
	}
	if digest != b.Digest && !p.changed {
		s.failf("%+v has the wrong digest", b)
	} else if digest != b.Digest {
		for _, r := range p.records {
			p.left[r] = true // It proves nothing.
		}
	}
}

func (p *simPartition) finishedIfProved(r *simRecord) bool {
	return p.savedBehind != nil && !p.left[r] && covers(lifecycle.Progress{Finished: p.savedBehind.Finished}, r.offset)
}

// noteProof holds a lane that has proved a note to it.
func (s *sim) noteProof(p *simPartition) {
	switch state := p.lane.State(); {
	case state.Proving:
	case state.Disproved && !p.changed:
		s.failf("%+v was not proved, though nothing has changed", p.savedBehind)
	case state.Disproved:
		s.reached["disproved"]++
	default:
		s.reached["proved"]++
		s.findLeft(p)
		for _, r := range p.records {
			if r.settled = r.settled || p.finishedIfProved(r); r.settled && !r.done {
				s.failf("%+v was believed of unfinished offset %d", p.savedBehind, r.offset)
			}
		}
	}
}

func (s *sim) checkTenant(call []*lifecycle.Item, item *lifecycle.Item) {
	t := item.Tenant()
	if t == nil {
		return
	}
	if !slices.Contains(s.tenants, t) {
		s.tenants = append(s.tenants, t)
	}
	if first := call[0].Tenant(); item.Attempt() > 1 && t != first {
		s.failf("a retry of %q shares a call with %q", t.Name, first.Name)
	}
}
