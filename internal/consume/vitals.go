package consume

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/concurrency"
	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/vitals"
)

// recentLoad holds moving sums of what the engine has done lately, for its vitals. Older ticks weigh less.
type recentLoad struct {
	// limits weighs how often each was what held the engine back.
	limits [vitals.LimitPaused + 1]float64
	// failures weighs the ways in which calls have failed. It fades only when another fails,
	// since a retry may be an hour away.
	failures [vitals.FailurePermanent + 1]float64
	// outOfReach holds the keys of the problems that keep records from arriving.
	outOfReach map[string]bool
	// failuresSeen is as of the last review.
	failuresSeen vitals.Failures
	// Sums over about loadMemory.
	seconds, calls, failed, inCalls float64
	// counted are the totals as of the last tick.
	counted callTotals

	// process holds what was last sampled of the process.
	process vitals.Vitals
	// relay is set when the handler is the relay's.
	relay func() vitals.Relay
}

// loadMemory is short enough that a look of ten seconds sees a change.
const loadMemory = 2 * time.Second

func (p *recentLoad) tick(limit vitals.Limit, totals callTotals) {
	const keep = 1 - float64(tickInterval)/float64(loadMemory)
	for i := range p.limits {
		p.limits[i] *= keep
	}
	p.limits[limit]++
	p.seconds = keep*p.seconds + tickInterval.Seconds()
	p.calls = keep*p.calls + float64(totals.calls-p.counted.calls)
	p.failed = keep*p.failed + float64(totals.failed-p.counted.failed)
	p.inCalls = keep*p.inCalls + totals.seconds - p.counted.seconds
	p.counted = totals
}

func (p *recentLoad) failedBy(how vitals.Failure) {
	const keep = 15.0 / 16
	for i := range p.failures {
		p.failures[i] *= keep
	}
	p.failures[how]++
}

// limit is what has mostly held the engine back, of late.
func (p *recentLoad) limit() vitals.Limit {
	return vitals.Limit(slices.Index(p.limits[:], slices.Max(p.limits[:])))
}

var limitsByBound = map[concurrency.Bound]vitals.Limit{
	concurrency.Unused: vitals.LimitProbing, concurrency.Probing: vitals.LimitProbing,
	concurrency.Saturation: vitals.LimitSaturation, concurrency.Overload: vitals.LimitOverload,
	concurrency.Maximum: vitals.LimitMaximum,
}

// limitNow is what holds the engine back at this instant.
func (e *Engine) limitNow(now time.Duration) vitals.Limit {
	open := e.breakerOpenFor(now) > 0
	switch {
	case e.machine.Paused():
		return vitals.LimitPaused
	case open:
		return vitals.LimitBreaker
	case e.machine.Waiting() && !e.machine.Saturated() && e.rate.notBefore() > now-rateSlack/2 && e.rate.perSecond > 0:
		return vitals.LimitRate
	case e.machine.Waiting() && e.settings.MinConcurrency == e.settings.MaxConcurrency:
		return vitals.LimitMaximum
	case e.machine.Waiting():
		return limitsByBound[e.controller.Bound()]
	case e.machine.WaitingOnKeys():
		return vitals.LimitKeys
	case len(e.machine.Lanes()) == 0 || len(e.recent.outOfReach) > 0:
		return vitals.LimitUnknown // That no record waits here says nothing of the broker.
	default:
		return vitals.LimitInput
	}
}

// SetOutOfReach is SetProblem for one that keeps records from arriving.
func (e *Engine) SetOutOfReach(key string, err error) {
	e.SetProblem(key, err)
	e.mu.Lock()
	defer e.mu.Unlock()
	if err == nil {
		delete(e.recent.outOfReach, key)
		return
	}
	if e.recent.outOfReach == nil {
		e.recent.outOfReach = map[string]bool{}
	}
	e.recent.outOfReach[key] = true
}

// partialOutage reports whether several records have long waited for a dependency while
// others succeed. Fewer are named one by one.
func (e *Engine) partialOutage(lanes []lifecycle.State, now time.Duration) bool {
	const leastRecords, leastWait = 5, 10 * time.Second
	records := 0
	lasting := false
	full := false
	for _, lane := range lanes {
		if hasDown(lane) {
			return false // It is told as those tenants'.
		}
		records += lane.Outage
		full = full || lane.Outage > 0 && lane.Pauses&(lifecycle.ShareFull|lifecycle.BudgetFull) != 0
		lasting = lasting || lane.Outage > 0 && lane.Blocker.Known() && now-lane.BlockedAt >= leastWait
	}
	open := e.breakerOpenFor(now) > 0
	// Once the failing records fill the buffer nothing succeeds, but the outage is still partial.
	goesOn := e.recent.failuresSeen.Partial && (!open || full)
	return records >= leastRecords && lasting && (goesOn || !open && now-e.policy.SucceededAt() < leastWait)
}

func (e *Engine) failuresNow(lanes []lifecycle.State, now time.Duration) vitals.Failures {
	_, outage := e.machine.Failing()
	p := &e.recent
	return vitals.Failures{
		Outage: outage, Partial: e.partialOutage(lanes, now), Share: e.policy.FailingShare(), Held: e.machine.Held(),
		Commonest: vitals.Failure(slices.Index(p.failures[:], slices.Max(p.failures[:]))),
	}
}

// Vitals describe the consumer and this lane, to be written beside its commit.
func (l *Lane) Vitals() vitals.Vitals {
	e := l.engine
	now := e.lock()
	defer e.mu.Unlock()
	p, state := &e.recent, l.lane.State()
	v := p.process
	v.WrittenAt = time.Now()
	v.Limit = p.limit()
	v.RateLimit = e.rate.perSecond
	v.Running = e.machine.Calls()
	v.Concurrency = e.controller.Limit()
	v.BestHandlerTime = e.controller.BestLatency()
	// Once all but a trace of the last call has faded, nothing is known.
	if p.calls > 0.01 {
		v.CallsPerSecond, v.ErrorRate = p.calls/p.seconds, p.failed/p.calls
		v.HandlerTime = time.Duration(p.inCalls / p.calls * float64(time.Second))
	}
	v.Failures = maybe.Some(p.failuresSeen)
	if p.relay != nil {
		v.Relay = maybe.Some(p.relay())
	}
	v.BreakerOpenFor = e.breakerOpenFor(now)
	v.Tenants = tenantVitals(state.TenancyState, now)
	v.Finished = l.lane.Finished()
	v.Buffered = state.Records
	v.LongestKey = l.lane.LongestKey()
	v.Blocker = state.Blocker
	return v
}
