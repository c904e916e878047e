package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/session"
	"github.com/headway/headway/internal/monitor/terminal"
	"github.com/headway/headway/internal/target"
)

type explainCommand struct {
	*app
	targetFlags
	peek, live bool
	// at is zero for the present.
	at time.Time
}

func (a *app) explainCommand() *cobra.Command {
	e := &explainCommand{app: a}
	command := &cobra.Command{
		Use:   "explain [GROUP...]",
		Short: "Say why a group is behind, and what to do",
		Long: `Give each consumer group's status, the cause with its evidence, the next step,
and whether more consumers would help. With no group named, it takes them all.

It reads the groups' past from Kafka's commit log, and answers at once. --at
judges a past moment. With --server, it gives the verdict of a running serve.

Where the past is missing or too short, it watches for 30s. If it cannot tell
yet about a group, it says so and keeps watching, for at most 3m in all. Given
--window, it watches for just that long. Ctrl-C gives the verdict so far.

It exits with 1 if a group is in trouble, with 3 if it could not tell, and with
0 if all is well.`,
		Example: `  headway explain -b kafka:9092 billing
  headway explain billing --at '03:10 UTC'
  headway explain billing --peek       # show hot keys and blocking records
  headway explain billing --server http://headway:9480
  headway explain flink-etl --window 30m --objective 15m
  headway explain --json | jq '.groups[].findings'`,
		RunE: func(c *cobra.Command, args []string) error { return e.run(c.Context(), args) },
	}
	flags := flagset.For(command)
	flags.BoolVar(&e.peek, "peek", false, "show hot keys and blocking records;\nneeds Read on the topic", flagset.KafkaOnly)
	flags.Func("at", "judge a past `TIME`: an age such as 2h, or\n03:10 UTC, or 2027-01-05 03:10 local", e.setAt, flagset.NoVariable)
	flags.BoolVar(&e.live, "live", false, "watch for --window, and do not read\nthe past")
	e.targetFlags = a.declareTarget(flags, target.Command{
		Kafka: true, RabbitMQ: true, Groups: true, Topics: true, Asks: true, Window: session.FirstWindow, Interval: time.Second,
	})
	return command
}

func (e *explainCommand) resolve(args []string) error {
	err := cmp.Or(e.resolver.RefuseWithServer("peek", "the server hands out no records"),
		e.resolver.RefuseWithServer("interval", "the server has done the watching"),
		e.resolver.RefuseWithServer("live", "the server has done the watching"), e.checkAt(), e.resolveTarget(args))
	if err != nil || e.target.Server != nil {
		return err
	}
	for i, cluster := range e.target.Clusters {
		e.target.Clusters[i].At = e.at
		if e.peek && cluster.DescribeOnly {
			return fmt.Errorf("%s reads records, which %s forbids: drop one", e.flags.Origin("peek"), cluster.Origins.Of("describe-only"))
		}
	}
	e.target.GrowWindow()
	return e.target.PaceForOneWindow()
}

func (e *explainCommand) run(ctx context.Context, args []string) error {
	if err := e.resolve(args); err != nil {
		return err
	}
	if e.target.Server != nil && !e.at.IsZero() {
		e.referToIncidents()
		return nil
	}
	e.tellWarnings(e.target)
	rounds, err := session.Open(e.target, !e.live || !e.at.IsZero())
	if err != nil {
		return err
	}
	defer rounds.Close()
	rounds.KeepPasts()

	w := e.newWatcher(e.target)
	w.showProgress(nil, 0)
	r := rounds.Round(ctx)
	w.eraseProgress()
	if r == nil {
		return errInterrupted
	}
	e.tellUnusedPatterns(e.target, r)
	if e.target.Server != nil && len(r.Groups) > 0 {
		return e.repeat(r, e.pasts(ctx, rounds, r))
	}
	if !e.at.IsZero() && len(r.Groups) > 0 {
		return e.lookBack(r, e.pasts(ctx, rounds, r))
	}
	e.tellProblems(r) // Now, so that nobody waits for a misspelt name.
	if !worthWatching(r) {
		return e.giveUp(r)
	}

	if !w.skipWatch(r) {
		e.tellWhyNoPast(r)
		r = w.watch(ctx, rounds, r)
	}
	if e.peek {
		rounds.Peek(context.WithoutCancel(ctx), r)
	}
	return e.conclude(r, w, e.pasts(ctx, rounds, r)...)
}

