package consume

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/headway/headway/internal/consume/concurrency"
	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/internal/vitals"
)

const (
	// The policies are given the time at each tick. Problems are looked for, and the
	// process is sampled, at every so many.
	tickInterval   = 50 * time.Millisecond
	ticksPerReview = 5
	ticksPerSample = 20
	// longStop is when a partition that is full behind one record is reported.
	longStop = 10 * time.Second
	// warnShare is the share of the objective at which the wait is reported.
	warnShare = 0.8
)

// warnings keep what can happen for every record from flooding the log.
type warnings struct{ failures, panics, objective, longCalls, shed, callbacks, behind, sharedKeys, disproved *rate.Sometimes }

func newWarnings() warnings {
	return warnings{
		failures:   &rate.Sometimes{First: 5, Interval: 5 * time.Second},
		panics:     &rate.Sometimes{Interval: reminderInterval},
		callbacks:  &rate.Sometimes{First: 5, Interval: reminderInterval},
		objective:  &rate.Sometimes{Interval: reminderInterval},
		shed:       &rate.Sometimes{Interval: 10 * time.Second},
		longCalls:  &rate.Sometimes{Interval: reminderInterval},
		behind:     &rate.Sometimes{Interval: reminderInterval},
		sharedKeys: &rate.Sometimes{First: 1},
		disproved:  &rate.Sometimes{First: 1},
	}
}

func (e *Engine) warnOfFailure(item *Item, cause string, err error) {
	e.warnings.failures.Do(func() {
		attrs := append(placeOf(item), "attempt", item.Attempt(), "error", cause)
		// Unwrapping would run the user's code, which panics for a nil pointer in an error.
		if p, panicked := err.(*panicError); panicked { //nolint:errorlint // It is never wrapped.
			attrs = append(attrs, "stack", string(p.stack))
		}
		e.settings.Logger.Warn("the handler failed", attrs...)
	})
}

func placeOf(item *Item) []any {
	place := []any{"topic", item.Lane().Topic, "partition", item.Lane().Partition, "offset", item.Offset()}
	if name := item.TenantName(); name != "" {
		place = append(place, "tenant", name)
	}
	return place
}

// watcher is what the watch remembers between reviews.
type watcher struct {
	process    vitals.Process
	stops      map[lifecycle.ID]stop
	shedLogged uint64
}

// watch tells the policies of time, and looks for the problems that no event announces.
func (e *Engine) watch(ctx context.Context) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	var w watcher
	for ticks := 0; ; ticks++ {
		if ticks%ticksPerSample == 0 {
			var sample vitals.Vitals
			sample.CPUShare, sample.Processors, sample.Retransmits = w.process.Sample(time.Now())
			e.mu.Lock()
			e.recent.process = sample
			e.mu.Unlock()
			e.reportOpenFiles()
		}
		select {
		case <-ctx.Done():
			e.logShed(&w)
			return
		case <-ticker.C:
		}
		e.tick()
		if (ticks+1)%ticksPerReview == 0 {
			e.review(&w)
		}
	}
}

func (e *Engine) tick() {
	now := e.lock()
	defer e.unlock(now)
	e.tickedAt.Store(int64(now))
	e.overtaking.review(e.workers, e.controller.StallAfter())
	limit := e.limitNow(now)
	// Cuts that were made before a partial outage was known were for nothing.
	misjudged := e.controller.Bound() == concurrency.Overload && e.policy.Partial()
	if limit == vitals.LimitPaused || limit == vitals.LimitBreaker || limit == vitals.LimitRate || misjudged {
		e.controller.Interrupt(now)
	} else {
		e.controller.Tick(now, e.runningWithinLimit(), e.wantsWorkers())
	}
	e.recent.tick(limit, e.tally.callTotals)
	retrying, _ := e.machine.Failing()
	load := failure.Load{Retrying: retrying, Running: e.machine.Calls(), AtRest: e.machine.AtRest()}
	if e.settings.Tenants {
		e.tickTenants(now)
	} else {
		load.Outstanding = e.machine.Outstanding()
	}
	e.policy.Review(load, now)
	e.releaseHeld(now)
	e.updateGate()
}

