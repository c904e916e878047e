package relay

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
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
	// joinEvery is the least time between a target's joined requests. A call that finds none so recent does not wait.
	joinEvery = time.Millisecond
	// Records that travel together wait for each other on the way, which is no sign that the service is full.
	// Beyond mostExcused it is one: they queue for a core.
	mostExcused = 10 * time.Millisecond
	// joinedBytes is under the default body limit of common servers, of which Express has the lowest: 100 kB.
	joinedBytes = 64 << 10
	// A larger record costs more in base64 than a request does.
	largestJoined = 8 << 10
	// An offer is soon stale, since the service may have been replaced.
	offerLasts = time.Second
	// refusalLasts keeps a service that offers what its middleware refuses from being sent everything twice.
	refusalLasts = 10 * time.Second
)

// errAlone says that a call has no answer, and needs a request of its own.
var errAlone = errors.New("the record was not taken with others")

// A joinedCall waits for its part of a reply.
type joinedCall struct {
	encoded []byte
	began   time.Time
	done    chan struct{}
	answer  reply
	err     error
}

func (c *joinedCall) end(answer reply, err error) {
	c.answer, c.err = answer, err
	close(c.done)
}

// A joiner gathers the calls that are ready for one target.
type joiner struct {
	mu                 sync.Mutex
	offered, refusedAt time.Time
	waiting            []*joinedCall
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

// add has send called with the calls that wait by then.
func (j *joiner) add(call *joinedCall, send func([]*joinedCall)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.waiting = append(j.waiting, call)
	if len(j.waiting) == 1 {
		time.AfterFunc(joinEvery-call.began.Sub(j.sentAt), func() { j.flush(send) })
	}
}

func (j *joiner) flush(send func([]*joinedCall)) {
	j.mu.Lock()
	calls := j.waiting
	j.waiting, j.sentAt = make([]*joinedCall, 0, len(calls)), time.Now()
	j.mu.Unlock()
	from, size := 0, 0
	for i, call := range calls {
		if size += len(call.encoded); size > joinedBytes {
			go send(calls[from:i])
			from, size = i, len(call.encoded)
		}
	}
	send(calls[from:])
}

// joinable leaves out retries, so that a culprit fails alone, and records that have HTTP headers of their own.
func (r *Relay) joinable(record *headway.Record) bool {
	size := len(record.Key) + len(record.Value)
	for _, h := range record.Headers {
		size += len(h.Key) + len(h.Value)
	}
	for _, name := range r.forward {
		if lastHeader(record, name) != nil {
			return false
		}
	}
	parent := lastHeader(record, "traceparent")
	return record.Attempt == 1 && size <= largestJoined && (parent == nil || !validTraceparent(string(parent)))
}

// join sends a record with the others that are ready, and returns with its own answer, or errAlone.
func (r *Relay) join(ctx context.Context, t *target, record *headway.Record, who tenant) (reply, error) {
	now := time.Now()
	if t.running.Load() < joinFrom || !t.joiner.open(now) || !r.joinable(record) {
		return reply{}, errAlone
	}
	call := &joinedCall{encoded: r.appendPacked(make([]byte, 0, 128+2*len(record.Key)+len(record.Value)), record), began: now, done: make(chan struct{})}
	if len(call.encoded) >= joinedBytes { // It has thousands of empty headers.
		return reply{}, errAlone
	}
	t.joiner.add(call, func(calls []*joinedCall) { r.postJoined(t, calls) })
	select {
	case <-call.done:
	case <-ctx.Done():
		r.health.outlasted(ctx, who)
		<-call.done // Only an answer frees the key.
	}
	return call.answer, call.err
}

// postJoined ends every call. What befalls the request as a whole counts against no record.
func (r *Relay) postJoined(t *target, calls []*joinedCall) {
	err := errAlone
	if len(calls) > 1 {
		header := http.Header{"Content-Type": {joinedType}, "Headway-Joined": {strconv.Itoa(len(calls))}}
		secrets := r.addCommon(header)
		err = r.roundTrip(t, header, joinedBody(calls), func(response *http.Response) error {
			if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") == resultsType {
				return r.readResults(t, response.Body, calls, secrets)
			}
			// Even a 2xx says nothing of the records: the service may have taken the document for one value.
			t.joiner.refused()
			whole, err := readReply(response, 0)
			if err != nil {
				return err
			}
			answer, err := eachOf(whole, t)
			for i, call := range calls {
				call.end(answer, err)
				calls[i] = nil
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
		if call != nil {
			call.end(reply{}, err)
		}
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

func joinedBody(calls []*joinedCall) []byte {
	size := 0
	for _, call := range calls {
		size += len(call.encoded)
	}
	body := make([]byte, 0, size)
	for _, call := range calls {
		body = append(body, call.encoded...)
	}
	return body
}
