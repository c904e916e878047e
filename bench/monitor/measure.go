package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/metrics"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/serve"
	"github.com/headway/headway/internal/store"
)

const (
	clusterName = "default"
	// The defaults of headway serve.
	interval  = 10 * time.Second
	maxProbes = 100
	// settlingRounds come before those that count. The topics' pasts are recalled in them.
	settlingRounds = 5
)

// subject is the parts of headway serve, driven one round at a time.
type subject struct {
	monitor  *monitor.Monitor
	observer *kafka.Observer
	board    board.Board
	store    *store.Store
	metrics  http.Handler
	requests requestCounter
}

type requestCounter struct{ atomic.Int64 }

func (c *requestCounter) OnBrokerWrite(kgo.BrokerMetadata, int16, int, time.Duration, time.Duration, error) {
	c.Add(1)
}

// newSubject returns one whose histories are full.
func newSubject(ctx context.Context, size shape, brokers []string, place store.Place) (s *subject, err error) {
	serve.TuneCollector()
	s = &subject{}
	s.observer, err = kafka.New(kafka.Config{
		Cluster: clusterName, Brokers: brokers, MaxProbes: maxProbes, RecallPast: true,
		ClientOptions: []kgo.Opt{kgo.WithHooks(&s.requests)},
	})
	if err != nil {
		return nil, err
	}
	s.store = store.Open(store.Config{Place: place}, slog.Default())
	s.board.Store = s.store
	s.monitor = serve.NewMonitor(&agedObserver{Observer: s.observer, looks: size.looks})
	s.metrics = metrics.Handler(&s.board, metrics.Options{Detail: metrics.Partition})
	s.board.Watch(board.Watched{Name: clusterName, Interval: time.Hour}) // A slow machine must not make the scrape stale, and so cheap.
	fillHistory(ctx, s.monitor, &s.board, size.looks)
	return s, nil
}

func (s *subject) close() {
	s.observer.Close()
	s.store.Close()
}

func measure(ctx context.Context, size shape, tick ticker, rounds int, profile string) error {
	brokers, err := tick()
	if err != nil {
		return err
	}
	s, err := newSubject(ctx, size, brokers, store.Place{})
	if err != nil {
		return err
	}
	defer s.close()

	fmt.Printf("%d groups of %d partitions on %d topics; %s, %d cores\n",
		size.groups, partitions, size.topics, runtime.Version(), runtime.NumCPU())
	if _, err := s.run(ctx, size, tick, settlingRounds); err != nil {
		return err
	}
	fmt.Println("steady:")
	var costs []time.Duration
	if err := profiled(profile, func() (err error) { costs, err = s.run(ctx, size, tick, rounds); return err }); err != nil {
		return err
	}
	peak, err := peakRSS()
	if err != nil {
		return err
	}
	bare, err := bareRead(ctx, brokers, rounds)
	if err != nil {
		return err
	}
	var total time.Duration
	for _, cost := range costs {
		total += cost
	}
	mean := total.Seconds() / float64(rounds)
	fmt.Printf("round and scrape: %.3f CPU s on average, %.3f at most; %.1f times a bare read (%.3f); peak RSS %d MiB\n",
		mean, slices.Max(costs).Seconds(), mean/bare.Seconds(), bare.Seconds(), peak>>20)
	return nil
}

// run returns the CPU time of each round with its scrape. The cluster's tick is
// inside it, because the collector may still be at work then.
func (s *subject) run(ctx context.Context, size shape, tick ticker, rounds int) ([]time.Duration, error) {
	scrape, err := http.NewRequestWithContext(ctx, http.MethodGet, "/metrics", nil)
	if err != nil {
		return nil, err
	}
	var costs []time.Duration
	for range rounds {
		began := cpuTime()
		if _, err := tick(); err != nil {
			return nil, err
		}
		s.requests.Store(0)
		r := s.monitor.Round(ctx)
		s.board.Publish(clusterName, r, 0)
		settle(s.store)
		published := cpuTime()
		page := sink{header: http.Header{}}
		s.metrics.ServeHTTP(&page, scrape)
		ended := cpuTime()

		dated, healthy := tally(r)
		if want := size.groups * partitions; dated != want || page.bytes < want {
			return nil, fmt.Errorf("a round dated %d of %d partitions, and its scrape has %d bytes; problems: %v",
				dated, want, page.bytes, r.Problems)
		}
		probes := int64(s.observer.Probes())
		fmt.Printf("  %3d requests and %3d probes; round %.3f CPU s, scrape %.3f (%d MB); %d groups ok\n",
			s.requests.Load()-probes, probes, (published - began).Seconds(), (ended - published).Seconds(), page.bytes/1e6, healthy)
		costs = append(costs, ended-began)
	}
	return costs, nil
}

func tally(r *report.Report) (dated, healthy int) {
	for i := range r.Groups {
		g := &r.Groups[i]
		if g.Status == report.OK {
			healthy++
		}
		for j := range g.Partitions {
			if g.Partitions[j].TimeLagSeconds.Known() {
				dated++
			}
		}
	}
	return dated, healthy
}

// sink is a scraper that keeps nothing.
type sink struct {
	header http.Header
	bytes  int
}

func (s *sink) Header() http.Header { return s.header }
func (s *sink) WriteHeader(int)     {}
func (s *sink) Write(p []byte) (int, error) {
	s.bytes += len(p)
	return len(p), nil
}

// bareRead is the mean CPU time that kadm takes to read the same members, commits and offsets, and work out lag.
func bareRead(ctx context.Context, brokers []string, times int) (time.Duration, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.RequestTimeoutOverhead(time.Minute))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	began := cpuTime()
	for range times {
		lags, err := kadm.NewClient(client).Lag(ctx)
		if err = errors.Join(err, lags.Error()); err != nil {
			return 0, fmt.Errorf("read the lag with kadm: %w", err)
		}
	}
	return (cpuTime() - began) / time.Duration(times), nil
}

func profiled(prefix string, run func() error) error {
	if prefix == "" {
		return run()
	}
	cpu, cpuErr := os.Create(prefix + ".cpu")    //nolint:gosec // The user names the file.
	heap, heapErr := os.Create(prefix + ".heap") //nolint:gosec // The same.
	if err := errors.Join(cpuErr, heapErr, pprof.StartCPUProfile(cpu)); err != nil {
		return err
	}
	err := run()
	pprof.StopCPUProfile()
	runtime.GC() // The profile describes the heap as of the last collection.
	return errors.Join(err, pprof.WriteHeapProfile(heap), cpu.Close(), heap.Close())
}