func (e *Engine) review(w *watcher) {
	now := e.lock()
	e.machine.Reshare(now)
	e.machine.ReviewTenants(now)
	e.releaseTenantsHeld(now)
	wait, shed := e.tally.longestWait, e.tally.Shed
	e.tally.longestWait, e.tally.wallEpoch = 0, time.Now().UnixNano()-int64(time.Since(e.epoch))
	slowest, since := e.slowestCall()
	slowDrain := e.slowDrain(now)
	e.unlock(now)

	e.SetProblem("draining", OfKind(ErrStalled, slowDrain))
	e.reportCallbacks()
	lanes := e.ReviewFailures()
	e.warnOfWait(wait, lanes)
	w.stops = e.reportStops(w.stops, lanes, now)
	if slowest != nil && now-since >= e.longCall() {
		e.warnings.longCalls.Do(func() {
			e.settings.Logger.Warn("a call has been running for long; its key stays locked until it ends",
				append(placeOf(slowest), "running", (now-since).Round(time.Second))...)
		})
	}
	if shed > w.shedLogged {
		e.warnings.shed.Do(func() { e.logShed(w) })
	}
	e.problems.remind()
}

func (e *Engine) logShed(w *watcher) {
	e.mu.Lock()
	shed := e.tally.Shed
	e.mu.Unlock()
	if shed > w.shedLogged {
		e.settings.Logger.Warn("shed records that had waited too long", "records", shed-w.shedLogged, "moved", e.settings.Shed.Postpone)
		w.shedLogged = shed
	}
}

// longCall is when a call that has not returned is reported.
func (e *Engine) longCall() time.Duration {
	if e.settings.Timeout == 0 {
		return time.Minute
	}
	return min(time.Minute, e.settings.Timeout+time.Second) // A call that heeds its context has ended by then.
}

func (e *Engine) slowestCall() (first *Item, since time.Duration) {
	for _, w := range e.workers {
		if len(w.items) > 0 && (first == nil || w.takenAt < since) {
			first, since = w.items[0], w.takenAt
		}
	}
	return first, since
}

// warnOfWait also counts records that are still waiting, since those may never be handled.
func (e *Engine) warnOfWait(wait time.Duration, lanes []lifecycle.State) {
	for _, lane := range lanes {
		if lane.HeadPublished != 0 {
			wait = max(wait, time.Since(time.Unix(0, lane.HeadPublished)))
		}
	}
	if objective := e.settings.Objective; objective > 0 && float64(wait) >= warnShare*float64(objective) {
		e.warnings.objective.Do(func() {
			e.settings.Logger.Warn("records wait for 80% of the objective or more",
				"wait", wait.Round(time.Millisecond), "objective", objective)
		})
	}
}

// stop is a full lane whose oldest record, but for those of tenants that are left behind, has been the same since a time.
type stop struct {
	front int64
	since time.Duration
}

// reportStops names the records behind which a partition's share has filled, so
// that even its other keys no longer run.
func (e *Engine) reportStops(before map[lifecycle.ID]stop, lanes []lifecycle.State, now time.Duration) map[lifecycle.ID]stop {
	key := func(id lifecycle.ID) string { return fmt.Sprintf("stopped %s/%d", id.Topic, id.Partition) }
	stops := map[lifecycle.ID]stop{}
	for _, lane := range lanes {
		if lane.Pauses != lifecycle.ShareFull && lane.Pauses != lifecycle.BudgetFull {
			continue
		}
		s, known := before[lane.ID]
		if !known || s.front != lane.Front {
			s = stop{lane.Front, now}
		}
		stops[lane.ID] = s
		switch {
		case now-s.since < longStop:
		case lane.Pauses == lifecycle.BudgetFull:
			e.SetProblem(key(lane.ID), OfKind(ErrStalled, e.settings.Reader.Errorf(
				"partition %d of %q has stopped: other partitions fill the buffer with records larger than their shares; raise %s",
				lane.Partition, lane.Topic, setting.MaxBufferBytes)))
		case lane.AtBound || (len(lane.Apart) > 0 && lane.FrontPublished == 0):
			e.SetProblem(key(lane.ID), OfKind(ErrStalled, fmt.Errorf(
				"partition %d of %q has stopped: its share of the buffer is full of records that wait, of %d tenants, and no more "+
					"can be left behind", lane.Partition, lane.Topic, len(lane.Apart))))
		default:
			e.SetProblem(key(lane.ID), OfKind(ErrStalled, fmt.Errorf(
				"partition %d of %q has stopped: its share of the buffer is full behind offset %d, now on attempt %d",
				lane.Partition, lane.Topic, lane.Front, lane.HeadAttempt)))
		}
	}
	for id, s := range before {
		if stops[id] != s {
			e.SetProblem(key(id), nil)
		}
	}
	return stops
}
