package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/deadletter/dlq"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/target"
)

func (a *app) dlqCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dlq",
		Short: "List, show and replay dead letters",
		Long: `Work with a dead-letter topic that Headway, Kafka, Kafka Connect, Kafka Streams
or Spring wrote. Only replay --execute writes anything.`,
		Example: `  headway dlq list orders.dlq
  headway dlq show orders.dlq --error 'no such customer'
  headway dlq replay orders.dlq --error 'no such customer' --execute`,
		SuggestionsMinimumDistance: 2,
		Args:                       refuseUnknownCommand,
		RunE:                       func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	command.AddCommand(a.dlqListCommand(), a.dlqShowCommand(), a.dlqReplayCommand())
	return command
}

// letters is which dead letters to work on, as the command line says.
type letters struct {
	*app
	targetFlags
	topic string
	letterFilter
}

// command completes a command of dlq, which runs on the opened topic.
func (l *letters) command(c *cobra.Command, check func() error, run func(context.Context, *dlq.Topic) error) *cobra.Command {
	flags := flagset.For(c)
	l.targetFlags = l.declareTarget(flags, target.Command{Kafka: true})
	flags.Func("topic", "the dead-letter `topic`, in place of TOPIC", topicInto(&l.topic))
	l.addFilterFlags(flags)

	c.RunE = func(c *cobra.Command, args []string) error {
		if err := l.resolve(flags, args); err != nil {
			return err
		}
		if check != nil {
			if err := check(); err != nil {
				return err
			}
		}
		return l.work(c.Context(), run)
	}
	return c
}

func (l *letters) resolve(flags *flagset.Set, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("name one topic, not %q: quote a flag's value if it has spaces", args)
	}
	if len(args) == 1 {
		flagged := l.topic
		if err := topicInto(&l.topic)(args[0]); err != nil {
			return fmt.Errorf("%q: %w", args[0], err)
		}
		if flagged != "" && flagged != l.topic && flags.Origin("topic").Level == flagset.CommandLine {
			return fmt.Errorf("both %s and --topic %s are named as the dead-letter topic: to filter by origin, use --source-topic",
				l.topic, flagged)
		}
	}
	if l.topic == "" {
		return errors.New("name the dead-letter topic")
	}
	if !l.filter.Until.IsZero() && !l.filter.Since.Before(l.filter.Until) {
		return fmt.Errorf("%s is not before %s, so nothing can match", flags.Origin("since"), flags.Origin("until"))
	}
	return l.resolveCluster(nil)
}

func (l *letters) work(ctx context.Context, run func(context.Context, *dlq.Topic) error) error {
	l.tellWarnings(l.target)
	if err := l.reach(ctx); err != nil {
		return err
	}
	topic, err := dlq.Open(ctx, l.topic, l.cluster().Kafka().Connect)
	if err == nil {
		defer topic.Close()
		if partition := l.filter.Partition.Or(0); int(partition) >= topic.Partitions() {
			return fmt.Errorf("%s is %d, but %s has %s, counted from 0",
				l.flags.Origin("partition"), partition, l.topic, human.Plural(topic.Partitions(), "partition"))
		}
		if topic.Compacted(ctx) {
			l.say(l.topic + " is compacted, so it may have lost all but the last letter of each key. Set its cleanup.policy to delete.")
		}
		err = run(ctx, topic)
		if topic.Expired > 0 {
			l.say(fmt.Sprintf("Up to %s were deleted from %s before they could be read.", human.Plural(topic.Expired, "record"), l.topic))
			l.exit = exitCouldNotTell
		}
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return unfinishedError{errors.New("interrupted")}
	default:
		return unfinishedError{err}
	}
}

// suggest writes a command of dlq on the same letters.
func (l *letters) suggest(command string, more ...string) string {
	topic := names.ShellQuote(l.topic)
	if strings.HasPrefix(l.topic, "-") {
		topic = "--topic=" + topic
	}
	start := []string{l.program(), "dlq", command, topic}
	return strings.Join(slices.Concat(start, l.target.ConnectionArgs, l.filterWords(), more), " ")
}

func (l *letters) noneFound() string {
	if len(l.filterWords()) > 0 {
		return "No record in " + l.topic + " matches " + strings.Join(l.filterWords(), " ") + "."
	}
	return l.topic + " holds no records."
}

func topicInto(topic *string) func(string) error {
	return func(typed string) error {
		*topic = strings.TrimSpace(typed)
		if !deadletter.ValidTopic(*topic) {
			return errors.New("a topic's name is 1 to 249 letters, digits, '.', '_' or '-'")
		}
		return nil
	}
}
