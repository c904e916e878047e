package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/store"
)

// A contender writes these lines among others: when it wants the next tick, and at its end.
const (
	wantsTick  = "tick"
	resultLine = "result %g CPU s, %d bytes, %d at first\n"
)

const mostBareReads = 10

func inScratch(use func(path string) error) error {
	folder, err := os.MkdirTemp("", "headway-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	return use(filepath.Join(folder, "headway.db"))
}

// settle waits for the store's writer, as the time between real rounds would. A Flush gives up after a second.
func settle(state saved.State) {
	for {
		began := time.Now()
		if state.Flush(); time.Since(began) < time.Second {
			return
		}
	}
}

// cost is that of a monitor that also follows incidents. CPU times are seconds for one round or one bare read.
type cost struct {
	cpu, bare float64
	// filling is the peak while the histories were filled, which could hide that of the rounds.
	peak, filling uint64
}

// contend is a monitor whose ticks come from the process that started it.
func contend(ctx context.Context, size shape, value string, rounds int) error {
	lines := bufio.NewReader(os.Stdin)
	c, err := measureKept(ctx, size, value, rounds, "", func() ([]string, error) {
		fmt.Println(wantsTick)
		line, err := lines.ReadString('\n')
		return strings.Split(strings.TrimSpace(line), ","), err
	})
	fmt.Printf(resultLine, c.cpu, c.peak, c.filling)
	return err
}

// measureStored sets a monitor with a file beside a bare read.
func measureStored(ctx context.Context, size shape, tick ticker, path string, rounds int, profile string) error {
	c, err := measureKept(ctx, size, path, rounds, profile, tick)
	if err != nil {
		return err
	}
	fmt.Printf("with a store: %.3f CPU s for a round and a scrape; %.2f times a bare read (%.3f); peak RSS %d MiB, and %d while filling\n",
		c.cpu, c.cpu/c.bare, c.bare, c.peak>>20, c.filling>>20)
	return nil
}

func measureKept(ctx context.Context, size shape, value string, rounds int, profile string, tick ticker) (c cost, err error) {
	brokers, tickErr := tick()
	place, err := store.Locate(value, os.Getenv)
	if err := errors.Join(tickErr, err); err != nil {
		return c, err
	}
	s, err := newSubject(ctx, size, brokers, place)
	if err != nil {
		return c, err
	}
	defer s.close()
	c.filling, err = peakRSS()
	if err := errors.Join(err, resetPeakRSS()); err != nil {
		return c, err
	}
	defer s.alertAndRemember(ctx, value != store.Memory)()
	if _, err := s.run(ctx, size, tick, settlingRounds); err != nil {
		return c, err
	}
	began := cpuTime()
	if err := profiled(profile, func() error { _, err := s.run(ctx, size, tick, rounds); return err }); err != nil {
		return c, err
	}
	c.cpu = (cpuTime() - began).Seconds() / float64(rounds)
	if problem := s.store.Problem(); problem != "" {
		return c, errors.New(problem)
	}
	if c.peak, err = peakRSS(); err != nil {
		return c, err
	}
	bare, err := bareRead(ctx, brokers, min(rounds, mostBareReads))
	c.bare = bare.Seconds()
	return c, err
}

// alertAndRemember follows incidents until it is stopped. Only the monitor with a file saves them and what it learns, so that all
// of that counts as the store's cost.
func (s *subject) alertAndRemember(ctx context.Context, saving bool) (stop func()) {
	alerter := alert.New(&s.board, slog.New(slog.DiscardHandler))
	if saving {
		alerter.Remember(s.store)
		s.board.Incidents().KeepIn(s.store)
		cluster := s.board.View().Clusters[0].Saved
		s.monitor.Remember(monitor.Memory{
			State: s.store, Identify: func(*snapshot.Snapshot) saved.Cluster { return cluster }, Unreadable: func(error) {},
		})
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { alerter.Run(ctx) })
	return func() { cancel(); running.Wait() }
}

type contender struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Scanner
	cost
}

// await reports whether it wants another tick.
func (c *contender) await() bool {
	for c.out.Scan() {
		if c.out.Text() == wantsTick {
			return true
		}
		_, _ = fmt.Sscanf(c.out.Text(), resultLine, &c.cpu, &c.peak, &c.filling) // Most lines are not the result.
	}
	return false
}

// compareStores lets two monitors take turns at each tick of one cluster, so that both do the same work under the same load.
func compareStores(ctx context.Context, tick ticker, path string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var both [2]contender
	for i, value := range []string{store.Memory, path} {
		cmd := exec.CommandContext(ctx, self, append([]string{"-keep-in", value}, os.Args[1:]...)...) //nolint:gosec // It is this program.
		cmd.Stderr = os.Stderr
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			return err
		}
		defer in.Close()
		both[i] = contender{cmd: cmd, in: in, out: bufio.NewScanner(out)}
		both[i].await()
	}
	for first, going := 0, true; going; first++ {
		brokers, err := tick()
		if err != nil {
			return err
		}
		for turn := range both {
			c := &both[(first+turn)%len(both)]
			_, err := fmt.Fprintln(c.in, strings.Join(brokers, ","))
			going = err == nil && c.await() && going
		}
	}
	without, with := both[0], both[1]
	if err := errors.Join(without.in.Close(), with.in.Close(), without.cmd.Wait(), with.cmd.Wait()); err != nil {
		return err
	}
	fmt.Printf("--store memory: %.3f CPU s for a round and a scrape; peak RSS %d MiB\n", without.cpu, without.peak>>20)
	fmt.Printf("--store FILE:   %.3f CPU s, %.3f times that; peak RSS %d MiB, %+d\n",
		with.cpu, with.cpu/without.cpu, with.peak>>20, (with.peak-without.peak)>>20)
	fmt.Printf("while filling the histories, peak RSS was %d and %d MiB\n", without.filling>>20, with.filling>>20)
	return nil
}
