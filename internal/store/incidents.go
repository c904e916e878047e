package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/saved"
)

// mostEnded is how many incidents that have ended stay in memory, for when there is no file.
const mostEnded = 2000

// keptIncident is never changed, but for written, which the Store's lock covers.
type keptIncident struct {
	cluster saved.Cluster
	incident.Incident
	summary, detail []byte
	written         bool
}

// SaveIncident adds an incident, or replaces the one with its ID. It keeps its order with Save, and does not wait.
func (s *Store) SaveIncident(cluster saved.Cluster, detail incident.Detail) {
	kept := &keptIncident{cluster: cluster}
	var err error
	if kept.detail, err = json.Marshal(detail); err == nil {
		kept.summary, err = json.Marshal(detail.Incident)
	}
	if err == nil {
		err = json.Unmarshal(kept.summary, &kept.Incident) // A copy, since the caller may change what it points to.
	}
	if err != nil {
		s.log.Error("an incident could not be stored", "id", detail.ID, "error", err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.incidents[detail.ID] = kept
	if detail.EndedAt != nil && len(s.incidents) > mostEnded {
		s.forgetIncidents()
	}
	s.wakeWriter()
}

// forgetIncidents drops those that ended first. One that the file lacks waits for the writer, if that is at work.
func (s *Store) forgetIncidents() {
	ended := slices.DeleteFunc(slices.Collect(maps.Values(s.incidents)), func(k *keptIncident) bool {
		return k.EndedAt == nil || (s.writing && !k.written)
	})
	if len(ended) <= mostEnded+mostEnded/10 {
		return
	}
	slices.SortFunc(ended, func(a, b *keptIncident) int { return b.EndedAt.Compare(*a.EndedAt) })
	for _, k := range ended[mostEnded:] {
		delete(s.incidents, k.ID)
	}
}

// Incident returns one incident, of whichever cluster.
func (s *Store) Incident(ctx context.Context, id string) (detail incident.Detail, found bool, err error) {
	s.mu.Lock()
	kept := s.incidents[id]
	s.mu.Unlock()
	if kept != nil {
		return detail, true, json.Unmarshal(kept.detail, &detail)
	}
	stored, err := read(ctx, s, func(ctx context.Context, f *tables) (stored *incident.Detail, err error) {
		var text []byte
		err = transact(ctx, f.reads, func(t *transaction) {
			t.each("SELECT detail FROM incidents WHERE id = $1", []any{id}, []any{&text}, func() error { return decodeJSON(text, &stored) })
		})
		return stored, err
	})
	if err != nil || stored == nil {
		return detail, false, err
	}
	return *stored, true, nil
}

// ClusterOf returns the cluster under which the file has an incident, and with it its group's history.
func (s *Store) ClusterOf(ctx context.Context, id string) (saved.Cluster, error) {
	return read(ctx, s, func(ctx context.Context, f *tables) (c saved.Cluster, err error) {
		err = transact(ctx, f.reads, func(t *transaction) {
			t.row("SELECT cluster, identity FROM incidents WHERE id = $1", []any{id}, &c.Name, &c.Identity)
		})
		return c, err
	})
}

// Incidents returns those of some clusters that a query picks, newest first. Nil clusters allows all.
func (s *Store) Incidents(ctx context.Context, clusters []saved.Cluster, q incident.Query) ([]incident.Incident, error) {
	found := []incident.Incident{}
	if clusters != nil && len(clusters) == 0 {
		return found, nil
	}
	s.mu.Lock()
	inMemory := maps.Clone(s.incidents)
	s.mu.Unlock()
	for _, kept := range inMemory {
		if (clusters == nil || slices.Contains(clusters, kept.cluster)) && picks(q, &kept.Incident) {
			found = append(found, kept.Incident)
		}
	}
	stored, err := read(ctx, s, func(ctx context.Context, f *tables) (stored []incident.Incident, err error) {
		query, args := selectIncidents(clusters, q, len(inMemory))
		var id string
		var text []byte
		err = transact(ctx, f.reads, func(t *transaction) {
			t.each(query, args, []any{&id, &text}, func() error {
				if inMemory[id] != nil {
					return nil
				}
				stored = append(stored, incident.Incident{})
				return decodeJSON(text, &stored[len(stored)-1])
			})
		})
		return stored, err
	})
	if err != nil {
		return nil, err
	}
	found = append(found, stored...)
	slices.SortFunc(found, func(a, b incident.Incident) int {
		return cmp.Or(cmp.Compare(b.BeganAt.UnixMilli(), a.BeganAt.UnixMilli()), cmp.Compare(a.ID, b.ID))
	})
	if q.Limit > 0 {
		found = found[:min(len(found), q.Limit)]
	}
	return found, nil
}

func decodeJSON(text []byte, value any) error {
	if json.Unmarshal(text, value) != nil {
		return errDamaged
	}
	return nil
}

func groupOf(i *incident.Incident) string {
	if i.Group == nil {
		return ""
	}
	return *i.Group
}

// picks is selectIncidents for what is in memory.
func picks(q incident.Query, i *incident.Incident) bool {
	allows := func(wanted, value string) bool { return wanted == "" || wanted == value }
	open := i.EndedAt == nil
	return allows(q.Cluster, i.Cluster) && allows(q.Vhost, i.Vhost) && allows(q.Group, groupOf(i)) && allows(q.Owner, i.Owner) &&
		allows(string(q.Cause), string(i.Cause)) && allows(q.Severity, i.Severity) && (!q.OnlyOpen || open) && (!q.OnlyEnded || !open) &&
		(q.From.IsZero() || open || i.EndedAt.UnixMilli() >= q.From.UnixMilli()) &&
		(q.To.IsZero() || i.BeganAt.UnixMilli() <= q.To.UnixMilli())
}

// selectIncidents asks for spare rows beyond the limit, since memory may have newer versions of some.
func selectIncidents(clusters []saved.Cluster, q incident.Query, spare int) (query string, args []any) {
	query = "SELECT id, summary FROM incidents WHERE true"
	arg := func(value any) string {
		args = append(args, value)
		return fmt.Sprintf("$%d", len(args))
	}
	if clusters != nil {
		var either []string
		for _, c := range clusters {
			either = append(either, "(cluster = "+arg(c.Name)+" AND identity = "+arg(c.Identity)+")")
		}
		query += " AND (" + strings.Join(either, " OR ") + ")"
	}
	for _, equal := range [][2]string{
		{"cluster", q.Cluster}, {"vhost", q.Vhost}, {"name", q.Group}, {"cause", string(q.Cause)}, {"severity", q.Severity},
		{"summary ->> 'owner'", q.Owner},
	} {
		if equal[1] != "" {
			query += " AND " + equal[0] + " = " + arg(equal[1])
		}
	}
	if q.OnlyOpen {
		query += " AND ended_at IS NULL"
	}
	if q.OnlyEnded {
		query += " AND ended_at IS NOT NULL"
	}
	if !q.From.IsZero() {
		query += " AND (ended_at IS NULL OR ended_at >= " + arg(q.From.UnixMilli()) + ")"
	}
	if !q.To.IsZero() {
		query += " AND began_at <= " + arg(q.To.UnixMilli())
	}
	query += " ORDER BY began_at DESC, id"
	if q.Limit > 0 {
		query += " LIMIT " + arg(int64(q.Limit)+int64(spare))
	}
	return query, args
}

func writeIncidents(t *transaction, incidents []*keptIncident) {
	for _, k := range incidents {
		t.exec(`INSERT INTO incidents (id, cluster, identity, vhost, name, cause, severity, began_at, ended_at, summary, detail)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
			ON CONFLICT (id) DO UPDATE SET cluster = $2, identity = $3, vhost = $4, name = $5, cause = $6, severity = $7,
				began_at = $8, ended_at = $9, summary = $10, detail = $11`,
			k.ID, cmp.Or(k.cluster.Name, k.Cluster), k.cluster.Identity, k.Vhost, groupOf(&k.Incident), string(k.Cause), k.Severity,
			k.BeganAt.UnixMilli(), millisOrNull(k.EndedAt), string(k.summary), string(k.detail))
	}
}

func millisOrNull(at *time.Time) any {
	if at == nil {
		return nil
	}
	return at.UnixMilli()
}
