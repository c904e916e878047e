package alert

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/headway/headway/internal/lists"
)

const (
	// mostWaiting bounds the changes that wait for a dead webhook. The oldest give way.
	mostWaiting = 10_000
	// longestGroupWait caps the wait for more changes, which is otherwise a round and a half.
	longestGroupWait = 30 * time.Second
	// mostGroupWaits is how many such waits a message is held back for when changes keep coming.
	mostGroupWaits = 4
	// messageGap is the pace that Slack accepts.
	messageGap = time.Second
	// offerClosedFor is how long an incident that is over is still offered to a webhook that refuses it.
	offerClosedFor = time.Hour
)

// webhook tells of each change once, in order for each subject, and of those
// that come together in one message.
type webhook struct {
	*receiver
	// sending is the message being tried, and sentAt when the last one ended.
	// They belong to the receiver's goroutine.
	sending []change
	sentAt  time.Time
	// most is how many changes a message may hold after one was refused for its content, or 0 for all.
	most int

	mu      sync.Mutex
	waiting []change
	// sendAt moves on with each update, up to sendBy.
	sendAt, sendBy time.Time
	// stragglers are as of the last update.
	stragglers map[thread]int
	// begun has the closing thread of each shared cause that it has been told of, while any incident of that is open.
	begun map[thread]bool
}

func newWebhook(r *receiver) outbox { return &webhook{receiver: r, begun: map[thread]bool{}} }

func (w *webhook) take(n update, interval time.Duration) {
	now, groupWait := time.Now(), min(interval*3/2, longestGroupWait)
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(n.changes) > 0 {
		if held, _ := w.held(now); firstFree(w.waiting, held) < 0 {
			w.sendBy = now.Add(mostGroupWaits * groupWait)
		}
		changes := slices.Clone(n.changes)
		for i := range changes {
			ch := &changes[i]
			if ch.sendBy = ch.latestSending(now, groupWait, interval); ch.sendBy.Before(w.sendBy) {
				w.sendBy = ch.sendBy
			}
		}
		w.sendAt = now.Add(groupWait)
		w.waiting = enqueue(w.waiting, changes)
		w.trim()
	}
	w.stragglers = n.stragglers
	maps.DeleteFunc(w.begun, func(t thread, _ bool) bool { return w.stragglers[t] == 0 })
	w.reshare(n.open)
}

func (*webhook) owed(n update) []change { return n.changes }

func (w *webhook) trim() {
	if excess := len(w.waiting) - mostWaiting; excess > 0 {
		w.drop(w.waiting[:excess]...)
		w.waiting = slices.Delete(w.waiting, 0, excess)
	}
}

// enqueue folds an escalation or a new cause into an opening that has not been sent.
func enqueue(waiting, changes []change) []change {
	latest := make(map[subject]int, len(waiting))
	for i := range waiting {
		latest[waiting[i].subject] = i
	}
	for _, ch := range changes {
		if i, ok := latest[ch.subject]; ok && waiting[i].state == opened && (ch.state == escalated || ch.state == causeChanged) {
			ch.state, ch.previousCause, ch.keys = opened, "", slices.Concat(waiting[i].keys, ch.keys)
			if waiting[i].sendBy.Before(ch.sendBy) {
				ch.sendBy = waiting[i].sendBy
			}
			waiting[i] = ch
		} else {
			latest[ch.subject], waiting = len(waiting), append(waiting, ch)
		}
	}
	return waiting
}

// firstFree finds the first change that is not held, or gives -1. None is behind a held one of its subject.
func firstFree(waiting []change, held map[thread]bool) int {
	return slices.IndexFunc(waiting, func(ch change) bool { return !held[ch.thread()] })
}

// dequeue takes the changes of a thread, but none ahead of an earlier one of its subject.
func dequeue(waiting []change, of thread, most int) (batch, rest []change) {
	passed := make(map[subject]bool, len(waiting))
	for _, ch := range waiting {
		if ch.thread() == of && !passed[ch.subject] && (most == 0 || len(batch) < most) {
			batch = append(batch, ch)
		} else {
			rest = append(rest, ch)
		}
		passed[ch.subject] = true
	}
	return batch, rest
}

func (w *webhook) deliver(ctx context.Context, stopping bool) (time.Duration, error) {
	for {
		if w.sending == nil {
			wait := w.claim(stopping)
			if w.sending == nil {
				return wait, nil
			}
		}
		err := w.post(ctx, compose(w.sending, *w.dashboard.Load()))
		if err != nil {
			if permanent(err) {
				w.putBack(err)
			}
			return 0, err
		}
		w.delivered(w.sending)
		w.noteBegun(w.sending[0].thread())
		w.sending = nil
		w.sentAt = time.Now()
		w.most = 0
	}
}

// putBack has a refused message wait behind the changes of other incidents, so that it blocks
// none. A refusal is often brief, as from a proxy whose service is being deployed.
func (w *webhook) putBack(refusal error) {
	if aboutContent(refusal) {
		w.most = max(1, len(w.sending)/2)
	}
	refused := map[subject]bool{}
	for i := range w.sending {
		refused[w.sending[i].subject] = true
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	var others, again []change
	longOver := map[subject]bool{}
	for _, ch := range slices.Concat(w.sending, w.waiting) {
		if !refused[ch.subject] {
			others = append(others, ch)
			continue
		}
		again = append(again, ch)
		longOver[ch.subject] = ch.state == closed && time.Since(ch.endedAt) > offerClosedFor
	}
	isLongOver := func(ch change) bool { return longOver[ch.subject] }
	if givenUp := lists.Filter(again, isLongOver); len(givenUp) > 0 {
		w.log.Error("gave up on incidents that are over, which a webhook keeps refusing", "receiver", *w.name.Load(), "error", refusal)
		w.drop(givenUp...)
		again = slices.DeleteFunc(again, isLongOver)
	}
	w.sending, w.waiting = nil, slices.Concat(others, again)
	w.trim()
}

// claim starts a message if one is due, and otherwise says how long to wait.
func (w *webhook) claim(stopping bool) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	held, until := w.held(time.Now())
	if stopping {
		clear(held)
	}
	first := firstFree(w.waiting, held)
	if first < 0 {
		return time.Until(until)
	}
	wait := max(min(time.Until(w.sendAt), time.Until(w.sendBy), time.Until(until)), time.Until(w.sentAt.Add(messageGap)))
	if wait <= 0 || stopping {
		of := w.waiting[first].thread()
		w.sending, w.waiting = dequeue(w.waiting, of, w.most)
		for i := range w.sending {
			w.sending[i].stillOpen, w.sending[i].further = w.stragglers[of], w.begun[of.closing()]
		}
	}
	return wait
}
