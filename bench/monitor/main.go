// Command monitor measures what one round and one scrape of headway serve cost
// on a large cluster. It needs Linux. docs/benchmarks.md has the results.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// shape is the size of the cluster and of its past. Each group reads all of one topic.
type shape struct{ groups, topics, looks int }

func main() {
	var s shape
	flag.IntVar(&s.groups, "groups", 1000, "groups, of 100 partitions each")
	flag.IntVar(&s.topics, "topics", 100, "topics that the groups are spread over")
	flag.IntVar(&s.looks, "past", fullPast, "looks to replay as the past; fewer are quicker, and leave the history short")
	rounds := flag.Int("rounds", 5, "steady rounds to measure")
	profile := flag.String("profile", "", "write the steady rounds' profiles to `PREFIX`.cpu and PREFIX.heap")
	asCluster := flag.Bool("cluster", false, "be the cluster; the benchmark starts this process itself")
	compare := flag.Bool("store", false, "compare a monitor that has a store with one that has none; give it 120 rounds or more")
	stored := flag.Bool("stored", false, "measure a monitor that has a store, beside a bare read")
	keepIn := flag.String("keep-in", "", "be one of those two, with this `--store`; the benchmark starts this process itself")
	days := flag.Int("days", 0, "write so many days of rounds to a store, and measure its size and its pages")
	first := flag.Bool("first", false, "time a server from its start to all lags, beside a bare read; once for each of -rounds")
	flag.Parse()

	var err error
	switch ctx := context.Background(); {
	case *days > 0:
		err = inScratch(func(path string) error { return measureDays(ctx, path, s.groups, *days) })
	case min(s.groups, s.topics, s.looks, *rounds) < 1 || s.topics > s.groups:
		err = errors.New("-groups, -topics, -past and -rounds must be positive, with no more topics than groups")
	case *asCluster:
		err = serveCluster(ctx, s)
	case *keepIn != "":
		err = contend(ctx, s, *keepIn, *rounds)
	case *first:
		err = withCluster(ctx, func(tick ticker) error { return measureFirst(ctx, s, tick, *rounds) })
	case *stored:
		err = withCluster(ctx, func(tick ticker) error {
			return inScratch(func(path string) error { return measureStored(ctx, s, tick, path, *rounds, *profile) })
		})
	case *compare:
		err = withCluster(ctx, func(tick ticker) error {
			return inScratch(func(path string) error { return compareStores(ctx, tick, path) })
		})
	default:
		err = withCluster(ctx, func(tick ticker) error { return measure(ctx, s, tick, *rounds, *profile) })
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "monitor:", err)
		os.Exit(1)
	}
}

// A ticker moves every end and commit of the cluster, and returns its addresses.
type ticker func() ([]string, error)

// withCluster starts the cluster's process, which ends when its input does.
func withCluster(ctx context.Context, use func(ticker) error) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, append([]string{"-cluster"}, os.Args[1:]...)...) //nolint:gosec // It is this program.
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), "GOGC=100", "GOMEMLIMIT=off")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return fmt.Errorf("start the cluster: %w", err)
	}
	lines := bufio.NewReader(out)
	err = use(func() ([]string, error) {
		_, writeErr := io.WriteString(in, "\n")
		line, readErr := lines.ReadString('\n')
		return strings.Split(strings.TrimSpace(line), ","), errors.Join(writeErr, readErr)
	})
	return errors.Join(err, in.Close(), cmd.Wait())
}