// conclude gives the verdict of a watch.
func (e *explainCommand) conclude(r *report.Report, w *watcher, pasts ...history.Series) error {
	e.exit = verdict(r, w.finished)
	defer e.tellProblems(r)
	if e.json {
		w.tellUndecided(r)
		return e.printJSON(r, false)
	}
	page := e.screen(e.Stdout).Page()
	page.Explain(labelled(e.target, r), len(e.target.Named) > 0, pasts...)
	e.suggestQuotas(page, r)
	e.suggestNext(page, r, w)
	return e.print(page.String())
}

func worthWatching(r *report.Report) bool {
	return len(r.Groups) > 0 && (!nothingToWatch(r) || slices.ContainsFunc(r.Groups, awaitsStatistics))
}

// awaitsStatistics picks a queue that is listed but not measured, as each is for its first few seconds.
func awaitsStatistics(g report.Group) bool {
	return g.HasDepth() && slices.ContainsFunc(g.Problems, func(p report.Problem) bool { return p.Kind == report.Failed })
}

func (e *explainCommand) giveUp(r *report.Report) error {
	e.exit = exitCouldNotTell
	if r.FullyMeasured() {
		e.say(e.target.Words().None)
	}
	if e.json {
		return e.printJSON(r, false)
	}
	return nil
}

// verdict ranks trouble above ignorance, so that one denied group cannot hide
// another that is stalled.
func verdict(r *report.Report, finished bool) int {
	switch {
	case slices.ContainsFunc(r.Groups, func(g report.Group) bool { return g.InTrouble() }):
		return exitTrouble
	case !finished || !r.FullyMeasured() || len(r.Groups) == 0,
		slices.ContainsFunc(r.Groups, func(g report.Group) bool { return !isWell(g.Status) || g.Undecided }):
		return exitCouldNotTell
	default:
		return exitDone
	}
}

// isWell is false for a status that only a newer server knows.
func isWell(status report.Status) bool { return status == report.OK || status == report.CatchingUp }

// worstFew names the first groups of a list.
func worstFew(groups []report.Group) []string {
	return phrase.Each(groups[:min(len(groups), 3)], func(g report.Group) string { return g.Name })
}

// suggestNext ends the page with the command that would tell most, and a longer look at what is undecided.
func (e *explainCommand) suggestNext(page *terminal.Page, r *report.Report, w *watcher) {
	troubled := lists.Filter(r.Groups, func(g report.Group) bool { return g.InTrouble() })
	peekable := lists.Filter(r.Groups, func(g report.Group) bool { return g.Peekable() })
	unknown := lists.Filter(r.Groups, func(g report.Group) bool {
		return g.Status == report.Unknown && len(g.Problems) == 0 && g.Backlog.Or(0)+g.Uncommitted.Or(0) > 0
	})
	waiting := undecided(r)

	suggest := func(sentence, command string, groups []string) {
		page.Break()
		page.Say(sentence)
		page.Command(e.suggest(e.target, command, groups...))
	}
	const longerLook = "A longer look may settle it:"
	switch {
	case len(peekable) > 0 && !e.peek && !e.target.DescribeOnly:
		suggest("To see the records behind this (needs Read on the topic):", "explain --peek", worstFew(peekable))
	case len(troubled) > 0:
		suggest("To watch the recovery:", "lag --watch", worstFew(troubled))
	case len(waiting) > 0: // Its suggestion follows.
	case len(unknown) > 0:
		suggest(longerLook, "explain "+w.longerLook(unknown), worstFew(unknown))
	default:
		suggest("To keep an eye on it:", "lag --watch", namedGroups(e.target, r))
	}
	if len(waiting) > 0 {
		suggest(w.stillCannotTell(undecided(labelled(e.target, r)))+" "+longerLook, "explain "+w.longerLook(waiting), worstFew(waiting))
	}
}
