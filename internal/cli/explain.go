package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/terminal"
)

const (
	explainWindow = 30 * time.Second
	// explainRounds spreads a long window thinly, to spare the cluster.
	explainRounds = 30
)

type explainCommand struct {
	*app
	source source
	peek   bool
}

func (a *app) explainCommand() *cobra.Command {
	e := &explainCommand{app: a, source: source{getenv: a.Getenv}}
	e.source.interval, e.source.settings.Window = time.Second, explainWindow
	command := &cobra.Command{
		Use:   "explain [GROUP...]",
		Short: "Say why a group is behind, and what to do",
		Long: `Watch consumer groups for --window, then give each one's status, the cause with
its evidence, the next step, and whether more consumers would help. With no
group named, it watches them all. Ctrl-C gives the verdict so far.

It exits with 1 if a group is in trouble, with 3 if it could not tell, and with
0 if all is well.`,
		Example: `  headway explain -b kafka:9092 billing
  headway explain billing --peek       # show hot keys and blocking records
  headway explain flink-etl --window 30m --objective 15m
  headway explain --json | jq '.groups[].findings'`,
		RunE: func(c *cobra.Command, args []string) error { return e.run(c.Context(), args) },
	}
	command.Flags().BoolVar(&e.peek, "peek", false, "show hot keys and blocking records;\nneeds Read on the topic")
	e.source.addFlags(command.Flags())
	return command
}

func (e *explainCommand) resolve(args []string) error {
	s := &e.source
	if err := s.resolve(args); err != nil {
		return err
	}
	for _, cluster := range s.each() {
		if e.peek && cluster.describeOnly {
			return fmt.Errorf("%s reads records, which %s forbids: drop one", origin(s.flags, "peek"), origin(cluster.flags, "describe-only"))
		}
	}
	if !s.flags.Changed("interval") {
		s.interval = max(min(time.Second, s.settings.Window/2), s.settings.Window/explainRounds, shortestInterval)
	}
	if err := s.checkPace(); err != nil {
		return err
	}
	// Shortened to divide the window, so that the last round ends it.
	rounds := (s.settings.Window + s.interval - 1) / s.interval
	s.interval = s.settings.Window / rounds
	return nil
}

func (e *explainCommand) run(ctx context.Context, args []string) error {
	if err := e.resolve(args); err != nil {
		return err
	}
	e.tellClientNotes(&e.source)
	session, err := e.source.open(true)
	if err != nil {
		return err
	}
	defer session.Close()

	e.showProgress(nil, 0)
	r := session.round(ctx)
	e.eraseProgress()
	if r == nil {
		return errInterrupted
	}
	e.tellIdleExclusions(&e.source, r)
	e.tellProblems(r) // Now, so that nobody waits for a misspelt name.
	if (nothingToWatch(r) && !slices.ContainsFunc(r.Groups, awaitsStatistics)) || len(r.Groups) == 0 {
		return e.giveUp(r)
	}

	r, finished := e.watch(ctx, session, r)
	if e.peek {
		session.peek(context.WithoutCancel(ctx), r)
	}
	e.exit = verdict(r, finished)
	defer e.tellProblems(r)
	if e.json {
		return e.printJSON(r, false)
	}
	page := e.screen(e.Stdout).Page()
	page.Explain(e.source.labelled(r), len(e.source.named) > 0)
	e.suggestQuotas(page, r)
	e.suggestNext(page, r)
	return e.print(page.String())
}

// awaitsStatistics picks a queue that is listed but not measured, as each is for its first few seconds.
func awaitsStatistics(g report.Group) bool {
	return g.Kind == report.Queue && slices.ContainsFunc(g.Problems, func(p report.Problem) bool { return p.Kind == report.Failed })
}

func (e *explainCommand) giveUp(r *report.Report) error {
	e.exit = exitCouldNotTell
	if fullyMeasured(r) {
		e.say(e.source.emptiness())
	}
	if e.json {
		return e.printJSON(r, false)
	}
	return nil
}

// watch returns the last report, and whether the whole window was watched.
func (e *explainCommand) watch(ctx context.Context, session *session, first *report.Report) (last *report.Report, finished bool) {
	window := e.source.settings.Window
	if e.screen(e.Stderr).Height == 0 {
		e.say(fmt.Sprintf("Watching %s for %s.", human.Plural(len(first.Groups), e.source.noun()), human.Duration(window)))
	}
	start := time.Now()
	last = session.follow(ctx, first, func(r *report.Report, fresh bool) bool {
		e.showProgress(r, time.Since(start))
		// Half an interval of slack, or a round that is early by a hair costs another.
		finished = fresh && r != first && r.ObservedAt.Sub(start) > window-e.source.interval/2
		return !finished
	})
	e.eraseProgress()
	if !finished {
		e.say(fmt.Sprintf("Interrupted after %s of %s. This is the verdict so far.", human.Duration(time.Since(start)), human.Duration(window)))
	}
	return last, finished
}

func (e *explainCommand) showProgress(r *report.Report, elapsed time.Duration) {
	if screen := e.screen(e.Stderr); screen.Height > 0 {
		e.log(screen.Progress(r, elapsed, e.source.settings.Window))
	}
}

func (e *explainCommand) eraseProgress() {
	if e.screen(e.Stderr).Height > 0 {
		e.log(terminal.EraseLine)
	}
}

// verdict ranks trouble above ignorance, so that one denied group cannot hide
// another that is stalled.
func verdict(r *report.Report, finished bool) int {
	switch {
	case slices.ContainsFunc(r.Groups, func(g report.Group) bool { return g.InTrouble() }):
		return exitTrouble
	case !finished || !fullyMeasured(r) || len(r.Groups) == 0,
		slices.ContainsFunc(r.Groups, func(g report.Group) bool { return g.Status == report.Unknown }):
		return exitCouldNotTell
	default:
		return exitDone
	}
}

// suggestNext ends the page with the command that would tell most.
func (e *explainCommand) suggestNext(page *terminal.Page, r *report.Report) {
	var troubled, peekable, undecided []string
	for _, g := range r.Groups {
		switch {
		case g.InTrouble():
			troubled = append(troubled, g.Name)
		case g.Status == report.Unknown && len(g.Problems) == 0 && g.Backlog.Or(0)+g.Uncommitted.Or(0) > 0:
			undecided = append(undecided, g.Name)
		}
		if slices.ContainsFunc(g.Findings, func(f report.Finding) bool { return f.Cause.Traits().SuggestPeek }) {
			peekable = append(peekable, g.Name)
		}
	}

	sentence, command, groups := "To keep an eye on it:", "lag --watch", namedGroups(&e.source, r)
	switch {
	case len(peekable) > 0 && !e.peek && !e.source.describeOnly:
		sentence, command, groups = "To see the records behind this (needs Read on the topic):", "explain --peek", peekable[:min(len(peekable), 3)]
	case len(troubled) > 0:
		sentence, groups = "To watch the recovery:", troubled[:min(len(troubled), 3)]
	case len(undecided) > 0:
		longer := max(4*e.source.settings.Window, explainWindow)
		sentence, command, groups = "A longer look may settle it:", "explain --window "+duration(&longer).String(), undecided[:min(len(undecided), 3)]
	}
	page.Break()
	page.Say(sentence)
	page.Command(e.suggest(&e.source, command, groups...))
}
