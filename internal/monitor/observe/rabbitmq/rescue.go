package rabbitmq

import (
	"strings"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// holdsNoWork reports whether a queue is one in which Headway's consumer keeps notes.
func holdsNoWork(name string) bool {
	return strings.HasPrefix(name, names.CrashesPrefix) || strings.HasPrefix(name, names.StartsPrefix)
}

// foldRescued counts each rescue queue as part of its queue. One whose queue
// is gone is left as a queue of its own, since nothing else would show its messages.
func foldRescued(all []snapshot.Queue, whole bool) []snapshot.Queue {
	rescues, owned := map[queueID]snapshot.Queue{}, map[queueID]bool{}
	for _, q := range all {
		if strings.HasPrefix(q.Name, names.RescuePrefix) {
			rescues[queueID{q.Vhost, q.Name}] = q
		}
	}
	if len(rescues) == 0 {
		return all
	}
	for i := range all {
		id := queueID{all[i].Vhost, names.OwnQueue(names.RescuePrefix, all[i].Name)}
		if rescue, found := rescues[id]; found {
			addRescued(&all[i], &rescue)
			owned[id] = true
		}
	}
	var queues []snapshot.Queue
	for _, q := range all {
		id := queueID{q.Vhost, q.Name}
		if _, isRescue := rescues[id]; !isRescue || (whole && !owned[id]) {
			queues = append(queues, q)
		}
	}
	return queues
}

func addRescued(q, rescue *snapshot.Queue) {
	if q.Problem != nil {
		return
	}
	if rescue.Problem != nil {
		why := *rescue.Problem
		why.Message = "its oldest messages may be in " + rescue.Name + ", but " + why.Message
		*q = snapshot.Queue{Vhost: q.Vhost, Name: q.Name, Type: q.Type, State: q.State, Problem: &why}
		return
	}
	q.Uncounted = q.Uncounted || rescue.Uncounted
	q.NeverConsumed = false // Only a consumer rescues.
	q.Ready += rescue.Ready
	q.Unacknowledged += rescue.Unacknowledged
	q.Consumers = max(q.Consumers, rescue.Consumers) // A consumer may read only the rescue queue for a while.
	if own, known := q.ReadyBytes.Get(); known {
		q.ReadyBytes = maybe.Of(own + rescue.ReadyBytes.Or(0))
	}
	if !rescue.Head.IsZero() {
		q.Head = rescue.Head
	}
	// A move is acknowledged, but finishes nothing. The sum does not jump when the empty rescue queue is deleted.
	q.Finished = max(0, q.Finished-rescue.Ready-rescue.Unacknowledged)
	if out, known := q.Rates.OutPerSecond.Get(); known {
		q.Rates.OutPerSecond = maybe.Of(max(0, out-rescue.Rates.InPerSecond.Or(0)) + rescue.Rates.OutPerSecond.Or(0))
	}
}
