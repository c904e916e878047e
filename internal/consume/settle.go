package consume

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/vitals"
)

// settle ends a worker's call or write, under the lock.
func (e *Engine) settle(w *worker) {
	e.endSeries(w, w.doneAt)
	w.doneAt = max(w.doneAt, w.takenAt) // Whoever ended its series could only guess when the last call began.
	w.series.items = emptied(w.series.items)
	e.pace.ended(w)
	cancelled := w.ctx.Err() != nil
	if cancelled {
		w.ctx, w.cancel = context.WithCancelCause(context.WithValue(e.calls, excuseKey{}, w))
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
	e.overtaking.ended(w)
	e.releaseHeld(w.doneAt)
	e.updateGate()
	w.items = emptied(w.items)
	w.records = emptied(w.records)
	w.errs = emptied(w.errs)
	w.results = emptied(w.results)
	w.timedOut, w.writeErr = false, nil
}

func (e *Engine) settleCall(w *worker) {
	if shed := len(w.items) - len(w.records); shed > 0 {
		e.rate.charge(-shed, w.doneAt)
	}
	if len(w.records) == 0 {
		e.policy.Inconclusive(w.doneAt)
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
			return lifecycle.Verdict{Again: true, To: lifecycle.Postponed}
		case res.shed:
			e.tally.Shed++
			return lifecycle.Verdict{}
		case res.Kind == failure.None:
			e.tally.class(res.class).Handled++
			return e.judgeSuccess(item, w)
		}
		e.tally.class(res.class).Failed++
		if w.failedWhole {
			return lifecycle.Verdict{Again: true, After: afterWhole, Outage: res.Kind == failure.Unavailable, Slow: e.wasSlow(w)}
		}
		return e.judgeFailure(item, res, w)
	})
}

func (e *Engine) judgeSuccess(item *Item, w *worker) lifecycle.Verdict {
	if t := item.Tenant(); t != nil {
		return e.judgeTenantsSuccess(t, item, w)
	}
	e.policy.Succeeded(item.History())
	if every, wanted := e.policy.WantsProof(w.doneAt); wanted && e.machine.FewKeysFree(w.doneAt-every) {
		return lifecycle.Verdict{KeyDelay: every}
	}
	return lifecycle.Verdict{}
}

// settleWhole handles one error for a whole batch, and returns how long its records wait.
func (e *Engine) settleWhole(w *worker) time.Duration {
	first := 0
	for w.results[first].shed {
		first++
	}
	item, f := w.items[first], w.results[first].Failure
	if item.Tenant() != w.onlyTenant() {
		return e.policy.AfterMixed(rand.Float64())
	}
	after, halve := e.policyOnFailure(item, f, w.doneAt).BatchFailed(f, item.Attempt(), w.doneAt, rand.Float64())
	e.updateTenantGate(item.Tenant(), w.doneAt)
	if halve {
		e.machine.Halve(w.items)
	}
	return after
}

func (e *Engine) judgeFailure(item *Item, res *result, w *worker) lifecycle.Verdict {
	if !e.starting() {
		// Errors at shutdown often come from the rest of the program stopping.
		return lifecycle.Verdict{Again: true}
	}
	c := e.machine.StartHistory(item)
	c.Last = w.howFailed(res)
	decision := e.policyOnFailure(item, res.Failure, w.doneAt).Failed(c, res.Failure, w.doneAt, rand.Float64())
	e.updateTenantGate(item.Tenant(), w.doneAt)
	switch decision.Action {
	case failure.Retry:
		return lifecycle.Verdict{Again: true, After: decision.After, Outage: c.Held == vitals.HeldManyFail, Slow: e.wasSlow(w)}
	case failure.Hold:
		return lifecycle.Verdict{Again: true, After: decision.After, Hold: true}
	default:
		c.DetailBytes = int32(len(res.detail))
		return lifecycle.Verdict{Again: true, To: lifecycle.DeadLetters, Cause: res.cause + res.detail}
	}
}

func (e *Engine) wasSlow(w *worker) bool { return w.doneAt-w.takenAt > e.controller.StallAfter() }

// emptied keeps a slice's memory, but not what it pointed to.
func emptied[T any](s []T) []T {
	if len(s) == 1 {
		s[0] = *new(T) // The usual case, in which clear costs several times as much.
	} else {
		clear(s)
	}
	return s[:0]
}
