//go:build real

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/demo/actor"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// Every group finishes this many records of each partition, and then leaves
// unread[partition] more. Nothing moves after that, so two tools must agree.
const finished = 20

var unread = []int{7, 0, 31}

// clients names the groups on one topic, by the client that each one uses.
type clients struct {
	topic string

	javaClassic, java848, kafkaJS, kcat, franz, memberless string
	share, streams                                         string
}

func (g clients) consumerGroups() []string {
	return []string{g.javaClassic, g.java848, g.kafkaJS, g.kcat, g.franz, g.memberless}
}

func TestRealLagMatchesKafkasOwnTools(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	groups := stageClients(t, c)

	// With no group named, so that each has to be found by listing.
	all := headway(t, c, "lag", "--json", "--include-topic", groups.topic)
	all.wantCode(t, exitDone)

	t.Run("kinds and members", func(t *testing.T) {
		for name, want := range map[string]struct {
			kind    report.Kind
			members int
		}{
			groups.javaClassic: {report.Classic, 1},
			groups.java848:     {report.Consumer, 1},
			groups.kafkaJS:     {report.Classic, 1},
			groups.kcat:        {report.Classic, 1},
			groups.franz:       {report.Classic, 1},
			groups.memberless:  {report.Classic, 0},
			groups.share:       {report.Share, 1},
			groups.streams:     {report.Streams, 1},
		} {
			g := all.group(t, name)
			got, want := fmt.Sprint(g.Kind, " ", cell(g.Members), " ", cell(g.Lag)), fmt.Sprint(want.kind, " ", want.members, " 38")
			if got != want {
				t.Errorf("%s: kind, members and lag are %q, want %q", name, got, want)
			}
		}
	})

	t.Run("ConsumerGroupCommand", func(t *testing.T) {
		args := []string{"--describe"}
		var measured []row
		for _, name := range groups.consumerGroups() {
			args = append(args, "--group", name)
			measured = append(measured, rowsOf(all.group(t, name))...)
		}
		theirs := parseTable(t, c.Tool(t, kafkatest.ConsumerGroupCommand, args...))
		if want := len(groups.consumerGroups()) * len(unread); len(theirs) != want {
			t.Fatalf("Kafka's tool gave %d rows, want %d: %v", len(theirs), want, theirs)
		}
		wantSameRows(t, "--json", measured, theirs)

		table := headway(t, c, append([]string{"lag", "--format", "kafka"}, groups.consumerGroups()...)...)
		table.wantCode(t, exitDone)
		wantSameRows(t, "--format kafka", parseTable(t, table.stdout), theirs)
	})

	t.Run("ShareGroupCommand", func(t *testing.T) {
		// The broker saves a start offset lazily, so it can move while nothing is read.
		var ours, theirs []row
		kafkatest.Eventually(t, func() error {
			before := rowsOf(headway(t, c, "lag", "--json", groups.share).group(t, groups.share))
			theirs = parseTable(t, c.Tool(t, kafkatest.ShareGroupCommand, "--describe", "--group", groups.share))
			ours = rowsOf(headway(t, c, "lag", "--json", groups.share).group(t, groups.share))
			if !slices.EqualFunc(before, ours, maps.Equal) {
				return errors.New("the start offsets keep moving")
			}
			return nil
		})
		for _, r := range theirs {
			r["CURRENT-OFFSET"] = r["START-OFFSET"]
			delete(r, "START-OFFSET")
		}
		wantSameRows(t, "--json", only(ours, "GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "LAG"), theirs)
	})

	t.Run("StreamsGroupCommand", func(t *testing.T) {
		theirs := parseTable(t, c.Tool(t, kafkatest.StreamsGroupCommand, "--describe", "--group", groups.streams))
		for _, r := range theirs {
			r["LAG"] = r["OFFSET-LAG"]
			delete(r, "OFFSET-LAG")
		}
		g := all.group(t, groups.streams)
		wantSameRows(t, "--json", only(rowsOf(g), "GROUP", "TOPIC", "PARTITION", "LAG"), theirs)
		for _, p := range g.Partitions {
			if p.Owner == nil || !strings.HasPrefix(p.Owner.ClientID, groups.streams) {
				t.Errorf("partition %d is owned by %+v, want the application's stream thread", p.Partition, p.Owner)
			}
		}
	})
}

func stageClients(t *testing.T, c *kafkatest.Cluster) clients {
	t.Helper()
	g := clients{
		topic:       c.Topic(t, len(unread), nil),
		javaClassic: c.Name(t, "java-classic"), java848: c.Name(t, "java-848"),
		kafkaJS: c.Name(t, "kafkajs"), kcat: c.Name(t, "kcat"), franz: c.Name(t, "franz-go"),
		memberless: c.Name(t, "memberless"), share: c.Name(t, "share"), streams: c.Name(t, "streams"),
	}
	commits := map[int32]int64{}
	for partition := range int32(len(unread)) {
		c.Produce(t, g.topic, partition, finished)
		commits[partition] = finished
	}
	c.Commit(t, g.memberless, g.topic, commits)
	shareFromEarliest(t, c, g.share)

	limit := strconv.Itoa(finished)
	c.StartTool(t, "testdata/Consumers.java", g.topic, limit, t.TempDir(), g.javaClassic, g.java848, g.share, g.streams)
	kafkatest.Background(t, exec.CommandContext(t.Context(), "node", "testdata/consumer.js", c.Bootstrap(), g.kafkaJS, g.topic, limit))
	kcat := kafkatest.Background(t,
		exec.CommandContext(t.Context(), "kcat", "-F", "testdata/kcat.conf", "-b", c.Bootstrap(), "-G", g.kcat, g.topic))
	franz, err := actor.Cluster{Brokers: c.Addrs()}.StartConsumer(t.Context(), actor.ConsumerConfig{
		Group: g.franz, Topics: []string{g.topic},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(franz.Close)

	admin := c.Admin(t)
	for _, group := range append(g.consumerGroups(), g.streams) {
		kafkatest.Eventually(t, func() error { return committedAt(t.Context(), admin, group, g.topic, commits) })
	}
	kafkatest.Eventually(t, func() error { return shareLagIsZero(t, admin, g) })

	franz.SetBlock(actor.Everything)
	if err := kcat.Freeze(); err != nil {
		t.Fatal(err)
	}
	for partition, n := range unread {
		c.Produce(t, g.topic, int32(partition), n)
	}
	return g
}

// shareFromEarliest is needed because a new share group starts at the log's end.
func shareFromEarliest(t *testing.T, c *kafkatest.Cluster, group string) {
	t.Helper()
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig,
		ResourceName: group,
		Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	resp, err := req.RequestWith(t.Context(), c.Client(t))
	if err == nil {
		err = kerr.ErrorForCode(resp.Resources[0].ErrorCode)
	}
	if err != nil {
		t.Fatalf("configure share group %s: %v", group, err)
	}
}

func shareLagIsZero(t *testing.T, admin *kadm.Client, g clients) error {
	t.Helper()
	described, err := admin.DescribeShareGroupOffsets(t.Context(), g.share)
	if err != nil {
		return err
	}
	partitions := described[g.share].Offsets[g.topic]
	if len(partitions) != len(unread) {
		return errors.New("the share group has not started on every partition")
	}
	for _, p := range partitions {
		if p.Lag != 0 {
			return fmt.Errorf("the share group is at %+v", p)
		}
	}
	return nil
}

// A row maps the column titles of Kafka's tools to cells.
type row map[string]string

// parseTable reads tables whose header lines start with GROUP.
func parseTable(t *testing.T, text string) []row {
	t.Helper()
	var header []string
	var rows []row
	for line := range strings.Lines(text) {
		switch cells := strings.Fields(line); {
		case len(cells) == 0:
		case cells[0] == "GROUP":
			header = cells
		case len(cells) != len(header):
			t.Fatalf("line %q does not fit header %q in:\n%s", line, header, text)
		default:
			r := row{}
			for i, title := range header {
				r[title] = cells[i]
			}
			rows = append(rows, r)
		}
	}
	return rows
}

func rowsOf(g report.Group) []row {
	var rows []row
	for _, p := range g.Partitions {
		owner := report.Member{ID: "-", Host: "-", ClientID: "-"}
		if p.Owner != nil {
			owner = *p.Owner
		}
		rows = append(rows, row{
			"GROUP": g.Name, "TOPIC": p.Topic, "PARTITION": fmt.Sprint(p.Partition),
			"CURRENT-OFFSET": cell(p.Committed), "LOG-END-OFFSET": cell(p.End), "LAG": cell(p.Lag),
			"CONSUMER-ID": owner.ID, "HOST": owner.Host, "CLIENT-ID": owner.ClientID,
		})
	}
	return rows
}

// cell writes a figure as Kafka's tools do.
func cell[T int | int64](v maybe.Value[T]) string {
	if n, known := v.Get(); known {
		return fmt.Sprint(n)
	}
	return "-"
}

func only(rows []row, titles ...string) []row {
	for _, r := range rows {
		maps.DeleteFunc(r, func(title, _ string) bool { return !slices.Contains(titles, title) })
	}
	return rows
}

func wantSameRows(t *testing.T, output string, ours, theirs []row) {
	t.Helper()
	sorted := func(rows []row) string {
		var lines []string
		for _, r := range rows {
			lines = append(lines, fmt.Sprint(r))
		}
		slices.Sort(lines)
		return strings.Join(lines, "\n")
	}
	if got, want := sorted(ours), sorted(theirs); got != want || len(theirs) == 0 {
		t.Errorf("headway lag %s gives\n%s\nand Kafka's tool\n%s", output, got, want)
	}
}
