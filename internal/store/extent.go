package store

import (
	"context"
	"time"

	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// Extent is what a file knows of.
type Extent struct {
	Clusters []saved.Cluster
	// Begins is the oldest moment of any group's history, or zero if there is none.
	Begins time.Time
}

// Extent stands in for what a running monitor knows of itself.
func (s *Store) Extent(ctx context.Context) (Extent, error) {
	return read(ctx, s, func(ctx context.Context, f *tables) (Extent, error) {
		e := Extent{Clusters: []saved.Cluster{}}
		var c saved.Cluster
		var first int64
		err := transact(ctx, f.reads, func(t *transaction) {
			t.each("SELECT cluster, identity FROM series UNION SELECT cluster, identity FROM incidents", nil, []any{&c.Name, &c.Identity},
				func() error { e.Clusters = append(e.Clusters, c); return nil })
			t.each("SELECT first_at FROM series ORDER BY first_at LIMIT 1", nil, []any{&first},
				func() error { e.Begins = time.UnixMilli(first).UTC(); return nil })
		})
		return e, err
	})
}

// LastSeen is the time of a group's last round in the file, or zero.
func (s *Store) LastSeen(cluster saved.Cluster, id report.ID) time.Time {
	f := s.readable()
	if f == nil {
		return time.Time{}
	}
	found, known := f.catalog.get(keyOf(cluster, id))
	if !known {
		return time.Time{}
	}
	last := max(found.first, found.last)
	if newer, _ := s.Read(cluster, id, history.Stretch{From: time.UnixMilli(last), To: time.Now()}); len(newer) > 0 {
		last = max(last, newer[len(newer)-1].At)
	}
	return time.UnixMilli(last).UTC()
}
