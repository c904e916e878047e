package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/serve"
	"github.com/headway/headway/internal/store"
)

// source opens the observer that headway serve would.
type source struct{ brokers []string }

func (s *source) Equal(other monitor.Source) bool { return other == s }

func (s *source) Open() (monitor.ClosingObserver, error) {
	return kafka.New(kafka.Config{Cluster: clusterName, Brokers: s.brokers, MaxProbes: maxProbes, RecallPast: true})
}

// start is how long after a server's start its API had every group's lag, a scrape had ended with every partition's, and it was ready.
type start struct{ listed, scraped, ready time.Duration }

// measureFirst lets bare reads and new servers take turns. Each begins with no connection and an empty heap.
func measureFirst(ctx context.Context, size shape, tick ticker, times int) error {
	brokers, err := tick()
	if err != nil {
		return err
	}
	var listed, scraped []float64
	for range times {
		debug.FreeOSMemory()
		began := time.Now()
		if _, err := bareRead(ctx, brokers, 1); err != nil {
			return err
		}
		bare := time.Since(began).Seconds()
		debug.FreeOSMemory()
		var took start
		if err := inScratch(func(path string) (err error) { took, err = timeStart(ctx, size, brokers, path); return err }); err != nil {
			return err
		}
		fmt.Printf("  bare read %.3f s; all lags listed after %.3f s, and scraped after %.3f; first round after %.3f\n",
			bare, took.listed.Seconds(), took.scraped.Seconds(), took.ready.Seconds())
		listed, scraped = append(listed, took.listed.Seconds()/bare), append(scraped, took.scraped.Seconds()/bare)
	}
	slices.Sort(listed)
	slices.Sort(scraped)
	fmt.Printf("from the start to all %d lags: %.2f times a bare read at the median, and %.2f to the end of a scrape\n",
		size.groups*partitions, listed[times/2], scraped[times/2])
	return nil
}

func timeStart(ctx context.Context, size shape, brokers []string, path string) (took start, err error) {
	ctx, stop := context.WithTimeout(ctx, 2*time.Minute)
	defer stop()
	began := time.Now()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return took, err
	}
	server, err := serve.Start(ctx, listener, serve.Config{
		Clusters: []serve.Cluster{{Name: clusterName, Interval: interval, Source: &source{brokers}}},
		Store:    store.Config{Place: store.Place{Path: path}},
	}, slog.New(slog.DiscardHandler))
	if err != nil {
		return took, errors.Join(err, listener.Close())
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Run(ctx, nil, nil) }()

	await := func(route string, whole func(io.Reader) bool) time.Duration {
		for ctx.Err() == nil && !answers(ctx, "http://"+listener.Addr().String()+route, whole) {
			time.Sleep(5 * time.Millisecond)
		}
		return time.Since(began)
	}
	took.listed = await("/api/v1/groups", func(body io.Reader) bool { return groupsWithLag(body) == size.groups })
	took.scraped = await("/metrics", func(body io.Reader) bool { return partitionLags(body) == size.groups*partitions })
	took.ready = await("/readyz", func(io.Reader) bool { return true })
	err = ctx.Err()
	stop()
	return took, errors.Join(err, <-ended)
}

func answers(ctx context.Context, url string, whole func(io.Reader) bool) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK && whole(response.Body)
}

func groupsWithLag(body io.Reader) (n int) {
	var r report.Report
	if json.NewDecoder(body).Decode(&r) != nil {
		return 0
	}
	for i := range r.Groups {
		if g := &r.Groups[i]; g.Lag.Known() && g.UnmeasuredPartitions == 0 {
			n++
		}
	}
	return n
}

func partitionLags(body io.Reader) (n int) {
	for lines := bufio.NewScanner(body); lines.Scan(); {
		if bytes.HasPrefix(lines.Bytes(), []byte("headway_partition_lag{")) {
			n++
		}
	}
	return n
}
