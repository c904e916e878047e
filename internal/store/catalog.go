package store

import (
	"sync"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// catalog is the table of series, in memory. Only the writer changes it.
type catalog struct {
	mu     sync.RWMutex
	series map[seriesKey]series
	lastID int64
}

type seriesKey struct {
	cluster     saved.Cluster
	vhost, name string
}

func keyOf(cluster saved.Cluster, id report.ID) seriesKey {
	return seriesKey{cluster, id.Vhost, id.Name}
}

// series is one group's history.
type series struct {
	id          int64
	first, last int64
	// journaled is how many of its rounds wait in the journal, and journalFrom the time of the first.
	journaled   int
	journalFrom int64
}

func (c *catalog) get(key seriesKey) (series, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	found, known := c.series[key]
	return found, known
}

func (c *catalog) set(key seriesKey, s series) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.series[key] = s
}

// load does not read the journal, so if that has rounds, any series may have some there.
func (c *catalog) load(t *transaction, own scope) {
	var key seriesKey
	var s series
	all := map[seriesKey]series{}
	ids := []any{own.firstID, own.lastID}
	c.lastID = max(c.lastID, own.firstID)
	t.row("SELECT count(*), coalesce(min(at), 0) FROM journal WHERE position BETWEEN $1 AND $2", ids, &s.journaled, &s.journalFrom)
	t.each("SELECT id, cluster, identity, vhost, name, first_at, last_at FROM series WHERE id BETWEEN $1 AND $2", ids,
		[]any{&s.id, &key.cluster.Name, &key.cluster.Identity, &key.vhost, &key.name, &s.first, &s.last},
		func() error { all[key], c.lastID = s, max(c.lastID, s.id); return nil })
	if t.err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.series = all
	}
}
