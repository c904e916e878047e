// Package metrics serves a board to Prometheus. docs/metrics.md lists the names.
//
// A large cluster has hundreds of thousands of series. A registry would build,
// hash and sort them all for each scrape, so they are written straight from the
// Report, which is already free of duplicates. Nothing is kept between scrapes,
// so a series ends with its group.
package metrics

import (
	"net/http"
	"runtime"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/expfmt"

	"github.com/headway/headway/internal/monitor/board"
)

// Detail is how fine the metrics go. Each level includes the coarser ones.
type Detail string

// The levels of detail. The zero Detail is Partition.
const (
	Group     Detail = "group"
	Topic     Detail = "topic"
	Partition Detail = "partition"
)

// Options choose what a scrape holds.
type Options struct {
	Detail Detail
	// KafkaExporter adds that tool's metrics, in full whatever the Detail. Those
	// of brokers and topics need reports with an Inventory.
	KafkaExporter bool
	Version       string
	// Extra are served beside the collectors of the process and the Go runtime.
	Extra []prometheus.Collector
}

// Handler serves the board in the text format. It panics if two of the Extra
// collectors claim one name.
func Handler(b *board.Board, o Options) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(o.Extra...)
	compressed, err := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false))
	if err != nil {
		panic(err) // The options are constants.
	}
	var inFlight scrapes
	return promhttp.InstrumentMetricHandler(registry, compressed(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		view, end := inFlight.begin(w, b)
		defer end()
		e := newExposition(w)
		o.write(e, view)
		// A collector that fails loses its own series, and must not cost the lag.
		gathered, _ := registry.Gather()
		for _, family := range gathered {
			_, _ = expfmt.MetricFamilyToText(e.out, family)
		}
		_ = e.out.Flush() // It fails only when the scraper has gone.
	})))
}

func (o Options) write(e *exposition, view *board.View) {
	e.begin("headway_build_info", "gauge", "1, labelled with the versions of Headway and Go.").
		with("goversion", runtime.Version()).with("version", o.Version).count(1)
	writeClusters(e, view)
	writeGroups(e, view.Report.Groups)
	writeThrottling(e, view.Report.Groups)
	if o.Detail != Group {
		all := subscriptionsOf(view.Report.Groups)
		writeFamilies(e, topicFamilies, all.topics)
		if o.Detail != Topic {
			writeFamilies(e, partitionFamilies, all.partitions)
			writeFamilies(e, tenantFamilies, all.withTenants().partitions)
		}
	}
	if o.KafkaExporter {
		writeKafkaExporter(e, view.Clusters)
	}
}
