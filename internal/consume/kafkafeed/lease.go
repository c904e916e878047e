package kafkafeed

import (
	"fmt"
	"sync"
	"time"

	"github.com/headway/headway/internal/consume"
)

const leaseProblem = "lease"

// A lease is how long a member may start calls. A group gives a silent member's
// partitions to another, who moves each key on, and old records that ran after that
// would take it back. So a member that cannot be sure of its place starts nothing.
type lease struct {
	engine *consume.Engine
	// term and grace make up the session. Running calls have the grace to end in.
	term, grace time.Duration

	mu    sync.Mutex
	until time.Time
	// answeredOnce says that one heartbeat has been answered since the lease ran out.
	answeredOnce bool
	// cancel fires when the session may have ended.
	cancel *time.Timer
}

func (l *lease) open(engine *consume.Engine, sessionTimeout time.Duration) {
	l.engine = engine
	l.term, l.grace = sessionTimeout*2/3, sessionTimeout/3
	l.cancel = time.AfterFunc(sessionTimeout, engine.CancelCalls)
}

func (l *lease) close() { l.cancel.Stop() }

// renew is for proof that the member was in the group at a time.
func (l *lease) renew(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.extend(at)
}

// heartbeat notes that a heartbeat was answered. The client's hook does not show the answer, which after a silence may well say that
// the member was evicted. An evicted member stops its heartbeats, so it takes a second answer to renew a lease that has run out.
func (l *lease) heartbeat(sentAt time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.answeredOnce || time.Now().Before(l.until) {
		l.extend(sentAt)
	} else {
		l.answeredOnce = true
	}
}

func (l *lease) extend(from time.Time) {
	if until := from.Add(l.term); until.After(l.until) {
		l.set(until)
		l.cancel.Reset(time.Until(until) + l.grace)
	}
}

// end is for word that the member is no longer in the group.
func (l *lease) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.set(time.Now())
	l.engine.CancelCalls()
}

func (l *lease) set(until time.Time) {
	l.until, l.answeredOnce = until, false
	l.engine.StartCallsUntil(until)
}

// problem is nil while the lease holds.
func (l *lease) problem(group string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.until) {
		return nil
	}
	return fmt.Errorf("group %q has not confirmed this member lately, and may have given its partitions to another: "+
		"starting no calls until its coordinator answers", group)
}
