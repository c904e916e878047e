package consume

import (
	"sync/atomic"
	"time"
)

// While calls are quick, a worker takes a series of items in one turn of the lock. Whoever else takes the lock first ends the series,
// which leaves that worker with an ordinary call for the item that it has reached. So a call that blocks holds up nothing but its key.

const (
	longestSeries = 256
	// seriesLasts is well within slowCall, after which another worker would be woken.
	seriesLasts = slowCall / 2
	seriesEnded = -1
)

// series is a worker's. Its items do not change while it has any.
type series struct {
	items []*Item
	// at is the place of the item that is being called with, until someone takes it for seriesEnded.
	at atomic.Int32
	// until is the end of the lease. The worker looks at the clock itself, since a process that thaws may run it before any timer.
	until time.Duration
}

// takeSeries leaves out whatever needs a look at each record.
func (e *Engine) takeSeries(w *worker, now time.Duration) bool {
	s := &e.settings
	if !e.pace.quick() || s.Class != nil || s.Shed.Sheddable != nil || e.rate.perSecond > 0 || len(e.tenants.failed) > 0 {
		return false
	}
	if _, wanted := e.policy.WantsProof(now); wanted {
		return false
	}
	most := min(longestSeries, int(seriesLasts/max(e.pace.usual, 1)))
	if w.series.items = e.machine.StartSeries(w.series.items, most, now); len(w.series.items) == 0 {
		return false
	}
	w.series.at.Store(0)
	w.series.until = e.machine.LastStart()
	w.takenAt, w.writing = now, false
	e.inSeries, e.pace.taker, e.pace.takenAt = w, w, now
	return true
}

// callSeries goes on until a call fails, or the lease or the series ends. It leaves the outcome of the last call as call does.
func (e *Engine) callSeries(w *worker) {
	s := &w.series
	w.results, w.records, w.errs = append(w.results, result{}), append(w.records, nil), append(w.errs, nil)
	var err error
	for i, last := int32(0), int32(len(s.items)-1); ; i++ {
		w.records[0] = &s.items[i].Record
		err = e.invoke(w)
		w.doneAt = time.Since(e.epoch)
		if err != nil || w.errs[0] != nil || i == last || w.doneAt >= s.until || !s.at.CompareAndSwap(i, i+1) {
			break
		}
	}
	if err != nil || w.errs[0] != nil {
		e.mu.Lock()
		e.endSeries(w, w.doneAt)
		e.mu.Unlock()
		e.classify(w, err)
	}
}

// endSeries does nothing if there is none. It needs the lock. by is the worker that calls it, if one does.
func (e *Engine) endSeries(by *worker, now time.Duration) {
	w := e.inSeries
	if w == nil {
		return
	}
	e.inSeries = nil
	begun := w.series.items[:w.series.at.Swap(seriesEnded)+1]
	succeeded := begun[:len(begun)-1]
	// The calls are not timed one by one. If someone else had to end them, it is the last that has taken the time.
	each := max(0, now-w.takenAt) / time.Duration(len(begun))
	if by != w {
		each = min(each, e.pace.usual)
	}
	e.tally.series(succeeded, w.takenAt, each)
	for _, item := range succeeded {
		if t := item.Tenant(); t != nil {
			t.SucceededAt = max(t.SucceededAt, w.takenAt)
		}
		e.policy.Succeeded(nil)
	}
	w.takenAt += each * time.Duration(len(succeeded))
	w.items = append(w.items, begun[len(succeeded)])
	e.machine.EndSeries(begun, now)
}
