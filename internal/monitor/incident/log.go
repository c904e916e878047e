package incident

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// mostEnded is how many incidents that are over stay here. An Archive has the rest, also while its file fails.
const mostEnded = 100

// ErrNotFound means that no watched cluster has an incident with the ID.
var ErrNotFound = errors.New("there is no such incident")

// Archive keeps incidents across restarts. One that a monitor writes reports its own failures, and returns none.
type Archive interface {
	// SaveIncident adds or replaces one, and does not wait.
	SaveIncident(saved.Cluster, Detail)
	Incidents(ctx context.Context, clusters []saved.Cluster, q Query) ([]Incident, error)
	Incident(ctx context.Context, id string) (d Detail, found bool, err error)
}

// Log has the latest incidents in memory, and all of them in its Archive, if it has one that works.
// It is safe for concurrent use. The zero Log lists no cluster.
type Log struct {
	mu      sync.Mutex
	archive Archive
	watched func() []saved.Cluster
	recent  map[string]entry
	// ended are IDs, in the order in which they ended.
	ended []string
}

type entry struct {
	identity string
	Detail
}

// Watch says which clusters are listed. A name may come with several identities.
func (l *Log) Watch(clusters func() []saved.Cluster) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watched = clusters
}

// KeepIn sets the Archive.
func (l *Log) KeepIn(archive Archive) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.archive = archive
}

// Put adds or replaces an incident, which must not be changed afterwards.
func (l *Log) Put(cluster saved.Cluster, d Detail) {
	l.Show(cluster, d)
	l.mu.Lock()
	archive := l.archive
	l.mu.Unlock()
	if archive != nil && cluster.Identity != "" {
		archive.SaveIncident(cluster, d)
	}
}

// Show is Put for a change that is not worth a write.
func (l *Log) Show(cluster saved.Cluster, d Detail) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recent == nil {
		l.recent = map[string]entry{}
	}
	if d.EndedAt != nil && l.recent[d.ID].EndedAt == nil {
		l.ended = append(l.ended, d.ID)
	}
	l.recent[d.ID] = entry{cluster.Identity, d}
	if len(l.ended) > mostEnded {
		delete(l.recent, l.ended[0])
		l.ended = l.ended[1:]
	}
}

// Forget leaves a cluster's incidents to the Archive, for when another copy of the server has come to write them.
func (l *Log) Forget(cluster string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.recent, func(_ string, e entry) bool { return e.Cluster == cluster })
	l.ended = slices.DeleteFunc(l.ended, func(id string) bool { return l.recent[id].ID == "" })
}

// sources must be called without the lock, since the clusters are behind another.
func (l *Log) sources() (Archive, []saved.Cluster) {
	l.mu.Lock()
	archive, watched := l.archive, l.watched
	l.mu.Unlock()
	if watched == nil {
		return nil, nil
	}
	return archive, watched()
}

func (e *entry) among(clusters []saved.Cluster) bool {
	return slices.ContainsFunc(clusters, func(c saved.Cluster) bool {
		return c.Name == e.Cluster && (c.Identity == e.identity || e.identity == "")
	})
}

// List returns the incidents of the watched clusters that a query picks, newest first.
func (l *Log) List(ctx context.Context, q Query) ([]Incident, error) {
	archive, clusters := l.sources()
	var archived []Incident
	if archive != nil {
		var err error
		if archived, err = archive.Incidents(ctx, clusters, q); err != nil {
			return nil, err
		}
	}
	list := []Incident{}
	l.mu.Lock()
	for i := range archived {
		if _, newer := l.recent[archived[i].ID]; !newer {
			list = append(list, archived[i])
		}
	}
	for _, e := range l.recent {
		if e.among(clusters) && q.allows(&e.Incident) {
			list = append(list, e.Incident)
		}
	}
	l.mu.Unlock()
	slices.SortFunc(list, func(a, b Incident) int { return cmp.Or(b.BeganAt.Compare(a.BeganAt), cmp.Compare(b.ID, a.ID)) })
	if q.Limit > 0 && len(list) > q.Limit {
		list = list[:q.Limit]
	}
	return list, nil
}

// Get returns an incident by its ID. Given the id of a webhook's message, it returns that subject's newest.
func (l *Log) Get(ctx context.Context, id string) (Detail, error) {
	if d, err := l.exactly(ctx, id); !errors.Is(err, ErrNotFound) || id == "" || strings.Contains(id, "-") {
		return d, err
	}
	list, err := l.List(ctx, Query{})
	if err != nil {
		return Detail{}, err
	}
	for i := range list {
		if strings.HasPrefix(list[i].ID, id+"-") {
			return l.exactly(ctx, list[i].ID)
		}
	}
	return Detail{}, ErrNotFound
}

func (l *Log) exactly(ctx context.Context, id string) (Detail, error) {
	archive, clusters := l.sources()
	l.mu.Lock()
	e, found := l.recent[id]
	l.mu.Unlock()
	switch {
	case found && e.among(clusters):
		return e.Detail, nil
	case found || archive == nil:
		return Detail{}, ErrNotFound
	}
	d, found, err := archive.Incident(ctx, id)
	if !found {
		return Detail{}, cmp.Or(err, ErrNotFound)
	}
	// Only a list tells whether it is of a watched cluster, or of another with that name.
	atOnset, err := archive.Incidents(ctx, clusters, Query{From: d.BeganAt, To: d.BeganAt, Cluster: d.Cluster, Cause: d.Cause})
	if !slices.ContainsFunc(atOnset, func(in Incident) bool { return in.ID == id }) {
		return Detail{}, cmp.Or(err, ErrNotFound)
	}
	return d, nil
}

// CloseLost ends some of a cluster's open incidents in the Archive, at the last that is known of them.
func (l *Log) CloseLost(ctx context.Context, cluster saved.Cluster, lost func(*Incident) bool) {
	archive, _ := l.sources()
	if archive == nil {
		return
	}
	open, _ := archive.Incidents(ctx, []saved.Cluster{cluster}, Query{OnlyOpen: true}) // Failing that, the next run will.
	for i := range open {
		if !lost(&open[i]) {
			continue
		}
		d, found, _ := archive.Incident(ctx, open[i].ID)
		if !found || d.EndedAt != nil {
			continue
		}
		end := latest(d.DetectedAt, *cmp.Or(d.PeakAt, &d.DetectedAt))
		for _, e := range d.Timeline {
			end = latest(end, e.At)
		}
		d.EndedAt, d.Outcome = &end, "The monitor lost track of it, so it may have lasted longer"
		d.Timeline = append(d.Timeline, report.Event{At: end, Kind: Ended, Message: d.Outcome})
		l.Put(cluster, d)
	}
}
