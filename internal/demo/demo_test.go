package demo_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/demo"
	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
)

func TestTheMonitorFindsEveryIncident(t *testing.T) {
	onStage(t, func(t *testing.T, stage *demo.Stage, check func(context.Context) error) {
		if err := stage.Perform(t.Context(), check); err != nil {
			t.Fatal(err)
		}
	})
}

// onStage runs a test in virtual time. Its check starts a monitor from cold, and
// requires every verdict after one window.
func onStage(t *testing.T, test func(t *testing.T, stage *demo.Stage, check func(context.Context) error)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var network kfake.VirtualNetwork
		listener, err := network.Listen("tcp", "127.0.0.1:9092")
		if err != nil {
			t.Fatal(err)
		}
		dialer := kgo.Dialer(network.DialContext)
		stage, err := demo.NewStage(listener, dialer)
		if err != nil {
			t.Fatal(err)
		}
		defer stage.Close()

		config := kafka.Config{Brokers: []string{listener.Addr().String()}, ClientOptions: []kgo.Opt{dialer}, RecallPast: true}
		test(t, stage, func(ctx context.Context) error {
			checkVerdicts(t, look(ctx, t, config))
			return ctx.Err()
		})
	})
}

func look(ctx context.Context, t *testing.T, config kafka.Config) *report.Report {
	t.Helper()
	observer, err := kafka.New(config)
	if err != nil {
		t.Fatal(err)
	}
	defer observer.Close()
	watcher := monitor.New(observer, assess.Settings{Window: demo.Window})
	r := watcher.Round(ctx)
	for range demo.Window / time.Second {
		time.Sleep(time.Second)
		r = watcher.Round(ctx)
	}
	monitor.AddPeeks(ctx, r, observer)
	return r
}

func checkVerdicts(t *testing.T, r *report.Report) {
	t.Helper()
	groups := map[string]report.Group{}
	for _, g := range r.Groups {
		groups[g.Name] = g
	}
	for _, name := range []string{"checkout", "ship-headway"} {
		if g := groups[name]; g.Status != report.OK || g.InTrouble() {
			t.Errorf("%s is %s with %+v, want it healthy", name, g.Status, g.Findings)
		}
	}
	for name, cause := range map[string]report.Cause{
		"billing": report.StuckPartition, "fraud-check": report.HotPartition, "search": report.TrafficSpike,
		"mailer": report.NoConsumers, "archiver": report.UnderCapacity, "ship-plain": report.GroupStalled,
		"webhooks": report.TenantOutage,
	} {
		if findings := groups[name].Findings; len(findings) == 0 || findings[0].Cause != cause {
			t.Fatalf("%s is %s with %+v, want %s first", name, groups[name].Status, findings, cause)
		}
	}
	webhooks := groups["webhooks"]
	if split := webhooks.Tenants.OrUnknown(); len(webhooks.Findings) != 1 || split.Down.Or(0) != 1 ||
		split.LeftBehind.TimeLagSeconds.Or(0) < 500 || split.Others.TimeLagSeconds.Or(60) > 3 || split.Others.Backlog.Or(1000) > 50 {
		t.Errorf("webhooks has %+v with %+v, want one tenant far behind and everyone else on time", webhooks.Findings, split)
	}
	archiver := groups["archiver"]
	if !slices.ContainsFunc(archiver.Findings, func(f report.Finding) bool { return f.Cause == report.RetentionRisk }) ||
		archiver.Expired.Or(-1) != 0 {
		t.Errorf("archiver has %+v, want a retention risk with nothing lost yet", archiver.Findings)
	}
	if peek := groups["billing"].Findings[0].Peek; peek == nil || peek.Record == nil || !strings.Contains(*peek.Record.Value, "NaN") {
		t.Errorf("the record that blocks billing is %+v, want the malformed one", peek)
	}
	if peek := groups["fraud-check"].Findings[0].Peek; peek == nil || len(peek.HotKeys) == 0 || *peek.HotKeys[0].Key != "merchant-42" {
		t.Errorf("the hot keys are %+v, want merchant-42 first", peek)
	}
}
