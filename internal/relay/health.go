package relay

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/headway/headway"
)

// accepted is what a target has answered 2xx to. One that rejects everything is more
// likely set up wrongly than given only bad records. A record with no value shows
// nothing of how it reads values.
type accepted struct{ record, value atomic.Bool }

func (a *accepted) add(record *headway.Record) {
	set(&a.record, true)
	if len(record.Value) > 0 {
		set(&a.value, true)
	}
}

// set writes only a change. Every call comes here, and a write takes the memory away from the other cores.
func set(flag *atomic.Bool, to bool) {
	if flag.Load() != to {
		flag.Store(to)
	}
}

// any reports whether it has accepted a record like this one.
func (a *accepted) any(like *headway.Record) bool {
	return a.value.Load() || (len(like.Value) == 0 && a.record.Load())
}

// health is what the relay sees of the service and the runtime's breaker does not.
type health struct {
	// overdue have a call that outlasted the timeout, and none has been answered since.
	overdue witnesses
	// rejections counts the records that were rejected since one was accepted.
	rejections atomic.Int64
	rejectedOf witnesses
	// These say that a record with a value has ever been rejected, and accepted.
	valueRejected, valueAccepted atomic.Bool
}

// watch notes the timeout of a call, until stop is called.
func (h *health) watch(ctx context.Context, who tenant) (stop func() bool) {
	return afterDeadline(ctx, func() {
		<-ctx.Done()
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			h.overdue.add(who)
		}
	})
}

// afterDeadline costs less than [context.AfterFunc], for which the runtime would have to set a timer too.
func afterDeadline(ctx context.Context, f func()) (stop func() bool) {
	deadline, found := ctx.Deadline()
	if !found {
		return func() bool { return true }
	}
	return time.AfterFunc(time.Until(deadline), f).Stop
}

func (h *health) answered() { h.overdue.clear() }

func (h *health) accepted(record *headway.Record) {
	if h.rejections.Load() != 0 {
		h.rejections.Store(0)
	}
	h.rejectedOf.clear()
	if len(record.Value) > 0 {
		set(&h.valueAccepted, true)
	}
}

func (h *health) rejected(record *headway.Record, who tenant) {
	if len(record.Value) > 0 {
		h.valueRejected.Store(true)
	}
	if record.Attempt == 1 { // One bad record on a quiet topic is rejected again and again.
		h.rejections.Add(1)
		h.rejectedOf.add(who)
	}
}

// NotReady says why the service cannot be called ready, or is empty. A service that
// has nothing to do is ready, so that a rollout does not wait on a quiet topic.
func (r *Relay) NotReady(stats *headway.Stats) string {
	const manyRejections = 10
	neverWorked := (stats.Handled == 0 && stats.Failed > 0) || (r.health.valueRejected.Load() && !r.health.valueAccepted.Load())
	switch {
	case neverWorked && stats.BufferedRecords > 0:
		return "the service has accepted no record yet: it is failing every call. Mend it, or check --content-type. " +
			"If the records are bad, set --give-up-after"
	case stats.BreakerOpen:
		return "the service is failing every call"
	case r.health.overdue.several.Load() && stats.Running > 0:
		return "the service has not answered within --timeout"
	case stats.Handled == 0 && stats.BufferedRecords > 0:
		return "the service has accepted no record yet"
	case stats.Held > 0 && r.health.rejections.Load() >= manyRejections && r.health.rejectedOf.several.Load():
		return "the service is rejecting every record"
	default:
		return ""
	}
}
