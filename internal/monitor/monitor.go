// Package monitor joins an observer, which reads a cluster, to an assessor,
// which judges what was read.
package monitor

import (
	"context"
	"errors"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/join"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// Observer takes one look at a cluster. Its failures are part of the snapshot.
type Observer interface {
	Observe(ctx context.Context) *snapshot.Snapshot
}

// ClosingObserver is one that holds connections.
type ClosingObserver interface {
	Observer
	Close()
}

// Source says what to observe.
type Source interface {
	Open() (ClosingObserver, error)
	// Equal reports whether an observer that was opened for one would do for the other.
	Equal(Source) bool
}

// Monitor watches one cluster. It keeps history between rounds, so rounds must not overlap.
type Monitor struct {
	observer Observer
	assessor *assess.Assessor
	joiner   join.Joiner
	// memory is nil unless what is learned is saved, and cluster is under which.
	memory  *Memory
	cluster saved.Cluster
}

// New returns a Monitor with no history. The caller still owns the observer.
func New(observer Observer, settings assess.Settings) *Monitor {
	return &Monitor{observer: observer, assessor: assess.New(settings)}
}

// SetSettings changes the settings between two rounds, and keeps the history.
func (m *Monitor) SetSettings(settings assess.Settings) { m.assessor.SetSettings(settings) }

// Round takes one look and judges it in the light of the earlier ones.
func (m *Monitor) Round(ctx context.Context) *report.Report {
	snap := m.observer.Observe(ctx)
	if m.memory == nil || errors.Is(ctx.Err(), context.Canceled) { // A look that was called off teaches nothing.
		return m.judge(snap)
	}
	if cluster := m.memory.Identify(snap); cluster != m.cluster && cluster.Identity != "" {
		m.cluster = cluster
		m.assessor.Recall(func(kind string) map[string][]byte { return m.memory.State.Load(cluster, kind) }, m.memory.Unreadable)
	}
	r := m.judge(snap)
	if changes := m.assessor.Changes(snap, r); len(changes) > 0 {
		m.memory.State.Save(m.cluster, changes...)
	}
	return r
}

func (m *Monitor) judge(snap *snapshot.Snapshot) *report.Report {
	r := m.assessor.Assess(snap)
	m.joiner.Join(snap, r)
	return r
}

// Memory is where a Monitor saves what it learns.
type Memory struct {
	State saved.State
	// Identify says under which cluster, or gives the zero value while that is not known.
	Identify func(*snapshot.Snapshot) saved.Cluster
	// Unreadable is told of each saved value that is ignored.
	Unreadable func(error)
}

// Remember has the rounds save what they learn, and go on from what was saved once the cluster is known.
func (m *Monitor) Remember(memory Memory) { m.memory = &memory }
