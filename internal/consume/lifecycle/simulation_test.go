package lifecycle_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/offsets"
)

var (
	firstSeed = flag.Uint64("lifecycle.seed", 1, "first seed of the simulation")
	seeds     = flag.Uint64("lifecycle.runs", 300, "number of seeds to simulate")
)

// TestSimulation drives a Machine through random assignments, revokes, losses,
// failures, pauses and shutdowns, beside a plain model of what has been done.
// Then the faults end, and everything must drain.
func TestSimulation(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and it starts no goroutine for the race detector to watch")
	}
	reached := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		for _, withTenants := range []bool{false, true} {
			s := newSim(t, seed, withTenants, reached)
			for range 1500 {
				s.step(true)
			}
			s.drain()
		}
	}
	for _, mark := range []string{
		"shed", "orphan blocks", "skipped", "batch follows key", "budget full", "set cut short", "written", "follows record key",
		"series", "caught up", "proved", "disproved", "unsound", "compacted", "no tenant follows key",
	} {
		if reached[mark] == 0 && *seeds >= 100 {
			t.Errorf("no run reached %q", mark)
		}
	}
}

type simRecord struct {
	offset int64
	key    uint64
	size   int
	// recordKey is set in the runs that order by a field. A record that lacks the field has it as its key.
	recordKey  uint64
	lacksField bool
	// done says that a call succeeded for it. settled says that this is saved, or
	// known to the present lane, so that it must not run again.
	done, settled bool
	stuck         bool
	// tenant is empty for one that names none.
	tenant string
}

type simPartition struct {
	id      lifecycle.ID
	records []*simRecord
	byOff   map[int64]*simRecord
	end     int64
	// What the broker has stored.
	saved       lifecycle.Progress
	savedBehind *offsets.Behind
	// left are the records that savedBehind stands for. changed says that they, or their tenants, are no longer what they were.
	left    map[*simRecord]bool
	changed bool

	lane     *lifecycle.Lane
	draining bool
	// asleep is a source that saw no room, and waits to be told of some.
	asleep bool
	sent   int64
}

type sim struct {
	t        *testing.T
	seed     uint64
	rng      *rand.Rand
	reached  map[string]int
	settings lifecycle.Settings
	gate     lifecycle.Gate
	m        *lifecycle.Machine
	now      time.Duration
	parts    []*simPartition
	calls    [][]*lifecycle.Item
	paused   bool
	// largest is the cost of the largest item.
	largest int64
	// tenants are those that have been seen, and down is the one whose records fail.
	tenants []*lifecycle.Tenant
	down    string
}

func newSim(t *testing.T, seed uint64, withTenants bool, reached map[string]int) *sim {
	t.Helper()
	rng := rand.New(rand.NewPCG(seed, 0))
	s := &sim{t: t, seed: seed, rng: rng, reached: reached, settings: lifecycle.Settings{
		Budget: 4000 << rng.IntN(5), CallRecords: 1, CallBytes: 1 << 20, Tenants: withTenants,
	}}
	if withTenants {
		s.settings.Budget *= 4
	}
	if rng.IntN(3) == 0 {
		s.settings.CallRecords = 2 + rng.IntN(10)
		s.settings.CallBytes = 200 << rng.IntN(6)
		s.settings.CallWait = 20 * time.Millisecond
	}
	s.m = lifecycle.New(s.settings)
	s.advise()
	keys, sizes := uint64(1)<<rng.IntN(7), 1<<rng.IntN(12)
	byField := rng.IntN(2) == 0
	for i := range 1 + rng.IntN(5) {
		p := &simPartition{id: lifecycle.ID{Topic: "t", Partition: int32(i)}, byOff: map[int64]*simRecord{}}
		for range rng.IntN(250) {
			for rng.IntN(6) == 0 {
				p.end++ // A marker, or a compacted record.
			}
			r := &simRecord{offset: p.end, key: rng.Uint64N(keys + 1), size: rng.IntN(sizes), stuck: rng.IntN(100) == 0}
			if byField && r.key != 0 {
				r.recordKey, r.lacksField = 1+rng.Uint64N(2*keys), rng.IntN(4) == 0
			}
			if r.lacksField {
				r.key = r.recordKey
			}
			if withTenants {
				s.giveTenant(r)
			}
			p.records = append(p.records, r)
			p.byOff[r.offset] = r
			p.end++
			s.largest = max(s.largest, s.item(r).Cost())
		}
		p.end += rng.Int64N(2)
		s.parts = append(s.parts, p)
	}
	return s
}

