package alert

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// metrics name a receiver by its kind and place in the configuration, as its URL is a secret.
type metrics struct {
	open                          *prometheus.GaugeVec
	deliveries, failures, dropped *prometheus.CounterVec

	mu sync.Mutex
	// opened are the counts of each share, by its cluster.
	opened map[string]map[*rule]float64
}

func newMetrics() *metrics {
	counter := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"receiver"})
	}
	m := &metrics{
		open: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "headway_alerts_open", Help: "Alerts that are open."},
			[]string{"alert", "severity"}),
		deliveries: counter("headway_alert_deliveries_total", "Requests with alerts that a receiver accepted."),
		failures:   counter("headway_alert_delivery_failures_total", "Requests with alerts that failed or were refused."),
		dropped: counter("headway_alerts_dropped_total",
			"Openings and closings that were given up, because they were refused or too many waited."),
	}
	m.opened = map[string]map[*rule]float64{}
	m.countOpen("", nil)
	return m
}

func (m *metrics) countOpen(cluster string, open []alert) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.opened[cluster] = map[*rule]float64{}
	for i := range open {
		m.opened[cluster][open[i].rule]++
	}
	counts := map[*rule]float64{}
	for _, ofShare := range m.opened {
		for r, count := range ofShare {
			counts[r] += count
		}
	}
	for _, r := range allRules {
		if r == blockedRule && counts[r] == 0 { // A monitor of Kafka alone has no use for its series.
			m.open.DeleteLabelValues(r.name, string(r.severity))
			continue
		}
		m.open.WithLabelValues(r.name, string(r.severity)).Set(counts[r])
	}
}

// expect starts a receiver's series at zero, so that its first failure shows as an increase.
func (m *metrics) expect(receiver string) {
	for _, counter := range []*prometheus.CounterVec{m.deliveries, m.failures, m.dropped} {
		counter.WithLabelValues(receiver)
	}
}

func (m *metrics) all() []prometheus.Collector {
	return []prometheus.Collector{m.open, m.deliveries, m.failures, m.dropped}
}

// Describe implements [prometheus.Collector].
func (m *metrics) Describe(to chan<- *prometheus.Desc) {
	for _, c := range m.all() {
		c.Describe(to)
	}
}

// Collect implements [prometheus.Collector].
func (m *metrics) Collect(to chan<- prometheus.Metric) {
	for _, c := range m.all() {
		c.Collect(to)
	}
}
