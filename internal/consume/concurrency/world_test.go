// The race detector would only slow the simulation down: it has no goroutines.

//go:build !race

package concurrency

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"time"
)

const tick = 50 * time.Millisecond

// A world is a simulated dependency and the backlogged consumers that call it.
type world struct {
	service time.Duration
	// draw gives a call's length in units of service. The default is logNormal.
	draw func(*rand.Rand) float64
	// slots calls are served at once. A run has one phase of equal length for each element.
	slots []int
	phase time.Duration
	// The excess queues, unless it is refused or slows every call down.
	refuses, collapses bool
	// rows, if set, gives each call one of this many locks to queue for.
	rows int
	// ignored and flaky are the shares of calls that succeed at once, and that are refused at any load.
	ignored, flaky float64
	// slowdown multiplies service from the second phase on.
	slowdown float64

	// outage, if set, refuses every call for the whole second phase, and hung calls are the first that never end.
	outage bool
	hung   int

	consumers int
	stagger   time.Duration
	most      int
	// keys, if set, is the most calls that a consumer has work for.
	keys int
}

// logNormal has a mean of 1, and a 99th percentile of ten times its median.
func logNormal(r *rand.Rand) float64 { return math.Exp(r.NormFloat64() - 0.5) }

// pareto has a mean of 1 and no finite variance, but for its cap.
func pareto(r *rand.Rand) float64 { return min(0.5/math.Sqrt(1-r.Float64()), 200) }

func steady(r *rand.Rand) float64 { return 0.9 + 0.2*r.Float64() }

type simCall struct {
	start, end time.Duration
	consumer   int
	// pool is nil for a call that holds no slot.
	pool    *pool
	outcome Outcome
}

type pool struct {
	busy  int
	queue []*simCall
}

type agenda []*simCall

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].end < a[j].end }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(call any)     { *a = append(*a, call.(*simCall)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

type simConsumer struct {
	*Controller
	running, succeeded int
}

type simulation struct {
	world
	random  *rand.Rand
	now     time.Duration
	agenda  agenda
	pools   []pool
	members []simConsumer

	succeeded, refused int
	latency            time.Duration
	// busy holds the slots in use at each tick.
	busy   []int
	bounds map[Bound]int
}

// run simulates the world with a fixed limit, or with an adaptive one if fixed is 0.
func (w world) run(seed uint64, fixed int) *simulation {
	s := &simulation{world: w, random: rand.New(rand.NewPCG(seed, 1)), pools: make([]pool, max(w.rows, 1)), bounds: map[Bound]int{}}
	if s.draw == nil {
		s.draw = logNormal
	}
	origin := time.Unix(0, s.random.Int64N(1<<60))
	least, most := 1, w.most
	if fixed > 0 {
		least, most = fixed, fixed
	}
	for next := time.Duration(0); next < w.length(); next += tick {
		for len(s.agenda) > 0 && s.agenda[0].end <= next {
			s.finish(heap.Pop(&s.agenda).(*simCall))
		}
		s.now = next
		for n := len(s.members); n < max(w.consumers, 1) && next >= time.Duration(n)*w.stagger; n++ {
			s.members = append(s.members, simConsumer{Controller: New(least, most, 0, origin)})
		}
		for i := range s.members {
			m := &s.members[i]
			if s.down() && next%s.phase > 0 {
				m.Interrupt(next)
				continue
			}
			m.Tick(next, m.running, m.running >= m.Limit() && s.hasWork(m.running))
			s.fill(i)
		}
		s.busy = append(s.busy, s.pools[0].busy)
		s.bounds[s.members[0].Bound()]++
	}
	return s
}

func (w world) length() time.Duration { return w.phase * time.Duration(len(w.slots)) }

func (w world) hasWork(running int) bool { return w.keys == 0 || running < w.keys }

func (s *simulation) capacity() int { return s.slots[s.now/s.phase] }

func (s *simulation) down() bool { return s.outage && s.now/s.phase == 1 }

func (s *simulation) fill(consumer int) {
	if s.down() && s.now%s.phase > tick {
		return // The breaker is open.
	}
	for m := &s.members[consumer]; m.running < m.Limit() && s.hasWork(m.running); m.running++ {
		call := &simCall{start: s.now, consumer: consumer}
		p := &s.pools[s.random.IntN(len(s.pools))]
		switch chance := s.random.Float64(); {
		case s.hung > 0:
			s.hung--
		case chance < s.ignored:
			s.schedule(call, time.Microsecond)
		case chance < s.ignored+s.flaky, s.down(), s.refuses && p.busy >= s.capacity():
			call.outcome = Overloaded
			s.schedule(call, s.service/50)
		default:
			call.pool, p.queue = p, append(p.queue, call)
			s.serve(p)
		}
	}
}

func (s *simulation) serve(p *pool) {
	for len(p.queue) > 0 && (s.collapses || p.busy < s.capacity()) {
		p.busy++
		length := float64(s.service) * s.draw(s.random)
		if excess := float64(p.busy) / float64(s.capacity()); excess > 1 {
			length *= excess * excess
		}
		if s.slowdown > 0 && s.now >= s.phase {
			length *= s.slowdown
		}
		s.schedule(p.queue[0], time.Duration(length))
		p.queue = p.queue[1:]
	}
}

func (s *simulation) schedule(call *simCall, after time.Duration) {
	call.end = s.now + after
	heap.Push(&s.agenda, call)
}

func (s *simulation) finish(call *simCall) {
	s.now = call.end
	m := &s.members[call.consumer]
	m.Ended(Call{
		Start: call.start, End: call.end, Records: 1, Outcome: call.outcome,
		Running: m.running, Waiting: m.running >= m.Limit() && s.hasWork(m.running),
	})
	m.running--
	if call.outcome == Succeeded {
		m.succeeded++
		s.succeeded++
		s.latency += call.end - call.start
	} else {
		s.refused++
	}
	if call.pool != nil {
		call.pool.busy--
		s.serve(call.pool)
	}
	s.fill(call.consumer)
}

// reached is how long into the last phase it takes to keep 95% of the slots busy.
func (s *simulation) reached() time.Duration {
	last := len(s.slots) - 1
	for i, busy := range s.busy[last*int(s.phase/tick):] {
		if 100*busy >= 95*min(s.slots[last], s.most) {
			return time.Duration(i) * tick
		}
	}
	return s.phase
}

// leastShare is the worst served consumer's part of an equal share.
func (s *simulation) leastShare() float64 {
	least := s.succeeded
	for _, m := range s.members {
		least = min(least, m.succeeded)
	}
	return float64(least*len(s.members)) / float64(s.succeeded)
}

// bestFixed sweeps fixed limits, and returns the most calls that any of them completes.
func (w world) bestFixed() float64 {
	limits := map[int]bool{w.most: true}
	for _, slots := range w.slots {
		each := max(slots*max(w.rows, 1)/max(w.consumers, 1), 1)
		for _, limit := range []int{each * 3 / 4, each, each * 5 / 4, each * 2} {
			limits[min(max(limit, 1), w.most)] = true
		}
	}
	best := 0
	for limit := range limits {
		if !w.refuses || limit <= 2*w.slots[0] { // Beyond that, refusals only make the simulation slow.
			best = max(best, (w.run(0, limit).succeeded+w.run(1, limit).succeeded)/2)
		}
	}
	return float64(best)
}
