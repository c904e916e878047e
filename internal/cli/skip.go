package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/longjson"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/skip"
	"github.com/headway/headway/internal/target"
	"github.com/headway/headway/internal/textfile"
)

// defaultQuiet outlasts the 5s at which most clients commit by default.
const defaultQuiet = 6 * time.Second

type skipCommand struct {
	*app
	targetFlags
	group               string
	record              skip.Target
	isolation           assess.Isolation
	saveTopic, saveFile string
	undo                maybe.Option[skip.Undo]
	quiet               time.Duration
	execute             bool
	document            *longjson.Document
}

func (a *app) skipCommand() *cobra.Command {
	s := &skipCommand{app: a, quiet: defaultQuiet, document: newRecordJSON(false)}
	command := &cobra.Command{
		Use:   "skip GROUP",
		Short: "Move a stopped group past the record that blocks it",
		Long: `Show the record at which a group is stuck. With --execute, save that record,
move the group's commit past it, and print the command that undoes the move.

It works for any consumer that keeps its offsets in Kafka. The consumers must be
stopped first; the preview shows the record while they run.`,
		Example: `  headway skip billing --topic orders --partition 2      # only show it
  headway skip billing --topic orders --partition 2 --offset 1920 \
      --save-topic orders.dlq --execute`,
		RunE: func(c *cobra.Command, args []string) error {
			if err := s.resolve(args); err != nil {
				return err
			}
			return s.run(c.Context())
		},
	}
	flags := flagset.For(command)
	s.targetFlags = a.declareTarget(flags, target.Command{Kafka: true})
	flags.StringVar(&s.group, "group", "", "the group's `name`, in place of the argument")
	flags.StringVar(&s.record.Topic, "topic", "", "the topic's `name`")
	flags.Var(flagset.Optional(&s.record.Partition, flagset.ParsePartition), "partition",
		"the partition's `number`; neither is needed if\nonly one partition has a backlog")
	flags.Var(flagset.Optional(&s.record.Offset, flagset.ParseOffset), "offset", "refuse unless the record has this `offset`")
	flags.StringVar(&s.saveTopic, "save-topic", "", "save it as a dead letter in this `topic`")
	flags.StringVar(&s.saveFile, "save-file", "", "or append it to this `file`, as a line of JSON")
	flags.Var(flagset.Choice(&s.isolation, assess.ReadCommitted, assess.ReadUncommitted), "isolation-level",
		"consumers' `level`: read_committed or\nread_uncommitted; asked for if it matters")
	flags.Var(flagset.Duration(&s.quiet), "quiet-for", "watch this long for commits")
	flags.Var(flagset.Optional(&s.undo, skip.ParseUndo), "undo", "reverse the skip that printed this `token`")
	flags.BoolVar(&s.execute, "execute", false, "do it; without this, nothing changes", executeTraits)
	return command
}

// resolve checks the command line.
func (s *skipCommand) resolve(args []string) error {
	flags := s.flags
	if s.group != "" && (len(args) == 0 || flags.Origin("group").Level == flagset.CommandLine) {
		args = append(args, s.group)
	}
	if err := s.resolveCluster(args); err != nil {
		return err
	}
	if len(s.target.Named) != 1 || s.target.Named[0] == "" {
		return errors.New("name one group, as in: headway skip billing --topic orders --partition 2")
	}
	s.group = s.target.Named[0]
	if s.isolation != "" {
		s.record.ReadUncommitted = maybe.Some(s.isolation == assess.ReadUncommitted)
	}
	if err := s.resolveTopics(); err != nil {
		return err
	}

	switch saves := s.saveTopic != "" || s.saveFile != ""; {
	case s.undo.Known() && (s.record.Topic == "" || !s.record.Partition.Known()):
		return errors.New("--undo needs --topic and --partition")
	case s.undo.Known():
		return nil
	case s.saveTopic != "" && s.saveFile != "":
		return fmt.Errorf("give %s or %s, not both", flags.Origin("save-topic"), flags.Origin("save-file"))
	case s.execute && !saves:
		return errors.New("a record is skipped only once it is saved: add --save-topic TOPIC or --save-file FILE")
	case s.saveFile == "-":
		return errors.New("--save-file needs a real file: what goes to stdout is not known to be kept")
	}
	expanded, err := textfile.ExpandHome(s.saveFile)
	if err != nil {
		return fmt.Errorf("%s: %w", flags.Origin("save-file"), err)
	}
	s.saveFile = expanded
	return nil
}

