// Basic consumes a topic in key order, serves Prometheus metrics, and hands its
// partitions over cleanly on Ctrl-C or SIGTERM.
//
//	go run ./examples/basic -brokers localhost:9092 -topic orders
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headway/headway"
	"github.com/headway/headway/headwayprom"
	"github.com/headway/headway/kafka"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	brokers := flag.String("brokers", "localhost:9092", "broker addresses, separated by commas")
	group := flag.String("group", "example-basic", "consumer group")
	topic := flag.String("topic", "orders", "topic to consume")
	listen := flag.String("listen", "localhost:2112", "address that serves /metrics")
	flag.Parse()

	consumer, err := headway.New(
		kafka.Source{Brokers: strings.Split(*brokers, ","), Group: *group, Topics: []string{*topic}},
		handle,
		headway.Config{Objective: time.Minute},
	)
	if err != nil {
		return err
	}

	prometheus.MustRegister(headwayprom.NewCollector(consumer, *group))
	http.Handle("GET /metrics", promhttp.Handler())
	server := &http.Server{Addr: *listen, ReadHeaderTimeout: 10 * time.Second}
	go func() { log.Print("metrics: ", server.ListenAndServe()) }()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return consumer.Run(ctx)
}

// handle runs for many records at once, but for one at a time of each key.
// Returning nil finishes the record; after an error it is tried again.
func handle(ctx context.Context, r *headway.Record) error {
	select {
	case <-time.After(10 * time.Millisecond): // Stands for a call to another service.
	case <-ctx.Done():
		return ctx.Err()
	}
	_, err := fmt.Printf("%s/%d@%d %q: %q\n", r.Topic, r.Partition, r.Offset, r.Key, r.Value)
	return headway.Unavailable(err) // A failed write is not the record's fault.
}
