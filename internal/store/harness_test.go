package store

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

const interval = 10 * time.Second

var (
	one     = saved.Cluster{Name: "default", Identity: "one"}
	other   = saved.Cluster{Name: "default", Identity: "other"}
	billing = report.ID{Cluster: "default", Name: "billing"}
)

// server is a store under a board, whose rounds come in virtual time.
type server struct {
	*Store
	t     *testing.T
	board board.Board
	// now is the time of the next round, and id that of the cluster.
	now time.Time
	id  string

	mu     sync.Mutex
	logged string
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "a store #1?.db") }

// newPlace and openPlace are replaced to run a test on PostgreSQL.
var (
	newPlace  = newPath
	openPlace = func(_ *testing.T, config Config, log *slog.Logger) *Store { return Open(config, log) }
)

func placeOf(path string) Place {
	if place, _ := Locate(path, os.Getenv); place.IsDatabase() {
		return place
	}
	return Place{Path: path}
}

func ago(d time.Duration) time.Time { return time.Now().Add(-d).Truncate(time.Hour).UTC() }

func start(t *testing.T, path string, now time.Time) *server {
	t.Helper()
	s := &server{t: t, now: now, id: one.Identity}
	s.Store = openPlace(t, Config{Place: placeOf(path), Retry: 20 * time.Millisecond}, slog.New(slog.NewTextHandler(s, nil)))
	t.Cleanup(s.Close)
	s.board.Store = s.Store
	s.board.Watch(board.Watched{Name: "default", Interval: interval, Address: "kafka:9092"})
	return s
}

func (s *server) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logged += string(line)
	return len(line), nil
}

func (s *server) timesLogged(text string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(s.logged, text)
}

func lagging(seconds float64) report.Group {
	return report.Group{
		Cluster: billing.Cluster, Name: billing.Name, Status: report.OK, ObjectiveSeconds: 60,
		Counts: report.Counts{Backlog: maybe.Of(int64(seconds * 10))}, TimeLag: report.TimeLag{TimeLagSeconds: maybe.Of(seconds)},
		Rates: report.Rates{InPerSecond: maybe.Of(10.5), OutPerSecond: maybe.Of(9.25)},
	}
}

func (s *server) round(groups ...report.Group) {
	s.board.Publish("default", &report.Report{ObservedAt: s.now, ClusterID: s.id, Groups: groups}, 0)
	s.now = s.now.Add(interval)
}

func (s *server) repeat(d time.Duration, groups ...report.Group) {
	for end := s.now.Add(d); s.now.Before(end); {
		s.round(groups...)
	}
	s.settle()
}

// settle is a Flush that allows for a slow machine.
func (s *server) settle() {
	s.t.Helper()
	s.eventually("the writer", func() bool {
		began := time.Now()
		s.Flush()
		return time.Since(began) < flushWait
	})
}

func (s *server) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting for %s; the problem is %q", what, s.Problem())
		}
	}
}

func (s *server) awaitProblem(words string) {
	s.t.Helper()
	s.eventually("the problem "+words, func() bool {
		problem := s.board.View().StoreProblem
		return strings.Contains(problem, words) && (words == "") == (problem == "")
	})
}

func (s *server) all() history.Series { return s.board.History(billing, time.Time{}, time.Time{}, 0) }

func (s *server) ids(clusters []saved.Cluster, q incident.Query) string {
	s.t.Helper()
	found, err := s.Incidents(s.t.Context(), clusters, q)
	if err != nil {
		s.t.Fatal(err)
	}
	var ids []string
	for _, i := range found {
		ids = append(ids, i.ID)
	}
	return strings.Join(ids, " ")
}

// stall lasts for a time, or with zero is open.
func stall(id string, began time.Time, lasts time.Duration) incident.Detail {
	d := incident.Detail{
		Incident: incident.Incident{
			ID: id, Cluster: "default", Group: new("billing"), Cause: report.StuckPartition, Severity: "critical",
			BeganAt: began, DetectedAt: began.Add(time.Minute), PeakBacklog: maybe.Of[int64](1820), Summary: "billing is stalled",
		},
		Alerts: []string{"HeadwayGroupStalled"}, Findings: []report.Finding{{Cause: report.StuckPartition, Summary: "orders/2 is stuck"}},
		Timeline: []report.Event{{At: began, Kind: report.FindingOpened, Message: "orders/2 is stuck"}},
	}
	if lasts > 0 {
		d.EndedAt = new(began.Add(lasts))
	}
	return d
}

func set(key, value string) saved.Change {
	return saved.Change{Kind: "test", Key: key, Value: []byte(value)}
}

func peakOf(points []history.Point) (peak history.Point) {
	for _, p := range points {
		if p.TimeLagSeconds.Or(0) > peak.TimeLagSeconds.Or(0) {
			peak = p
		}
	}
	return peak
}

func gapsOf(points []history.Point) (gaps []time.Duration) {
	for i, p := range points {
		if p.AfterGap {
			gaps = append(gaps, p.At.Sub(points[i-1].At))
		}
	}
	return gaps
}

type countedReads struct {
	*Store
	reads int
}

func (c *countedReads) Read(cluster saved.Cluster, id report.ID, s history.Stretch) ([]history.Sample, []report.Event) {
	c.reads++
	return c.Store.Read(cluster, id, s)
}
