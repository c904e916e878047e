package relay

import (
	"slices"
	"sync"
	"time"

	"github.com/headway/headway"
)

const (
	// joinEvery is the least time between a target's joined requests, unless they are full. A call that finds none so recent does not wait.
	joinEvery = time.Millisecond
	// joinedBytes is under the default body limit of common servers, of which Express has the lowest: 100 kB.
	joinedBytes = 64 << 10
	// An offer is soon stale, since the service may have been replaced.
	offerLasts = time.Second
	// refusalLasts keeps a service that offers what its middleware refuses from being sent everything twice.
	refusalLasts = 10 * time.Second
)

// A joinedRequest is calls, and their records in the same order.
type joinedRequest struct {
	calls []*joinedCall
	body  []byte
}

// A joiner gathers the calls that are ready for one target.
type joiner struct {
	// send returns when all the calls of the request have ended.
	send func(joinedRequest)

	mu                 sync.Mutex
	offered, refusedAt time.Time
	waiting            joinedRequest
	sentAt             time.Time
}

// heard notes what a reply said. Only a quick one counts as an offer: a slow service gains nothing, and needs [reuse].
func (j *joiner) heard(offers bool, took time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !offers {
		j.offered = time.Time{}
	} else if took < slowCall {
		j.offered = time.Now()
	}
}

func (j *joiner) refused() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.refusedAt = time.Now()
}

func (j *joiner) open(now time.Time) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return now.Sub(j.offered) < offerLasts && now.Sub(j.refusedAt) > refusalLasts
}

// add packs the record straight into the body of the next request.
func (j *joiner) add(call *joinedCall, record *headway.Record, orderingKey []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	next := &j.waiting
	if len(next.calls) == 0 {
		time.AfterFunc(joinEvery-call.began.Sub(j.sentAt), j.flush)
	}
	if len(next.body)+packedSize(record, orderingKey) > joinedBytes {
		go j.send(j.takeWaiting())
	}
	next.calls, next.body = append(next.calls, call), appendPacked(next.body, record, orderingKey)
}

func (j *joiner) flush() {
	j.mu.Lock()
	request := j.takeWaiting()
	j.sentAt = time.Now()
	j.mu.Unlock()
	j.send(request)
}

// takeWaiting copies, so that the buffers need not grow again for each request.
func (j *joiner) takeWaiting() joinedRequest {
	next := &j.waiting
	taken := joinedRequest{calls: slices.Clone(next.calls), body: slices.Clone(next.body)}
	clear(next.calls)
	next.calls, next.body = next.calls[:0], next.body[:0]
	return taken
}
