package lifecycle

import (
	"container/heap"
	"slices"
	"time"
)

// itemQueue is a heap of items, by a rank that must not change while they are in it.
type itemQueue struct{ entries []rankedItem }

type rankedItem struct {
	rank int64
	item *Item
}

func (q *itemQueue) Len() int           { return len(q.entries) }
func (q *itemQueue) Less(i, j int) bool { return q.entries[i].rank < q.entries[j].rank }
func (q *itemQueue) Swap(i, j int)      { q.entries[i], q.entries[j] = q.entries[j], q.entries[i] }

// Push and Pop only make room, so that no entry is boxed in an interface.
func (q *itemQueue) Push(any) {}

func (q *itemQueue) Pop() any {
	q.entries = slices.Delete(q.entries, len(q.entries)-1, len(q.entries))
	return nil
}

func (q *itemQueue) add(rank int64, item *Item) {
	q.entries = append(q.entries, rankedItem{rank, item})
	heap.Push(q, nil)
}

func (q *itemQueue) takeFirst() *Item {
	item := q.entries[0].item
	heap.Pop(q)
	return item
}

// next is the lowest rank, taken as a time.
func (q *itemQueue) next() time.Duration {
	if len(q.entries) == 0 {
		return Never
	}
	return time.Duration(q.entries[0].rank)
}

func (q *itemQueue) due(now time.Duration) bool { return len(q.entries) > 0 && q.next() <= now }

func (q *itemQueue) takeAt(i int) *Item {
	item := q.entries[i].item
	heap.Remove(q, i)
	return item
}

// leastTried is the place of the least tried item among those that match, or -1.
func (q *itemQueue) leastTried(match func(rankedItem) bool) int {
	least := -1
	for i, e := range q.entries {
		if match(e) && (least < 0 || e.item.Attempt() < q.entries[least].item.Attempt()) {
			least = i
		}
	}
	return least
}

// purge removes the items that are gone.
func (q *itemQueue) purge() { q.removeIf(func(item *Item) bool { return item.state == gone }) }

func (q *itemQueue) removeIf(unwanted func(*Item) bool) {
	q.entries = slices.DeleteFunc(q.entries, func(e rankedItem) bool { return unwanted(e.item) })
	heap.Init(q)
}

// laneQueue is a heap of the lanes that may have an item ready. First comes the
// one with the fewest items in calls, and among equals the one served longest ago.
type laneQueue struct {
	lanes []*Lane
	// favourite is served for some more calls in a row, and its place in the heap
	// is not kept up meanwhile.
	favourite *Lane
	turnsLeft int
}

const notQueued = -1

func (q *laneQueue) Len() int { return len(q.lanes) }

func (q *laneQueue) Less(i, j int) bool {
	a, b := q.lanes[i], q.lanes[j]
	return a.active < b.active || (a.active == b.active && a.servedAt < b.servedAt)
}

func (q *laneQueue) Swap(i, j int) {
	q.lanes[i], q.lanes[j] = q.lanes[j], q.lanes[i]
	q.lanes[i].place, q.lanes[j].place = i, j
}

func (q *laneQueue) Push(x any) {
	lane, _ := x.(*Lane)
	lane.place, q.lanes = len(q.lanes), append(q.lanes, lane)
}

func (q *laneQueue) Pop() any {
	last := len(q.lanes) - 1
	q.lanes[last].place = notQueued
	q.lanes = slices.Delete(q.lanes, last, last+1)
	return nil
}

// next is the lane to serve. It gets up to some more turns in a row, as long as
// each of its calls has ended before the next is asked for.
func (q *laneQueue) next(moreTurns int) *Lane {
	if lane := q.favourite; lane != nil {
		q.turnsLeft--
		if q.turnsLeft >= 0 && lane.active == 0 {
			return lane
		}
		q.favourite = nil
		heap.Init(q)
	}
	if moreTurns > 0 {
		q.favourite, q.turnsLeft = q.lanes[0], moreTurns
	}
	return q.lanes[0]
}

// update puts a lane that has changed in its place, or takes it out.
func (q *laneQueue) update(lane *Lane) {
	switch ready := lane.mayHaveReady(); {
	case ready && lane == q.favourite:
	case ready && lane.place == notQueued:
		heap.Push(q, lane)
	case ready:
		heap.Fix(q, lane.place)
	case lane.place != notQueued:
		heap.Remove(q, lane.place)
		if lane == q.favourite {
			q.favourite = nil
		}
	}
}
