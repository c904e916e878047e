package consume

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/setting"
)

// drain is a wait for the calls of some lanes to return.
type drain struct {
	lanes []*Lane
	done  chan struct{}
	began time.Duration
}

func (d *drain) over() bool {
	for len(d.lanes) > 0 && d.lanes[0].lane.Active() == 0 {
		d.lanes = d.lanes[1:]
	}
	if len(d.lanes) == 0 {
		close(d.done)
	}
	return len(d.lanes) == 0
}

// slowDrain names a call that has long kept a hand-over or a stop waiting. It needs the lock.
func (e *Engine) slowDrain(now time.Duration) error {
	for _, d := range e.drains {
		if now-d.began < longStop {
			continue
		}
		for _, w := range e.workers {
			if i := slices.IndexFunc(w.items, func(item *Item) bool { return item.Lane() == d.lanes[0].lane }); i >= 0 {
				lane := w.items[i].Lane()
				return e.settings.Reader.Errorf("a hand-over or stop has waited %s for the call with offset %d of partition %d of %q, "+
					"and the group's rebalance with it; %s (%s) ends the wait",
					(now - d.began).Round(time.Second), w.items[i].Offset(), lane.Partition, lane.Topic,
					setting.DrainTimeout, e.settings.DrainTimeout)
			}
		}
	}
	return nil
}

// Drain starts no more records of some lanes, waits for their running calls, and
// cancels those that outlast the drain timeout. Other lanes keep working.
func (e *Engine) Drain(lanes ...*Lane) {
	d := &drain{lanes: lanes, done: make(chan struct{})}
	now := e.lock()
	for _, l := range lanes {
		e.machine.Stop(l.lane, now)
	}
	e.drains = append(e.drains, d)
	// All the drains of a shutdown share one deadline.
	timeout := time.NewTimer(min(now, e.stoppedAt) + e.settings.DrainTimeout - now)
	defer timeout.Stop()
	d.began = now
	e.unlock(now)

	select {
	case <-d.done:
		e.revoke(lanes, timeout.C)
	case <-timeout.C:
		now = e.lock()
		e.drains = slices.DeleteFunc(e.drains, func(other *drain) bool { return other == d })
		cancelled := e.cancelCalls(lanes, ErrDrainTimeout)
		for _, l := range lanes {
			if l.lane.Active() > 0 {
				e.endTenure(l.tenure, ErrDrainTimeout)
			} else {
				e.endTenure(l.tenure, nil)
			}
		}
		e.unlock(now)
		if cancelled > 0 {
			e.settings.Logger.Warn("calls outlasted the drain timeout and were cancelled; their records will run again",
				"calls", cancelled, "timeout", e.settings.DrainTimeout)
		}
	}
}

// Drop forgets some lanes, and cancels their running calls.
func (e *Engine) Drop(lanes ...*Lane) {
	now := e.lock()
	defer e.unlock(now)
	e.cancelCalls(lanes, ErrPartitionLost)
	for _, l := range lanes {
		e.machine.Drop(l.lane, now)
		delete(e.onRoom, l.lane)
		e.endTenure(l.tenure, ErrPartitionLost)
	}
}

// CancelCalls cancels every running call. Their records stay, and run again.
func (e *Engine) CancelCalls() {
	e.lock()
	defer e.mu.Unlock()
	for _, w := range e.workers {
		if len(w.items) > 0 {
			w.cancel(ErrPartitionLost)
		}
	}
}

func (e *Engine) cancelCalls(lanes []*Lane, cause error) (cancelled int) {
	leaving := make(map[*lifecycle.Lane]bool, len(lanes))
	for _, l := range lanes {
		leaving[l.lane] = true
	}
	for _, w := range e.workers {
		if slices.ContainsFunc(w.items, func(item *Item) bool { return leaving[item.Lane()] }) {
			w.cancel(cause)
			cancelled++
		}
	}
	return cancelled
}
