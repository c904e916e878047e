package relay

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/offsets"
)

// A tenant is the hash of a name, so that what is remembered of one has a fixed size.
type tenant uint64

const (
	// noTenant stands for the records that have none, whose failures speak of the whole service.
	noTenant tenant = iota
	// mixed stands for a batch of several tenants.
	mixed
)

func tenantFrom(field Field, log *slog.Logger) func(*headway.Record) string {
	warning := &rate.Sometimes{Interval: fieldWarningInterval}
	return func(r *headway.Record) string {
		name := field.Text(r)
		if name == "" && r.Value != nil { // A tombstone is expected to lack it.
			warning.Do(func() {
				log.Warn("a record lacks the --tenant field, so it belongs to no tenant; is the field misspelt?",
					"topic", r.Topic, "partition", r.Partition, "offset", r.Offset)
			})
		}
		return name
	}
}

// tenantOf is mixed unless all the records have the same tenant.
func (r *Relay) tenantOf(records ...*headway.Record) tenant {
	if r.tenant == nil {
		return noTenant
	}
	name := r.tenant(records[0])
	for _, record := range records[1:] {
		if r.tenant(record) != name {
			return mixed
		}
	}
	if name == "" {
		return noTenant
	}
	return tenant(offsets.TenantID(name))
}

// witnesses tell a trouble of the service from that of one tenant.
type witnesses struct {
	first   atomic.Uint64
	several atomic.Bool
}

func (w *witnesses) add(who tenant) {
	if who == noTenant || who == mixed || (!w.first.CompareAndSwap(uint64(noTenant), uint64(who)) && w.first.Load() != uint64(who)) {
		w.several.Store(true)
	}
}

func (w *witnesses) clear() {
	if w.first.Load() != uint64(noTenant) {
		w.first.Store(uint64(noTenant))
	}
	set(&w.several, false)
}

// tenantList is the body of GET /api/v1/tenants. Its JSON form is a public contract.
type tenantList struct {
	Known   int             `json:"known"`
	Waiting []waitingTenant `json:"waiting"`
}

type waitingTenant struct {
	Name        string               `json:"name"`
	Reason      headway.TenantReason `json:"reason"`
	Records     int64                `json:"records"`
	WaitSeconds maybe.Value[float64] `json:"wait_seconds"`
	Partitions  int                  `json:"partitions"`
}

func (rs *routes) tenants(w http.ResponseWriter, _ *http.Request) {
	stats, err := rs.liveness.look()
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	list := tenantList{Known: stats.KnownTenants, Waiting: []waitingTenant{}}
	for _, t := range stats.Tenants {
		waiting := waitingTenant{Name: names.Escape(t.Name), Reason: t.Reason, Records: t.Records, Partitions: t.Partitions}
		if t.Wait > 0 {
			waiting.WaitSeconds = maybe.Of(t.Wait.Seconds())
		}
		list.Waiting = append(list.Waiting, waiting)
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(list)
}
