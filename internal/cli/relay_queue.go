package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/check"
)

// The flags that apply to one broker only.
var (
	topicFlags = []string{
		"group", "topic", "dead-letter-topic", "start-at", "isolation-level", "group-protocol", "instance-id", "session-timeout",
		"heartbeat-interval", "rebalance-timeout", "commit-interval", "max-fetch", "max-partition-fetch",
		"bootstrap-server", javaFlag, kcatFlag,
	}
	queueFlags = []string{"queue", "dead-letter-exchange", "dead-letter-key", "prefetch", "no-rescue"}
)

func (s *relaySettings) addQueueFlags(flags *pflag.FlagSet) {
	q := &s.Queue
	flags.StringVar(&q.URL, "amqp", "", "read RabbitMQ at this `URL`, not Kafka")
	flags.StringVar(&q.Queue, "queue", "", "the queue's `name`")
	flags.StringVar(&q.DeadLetterExchange, "dead-letter-exchange", "", "`exchange` for its bad messages")
	flags.StringVar(&q.DeadLetterKey, "dead-letter-key", "", "their routing `key`; alone, a queue")
	flags.Var(count(&q.Prefetch), "prefetch", "most unacknowledged messages")
	flags.BoolVar(&q.NoRescue, "no-rescue", false, "let a delivery limit drop messages")
}

func (s *relaySettings) readsQueue() bool { return s.source.flags.Changed("amqp") }

// checkBroker wants the flags of one broker, and none of the other's.
func (s *relaySettings) checkBroker() error {
	flags := s.source.flags
	needed := []string{"group", "topic", "to"}
	foreign, why := queueFlags, "needs --amqp"
	if s.readsQueue() {
		needed = []string{"queue", "to"}
		foreign, why = topicFlags, "is for Kafka: with --amqp use --queue, and --dead-letter-key for a dead-letter queue"
	}
	for _, name := range foreign {
		// Kafka may be in the environment for the other commands' sake.
		ambient := (name == "bootstrap-server" || name == javaFlag || name == kcatFlag) && levelOf(flags, name) == environment
		if flags.Changed(name) && !ambient {
			return fmt.Errorf("%s %s", origin(flags, name), why)
		}
	}
	if mapping := s.source.security.mapping; s.readsQueue() && mapping.Given() {
		return fmt.Errorf("%s (%s) is for Kafka: RabbitMQ's login and certificates go in the amqp URL", mapping.Key, mapping.Place)
	}
	for _, name := range needed {
		if !flags.Changed(name) {
			return fmt.Errorf("--%s is missing: a relay needs --to, and either --group and --topic or --amqp and --queue", name)
		}
	}
	return nil
}

// checkQueue tries what the relay tries at its start.
func (s *relaySettings) checkQueue(ctx context.Context) []check.Result {
	return check.QueueConsumer(ctx, strings.TrimSpace(s.Queue.URL), s.Queue.Queue, s.CheckQueue)
}
