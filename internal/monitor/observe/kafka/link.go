package kafka

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/headway/headway/internal/backoff"
)

const (
	// A link whose requests fail twice within relapseTime rests restFactor times
	// as long as the request took, which bounds the share of time lost to it.
	restFactor  = 4
	relapseTime = 2 * time.Minute
)

var reconnect = backoff.Exponential{Min: 250 * time.Millisecond, Max: 4 * time.Second}

var errSilent = errors.New("no answer in time")

// A link is one connection to one address, with its health. A link that has
// failed repeats its error at once for a while, so it cannot stall every round.
type link struct {
	address string
	handle  *kgo.Broker
	logins  *logins
	timeout time.Duration
	// greeted says that only a greeting in the background clears a failure.
	// Other links are simply tried again after their rest.
	greeted bool

	mu       sync.Mutex
	health   health
	greeting bool
	// lastFailed is when a request other than a greeting last failed.
	lastFailed time.Time
}

type health struct {
	err      error
	failures int
	retryAt  time.Time
}

// ask sends a request and returns its response, which must be of type R.
func ask[R kmsg.Response](ctx context.Context, l *link, request kmsg.Request) (R, error) {
	var none R
	if err := l.failure(); err != nil {
		return none, err
	}
	began := time.Now()
	response, err := l.send(ctx, request, true)
	if err != nil {
		if ctx.Err() == nil && !unsupported(err) {
			l.fail(err, time.Since(began))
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
func (l *link) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	return ask[kmsg.Response](ctx, l, request)
}

// send makes one exchange within the link's timeout. With redial it tries a
// second time, because a connection may have been closed while it was idle.
func (l *link) send(ctx context.Context, request kmsg.Request, redial bool) (kmsg.Response, error) {
	timed, cancel := l.logins.withTimeout(ctx, l.address, l.timeout)
	defer cancel()
	response, err := l.exchange(timed, request)
	if _, refused := errors.AsType[*kerr.Error](err); err != nil && redial && !refused && timed.Err() == nil {
		response, err = l.exchange(timed, request)
	}
	if err != nil && timed.Err() != nil {
		response, err = nil, errSilent
	}
	return response, l.logins.explain(err)
}

// exchange passes over a connection that the client is still closing after an earlier
// failure. Its error would say nothing of the broker.
func (l *link) exchange(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	response, err := l.handle.Request(ctx, request)
	if mentions(err, "the broker connection has died") {
		return l.handle.Request(ctx, request)
	}
	return response, err
}

// failure returns the error that keeps the link out of use, or nil.
func (l *link) failure() error {
	h := l.state()
	if !l.greeted && time.Now().After(h.retryAt) {
		return nil
	}
	return h.err
}

func (l *link) state() health {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.health
}

func (l *link) fail(err error, took time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var rest time.Duration
	if !l.greeted || time.Since(l.lastFailed) < relapseTime { // One pause is forgiven where a greeting can check.
		rest = restFactor * took
	}
	l.lastFailed = time.Now()
	l.health.fail(err, rest)
}

func (h *health) fail(err error, rest time.Duration) {
	h.err = err
	h.failures++
	h.retryAt = time.Now().Add(max(reconnect.WithoutJitter(h.failures), rest))
}

// beginGreeting reports whether a greeting is due, and whether the link is
// believed to work. A due greeting must be carried out with greet.
func (l *link) beginGreeting() (due, trusted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.greeting || time.Now().Before(l.health.retryAt) {
		return false, false
	}
	l.greeting = true
	return true, l.health.err == nil
}

// greet asks for the list of brokers, the cheapest request that needs a
// login, and records the outcome. It returns nil on failure.
func (l *link) greet(ctx context.Context, trusted bool) *kmsg.MetadataResponse {
	response, err := l.send(ctx, metadataRequest([]string{}), trusted)
	metadata, _ := response.(*kmsg.MetadataResponse)
	if err == nil && len(metadata.Brokers) == 0 {
		err = errNoBrokers
	}
	if unsupported(err) || mentions(err, hungUpOnFirstRequest) && l.lacksMetadata(ctx) {
		err = errController
	}
	err = l.logins.addOffer(ctx, l.address, err)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.greeting = false
	if err != nil {
		l.health.fail(err, 0)
		return nil
	}
	l.health = health{}
	return metadata
}

// lacksMetadata tells a controller from a listener that wants a login. Both
// hang up on a Metadata request, and both answer ApiVersions.
func (l *link) lacksMetadata(ctx context.Context) bool {
	request := kmsg.NewPtrApiVersionsRequest()
	response, _ := l.send(ctx, upTo{request, 0}, false)
	versions, ok := response.(*kmsg.ApiVersionsResponse)
	return ok && len(versions.ApiKeys) > 0 && !kversion.FromApiVersionsResponse(versions).HasKey(kmsg.Metadata.Int16())
}

// giveUpWaiting takes the link out of use until its pending greeting ends.
func (l *link) giveUpWaiting() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.greeting && l.health.err == nil {
		l.health.err = l.logins.explain(errSilent)
	}
}

// unsupported reports whether err means that the broker lacks the API. The
// client does not export its errors for that.
func unsupported(err error) bool {
	return errors.Is(err, kerr.UnsupportedVersion) || mentions(err, "broker is too old") || mentions(err, "request key is unknown")
}

func mentions(err error, text string) bool {
	return err != nil && strings.Contains(err.Error(), text)
}

// upTo holds a request to a version, such as the last that addresses topics by name.
type upTo struct {
	kmsg.Request
	version int16
}

func (r upTo) MaxVersion() int16 { return r.version }
