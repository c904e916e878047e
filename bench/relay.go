package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/testkit/process"
)

// The contenders of the relay's table.
const (
	serial   = "serial"
	byHand   = "by-hand"
	httpLoop = "loop"
	alone    = "alone" // The relay, to a service that does not offer to take joined requests.
	relayed  = "relay"
)

// Every contender reads the start of one backlog, for some seconds.
const (
	// relayRecords is a multiple of every one of loopWorkers.
	relayRecords  = 51_200
	joinedRecords = 400_000
)

var (
	kafkaJS     = []string{"node", "bench/node/kafkajs.js"}
	nodeService = []string{"node", "bench/node/service.js"}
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
	if rb.topic, err = b.broker.fill(ctx, backlog{records: joinedRecords}.load()); err != nil {
		return "", err
	}
	var lines []line
	var failures []error
	for _, r := range []struct {
		name    string
		measure func(context.Context) (line, error)
	}{{"relay-node", rb.measureNode}, {"relay-python", rb.measurePython}, {"relay-go", rb.measureGo}, {"relay-idle", rb.measureIdle}} {
		if strings.HasPrefix(r.name, b.relayRows) {
			l, err := r.measure(ctx)
			lines, failures = append(lines, l), append(failures, err)
		}
	}
	return table([]string{serial, byHand, httpLoop, alone, relayed}, lines), errors.Join(failures...)
}

func (b relayBench) measureNode(ctx context.Context) (line, error) {
	records := map[string]int{serial: 2_000, byHand: joinedRecords, alone: relayRecords, relayed: joinedRecords}
	return b.measureSleep(ctx, "Node.js", kafkaJS, nodeService, records)
}

func (b relayBench) measurePython(ctx context.Context) (line, error) {
	out, err := exec.CommandContext(ctx, "make", "--silent", "--no-print-directory", "python-env").Output()
	if err != nil {
		return line{}, fmt.Errorf("make python-env: %w", err)
	}
	python := strings.TrimSpace(string(out))
	consumer, service := []string{python, "bench/python/bench_serial.py"}, []string{python, "bench/python/bench_service.py"}
	return b.measureSleep(ctx, "Python", consumer, service, map[string]int{serial: 200, alone: 8_000, relayed: relayRecords})
}

// measureSleep runs the contenders that have a number of records.
func (b relayBench) measureSleep(ctx context.Context, language string, consumer, service []string, records map[string]int) (line, error) {
	progress("%s, 10 ms handler", language)
	names := slices.DeleteFunc([]string{serial, byHand, alone, relayed}, func(name string) bool { return records[name] == 0 })
	results, err := takeTurns(b.runs, names, func(name string) (result, error) {
		j := b.job(name, records[name])
		j.Work = workSleep
		if name == serial || name == byHand {
			return inOrder(runScript(ctx, consumer, j))
		}
		return inOrder(b.relayToScript(ctx, service, j))
	})
	l := line{work: "10 ms handler in " + language}
	l.compareRelay(medians(results, result.rate), serial)
	return l, err
}

func (b relayBench) measureIdle(ctx context.Context) (line, error) {
	progress("Node.js, idle topic")
	results, err := takeTurns(b.runs, []string{alone, relayed}, func(name string) (r result, err error) {
		j := b.job(name, 500)
		j.Work = workTime
		if j.Topic, err = b.broker.createTopic(ctx, partitions); err != nil {
			return r, err
		}
		trickle := func(ctx context.Context) error { return b.broker.trickle(ctx, j.Topic, partitions, 4*time.Millisecond) }
		consume := func(ctx context.Context) (result, error) { return b.relayToScript(ctx, nodeService, j) }
		return inOrder(whileSending(ctx, trickle, consume))
	})
	p50 := medians(results, func(r result) float64 { return r.P50.Seconds() * 1e3 })
	p99 := medians(results, func(r result) float64 { return r.P99.Seconds() * 1e3 })
	l := line{work: "Idle topic, Node.js", figure: "ms from publication to handler, p99 (p50)"}
	l.fill(p99, func(name string, v float64) string { return fmt.Sprintf("%.2f (%.2f)", v, p50[name]) })
	return l, err
}

func (b relayBench) measureGo(ctx context.Context) (line, error) {
	progress("Go, empty handler")
	names, workers := []string{alone}, map[string]int{}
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
