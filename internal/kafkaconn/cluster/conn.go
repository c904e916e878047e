package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/kafkaconn/errtext"
)

const (
	// A connection whose requests fail twice within relapseTime is left unused for restFactor times
	// as long as the request took, which bounds the share of time lost to it.
	restFactor  = 4
	relapseTime = 2 * time.Minute
)

var reconnect = backoff.Exponential{Min: 250 * time.Millisecond, Max: 4 * time.Second}

var errTimeout = errors.New("no answer in time")

// A Conn is one connection to one address, with its health. One that has
// failed repeats its error at once for a while, so it cannot stall every round.
type Conn struct {
	address string
	handle  *kgo.Broker
	logins  *logins
	timeout time.Duration
	// healthChecked says that only a health check in the background clears a failure.
	// Other connections are simply tried again after their rest.
	healthChecked bool

	mu       sync.Mutex
	health   health
	checking bool
	// lastFailed is when a request other than a health check last failed.
	lastFailed time.Time
}

type health struct {
	err      error
	failures int
	retryAt  time.Time
}

// Ask sends a request and returns its response, which must be of type R.
func Ask[R kmsg.Response](ctx context.Context, conn *Conn, request kmsg.Request) (R, error) {
	var none R
	if err := conn.Failure(); err != nil {
		return none, err
	}
	began := time.Now()
	response, err := conn.send(ctx, request, true)
	if err != nil {
		if ctx.Err() == nil && !Unsupported(err) {
			conn.fail(err, time.Since(began))
		}
		return none, err
	}
	typed, ok := response.(R)
	if !ok {
		return none, errors.New("the answer is of the wrong kind")
	}
	return typed, nil
}

// Request implements [kmsg.Requestor].
func (conn *Conn) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	return Ask[kmsg.Response](ctx, conn, request)
}

// send makes one exchange within the connection's timeout. With redial it tries a
// second time, because a connection may have been closed while it was idle.
func (conn *Conn) send(ctx context.Context, request kmsg.Request, redial bool) (kmsg.Response, error) {
	timed, cancel := conn.logins.withTimeout(ctx, conn.address, conn.timeout)
	defer cancel()
	response, err := conn.exchange(timed, request)
	if _, refused := errors.AsType[*kerr.Error](err); err != nil && redial && !refused && timed.Err() == nil {
		response, err = conn.exchange(timed, request)
	}
	if err != nil && timed.Err() != nil {
		response, err = nil, errTimeout
	}
	return response, conn.logins.explain(err)
}

// exchange passes over a connection that the client is still closing after an earlier
// failure. Its error would say nothing of the broker.
func (conn *Conn) exchange(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	response, err := conn.handle.Request(ctx, request)
	if errtext.Has(err, errtext.ConnectionDied) {
		return conn.handle.Request(ctx, request)
	}
	return response, err
}

// Failure returns the error that keeps the connection out of use, or nil.
func (conn *Conn) Failure() error {
	h := conn.state()
	if !conn.healthChecked && time.Now().After(h.retryAt) {
		return nil
	}
	return h.err
}

func (conn *Conn) state() health {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	return conn.health
}

func (conn *Conn) fail(err error, took time.Duration) {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	var rest time.Duration
	if !conn.healthChecked || time.Since(conn.lastFailed) < relapseTime { // One pause is forgiven where a health check follows.
		rest = restFactor * took
	}
	conn.lastFailed = time.Now()
	conn.health.fail(err, rest)
}

func (h *health) fail(err error, rest time.Duration) {
	h.err = err
	h.failures++
	h.retryAt = time.Now().Add(max(reconnect.WithoutJitter(h.failures), rest))
}
