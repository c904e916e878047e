package alert

import (
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// Closings of a shared cause wait for each other for longer than openings, since each group catches up at its own pace.
const (
	closingWaitRounds  = 30
	longestClosingWait = 5 * time.Minute
)

// thread is what the changes of one message have in common.
type thread struct {
	state   state
	ongoing bool
	// cluster and cause are empty for the changes that share no cause.
	cluster, cause string
}

func (ch *change) thread() thread {
	if ch.shared == nil || ch.ongoing {
		return thread{state: ch.state, ongoing: ch.ongoing}
	}
	return thread{state: ch.state, cluster: ch.Cluster, cause: ch.shared.ID}
}

func (t thread) closing() thread {
	t.state = closed
	return t
}

func (w *webhook) noteBegun(t thread) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.cause != "" && t.state != closed {
		w.begun[t.closing()] = true
	}
}

// latestSending is when a change must go, whatever it waits for.
func (ch *change) latestSending(now time.Time, groupWait, interval time.Duration) time.Time {
	if ch.state == closed && ch.thread().cause != "" {
		return now.Add(min(closingWaitRounds*interval, longestClosingWait))
	}
	latest := now.Add(mostGroupWaits * groupWait)
	if beforeBreach := ch.breachAt.Add(-interval); ch.state != closed && !ch.breachAt.IsZero() && beforeBreach.Before(latest) {
		return beforeBreach
	}
	return latest
}

// reshare brings the shared causes of what waits up to date: the first group of a cause alerts before there is a second.
func (w *webhook) reshare(open []alert) {
	if len(w.waiting) == 0 {
		return
	}
	causes := map[string]*report.SharedCause{}
	for i := range open {
		if a := &open[i]; a.shared != nil && a.incidentID != "" {
			causes[a.incidentID] = a.shared
		}
	}
	for i := range w.waiting {
		if ch := &w.waiting[i]; ch.state == opened && causes[ch.incidentID] != nil {
			ch.shared = causes[ch.incidentID]
		}
	}
}

// held returns the threads that wait for stragglers, and the earliest time at which a change with a shared cause must go.
func (w *webhook) held(now time.Time) (held map[thread]bool, until time.Time) {
	held, until = map[thread]bool{}, now.Add(time.Hour)
	released, latest := map[thread]bool{}, make(map[subject]thread, len(w.waiting))
	for i := range w.waiting {
		ch := &w.waiting[i]
		if earlier, followed := latest[ch.subject]; followed { // Later news of an incident must not wait behind it.
			released[earlier] = true
		}
		t := ch.thread()
		if latest[ch.subject] = t; t.cause == "" {
			continue
		}
		if held[t] = true; w.stragglers[t] == 0 || !now.Before(ch.sendBy) {
			released[t] = true
		}
		if ch.sendBy.Before(until) {
			until = ch.sendBy
		}
	}
	for t := range released {
		delete(held, t)
	}
	return held, until
}
