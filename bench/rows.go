package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	defaultWorkers = 256
	// rounds sizes a backlog to take about 3 s at best with the sleeping handler.
	rounds = 300
)

// A row is one experiment. It may give lines as well as an error, when only
// some contenders fail.
type row struct {
	name    string
	measure func(context.Context, *bench) ([]line, error)
}

func allRows() []row {
	var rows []row
	for _, zipf := range []float64{0, 0.6, 0.8, 1.1} {
		for _, workers := range []int{256, 1024} {
			rows = append(rows, sleepRow(zipf, workers))
		}
	}
	kibibyte := make([]byte, 1<<10)
	return append(append(rows,
		emptyRow("empty", "Empty handler, 100 B", allContenders, backlog{records: 5_000_000}),
		emptyRow("empty-lz4", "Empty handler, 1 KiB lz4 with two headers", []string{bare, ours}, backlog{records: 2_000_000, large: true}),
		row{"idle", measureIdle},
		stuckRow(workSleep, "10 ms", rounds*defaultWorkers),
		stuckRow(workEmpty, "empty", 2_000_000),
		memoryRow("plain", "records of 1 KiB", bulk(2<<20, func() []byte { return kibibyte }, kgo.NoCompression())),
		memoryRow("empty", "10 million empty records", bulk(10_000_000, func() []byte { return nil }, kgo.NoCompression())),
		memoryRow("compressed", "records of 64 KB", bulk(33_600, compressible, kgo.ZstdCompression())),
		row{"memory-stuck", measureScatteredStuck},
	), tenantRows()...)
}

// compressible returns a value with just enough noise to shrink about 1,000 to 1.
func compressible() []byte {
	value := make([]byte, 64_000)
	rand.Read(value[:32])
	return value
}

// sleepRow compares each contender with the best that any scheduler could do.
func sleepRow(zipf float64, workers int) row {
	name, keys := "uniform", "uniform keys"
	if zipf > 0 {
		name, keys = fmt.Sprint("zipf-", zipf), fmt.Sprint("Zipf ", zipf)
	}
	return row{fmt.Sprint(name, "-", workers), func(ctx context.Context, b *bench) ([]line, error) {
		// The hottest key's weight is 1, so the total is the records per one of its own.
		perHottest := zipfWeights(zipf)[keyCount-1]
		full := backlog{zipf: zipf, records: int(rounds * min(float64(workers), perHottest))}
		topics := map[backlog]string{}
		results, err := b.alternate(1, allContenders, func(name string) (result, error) {
			own := full
			switch name {
			case bare:
				own.records = 50
			case perPartition:
				own.records = 600
			}
			return b.drain(ctx, topics, own, job{Contender: name, Work: workSleep, Workers: workers})
		})

		hotShare := full.hotShare()
		shares := medians(results, func(r result) float64 { return r.shareOfBound(workers, hotShare) })
		l := line{
			work:   fmt.Sprintf("10 ms handler, %s, %s workers", keys, count(float64(workers))),
			figure: "records/s (share of the bound)",
		}
		l.fill(medians(results, result.rate), func(name string, rate float64) string {
			return fmt.Sprintf("%s (%.3f)", count(rate), shares[name])
		})
		return []line{l}, err
	}}
}

// drain runs a job on a backlog, whose topic it fills unless topics has it.
func (b *bench) drain(ctx context.Context, topics map[backlog]string, of backlog, j job) (r result, err error) {
	if topics[of] == "" {
		if topics[of], err = b.broker.fill(ctx, of.load()); err != nil {
			return r, err
		}
	}
	j.Topic, j.Records, j.Stuck = topics[of], of.records, of.stuck
	return b.run(ctx, j)
}

func emptyRow(name, work string, contenders []string, full backlog) row {
	return row{name, func(ctx context.Context, b *bench) ([]line, error) {
		topics := map[backlog]string{}
		results, err := b.alternate(b.runs, contenders, func(name string) (result, error) {
			if name == java {
				return b.drain(ctx, topics, backlog{records: javaEmptyRecords}, job{
					Contender: name, Work: workEmpty, Workers: javaEmptyWorkers,
				})
			}
			return b.drain(ctx, topics, full, job{Contender: name, Work: workEmpty, Workers: defaultWorkers})
		})
		rates, costs := medians(results, result.rate), medians(results, result.cpuMicros)

		rate := line{work: work, figure: "records/s (against the bare loop)"}
		rate.fill(rates, func(_ string, v float64) string { return count(v) + ratio(v, rates[bare]) })

		cost := line{work: work, figure: "µs of CPU a record (against the bare loop)"}
		cost.fill(costs, func(_ string, v float64) string { return fmt.Sprintf("%.2f", v) + ratio(v, costs[bare]) })
		return []line{rate, cost}, err
	}}
}

