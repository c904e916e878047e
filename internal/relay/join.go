package relay

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway"
)

// The media types of a joined request, and of its reply. No framework's parser claims the first.
const (
	joinedType  = "application/vnd.headway.joined"
	resultsType = "application/vnd.headway.results"
)

const (
	// With fewer than joinFrom calls running, a request for each is the quicker way.
	joinFrom = 16
	// Records that travel together wait for each other on the way, which is no sign that the service is full.
	// Beyond mostExcused it is one: they queue for a core.
	mostExcused = 10 * time.Millisecond
	// A larger record gains little, since few would share a request.
	largestJoined = 8 << 10
	// mostJoinedHeaders keeps the lengths of empty headers from filling a request.
	mostJoinedHeaders = 1024
)

// errAlone says that a call has no answer, and needs a request of its own.
var errAlone = errors.New("the record was not taken with others")

// A joinedCall waits for its part of a reply.
type joinedCall struct {
	ctx   context.Context //nolint:containedctx // Its request watches the deadline for it.
	who   tenant
	began time.Time
	ended atomic.Bool
	done  chan<- outcome
}

type outcome struct {
	answer reply
	err    error
}

// outcomes are channels with room for one. A call has no use for its own once that has come.
var outcomes = sync.Pool{New: func() any { return make(chan outcome, 1) }}

// end does nothing for a call that has ended.
func (c *joinedCall) end(answer reply, err error) {
	if !c.ended.Swap(true) {
		c.done <- outcome{answer, err}
	}
}

// joinable leaves out retries, so that a culprit fails alone, and records that have HTTP headers of their own.
func (r *Relay) joinable(record *headway.Record) bool {
	size := len(record.Key) + len(record.Value)
	for _, h := range record.Headers {
		size += len(h.Key) + len(h.Value)
	}
	if size > largestJoined || len(record.Headers) > mostJoinedHeaders {
		return false
	}
	for _, name := range r.forward {
		if lastHeader(record, name) != nil {
			return false
		}
	}
	parent := lastHeader(record, "traceparent")
	return record.Attempt == 1 && (parent == nil || !validTraceparent(string(parent)))
}

// join sends a record with the others that are ready, and returns with its own answer, or errAlone.
func (r *Relay) join(ctx context.Context, t *target, record *headway.Record, who tenant) (reply, error) {
	began := time.Now()
	if t.running.Load() < joinFrom || !t.joiner.open(began) || !r.joinable(record) {
		return reply{}, errAlone
	}
	done := outcomes.Get().(chan outcome)
	defer outcomes.Put(done)
	t.joiner.add(&joinedCall{ctx: ctx, who: who, began: began, done: done}, record, r.orderingKey(record))
	o := <-done // Only an answer frees the key, whatever becomes of ctx.
	return o.answer, o.err
}

// watchJoined notes the timeouts of calls with one timer, until stop is called. They began within moments of each other.
func (r *Relay) watchJoined(calls []*joinedCall) (stop func() bool) {
	return afterDeadline(calls[0].ctx, func() {
		for _, call := range calls {
			if !call.ended.Load() {
				r.health.watch(call.ctx, call.who)
			}
		}
	})
}

// postJoined ends every call. What befalls the request as a whole counts against no record.
func (r *Relay) postJoined(t *target, request joinedRequest) {
	calls, err := request.calls, errAlone
	if len(calls) > 1 {
		defer r.watchJoined(calls)()
		header := http.Header{"Content-Type": {joinedType}, "Headway-Joined": {strconv.Itoa(len(calls))}}
		secrets := r.addCommon(header)
		err = r.roundTrip(t, header, request.body, func(response *http.Response) error {
			if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == resultsType {
				return r.readResults(t, response.Body, calls, secrets)
			}
			// Even a 2xx says nothing of the records: the service may have taken the body for one value.
			t.joiner.refused()
			whole, err := readReply(response, 0)
			if err != nil {
				return err
			}
			answer, err := eachOf(whole, t)
			for _, call := range calls {
				call.end(answer, err)
			}
			return nil
		})
		if err != nil {
			t.joiner.heard(false, 0)
			if _, unsent := errors.AsType[*connectError](err); !unsent {
				t.joiner.refused()
				err = notCounted(err)
			}
		}
	}
	for _, call := range calls {
		call.end(reply{}, err)
	}
}

// eachOf is what a reply with no results means for each record of its request.
func eachOf(whole reply, t *target) (reply, error) {
	switch {
	case whole.status == http.StatusTooManyRequests || (whole.unavailable() && whole.retryAfter > 0):
		// A service that asks for less must not get a request for each record instead.
		return reply{status: whole.status, retryAfter: whole.retryAfter}, nil
	case whole.status == http.StatusBadGateway || whole.status == http.StatusGatewayTimeout:
		// The work may still run behind the proxy, so the records back off as they would alone.
		return reply{}, notCounted(reply{status: whole.status, from: t}.failure(false))
	default:
		return reply{}, errAlone
	}
}
