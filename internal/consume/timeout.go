package consume

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// timeoutContext stands for [context.WithTimeoutCause], which it calls only once somebody may wait for it.
// The timer and the link to the parent would otherwise be a sixth of what a relayed record costs.
type timeoutContext struct {
	parent   context.Context //nolint:containedctx // It is a context itself.
	worker   *worker
	deadline time.Time

	mu     sync.Mutex
	armed  context.Context //nolint:containedctx // Likewise.
	cancel context.CancelFunc
	// endedInTime says that the call has returned, with nothing armed and nothing due.
	endedInTime bool
}

func newTimeoutContext(w *worker, timeout time.Duration) *timeoutContext {
	return &timeoutContext{parent: w.ctx, worker: w, deadline: time.Now().Add(timeout)}
}

func (c *timeoutContext) Deadline() (time.Time, bool) { return c.deadline, true }

func (c *timeoutContext) Done() <-chan struct{} { return c.arm().Done() }

func (c *timeoutContext) Err() error {
	c.mu.Lock()
	live := c.liveUnarmed()
	c.mu.Unlock()
	if live {
		return nil
	}
	return c.arm().Err()
}

// Value arms it, because package context finds a cause and a parent's children this way.
func (c *timeoutContext) Value(key any) any {
	if key == (excuseKey{}) {
		return c.worker
	}
	return c.arm().Value(key)
}

// String keeps package fmt from reading the fields without the lock.
func (c *timeoutContext) String() string { return fmt.Sprint(c.arm()) }

// end cancels the context, and reports whether it had timed out.
func (c *timeoutContext) end() (timedOut bool) {
	c.mu.Lock()
	inTime := c.liveUnarmed()
	c.endedInTime = inTime
	c.mu.Unlock()
	if inTime {
		return false
	}
	armed := c.arm()
	c.cancel()
	return errors.Is(context.Cause(armed), ErrTimeout)
}

func (c *timeoutContext) liveUnarmed() bool {
	return c.armed == nil && !c.endedInTime && c.parent.Err() == nil && time.Until(c.deadline) > 0
}

func (c *timeoutContext) arm() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.armed != nil:
	case c.endedInTime: // What has befallen the parent or the deadline since is not its cause.
		c.armed, c.cancel = context.WithCancel(context.WithoutCancel(c.parent))
		c.cancel()
	default:
		c.armed, c.cancel = context.WithDeadlineCause(c.parent, c.deadline, ErrTimeout)
	}
	return c.armed
}
