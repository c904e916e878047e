package api

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/filter"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// withIncidents has one that ended two days ago, and one that is open. It is then 2000-01-04 00:00 UTC.
func withIncidents(t *testing.T) client {
	t.Helper()
	c := watch(t, "eu", "us")
	c.publish("eu")
	put := func(in incident.Incident) {
		c.board.Incidents().Put(saved.Cluster{Name: in.Cluster},
			incident.Detail{Incident: in, Alerts: []string{}, Findings: []report.Finding{}, Timeline: []report.Event{}})
	}
	time.Sleep(72 * time.Hour)
	ago := func(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }
	put(incident.Incident{
		ID: "old-1", Cluster: "eu", Group: new("billing"), Cause: report.NoConsumers, Severity: "critical",
		BeganAt: ago(49), EndedAt: new(ago(48)), SecondsOverObjective: 3000,
	})
	put(incident.Incident{
		ID: "new-1", Cluster: "us", Vhost: "shop", Group: new("jobs"), Cause: "unknown", Severity: "warning",
		BeganAt: ago(1), SecondsOverObjective: 60,
	})
	return c
}

func TestEachFilterPicksIncidents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := withIncidents(t)
		for query, want := range map[string]string{
			"": "new-1 old-1", "since=24h&group=&cluster=&owner=": "new-1", "until=2000-01-03": "old-1", "group=billing": "old-1",
			"cluster=us": "new-1", "vhost=shop": "new-1", "cause=No+consumers": "old-1", "cause=unknown": "new-1",
			"severity=critical": "old-1", "state=open": "new-1", "state=ended": "old-1", "limit=1": "new-1 cut", "limit=2": "new-1 old-1",
			"group=nobody": "", "cause=unreachable": "",
		} {
			var list filter.List
			if err := json.Unmarshal([]byte(c.get("/api/v1/incidents?"+query, http.StatusOK)), &list); err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, in := range list.Incidents {
				got = append(got, in.ID)
			}
			if list.Truncated {
				got = append(got, "cut")
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s: got %q, want %q", query, got, want)
			}
		}
		if got := c.get("/api/v1/overruns", http.StatusOK); !strings.Contains(got, `"overruns":[{"cluster":"eu","group":"billing"`) {
			t.Errorf("this week: %s", got)
		}
		if got := c.get("/api/v1/overruns?since=24h", http.StatusOK); strings.Contains(got, "billing") || !strings.Contains(got, "jobs") {
			t.Errorf("today: %s", got)
		}
		if got := c.get("/api/v1/postmortem?id=old-1", http.StatusOK); !strings.HasPrefix(got, "# `billing`: no consumers") {
			t.Errorf("the post-mortem: %s", got)
		}
	})
}

func TestAFilterThatWouldBeIgnoredIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := withIncidents(t)
		c.publish("eu", "billing")
		for target, want := range map[string]string{
			"incidents?since=soon": "since: write an age", "incidents?since=2001-01-01": "in the future",
			"incidents?until=03:10+local": "does not know your zone", "incidents?since=1h&until=2h": "is not before until",
			"incidents?cause=gremlins": "no_consumers", "incidents?severity=high": "warning or critical",
			"incidents?state=closed": "open or ended", "incidents?limit=0": "from 1 to", "incidents?limit=many": "from 1 to",
			"incidents?status=open": "no parameter", "incidents?group=a&group=b": "2 times", "overruns?cause=unknown": "no parameter",
			"overruns?until=1999-12-01":  "before the history",
			"incidents?until=1999-12-01": "before the history", "incident": "by id=", "postmortem?id=": "by id=",
			"history?group=billing&from=2h&range=1h": "drop one", "history?group=billing&to=2001-01-01": "in the future",
			"history?group=billing&to=1999-12-01": "before the history, which begins 2000-01-04 00:00:00 UTC",
		} {
			if got := c.get("/api/v1/"+target, http.StatusBadRequest); !strings.Contains(got, want) {
				t.Errorf("%s: %s, want %q", target, got, want)
			}
		}
		c.get("/api/v1/incidents?cluster=moon", http.StatusNotFound)
		c.get("/api/v1/incident?id=none", http.StatusNotFound)
		c.get("/api/v1/postmortem?id=none", http.StatusNotFound)
	})
}

type brokenStore struct{ board.Store }

func (brokenStore) Load(saved.Cluster, string) map[string][]byte { return nil }

func (brokenStore) Problem() string { return "its disk is full" }

func TestWithoutItsStoreAnIncidentIsNotSaidToBeAbsent(t *testing.T) {
	c := watch(t, "default")
	c.board.Store = brokenStore{}
	for target, status := range map[string]int{"incidents": http.StatusOK, "incident?id=a-1": http.StatusServiceUnavailable} {
		if got := c.get("/api/v1/"+target, status); !strings.Contains(got, "its disk is full") {
			t.Errorf("%s: %s", target, got)
		}
	}
}

func TestHistoryTakesAnySpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := watch(t, "default")
		for range 10 {
			c.publish("default", "billing")
			time.Sleep(time.Minute)
		}
		for query, want := range map[string]int{"": 10, "range=150s": 2, "from=00:06:30": 3, "from=450s&to=210s": 4, "to=30s&range=3m": 3} {
			var past history.Series
			if err := json.Unmarshal([]byte(c.get("/api/v1/history?group=billing&"+query, http.StatusOK)), &past); err != nil {
				t.Fatal(err)
			}
			if len(past.Points) != want {
				t.Errorf("%s: %d points, want %d", query, len(past.Points), want)
			}
		}
	})
}
