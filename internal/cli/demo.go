package cli

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/demo"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/metrics"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/session"
	"github.com/headway/headway/internal/monitor/terminal"
	"github.com/headway/headway/internal/serve"
	"github.com/headway/headway/internal/target"
)

type demoCommand struct {
	*app
	targetFlags
	kafkaListen string
	listen      string
	board       board.Board
	dashboard   string // Its URL.
	duration    time.Duration
}

func (a *app) demoCommand() *cobra.Command {
	d := &demoCommand{app: a}
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch live incidents on an embedded cluster",
		Long: `Start an in-memory Kafka cluster on which real producers and consumers act out a
healthy group, a stuck partition, a hot key, a traffic spike, a dead group and a
retention risk. The monitor is told nothing about them and has to find them.

Two more groups read the same topic, which has poison records: ship-plain is a
plain consumer, and ship-headway is built on Headway's runtime. So is webhooks,
which leaves behind one customer that is down, and keeps up with the others.

It serves the dashboard, and the other commands work against its broker.`,
		Example: `  headway demo
  headway demo --kafka-listen 9092     # the other commands then need no -b
  headway demo --duration 30s --json`,
		Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return d.run(c.Context()) },
	}
	flags := flagset.For(command)
	flags.Var(flagset.Duration(&d.duration), "duration", "stop after this long, not at Ctrl-C")
	flags.StringVar(&d.listen, "listen", defaultListen, "dashboard's `ADDR`")
	flags.StringVar(&d.kafkaListen, "kafka-listen", "", "`ADDR` for the broker (default: a free port)")
	d.targetFlags = a.declareTarget(flags, target.Command{Window: demo.Window, Interval: time.Second})
	return command
}

func (d *demoCommand) run(ctx context.Context) error {
	address, err := target.ParseBrokerListen(d.kafkaListen)
	if err != nil {
		return fmt.Errorf("%s: %w", d.flags.Origin("kafka-listen"), err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w: choose another %s", err, d.flags.Origin("kafka-listen"))
	}
	stage, err := demo.NewStage(listener)
	if err != nil {
		return unfinishedError{err}
	}
	defer stage.Close()
	d.target = d.resolver.At(listener.Addr().String())
	if err := d.target.PaceForWatching(); err != nil {
		return err
	}

	if d.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.duration)
		defer cancel()
	}
	stopServing, err := d.serve(ctx)
	if err != nil {
		return err
	}
	defer stopServing()
	view := &view{app: d.app, interval: d.target.Interval(), layOut: d.layOut}
	for ctx.Err() == nil && view.err == nil {
		err := stage.Perform(ctx, func(ctx context.Context) error { return d.watch(ctx, view) })
		if err != nil && ctx.Err() == nil {
			return unfinishedError{err}
		}
	}
	return view.close()
}

func (d *demoCommand) serve(ctx context.Context) (stop func(), err error) {
	listener, err := listenOrAnywhere(ctx, d.flags, d.listen)
	if err != nil {
		return nil, err
	}
	d.dashboard = "http://" + serve.ReachableAt(listener) + "/"
	d.board.Watch(board.Watched{Name: target.DefaultCluster, Interval: d.target.Interval()})
	routes := serve.Routes(&d.board, "", metrics.Options{Detail: metrics.Partition, Version: version()})

	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() { alert.New(&d.board, slog.New(slog.DiscardHandler)).Run(ctx) }) // It tells nobody, and records the incidents.
	serving.Go(func() {
		if err := serve.HTTP(ctx, listener, routes, serve.Access{}, slog.New(slog.DiscardHandler)); err != nil {
			d.say("The dashboard has stopped: " + err.Error())
		}
	})
	return func() { cancel(); serving.Wait() }, nil
}

// watch shows one performance. Where the screen cannot be redrawn, it shows only
// the reports in which a verdict has changed.
func (d *demoCommand) watch(ctx context.Context, view *view) error {
	rounds, err := session.Open(d.target, true)
	if err != nil {
		return err
	}
	defer rounds.Close()
	first := rounds.Round(ctx)
	if first == nil {
		return nil
	}

	redrawn := d.screen(d.Stdout).Height > 0 && !d.json
	if !redrawn {
		page := d.screen(d.Stderr).Page()
		d.invite(page)
		page.Break()
		d.log(page.String())
	}
	var shown map[string]string
	rounds.Follow(ctx, first, func(r *report.Report, fresh bool) bool {
		if fresh {
			d.board.Publish(target.DefaultCluster, r, time.Since(r.ObservedAt))
		}
		if current := verdicts(r); redrawn || d.json || !maps.Equal(current, shown) {
			shown = current
			return view.show(r, fresh)
		}
		return true
	})
	return nil
}

// verdicts maps each group to its status and causes.
func verdicts(r *report.Report) map[string]string {
	byGroup := map[string]string{}
	for _, g := range r.Groups {
		byGroup[g.Name] = string(g.Status)
		for _, finding := range g.Findings {
			byGroup[g.Name] += " " + string(finding.Cause)
		}
	}
	return byGroup
}

func (d *demoCommand) layOut(page *terminal.Page, r *report.Report, redrawn bool) {
	if redrawn {
		page.Break()
		d.invite(page)
	}
	page.Verdicts(r)
}

func (d *demoCommand) invite(page *terminal.Page) {
	page.Say("The dashboard is at " + d.dashboard)
	page.Say("Kafka is at " + d.cluster().Kafka().Brokers[0] + ". Ctrl-C stops it. In another terminal, try:")
	page.Command(d.suggest(d.target, "lag"))
	page.Command(d.suggest(d.target, "explain --peek"))
	connected := " " + strings.Join(d.target.ConnectionArgs, " ")
	page.Command(d.program() + " dlq list" + connected + " " + demo.DeadLetterTopic)
	page.Command(fmt.Sprintf("%s skip%s %s --topic %s --partition %d",
		d.program(), connected, demo.CrashedGroup, demo.CrashedTopic, demo.CrashedPartition))
	page.Say("This broker keeps no commit log, so explain watches here, and --at has no past to judge.")
}
