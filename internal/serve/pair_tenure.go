package serve

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/report"
)

var errNotOurTurn = errors.New("it is left to the copy that leads the cluster")

// tenure is a spell in which this copy measures a cluster and alerts on it. All that it remembers ends with it.
type tenure struct {
	seat *seat
	// term is zero unless it began with the lock.
	term     atomic.Int64
	config   *seatConfig
	watcher  *watcher
	alerter  *alert.Alerter
	measured atomic.Bool
	// published wakes the goroutine that shares the rounds.
	published chan struct{}
	// alone lets it send without the lock, and silenced forbids it for good.
	alone, silenced atomic.Bool
	// unshared says that it may have announced what the database lacks. It belongs to the seat.
	unshared bool

	stop    context.CancelFunc
	running sync.WaitGroup
}

func newTenure(s *seat, term int64) *tenure {
	t := &tenure{seat: s, published: make(chan struct{}, 1)}
	t.term.Store(term)
	return t
}

func (t *tenure) leads() bool { return t.term.Load() != 0 }

func (t *tenure) start(ctx context.Context) (err error) {
	s, config := t.seat, t.seat.config.Load()
	if t.watcher, err = newWatcher(config.Cluster, s.pair.board, s.pair.log); err != nil {
		return err
	}
	t.alerter = s.pair.alerter.For(s.name, t.awaitTurn)
	t.alerter.Remember(s.store.Load())
	t.configure(config)
	ctx, t.stop = context.WithCancel(context.WithoutCancel(ctx))
	t.watcher.start(ctx)
	t.running.Go(func() {
		select {
		case <-t.published: // The round that was on the board has been counted by the last leader.
		case <-ctx.Done():
			return
		}
		t.running.Go(func() { t.alerter.Run(ctx) })
		t.shareRounds(ctx)
	})
	return nil
}

func (t *tenure) configure(config *seatConfig) {
	if config == t.config {
		return
	}
	t.config = config
	_ = t.alerter.Configure(config.alerts) // The pair has checked it.
	cluster := config.Cluster
	cluster.AfterRound = func(r *report.Report) {
		t.measured.Store(true)
		select {
		case t.published <- struct{}{}:
		default:
		}
		if config.AfterRound != nil {
			config.AfterRound(r)
		}
	}
	t.watcher.set(cluster)
}

// shareRounds writes the latest round whenever there is a newer one, so a slow database holds up no measuring.
func (t *tenure) shareRounds(ctx context.Context) {
	s, failing := t.seat, false
	for t.leads() {
		var retry <-chan time.Time
		err := t.shareRound(ctx)
		if err != nil && ctx.Err() == nil {
			if retry = time.After(s.pair.lease / 4); !failing {
				s.log.Warn("cannot share a round with the other copies", "error", err)
			}
		}
		failing = err != nil
		select {
		case <-t.published:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}

func (t *tenure) shareRound(ctx context.Context) error {
	s := t.seat
	round := s.pair.board.Latest(s.name)
	if round.Report == nil { // It is no longer watched.
		return nil
	}
	data, err := round.Encode()
	if err != nil {
		return err
	}
	return s.pair.database.PutRound(ctx, s.name, &t.term, data)
}

// holdsLock goes by a recent survey alone. Half the lease is left for a request and its record.
func (t *tenure) holdsLock() bool {
	p := t.seat.pair
	latest := p.latest.Load()
	standing := latest.standings[t.seat.name]
	return standing.Mine && standing.Term == t.term.Load() && time.Since(latest.at) < p.lease/2
}

// awaitTurn keeps a leader that has been frozen from sending what its successor has sent.
func (t *tenure) awaitTurn(ctx context.Context) error {
	for {
		if t.silenced.Load() {
			return errNotOurTurn
		}
		if t.alone.Load() || t.holdsLock() {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(t.seat.pair.tick / 4):
		}
	}
}

// end leaves what it has not delivered in the store, as a debt.
func (t *tenure) end(deliver bool) {
	p := t.seat.pair
	t.silenced.Store(!deliver)
	t.watcher.close()
	if deliver && t.measured.Load() { // The last round may open an alert, and a cluster that has left the board closes all.
		ctx, cancel := context.WithTimeout(context.Background(), p.lease)
		t.alerter.CatchUp(ctx)
		cancel()
	}
	t.stop()
	t.running.Wait()
}
