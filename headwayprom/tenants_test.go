package headwayprom

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway"
)

func TestTenantsOfAnyNameFailNoScrape(t *testing.T) {
	long := strings.Repeat("€", 50)[:128]
	stats := headway.Stats{KnownTenants: 40, RereadBytes: 900}
	for _, name := range []string{"acme", "\xff\n\"", `\xff`, long, long, "other"} {
		stats.Tenants = append(stats.Tenants,
			headway.TenantStats{Name: name, Reason: headway.TenantDown, Records: 7, Wait: time.Minute, Partitions: 3})
	}
	stats.Tenants[0].Wait = 0
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(newCollector(func() headway.Stats { return stats }, "", nil, tenantMetrics))
	families, err := registry.Gather()
	if err != nil || len(families) != len(tenantMetrics) {
		t.Fatalf("got %d metrics, %v", len(families), err)
	}
	sums := map[string]float64{
		"known_tenants": 40, "tenant_reread_bytes_total": 900,
		"tenant_waiting_records": 5 * 7, "tenant_oldest_record_age_seconds": 4 * 60, "tenant_partitions": 5 * 3,
	}
	for _, family := range families {
		var sum float64
		if family.GetName() == "tenant_oldest_record_age_seconds" && len(family.GetMetric()) != 4 {
			t.Error("a wait that is unknown has a series")
		}
		for _, m := range family.GetMetric() {
			sum += m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
		if want := sums[family.GetName()]; sum != want {
			t.Errorf("%s adds up to %v, want %v", family.GetName(), sum, want)
		}
	}
}