func measureIdle(ctx context.Context, b *bench) ([]line, error) {
	results, err := b.alternate(b.runs, []string{bare, ours}, func(name string) (result, error) {
		return b.runIdle(ctx, name, 500, 4*time.Millisecond)
	})
	p50 := medians(results, func(r result) float64 { return r.P50.Seconds() * 1e3 })
	p99 := medians(results, func(r result) float64 { return r.P99.Seconds() * 1e3 })

	l := line{work: "Idle topic", figure: "ms from publication to handler, p99 (p50)"}
	l.fill(p99, func(name string, v float64) string { return fmt.Sprintf("%.2f (%.2f)", v, p50[name]) })
	return []line{l}, err
}

func (b *bench) runIdle(ctx context.Context, contender string, samples int, gap time.Duration) (result, error) {
	topic, err := b.broker.createTopic(ctx, partitions)
	if err != nil {
		return result{}, err
	}
	j := job{Contender: contender, Work: workTime, Workers: defaultWorkers, Topic: topic, Records: samples}
	return b.runBesideTrickle(ctx, j, partitions, gap)
}

func (b *bench) runBesideTrickle(ctx context.Context, j job, partitions int, gap time.Duration) (result, error) {
	ctx, stop := context.WithCancel(ctx)
	published := make(chan error, 1)
	go func() {
		defer stop()
		published <- b.broker.trickle(ctx, j.Topic, partitions, gap)
	}()
	r, err := b.run(ctx, j)
	stop()
	if cause := <-published; err != nil && !errors.Is(cause, context.Canceled) {
		return r, cause
	}
	return r, err
}

// stuckRow drains seven partitions with and without a stuck key on the eighth.
// The baselines would stop altogether once a queue is full.
func stuckRow(w work, handler string, records int) row {
	return row{"stuck-" + string(w), func(ctx context.Context, b *bench) ([]line, error) {
		runs := 1
		if w == workEmpty {
			runs = b.runs
		}
		topics := map[backlog]string{}
		var unhindered series
		results, err := b.alternate(runs, []string{ours}, func(name string) (result, error) {
			j := job{Contender: name, Work: w, Workers: defaultWorkers}
			r, err := b.drain(ctx, topics, backlog{records: records, spareLast: true}, j)
			if err != nil {
				return r, err
			}
			progress("  %-10s %v", "none stuck", r)
			unhindered = append(unhindered, r)
			return b.drain(ctx, topics, backlog{records: records, spareLast: true, stuck: true}, j)
		})

		l := line{
			work:   "One key stuck, " + handler + " handler",
			figure: "records/s of the other partitions (against none stuck)",
		}
		if len(results) > 0 {
			rates, reference := medians(results, result.rate), unhindered.median(result.rate)
			l.fill(rates, func(_ string, rate float64) string { return count(rate) + ratio(rate, reference) })
		}
		return []line{l}, err
	}}
}

func memoryRow(name, contents string, l load) row {
	return row{"memory-" + name, func(ctx context.Context, b *bench) ([]line, error) {
		contenders := intersect([]string{bare, ours}, b.contenders)
		if len(contenders) == 0 {
			return nil, nil
		}
		if err := needDisk(os.TempDir(), 4<<30); err != nil {
			return nil, err
		}
		var meter batchMeter
		topic, err := b.broker.fill(ctx, l, &meter)
		if err != nil {
			return nil, err
		}
		results, err := b.alternate(1, contenders, func(name string) (result, error) {
			return b.run(ctx, job{Contender: name, Work: workBlock, Workers: defaultWorkers, Topic: topic})
		})

		written := meter.totals()
		work := fmt.Sprintf("Blocked handler, %s, %s in batches of up to %s",
			contents, humanize.IBytes(written.plain), humanize.IBytes(written.largest))
		if written.compressed < written.plain {
			work += " that compress " + count(float64(written.plain)/float64(written.compressed)) + " to 1"
		}
		peaks := medians(results, func(r result) float64 { return float64(r.PeakRSS) })
		memory := line{work: work, figure: "peak RSS in MiB"}
		memory.fill(peaks, func(_ string, peak float64) string {
			if peak > rssCap {
				return "stopped at " + count(rssCap>>20)
			}
			return count(peak / (1 << 20))
		})
		return []line{memory}, err
	}}
}

// measureScatteredStuck would show a stuck record that keeps its whole fetch alive.
func measureScatteredStuck(ctx context.Context, b *bench) ([]line, error) {
	results, err := b.alternate(1, []string{ours}, func(name string) (result, error) {
		j := job{Contender: name, Work: workEmpty, Workers: defaultWorkers, StuckEvery: 500}
		return b.drain(ctx, map[backlog]string{}, backlog{records: 2_000_000, large: true}, j)
	})
	memory := line{work: "One record stuck in every 500, of 2.0 GiB in records of 1 KiB", figure: "peak RSS in MiB"}
	peaks := medians(results, func(r result) float64 { return float64(r.PeakRSS) })
	memory.fill(peaks, func(_ string, peak float64) string { return count(peak / (1 << 20)) })
	return []line{memory}, err
}
