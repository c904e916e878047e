package relay

import (
	"cmp"
	"context"
	"io"
	stdlog "log"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/logqueue"
	"github.com/headway/headway/internal/serve"
)

// slowConnect is how long joining a group may take before the cause is looked for.
const slowConnect = 5 * time.Second

// Environment is what a Process takes from the program around it.
type Environment struct {
	Getenv  func(string) string
	Version string
	Logger  *slog.Logger
}

// Process is a whole relay: a consumer, the Relay that is its handler, and the routes.
type Process struct {
	*Relay
	settings Settings
	version  string
	consumer *headway.Consumer
}

// NewProcess checks the settings, and connects to nothing.
func NewProcess(s Settings, env Environment) (*Process, error) {
	config := s.consumerConfig(env.Logger)
	service := s.Service
	service.Getenv = env.Getenv
	service.Logger = env.Logger
	service.UserAgent = "headway/" + env.Version
	service.Ordering = config.Ordering
	service.Key = config.Key
	service.Tenant = config.Tenant
	service.Queue = s.FromQueue
	relay, err := New(service)
	if err != nil {
		return nil, err
	}

	var consumer *headway.Consumer
	source := relay.wrapSource(s.source())
	if s.Batched() {
		consumer, err = headway.NewBatch(source, relay.HandleBatch, config)
	} else {
		consumer, err = headway.New(source, relay.Handle, config)
	}
	if err != nil {
		return nil, err
	}
	if config.DrainTimeout < config.Timeout {
		env.Logger.Warn("--drain-timeout is below --timeout, so a stop may cut off a healthy call, which can then finish out of order; "+
			"leave it and --rebalance-timeout unset", "drain_timeout", config.DrainTimeout, "timeout", config.Timeout)
	}
	return &Process{Relay: relay, settings: s, version: env.Version, consumer: consumer}, nil
}

// RunConfig says where a Process serves its routes.
type RunConfig struct {
	Listener net.Listener
	// Address is the listener's, as a client would write it.
	Address string
	// LogQueue is asked for the lines that it has dropped.
	LogQueue *logqueue.Handler
	// OnSlowConnect is called at most once, if the consumer is slow to join its group.
	OnSlowConnect func(context.Context)
}

// Run serves the routes, waits for the service, and consumes until ctx ends.
func (p *Process) Run(ctx context.Context, config RunConfig) error {
	// net/http quotes there whatever a service sends after the end of a reply.
	stdlog.SetOutput(io.Discard)
	stopServing := p.serveRoutes(ctx, config)
	defer stopServing()

	if stopped := p.Await(ctx) != nil; stopped {
		return nil
	}
	p.log.Info("the service is up; consuming")
	if err := p.consume(ctx, config.OnSlowConnect); err != nil {
		return err
	}
	stats := p.consumer.Stats()
	p.log.Info("drained", "handled", stats.Handled, "dead_lettered", stats.DeadLettered, "shed", stats.Shed)
	return nil
}

// AwaitsKafka reports whether the consumer reads Kafka, and has never joined its group.
func (p *Process) AwaitsKafka() bool {
	return !p.settings.FromQueue && p.consumer.Stats().Rebalances == 0
}

// serveRoutes outlasts ctx, so that the drain can be watched and fails no liveness probe.
func (p *Process) serveRoutes(ctx context.Context, config RunConfig) (stop func()) {
	s := &p.settings
	routes := p.Routes(RouteConfig{
		Consumer: p.consumer, Name: cmp.Or(s.Kafka.Group, s.Queue.Queue),
		Log: config.LogQueue, AllowControl: s.AllowControl, Stopping: ctx.Done(),
	})
	if s.AllowControl && !serve.Authenticates(s.WebConfig) && !serve.OnLoopback(config.Listener) {
		p.log.Warn("whoever can reach --listen can pause this relay and release its held records: add passwords with --web-config")
	}
	serving, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var server sync.WaitGroup
	server.Go(func() {
		if err := serve.HTTP(serving, config.Listener, routes, serve.Access{WebConfig: s.WebConfig}, p.log); err != nil {
			p.log.Error("the metrics and health checks have stopped", "error", err)
		}
	})
	p.log.Info("serving metrics and health checks", "url", serve.Scheme(s.WebConfig)+"://"+config.Address+"/metrics", "version", p.version)
	return func() {
		cancel()
		server.Wait()
	}
}

func (p *Process) consume(ctx context.Context, onSlowConnect func(context.Context)) error {
	running, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() {
		select {
		case <-running.Done():
		case <-time.After(slowConnect):
			if p.AwaitsKafka() {
				onSlowConnect(running)
			}
		}
	})
	defer context.AfterFunc(ctx, p.logDrain)()
	return p.consumer.Run(ctx)
}

func (p *Process) logDrain() {
	if calls := p.consumer.Stats().Running; calls > 0 {
		p.log.Info("waiting for the running calls; a second signal stops at once",
			"calls", calls, "at_most", p.settings.Consumer.DrainTimeout)
	}
}
