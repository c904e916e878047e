package relay

import (
	"errors"
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headway/headway"
	"github.com/headway/headway/headwayprom"
	"github.com/headway/headway/internal/logqueue"
)

// RouteConfig says what the routes report on, and what they may do.
type RouteConfig struct {
	// Consumer reads a source that was passed through wrapSource.
	Consumer *headway.Consumer
	// Name labels the metrics.
	Name string
	// Log is asked for the lines that it has dropped.
	Log          *logqueue.Handler
	AllowControl bool
	// Stopping is closed when the drain begins.
	Stopping <-chan struct{}
}

type routes struct {
	RouteConfig
	relay    *Relay
	liveness *liveness
}

// Routes serves the metrics, the health checks and the control of a running relay.
func (r *Relay) Routes(config RouteConfig) http.Handler {
	return (&routes{config, r, newLiveness(config.Consumer.Stats, r.engine.Load)}).handler()
}

func (rs *routes) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		headwayprom.NewCollector(rs.Consumer, rs.Name), rs.droppedLines(),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", rs.unlessHung(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP))
	mux.Handle("GET /healthz", rs.unlessHung(sayOK))
	mux.HandleFunc("GET /readyz", rs.ready)
	mux.HandleFunc("GET /api/v1/tenants", rs.tenants)
	mux.Handle("POST /api/v1/release", rs.control(rs.release))
	mux.Handle("POST /api/v1/pause", rs.control(rs.pause))
	mux.Handle("POST /api/v1/resume", rs.control(rs.resume))
	mux.Handle("POST /api/v1/rate", rs.control(rs.setRate))
	return mux
}

func (rs *routes) droppedLines() prometheus.Collector {
	return prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "headway_relay_dropped_log_lines_total", Help: "Lines that the log's reader did not take.",
	}, func() float64 {
		total, _ := rs.Log.Dropped()
		return float64(total)
	})
}

func sayOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (rs *routes) unlessHung(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, err := rs.liveness.look(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		next(w, r)
	}
}

func (rs *routes) ready(w http.ResponseWriter, r *http.Request) {
	if why := rs.whyNotReady(); why != "" {
		http.Error(w, why, http.StatusServiceUnavailable)
		return
	}
	sayOK(w, r)
}

func (rs *routes) whyNotReady() string {
	select {
	case <-rs.Stopping:
		return "draining"
	default:
	}
	stats, err := rs.liveness.look()
	switch {
	case err != nil:
		return err.Error()
	case !rs.relay.reached.Load():
		return "waiting for the service"
	}
	// An outage is the service's, of which the relay knows more.
	if err := rs.Consumer.Ready(); err != nil && !errors.Is(err, headway.ErrOutage) {
		return err.Error()
	}
	return rs.relay.NotReady(stats)
}
