package consume

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/headway/headway/internal/consume/concurrency"
	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/vitals"
)

// settle ends a worker's call or write, under the lock.
func (e *Engine) settle(w *worker) {
	e.pace.ended(w)
	cancelled := w.ctx.Err() != nil
	if cancelled {
		w.ctx, w.cancel = context.WithCancelCause(e.calls)
	}
	switch {
	case w.writing:
		e.machine.Finish(w.items, w.doneAt, func(int) lifecycle.Verdict { return e.judgeWrite(w) })
	case cancelled:
		// A cancelled call proves nothing, even if it returned nil: it may have given up early.
		e.machine.Finish(w.items, w.doneAt, func(int) lifecycle.Verdict { return lifecycle.Verdict{Again: true} })
	default:
		e.settleCall(w)
	}
	e.releaseHeld(w.doneAt)
	e.updateGate()
	w.items, w.records, w.errs, w.results = emptied(w.items), emptied(w.records), emptied(w.errs), emptied(w.results)
	w.timedOut, w.writeErr = false, nil
}

func (e *Engine) settleCall(w *worker) {
	if shed := len(w.items) - len(w.records); shed > 0 {
		e.rate.charge(-shed, w.doneAt)
	}
	if len(w.records) == 0 {
		e.policy.Unprobed(w.doneAt)
	} else {
		e.measure(w)
	}
	var afterWhole time.Duration
	if w.failedWhole {
		afterWhole = e.settleWhole(w)
	}
	e.machine.Finish(w.items, w.doneAt, func(i int) lifecycle.Verdict {
		item, res := w.items[i], &w.results[i]
		switch {
		case res.shed && e.settings.Shed.Postpone:
			return lifecycle.Verdict{Again: true, To: lifecycle.Later}
		case res.shed:
			e.tally.Shed++
			return lifecycle.Verdict{}
		case res.Kind == failure.None:
			e.tally.class(res.class).Handled++
			e.policy.Succeeded(item.Case())
			if every, wanted := e.policy.WantsProof(w.doneAt); wanted && e.machine.FewKeysFree(w.doneAt-every) {
				return lifecycle.Verdict{After: every}
			}
			return lifecycle.Verdict{}
		}
		e.tally.class(res.class).Failed++
		if w.failedWhole {
			return lifecycle.Verdict{Again: true, After: afterWhole}
		}
		return e.judgeFailure(item, res, w.doneAt)
	})
}

// settleWhole handles one error for a whole batch, and returns how long its records wait.
func (e *Engine) settleWhole(w *worker) time.Duration {
	first := 0
	for w.results[first].shed {
		first++
	}
	after, halve := e.policy.BatchFailed(w.results[first].Failure, w.items[first].Attempt(), w.doneAt, rand.Float64())
	if halve {
		e.machine.Halve(w.items)
	}
	return after
}

func (e *Engine) judgeFailure(item *Item, res *result, now time.Duration) lifecycle.Verdict {
	if !e.starting() {
		// Errors at shutdown often come from the rest of the program stopping.
		return lifecycle.Verdict{Again: true}
	}
	c := e.machine.OpenCase(item)
	decision := e.policy.Failed(c, res.Failure, now, rand.Float64())
	if decision.Action == failure.Retry {
		return lifecycle.Verdict{Again: true, After: decision.After}
	}
	c.DetailBytes = int32(len(res.detail))
	return lifecycle.Verdict{
		Again: true, After: decision.After, To: lifecycle.DeadLetters, Cause: res.cause + res.detail, Hold: decision.Action == failure.Hold,
	}
}

// measure shows a call to the counters and to the concurrency controller.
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
	e.tally.call(w, outcome != concurrency.Succeeded)
	e.machine.SetQuick(e.pace.quick())
	e.controller.Ended(concurrency.Call{
		Start: w.takenAt, End: w.doneAt, Records: len(w.records), Outcome: outcome,
		Running: e.machine.Calls(), Waiting: e.wantsWorkers(),
	})
}

// showsOverload reports whether a record's result should lower concurrency.
func (e *Engine) showsOverload(w *worker, i int) bool {
	switch kind := w.results[i].Kind; {
	case kind == failure.None || w.items[i].Attempt() > 1:
		// A few records that fail every time would otherwise bring the limit down to one.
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

func (e *Engine) releaseHeld(now time.Duration) {
	if e.policy.RetriesHeld {
		e.machine.RetryHeld(now)
		return
	}
	for e.machine.Held() > 0 && e.policy.MayDeadLetter(now) {
		e.machine.ReleaseHeld(now).Case().Held = vitals.HeldRetrying
	}
}

// updateGate passes the policies' advice on to the machine.
func (e *Engine) updateGate() {
	open, _, probeAt := e.policy.Breaker()
	gate := lifecycle.Gate{Concurrency: e.controller.Limit(), NotBefore: e.rate.notBefore(), Probing: open}
	if open {
		// Probes must not wait for calls that hang.
		gate.Concurrency, gate.NotBefore = e.settings.MaxConcurrency, max(gate.NotBefore, probeAt)
	}
	e.machine.SetGate(gate)
}

// SetDeadLetterLimits changes them while running.
func (e *Engine) SetDeadLetterLimits(limits failure.Limits) {
	now := e.lock()
	defer e.unlock(now)
	e.policy.SetLimits(limits, now)
	e.releaseHeld(now)
}

// emptied keeps a slice's memory, but not what it pointed to.
func emptied[T any](s []T) []T {
	if len(s) == 1 {
		s[0] = *new(T) // The usual case, in which clear costs several times as much.
	} else {
		clear(s)
	}
	return s[:0]
}
