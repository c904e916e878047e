// Package headwayprom offers a consumer's [headway.Stats], and a producer gate's, as Prometheus metrics.
// It is a package of its own so that other programs do not link Prometheus.
//
//	prometheus.MustRegister(headwayprom.NewCollector(consumer, "billing"))
//
// The guide, docs/runtime.md, lists the metrics.
package headwayprom

import (
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/names"
)

// NewCollector returns a collector that takes one snapshot of the consumer for
// each scrape. It registers nothing.
//
// Every series is labelled with group. Give the consumer's group, so that its
// series join those of the monitor. Consumers of different groups can share a
// registry; tell those of one group apart with [prometheus.WrapRegistererWith].
func NewCollector(consumer *headway.Consumer, group string) prometheus.Collector {
	return newCollector(consumer.Stats, "headway_consumer_", prometheus.Labels{"group": names.Escape(group)},
		slices.Concat(metrics, tenantMetrics))
}

// metric is read from a snapshot of type S.
type metric[S any] struct {
	name, help string
	labels     []string
	read       func(*S, series)
}

type collector[S any] struct {
	snapshot func() S
	metrics  []metric[S]
	descs    []*prometheus.Desc // One for each of metrics.
}

func newCollector[S any](snapshot func() S, prefix string, shared prometheus.Labels, metrics []metric[S]) collector[S] {
	c := collector[S]{snapshot: snapshot, metrics: metrics}
	for _, m := range metrics {
		c.descs = append(c.descs, prometheus.NewDesc(prefix+m.name, m.help, m.labels, shared))
	}
	return c
}

func (c collector[S]) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		out <- desc
	}
}

func (c collector[S]) Collect(out chan<- prometheus.Metric) {
	stats := c.snapshot()
	for i, m := range c.metrics {
		m.read(&stats, series{c.descs[i], out})
	}
}

var (
	byClass     = []string{"class"}
	byLimit     = []string{"limit"}
	byReason    = []string{"reason"}
	byPartition = []string{"topic", "partition"}
)

