package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/metrics"
	"github.com/headway/headway/internal/serve"
)

// server is what outlives a reload.
type server struct {
	log      *slog.Logger
	address  string // The URL of the listener.
	board    board.Board
	rounds   *serve.Rounds
	alerter  *alert.Alerter
	routes   atomic.Pointer[http.Handler]
	reloaded prometheus.Gauge
	// externalURL is as the user gave it, and empty if they did not.
	externalURL atomic.Pointer[string]
	// noted is what the clients' settings last had to remark.
	noted []string
}

func (a *app) runServer(ctx context.Context, first *serveSettings) error {
	var hangups <-chan os.Signal
	if a.Hangups != nil {
		hangups = a.Hangups()
	}
	listener, err := listenOn(ctx, first.source.flags, first.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	serve.TuneCollector()
	s := &server{log: a.logger(), address: serve.Scheme(first.webConfig) + "://" + reachableAt(listener)}
	s.rounds, s.alerter = serve.NewRounds(&s.board, s.log), alert.New(&s.board, s.log)
	s.reloaded = prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "headway_config_last_reload_successful", Help: "Whether the configuration that was last read is in force.",
	})

	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer func() {
		stop()
		background.Wait()
		s.rounds.Close()
	}()
	if err := s.apply(ctx, first); err != nil {
		return err
	}
	background.Go(func() { s.alerter.Run(ctx) })
	background.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-hangups:
				s.reload(ctx, first, a.rereadServeSettings)
			}
		}
	})
	s.log.Info("serving", "url", s.address+first.prefix+"/", "version", version())
	access := serve.Access{WebConfig: first.webConfig, ExternalURL: func() string { return *s.externalURL.Load() }}
	if err := serve.HTTP(ctx, listener, s, access, s.log); err != nil {
		return unfinishedError{err}
	}
	return nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	(*s.routes.Load()).ServeHTTP(w, r)
}

// apply takes settings that have been checked, so that only opening a cluster can fail.
func (s *server) apply(ctx context.Context, settings *serveSettings) error {
	if err := s.rounds.Apply(ctx, settings.clusters(s.log)); err != nil {
		return err
	}
	settings.alerts.ExternalURL = cmp.Or(settings.externalURL, s.address)
	if err := s.alerter.Configure(settings.alerts); err != nil {
		return err
	}
	routes := serve.Routes(&s.board, settings.prefix, metrics.Options{
		Detail: settings.detail, KafkaExporter: settings.compat == compatKafkaExporter, Version: version(),
		Extra: []prometheus.Collector{s.alerter.Collector(), s.reloaded},
	})
	s.routes.Store(&routes)
	s.externalURL.Store(&settings.externalURL)
	s.reloaded.Set(1)
	notes := settings.source.clientNotes()
	for _, note := range notes {
		if !slices.Contains(s.noted, note) {
			s.log.Warn(note)
		}
	}
	s.noted = notes
	return nil
}

func (s *server) reload(ctx context.Context, first *serveSettings, reread func() (*serveSettings, error)) {
	next, err := reread()
	if err == nil && !next.source.each()[0].namesBroker() && first.source.each()[0].namesBroker() {
		err = errors.New("the file no longer has a bootstrap-server or rabbitmq")
	}
	if err == nil {
		err = next.source.checkLoginsStay(&first.source)
	}
	if err == nil {
		err = s.apply(ctx, next)
	}
	if err != nil {
		s.reloaded.Set(0)
		s.log.Error("the configuration was not reloaded, and the old one stays in force", "error", err)
		return
	}
	if next.listen != first.listen || next.webConfig != first.webConfig {
		s.reloaded.Set(0) // Passwords that were just added, say, are not in force.
		s.log.Warn("listen and web-config change only on a restart")
	}
	s.log.Info("reloaded the configuration")
}
