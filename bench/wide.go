package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	manyPartitions  = 2000
	fewerPartitions = 200

	wideBatchRecords = 100
	wideValueBytes   = 1000

	trickleRecords = 1000
	trickleGap     = time.Second / 50
)

// wideRows have a table of their own, because they need minutes for making and deleting topics.
func wideRows() []row {
	return []row{
		wideBacklogRow(workEmpty, "empty", bare, ours),
		wideBacklogRow(workSleep, "10 ms", ours),
		{"wide-trickle", measureWideTrickle},
	}
}

// traffic counts the bytes that a contender has sent to the brokers and received.
var traffic atomic.Int64

type countedConn struct{ net.Conn }

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	traffic.Add(int64(n))
	return n, err
}

func (c countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	traffic.Add(int64(n))
	return n, err
}

func countTraffic() kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return countedConn{conn}, nil
	})
}

// oneBatchEach gives every partition one batch, in which no key repeats.
func oneBatchEach(partitions int) load {
	return load{partitions: partitions, batchBytes: 1 << 20, codec: kgo.NoCompression(), flushEvery: 200 * wideBatchRecords,
		records: func(yield func(*kgo.Record) bool) {
			for i := range partitions * wideBatchRecords {
				r := stamp{key: uint32(i)}.record()
				r.Value = append(r.Value, make([]byte, wideValueBytes-valueBytes)...)
				r.Partition = int32(i / wideBatchRecords)
				if !yield(r) {
					return
				}
			}
		}}
}

func totalCPU(r result) float64 { return r.TotalCPU.Seconds() }

// wideBacklogRow drains ten times the records from ten times the partitions.
func wideBacklogRow(w work, handler string, contenders ...string) row {
	return row{"wide-backlog-" + string(w), func(ctx context.Context, b *bench) ([]line, error) {
		var (
			costs    []map[string]float64
			failures []error
		)
		for _, partitions := range []int{fewerPartitions, manyPartitions} {
			topic, err := b.broker.fill(ctx, oneBatchEach(partitions))
			if err != nil {
				return nil, err
			}
			records := partitions * wideBatchRecords
			results, err := b.alternate(b.runs, contenders, func(name string) (result, error) {
				return b.run(ctx, job{Contender: name, Work: w, Workers: defaultWorkers, Topic: topic, Records: records, Keys: records})
			})
			costs, failures = append(costs, medians(results, totalCPU)), append(failures, err)
		}
		few, many := costs[0], costs[1]
		l := line{
			work:   "Backlog on 2,000 partitions, " + handler + " handler",
			figure: "seconds of CPU (against a tenth of it on 200)",
		}
		l.fill(many, func(name string, cpu float64) string { return fmt.Sprintf("%.2f", cpu) + ratio(cpu, few[name]) })
		return []line{l}, errors.Join(failures...)
	}}
}

func measureWideTrickle(ctx context.Context, b *bench) ([]line, error) {
	topic, err := b.broker.createTopic(ctx, manyPartitions)
	if err != nil {
		return nil, err
	}
	results, err := b.alternate(1, []string{bare, ours}, func(name string) (result, error) {
		if err := b.broker.empty(ctx, topic); err != nil {
			return result{}, err
		}
		j := job{Contender: name, Work: workTime, Workers: defaultWorkers, Topic: topic, Records: trickleRecords}
		return b.runBesideTrickle(ctx, j, manyPartitions, trickleGap)
	})
	const work = "Trickle on 2,000 partitions"
	costs := medians(results, totalCPU)
	cost := line{work: work, figure: "seconds of CPU (against the bare loop)"}
	cost.fill(costs, func(_ string, v float64) string { return fmt.Sprintf("%.2f", v) + ratio(v, costs[bare]) })

	sizes := medians(results, func(r result) float64 { return float64(r.Traffic) / 1e6 })
	size := line{work: work, figure: "MB of traffic (against the bare loop)"}
	size.fill(sizes, func(_ string, v float64) string { return fmt.Sprintf("%.2f", v) + ratio(v, sizes[bare]) })
	return []line{cost, size}, err
}
