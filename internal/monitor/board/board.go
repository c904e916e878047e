// Package board holds what the rounds have published, for everything that reads
// it. A reader never waits for a round, and never sees old figures as current.
package board

import (
	"slices"
	"sync"
	"time"

	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// StaleAfter is the age at which a Report stops counting.
func StaleAfter(interval time.Duration) time.Duration { return max(3*interval, 10*time.Second) }

// Watched is a cluster that rounds are taken of.
type Watched struct {
	Name     string
	Interval time.Duration
	// Address says where it is reached, and holds no secret.
	Address string
}

// Store is what outlives the process.
type Store interface {
	saved.State
	history.Archive
	// Problem says why things are kept only in memory, and is empty if they are not. It does not wait.
	Problem() string
}

// Board is safe for concurrent use. The zero Board watches nothing.
type Board struct {
	// Store may be nil. It is set before anything else is done.
	Store Store

	history history.Store
	gates   gates

	incidents incident.Log
	silences  silences

	mu sync.Mutex
	// clusters hold their reports as published, stale or not.
	clusters []Cluster
	ready    bool
	// view is nil when it must be rebuilt.
	view    *View
	changed chan struct{}
}

// Watch sets the clusters. Those that stay keep their reports and history.
func (b *Board) Watch(watched ...Watched) {
	b.mu.Lock()
	defer b.mu.Unlock()
	clusters, names := make([]Cluster, len(watched)), make([]string, len(watched))
	for i, w := range watched {
		if known := b.cluster(w.Name); known != nil {
			clusters[i] = *known
		}
		if clusters[i].Address != w.Address {
			clusters[i].early = nil
		}
		clusters[i].Watched, names[i] = w, w.Name
	}
	b.clusters = clusters
	b.history.Keep(names)
	b.change()
}

// Publish shows a watched cluster's round, which took some time. The Report must
// not be changed afterwards.
func (b *Board) Publish(cluster string, r *report.Report, took time.Duration) {
	was, watched := b.watched(cluster)
	if !watched {
		return
	}
	next := was
	b.identify(&next, r)
	if b.switchPast(&was, &next) {
		was.Report = nil
	}
	b.record(&next, r)
	next.Report, next.RoundTook = withLastWaits(was.Report, r), took
	b.gates.addTo(next.Report, cluster, time.Now())
	b.show(&next)
}

// switchPast takes up the past of the cluster that a name now leads to, and reports whether it led to another before.
func (b *Board) switchPast(was, next *Cluster) (replaced bool) {
	if was.remembered == next.remembered {
		return false
	}
	if replaced = was.remembered != (saved.Cluster{}); replaced {
		b.history.Forget(next.Name)
	}
	if b.Store != nil {
		b.history.Resume(b.Store, next.Saved)
	}
	return replaced
}

func (b *Board) show(next *Cluster) {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.cluster(next.Name)
	if c == nil {
		return
	}
	c.ID, c.Saved, c.identified = next.ID, next.Saved, next.identified
	c.Report, c.RoundTook, c.early = next.Report, next.RoundTook, nil
	c.Rounds++
	if incomplete(c.Report) {
		c.IncompleteRounds++
	}
	b.ready = b.ready || !slices.ContainsFunc(b.clusters, func(c Cluster) bool { return c.Rounds == 0 })
	b.change()
}

// View returns how things stand now.
func (b *Board) View() *View {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	for i := range b.clusters {
		c := &b.clusters[i]
		b.dropStaleEarly(c, now)
		if stale := c.Rounds > 0 && now.Sub(c.Report.ObservedAt) > StaleAfter(c.Interval); stale != c.Stale {
			c.Stale, b.view = stale, nil
		}
	}
	b.readSilences(now)
	var problem string
	if b.Store != nil {
		problem = b.Store.Problem()
	}
	if b.view == nil || b.view.StoreProblem != problem {
		b.view = newView(slices.Clone(b.clusters), b.ready, b.silences.set)
		b.view.StoreProblem = problem
		b.view.addEarly()
	}
	return b.view
}

// Changed is closed by the next Publish or Watch. Going stale closes nothing.
func (b *Board) Changed() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

func (b *Board) change() {
	if b.changed != nil {
		close(b.changed)
	}
	b.view, b.changed = nil, nil
}

// watched returns a copy of a cluster as it was published.
func (b *Board) watched(name string) (Cluster, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.cluster(name); c != nil {
		return *c, true
	}
	return Cluster{}, false
}

func (b *Board) cluster(name string) *Cluster {
	if i := slices.IndexFunc(b.clusters, func(c Cluster) bool { return c.Name == name }); i >= 0 {
		return &b.clusters[i]
	}
	return nil
}

func incomplete(r *report.Report) bool {
	for i := range r.Groups {
		if len(r.Groups[i].Problems) > 0 {
			return true
		}
	}
	return len(r.Problems) > 0
}
