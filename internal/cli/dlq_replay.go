package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/deadletter/dlq"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/terminal"
)

// leftShown is how many of the records that cannot be replayed are named.
const leftShown = 10

type dlqReplayCommand struct {
	letters
	plan dlq.Replay

	left []leftJSON
	// toldAt is when progress was last written.
	toldAt time.Time
}

func (a *app) dlqReplayCommand() *cobra.Command {
	r := &dlqReplayCommand{letters: letters{app: a}, left: []leftJSON{}}
	command := r.command(&cobra.Command{
		Use:   "replay TOPIC",
		Short: "Write dead letters back to where they came from",
		Long: `Write each dead letter back to its original topic and partition, marked for the
group that failed: other Headway groups pass over it. Without --execute it only
shows what it would do.

It refuses where the topic is compacted or other clients' groups read it, or
where that cannot be known. Then use --to, with a topic that only this consumer
reads, or --allow.

It stops at the end that it saw when it began, and leaves out what earlier runs
have replayed, whatever their filters were.`,
		Example: "  headway dlq replay orders.dlq --error timeout --rate-limit 100 --execute",
	}, r.check, r.run)
	flags := r.flags
	flags.Func("to", "write to this `topic`, not the original", topicInto(&r.plan.To))
	flags.Func("for-group", "mark them for this `group`, not the one\nthat failed", func(typed string) error {
		if textInto(&r.plan.For)(typed) != nil {
			return errors.New("it is empty: name a group, or leave the flag out")
		}
		return nil
	})
	flags.Func("allow", "go ahead despite these `risks`:\ncompaction, other_groups, no_reader,\nrepeats", r.allow)
	flags.Var(flagset.Rate(&r.plan.Rate), "rate-limit", "most records, as in 500/s")
	flags.BoolVar(&r.plan.Restart, "restart", false, "also repeat what earlier runs have replayed")
	flags.BoolVar(&r.plan.Execute, "execute", false, "write the records", executeTraits)
	return command
}

func (r *dlqReplayCommand) allow(typed string) error {
	for _, word := range flagset.SplitList([]string{typed}) {
		var harm dlq.Harm
		if err := flagset.Choice(&harm, dlq.Harms...).Set(word); err != nil {
			return err
		}
		r.plan.Allow = append(r.plan.Allow, harm)
	}
	return nil
}

func (r *dlqReplayCommand) check() error {
	switch {
	case r.plan.To == r.topic:
		return fmt.Errorf("%s is the dead-letter topic itself: name another", r.flags.Origin("to"))
	case r.plan.Execute && r.relative:
		return fmt.Errorf("an age means another time in each run, so this replay could not resume: use %s",
			strings.Join(r.filterWords(), " "))
	}
	return nil
}

func (r *dlqReplayCommand) run(ctx context.Context, topic *dlq.Topic) error {
	r.plan.Filter, r.plan.Cluster = r.filter, r.cluster().KafkaConfig()
	r.plan.OnLeft, r.plan.OnProgress = r.tellLeft, r.tellProgress
	r.toldAt = time.Now()
	outcome, err := topic.Replay(ctx, r.plan)
	r.eraseProgress()
	if outcome.Left+outcome.LeftEarlier > 0 {
		r.exit = exitCouldNotTell
	}
	if r.json {
		return cmp.Or(err, r.printJSON(r.newJSON(outcome, err), false))
	}
	page := r.screen(r.Stdout).Page()
	switch {
	case errors.Is(err, dlq.ErrRefused):
		r.layOutRisks(page, outcome)
		r.layOutAlternatives(page, outcome)
	case err != nil && (!r.plan.Execute || (outcome.Replayed.Total == 0 && ctx.Err() == nil)):
		return err // It says it all.
	default:
		r.layOutOutcome(page, outcome)
		r.layOutNextStep(page, outcome, err == nil)
	}
	return cmp.Or(err, r.print(page.String()))
}

// tellLeft names a record before the replay's progress passes it.
func (r *dlqReplayCommand) tellLeft(e dlq.Entry, why error) {
	if len(r.left) < leftShown {
		r.left = append(r.left, leftJSON{e.Record.Partition, e.Record.Offset, why.Error()})
		r.eraseProgress()
		r.say(fmt.Sprintf("Offset %d of partition %d cannot be replayed: %v.", e.Record.Offset, e.Record.Partition, why))
	}
}

// tellProgress redraws a bar on a terminal, and elsewhere writes a line now and then.
func (r *dlqReplayCommand) tellProgress(replayed int64, share float64) {
	redrawn, every := r.screen(r.Stderr).Height > 0, 10*time.Second
	if redrawn {
		every = 100 * time.Millisecond
	}
	if time.Since(r.toldAt) < every {
		return
	}
	r.toldAt = time.Now()
	if line := progressBar(share) + " " + human.Plural(replayed, "record"); redrawn {
		r.log(terminal.EraseLine + line)
	} else {
		r.log(line + "\n")
	}
}

func (r *dlqReplayCommand) eraseProgress() {
	if r.screen(r.Stderr).Height > 0 {
		r.log(terminal.EraseLine)
	}
}

func progressBar(share float64) string {
	const width = 20
	return fmt.Sprintf("[%-*s] %3d%%", width, strings.Repeat("#", int(share*width)), int(share*100))
}
