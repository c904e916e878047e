package cli

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway/internal/monitor/filter"
	"github.com/headway/headway/internal/monitor/incident"
)

// Incidents lists as the incidents command does, within what the flags let be seen.
func (m *mcpCommand) Incidents(ctx context.Context, filters url.Values) (filter.List, string, error) {
	c := incidentsCommand{filters: map[string]*string{"cluster": new(m.chosenCluster())}}
	for name := range filters {
		c.filters[name] = new(filters.Get(name))
	}
	query, err := c.query(time.Now())
	if err != nil {
		return filter.List{}, "", forTool(err)
	}
	if group := query.Get("group"); group != "" {
		if _, err := m.target.Narrow([]string{group}, nil); err != nil {
			return filter.List{}, "", err // An empty list would say that all was well.
		}
	}
	source, err := m.openIncidents(ctx)
	if err != nil {
		return filter.List{}, "", forTool(err)
	}
	defer source.close()
	list, err := m.listVisible(ctx, source, query)
	return list, source.String(), forTool(err)
}

// listVisible reads further back while hidden incidents use up the limit, since a source knows nothing of the groups' filters.
func (m *mcpCommand) listVisible(ctx context.Context, source incidentSource, query url.Values) (filter.List, error) {
	const furthest = 10_000 // The most that a source lists.
	q, err := filter.Incidents(query, time.Now())
	if err != nil {
		return filter.List{}, err
	}
	for reach := q.Limit; ; reach = min(10*reach, furthest) {
		query.Set("limit", strconv.Itoa(reach))
		list, err := source.list(ctx, query)
		list.Incidents = slices.DeleteFunc(list.Incidents, m.hides)
		if len(list.Incidents) > q.Limit {
			list.Incidents, list.Truncated = list.Incidents[:q.Limit], true
		}
		if err != nil || !list.Truncated || len(list.Incidents) == q.Limit || reach >= furthest {
			return list, err
		}
	}
}

// Incident returns one with its evidence.
func (m *mcpCommand) Incident(ctx context.Context, id string) (incident.Detail, error) {
	source, err := m.openIncidents(ctx)
	if err != nil {
		return incident.Detail{}, forTool(err)
	}
	defer source.close()
	d, err := source.get(ctx, id)
	if err == nil && m.hides(d.Incident) {
		return incident.Detail{}, forTool(noSuchIncident(id, source))
	}
	return d, forTool(err)
}

func (m *mcpCommand) openIncidents(ctx context.Context) (incidentSource, error) {
	if m.target.Server != nil {
		return askedServer{m.target.Server}, nil
	}
	return (&incidentsCommand{app: m.app, flags: m.flags, store: m.store}).open(ctx)
}

// chosenCluster is empty without --cluster.
func (m *mcpCommand) chosenCluster() string {
	if !m.flags.Given("cluster") {
		return ""
	}
	return m.cluster().Name
}

func (m *mcpCommand) hides(in incident.Incident) bool {
	chosen := m.chosenCluster()
	return (chosen != "" && in.Cluster != chosen) || (in.Group != nil && !m.target.Wants(*in.Group))
}

// forTool words a command's error for a tool, whose arguments have the flags' names and which has no other place for the fix.
func forTool(err error) error {
	if err == nil {
		return nil
	}
	if problem, found := errors.AsType[problemError](err); found {
		return fmt.Errorf("%w. %s", err, problem.Fix)
	}
	return errors.New(strings.TrimPrefix(err.Error(), "--"))
}
