package join_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	interval = 10 * time.Second
	// usualInput and usualPace are records a round, on each partition.
	usualInput, usualPace = 100, 200
)

// world is a cluster of three brokers, which a whole monitor watches: the findings that are joined are the assessor's own.
type world struct {
	t       *testing.T
	monitor *monitor.Monitor
	now     time.Time
	topics  map[string]*topic
	groups  map[string]*group
	// silent are the brokers that do not answer.
	silent map[int32]bool
	last   *report.Report
	// ever has every join of every round.
	ever map[string]bool
}

type topic struct {
	// leaders are by partition, and -1 for none.
	leaders []int32
	input   int64
	// stamps are the times of each partition's records.
	stamps [][]time.Time
}

type group struct {
	topics []string
	// hosts has that of each member. Partitions are dealt to them in turn.
	hosts       []string
	coordinator int32
	stuck       func(host string, partition int, leader int32) bool
	commits     map[string][]int64
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{
		t: t, now: time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC), topics: map[string]*topic{}, groups: map[string]*group{},
		silent: map[int32]bool{}, ever: map[string]bool{},
	}
	w.monitor = monitor.New(w, assess.Settings{})
	return w
}

// add makes a group that reads some topics, or else one of its own name. A new topic has two partitions on each broker.
func (w *world) add(name, hosts string, topics ...string) *group {
	g := &group{topics: topics, hosts: strings.Fields(hosts), commits: map[string][]int64{}}
	if len(topics) == 0 {
		g.topics = []string{name}
	}
	for _, read := range g.topics {
		if w.topics[read] == nil {
			w.topics[read] = &topic{leaders: []int32{0, 1, 2, 0, 1, 2}, input: usualInput, stamps: make([][]time.Time, 6)}
		}
		g.commits[read] = make([]int64, 6)
	}
	w.groups[name] = g
	return g
}

func (w *world) answers(broker int32) bool { return broker >= 0 && !w.silent[broker] }

func (w *world) problem(broker int32) *report.Problem {
	switch {
	case broker < 0:
		return &report.Problem{Kind: report.NoLeader, Message: "there is no leader"}
	case w.silent[broker]:
		return &report.Problem{Kind: report.Unreachable, Message: fmt.Sprint("cannot reach broker ", broker)}
	default:
		return nil
	}
}

// Observe lets a round go by.
func (w *world) Observe(context.Context) *snapshot.Snapshot {
	snap := &snapshot.Snapshot{Cluster: "default", At: w.now.Add(interval), Topics: map[string]*snapshot.Topic{}}
	for name, t := range w.topics {
		seen := &snapshot.Topic{}
		for i, leader := range t.leaders {
			log := snapshot.Log{Leader: leader, Problem: w.problem(leader)}
			if w.answers(leader) {
				for k := range t.input {
					t.stamps[i] = append(t.stamps[i], w.now.Add(interval*time.Duration(k+1)/time.Duration(t.input)))
				}
				log.End = int64(len(t.stamps[i]))
				log.Stable = log.End
			}
			seen.Logs = append(seen.Logs, log)
		}
		snap.Topics[name] = seen
	}
	for _, name := range slices.Sorted(maps.Keys(w.groups)) {
		snap.Groups = append(snap.Groups, w.consume(name, w.groups[name]))
	}
	w.now = snap.At
	return snap
}

func (w *world) consume(name string, g *group) snapshot.Group {
	seen := snapshot.Group{Name: name, Kind: report.Classic, Problem: w.problem(g.coordinator)}
	if seen.Problem != nil {
		return seen
	}
	seen.State, seen.Joined = "Empty", true
	for i, host := range g.hosts {
		seen.State, seen.Subscribed = "Stable", g.topics
		seen.Members = append(seen.Members, snapshot.Member{ID: fmt.Sprint(name, i), ClientID: "app", Host: "/" + host})
	}
	for _, read := range g.topics {
		t, commits := w.topics[read], g.commits[read]
		for i, leader := range t.leaders {
			p, end := snapshot.Position{Topic: read, Partition: int32(i), Epoch: -1}, int64(len(t.stamps[i]))
			if len(g.hosts) > 0 {
				p.Owner = seen.Members[i%len(g.hosts)].ID
				if w.answers(leader) && (g.stuck == nil || !g.stuck(g.hosts[i%len(g.hosts)], i, leader)) {
					commits[i] = min(commits[i]+usualPace, end)
				}
			}
			if p.Committed = maybe.Of(commits[i]); commits[i] < end {
				p.Oldest = snapshot.Stamp{At: t.stamps[i][commits[i]], Method: report.Fetch, Error: maybe.Of(time.Duration(0))}
			}
			seen.Positions = append(seen.Positions, p)
		}
	}
	return seen
}

func (w *world) run(d time.Duration) {
	for range d / interval {
		w.last = w.monitor.Round(w.t.Context())
		for _, joined := range w.joins() {
			w.ever[joined] = true
		}
	}
}

// joins are those of the last round, as in "host/x: a b".
func (w *world) joins() (all []string) {
	for _, s := range w.last.Sharings() {
		if len(s.Members) != s.Count {
			w.t.Errorf("%s counts %d groups, and %d have it", s.ID, s.Count, len(s.Members))
		}
		id := s.ID
		if s.Over {
			id += " (over)"
		}
		all = append(all, id+": "+strings.Join(slices.Sorted(slices.Values(s.Groups)), " "))
	}
	return all
}

func (w *world) want(joins ...string) {
	w.t.Helper()
	if got := w.joins(); !slices.Equal(got, joins) {
		w.t.Fatalf("joined %q, want %q; the groups are %q", got, joins, w.verdicts())
	}
}

// wantNoJoin checks that some groups are in trouble, and that no round has joined any.
func (w *world) wantNoJoin(troubled ...string) {
	w.t.Helper()
	for _, name := range troubled {
		if !slices.ContainsFunc(w.last.Groups, func(g report.Group) bool { return g.Name == name && len(g.Findings) > 0 }) {
			w.t.Errorf("%s is not in trouble: %q", name, w.verdicts())
		}
	}
	if len(w.ever) > 0 {
		w.t.Errorf("joined %v; the groups are %q", w.ever, w.verdicts())
	}
}

func (w *world) verdicts() (all []string) {
	for _, g := range w.last.Groups {
		verdict := []string{g.Name, string(g.Status)}
		for _, f := range g.Findings {
			verdict = append(verdict, string(f.Cause))
		}
		all = append(all, strings.Join(verdict, " "))
	}
	return all
}
