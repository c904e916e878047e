package serve

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/store"
)

// watch measures the clusters, alerts on them and keeps their past: in a single process, or as one of a pair.
type watch interface {
	// apply changes what is watched and who is told, until ctx ends. After an error nothing has changed.
	apply(context.Context, []Cluster, alert.Config) error
	// run sends alerts until ctx ends.
	run(context.Context)
	// leading says of each cluster whether this copy leads it. It is nil if no others can.
	leading() map[string]bool
	close()
}

// newWatch gives the board its store.
func newWatch(config Config, b *board.Board, alerter *alert.Alerter, log *slog.Logger) (watch, error) {
	if config.Store.Place.IsDatabase() {
		return newPair(config, b, alerter, log)
	}
	s := &single{store: store.Open(config.Store, log), rounds: NewRounds(b, log), alerter: alerter}
	b.Store = s.store
	b.Incidents().KeepIn(s.store)
	s.rounds.expectingState = s.store.Expecting
	alerter.Remember(s.store)
	return s, nil
}

// single is a server that has its store to itself.
type single struct {
	store   *store.Store
	rounds  *Rounds
	alerter *alert.Alerter
}

func (s *single) apply(ctx context.Context, clusters []Cluster, alerts alert.Config) error {
	if err := s.rounds.Apply(ctx, clusters); err != nil {
		return err
	}
	return s.alerter.Configure(alerts)
}

func (s *single) run(ctx context.Context) {
	select {
	case <-s.store.Settled(): // What the last server announced must be known before this one announces anything.
		s.alerter.Run(ctx)
	case <-ctx.Done():
	}
}

func (*single) leading() map[string]bool { return nil }

func (s *single) close() {
	s.rounds.Close()
	s.store.Close()
}

var leaderMetric = prometheus.NewDesc("headway_leader", "Whether this copy leads the cluster.", []string{"cluster"}, nil)

// leadership is the collector of that metric.
type leadership struct{ watch watch }

func (leadership) Describe(to chan<- *prometheus.Desc) { to <- leaderMetric }

func (l leadership) Collect(to chan<- prometheus.Metric) {
	for cluster, leads := range l.watch.leading() {
		var value float64
		if leads {
			value = 1
		}
		to <- prometheus.MustNewConstMetric(leaderMetric, prometheus.GaugeValue, value, cluster)
	}
}
