package consume

import (
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/internal/vitals"
)

// reportedHolds are the reasons for holding a record that each have a problem of their own.
var reportedHolds = []vitals.Held{vitals.HeldNoDestination, vitals.HeldNoToken, vitals.HeldNoProof, vitals.HeldManyFail}

// heldBecause says why a failing record is not dead-lettered, and what to do. Only a record that
// the broker keeps at an offset, and so can be refetched, can be passed over with headway skip.
func heldBecause(reason vitals.Held, refetchable bool, r setting.Reader) string {
	switch reason {
	case vitals.HeldNoDestination:
		const nowhere = "there is nowhere to put bad records: set "
		if refetchable {
			return nowhere + r.Choose("the source's DeadLetterTopic", "--dead-letter-topic") + ", or use headway skip"
		}
		return nowhere + r.Choose("the source's DeadLetterExchange or DeadLetterKey", "--dead-letter-exchange or --dead-letter-key")
	case vitals.HeldNoToken:
		return "too many records have been dead-lettered lately: a person must decide whether they are bad or a deploy is. " +
			"If they are, " + r.Choose("call Consumer.ReleaseHeld", "POST /api/v1/release to the relay, which needs --allow-control")
	case vitals.HeldNoProof:
		noProof := "no other record succeeds, so the fault may not be its own: if it is, " +
			r.Choose("return Permanent", "answer 422 (which counts once the service has accepted a record)")
		giveUpAfter := r.Choose("DeadLetterPolicy.GiveUpAfter", "--give-up-after")
		if refetchable {
			return noProof + ", set " + giveUpAfter + ", or use headway skip"
		}
		return noProof + ", or set " + giveUpAfter
	case vitals.HeldManyFail:
		return "so many records fail that it looks like an outage"
	default:
		return ""
	}
}

// releaseHeld has held records tried again: each for which there is a token, and
// those whose retry is due.
func (e *Engine) releaseHeld(now time.Duration) {
	for e.machine.Held() > 0 && !e.settings.Tenants && e.policy.MayDeadLetter(now) {
		e.machine.ReleaseHeld(now).History().Release()
	}
	for e.machine.HeldIsDue(now) {
		e.machine.ReleaseHeld(now)
	}
}

// ReleaseHeld tries every held record once more, and returns how many those are. They and
// the records that are buffered behind them then need no token to be dead-lettered.
func (e *Engine) ReleaseHeld() int {
	now := e.lock()
	defer e.unlock(now)
	held, buffered := e.machine.Held(), 0
	if held == 0 {
		return 0
	}
	for _, lane := range e.machine.Lanes() {
		buffered += lane.State().Records
	}
	e.policy.Waive(buffered)
	e.releaseTenantsHeld(now)
	e.releaseHeld(now)
	for e.machine.Held() > 0 { // There is nowhere to put them.
		e.machine.ReleaseHeld(now)
	}
	return held
}

// SetDeadLetterLimits changes them while running.
func (e *Engine) SetDeadLetterLimits(limits failure.Limits) {
	now := e.lock()
	defer e.unlock(now)
	e.policy.SetLimits(limits, now)
	for _, t := range e.tenants.failed {
		t.Policy.SetLimits(limits, now)
	}
	e.releaseTenantsHeld(now)
	e.releaseHeld(now)
}

// failures is the state of the failure policy at one moment.
type failures struct {
	openFor time.Duration
	// enough is the number of attempts after which a record would have been dead-lettered.
	enough    int
	lastWrite failedWrite
	vitals.Failures
}

// ReviewFailures brings the problems of failing records up to date, as the watch does a few times a second.
// It returns the lanes as it saw them.
func (e *Engine) ReviewFailures() []lifecycle.State {
	e.reviewing.Lock()
	defer e.reviewing.Unlock()
	now := e.lock()
	lanes := make([]lifecycle.State, len(e.machine.Lanes()))
	for i, lane := range e.machine.Lanes() {
		lanes[i] = lane.State()
	}
	e.recent.failuresSeen = e.failuresNow(lanes, now)
	f := failures{
		openFor: e.breakerOpenFor(now), enough: e.policy.Limits().AfterFailures + 1,
		lastWrite: e.failedWrite, Failures: e.recent.failuresSeen,
	}
	e.mu.Unlock()
	e.reportFailures(f, lanes, now)
	e.reportTenants(lanes, f.openFor > 0)
	return lanes
}

// reportFailures keeps one problem for each reason why records are held.
func (e *Engine) reportFailures(f failures, lanes []lifecycle.State, now time.Duration) {
	held := map[vitals.Held]error{}
	for _, lane := range lanes {
		b, known := lane.Blocker.Get()
		doubtful := b.Held == vitals.HeldNoProof || b.Held == vitals.HeldManyFail
		if known && (!doubtful || (b.Attempts >= f.enough && f.openFor == 0 && !f.Partial && !hasDown(lane))) {
			because := heldBecause(b.Held, lane.Refetchable, e.settings.Reader)
			if b.Failure == vitals.FailureUnavailable {
				because = "the handler says that what it needs is unavailable"
			}
			held[b.Held] = fmt.Errorf("offset %d of partition %d of %q is held after attempt %d, because %s",
				b.Offset, lane.Partition, lane.Topic, b.Attempts, because)
		}
	}
	for _, reason := range reportedHolds {
		e.SetProblem(fmt.Sprint("held ", reason), OfKind(ErrHeld, held[reason]))
	}
	// A failing write may lie behind another record, where no Blocker shows it.
	var write error
	if held[vitals.HeldWriteFails] != nil || (now-f.lastWrite.at < 2*longestWriteBackoff && slices.ContainsFunc(lanes, blocked)) {
		write = f.lastWrite.err
	}
	e.SetProblem("writing", OfKind(ErrHeld, write))

	e.SetProblem("breaker", outage(f.openFor))

	var partial error
	if f.Partial {
		partial = fmt.Errorf("a partial outage: %d records wait for a dependency that fails them, while others are handled; "+
			"%.0f%% of first attempts fail", f.Outage, 100*f.Share)
	}
	e.SetProblem("partial", OfKind(ErrOutage, partial))
}

func blocked(lane lifecycle.State) bool { return lane.Blocker.Known() }
