package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/headway/headway/internal/testkit/process"
)

// The contenders of the relay's table.
const (
	kafkaJS  = "kafkajs"
	httpLoop = "loop"
	relayed  = "relay"
	pinned   = "pinned" // The relay with a fixed concurrency limit, which shows what adapting costs.
)

const (
	// relayRecords is a multiple of every one of loopWorkers.
	relayRecords = 51_200
	// kafkaJSRecords are the first of the same backlog, so no partition runs dry while it is timed.
	kafkaJSRecords = 2_000
)

// The load loop's figure is that of its best number of connections.
var loopWorkers = []int{32, 256}

// A relayBench has the built program and a backlog for it to read.
type relayBench struct {
	*bench
	binary, topic string
}

// measureRelay must run in the repository's root, where the program's source and node_modules are.
func measureRelay(ctx context.Context, b *bench) (string, error) {
	dir, err := os.MkdirTemp("", "headway-bench-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }() // What stays behind is in the temporary directory.
	rb := relayBench{bench: b, binary: filepath.Join(dir, "headway")}
	build := exec.CommandContext(ctx, "go", "build", "-o", rb.binary, "./cmd/headway") //nolint:gosec // The path is ours.
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build headway, from the repository's root: %w\n%s", err, out)
	}
	if rb.topic, err = b.broker.fill(ctx, backlog{records: relayRecords}.load()); err != nil {
		return "", err
	}
	node, nodeErr := rb.measureNode(ctx)
	empty, emptyErr := rb.measureGo(ctx)
	return table([]string{kafkaJS, httpLoop, pinned, relayed}, []line{node, empty}), errors.Join(nodeErr, emptyErr)
}

func (b relayBench) measureNode(ctx context.Context) (line, error) {
	progress("Node.js, 10 ms handler")
	results, err := takeTurns(b.runs, []string{kafkaJS, pinned, relayed}, func(name string) (result, error) {
		if name == kafkaJS {
			return inOrder(runKafkaJS(ctx, b.job(name, kafkaJSRecords)))
		}
		return inOrder(b.relayToNode(ctx, b.job(name, relayRecords)))
	})
	l := line{work: "10 ms handler in Node.js"}
	l.compareRelay(medians(results, result.rate), kafkaJS)
	return l, err
}

func (b relayBench) measureGo(ctx context.Context) (line, error) {
	progress("Go, empty handler")
	names, workers := []string{pinned, relayed}, map[string]int{}
	for _, n := range loopWorkers {
		name := fmt.Sprint(httpLoop, "-", n)
		names, workers[name] = append(names, name), n
	}
	results, err := takeTurns(b.runs, names, func(name string) (result, error) {
		j := b.job(name, relayRecords)
		return inOrder(serveGo(ctx, j, func(ctx context.Context, url string) error {
			if workers[name] == 0 {
				return b.relay(ctx, j, url)
			}
			j.Contender, j.Workers, j.URL = httpLoop, workers[name], url
			_, err := runProcess(ctx, j)
			return err
		}))
	})
	rates := medians(results, result.rate)
	for name := range workers {
		if rates[name] > rates[httpLoop] {
			rates[httpLoop] = rates[name]
		}
	}
	l := line{work: "Empty handler in Go"}
	l.compareRelay(rates, httpLoop)
	return l, err
}

func (l *line) compareRelay(rates map[string]float64, baseline string) {
	l.figure = "records/s (against the baseline)"
	l.fill(rates, func(_ string, v float64) string { return count(v) + ratio(v, rates[baseline]) })
}

func (b relayBench) job(contender string, records int) job {
	return job{
		Contender: contender, Work: workEmpty, Records: records, Brokers: b.broker.addrs, Topic: b.topic, Group: "bench-" + rand.Text(),
	}
}

// relay runs the program until ctx ends, and says why it stopped.
func (b relayBench) relay(ctx context.Context, j job, url string) error {
	args := []string{
		"relay", "-b", strings.Join(j.Brokers, ","), "--group", j.Group, "--topic", j.Topic, "--to", url, "--listen", "127.0.0.1:0",
	}
	if j.Contender == pinned {
		args = append(args, "--min-concurrency", "256")
	}
	p, err := process.Start(exec.CommandContext(ctx, b.binary, args...), "") //nolint:gosec // We built it.
	if err != nil {
		return err
	}
	return errors.Join(errors.New("the relay stopped"), p.Wait(), errors.New(p.Output()))
}

// whileSending waits for a service's result, and ends the sender before it returns.
// A sender that fails cuts the wait short.
func whileSending(ctx context.Context, send func(context.Context) error, wait func(context.Context) (result, error)) (result, error) {
	deadline, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	ctx, stop := context.WithCancel(deadline)
	defer stop()
	sent := make(chan error, 1)
	go func() {
		err := send(ctx)
		if err != nil {
			stop()
		}
		sent <- err
	}()
	r, err := wait(ctx)
	stop()
	if sendErr := <-sent; err != nil {
		return r, errors.Join(err, sendErr)
	}
	return r, nil
}
