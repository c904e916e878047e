package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// The contenders.
const (
	bare         = "bare"
	perPartition = "partition"
	hashedLanes  = "lanes"
	java         = "java"
	ours         = "headway"
)

var allContenders = []string{bare, perPartition, hashedLanes, java, ours}

// A work is what the handler does with a record.
type work string

const (
	workEmpty work = "empty" // Checks the order, and no more.
	workSleep work = "sleep" // Also sleeps for handlerSleep.
	workTime  work = "time"  // Also notes how long ago the record was published.
	workBlock work = "block" // Never returns.
)

const handlerSleep = 10 * time.Millisecond

// A job is one run of one contender.
type job struct {
	Contender  string
	Work       work
	Workers    int
	Records    int   // The run ends when this many have been handled.
	Keys       int   // If there are more than keyCount.
	Stuck      bool  // The topic also holds records of stuckKey.
	Tenants    bool  // Set Config.Tenant.
	StuckEvery int64 // If set, the records at multiples of this offset stay in the buffer.
	DownFor    int   // The troubled tenant fails until so many records have been handled.

	Brokers      []string
	Topic, Group string
	URL          string // Where the load loop posts.

	CPUProfile, MemProfile string
}

// A result covers a job from the start of the first call to the end of the last.
type result struct {
	Records    int64
	Disordered int64
	Elapsed    time.Duration
	CPU        time.Duration // User and system time of the whole process.
	P50, P99   time.Duration // From publication to the handler, for workTime.
	PeakRSS    uint64        // For workBlock.
	Reread     uint64        // Bytes that were fetched again.

	// These two count from the start of the process, for a Go contender.
	TotalCPU time.Duration
	Traffic  int64

	// For workSleep: the mean time in the handler, over all calls and over those
	// for hottestKey, if it has any.
	MeanCall, MeanHottestCall time.Duration
}

func (r result) rate() float64 { return float64(r.Records) / r.Elapsed.Seconds() }

func (r result) cpuMicros() float64 { return r.CPU.Seconds() * 1e6 / float64(r.Records) }

// shareOfBound compares the rate with the best possible: every worker busy, or
// the hottest key, which has hotShare of the records, never waiting. That key's
// calls are timed apart, because they also run alone, and are then quicker.
func (r result) shareOfBound(workers int, hotShare float64) float64 {
	hotCall := cmp.Or(r.MeanHottestCall, r.MeanCall)
	return r.rate() * max(r.MeanCall.Seconds()/float64(workers), hotCall.Seconds()*hotShare)
}

func (r result) String() string {
	switch {
	case r.PeakRSS > 0:
		return "peak RSS " + humanize.IBytes(r.PeakRSS)
	case r.P99 > 0:
		return fmt.Sprintf("p50 %v, p99 %v; %v", r.P50, r.P99, r.totals())
	}
	return fmt.Sprintf("%d records in %v: %.0f/s, %.2f µs of CPU each; %v",
		r.Records, r.Elapsed.Round(time.Millisecond), r.rate(), r.cpuMicros(), r.totals())
}

func (r result) totals() string {
	return fmt.Sprintf("in all %v of CPU and %s of traffic", r.TotalCPU.Round(time.Millisecond), humanize.Bytes(uint64(r.Traffic)))
}

// A series holds the runs of one contender in one row.
type series []result

func (s series) median(figure func(result) float64) float64 {
	figures := make([]float64, len(s))
	for i, r := range s {
		figures[i] = figure(r)
	}
	slices.Sort(figures)
	return (figures[(len(s)-1)/2] + figures[len(s)/2]) / 2
}