func (s *sim) item(r *simRecord) *lifecycle.Item {
	item := lifecycle.NewItem(lifecycle.Record{Offset: r.offset, Value: make([]byte, r.size)})
	item.Key = r.key
	if r.recordKey != 0 {
		item.SetRecordKey(r.recordKey, r.lacksField)
	}
	if s.settings.Tenants {
		item.SetLabel(lifecycle.NewLabel(offsets.TenantID(r.tenant), r.tenant))
	}
	return item
}

func (s *sim) failf(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("seed %d, tenants %t: %s", s.seed, s.settings.Tenants, fmt.Sprintf(format, args...))
}

func (s *sim) step(faults bool) {
	p := s.parts[s.rng.IntN(len(s.parts))]
	s.now += time.Duration(s.rng.IntN(3)) * time.Millisecond
	switch n := s.rng.IntN(1000); {
	case s.settings.Tenants && s.rng.IntN(5) == 0:
		s.stepTenants(p, faults)
	case n < 200:
		s.fetch(p)
	case n < 560:
		s.start()
	case n < 880:
		s.finish(faults)
	case n < 920:
		s.commit(p)
	case n < 930:
		s.m.Reshare(s.now)
		s.advise()
	case n < 945:
		s.assign(p)
	case n < 975:
		s.handOver(p)
	case faults:
		s.fault(p, n)
	}
	for _, lane := range s.m.TakeResumed() {
		s.parts[lane.Partition].asleep = false
	}
	s.check()
}

// advise plays the policies.
func (s *sim) advise() {
	s.gate = lifecycle.Gate{
		Concurrency: 1 << s.rng.IntN(6), NotBefore: s.now + time.Duration(s.rng.IntN(10))*time.Millisecond, Probing: s.rng.IntN(5) == 0,
	}
	s.gate.Retries = 1 + s.rng.IntN(8)
	s.gate.RetriesNotBefore = s.now + time.Duration(s.rng.IntN(10))*time.Millisecond
	s.m.SetGate(s.gate)
	s.m.SetQuick(s.rng.IntN(2) == 0)
	for s.m.Held() > 0 && s.rng.IntN(4) > 0 {
		s.m.ReleaseHeld(s.now)
	}
}

func (s *sim) fault(p *simPartition, n int) {
	switch {
	case n < 983 && p.lane != nil:
		p.draining = true
		s.m.Stop(p.lane, s.now)
	case n < 990:
		s.drop(p) // Lost: nothing is saved, and its calls run on.
	case n < 999:
		s.paused = !s.paused && n < 993
		s.m.SetPaused(s.paused, s.now)
	default:
		s.shutDown()
		s.m, s.paused, s.tenants = lifecycle.New(s.settings), false, nil
		s.advise()
	}
}

func (s *sim) assign(p *simPartition) {
	if p.lane != nil {
		return
	}
	for _, r := range p.records {
		r.settled = covers(p.saved, r.offset)
	}
	p.lane = s.m.Assign(p.id, p.saved.Commit, p.saved.Finished, s.now)
	p.lane.Refetchable, p.lane.CatchesUp = true, true
	if p.savedBehind != nil {
		s.m.Prove(p.lane, p.savedBehind, s.now)
		s.noteProof(p)
	}
	p.asleep = false
	p.sent = p.saved.Commit
}

func covers(p lifecycle.Progress, offset int64) bool {
	return offset < p.Commit || slices.ContainsFunc(p.Finished, func(r offsets.Range) bool { return r.From <= offset && offset < r.To })
}

// handOver ends a revoke: when the calls have returned or, sometimes, at the timeout.
func (s *sim) handOver(p *simPartition) {
	if p.draining && (p.lane.Active() == 0 || s.rng.IntN(3) == 0) {
		s.commit(p)
		s.drop(p)
	}
}

func (s *sim) drop(p *simPartition) {
	if p.lane != nil {
		s.m.Drop(p.lane, s.now)
		p.lane, p.draining = nil, false
	}
}

func (s *sim) shutDown() {
	for _, p := range s.parts {
		s.commit(p)
		s.drop(p)
	}
	for len(s.calls) > 0 {
		s.finish(true)
	}
	if used := s.m.Used(); used != 0 || s.m.Calls() != 0 || s.m.KnownTenants() != 0 {
		s.failf("after shutdown, %d bytes are charged, %d calls counted and %d tenants known", used, s.m.Calls(), s.m.KnownTenants())
	}
}

func (s *sim) commit(p *simPartition) {
	if p.lane == nil {
		return
	}
	limit := 1 << s.rng.IntN(12)
	proving := p.lane.State().Proving
	p.saved, p.savedBehind = p.lane.Checkpoint(limit)
	cut := len(p.saved.Finished) == limit || (p.savedBehind != nil && len(p.savedBehind.Finished) == limit)
	if cut {
		s.reached["set cut short"]++
	}
	if !proving {
		s.findLeft(p)
	}
	for _, r := range p.records {
		switch saved := covers(p.saved, r.offset) || (!proving && p.finishedIfProved(r)); {
		case saved && !r.done:
			s.failf("%+v, %+v passes unfinished offset %d", p.saved, p.savedBehind, r.offset)
		case !saved && r.settled && !cut && !p.changed:
			s.failf("%+v, %+v forgets finished offset %d", p.saved, p.savedBehind, r.offset)
		}
	}
}

