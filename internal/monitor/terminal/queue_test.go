package terminal_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/terminal"
)

func queue(vhost, name string, ready, unacknowledged int64) report.Group {
	depth := maybe.Of(ready + unacknowledged)
	return report.Group{
		Name: name, Vhost: vhost, Kind: report.Queue, Status: report.OK, Members: maybe.Of(2), ObjectiveSeconds: 300,
		Queue:  &report.QueueState{Type: "quorum", Ready: maybe.Of(ready), Unacknowledged: maybe.Of(unacknowledged)},
		Counts: report.Counts{Lag: depth, Backlog: depth},
	}
}

func queues() []report.Group {
	held := queue("a/b", "jobs", 7000, 20)
	held.Status, held.DataLossInSeconds = report.Stalled, maybe.Of(600.0)
	held.TimeLag = report.TimeLag{TimeLagSeconds: maybe.Of(95.0), TimeLagMethod: report.Estimate}
	held.Findings = []report.Finding{
		{Cause: report.GroupStalled, Certainty: report.Seen, Summary: "Nothing is acknowledged.", Advice: "Look at the handler."},
	}
	stream := report.Group{
		Name: "audit", Vhost: "/", Kind: report.Queue, Queue: &report.QueueState{Type: "stream"}, Status: report.Unknown,
		Reason: "unsupported",
	}
	stale := report.Group{Name: "mail", Vhost: "/", Kind: report.Queue, Status: report.Unknown, Reason: "stale"}
	return []report.Group{held, stream, stale, queue("/", "jobs", 0, 1)}
}

func TestQueuesAreShownInTheirOwnWords(t *testing.T) {
	r := &report.Report{Groups: queues()}
	crowd := &report.Report{}
	for i := range 30 {
		crowd.Groups = append(crowd.Groups, queue("/", fmt.Sprint("q", i), 1, 0))
	}
	shown := render(terminal.Screen{}, func(p *terminal.Page) {
		p.Lag(r, false)
		p.Break()
		p.Explain(r, false)
		p.Verdicts(r)
	})
	checkGolden(t, "queues", shown)
	shown += render(terminal.Screen{}, func(p *terminal.Page) { p.Lag(crowd, false) }) + terminal.Screen{}.Progress(r, 1, 2)
	if word := regexp.MustCompile(`(?i)partition|offset|commit|member|group|record`).FindString(shown); word != "" {
		t.Errorf("queues are described with %q:\n%s", word, shown)
	}
}

func TestGroupsAndQueuesHaveATableEach(t *testing.T) {
	r := &report.Report{Groups: append(queues(), healthy("web"))}
	checkGolden(t, "queues-and-groups", render(terminal.Screen{}, func(p *terminal.Page) { p.Verdicts(r) }))
}

func TestKafkaFormatGivesAQueueOneRow(t *testing.T) {
	shown := render(terminal.Screen{}, func(p *terminal.Page) { p.KafkaFormat(&report.Report{Groups: queues()[:1]}) })
	if got := strings.Join(strings.Fields(shown), " "); !strings.HasSuffix(got, "CLIENT-ID jobs a/b - - - 7020 - - -") {
		t.Errorf("got %s", got)
	}
}

func TestRatesThatTheBrokerDoesNotCountAreNotSaidToNeedMoreTime(t *testing.T) {
	draining := queue("/", "mqtt", 2500, 10)
	draining.Status, draining.GrowthPerSecond = report.CatchingUp, maybe.Of(-27.0)
	shown := render(terminal.Screen{}, func(p *terminal.Page) { p.Explain(&report.Report{Groups: []report.Group{draining}}, false) })
	if !strings.Contains(shown, "not counted by the broker") || strings.Contains(shown, "too few") {
		t.Error(shown)
	}
}
