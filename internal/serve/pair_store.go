package serve

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/store"
)

// pairStore is the board's store. It passes each call to the present Store of the cluster's seat.
type pairStore struct{ pair *pair }

func (p pairStore) of(cluster saved.Cluster) *store.Store {
	if cluster == (saved.Cluster{}) {
		return p.pair.shared
	}
	if s := (*p.pair.seats.Load())[cluster.Name]; s != nil {
		return s.store.Load()
	}
	return p.pair.database.Empty()
}

func (p pairStore) seats() []*seat {
	seats := *p.pair.seats.Load()
	sorted := make([]*seat, 0, len(seats))
	for _, name := range slices.Sorted(maps.Keys(seats)) {
		sorted = append(sorted, seats[name])
	}
	return sorted
}

func (p pairStore) Load(c saved.Cluster, kind string) map[string][]byte { return p.of(c).Load(c, kind) }
func (p pairStore) Save(c saved.Cluster, changes ...saved.Change)       { p.of(c).Save(c, changes...) }
func (p pairStore) Add(c saved.Cluster, round history.Round)            { p.of(c).Add(c, round) }
func (p pairStore) Begins(c saved.Cluster, id report.ID) time.Time      { return p.of(c).Begins(c, id) }
func (p pairStore) SaveIncident(c saved.Cluster, d incident.Detail)     { p.of(c).SaveIncident(c, d) }

func (p pairStore) Read(c saved.Cluster, id report.ID, stretch history.Stretch) ([]history.Sample, []report.Event) {
	return p.of(c).Read(c, id, stretch)
}

// Flush covers the shared values. Each tenure flushes its own.
func (p pairStore) Flush() { p.pair.shared.Flush() }

func (p pairStore) Problem() string {
	if problem := p.pair.shared.Problem(); problem != "" {
		return problem
	}
	for _, s := range p.seats() {
		for _, problem := range []string{*s.problem.Load(), s.store.Load().Problem()} {
			if problem != "" {
				return problem
			}
		}
	}
	return ""
}

// Incidents leaves the order and the limit of the whole to the log.
func (p pairStore) Incidents(ctx context.Context, clusters []saved.Cluster, q incident.Query) (all []incident.Incident, err error) {
	for _, s := range p.seats() {
		own := slices.DeleteFunc(slices.Clone(clusters), func(c saved.Cluster) bool { return c.Name != s.name })
		if len(own) == 0 || (q.Cluster != "" && q.Cluster != s.name) {
			continue
		}
		found, err := s.store.Load().Incidents(ctx, own, q)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// Incident believes only the Store of the incident's cluster, whose memory may be ahead of the database.
func (p pairStore) Incident(ctx context.Context, id string) (d incident.Detail, found bool, err error) {
	for _, s := range p.seats() {
		if found && d.Cluster != s.name {
			continue
		}
		if d, found, err = s.store.Load().Incident(ctx, id); err != nil || (found && d.Cluster == s.name) {
			return d, found, err
		}
	}
	return d, found, nil
}
