// Package monitor joins an observer, which reads a cluster, to an assessor,
// which judges what was read.
package monitor

import (
	"context"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/report"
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
}

// New returns a Monitor with no history. The caller still owns the observer.
func New(observer Observer, settings assess.Settings) *Monitor {
	return &Monitor{observer: observer, assessor: assess.New(settings)}
}

// SetSettings changes the settings between two rounds, and keeps the history.
func (m *Monitor) SetSettings(settings assess.Settings) { m.assessor.SetSettings(settings) }

// Round takes one look and judges it in the light of the earlier ones.
func (m *Monitor) Round(ctx context.Context) *report.Report {
	return m.assessor.Assess(m.observer.Observe(ctx))
}
