package serve

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/store"
)

// The lease is the shortest interval, within these bounds. With it a frozen leader costs about two rounds.
const shortestLease, longestLease = 2 * time.Second, 30 * time.Second

// pair is one of any number of copies that share a database. It has a seat for each cluster, and surveys the locks for them all.
type pair struct {
	board *board.Board
	log   *slog.Logger
	// alerter only checks the configuration, and holds the metrics. Each tenure has its own.
	alerter *alert.Alerter
	// id tells this copy's shared values from those of the others.
	id string

	database *store.Database
	locks    *store.Locks
	shared   *store.Store
	// lease is for how long a silent copy keeps its locks, and tick the time between surveys.
	lease, tick time.Duration

	// seats is replaced whole, and latest after each survey.
	seats  atomic.Pointer[map[string]*seat]
	latest atomic.Pointer[survey]

	stopSurveys context.CancelFunc
	surveying   sync.WaitGroup
}

// survey is what the database said of the locks.
type survey struct {
	// at is when it was asked.
	at        time.Time
	standings map[string]store.Standing
	// err says why it did not answer, which it has not since failedAt. backAt is when it last came back.
	err              error
	failedAt, backAt time.Time
	// replaced is closed by the next survey.
	replaced chan struct{}
}

func newPair(config Config, b *board.Board, alerter *alert.Alerter, log *slog.Logger) (_ *pair, err error) {
	p := &pair{board: b, log: log, alerter: alerter, id: rand.Text(), lease: longestLease}
	for _, c := range config.Clusters {
		p.lease = max(min(p.lease, c.Interval), shortestLease)
	}
	p.tick = min(p.lease/20, 250*time.Millisecond)
	if p.database, err = store.Connect(config.Store, p.lease, log); err != nil {
		return nil, err
	}
	p.locks, p.shared = p.database.Locks(p.lease), p.database.Shared()
	p.seats.Store(&map[string]*seat{})
	p.latest.Store(&survey{replaced: make(chan struct{})})
	b.Store = pairStore{p}
	b.Incidents().KeepIn(pairStore{p})

	// They outlast the server's context, since a leader must keep its lock until it has written all.
	ctx, stop := context.WithCancel(context.Background())
	p.stopSurveys = stop
	p.surveying.Go(func() { p.survey(ctx) })
	return p, nil
}

func (p *pair) survey(ctx context.Context) {
	defer p.locks.Close(ctx)
	for ctx.Err() == nil {
		last, next := p.latest.Load(), &survey{at: time.Now(), replaced: make(chan struct{})}
		next.standings, next.err = p.locks.Survey(ctx)
		next.failedAt, next.backAt = last.failedAt, last.backAt
		switch {
		case next.err != nil && last.err == nil:
			next.failedAt = next.at
		case next.err == nil && last.err != nil:
			next.backAt = time.Now()
		}
		p.latest.Store(next)
		close(last.replaced)
		select {
		case <-ctx.Done():
		case <-time.After(p.tick):
		}
	}
}

func (p *pair) apply(ctx context.Context, clusters []Cluster, alerts alert.Config) error {
	if err := p.alerter.Configure(alerts); err != nil {
		return err
	}
	before, next := *p.seats.Load(), map[string]*seat{}
	for _, c := range clusters {
		s := before[c.Name]
		if s == nil || !s.config.Load().Source.Equal(c.Source) {
			observer, err := c.Source.Open() // A follower must not learn only at a takeover that it cannot.
			if err != nil {
				return fmt.Errorf("cluster %s: %w", c.Name, err)
			}
			observer.Close()
			s = newSeat(p, c.Name)
		}
		next[c.Name] = s
	}

	leave(before, func(name string, s *seat) bool { return next[name] != nil && next[name] != s })
	p.board.Watch(watchedOf(clusters)...)
	leave(before, func(name string, _ *seat) bool { return next[name] == nil }) // Off the board by now, so its alerts are closed.
	p.seats.Store(&next)
	for _, c := range clusters {
		next[c.Name].config.Store(&seatConfig{c, alerts})
		if next[c.Name] != before[c.Name] {
			next[c.Name].start(ctx)
		}
	}
	return nil
}

// leave gives up some seats, all at once.
func leave(seats map[string]*seat, which func(string, *seat) bool) {
	var leaving sync.WaitGroup
	for name, s := range seats {
		if which(name, s) {
			leaving.Go(s.leave)
		}
	}
	leaving.Wait()
}

// run has nothing to do, since the seats start and stop the alerts.
func (*pair) run(context.Context) {}

func (p *pair) leading() map[string]bool {
	leading, latest := map[string]bool{}, p.latest.Load()
	for name := range *p.seats.Load() {
		leading[name] = latest.standings[name].Mine
	}
	return leading
}

func (p *pair) close() {
	leave(*p.seats.Load(), func(string, *seat) bool { return true })
	p.stopSurveys()
	p.surveying.Wait()
	p.shared.Close()
	p.database.Close()
}
