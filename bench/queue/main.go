// Command queue compares the runtime on real RabbitMQ with a hand-written pool.
// docs/benchmarks.md has the results.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/rabbitnode"
	"github.com/headway/headway/rabbitmq"
)

const (
	queue                             = "work"
	messages, workers, prefetch, runs = 50_000, 256, 1024, 3
	handlerTime                       = 10 * time.Millisecond
)

// A contender consumes until ctx ends, and calls handle once for each message.
type contender func(ctx context.Context, url string, handle func(body []byte)) error

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "queue:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	installs, err := rabbitnode.Installs(ctx)
	if err != nil {
		return err
	}
	for _, install := range installs {
		if err := compareOn(ctx, install); err != nil {
			return err
		}
	}
	return nil
}

func compareOn(ctx context.Context, install rabbitnode.Install) error {
	node, err := rabbitnode.Start(ctx, install)
	if err != nil {
		return err
	}
	defer node.Close()
	var rates [2][]float64
	for range runs {
		for i, consume := range []contender{pool, runtime} {
			rate, err := drain(ctx, node.AMQP("/"), consume)
			if err != nil {
				return err
			}
			rates[i] = append(rates[i], rate)
		}
	}
	median := func(all []float64) float64 { return slices.Sorted(slices.Values(all))[runs/2] }
	fmt.Printf("RabbitMQ %s: pool %.0f/s, Headway %.0f/s, ratio %.2f; each run: %.0f\n",
		node.Version, median(rates[0]), median(rates[1]), median(rates[1])/median(rates[0]), rates)
	return nil
}

// drain times from the start of the first call to the end of the last, and fails on a repeat.
func drain(ctx context.Context, url string, consume contender) (float64, error) {
	if err := fill(ctx, url); err != nil {
		return 0, err
	}
	ctx, stop := context.WithTimeout(ctx, 2*time.Minute)
	defer stop()
	var (
		seen              [messages]atomic.Bool
		handled, repeated atomic.Int64
		took              time.Duration
	)
	began := sync.OnceValue(time.Now)
	err := consume(ctx, url, func(body []byte) {
		began()
		time.Sleep(handlerTime)
		if n, _ := strconv.Atoi(string(body[:8])); seen[n].Swap(true) {
			repeated.Add(1)
		} else if handled.Add(1) == messages {
			took = time.Since(began())
			stop()
		}
	})
	if handled.Load() != messages || repeated.Load() > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d messages were handled, and %d repeated", handled.Load(), messages, repeated.Load()))
	}
	return messages / took.Seconds(), err
}

func connect(url string) (*amqp.Connection, *amqp.Channel, error) {
	conn, err := amqp.Dial(url)
	if err != nil {
		return nil, nil, err
	}
	channel, err := conn.Channel()
	return conn, channel, err
}

func fill(ctx context.Context, url string) error {
	conn, channel, err := connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, deleteErr := channel.QueueDelete(queue, false, false, false)
	_, declareErr := channel.QueueDeclare(queue, true, false, false, false, nil)
	err = errors.Join(deleteErr, declareErr, channel.Confirm(false))
	var last *amqp.DeferredConfirmation
	for n := 0; n < messages && err == nil; n++ {
		last, err = channel.PublishWithDeferredConfirmWithContext(ctx, "", queue, false, false, amqp.Publishing{
			Body: fmt.Appendf(nil, "%08d%92s", n, ""),
		})
	}
	if err == nil {
		_, err = last.WaitContext(ctx)
	}
	return err
}

func pool(ctx context.Context, url string, handle func([]byte)) error {
	conn, channel, err := connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.ConsumeWithContext(ctx, queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for d := range deliveries {
				handle(d.Body)
				_ = d.Ack(false) // One that fails comes back, and is counted as a repeat.
			}
		})
	}
	working.Wait()
	return nil
}

func runtime(ctx context.Context, url string, handle func([]byte)) error {
	source := rabbitmq.Source{URL: url, Queue: queue, Prefetch: prefetch}
	consumer, err := headway.New(source, func(_ context.Context, r *headway.Record) error {
		handle(r.Value)
		return nil
	}, headway.Config{MinConcurrency: workers, MaxConcurrency: workers})
	if err != nil {
		return err
	}
	return consumer.Run(ctx)
}
