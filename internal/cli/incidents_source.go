package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"time"

	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/filter"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/remote"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/store"
)

// incidentSource is a running serve, or its store. Its String says which.
type incidentSource interface {
	fmt.Stringer
	list(ctx context.Context, query url.Values) (filter.List, error)
	get(ctx context.Context, id string) (incident.Detail, error)
	now() time.Time
	// flag is how a suggested command names the source.
	flag() (name, value string)
	close()
}

// open lets a flag that is typed outrank the other's variable.
func (c *incidentsCommand) open(ctx context.Context) (incidentSource, error) {
	typed := func(flag string) bool { return c.flags.Origin(flag).Level == flagset.CommandLine }
	if c.server != "" && typed("server") && typed("store") {
		return nil, errors.New("--server and --store each say where the incidents are: drop one")
	}
	if c.server != "" && !typed("store") {
		server, err := remote.Parse(c.server)
		if err != nil {
			return nil, fmt.Errorf("%s %w", c.flags.Origin("server"), err)
		}
		return askedServer{server}, nil
	}

	place, err := store.Locate(c.store, c.Getenv)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.flags.Origin("store"), err)
	}
	file, err := store.OpenReadOnly(ctx, place)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("there is no store at " + place.String())
	}
	if err != nil {
		return nil, unfinishedError{problemError{
			Message: err.Error(), Fix: "Give --store what headway serve was given, or --server the address of one that is running.",
		}}
	}
	extent, err := file.Extent(ctx)
	if err != nil {
		file.Close()
		return nil, unfinishedError{err}
	}
	return localStore{file, place.String(), extent}, nil
}

func noSuchIncident(id string, source incidentSource) error {
	return unfinishedError{problemError{
		Message: fmt.Sprintf("there is no incident %q in %s", id, source),
		Fix:     "Give the ID that headway incidents lists. To list a group's incidents, use --group.",
	}}
}

type askedServer struct{ server *remote.Server }

func (s askedServer) String() string             { return "the server at " + s.server.String() }
func (s askedServer) now() time.Time             { return s.server.Now() }
func (s askedServer) flag() (name, value string) { return "server", s.server.Template() }
func (s askedServer) close()                     { s.server.Close() }

func (s askedServer) list(ctx context.Context, query url.Values) (filter.List, error) {
	list, err := s.server.Incidents(ctx, query)
	return list, s.explained(err)
}

func (s askedServer) get(ctx context.Context, id string) (incident.Detail, error) {
	d, err := s.server.Incident(ctx, id)
	if errors.Is(err, incident.ErrNotFound) {
		return d, noSuchIncident(id, s)
	}
	return d, s.explained(err)
}

func (s askedServer) explained(err error) error {
	if refused, found := errors.AsType[remote.FilterError](err); found {
		return fmt.Errorf("--%w", refused)
	}
	if err == nil {
		return nil
	}
	return unfinishedError{problemError(s.server.Unanswered(err).Problems[0])}
}

type localStore struct {
	file   *store.Store
	path   string
	extent store.Extent
}

func (s localStore) String() string             { return "the store at " + s.path }
func (s localStore) now() time.Time             { return time.Now() }
func (s localStore) flag() (name, value string) { return "store", s.path }
func (s localStore) close()                     { s.file.Close() }

// source is the file as a monitor would give it that watched all its clusters.
func (s localStore) source() filter.Source {
	log := new(incident.Log)
	log.KeepIn(s.file)
	log.Watch(func() []saved.Cluster { return s.extent.Clusters })
	return filter.Source{Log: log, Begins: func(from time.Time) time.Time {
		if s.extent.Begins.Before(from) {
			return time.Time{}
		}
		return s.extent.Begins
	}}
}

func (s localStore) list(ctx context.Context, query url.Values) (list filter.List, err error) {
	q, err := filter.Incidents(query, time.Now())
	if err != nil {
		return list, err
	}
	if q.Cluster != "" && !slices.ContainsFunc(s.extent.Clusters, func(c saved.Cluster) bool { return c.Name == q.Cluster }) {
		return list, errors.New("--cluster: the store has none of that name")
	}
	if q.Owner != "" { // The empty list for a misspelt one would be taken for calm.
		if past, err := s.file.Incidents(ctx, nil, incident.Query{Owner: q.Owner, Limit: 1}); err == nil && len(past) == 0 {
			return list, errors.New("--owner: no incident in the store has this owner")
		}
	}
	if list, err = s.source().List(ctx, q); err != nil {
		return list, unfinishedError{err}
	}
	if err := filter.Reaches(q.To, list.Begins); err != nil {
		return list, fmt.Errorf("--until: %w", err)
	}
	for i := range list.Incidents {
		if err := s.place(ctx, &list.Incidents[i]); err != nil {
			return list, unfinishedError{err}
		}
	}
	return list, nil
}

func (s localStore) get(ctx context.Context, id string) (incident.Detail, error) {
	source := s.source()
	d, err := source.Log.Get(ctx, id)
	if errors.Is(err, incident.ErrNotFound) {
		return d, noSuchIncident(id, s)
	} else if err != nil {
		return d, unfinishedError{err}
	}
	cluster, err := s.file.ClusterOf(ctx, d.ID)
	if err != nil {
		return d, unfinishedError{err}
	}
	source.History = func(group report.ID, from, to time.Time, mostPoints int) history.Series {
		return new(history.Store).Read(history.Query{
			ID: group, From: from, To: to, MostPoints: mostPoints, Archive: s.file, Cluster: cluster,
		})
	}
	if d, err = source.Get(ctx, d.ID); err == nil {
		err = s.place(ctx, &d.Incident)
	}
	if err != nil {
		return d, unfinishedError{err}
	}
	return d, nil
}

// place adds what goes without saying for a running monitor: which cluster of that name it is, and whether anything still watches.
func (s localStore) place(ctx context.Context, in *incident.Incident) error {
	const lately = 2 * time.Minute
	cluster, err := s.file.ClusterOf(ctx, in.ID)
	if err != nil {
		return err
	}
	hasNamesake := slices.ContainsFunc(s.extent.Clusters, func(c saved.Cluster) bool { return c.Name == cluster.Name && c != cluster })
	if in.ClusterID == "" && hasNamesake {
		in.ClusterID = cluster.Identity
	}
	if in.EndedAt != nil {
		return nil
	}
	seen := []time.Time{in.BeganAt, in.DetectedAt}
	if in.PeakAt != nil {
		seen = append(seen, *in.PeakAt)
	}
	if in.Group != nil {
		seen = append(seen, s.file.LastSeen(cluster, report.ID{Cluster: in.Cluster, Vhost: in.Vhost, Name: *in.Group}))
	}
	if last := slices.MaxFunc(seen, time.Time.Compare); time.Since(last) > lately {
		in.LastSeenAt = last
	}
	return nil
}
