package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	stdlog "log"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/cobra"

	runtime "github.com/headway/headway"
	"github.com/headway/headway/internal/openfiles"
	"github.com/headway/headway/internal/relay"
	"github.com/headway/headway/internal/relay/flagwords"
	"github.com/headway/headway/internal/serve"
)

func (a *app) relayCommand() *cobra.Command {
	settings := &relaySettings{source: source{getenv: a.Getenv}}
	command := &cobra.Command{
		Use:   "relay",
		Short: "Consume, and POST each record to a service",
		Long: `Consume topics or a queue, and POST each record to a service in any language, in
parallel and with each key in order. The reply is the acknowledgement:

  2xx                      done
  400, 413, 422            the record is bad: dead-letter it, once the service
                           has accepted another
  3xx, 401, 405, 429, 503  the service is unavailable: back off
  anything else            retry; dead-letter only if other records succeed

Every flag is also a key of the --config file. A FIELD is header:NAME, or
json:PATH in the value. SIGTERM drains, commits and leaves the group.`,
		Example: `  headway relay -b kafka:9092 --group billing --topic orders \
    --to http://127.0.0.1:3000/records --dead-letter-topic orders.dlq
  headway relay --amqp amqp://rabbit/ --queue jobs --to http://127.0.0.1:3000
  headway relay --config relay.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 { // Not repeated: it may be half of a header.
				return errors.New("relay takes only flags: repeat a flag for each value, and quote a value with spaces")
			}
			return nil
		},
		RunE: func(c *cobra.Command, _ []string) error { return a.runRelay(c.Context(), settings) },
	}
	settings.addFlags(command.Flags())
	return command
}

func (a *app) runRelay(ctx context.Context, s *relaySettings) error {
	if err := s.resolve(); err != nil {
		return err
	}
	log := a.queuedLogger(inFlagWords{a.logFormat()})
	for _, note := range s.source.clientNotes() {
		log.Warn(note)
	}
	s.fitOpenFiles(openfiles.Limit(), log)
	poster, consumer, err := s.build(a.Getenv, log)
	if err != nil {
		return err
	}
	defer poster.Close()
	// net/http quotes there whatever a service sends after the end of a reply.
	stdlog.SetOutput(io.Discard)
	if s.config.DrainTimeout < s.config.Timeout {
		log.Warn("--drain-timeout is below --timeout, so a stop may cut off a healthy call, which can then finish out of order; "+
			"leave it and --rebalance-timeout unset", "drain_timeout", s.config.DrainTimeout, "timeout", s.config.Timeout)
	}

	listener, err := listenOrAnywhere(ctx, s.source.flags, s.listen)
	if err != nil {
		return err
	}
	// The routes outlast ctx, so that the drain can be watched and fails no liveness probe.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer stopServing()
	routes := poster.Routes(relay.RouteConfig{
		Consumer: consumer, Name: s.name(), Log: a.logQueue, AllowControl: s.allowControl, Stopping: ctx.Done(),
	})
	if s.allowControl && !serve.Authenticates(s.webConfig) && !serve.OnLoopback(listener) {
		log.Warn("whoever can reach --listen can pause this relay and release its held records: add passwords with --web-config")
	}
	background.Go(func() {
		if err := serve.HTTP(serving, listener, routes, serve.Access{WebConfig: s.webConfig}, log); err != nil {
			log.Error("the metrics and health checks have stopped", "error", err)
		}
	})
	log.Info("serving metrics and health checks", "url", serve.Scheme(s.webConfig)+"://"+reachableAt(listener)+"/metrics", "version", version())

	if stopped := poster.Await(ctx) != nil; stopped {
		return nil
	}
	log.Info("the service is up; consuming")
	if err := s.consume(ctx, consumer, log); err != nil {
		return err
	}
	stats := consumer.Stats()
	log.Info("drained", "handled", stats.Handled, "dead_lettered", stats.DeadLettered, "shed", stats.Shed)
	return nil
}

// build checks the rest of the settings, and connects to nothing.
func (s *relaySettings) build(getenv func(string) string, log *slog.Logger) (poster *relay.Relay, consumer *runtime.Consumer, err error) {
	s.relay.Getenv, s.relay.Logger, s.relay.UserAgent, s.config.Logger = getenv, log, "headway/"+version(), log
	if poster, err = relay.New(s.relay); err != nil {
		return nil, nil, err
	}
	if source := poster.Witness(s.recordSource()); s.batched() {
		consumer, err = runtime.NewBatch(source, poster.HandleBatch, s.config)
	} else {
		consumer, err = runtime.New(source, poster.Handle, s.config)
	}
	if err != nil {
		return nil, nil, errors.New(flagwords.Of(err.Error()))
	}
	return poster, consumer, nil
}

// consume runs the consumer. If that cannot connect to Kafka, the monitor is asked
// why, since it knows the settings by the names that they have in a file.
func (s *relaySettings) consume(ctx context.Context, consumer *runtime.Consumer, log *slog.Logger) error {
	diagnose := func(ctx context.Context) error {
		if s.readsQueue() || consumer.Stats().Rebalances > 0 {
			return nil
		}
		return s.source.reach(ctx)
	}
	running, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		const slowStart = 5 * time.Second
		select {
		case <-running.Done():
		case <-time.After(slowStart):
			if failed, found := errors.AsType[problemError](diagnose(running)); found {
				log.Warn(failed.Message, "fix", failed.Fix)
			}
		}
	})
	defer context.AfterFunc(ctx, func() {
		if calls := consumer.Stats().Running; calls > 0 {
			log.Info("waiting for the running calls; a second signal stops at once", "calls", calls, "at_most", s.config.DrainTimeout)
		}
	})()
	err := consumer.Run(ctx)
	stop()
	watcher.Wait()
	if err == nil {
		return nil
	}
	failed := unfinishedError{errors.New(flagwords.Of(err.Error()))}
	if ctx.Err() != nil { // It was the stop that failed, and there is no time left to ask why.
		return failed
	}
	return cmp.Or[error](diagnose(ctx), failed)
}

// inFlagWords rewords the runtime's log, which speaks of Go's fields.
type inFlagWords struct{ slog.Handler }

func (h inFlagWords) Handle(ctx context.Context, r slog.Record) error {
	reworded := slog.NewRecord(r.Time, r.Level, flagwords.Of(r.Message), r.PC)
	r.Attrs(func(attr slog.Attr) bool {
		if err, isError := attr.Value.Any().(error); isError {
			attr.Value = slog.StringValue(flagwords.Of(err.Error()))
		}
		reworded.AddAttrs(attr)
		return true
	})
	return h.Handler.Handle(ctx, reworded)
}

func (h inFlagWords) WithAttrs(attrs []slog.Attr) slog.Handler {
	return inFlagWords{h.Handler.WithAttrs(attrs)}
}
