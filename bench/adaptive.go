package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// adaptive, as a number of workers, leaves the limit to Headway.
const adaptive = 0

func limitName(workers int) string {
	if workers == adaptive {
		return "adaptive"
	}
	return fmt.Sprint("fixed ", workers)
}

// measureLimits compares adaptive concurrency with fixed limits, and returns their tables for docs/benchmarks.md.
func measureLimits(ctx context.Context, b *bench) (string, error) {
	progress("postgres")
	database, err := measurePostgres(ctx, b)
	if err = errors.Join(err, b.broker.deleteTopics()); err != nil {
		return "", err
	}
	progress("no dependency")
	overhead, err := measureOverhead(ctx, b)
	return database + "\n" + overhead, err
}

// measureOverhead covers work in which there is nothing to adapt to.
func measureOverhead(ctx context.Context, b *bench) (string, error) {
	var text strings.Builder
	text.WriteString("With no dependency to protect, the rate against that of the best fixed limit:\n\n")
	text.WriteString("| Work | Fixed 1 | Fixed 8 | Fixed 256 | Adaptive |\n|---|--:|--:|--:|--:|\n")
	limits := []int{1, 8, 256, adaptive}
	for _, c := range []struct {
		name    string
		work    work
		backlog backlog
		runs    int
	}{
		{"Empty handler", workEmpty, backlog{records: 2_000_000}, b.runs},
		{"10 ms handler, 8 keys", workSleep, backlog{records: 600, keys: 8}, 1},
	} {
		topics, results := map[backlog]string{}, map[int]series{}
		for range c.runs {
			for _, workers := range limits {
				r, err := b.drain(ctx, topics, c.backlog, job{Contender: ours, Work: c.work, Workers: workers})
				if err != nil {
					return "", fmt.Errorf("%s, %s: %w", c.name, limitName(workers), err)
				}
				progress("  %-10s %v", limitName(workers), r)
				results[workers] = append(results[workers], r)
			}
		}
		best := 0.0
		for _, workers := range limits {
			if workers != adaptive {
				best = max(best, results[workers].median(result.rate))
			}
		}
		text.WriteString("| " + c.name)
		for _, workers := range limits {
			fmt.Fprintf(&text, " | %.2f", results[workers].median(result.rate)/best)
		}
		text.WriteString(" |\n")
	}
	return text.String(), nil
}
