package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headway/headway/internal/check"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/store"
	"github.com/headway/headway/internal/target"
)

type checkCommand struct {
	*app
	serve    *serveSettings
	consumer consumerRights
}

func (a *app) checkCommand() *cobra.Command {
	c := &checkCommand{app: a}
	command := &cobra.Command{
		Use:   "check [GROUP...]",
		Short: "Try the settings, the login and each permission",
		Long: `Try the configuration, the connection to each broker and each permission. Say
what works, what is degraded and what fails, with the ACL or the setting that
mends it. It only reads, and sends no alert.

It checks what lag, explain and serve need, and takes every flag of serve. With
--group and --topic, or a relay's --config file, it checks a consumer instead.

It exits with 0 if all that is needed works, even degraded, with 2 if the
configuration is bad, and otherwise with 3.`,
		Example: `  headway check -b kafka:9093 --command-config client.properties
  headway check --config headway.yaml
  headway check --group billing --topic orders --dead-letter-topic orders.dlq
  headway check --config relay.yaml`,
		RunE: func(command *cobra.Command, args []string) error { return c.run(command.Context(), args) },
	}
	flags := flagset.For(command)
	c.serve = a.declareServe(flags)
	flags.Hide(func(flag *flagset.Flag) bool { return !flag.Has(flagset.Access) })
	c.consumer.addFlags(flags)
	return command
}

func (c *checkCommand) run(ctx context.Context, args []string) error {
	try := c.tryMonitor
	if c.hasRelayFile() {
		try = c.tryRelay
	} else if c.consumer.named() {
		try = c.tryConsumer
	}
	results, err := try(ctx, args)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	outcome := check.NewReport(results)
	if !outcome.Passed {
		c.exit = exitCouldNotTell
	}
	if c.json {
		return c.printJSON(outcome, false)
	}
	return c.show(outcome)
}

func (c *checkCommand) tryMonitor(ctx context.Context, args []string) ([]check.Result, error) {
	s := c.serve
	if err := s.resolve(s.input(args)); err != nil {
		return nil, err
	}
	if _, err := listenAddress(s.flags, s.listen); err != nil {
		return nil, err
	}
	results := s.target.CheckSettings(s.webConfig)
	if receivers := s.alerts.Count(); receivers > 0 {
		results = append(results, check.Result{
			Subject: check.Alerts, Status: check.Unknown,
			Message: "No alert was sent to try the " + human.Plural(receivers, "receiver") + ".",
		})
	}
	if place := s.store.Place; place.IsDatabase() {
		results = append(results, tryDatabase(ctx, place))
	}
	return append(results, s.target.Check(ctx)...), nil
}

// tryDatabase is needed, since copies that cannot use theirs each announce every incident.
func tryDatabase(ctx context.Context, place store.Place) check.Result {
	result := check.Result{Subject: check.Store, Status: check.OK, Needed: true, Message: "The store " + place.String() + " can be used."}
	if err := store.TryDatabase(ctx, place); err != nil {
		result.Status, result.Message = check.Failed, "Cannot use "+names.Escape(err.Error())+"."
	}
	return result
}

func (c *checkCommand) show(outcome check.Report) error {
	page := c.screen(c.Stdout).Page()
	counts := map[check.Status]int{}
	cluster := ""
	for _, result := range outcome.Checks {
		if result.Cluster != cluster && (cluster != "" || result.Cluster != target.DefaultCluster) {
			cluster = result.Cluster
			page.Title("Cluster " + cluster)
		}
		page.Outcome(string(result.Status), result.Message, result.Fix)
		page.LongCommand(result.Command)
		counts[result.Status]++
	}
	var tally []string
	for _, status := range []check.Status{check.Failed, check.Unknown, check.Degraded, check.OK} {
		if counts[status] > 0 {
			tally = append(tally, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	verdict := "Ready"
	if !outcome.Passed {
		verdict = "Not ready"
	}
	page.Break()
	page.Say(verdict + ": " + strings.Join(tally, ", ") + ".")
	return c.print(page.String())
}
