// The race detector would only slow the simulation down: it has no goroutines.

//go:build !race

package concurrency

import (
	"container/heap"
	"math/rand/v2"
	"slices"
	"time"
)

// A database is a simulated dependency with no knee. A call computes, locks its rows in order
// and computes for each, waits for a flush of the log, and unlocks them.
type database struct {
	cores, rows, rowsPerCall int
	// work is the CPU time of a step, and crowding is the share that each call in the database adds to it.
	work     time.Duration
	crowding float64
	// One flush commits all the calls that were waiting when it began.
	flush time.Duration
	// neighbour, if set, is the mean time for which other work takes a core, and then leaves it.
	neighbour time.Duration

	// later, if set, changes the database after a quarter of the run.
	later func(*database)

	consumers       int
	timeout, length time.Duration
}

type event struct {
	at time.Duration
	do func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// A resource serves its waiters in order.
type resource struct {
	free    int
	waiters []func()
}

func (r *resource) take(then func()) {
	if r.free == 0 {
		r.waiters = append(r.waiters, then)
		return
	}
	r.free--
	then()
}

func (r *resource) give() {
	if len(r.waiters) == 0 {
		r.free++
		return
	}
	next := r.waiters[0]
	r.waiters = r.waiters[1:]
	next()
}

type databaseRun struct {
	database
	random     *rand.Rand
	now        time.Duration
	events     events
	cpu        resource
	locks      []resource
	committing []func()
	flushing   bool

	inside, succeeded int
	latency           time.Duration
}

// run simulates the database with a fixed limit, or with an adaptive one if fixed is 0.
func (d database) run(seed uint64, fixed int) *databaseRun {
	s := &databaseRun{database: d, random: rand.New(rand.NewPCG(seed, 2)), cpu: resource{free: d.cores}}
	s.locks = slices.Repeat([]resource{{free: 1}}, d.rows)
	origin := time.Unix(0, s.random.Int64N(1<<60))
	least, most := 1, 256
	if fixed > 0 {
		least, most = fixed, fixed
	}
	for i := range max(d.consumers, 1) {
		m := &simConsumer{Controller: New(least, most, d.timeout, origin)}
		s.after(time.Duration(i)*d.length/50, func() { s.tick(m) })
	}
	if d.later != nil {
		s.after(d.length/4, func() { d.later(&s.database) })
	}
	if d.neighbour > 0 {
		s.disturb()
	}
	for s.now < d.length {
		next := heap.Pop(&s.events).(event)
		s.now = next.at
		next.do()
	}
	return s
}

func (s *databaseRun) after(wait time.Duration, do func()) {
	heap.Push(&s.events, event{s.now + wait, do})
}

func (s *databaseRun) about(length time.Duration) time.Duration {
	return time.Duration(float64(length) * (0.7 + 0.6*s.random.Float64()))
}

func (s *databaseRun) disturb() {
	s.cpu.take(func() {
		s.after(s.about(s.neighbour), func() {
			s.cpu.give()
			s.after(time.Duration(float64(s.neighbour)*s.random.ExpFloat64()), s.disturb)
		})
	})
}

func (s *databaseRun) tick(m *simConsumer) {
	m.Tick(s.now, m.running, m.running >= m.Limit())
	s.fill(m)
	s.after(tick, func() { s.tick(m) })
}

func (s *databaseRun) fill(m *simConsumer) {
	for ; m.running < m.Limit(); m.running++ {
		s.inside++
		start, rows := s.now, make([]int, s.rowsPerCall)
		for i := range rows {
			rows[i] = s.random.IntN(s.rows)
		}
		slices.Sort(rows)
		rows = slices.Compact(rows)
		s.compute(func() { s.update(rows, func() { s.finish(m, start, rows) }) })
	}
}

func (s *databaseRun) compute(then func()) {
	s.cpu.take(func() {
		s.after(s.about(time.Duration(float64(s.work)*(1+s.crowding*float64(s.inside)))), func() {
			s.cpu.give()
			then()
		})
	})
}

func (s *databaseRun) update(rows []int, then func()) {
	if len(rows) > 0 {
		s.locks[rows[0]].take(func() { s.compute(func() { s.update(rows[1:], then) }) })
		return
	}
	s.committing = append(s.committing, then)
	s.flushLog()
}

func (s *databaseRun) flushLog() {
	if s.flushing || len(s.committing) == 0 {
		return
	}
	group := s.committing
	s.committing, s.flushing = nil, true
	s.after(s.about(s.flush), func() {
		for _, then := range group {
			then()
		}
		s.flushing = false
		s.flushLog()
	})
}

func (s *databaseRun) finish(m *simConsumer, start time.Duration, rows []int) {
	for _, row := range rows {
		s.locks[row].give()
	}
	m.Ended(Call{Start: start, End: s.now, Records: 1, Running: m.running, Waiting: m.running >= m.Limit()})
	m.running--
	s.inside--
	s.succeeded++
	s.latency += s.now - start
	s.fill(m)
}

// bestFixed sweeps fixed limits, and returns the run that completes the most calls, and its limit.
func (d database) bestFixed() (best *databaseRun, at int) {
	for limit := 1; limit <= 256; limit *= 2 {
		if s := d.run(0, limit); best == nil || s.succeeded > best.succeeded {
			best, at = s, limit
		}
	}
	return best, at
}
