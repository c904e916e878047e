package consume

import (
	"math"
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/concurrency"
	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/vitals"
)

// measure shows a call to the counters and to the policies on concurrency.
func (e *Engine) measure(w *worker) {
	outcome := concurrency.Failed
	for i := range w.results {
		res := &w.results[i]
		if e.showsOverload(w, i) {
			outcome = concurrency.Overloaded
			break
		}
		if res.Kind == failure.None && !res.shed {
			outcome = concurrency.Succeeded
		}
	}
	if outcome == concurrency.Succeeded {
		e.overtaking.succeeded(w)
	}
	if i := slices.IndexFunc(w.results, func(res result) bool { return res.Kind != failure.None }); i >= 0 {
		e.recent.failedBy(w.howFailed(&w.results[i]))
	}
	if i := slices.IndexFunc(w.items, func(item *Item) bool { return item.Attempt() > 1 }); i >= 0 && !failsAlone(w.items[i]) {
		kind := w.results[i].Kind
		e.retries.Ended(kind == failure.None || kind == failure.Permanent, w.takenAt, w.doneAt, e.controller.Limit())
	}
	e.tally.call(w, outcome != concurrency.Succeeded)
	e.machine.SetQuick(e.pace.quick())
	if w.takenAt < e.controlledFrom {
		outcome = concurrency.Failed // It says nothing of what the new dependency can take.
	}
	e.controller.Ended(concurrency.Call{
		Start: min(w.takenAt+w.excused, w.doneAt), End: w.doneAt, Records: len(w.records), Outcome: outcome,
		Running: max(1, e.runningWithinLimit()), Waiting: e.wantsWorkers(), Overtaken: w.overtaken,
	})
}

func (w *worker) howFailed(res *result) vitals.Failure {
	switch {
	case res.Kind == failure.Permanent:
		return vitals.FailurePermanent
	case res.Kind == failure.Unavailable:
		return vitals.FailureUnavailable
	case res.panicked:
		return vitals.FailurePanic
	case w.timedOut:
		return vitals.FailureTimeout
	default:
		return vitals.FailureError
	}
}

// showsOverload reports whether a record's result should lower concurrency.
func (e *Engine) showsOverload(w *worker, i int) bool {
	switch kind := w.results[i].Kind; {
	case kind == failure.None || w.items[i].Attempt() > 1:
		// A few records that fail every time would otherwise bring the limit down to one.
		return false
	case w.failedWhole && w.items[i].Tenant() != w.onlyTenant(), failsAlone(w.items[i]):
		// It may be one tenant's dependency.
		return false
	case w.overtaken || e.policyOf(w.items[i]).Partial():
		// The dependency is serving others, so fewer calls would not have helped this one.
		return false
	case kind == failure.Unavailable || w.timedOut:
		return true
	default:
		// Few handlers say Unavailable when a pool or a server turns them away.
		return kind == failure.Unknown && !w.failedWhole && e.policy.ManyFail()
	}
}

// wantsWorkers reports whether only the limit on concurrency holds work back.
func (e *Engine) wantsWorkers() bool { return e.machine.Waiting() && e.machine.Saturated() }

func (e *Engine) runningWithinLimit() int { return e.machine.Calls() - e.overtaking.calls }

// updateGate passes the policies' advice on to the machine.
func (e *Engine) updateGate() {
	open, _, probeAt := e.policy.Breaker()
	limit := e.controller.Limit()
	perCall := min(e.settings.CallRecords, math.MaxInt32)
	gate := lifecycle.Gate{
		Concurrency: min(limit+e.overtaking.calls, e.settings.MaxConcurrency), NotBefore: e.rate.notBefore(),
		Retries: e.retries.Calls(limit) * perCall, RetriesNotBefore: e.retries.NotBefore(),
	}
	if open {
		// Probes must not wait for calls that hang.
		gate.Concurrency, gate.NotBefore = e.settings.MaxConcurrency, max(gate.NotBefore, probeAt)
		gate.Probing = true
	}
	e.machine.SetGate(gate)
}

// overtaking finds the calls that are stuck on something of their own, such as one tenant's
// endpoint, since calls that began long after them have succeeded. They are no load on what
// the others use, so they do not count against the limit, but only against MaxConcurrency.
type overtaking struct {
	// latest is when the last call to begin of those that have succeeded began.
	latest time.Duration
	calls  int
}

func (o *overtaking) succeeded(w *worker) { o.latest = max(o.latest, w.takenAt) }

func (o *overtaking) review(workers []*worker, by time.Duration) {
	for _, w := range workers {
		if len(w.items) > 0 && !w.writing && !w.overtaken && w.takenAt+by <= o.latest {
			w.overtaken = true
			o.calls++
		}
	}
}

func (o *overtaking) ended(w *worker) {
	if w.overtaken {
		w.overtaken = false
		o.calls--
	}
}
