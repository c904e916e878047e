package cli

import (
	"encoding/json"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/api"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/filter"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/store"
)

func twoIncidents() []incident.Detail {
	began := time.Now().Add(-48 * time.Hour)
	return []incident.Detail{{
		Incident: incident.Incident{
			ID: "old-1", Cluster: "default", Group: new("billing"), Cause: report.NoConsumers, Severity: "critical",
			Certainty: report.Suspected,
			BeganAt:   began, DetectedAt: began, EndedAt: new(began.Add(6 * time.Minute)), PeakTimeLagSeconds: maybe.Of(217.0),
		},
		Findings: []report.Finding{{Cause: report.NoConsumers, Certainty: report.Suspected, Evidence: []string{"It has no members."}}},
		Timeline: []report.Event{{At: began, Message: "Three members left"}},
	}, {
		Incident: incident.Incident{
			ID: "new-1", Cluster: "default", Group: new("search\x1b[2J"), Cause: "unknown", Severity: "warning", BeganAt: time.Now(),
		},
	}}
}

func checkIncidents(t *testing.T, source ...string) {
	t.Helper()
	ask := func(code int, args ...string) result {
		t.Helper()
		return headway(t, append(append([]string{"incidents"}, source...), args...)...).exits(t, code)
	}
	mentions(t, ask(exitDone).stdout, `search\x1b[2J: no cause found`, "still open", "UTC, lasted 6m, peak time lag 3m37s", "old-1")
	mentions(t, ask(exitDone).stdout, "billing: no consumers (suspected)")
	mentions(t, ask(exitDone, "--json").stdout, `"certainty"`, `"suspected"`)
	for filters, want := range map[string]string{"--since 24h": "new-1", "--group billing": "old-1", "--limit 1": "new-1"} {
		var list filter.List
		if err := json.Unmarshal([]byte(ask(exitDone, append(strings.Fields(filters), "--json")...).stdout), &list); err != nil {
			t.Fatal(err)
		}
		if len(list.Incidents) != 1 || list.Incidents[0].ID != want || list.Truncated != (filters == "--limit 1") {
			t.Errorf("%s: %+v, want %s", filters, list, want)
		}
	}
	mentions(t, ask(exitDone, "old-1").stdout, "It has no members.", "UTC Three members left", "old-1 "+source[0])
	mentions(t, ask(exitDone, "old-1", "--markdown").stdout, "# `billing`: no consumers")
	mentions(t, ask(exitCouldNotTell, "billing").stderr, "no incident", "--group")
	mentions(t, ask(exitUsage, "--until", "20d").stderr, "--until", "before the history")
	mentions(t, ask(exitUsage, "--since", "2999-01-01 UTC").stderr, "--since", "in the future")
	mentions(t, ask(exitUsage, "--severity", "high").stderr, "--severity: write warning or critical")
	mentions(t, ask(exitDone, "old").stdout, "old-1")
	mentions(t, ask(exitUsage, "--cluster", "moon").stderr, "--cluster", "none of that name")
	mentions(t, ask(exitDone, "--group", "nobody", "--json").stdout, "begins_at")
	mentions(t, ask(exitUsage, "--owner", "paymnets").stderr, "has this owner")
	mentions(t, ask(exitUsage, "--markdown").stderr, "needs the ID")
}

func TestIncidentsAreReadFromTheStoreWhileItIsWrittenAndAfter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "headway.db")
	mentions(t, headway(t, "incidents", "--store", path).exits(t, exitCouldNotTell).stderr, "there is no store", "--server")

	written := store.Open(store.Config{Place: store.Place{Path: path}}, slog.New(slog.DiscardHandler))
	for _, d := range twoIncidents() {
		written.SaveIncident(saved.Cluster{Name: "default", Identity: "a"}, d)
	}
	watchBilling(written, "a", time.Now())
	written.Flush()
	checkIncidents(t, "--store", path)
	written.Close()
	checkIncidents(t, "--store", path)
}

func TestIncidentsAreAskedOfAServer(t *testing.T) {
	var b board.Board
	b.Watch(board.Watched{Name: "default", Interval: time.Hour})
	b.Publish("default", &report.Report{ObservedAt: time.Now(), Groups: []report.Group{{Cluster: "default", Name: "billing"}}}, 0)
	for _, d := range twoIncidents() {
		b.Incidents().Put(saved.Cluster{Name: "default"}, d)
	}
	server := httptest.NewServer(api.Handler(&b))
	checkIncidents(t, "--server", server.URL)
	server.Close()
	mentions(t, headway(t, "incidents", "--server", server.URL).exits(t, exitCouldNotTell).stderr, "cannot ask the server")
}