func (s *sim) fetch(p *simPartition) {
	if p.lane == nil || p.asleep {
		return
	}
	want := s.m.Want(p.lane, s.now)
	p.asleep = want.Room == 0
	if p.asleep {
		return
	}
	if want.Position < p.sent && !s.settings.Tenants {
		s.reached["shed"]++
	}
	var items []*lifecycle.Item
	next, room := want.Position, want.Room
	for most := next + s.rng.Int64N(60); next < min(most, p.end) && room > 0; next++ {
		if r := p.byOff[next]; r != nil {
			items = append(items, s.item(r))
			room -= items[len(items)-1].Cost() + want.RecordOverhead
			if r.settled {
				s.reached["skipped"]++
			}
		}
	}
	if s.m.Add(p.lane, want.Position+1, items, next+1, s.now) || !s.m.Add(p.lane, want.Position, items, next, s.now) {
		s.failf("Add must take items from the position, and only from there")
	}
	if want.Proving {
		s.noteProof(p)
	} else {
		p.sent = next
	}
	s.m.SetPooled(p.lane, s.rng.Int64N(s.settings.Budget/8))
}

func (s *sim) start() {
	var items []*lifecycle.Item
	if s.rng.IntN(2) == 0 {
		items = s.runSeries()
	}
	if len(items) == 0 {
		items = s.m.Start(nil, s.now)
	}
	if len(items) == 0 {
		return
	}
	if items[0].Destination() != lifecycle.Handler {
		s.reached["written"]++
	} else if s.paused || s.m.Calls() > s.gate.Concurrency || s.now < s.gate.NotBefore || len(items) > s.settings.CallRecords {
		s.failf("a call of %d started while paused (%t) or beside %d others", len(items), s.paused, len(s.calls))
	}
	size := 0
	for i, item := range items {
		p := s.parts[item.Lane().Partition]
		r := p.byOff[item.Offset()]
		size += r.size
		if i > 0 && int64(size) > s.settings.CallBytes {
			s.failf("a call holds %d bytes", size)
		}
		if item.Lane() != p.lane || p.draining || r.settled {
			s.failf("%v offset %d started, though handed over or already finished", p.id, r.offset)
		}
		s.checkKey(p, r, items[:i])
		s.checkTenant(items, item)
	}
	s.calls = append(s.calls, items)
}

// runSeries goes some way through a series, while more is delivered, and returns the item that it has reached.
func (s *sim) runSeries() []*lifecycle.Item {
	series := s.m.StartSeries(nil, 1+s.rng.IntN(12), s.now)
	if len(series) == 0 {
		return nil
	}
	p, begun := s.parts[series[0].Lane().Partition], 1
	for ; begun < len(series) && s.rng.IntN(8) > 0; begun++ {
		r := p.byOff[series[begun-1].Offset()]
		if r.settled || s.paused || p.draining {
			s.failf("%v offset %d is in a series, though paused, handed over or already finished", p.id, r.offset)
		}
		s.checkKey(p, r, nil)
		r.done, r.settled = true, true
		s.reached["series"]++
	}
	s.fetch(p)
	s.m.EndSeries(series[:begun], s.now)
	return series[begun-1 : begun]
}

func (s *sim) holds(items []*lifecycle.Item, p *simPartition, match func(*simRecord) bool) bool {
	return slices.ContainsFunc(items, func(item *lifecycle.Item) bool { return item.Lane().ID == p.id && match(p.byOff[item.Offset()]) })
}

func (s *sim) checkKey(p *simPartition, r *simRecord, before []*lifecycle.Item) {
	if r.key == 0 {
		return
	}
	for _, call := range s.calls {
		if s.holds(call, p, func(other *simRecord) bool { return other.key == r.key }) {
			s.failf("%v key %d is in two calls", p.id, r.key)
		}
	}
	for _, earlier := range p.records {
		if earlier.tenant == "changed" || r.tenant == "changed" {
			continue // A record that has changed its tenant is overtaken until that is noticed.
		}
		if earlier.offset < r.offset && r.tenant == "" && earlier.tenant != "" && earlier.key == r.key && len(p.lane.State().Apart) > 0 {
			s.reached["no tenant follows key"]++
		}
		if earlier.offset < r.offset && r.recordKey != 0 && earlier.recordKey == r.recordKey && earlier.lacksField != r.lacksField {
			s.reached["follows record key"]++
			if !earlier.settled {
				s.failf("%v record key %d: offset %d started before %d had finished", p.id, r.recordKey, r.offset, earlier.offset)
			}
		}
		if earlier.offset >= r.offset || earlier.key != r.key || earlier.settled {
			continue
		}
		if !s.holds(before, p, func(other *simRecord) bool { return other == earlier }) {
			s.failf("%v key %d: offset %d started before %d", p.id, r.key, r.offset, earlier.offset)
		}
		s.reached["batch follows key"]++
	}
}

