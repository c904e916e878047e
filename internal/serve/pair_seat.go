package serve

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/store"
)

const (
	// busyTicks is how long a copy leaves a free cluster to one that leads fewer.
	busyTicks = 4
	// settledLeases is how long a copy leads a cluster before it hands it over for balance.
	settledLeases = 3
	// newcomerLeases is how long after the database's return a copy that has never read it leaves a cluster to those that have.
	newcomerLeases = 2
)

// seat is this copy's part in one cluster. It leads it, shows the rounds of the copy that does or, when it gets none, works alone.
type seat struct {
	pair *pair
	name string
	log  *slog.Logger

	config atomic.Pointer[seatConfig]
	store  atomic.Pointer[store.Store]
	// problem says why it works alone.
	problem atomic.Pointer[string]

	stop context.CancelFunc
	done chan struct{}

	// The rest belongs to run. The tenure is nil unless this copy measures the cluster.
	tenure *tenure
	// freeAt is since when nobody has led it, and changedAt when this copy last took or released it.
	freeAt, changedAt time.Time
	leader            leader
	polls             polls
	// informed says that it has had the cluster's state from the database.
	informed bool
}

type seatConfig struct {
	Cluster
	alerts alert.Config
}

func newSeat(p *pair, name string) *seat {
	s := &seat{pair: p, name: name, log: p.log.With("cluster", name), done: make(chan struct{})}
	s.store.Store(p.database.Empty())
	s.problem.Store(new(""))
	return s
}

func (s *seat) start(ctx context.Context) {
	ctx, s.stop = context.WithCancel(ctx)
	go s.run(ctx)
}

// leave hands the cluster over.
func (s *seat) leave() {
	s.stop()
	<-s.done
}

func (s *seat) run(ctx context.Context) {
	defer close(s.done)
	s.pair.locks.Watch(s.name)
	s.changedAt = time.Now()
	for last := s.pair.latest.Load(); ; {
		select {
		case <-last.replaced:
		case <-ctx.Done():
			s.endTenure(true)
			s.pair.locks.Leave(ctx, s.name)
			return
		}
		if last = s.pair.latest.Load(); last.at.After(s.changedAt) { // An earlier one would not show the change.
			s.step(ctx, last)
		}
	}
}

func (s *seat) step(ctx context.Context, latest *survey) {
	standing, lease := latest.standings[s.name], s.pair.lease
	if s.tenure != nil {
		s.tenure.configure(s.config.Load())
	}
	if standing.Taken || latest.err != nil {
		s.freeAt = time.Time{}
	}
	switch {
	case latest.err != nil:
		s.leader.heardAt = time.Time{}
		if s.tenure != nil || time.Since(latest.failedAt) >= lease { // A short absence is no reason to announce twice.
			s.workAlone(ctx, latest.err.Error())
		}
	case standing.Mine && standing.Yield && time.Since(s.changedAt) > settledLeases*lease:
		s.log.Info("handing the cluster to a copy that leads fewer")
		s.release(ctx)
	case standing.Mine:
		if s.tenure != nil {
			s.takeHandovers(ctx)
		}
	case standing.Taken:
		s.follow(ctx, standing)
	default:
		s.contend(ctx, standing, latest.backAt)
	}
	s.polls.exchange(s, standing.Mine)
}

// contend takes a cluster that nobody leads, once those who should go first have had time to.
func (s *seat) contend(ctx context.Context, standing store.Standing, backAt time.Time) {
	if s.freeAt.IsZero() {
		s.freeAt = time.Now()
	}
	var ledIn int64
	if s.tenure != nil {
		ledIn = s.tenure.term.Load()
		s.tenure.alone.Store(false)
	}
	// After an absence of the database, the last leader has in its memory what could not be written, and its followers the next best.
	wasLeader := ledIn != 0 && ledIn == standing.Term
	deference := s.pair.lease / 2
	if !s.informed && standing.Term > 0 {
		deference = newcomerLeases * s.pair.lease
	}
	busier := standing.Surplus > 0 && time.Since(s.freeAt) < busyTicks*s.pair.tick
	if !wasLeader && (busier || time.Since(backAt) < deference) {
		return
	}
	term, err := s.pair.locks.Take(ctx, s.name)
	s.changedAt = time.Now()
	switch {
	case err != nil:
		s.workAlone(ctx, err.Error())
	case term == 0:
	case ledIn != 0 && term == ledIn+1:
		s.tenure.term.Store(term)
		s.tenure.unshared = false
		s.setProblem("")
	default:
		if err := s.lead(ctx, term); err != nil {
			s.pair.locks.Release(ctx, s.name)
			s.changedAt = time.Now().Add(s.pair.lease) // Another copy may fare better.
			s.workAlone(ctx, err.Error())
		}
	}
}

// lead goes on from what the last leader stored, and from what this copy has announced while it worked alone.
func (s *seat) lead(ctx context.Context, term int64) error {
	var meanwhile *store.Store
	if s.tenure != nil && !s.tenure.leads() {
		meanwhile = s.store.Load()
	}
	s.endTenure(false)
	t := newTenure(s, term)
	loading, cancel := context.WithTimeout(ctx, s.patience())
	defer cancel()
	led, err := s.pair.database.Lead(loading, s.name, &t.term, meanwhile)
	if err != nil {
		return err
	}
	s.store.Store(led)
	if err := t.start(ctx); err != nil {
		led.Close()
		return err
	}
	s.tenure, s.leader, s.informed = t, leader{}, true
	s.setProblem("")
	s.log.Info("leading the cluster")
	return nil
}

func (s *seat) release(ctx context.Context) {
	s.endTenure(true)
	s.pair.locks.Release(ctx, s.name)
	s.changedAt = time.Now()
}

// workAlone measures and announces, whatever other copies do: twice is better than not at all.
func (s *seat) workAlone(ctx context.Context, why string) {
	s.setProblem(why)
	if s.measure(ctx) {
		s.tenure.alone.Store(true)
		s.tenure.unshared = true
	}
}

// measure begins a tenure without the lock, if there is none, and reports whether there now is one.
func (s *seat) measure(ctx context.Context) bool {
	if s.tenure != nil {
		return true
	}
	t := newTenure(s, 0)
	if err := t.start(ctx); err != nil {
		s.log.Error("cannot measure the cluster", "error", err)
		s.changedAt = time.Now().Add(s.pair.lease)
		return false
	}
	s.tenure = t
	return true
}

// endTenure delivers what waits only if this copy still speaks for the cluster.
func (s *seat) endTenure(deliver bool) {
	if s.tenure == nil {
		return
	}
	s.tenure.end(deliver)
	if s.tenure.unshared {
		s.handOver()
	}
	s.store.Load().Close()
	s.pair.board.Incidents().Forget(s.name)
	s.tenure = nil
}

func (s *seat) setProblem(why string) {
	if was := *s.problem.Swap(&why); why != was && why != "" {
		s.log.Warn("this copy measures and alerts by itself, so an incident may be announced twice", "why", why)
	}
}

// patience is how long a leader may take over a round.
func (s *seat) patience() time.Duration {
	interval := s.config.Load().Interval
	return board.StaleAfter(interval) + interval
}
