// Bench measures Headway's consumer runtime on real Kafka, beside the usual
// ways of consuming. docs/benchmarks.md explains the method. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	rows       []row
	measure    func(context.Context, *bench) (string, error)
	section    string // Names the markers that -write looks for.
	relayRows  string // The start of their names.
	contenders []string
	runs       int
	cpuProfile string
	memProfile string
	write      string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	if encoded := os.Getenv(envJob); encoded != "" {
		return runChild(encoded)
	}
	opts, err := parseFlags()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	setting := describeMachine() // Before this program adds its own load.
	b, err := startBench(ctx, opts)
	if err != nil {
		return err
	}
	defer b.close()

	tables, err := opts.measure(ctx, b)
	if tables == "" {
		return err
	}
	results := setting + " " + b.broker.description + "\n\n" + tables
	fmt.Print(results)
	if err != nil || opts.write == "" {
		return err
	}
	return rewrite(opts.write, opts.section, results)
}

func measureRows(ctx context.Context, b *bench) (string, error) {
	var lines []line
	var failures []error
	for _, r := range b.rows {
		progress("%s", r.name)
		measured, err := r.measure(ctx, b)
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		if err = errors.Join(err, b.broker.deleteTopics()); err != nil {
			progress("  %v", err)
			failures = append(failures, fmt.Errorf("%s: %w", r.name, err))
		}
		lines = append(lines, measured...)
	}
	return table(b.contenders, lines), errors.Join(failures...)
}

func parseFlags() (options, error) {
	opts := options{measure: measureRows, section: "results"}
	var names []string
	for _, r := range allRows() {
		names = append(names, r.name)
	}
	pattern := flag.String("rows", "", "measure the rows that match this `regexp`:\n"+strings.Join(names, "\n")+
		"\nor, if it begins with \"wide\", those of wide-backlog-empty, wide-backlog-sleep and wide-trickle, on 2,000 partitions"+
		"\nor, if it is \"postgres\", compare adaptive concurrency with fixed limits"+
		"\nor, if it is \"relay\", measure headway relay: relay-node, relay-python, relay-go and relay-idle")
	chosen := flag.String("contenders", strings.Join(allContenders, ","), "run the contenders in this `list`")
	flag.IntVar(&opts.runs, "runs", 3, "take the median of this many runs, in the rows that repeat")
	flag.StringVar(&opts.cpuProfile, "cpuprofile", "", "write the CPU profile of the last run of a Go contender to this `file`")
	flag.StringVar(&opts.memProfile, "memprofile", "", "write the heap profile of the last run of a Go contender to this `file`")
	flag.StringVar(&opts.write, "write", "", "replace the results between the markers in this Markdown `file`")
	flag.Parse()
	if flag.NArg() > 0 {
		return opts, fmt.Errorf("unexpected argument %q: pick rows with -rows", flag.Arg(0))
	}
	if opts.runs < 1 {
		return opts, errors.New("-runs must be at least 1")
	}

	match, err := regexp.Compile(*pattern)
	if err != nil {
		return opts, fmt.Errorf("-rows: %w", err)
	}
	opts.rows = allRows()
	wide := strings.HasPrefix(*pattern, "wide")
	if wide {
		opts.rows, opts.section = wideRows(), "wide"
	}
	opts.rows = slices.DeleteFunc(opts.rows, func(r row) bool { return !match.MatchString(r.name) })
	switch {
	case *pattern == "postgres":
		opts.measure, opts.section = measureLimits, "postgres"
	case slices.Contains([]string{"relay", "relay-node", "relay-python", "relay-go", "relay-idle"}, *pattern):
		opts.measure, opts.section, opts.relayRows = measureRelay, "relay", *pattern
	case len(opts.rows) == 0:
		return opts, fmt.Errorf("-rows %q matches none of %s", *pattern, strings.Join(names, ", "))
	}
	if opts.contenders, err = parseContenders(*chosen); err != nil {
		return opts, err
	}
	if wide {
		opts.contenders = intersect(opts.contenders, []string{bare, ours})
	}
	if opts.write != "" {
		// Better to learn of a wrong file now than after minutes of measuring.
		_, _, err = aroundResults(opts.write, opts.section)
	}
	return opts, err
}

// parseContenders returns the named contenders in the order of the table's columns.
func parseContenders(list string) ([]string, error) {
	var chosen []string
	for name := range strings.SplitSeq(list, ",") {
		name = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(allContenders, name) {
			return nil, fmt.Errorf("-contenders: %q is none of %s", name, strings.Join(allContenders, ", "))
		}
		chosen = append(chosen, name)
	}
	return intersect(allContenders, chosen), nil
}

func intersect(ordered, other []string) []string {
	return slices.DeleteFunc(slices.Clone(ordered), func(name string) bool { return !slices.Contains(other, name) })
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
