// Batch appends a topic to a file as JSON lines, with one write and one sync for
// each batch. A bulk insert into a database has the same shape.
//
//	go run ./examples/batch -brokers localhost:9092 -topic orders -out orders.jsonl
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	brokers := flag.String("brokers", "localhost:9092", "broker addresses, separated by commas")
	group := flag.String("group", "example-batch", "consumer group")
	topic := flag.String("topic", "orders", "topic to consume")
	out := flag.String("out", "orders.jsonl", "file to append to")
	flag.Parse()

	file, err := openLines(*out)
	if err != nil {
		return err
	}
	defer file.Close()

	consumer, err := headway.NewBatch(
		kafka.Source{Brokers: strings.Split(*brokers, ","), Group: *group, Topics: []string{*topic}},
		func(_ context.Context, batch []*headway.Record) error { return write(file, batch) },
		headway.Config{
			MaxConcurrency: 1, // One file gains nothing from several writers.
			Batch:          headway.BatchPolicy{MaxRecords: 1000, MaxWait: 200 * time.Millisecond},
		},
	)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return consumer.Run(ctx)
}

// A line has its record's position, because a crash or a retry can write a
// record twice and the position is how a reader tells.
type line struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Key       []byte `json:"key"` // JSON holds bytes as base64.
	Value     []byte `json:"value"`
}

func write(file *lineFile, batch []*headway.Record) error {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, r := range batch {
		if err := encoder.Encode(line{r.Partition, r.Offset, r.Key, r.Value}); err != nil {
			return err
		}
	}
	// A full disk is no record's fault, so none must be blamed for it.
	return headway.Unavailable(file.append(lines.Bytes()))
}
