package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/deadletter/dlq"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/terminal"
	"github.com/headway/headway/internal/names"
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
		Long: `Write each dead letter back to its original topic and partition, with its key,
value and headers unchanged. Without --execute it only shows what it would do.

It stops at the end that it saw when it began. The same command, run again,
goes on from where it stopped. Other filters start from the beginning.`,
		Example: "  headway dlq replay orders.dlq --error timeout --rate-limit 100 --execute",
	}, r.check, r.run)
	flags := command.Flags()
	flags.Func("to", "write to this `topic`, not the original", topicInto(&r.plan.To))
	flags.Var(rate(&r.plan.Rate), "rate-limit", "most records, as in 500/s")
	flags.BoolVar(&r.plan.Restart, "restart", false, "also repeat what earlier runs have replayed")
	flags.BoolVar(&r.plan.Execute, "execute", false, "write the records")
	return command
}

func (r *dlqReplayCommand) check() error {
	switch {
	case r.plan.To == r.topic:
		return fmt.Errorf("%s is the dead-letter topic itself: name another", origin(r.source.flags, "to"))
	case r.plan.Execute && r.relative:
		return fmt.Errorf("an age means another time in each run, so this replay could not resume: use %s", strings.Join(r.filterWords(), " "))
	}
	return nil
}

func (r *dlqReplayCommand) run(ctx context.Context, topic *dlq.Topic) error {
	r.plan.Filter, r.plan.OnLeft, r.plan.OnProgress, r.toldAt = r.filter, r.tellLeft, r.tellProgress, time.Now()
	outcome, err := topic.Replay(ctx, r.plan)
	r.eraseProgress()
	if outcome.Left+outcome.LeftEarlier > 0 {
		r.exit = exitCouldNotTell
	}
	if r.json {
		return cmp.Or(err, r.printJSON(replayJSON{
			summaryJSON: newSummaryJSON(r.topic, outcome.Replayed), Executed: r.plan.Execute, Finished: err == nil, Resumed: outcome.Resumed,
			ProgressGroup: outcome.Group, To: outcome.Topics, Left: outcome.Left, LeftEarlier: outcome.LeftEarlier, LeftExamples: r.left,
		}, false))
	}
	if err != nil && (!r.plan.Execute || (outcome.Replayed.Total == 0 && ctx.Err() == nil)) {
		return err // It says it all.
	}
	page := r.screen(r.Stdout).Page()
	r.layOutOutcome(page, outcome)
	r.layOutNextStep(page, outcome, err == nil)
	return cmp.Or(err, r.print(page.String()))
}

func (r *dlqReplayCommand) layOutOutcome(page *terminal.Page, o *dlq.Outcome) {
	verb := "Would replay "
	if r.plan.Execute {
		verb = "Replayed "
	}
	var places []string
	for _, topic := range slices.Sorted(maps.Keys(o.Topics)) {
		places = append(places, human.Count(o.Topics[topic])+" to "+topic)
	}
	if len(places) == 0 {
		page.Say(verb + "nothing from " + r.topic + ".")
	} else {
		page.Say(verb + human.Plural(o.Replayed.Total, "record") + " from " + r.topic + ": " + strings.Join(places, ", ") + ".")
	}
	if !r.plan.Execute {
		layOutKinds(page, o.Replayed)
	}
	if o.Resumed {
		page.Break()
		page.Say("That leaves out what an earlier run has done. To repeat that too, add --restart.")
	}
	if left := o.Left + o.LeftEarlier; left > 0 {
		page.Break()
		page.Say("It passes over " + human.Plural(left, "record") + " that cannot be replayed, having no origin or no content. " +
			"The list command finds those with no origin, and --to TOPIC replays them.")
	}
}

func (r *dlqReplayCommand) layOutNextStep(page *terminal.Page, o *dlq.Outcome, finished bool) {
	var words []string
	if r.plan.To != "" {
		words = append(words, "--to="+names.ShellQuote(r.plan.To))
	}
	if r.plan.Rate > 0 {
		words = append(words, "--rate-limit="+exactly(r.plan.Rate))
	}
	if r.plan.Restart && !r.plan.Execute {
		words = append(words, "--restart")
	}
	command := r.suggest("replay", append(words, "--execute")...)

	switch {
	case !finished:
		page.Break()
		page.Say("It has not finished. To go on:")
		page.Command(command)
	case o.Replayed.Total == 0:
	case r.plan.Execute:
		page.Break()
		page.Say("Group " + o.Group + " remembers how far this got. It is not a consumer, and needs no members.")
	default:
		page.Break()
		page.Say("Nothing was written. Every group that reads those topics will get the records again. To go ahead:")
		page.Command(command)
	}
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

type replayJSON struct {
	Executed      bool   `json:"executed"`
	Finished      bool   `json:"finished"`
	Resumed       bool   `json:"resumed"`
	ProgressGroup string `json:"progress_group"`
	summaryJSON
	To           map[string]int64 `json:"to"`
	Left         int64            `json:"left"`
	LeftEarlier  int64            `json:"left_earlier"`
	LeftExamples []leftJSON       `json:"left_examples"`
}

type leftJSON struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Reason    string `json:"reason"`
}
