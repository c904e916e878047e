package assess

import (
	"sort"

	"github.com/headway/headway/internal/monitor/scale"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// queuePoints is how many looks at a queue are remembered.
const queuePoints = 48

type queueID struct{ vhost, name string }

// tally is a queue's depth and counters at one time.
type tally struct{ depth, arrived, finished, delivered, redelivered, accepted float64 }

// traffic is the change of a tally over a span.
type traffic struct {
	tally
	span float64
}

func (t traffic) in() float64  { return t.arrived / t.span }
func (t traffic) out() float64 { return t.finished / t.span }

type queueHistory struct {
	tallies series[tally]
	// published is the broker's last count, and unpublished what came uncounted:
	// before the counter began, or as another queue's dead letters.
	published, unpublished float64
	// finished is the broker's last count, and uncounted the least that consumers finished beside it.
	finished, uncounted float64
	// countedSince is from when every consumer has been counted.
	countedSince float64
	// movedAt is when a message was last finished or none waited, and clearAt when
	// the consumers last kept up. Neither is before the first tally.
	movedAt, clearAt float64
	// waits are the times for which messages waited until one was finished.
	waits recent

	consumers   int
	disturbedAt float64
	advisor     scale.Advisor
}

func (h *queueHistory) learn(seen *snapshot.Queue, now float64) {
	t := tally{
		depth: float64(seen.Ready + seen.Unacknowledged), finished: float64(seen.Finished),
		delivered: float64(seen.Delivered), redelivered: float64(seen.Redelivered),
	}
	published := float64(seen.Published)
	if len(h.tallies) > 0 {
		if last := h.tallies.last().value; published < h.published || t.finished < h.finished || t.delivered < last.delivered {
			h.tallies = nil // The node or the queue has started anew.
		}
	}
	h.finished = t.finished
	last := t
	if len(h.tallies) == 0 {
		h.uncounted, h.countedSince = 0, now
		h.movedAt, h.clearAt, h.disturbedAt, h.unpublished = now, now, now, t.depth+t.finished-published
	} else {
		last = h.tallies.last().value
	}
	if seen.Uncounted {
		h.uncounted = max(h.uncounted, max(last.arrived, published+h.unpublished)-t.depth-t.finished)
		h.countedSince = now
	}
	t.finished += h.uncounted
	t.arrived = max(last.arrived, published+h.unpublished, t.depth+t.finished)
	// The broker also counts the publishes that it refuses, which push no old message out.
	if t.accepted = t.arrived; seen.RejectsPublishes && !seen.TTL.Known() {
		t.accepted = max(last.accepted, t.depth+t.finished)
	}
	moved := t.finished > last.finished
	if moved && !seen.Uncounted {
		h.waits.add(now - h.movedAt)
	}
	if moved || t.depth == 0 || last.depth == 0 {
		h.movedAt = now
	} else if seen.Uncounted && len(h.tallies) > 0 {
		h.movedAt += now - h.tallies.last().at // Such time neither adds to a silence nor ends it.
	}
	// What consumers hold is no backlog while they get through as much in a look or two.
	if seen.Ready == 0 && (seen.Uncounted || t.depth <= max(float64(seen.Consumers), 2*(t.finished-last.finished))) {
		h.clearAt = now
	}
	if seen.Consumers != h.consumers {
		h.consumers, h.disturbedAt = seen.Consumers, now
	}
	h.published = published
	h.tallies.add(now, t, queuePoints)
}

// plus returns t and a share of another tally.
func (t tally) plus(share float64, o tally) tally {
	return tally{
		t.depth + share*o.depth, t.arrived + share*o.arrived, t.finished + share*o.finished,
		t.delivered + share*o.delivered, t.redelivered + share*o.redelivered, t.accepted + share*o.accepted,
	}
}

func (h *queueHistory) at(when float64) tally {
	before, after, share := h.tallies.around(when)
	return before.plus(share, after.plus(-1, before))
}

func (h *queueHistory) between(from, to float64) traffic {
	return traffic{h.at(to).plus(-1, h.at(from)), to - max(from, h.tallies.first().at)}
}

func (h *queueHistory) since(from float64) traffic { return h.between(from, h.tallies.last().at) }

// wait is for how long the oldest message has waited, if messages leave in order.
type wait struct {
	// least and most reach to the looks between which it came.
	least, likely, most float64
	// unseen is how many of the messages that were there at the first look remain. While
	// any do, only least means anything.
	unseen float64
}

func (h *queueHistory) waitOfOldest() wait {
	now := h.tallies.last()
	gone := now.value.accepted - now.value.depth
	i := sort.Search(len(h.tallies)-1, func(i int) bool { return h.tallies[i].value.accepted > gone })
	after := h.tallies[i]
	w := wait{least: now.at - max(after.at, h.countedSince)}
	if i == 0 {
		w.unseen = after.value.accepted - gone
		return w
	}
	before := h.tallies[i-1]
	share := min(1, (gone+1-before.value.accepted)/(after.value.accepted-before.value.accepted))
	w.most = now.at - before.at
	w.likely = w.most - share*(after.at-before.at)
	return w
}
