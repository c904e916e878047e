package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway"
)

// idleSettling keeps out of the latencies the records that waited for the
// consumer to join its group, or behind those that did.
const idleSettling = 500 * time.Millisecond

// A handler is the work that every Go contender is given, and the stopwatch
// and the check around it. java/Peer.java has its twin.
type handler struct {
	job job

	start    sync.Once
	began    time.Time
	cpuBegan time.Duration
	called   atomic.Bool

	shareFilled atomic.Bool                      // Set by the contender, for a job with a stuck key.
	consumer    atomic.Pointer[headway.Consumer] // Set if that is the contender.

	next       []atomic.Uint32 // By key, the sequence number that is due.
	latencies  []time.Duration // Each call writes its own element.
	timed      atomic.Int64
	handled    atomic.Int64
	disordered atomic.Int64
	inHandler  atomic.Int64
	inHottest  atomic.Int64
	finished   chan result
}

func newHandler(j job) *handler {
	h := &handler{job: j, next: make([]atomic.Uint32, max(j.Keys, keyCount)), finished: make(chan result, 1)}
	if j.Work == workTime {
		h.latencies = make([]time.Duration, j.Records)
	}
	return h
}

func (h *handler) handle(value []byte) {
	h.start.Do(func() {
		h.began, h.cpuBegan = time.Now(), cpuTime()
		h.called.Store(true)
	})
	if h.job.Work == workBlock {
		select {}
	}
	s := readStamp(value)
	if h.job.Stuck && s.key == stuckKey {
		select {}
	}

	// Checking before the work and advancing after it also catches two calls
	// for one key that overlap.
	if h.next[s.key].Load() != s.sequence && h.job.StuckEvery == 0 {
		h.disordered.Add(1)
	}
	counts := h.work(s)
	h.next[s.key].Store(s.sequence + 1)

	if counts && h.handled.Add(1) == int64(h.job.Records) {
		h.finished <- result{Elapsed: time.Since(h.began), CPU: cpuTime() - h.cpuBegan, TotalCPU: cpuTime(), Traffic: traffic.Load()}
	}
}

// work reports whether the record counts toward the end of the job.
func (h *handler) work(s stamp) bool {
	switch h.job.Work {
	case workSleep:
		began := time.Now()
		time.Sleep(handlerSleep)
		took := int64(time.Since(began))
		h.inHandler.Add(took)
		if s.key == hottestKey {
			h.inHottest.Add(took)
		}
	case workTime:
		published := time.Unix(0, s.published)
		latency := time.Since(published)
		if published.Sub(h.began) < idleSettling {
			return false
		}
		n := h.timed.Add(1)
		if n > int64(len(h.latencies)) {
			return false
		}
		h.latencies[n-1] = latency
	default:
	}
	return true
}

// wait returns when the job's last record has been handled.
func (h *handler) wait(ctx context.Context) (r result, err error) {
	select {
	case r = <-h.finished:
	case <-ctx.Done():
		return r, fmt.Errorf("handled %d of %d records: %w", h.handled.Load(), h.job.Records, context.Cause(ctx))
	}
	if h.job.Stuck && !h.shareFilled.Load() {
		return r, errors.New("the stuck key never filled its partition's share")
	}
	if consumer := h.consumer.Load(); consumer != nil {
		r.Reread = consumer.Stats().RereadBytes
	}
	r.Records, r.Disordered = int64(h.job.Records), h.disordered.Load()
	r.MeanCall = time.Duration(h.inHandler.Load() / r.Records)
	r.MeanHottestCall = time.Duration(h.inHottest.Load() / max(1, int64(h.next[hottestKey].Load())))
	if n := len(h.latencies); n > 0 {
		slices.Sort(h.latencies)
		r.P50, r.P99 = h.latencies[n/2], h.latencies[n*99/100]
	}
	return r, nil
}