func TestATimelineIsTheSameFromTheStoreAndFromItsServer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "headway.db")
	written := store.Open(store.Config{Place: store.Place{Path: path}}, slog.New(slog.DiscardHandler))
	b := &board.Board{Store: written}
	b.Incidents().KeepIn(written)
	b.Watch(board.Watched{Name: "default", Interval: 10 * time.Second})
	d := twoIncidents()[0]
	d.BeganAt = time.Now().Add(-10 * time.Minute).Truncate(time.Second)
	d.EndedAt = new(d.BeganAt.Add(4 * time.Minute))
	for at, backlog := d.BeganAt.Add(-5*time.Minute), int64(0); at.Before(time.Now()); at = at.Add(10 * time.Second) {
		g := report.Group{Cluster: "default", Name: "billing", Status: report.OK}
		if g.InPerSecond, g.OutPerSecond = maybe.Of(24.0), maybe.Of(24.0); at.After(d.BeganAt) {
			g.OutPerSecond, backlog = maybe.Of(8.0), backlog+160
		}
		g.Backlog, g.TimeLagSeconds = maybe.Of(backlog), maybe.Of(float64(backlog)/24)
		b.Publish("default", &report.Report{ObservedAt: at, ClusterID: "a", Groups: []report.Group{g}}, 0)
	}
	b.Incidents().Put(saved.Cluster{Name: "default", Identity: "a"}, d)
	server := httptest.NewServer(api.Handler(b))
	defer server.Close()
	asked := headway(t, "incidents", d.ID, "--markdown", "--server", server.URL).exits(t, exitDone).stdout
	written.Close()
	mentions(t, asked, "fell from 24/s to 8")
	if read := headway(t, "incidents", d.ID, "--markdown", "--store", path).exits(t, exitDone).stdout; read != asked {
		t.Errorf("the store gives\n%s\nand the server\n%s", read, asked)
	}
}

func TestExplainAtOfAServerSaysWhereTheAnswerIs(t *testing.T) {
	server := httptest.NewServer(api.Handler(new(board.Board)))
	defer server.Close()
	withLogin := strings.Replace(server.URL, "//", "//oncall:hunter2@", 1)
	said := headway(t, "explain", "billing", "--at", "2020-01-05 03:10 UTC", "--server", withLogin).exits(t, exitUsage).stderr
	mentions(t, said, "incidents --server", "--since 2020-01-05T03:09:00Z --until 2020-01-05T03:10:00Z --group billing",
		server.URL+"/group?from=2020-01-05T02%3A40%3A00Z&group=billing&to=2020-01-05T03%3A40%3A00Z")
	if strings.Contains(said, "hunter2") {
		t.Errorf("the password is in %q", said)
	}
}

func watchBilling(s *store.Store, clusterID string, rounds ...time.Time) {
	b := &board.Board{Store: s}
	b.Watch(board.Watched{Name: "default", Interval: time.Hour})
	for _, at := range rounds {
		groups := []report.Group{{Cluster: "default", Name: "billing"}}
		b.Publish("default", &report.Report{ObservedAt: at, ClusterID: clusterID, Groups: groups}, 0)
	}
}

func TestAStoreTellsItsClustersApartAndWhatItDoesNotKnow(t *testing.T) {
	path := filepath.Join(t.TempDir(), "headway.db")
	written := store.Open(store.Config{Place: store.Place{Path: path}}, slog.New(slog.DiscardHandler))
	now := time.Now().UTC()
	for id, seen := range map[string]time.Time{"left": now.Add(-time.Hour), "kept": now} {
		watchBilling(written, id, now.Add(-5*time.Hour), seen)
		written.SaveIncident(saved.Cluster{Name: "default", Identity: id}, incident.Detail{Incident: incident.Incident{
			ID: id + "-1", Cluster: "default", Group: new("billing"), Severity: "warning", BeganAt: now.Add(-2 * time.Hour),
		}})
	}
	written.Close()
	ask := func(code int, args ...string) result {
		return headway(t, append([]string{"incidents", "--store", path}, args...)...).exits(t, code)
	}
	mentions(t, ask(exitDone).stdout, "(default, ID left)", "(default, ID kept)", "still open", "open when last seen")
	mentions(t, ask(exitDone, "left-1").stdout, "not known", now.Add(-time.Hour).Format("15:04:05"))
	mentions(t, ask(exitDone, "--until", "3h").stdout, "No incident matches")

	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	const freePagesAt = 36 // No query reads this count.
	content[freePagesAt+3]++
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	mentions(t, ask(exitCouldNotTell).stderr, "corrupt")
}
