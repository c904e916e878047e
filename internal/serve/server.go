package serve

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/burrow"
	"github.com/headway/headway/internal/monitor/metrics"
	"github.com/headway/headway/internal/store"
)

// Config is all that a Server is told. A reload replaces it whole.
type Config struct {
	Clusters []Cluster
	// Listen, WebConfig and Store take effect only at the start.
	Listen, WebConfig string
	Store             store.Config
	// ExternalURL is empty if the user gave none, and Prefix is its path.
	ExternalURL, Prefix string
	Metrics             metrics.Options
	Alerts              alert.Config
	Burrow              burrow.Config
	AllowSilences       bool
	// Warnings are logged, unless the last Config had them too.
	Warnings []string
}

// Server is what outlives a reload.
type Server struct {
	log      *slog.Logger
	listener net.Listener
	// url is that of the listener.
	url   string
	first Config

	board    board.Board
	watch    watch
	alerter  *alert.Alerter
	burrow   *burrow.API
	reloaded prometheus.Gauge
	warnings []string

	// Requests read these while a reload writes them.
	routes      atomic.Pointer[http.Handler]
	externalURL atomic.Pointer[string]
}

// Start begins the rounds, which go on until ctx ends or Run returns. It takes a Config that has been checked.
func Start(ctx context.Context, listener net.Listener, first Config, log *slog.Logger) (*Server, error) {
	TuneCollector()
	s := &Server{log: log, listener: listener, url: Scheme(first.WebConfig) + "://" + ReachableAt(listener), first: first}
	s.alerter = alert.New(&s.board, log)
	var err error
	if s.watch, err = newWatch(first, &s.board, s.alerter, log); err != nil {
		return nil, err
	}
	s.burrow = burrow.New(&s.board)
	s.reloaded = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "headway_config_last_reload_successful", Help: "Whether the configuration that was last read is in force.",
	})
	if err := s.apply(ctx, first); err != nil {
		s.watch.close()
		return nil, err
	}
	return s, nil
}

// Run answers requests and sends alerts until ctx ends. At each hangup it puts in force the Config that reread returns.
func (s *Server) Run(ctx context.Context, hangups <-chan os.Signal, reread func() (Config, error)) error {
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer func() {
		stop()
		background.Wait()
		s.watch.close()
	}()
	background.Go(func() { s.watch.run(ctx) })
	background.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangups:
				s.reload(ctx, reread)
			}
		}
	})
	background.Go(func() { s.burrow.Run(ctx) })
	s.log.Info("serving", "url", s.url+s.first.Prefix+"/", "version", s.first.Metrics.Version)
	routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*s.routes.Load()).ServeHTTP(w, r) })
	access := Access{WebConfig: s.first.WebConfig, ExternalURL: func() string { return *s.externalURL.Load() }}
	return HTTP(ctx, s.listener, routes, access, s.log)
}

// apply can fail only at opening a cluster, since the Config has been checked.
func (s *Server) apply(ctx context.Context, next Config) error {
	next.Alerts.ExternalURL = cmp.Or(next.ExternalURL, s.url)
	if err := s.watch.apply(ctx, next.Clusters, next.Alerts); err != nil {
		return err
	}
	next.Metrics.Extra = []prometheus.Collector{s.alerter.Collector(), s.reloaded, storeHealth(s.board.Store), leadership{s.watch}}
	s.burrow.Configure(next.Burrow)
	routes := Routes(&s.board, next.Prefix, next.Metrics, s.burrow.Mount)
	if next.AllowSilences {
		routes = AllowSilences(routes, next.ExternalURL)
	}
	s.routes.Store(&routes)
	s.externalURL.Store(&next.ExternalURL)
	s.reloaded.Set(1)
	for _, warning := range next.Warnings {
		if !slices.Contains(s.warnings, warning) {
			s.log.Warn(warning)
		}
	}
	s.warnings = next.Warnings
	return nil
}

func (s *Server) reload(ctx context.Context, reread func() (Config, error)) {
	next, err := reread()
	if err == nil {
		err = s.apply(ctx, next)
	}
	if err != nil {
		s.reloaded.Set(0)
		s.log.Error("the configuration was not reloaded, and the old one stays in force", "error", err)
		return
	}
	if next.Listen != s.first.Listen || next.WebConfig != s.first.WebConfig {
		s.reloaded.Set(0) // Passwords that were just added, say, are not in force.
		s.log.Warn("listen and web-config change only on a restart")
	}
	if next.Store != s.first.Store {
		s.reloaded.Set(0)
		s.log.Warn("store and retention change only on a restart")
	}
	s.log.Info("reloaded the configuration")
}

func storeHealth(s board.Store) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "headway_store_healthy", Help: "Whether the store works. While it does not, the past is kept only in memory.",
	}, func() float64 {
		if s.Problem() != "" {
			return 0
		}
		return 1
	})
}
