package headway

import (
	"time"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/consume/lifecycle"
)

// TenantStats is a tenant for whose records the others do not wait. See Config.Tenant.
type TenantStats struct {
	// Name is at most the first 128 bytes of what Config.Tenant gave.
	Name   string
	Reason TenantReason
	// Records counts its unfinished ones, in memory and left in the log, in so many Partitions.
	Records    int64
	Partitions int
	// Wait is the age of its oldest record in memory, and zero without one.
	Wait time.Duration
}

// TenantReason says why the others do not wait for a tenant. More may be added.
type TenantReason string

// The reasons.
const (
	// TenantDown means that its calls all fail, or hang.
	TenantDown TenantReason = "down"
	// TenantFlooding means that it has more records than its share of the workers can take, as also after an outage.
	TenantFlooding TenantReason = "flooding"
	// TenantBlocked means that its records wait for failing ones of its own.
	TenantBlocked TenantReason = "blocked"
)

var tenantReasons = map[lifecycle.Trouble]TenantReason{
	lifecycle.Down: TenantDown, lifecycle.Flooding: TenantFlooding, lifecycle.Blocked: TenantBlocked,
}

func tenantsOf(lanes []lifecycle.State) (tenants []TenantStats) {
	const most = 32
	apart := consume.TenantsApart(lanes)
	for _, a := range apart[:min(len(apart), most)] {
		t := TenantStats{Name: a.Name, Reason: tenantReasons[a.Trouble], Records: a.Records, Partitions: a.Lanes}
		if a.Published != 0 {
			t.Wait = max(0, time.Since(time.Unix(0, a.Published)))
		}
		tenants = append(tenants, t)
	}
	return tenants
}
