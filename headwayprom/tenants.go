package headwayprom

import "github.com/headway/headway"

var byTenant = []string{"tenant", "reason"}

// tenantMetrics have series only for the few tenants that Stats names.
var tenantMetrics = []metric[headway.Stats]{
	{"known_tenants", "Tenants that the consumer keeps track of.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(s.KnownTenants)) }},
	{"tenant_reread_bytes_total", "Bytes fetched again, for tenants that catch up and to prove a commit's note.", nil,
		func(s *headway.Stats, out series) { out.counter(s.RereadBytes) }},
	{"tenant_waiting_records", "Unfinished records of a tenant that waits apart from the others.", byTenant,
		eachTenant(func(t headway.TenantStats) float64 { return float64(t.Records) })},
	{"tenant_oldest_record_age_seconds", "Age of such a tenant's oldest buffered record. Absent without one.", byTenant,
		eachTenant(func(t headway.TenantStats) float64 { return t.Wait.Seconds() })},
	{"tenant_partitions", "Partitions in which such a tenant waits.", byTenant,
		eachTenant(func(t headway.TenantStats) float64 { return float64(t.Partitions) })},
}

func eachTenant(figure func(headway.TenantStats) float64) func(*headway.Stats, series) {
	return func(s *headway.Stats, out series) {
		seen := map[string]bool{} // Long names are cut, and two series with the same labels would fail the whole scrape.
		for _, t := range s.Tenants {
			if value := figure(t); value > 0 && !seen[t.Name] { // A wait of 0 is unknown.
				seen[t.Name] = true
				out.gauge(value, t.Name, string(t.Reason))
			}
		}
	}
}
