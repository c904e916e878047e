package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/openfiles"
	"github.com/headway/headway/internal/relay"
	"github.com/headway/headway/internal/serve"
)

func (a *app) relayCommand() *cobra.Command {
	var settings *relaySettings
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
	settings = a.declareRelay(flagset.For(command))
	return command
}

func (a *app) runRelay(ctx context.Context, s *relaySettings) error {
	if err := s.resolve(); err != nil {
		return err
	}
	log := a.queuedLogger(a.logFormat())
	for _, warning := range s.target.Warnings() {
		log.Warn(warning)
	}
	s.FitOpenFiles(openfiles.Limit(), log)
	process, err := relay.NewProcess(s.Settings, relay.Environment{Getenv: a.Getenv, Version: version(), Logger: log})
	if err != nil {
		return err
	}
	defer process.Close()
	listener, err := listenOrAnywhere(ctx, s.flags, s.listen)
	if err != nil {
		return err
	}
	// The diagnosis is the monitor's, since that knows the client's settings by the names that they have in a file.
	err = process.Run(ctx, relay.RunConfig{
		Listener: listener, Address: serve.ReachableAt(listener), LogQueue: a.logQueue,
		OnSlowConnect: func(ctx context.Context) {
			if failed, found := errors.AsType[problemError](s.reach(ctx)); found {
				log.Warn(failed.Message, "fix", failed.Fix)
			}
		},
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() == nil && process.AwaitsKafka(): // After a signal there is no time left to ask why.
		return cmp.Or[error](s.reach(ctx), unfinishedError{err})
	default:
		return unfinishedError{err}
	}
}
