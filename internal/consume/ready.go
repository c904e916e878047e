package consume

import (
	"errors"
	"fmt"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
)

// Ready says why the engine is not ready, or is nil.
func (e *Engine) Ready() error {
	now := e.lock()
	began, stopped, closed := e.calls != nil, e.stoppedAt != lifecycle.Never, e.closed
	// A member may have no partition, and a queue has no rebalance.
	joined := e.tally.Rebalances > 0 || e.everAssigned
	openFor := e.breakerOpenFor(now)
	e.mu.Unlock()
	switch {
	case !began:
		return OfKind(ErrStarting, errors.New("not running yet"))
	case closed:
		return OfKind(ErrStopping, errors.New("stopped"))
	case stopped || e.problems.runEnded():
		return OfKind(ErrStopping, errors.New("draining"))
	case joined:
		return outage(openFor)
	}
	if problems := e.problems.current(); len(problems) > 0 {
		return OfKind(ErrStarting, fmt.Errorf("waiting for the brokers: %w", problems[0]))
	}
	return OfKind(ErrStarting, errors.New("waiting for the brokers"))
}

// breakerOpenFor is 0 while it is closed, and most tenants' are. It needs the lock.
func (e *Engine) breakerOpenFor(now time.Duration) time.Duration {
	if open, openedAt, _ := e.policy.Breaker(); open {
		return max(now-openedAt, time.Millisecond)
	}
	return e.allDownFor(now)
}

// outage is nil for a breaker that has just opened, which may be a false alarm.
func outage(openFor time.Duration) error {
	if openFor < time.Second {
		return nil
	}
	return OfKind(ErrOutage, fmt.Errorf("every call has failed for %s, so the breaker is open: only probes run until one succeeds",
		openFor.Round(time.Second)))
}
