package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/check"
	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/relay"
)

// consumerRights is the consumer whose rights are checked, under the relay's names for the flags.
type consumerRights struct {
	group, deadLetters, shed string
	topics                   []string
}

func (r *consumerRights) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.group, "group", "", "check a consumer in the group of this\n`name`")
	flags.StringArrayVar(&r.topics, "topic", nil, "the `topics` that it reads; repeatable")
	flags.StringVar(&r.deadLetters, "dead-letter-topic", "", "the `topic` for its bad records")
	flags.StringVar(&r.shed, "shed-topic", "", "the `topic` for those that it sheds")
}

func (r *consumerRights) named() bool { return r.group+r.deadLetters+r.shed != "" || len(r.topics) > 0 }

func (r *consumerRights) try(ctx context.Context, s *source) ([]check.Result, error) {
	reads, writes := listed(r.topics), listed([]string{r.deadLetters, r.shed})
	for _, topic := range slices.Concat(reads, writes) {
		if !deadletter.ValidTopic(topic) {
			return nil, fmt.Errorf("%q cannot name a topic: use only letters, digits, dots, dashes and underscores", withoutURLs(topic))
		}
	}
	return s.label(s.toCheck().Consumer(ctx, r.group, reads, writes)), nil
}

func (c *checkCommand) tryConsumer(ctx context.Context, args []string) ([]check.Result, error) {
	s := &c.serve.source
	if len(args) > 0 || c.consumer.group == "" || len(listed(c.consumer.topics)) == 0 {
		return nil, errors.New("to check a consumer, give both --group and --topic; to check the monitor, name groups as arguments and drop those flags")
	}
	if err := s.resolveOnly(nil); err != nil {
		return nil, err
	}
	if s.watchesQueues() {
		return nil, fmt.Errorf("%s is for Kafka: to check a consumer of a queue, give the relay's --config file", origin(s.flags, "group"))
	}
	results, err := c.consumer.try(ctx, s)
	return append(checkedSettings(s, ""), results...), err
}

// hasRelayFile reports whether --config has a key that only a relay's file has.
func (c *checkCommand) hasRelayFile() bool {
	top, _ := config.Read(c.serve.source.configFile) // Whoever reads it next reports the error.
	given := func(key string) bool { return top.Get(key).Given() }
	return !given("clusters") && slices.ContainsFunc([]string{"to", "topic", "amqp", "queue"}, given)
}

// relaySettings reads the settings as the relay would, given the flags of this check.
func (c *checkCommand) relaySettings() (s *relaySettings, err error) {
	s, flags := &relaySettings{source: source{getenv: c.Getenv}}, pflag.NewFlagSet("relay", pflag.ContinueOnError)
	s.addFlags(flags)
	c.serve.source.flags.Visit(func(given *pflag.Flag) { // Those of the command line.
		flag, values := flags.Lookup(given.Name), []string{given.Value.String()}
		if list, isList := given.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		if flag == nil {
			if given.Name != "json" && given.Name != "color" {
				err = fmt.Errorf("--%s is no flag of the relay, whose file %s is", given.Name, c.serve.source.configFile)
			}
			return
		}
		for _, value := range values {
			err = cmp.Or(err, flags.Set(flag.Name, value))
		}
	})
	if err = cmp.Or(err, readEnvironment(flags, c.Getenv)); err != nil {
		return nil, err
	}
	return s, s.resolve()
}

func (c *checkCommand) tryRelay(ctx context.Context, args []string) ([]check.Result, error) {
	if len(args) > 0 {
		return nil, fmt.Errorf("%s is a relay's file, which names its own group: drop the arguments", c.serve.source.configFile)
	}
	s, err := c.relaySettings()
	if err != nil {
		return nil, err
	}
	if _, err := listenAddress(s.source.flags, s.listen); err != nil {
		return nil, err
	}
	process, err := relay.NewProcess(s.Settings, relay.Environment{Getenv: c.Getenv, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return nil, err
	}
	defer process.Close()
	results := append(checkedSettings(&s.source, s.WebConfig), tryService(ctx, process.Relay))
	if s.readsQueue() {
		return append(results, s.source.label(s.checkQueue(ctx))...), nil
	}
	rights := consumerRights{s.Kafka.Group, s.Kafka.DeadLetterTopic, s.Consumer.Shed.Topic, s.Kafka.Topics}
	more, err := rights.try(ctx, &s.source)
	return append(results, more...), err
}

func tryService(ctx context.Context, poster *relay.Relay) check.Result {
	const patience = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if poster.Await(ctx) != nil {
		return check.Result{
			Subject: check.Service, Status: check.Degraded,
			Message: "The service takes no connection. The relay would wait for it.", Fix: "Start the service, or correct the setting `to`.",
		}
	}
	return check.Result{Subject: check.Service, Status: check.OK, Message: "The service takes connections. No record was sent to it."}
}