func (s *sim) finish(faults bool) {
	if len(s.calls) == 0 {
		return
	}
	i := s.rng.IntN(len(s.calls))
	items := s.calls[i]
	p := s.parts[items[0].Lane().Partition]
	if p.lane != items[0].Lane() && p.lane != nil && items[0].Key != 0 {
		s.reached["orphan blocks"]++
	}
	s.calls = slices.Delete(s.calls, i, i+1)
	if faults && len(items) > 1 && s.rng.IntN(4) == 0 {
		s.m.Halve(items)
	}
	s.m.Finish(items, s.now, func(index int) lifecycle.Verdict {
		r := s.parts[items[index].Lane().Partition].byOff[items[index].Offset()]
		if faults && (r.stuck || (r.tenant != "" && r.tenant == s.down) || s.rng.IntN(8) == 0) {
			verdict := lifecycle.Verdict{Again: true, After: time.Duration(s.rng.IntN(40)) * time.Millisecond}
			switch n := s.rng.IntN(10); {
			case n == 0:
				verdict.To, verdict.Cause = lifecycle.DeadLetters, "bad"
			case n == 1:
				verdict.Hold = items[index].Destination() == lifecycle.Handler
			case n < 5:
				verdict.Outage = true
			}
			return verdict
		}
		r.done, r.settled = true, true
		if s.rng.IntN(20) == 0 {
			return lifecycle.Verdict{KeyDelay: time.Duration(s.rng.IntN(40)) * time.Millisecond}
		}
		return lifecycle.Verdict{}
	})
}

// check holds the budget to its bound, and every pause to a live reason.
func (s *sim) check() {
	budget, used := s.settings.Budget, s.m.Used()
	// Neither the finished ranges of an assignment nor the history of a failure can be refused.
	if inherited := int64(len(s.parts)) * 250 * 16; used > budget+budget/2+s.largest+inherited {
		s.failf("%d bytes are charged to a budget of %d", used, budget)
	}
	share := (budget - budget/4) / int64(max(1, len(s.m.Lanes())))
	for _, p := range s.parts {
		if p.lane == nil {
			continue
		}
		state := p.lane.State()
		for reason, live := range map[lifecycle.Reasons]bool{
			lifecycle.ShareFull:    state.Records > 0 && (state.Bytes+s.largest > share/8 || len(state.Apart) > 0),
			lifecycle.BudgetFull:   used > budget-budget/4-share/4,
			lifecycle.PausedByUser: s.paused,
			lifecycle.HandingOver:  p.draining,
		} {
			if state.Pauses&reason != 0 && !live {
				s.failf("%+v is paused for reason %d, which does not hold", state, reason)
			}
		}
		if state.Pauses&lifecycle.BudgetFull != 0 {
			s.reached["budget full"]++
		}
		if wants := s.m.Want(p.lane, s.now).Room > 0; wants != (state.Pauses == 0) || (wants && p.asleep) {
			s.failf("%+v wants records (%t), but its source is asleep (%t)", state, wants, p.asleep)
		}
	}
}

func (s *sim) drain() {
	s.paused = false
	s.m.SetPaused(false, s.now)
	unfinished := func(p *simPartition) bool { return p.saved.Commit < p.end }
	for steps := 0; slices.ContainsFunc(s.parts, unfinished); steps++ {
		if steps > 100_000 {
			s.failf("the backlog does not drain: %+v", s.parts[slices.IndexFunc(s.parts, unfinished)].lane.State())
		}
		s.step(false)
	}
	for _, lane := range s.m.Lanes() {
		s.m.SetPooled(lane, 0)
	}
	s.m.ReviewTenants(s.now)
	if len(s.calls) == 0 && s.m.Used() != 0 && !s.settings.Tenants &&
		!slices.ContainsFunc(s.parts, func(p *simPartition) bool { return p.lane != nil && p.sent < p.end }) {
		s.failf("idle, with %d bytes charged", s.m.Used())
	}
	if retrying, outage := s.m.Failing(); retrying != 0 || outage != 0 {
		s.failf("drained, with %d retrying and %d in an outage", retrying, outage)
	}
	s.shutDown()
}
