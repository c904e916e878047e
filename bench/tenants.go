package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway"
)

const (
	tenantCount = 10
	// troubledTenant is the one that is down, or floods.
	troubledTenant = 0
)

func tenantHeader(key uint32) kgo.RecordHeader {
	return kgo.RecordHeader{Key: "tenant", Value: strconv.AppendUint([]byte("tenant-"), uint64(key%tenantCount), 10)}
}

func tenantOf(r *headway.Record) string { return string(r.Headers[0].Value) }

var errTenantDown = headway.Unavailable(errors.New("the tenant is down"))

// down reports whether a record is of the troubled tenant, while the others still have some left.
func (h *handler) down(value []byte) bool {
	return h.job.DownFor > 0 && readStamp(value).key%tenantCount == troubledTenant && h.handled.Load() < int64(h.job.DownFor)
}

func tenantRows() []row {
	return []row{
		tenantCostRow(workEmpty, "Empty", 5_000_000),
		tenantCostRow(workSleep, "10 ms", 5*rounds*defaultWorkers),
		rereadRow("outage", "One tenant of ten is down until the others are done, empty handler", workEmpty,
			backlog{records: 4_000_000, tenants: true}),
		rereadRow("flood", "One tenant writes 400,000 records before the others, 10 ms handler", workSleep,
			backlog{records: 450_000, flood: 400_000, tenants: true}),
	}
}

// tenantCostRow drains the same records, which carry their tenant in a header, with and without Config.Tenant.
func tenantCostRow(w work, handler string, records int) row {
	return row{"tenants-" + string(w), func(ctx context.Context, b *bench) ([]line, error) {
		topics, of := map[backlog]string{}, backlog{records: records, tenants: true}
		var without series
		results, err := b.alternate(b.runs, []string{ours}, func(name string) (result, error) {
			j := job{Contender: name, Work: w, Workers: defaultWorkers}
			r, err := b.drain(ctx, topics, of, j)
			if err != nil {
				return r, err
			}
			progress("  %-10s %v", "no tenants", r)
			without, j.Tenants = append(without, r), true
			return b.drain(ctx, topics, of, j)
		})
		l := line{work: handler + " handler, ten tenants", figure: "µs of CPU a record (against no `Tenant`)"}
		l.fill(medians(results, result.cpuMicros), func(_ string, v float64) string {
			return fmt.Sprintf("%.2f", v) + ratio(v, without.median(result.cpuMicros))
		})
		return []line{l}, err
	}}
}

// rereadRow has the whole topic for its stretch.
func rereadRow(name, trouble string, w work, of backlog) row {
	return row{"tenants-" + name, func(ctx context.Context, b *bench) ([]line, error) {
		var meter batchMeter
		results, err := b.alternate(1, []string{ours}, func(name string) (result, error) {
			topic, err := b.broker.fill(ctx, of.load(), &meter)
			if err != nil {
				return result{}, err
			}
			j := job{Contender: name, Work: w, Workers: defaultWorkers, Topic: topic, Records: of.records, Tenants: true}
			for s := range of.stamps {
				if of.flood == 0 && s.key%tenantCount != troubledTenant {
					j.DownFor++
				}
			}
			return b.run(ctx, j)
		})
		l := line{work: trouble, figure: "MiB fetched again (against the stretch)"}
		l.fill(medians(results, func(r result) float64 { return float64(r.Reread) }), func(_ string, v float64) string {
			return count(v/(1<<20)) + ratio(v, float64(meter.totals().compressed))
		})
		return []line{l}, err
	}}
}