var metrics = []metric[headway.Stats]{
	{"handled_records_total", "Records that the handler finished.", byClass, func(s *headway.Stats, out series) {
		for name, class := range s.Classes {
			out.counter(class.Handled, name)
		}
	}},
	{"failed_attempts_total", "Times that the handler failed a record.", byClass, func(s *headway.Stats, out series) {
		for name, class := range s.Classes {
			out.counter(class.Failed, name)
		}
	}},
	{"dead_lettered_records_total", "Records written to the dead-letter topic.", nil,
		func(s *headway.Stats, out series) { out.counter(s.DeadLettered) }},
	{"rescued_records_total", "Messages moved away from a RabbitMQ quorum queue's delivery limit, to be handled from there.", nil,
		func(s *headway.Stats, out series) { out.counter(s.Rescued) }},
	{"shed_records_total", "Records dropped or moved for later under the shedding policy.", nil,
		func(s *headway.Stats, out series) { out.counter(s.Shed) }},
	{"held_records", "Records that failed for good and cannot be dead-lettered yet. If they wait for a token, a person must decide: " +
		"release them with Consumer.ReleaseHeld, or POST /api/v1/release to a relay that has --allow-control.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(s.Held)) }},
	{"breaker_open", "1 while every call fails and only probes run, else 0.", nil,
		func(s *headway.Stats, out series) { out.flag(s.BreakerOpen) }},
	{"partial_outage", "1 while several records have waited 10 s or more for a dependency that serves the rest, else 0.", nil,
		func(s *headway.Stats, out series) { out.flag(s.PartialOutage) }},
	{"outage_records", "Records that wait for a dependency, in a partial outage or a whole one.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(s.OutageRecords)) }},
	{"failing_ratio", "The share of the last hundred or so first attempts that failed, other than for good.", nil,
		func(s *headway.Stats, out series) { out.gauge(s.FailingShare) }},
	{"handler_duration_seconds", "Time in a call of the handler.", byClass, func(s *headway.Stats, out series) {
		for name, class := range s.Classes {
			out.histogram(class.HandlerTime, name)
		}
	}},
	{"wait_seconds", "Time from a record's publication to its first call.", nil,
		func(s *headway.Stats, out series) { out.histogram(s.Wait) }},
	{"clock_ahead_records_total", "Records published in the future by this clock, whose wait counts as zero.", nil,
		func(s *headway.Stats, out series) { out.counter(s.ClockAhead) }},

	{"running_calls", "Calls of the handler that are running.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(s.Running)) }},
	{"concurrency_limit", "The most calls that may run at once.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(s.Concurrency)) }},
	{"limited_by", "1 for what keeps the consumer from going faster. Absent until that is known.", byLimit, readLimit},
	{"buffered_records", "Records that are fetched and not finished.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(s.BufferedRecords)) }},
	{"buffered_bytes", "The part of the buffer that is in use.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(s.BufferedBytes)) }},
	{"buffer_limit_bytes", "The size of the buffer.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(s.MaxBufferBytes)) }},

	{"assigned_partitions", "Partitions that the consumer owns.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(len(s.Partitions))) }},
	{"paused_partitions", "Partitions that are not being fetched. One may have several reasons.", byReason, readPaused},
	{"pauses_total", "Times that a partition's fetching was paused.", byReason, func(s *headway.Stats, out series) {
		for reason, n := range s.Pauses {
			out.counter(n, string(reason))
		}
	}},
	{"rebalances_total", "Changes of the consumer's assignment.", nil,
		func(s *headway.Stats, out series) { out.counter(s.Rebalances) }},
	{"commit_failures_total", "Commits that the broker did not acknowledge.", nil,
		func(s *headway.Stats, out series) { out.counter(s.CommitFailures) }},
	{"expired_offsets_total", "Offsets that the broker deleted before they were read.", nil,
		func(s *headway.Stats, out series) { out.counter(s.Expired) }},
	{"problems", "Troubles that hold now. The log describes each.", nil,
		func(s *headway.Stats, out series) { out.gauge(float64(len(s.Problems))) }},

	{"partition_buffered_bytes", "The part of the buffer that a partition uses.", byPartition, func(s *headway.Stats, out series) {
		for _, p := range s.Partitions {
			out.partitionGauge(float64(p.BufferedBytes), p)
		}
	}},
	{"partition_retrying_records", "Records of a partition that are waiting to be tried again.", byPartition,
		func(s *headway.Stats, out series) {
			for _, p := range s.Partitions {
				out.partitionGauge(float64(p.Retrying), p)
			}
		}},
	{
		"partition_oldest_record_age_seconds", "Time since a partition's oldest buffered record was published. Absent without one.",
		byPartition, readOldest,
	},
}

func readLimit(s *headway.Stats, out series) {
	if s.Limit != "" {
		out.gauge(1, string(s.Limit))
	}
}

func readPaused(s *headway.Stats, out series) {
	for reason := range s.Pauses {
		paused := 0
		for _, p := range s.Partitions {
			if slices.Contains(p.Paused, reason) {
				paused++
			}
		}
		out.gauge(float64(paused), string(reason))
	}
}

func readOldest(s *headway.Stats, out series) {
	for _, p := range s.Partitions {
		// An empty buffer says nothing of what waits at the broker, so it is not a zero.
		if p.Wait > 0 {
			out.partitionGauge(p.Wait.Seconds(), p)
		}
	}
}

// series sends the samples of one metric. It escapes their labels, because one
// value that is not UTF-8 would fail the whole scrape.
type series struct {
	desc *prometheus.Desc
	out  chan<- prometheus.Metric
}

func (s series) counter(n uint64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(s.desc, prometheus.CounterValue, float64(n), escaped(labels)...)
}

func (s series) gauge(value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, value, escaped(labels)...)
}

func (s series) flag(holds bool) {
	if holds {
		s.gauge(1)
	} else {
		s.gauge(0)
	}
}

func (s series) partitionGauge(value float64, p headway.PartitionStats) {
	s.gauge(value, p.Topic, strconv.Itoa(int(p.Partition)))
}

func (s series) histogram(h headway.Histogram, labels ...string) {
	buckets := make(map[float64]uint64, len(h.Buckets))
	for _, b := range h.Buckets {
		buckets[b.UpTo.Seconds()] = b.Count
	}
	s.out <- prometheus.MustNewConstHistogram(s.desc, h.Count, h.SumSeconds, buckets, escaped(labels)...)
}

func escaped(labels []string) []string {
	values := make([]string, len(labels))
	for i, label := range labels {
		values[i] = names.Escape(label)
	}
	return values
}
