package consume

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/concurrency"
	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/consume/lifecycle"
)

const (
	// mostRemembered bounds the tenants with no failing record whose spent tokens are remembered.
	mostRemembered = 1024
	// A tenant may hold one of slowShare parts of the workers with slow calls. After hangsAfter, it counts as down.
	slowShare  = 4
	hangsAfter = 10 * time.Second
	// allDownAfter is how long nothing must have succeeded before most tenants' outages count as one.
	allDownAfter = 10 * time.Second
)

// tenantPolicies are what the engine knows of the tenants in trouble.
type tenantPolicies struct {
	// failed are those that have a Policy, the earliest first.
	failed []*lifecycle.Tenant
	// slow are those that hold too many workers.
	slow   map[*lifecycle.Tenant]bool
	probes failure.Probes
	// down counts those whose breakers are open.
	down int
}

// policyOf is the one that judges an item.
func (e *Engine) policyOf(item *Item) *failure.Policy {
	if t := item.Tenant(); t != nil && t.Policy != nil {
		return t.Policy
	}
	return e.policy
}

func failsAlone(item *Item) bool {
	t := item.Tenant()
	return t != nil && t.Policy != nil && t.Policy.FailsAlone()
}

// policyOnFailure is the one that is to be given an item's failure, of which it first tells the shared one.
func (e *Engine) policyOnFailure(item *Item, f failure.Failure, now time.Duration) *failure.Policy {
	t := item.Tenant()
	if t == nil {
		return e.policy
	}
	if t.Policy == nil {
		t.Policy, e.tenants.failed = e.policy.ForTenant(now), append(e.tenants.failed, t)
	}
	t.Policy.ShareFailure(f, item.Attempt() == 1, now)
	return t.Policy
}

func (e *Engine) judgeTenantsSuccess(t *lifecycle.Tenant, item *Item, w *worker) lifecycle.Verdict {
	t.SucceededAt = max(t.SucceededAt, w.takenAt)
	e.policy.Succeeded(nil)
	if t.Policy == nil {
		return lifecycle.Verdict{}
	}
	t.Policy.Succeeded(item.History())
	e.updateTenantGate(t, w.doneAt)
	if every, wanted := t.Policy.WantsProof(w.doneAt); wanted && t.FewKeysFree() {
		return lifecycle.Verdict{KeyDelay: every}
	}
	return lifecycle.Verdict{}
}

// onlyTenant is that of all the worker's items, or nil.
func (w *worker) onlyTenant() *lifecycle.Tenant {
	t := w.items[0].Tenant()
	if slices.ContainsFunc(w.items[1:], func(item *Item) bool { return item.Tenant() != t }) {
		return nil
	}
	return t
}

// updateTenantGate does nothing for nil.
func (e *Engine) updateTenantGate(t *lifecycle.Tenant, now time.Duration) {
	if t == nil {
		return
	}
	var open bool
	if t.Policy != nil {
		open, _, _ = t.Policy.Breaker()
	}
	gate, since := t.Gate()
	switch slow := e.tenants.slow[t]; {
	case slow && (open || (gate != lifecycle.Open && now-since >= hangsAfter)):
		gate = lifecycle.Hanging
	case slow:
		gate = lifecycle.Limited
	case open:
		gate = lifecycle.Probed
	default:
		gate = lifecycle.Open
	}
	e.machine.SetTenantGate(t, gate, now)
}

// tickTenants gives the tenants' policies the time, and lets one probe start if that is due.
func (e *Engine) tickTenants(now time.Duration) {
	e.findSlowTenants(now)
	ts := &e.tenants
	var (
		next       *lifecycle.Tenant
		nextAt     = now + 1
		remembered int
	)
	wereDown := ts.down
	ts.down = 0
	for i, t := range slices.Backward(ts.failed) {
		load := t.Load()
		t.Policy.Review(load, now)
		e.updateTenantGate(t, now)
		open, _, probeAt := t.Policy.Breaker()
		if open {
			ts.down++
		}
		if t.WantsProbe() && probeAt < nextAt {
			next, nextAt = t, probeAt
		}
		if load.Retrying > 0 || (open && !load.AtRest) {
			continue
		}
		if remembered++; remembered > mostRemembered || t.Policy.Rested(now) {
			ts.failed[i] = nil
			e.machine.Forgive(t)
			e.updateTenantGate(t, now)
		}
	}
	ts.failed = slices.DeleteFunc(ts.failed, func(t *lifecycle.Tenant) bool { return t == nil })
	if ts.down > wereDown && now-e.policy.SucceededAt() < time.Second && e.controller.Bound() == concurrency.Overload {
		e.controller.Interrupt(now) // Cuts for what has proved to be one tenant's outage were for nothing.
	}
	if next != nil && ts.probes.Due(e.policy, now) {
		ts.probes.Allowed(e.policy, now)
		e.machine.AllowProbe(next)
	}
}

// findSlowTenants counts the calls that others have overtaken, and none of their own tenant's has.
func (e *Engine) findSlowTenants(now time.Duration) {
	if e.overtaking.calls == 0 && len(e.tenants.slow) == 0 {
		return
	}
	before, calls := e.tenants.slow, map[*lifecycle.Tenant]int{}
	e.tenants.slow = map[*lifecycle.Tenant]bool{}
	for _, w := range e.workers {
		if !w.overtaken {
			continue
		}
		if t := w.onlyTenant(); t != nil && t.SucceededAt <= w.takenAt {
			calls[t]++
		}
	}
	parts := max(slowShare, 2*len(calls)) // Together they may hold half, or a few that hang at once would take every worker.
	for t, held := range calls {
		if held*parts >= e.settings.MaxConcurrency {
			e.tenants.slow[t] = true
			e.updateTenantGate(t, now)
		}
	}
	for t := range before {
		e.updateTenantGate(t, now)
	}
}

// releaseTenantsHeld has the held records tried again whose tenants have a token.
func (e *Engine) releaseTenantsHeld(now time.Duration) {
	if !e.settings.Tenants || e.machine.Held() == 0 {
		return
	}
	e.machine.ReleaseHeldIf(now, func(item *Item) bool {
		released := e.policyOf(item).MayDeadLetter(now)
		if released {
			item.History().Release()
		}
		return released
	})
}

// allDownFor is how long most tenants have been down, with no success of any other, or 0.
func (e *Engine) allDownFor(now time.Duration) time.Duration {
	if silence := now - e.policy.SucceededAt(); 2*e.tenants.down > e.machine.KnownTenants() && silence >= allDownAfter {
		return silence
	}
	return 0
}
