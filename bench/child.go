package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

// envJob turns this program into a child that does the job encoded in it.
const envJob = "HEADWAY_BENCH_JOB"

const (
	// rssCap ends a run that might otherwise take all of the machine's memory.
	rssCap = 1 << 30
	// rssSettled is how long a blocked contender's memory must have stopped growing.
	rssSettled = 4 * time.Second
)

func runChild(encoded string) error {
	var j job
	if err := json.Unmarshal([]byte(encoded), &j); err != nil {
		return fmt.Errorf("read %s: %w", envJob, err)
	}
	stopProfiles, err := startProfiles(j)
	if err != nil {
		return err
	}

	deadline, cancel := context.WithTimeout(context.Background(), jobTimeout)
	defer cancel()
	ctx, stop := context.WithCancelCause(deadline)
	h := newHandler(j)
	go func() {
		err := goContenders[j.Contender](ctx, j, h)
		stop(errors.Join(errors.New("the consumer stopped"), err))
	}()

	var r result
	if j.Work == workBlock {
		r.PeakRSS, err = settledPeakRSS(ctx, h)
	} else {
		r, err = h.wait(ctx)
	}
	if err == nil && j.StuckEvery > 0 {
		r.PeakRSS, err = peakRSS()
	}
	if err = errors.Join(err, stopProfiles()); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

// settledPeakRSS waits until the handler is blocked and the peak has stopped
// rising, or until the peak passes rssCap.
func settledPeakRSS(ctx context.Context, h *handler) (uint64, error) {
	var level uint64
	since := time.Now()
	for {
		peak, err := peakRSS()
		if err != nil || peak > rssCap {
			return peak, err
		}
		if peak > level+1<<20 || !h.called.Load() {
			level, since = peak, time.Now()
		}
		if time.Since(since) > rssSettled {
			return peak, nil
		}
		select {
		case <-ctx.Done():
			return 0, fmt.Errorf("wait for a blocked handler and steady memory: %w", context.Cause(ctx))
		case <-time.After(200 * time.Millisecond): // Each reading leaves garbage, which must not pass for growth.
		}
	}
}

func startProfiles(j job) (stop func() error, err error) {
	var cpu *os.File
	if j.CPUProfile != "" {
		if cpu, err = os.Create(j.CPUProfile); err != nil {
			return nil, err
		}
		if err := pprof.StartCPUProfile(cpu); err != nil {
			return nil, err
		}
	}
	return func() error {
		var err error
		if cpu != nil {
			pprof.StopCPUProfile()
			err = cpu.Close()
		}
		if j.MemProfile != "" {
			err = errors.Join(err, writeHeapProfile(j.MemProfile))
		}
		return err
	}, nil
}

func writeHeapProfile(path string) error {
	file, err := os.Create(path) //nolint:gosec // The user names the file.
	if err != nil {
		return err
	}
	runtime.GC() // The profile describes the heap as of the last collection.
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}