// resolveTopics also takes orders/2 and orders:2, as Headway and Kafka write them.
func (s *skipCommand) resolveTopics() error {
	s.record.Topic, s.saveTopic = strings.TrimSpace(s.record.Topic), strings.TrimSpace(s.saveTopic)
	if i := strings.IndexAny(s.record.Topic, "/:"); i > 0 {
		if partition, err := flagset.ParsePartition(s.record.Topic[i+1:]); err == nil {
			if s.record.Partition.Or(partition) != partition {
				return errors.New("--topic and --partition name different partitions")
			}
			s.record.Topic, s.record.Partition = s.record.Topic[:i], maybe.Some(partition)
		}
	}
	for flag, topic := range map[string]string{"topic": s.record.Topic, "save-topic": s.saveTopic} {
		if topic != "" && !deadletter.ValidTopic(topic) {
			return flagset.InvalidValue(s.flags.Origin(flag), topic,
				errors.New("a topic's name has only letters, digits, dots, dashes and underscores"))
		}
	}
	return nil
}

func (s *skipCommand) run(ctx context.Context) error {
	s.tellWarnings(s.target)
	cluster := s.cluster()
	cluster.DescribeOnly = true // The skipper reads the one record that matters.
	cluster.ReadCommitted = s.isolation == assess.ReadCommitted
	observer, err := kafka.New(cluster.KafkaConfig())
	if err != nil {
		return err
	}
	defer observer.Close()
	client, err := cluster.Kafka().Connect(skip.ClientOptions()...)
	if err != nil {
		return err
	}
	defer client.Close()

	skipper := &skip.Skipper{Group: s.group, Observe: observer.Observe, Client: client, Quiet: s.quiet}
	var store skip.Store
	switch {
	case s.undo.Known():
		return s.reverse(ctx, skipper)
	case s.saveTopic != "":
		store = skip.Topic{Name: s.saveTopic, Client: client}
	case s.saveFile != "":
		store = skip.File(s.saveFile)
	}
	return s.skip(ctx, skipper, store)
}

func (s *skipCommand) skip(ctx context.Context, skipper *skip.Skipper, store skip.Store) error {
	result := &skipResult{Group: names.Escape(s.group)}
	plan, err := skipper.Plan(ctx, s.record)
	if plan != nil {
		result.describe(plan, s.document)
		if err := s.showPlan(plan); err != nil {
			return err
		}
	}
	if err == nil {
		err = skipper.Check(ctx, plan, store)
	}
	if err != nil {
		return s.conclude(result, err)
	}
	if !s.execute {
		result.Command = s.executeCommand(plan)
		return s.conclude(result, nil)
	}

	s.say(fmt.Sprintf("Watching for %s that nothing commits for the group...", flagset.Duration(&s.quiet)))
	receipt, err := skipper.Execute(ctx, plan, store)
	result.Saved, result.Executed = savedAt(receipt), err == nil
	if failure, _ := errors.AsType[*skip.Error](err); err == nil || failure != nil && failure.Code == skip.Unconfirmed {
		result.Undo = s.commandLine(plan.Topic, plan.Partition, "--undo", plan.Undo().String())
	}
	return s.conclude(result, err)
}

func (s *skipCommand) reverse(ctx context.Context, skipper *skip.Skipper) error {
	topic, partition := s.record.Topic, s.record.Partition.Or(0)
	undo := s.undo.Or(skip.Undo{})
	result := &skipResult{
		Group: names.Escape(s.group), Topic: topic, Partition: &partition,
		From: &undo.Expect, To: &undo.Restore.Offset,
	}
	err := skipper.Undo(ctx, topic, partition, undo, s.execute)
	result.Executed = s.execute && err == nil
	if !s.execute && err == nil {
		result.Command = s.commandLine(topic, partition, "--undo", undo.String())
	}
	return s.conclude(result, err)
}

// executeCommand names the offset, so that pasting it twice skips one record.
func (s *skipCommand) executeCommand(plan *skip.Plan) string {
	words := []string{"--offset", strconv.FormatInt(plan.Record.Offset, 10)}
	switch {
	case s.saveTopic != "":
		words = append(words, "--save-topic", names.ShellQuote(s.saveTopic))
	case s.saveFile != "":
		words = append(words, "--save-file", names.ShellQuote(s.saveFile))
	default:
		words = append(words, "--save-file", "skipped.jsonl")
	}
	if s.isolation != "" {
		words = append(words, "--isolation-level", string(s.isolation))
	}
	return s.commandLine(plan.Topic, plan.Partition, words...)
}

// commandLine writes a skip that acts on a partition of this group.
func (s *skipCommand) commandLine(topic string, partition int32, more ...string) string {
	group := names.ShellQuote(names.Escape(s.group))
	if strings.HasPrefix(s.group, "-") {
		group = "--group=" + group
	}
	words := []string{
		s.program(), "skip", group, strings.Join(s.target.ConnectionArgs, " "),
		"--topic", names.ShellQuote(topic), "--partition", strconv.Itoa(int(partition)),
	}
	if s.flags.Given("quiet-for") {
		words = append(words, "--quiet-for", flagset.Duration(&s.quiet).String())
	}
	return strings.Join(append(append(words, more...), "--execute"), " ")
}
