// Package serve is the shell of a monitor that is left running: rounds in the
// background, and the routes that show what they publish.
package serve

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// Cluster says how to watch one cluster.
type Cluster struct {
	Name     string
	Interval time.Duration
	// Address says where it is reached, and holds no secret.
	Address  string
	Settings assess.Settings
	// While Source stays equal, the connections are kept, and so is all that has been learned.
	Source monitor.Source
	// AfterRound, if set, is given each report that was made with these Settings.
	AfterRound func(*report.Report)
}

// Rounds watches clusters, each at its own pace. Its methods must not be called concurrently.
type Rounds struct {
	board    *board.Board
	log      *slog.Logger
	watchers map[string]*watcher
	// expectingState, if set, reports whether the store has yet to read what was saved.
	expectingState func() bool
}

// NewRounds returns Rounds that watch nothing yet.
func NewRounds(b *board.Board, log *slog.Logger) *Rounds { return &Rounds{board: b, log: log} }

// Apply changes what is watched, until ctx ends. After an error nothing has changed.
func (r *Rounds) Apply(ctx context.Context, clusters []Cluster) error {
	next := map[string]*watcher{}
	var fresh []*watcher
	for _, c := range clusters {
		w := r.watchers[c.Name]
		if w == nil || !w.cluster.Load().Source.Equal(c.Source) {
			var err error
			if w, err = newWatcher(c, r.board, r.log); err != nil {
				for _, opened := range fresh {
					opened.observer.Close()
				}
				return err
			}
			w.expectingState = r.expectingState
			fresh = append(fresh, w)
		}
		next[c.Name] = w
	}

	for name, w := range r.watchers {
		if next[name] != w {
			w.close()
		}
	}
	r.board.Watch(watchedOf(clusters)...)
	r.watchers = next
	for _, c := range clusters {
		next[c.Name].set(c)
	}
	for _, w := range fresh {
		w.start(ctx)
	}
	return nil
}

func watchedOf(clusters []Cluster) []board.Watched {
	watched := make([]board.Watched, len(clusters))
	for i, c := range clusters {
		watched[i] = board.Watched{Name: c.Name, Interval: c.Interval, Address: c.Address}
	}
	return watched
}

// Close ends the rounds and drops their connections.
func (r *Rounds) Close() {
	for _, w := range r.watchers {
		w.close()
	}
	r.watchers = nil
}

// watcher takes one cluster's rounds.
type watcher struct {
	observer monitor.ClosingObserver
	board    *board.Board
	log      *slog.Logger
	cluster  atomic.Pointer[Cluster]
	changed  chan struct{}
	stop     context.CancelFunc
	done     chan struct{}
	// logged are the problems of the last round.
	logged []report.Problem
	// expectingState is that of the Rounds.
	expectingState func() bool
}

func newWatcher(c Cluster, b *board.Board, log *slog.Logger) (*watcher, error) {
	observer, err := c.Source.Open()
	if err != nil {
		return nil, fmt.Errorf("cluster %s: %w", c.Name, err)
	}
	return &watcher{
		observer: observer, board: b, log: log.With("cluster", c.Name), changed: make(chan struct{}, 1), done: make(chan struct{}),
	}, nil
}

func (w *watcher) set(c Cluster) {
	w.cluster.Store(&c)
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

func (w *watcher) start(ctx context.Context) {
	ctx, w.stop = context.WithCancel(ctx)
	go w.run(ctx)
}

func (w *watcher) close() {
	w.stop()
	<-w.done
	w.observer.Close()
}

func (w *watcher) run(ctx context.Context) {
	defer close(w.done)
	m, id := NewMonitor(w.observer), ""
	memory := w.remember(m)
	for ctx.Err() == nil {
		began := time.Now()
		c := w.cluster.Load()
		m.SetSettings(c.Settings)
		// Ends in time to replace the last report before that goes stale.
		round, cancel := context.WithTimeout(ctx, board.StaleAfter(c.Interval)-c.Interval*5/4)
		r := m.Round(w.withEarly(round, c))
		cancel()
		if ctx.Err() != nil {
			return // A round that was cut short would blame the cluster for it.
		}
		if id != "" && r.ClusterID != "" && r.ClusterID != id && w.reopen(c) {
			m, id = NewMonitor(w.observer), ""
			memory = w.remember(m)
			continue
		}
		id = cmp.Or(r.ClusterID, id)
		memory.restoreWaits(r)
		w.board.Publish(c.Name, r, time.Since(began))
		memory.saveWaits()
		w.logProblems(r)
		if c.AfterRound != nil {
			c.AfterRound(r)
		}
		w.awaitNextRound(ctx, began)
	}
}

// withEarly has the first round show its offsets at once, since dating them can take seconds. A later one leaves the last
// round in place, which says more.
func (w *watcher) withEarly(ctx context.Context, c *Cluster) context.Context {
	if !w.board.AwaitsRound(c.Name) {
		return ctx
	}
	return snapshot.WithEarly(ctx, func(snap *snapshot.Snapshot) { w.board.PublishEarly(c.Name, assess.Early(snap, c.Settings)) })
}

// reopen is for an address that has come to lead to another cluster, which must not be judged by the groups and offsets of the last.
func (w *watcher) reopen(c *Cluster) bool {
	observer, err := c.Source.Open()
	if err != nil {
		w.log.Error("the address now leads to another cluster, and could not be opened anew", "error", err)
		return false
	}
	w.log.Warn("the address now leads to another cluster, whose past is kept apart")
	w.observer.Close()
	w.observer = observer
	return true
}

// awaitNextRound goes by an interval that may change meanwhile.
func (w *watcher) awaitNextRound(ctx context.Context, lastBegan time.Time) {
	for {
		select {
		case <-w.changed:
		case <-ctx.Done():
			return
		case <-time.After(time.Until(lastBegan.Add(w.cluster.Load().Interval))):
			return
		}
	}
}

// logProblems logs each problem when it begins, and a few at most.
func (w *watcher) logProblems(r *report.Report) {
	const most = 10
	problems := slices.Clone(r.Problems[:min(len(r.Problems), most)])
	for i := range r.Groups {
		for _, problem := range r.Groups[i].Problems {
			if len(problems) < most && !slices.Contains(problems, problem) {
				problems = append(problems, problem)
			}
		}
	}
	for _, problem := range problems {
		if !slices.Contains(w.logged, problem) {
			w.log.Warn("something cannot be measured", "problem", problem.Message, "fix", problem.Fix)
		}
	}
	if len(problems) == 0 && len(w.logged) > 0 {
		w.log.Info("everything can be measured again")
	}
	w.logged = problems
}
