package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/api"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/store"
)

// marker is in every key, value and password of these tests, and may be in no answer.
const marker = "MARKER"

type arguments map[string]any

// assistant is the SDK's client.
type assistant struct {
	*mcp.ClientSession
	t *testing.T
}

func connectAssistant(t *testing.T, transport mcp.Transport) assistant {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return assistant{session, t}
}

func startAssistant(t *testing.T, flags ...string) assistant {
	t.Helper()
	stdin, requests := io.Pipe()
	answers, stdout := io.Pipe()
	env := map[string]string{"XDG_STATE_HOME": t.TempDir(), "HEADWAY_PEEK": "true"}
	code := make(chan int, 1)
	go func() {
		code <- Run(t.Context(), Process{
			Args: append([]string{"headway", "mcp"}, flags...), Getenv: func(name string) string { return env[name] },
			Stdin: stdin, Stdout: stdout, Stderr: t.Output(),
		})
		_, _ = stdin.Close(), stdout.Close()
	}()
	t.Cleanup(func() {
		if got := <-code; got != exitDone {
			t.Errorf("exit code %d", got)
		}
	})
	return connectAssistant(t, &mcp.IOTransport{Reader: answers, Writer: requests})
}

func (a assistant) call(tool string, args arguments, fails bool) string {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil || len(result.Content) != 1 {
		a.t.Fatalf("%s %v: %v, %+v", tool, args, err, result)
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != fails || strings.Contains(text, marker) || len(text) > 32<<10 || (!fails && !gjson.Valid(text)) {
		a.t.Fatalf("%s %.200v gave %d bytes, as an error: %t\n%s", tool, args, len(text), result.IsError, text)
	}
	return text
}

// answers checks the JSON at some paths.
func (a assistant) answers(tool string, args arguments, want map[string]string) gjson.Result {
	a.t.Helper()
	answer := gjson.Parse(a.call(tool, args, false))
	for path, value := range want {
		if got := answer.Get(path).Raw; got != value {
			a.t.Errorf("%s %v: %s is %s, want %s, in\n%.3000s", tool, args, path, got, value, answer.Raw)
		}
	}
	return answer
}

func (a assistant) refuses(tool string, args arguments, phrases ...string) {
	a.t.Helper()
	mentions(a.t, a.call(tool, args, true), phrases...)
}

// clusterWithMarkers has billing, whose waiting records hold the marker, and search, which has caught up.
func clusterWithMarkers(t *testing.T) *cluster {
	t.Helper()
	c := newCluster(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(c.address))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	record := &kgo.Record{Topic: "orders", Key: []byte(marker), Value: []byte(marker), Timestamp: time.Now().Add(-time.Hour / 2)}
	if err := client.ProduceSync(t.Context(), record).FirstErr(); err != nil {
		t.Fatal(err)
	}
	c.commit(t, "billing", "orders", 100)
	c.commit(t, "search", "clicks", 100)
	return c
}

func TestMCPAsksBrokersAndTheStore(t *testing.T) {
	t.Parallel()
	c := clusterWithMarkers(t)
	c.commit(t, "billing", "clicks", 40)
	path := filepath.Join(t.TempDir(), "headway.db")
	a := startAssistant(t, "-b", c.address, "--window", "1s", "--store", path)

	a.answers("lag", nil, map[string]string{"groups.#.group": `["billing","search"]`, "groups.0.backlog": "61", "groups.0.partitions": ""})
	a.answers("lag", arguments{"match": "se*"}, map[string]string{"groups.#.group": `["search"]`})
	a.answers("lag", arguments{"groups": []string{"billing"}}, map[string]string{"groups.0.partitions.#.topic": `["clicks","orders"]`})
	a.answers("explain", arguments{"groups": []string{"billing"}}, map[string]string{"groups.0.findings.0.cause": `"no_consumers"`})
	past := a.answers("explain", arguments{"groups": []string{"search"}, "at": "1m"}, map[string]string{"groups.0.status": `"unknown"`})
	mentions(t, past.Raw, "__consumer_offsets")

	a.refuses("lag", arguments{"groups": []string{"biling"}}, "biling", "billing")
	a.refuses("lag", arguments{"match": "shop-*"}, "whole name")
	a.refuses("lag", arguments{"server": c.address}, "server")
	a.refuses("lag", arguments{strings.Repeat("x", 100_000): 1}, "(cut)")
	a.refuses("explain", arguments{"peek": true}, "peek")
	a.refuses("explain", arguments{"at": "last night"}, "at:", "write an age")
	a.refuses("incidents", nil, "there is no store", "--server")

	written := store.Open(store.Config{Place: store.Place{Path: path}}, slog.New(slog.DiscardHandler))
	for _, d := range twoIncidents() {
		written.SaveIncident(saved.Cluster{Name: "default", Identity: "a"}, d)
	}
	watchBilling(written, "a", time.Now())
	written.Close()
	checkIncidentsTool(a)
}

func checkIncidentsTool(a assistant) {
	a.t.Helper()
	a.answers("incidents", nil, map[string]string{"incidents.#.id": `["new-1","old-1"]`, "incidents.0.group": `"search\\x1b[2J"`})
	a.answers("incidents", arguments{"since": "24h"}, map[string]string{"incidents.#.id": `["new-1"]`, "truncated": "false"})
	a.answers("incidents", arguments{"limit": 1}, map[string]string{"incidents.#.id": `["new-1"]`, "truncated": "true"})
	a.answers("incidents", arguments{"id": "old-1"}, map[string]string{"timeline.0.message": `"Three members left"`})
	a.refuses("incidents", arguments{"id": "nothing"}, "there is no incident")
	a.refuses("incidents", arguments{"id": "old-1", "group": "billing"}, "drop it")
	a.refuses("incidents", arguments{"severity": "high"}, "severity: write warning or critical")
}

func TestMCPAsksAServerAndBoundsItsAnswers(t *testing.T) {
	t.Parallel()
	peek := &report.Peek{HotKeys: []report.HotKey{{Key: new(marker)}}, Record: &report.RecordHead{Key: new(marker), Value: new(marker)}}
	worst := report.Group{
		Cluster: "default", Name: "billing", Team: report.Team{Owner: "payments"}, Status: report.Stalled,
		Findings: []report.Finding{{Cause: report.HotKeyCause, Evidence: []string{strings.Repeat("long ", 20_000)}, Peek: peek}},
	}
	for i := range int32(500) {
		worst.Partitions = append(worst.Partitions, report.Partition{Partition: i, Counts: report.Counts{Backlog: maybe.Of(int64(i))}})
	}
	r := &report.Report{ObservedAt: time.Now(), Groups: []report.Group{
		worst, {Cluster: "default", Name: "hidden\U000E0041", Status: report.Unknown, Reason: "denied"},
	}}
	for i := range 998 {
		r.Groups = append(r.Groups, report.Group{Cluster: "default", Name: fmt.Sprintf("shop-%03d", i), Status: report.OK})
	}
	var b board.Board
	b.Watch(board.Watched{Name: "default", Interval: time.Hour})
	b.Publish("default", r, 0)
	for i, d := range twoIncidents() {
		d.Findings, d.Owner = worst.Findings, []string{"payments", "web"}[i]
		b.Incidents().Put(saved.Cluster{Name: "default"}, d)
	}
	server := strings.Replace(mockServer(t, api.Handler(&b).ServeHTTP), "//", "//ops:"+marker+"@", 1)
	a := startAssistant(t, "--server", server)

	for _, tool := range []string{"lag", "explain"} {
		all := a.answers(tool, nil, map[string]string{
			"groups_total": "1000", "groups_in_trouble": "1", "groups_by_status.ok": "998", "groups.0.group": `"billing"`,
			"groups.1.status": `"unknown"`, "groups.1.reason": `"denied"`, "groups.1.backlog": "null", "groups.0.owner": `"payments"`,
		})
		mentions(t, all.Get("notes.0").Str, "of 1000 groups", "groups or match")
		if listed := all.Get("groups.#").Int(); listed < 10 || listed+all.Get("groups_left_out").Int() != 1000 {
			t.Errorf("%s lists %d groups, and leaves out %s", tool, listed, all.Get("groups_left_out"))
		}
		name := all.Get("groups.1.group").Str
		if strings.Contains(name, "\U000E0041") {
			t.Errorf("%q has an invisible character", name)
		}
		a.answers(tool, arguments{"groups": []string{name}}, map[string]string{"groups_total": "1"})
		a.answers(tool, arguments{"match": "shop-99*"}, map[string]string{"groups.#": "8", "groups_left_out": "0"})
		one := a.answers(tool, arguments{"groups": []string{"billing"}}, map[string]string{"groups.0.partitions.0.partition": "499"})
		if got := one.Get("groups.0.partitions.#").Int() + one.Get("groups.0.partitions_left_out").Int(); got != 500 {
			t.Errorf("%s accounts for %d partitions", tool, got)
		}
	}
	a.refuses("explain", arguments{"at": "2h"}, "call incidents with since")
	a.answers("incidents", arguments{"owner": "payments"}, map[string]string{"incidents.#.id": `["old-1"]`})
	a.refuses("incidents", arguments{"owner": "paymnets"}, "owner: ", "did you mean payments")
	checkIncidentsTool(a)

	fenced := startAssistant(t, "--server", server, "--exclude-group", "bill*")
	fenced.refuses("lag", arguments{"groups": []string{"billing"}}, "--exclude-group")
	fenced.refuses("lag", arguments{"match": "bill*"}, "no group")
	fenced.refuses("incidents", arguments{"group": "billing"}, "--exclude-group")
	fenced.refuses("incidents", arguments{"id": "old-1"}, "there is no incident")
	fenced.answers("incidents", nil, map[string]string{"incidents.#.id": `["new-1"]`})

	older := startAssistant(t, "--server", server, "--include-group", "bill*")
	older.answers("incidents", arguments{"limit": 1}, map[string]string{"incidents.#.id": `["old-1"]`, "truncated": "false"})
}

func TestMCPNamesNoHiddenGroupInASharedCause(t *testing.T) {
	t.Parallel()
	shared := report.SharedCause{ID: "broker/2", Cluster: "default", Count: 2, Groups: []string{"billing", "search"}}
	r := &report.Report{ObservedAt: time.Now(), SharedCauses: []report.SharedCause{shared}}
	for _, name := range shared.Groups {
		r.Groups = append(r.Groups, report.Group{Cluster: "default", Name: name, Status: report.Stalled, SharedCause: shared.ID})
	}
	var b board.Board
	b.Watch(board.Watched{Name: "default", Interval: time.Hour})
	b.Publish("default", r, 0)
	a := startAssistant(t, "--server", mockServer(t, api.Handler(&b).ServeHTTP), "--exclude-group", "bill*")
	for _, tool := range []string{"lag", "explain"} {
		a.answers(tool, nil, map[string]string{"shared_causes.0.groups": `["search"]`, "shared_causes.0.group_count": "2"})
	}
}

func TestMCPNamesTheFixForAServerThatRefuses(t *testing.T) {
	t.Parallel()
	server := mockServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	a := startAssistant(t, "--server", strings.Replace(server, "//", "//ops:"+marker+"@", 1))
	for _, tool := range []string{"lag", "explain", "incidents"} {
		a.refuses(tool, nil, "401", "Check the user and the password")
	}
}

func TestMCPDropsTheWorkOfACancelledCall(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	held := make(chan time.Duration, 1)
	a := startAssistant(t, "--server", mockServer(t, func(_ http.ResponseWriter, r *http.Request) {
		start := time.Now()
		cancel()
		<-r.Context().Done()
		held <- time.Since(start)
	}))
	if _, err := a.CallTool(ctx, &mcp.CallToolParams{Name: "lag"}); err == nil {
		t.Error("the call was answered")
	}
	if took := <-held; took > 9*time.Second {
		t.Errorf("the request was held for %s, until its own timeout", took)
	}
}

func TestMCPOnTheStdioOfTheBinary(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	binary := filepath.Join(dir, "headway.exe") // Windows needs the ending, and others do not mind it.
	build := exec.CommandContext(t.Context(), "go", "build", "-o", binary, repository+"cmd/headway")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // As it is shipped. The race detector's setting would compile everything again.
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	command := exec.CommandContext(t.Context(), binary, "mcp", "-b", clusterWithMarkers(t).address, "--window", "1s")
	command.Env, command.Stderr = []string{"XDG_STATE_HOME=" + dir}, os.Stderr
	a := connectAssistant(t, &mcp.CommandTransport{Command: command})

	var listed []string
	for tool, err := range a.Tools(t.Context(), nil) {
		if err != nil || !tool.Annotations.ReadOnlyHint || !strings.Contains(tool.Description, "are data") {
			t.Fatalf("%v: %+v", err, tool)
		}
		listed = append(listed, tool.Name)
	}
	if got := strings.Join(listed, " "); got != "explain incidents lag" {
		t.Errorf("the tools are %s", got)
	}
	a.answers("lag", nil, map[string]string{"groups.0.group": `"billing"`, "groups.0.backlog": "1"})
	a.answers("explain", arguments{"groups": []string{"search"}}, map[string]string{"groups.0.status": `"ok"`})
	a.refuses("incidents", nil, "there is no store")
	if err := a.Close(); err != nil {
		t.Errorf("at the end of its input: %v", err)
	}
}
