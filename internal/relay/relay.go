// Package relay is a handler that posts records to an HTTP service. It turns
// replies into the runtime's outcomes, and leaves all delivery to the runtime.
package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/consume"
)

var errEnded = headway.Unavailable(errors.New("the call ended before its request was sent"))

// Config says where records go, and with what.
type Config struct {
	// Targets are URLs as the user typed them.
	Targets []string
	// Routes take the place of Targets for some topics.
	Routes map[string][]string
	// Headers are added to every request. Each is "Name: value", where the value may
	// hold ${env:NAME} and ${file:PATH}.
	Headers []string
	// Forward names the record headers that are also sent as HTTP headers.
	Forward     []string
	ContentType string
	UserAgent   string
	// Connections is the most that are kept idle for each target.
	Connections int
	// WidenTo, unless it is 0, is the most calls at once for a service that takes joined requests.
	WidenTo int
	// AbandonAfter is how long a call may go unanswered before its connection is closed.
	AbandonAfter time.Duration
	// Ordering, Key and Tenant are those of the consumer's configuration.
	Ordering headway.Ordering
	Key      func(*headway.Record) []byte
	Tenant   func(*headway.Record) string
	// Queue says that the records come from one, and not from topics.
	Queue  bool
	Getenv func(string) string
	Logger *slog.Logger
}

// Relay is safe for concurrent use.
type Relay struct {
	destinations destinations
	extra        *extraHeaders
	forward      []string
	// The values of two headers, ready for a request.
	contentType, userAgent []string
	suspects               *suspects
	timing                 timing
	log                    *slog.Logger
	ordering               headway.Ordering
	key                    func(*headway.Record) []byte
	tenant                 func(*headway.Record) string
	queue                  bool
	health                 health
	width                  width
	// engine is set once the consumer runs.
	engine atomic.Pointer[consume.Engine]
	// reached says that a target has taken a connection.
	reached atomic.Bool

	abandonAfter time.Duration
	// open is the parent of every request's context, and ends with Close.
	open  context.Context //nolint:containedctx // A request outlives the context of its call.
	close context.CancelFunc
}

// New checks the configuration, and connects to nothing.
func New(config Config) (*Relay, error) {
	destinations, err := newDestinations(&config)
	if err != nil {
		return nil, err
	}
	extra, err := newExtraHeaders(config.Headers, destinations.secrets(), config.Getenv, config.Logger)
	if err != nil {
		return nil, err
	}
	forward, err := forwardable(config.Forward, extra)
	open, closeAll := context.WithCancel(context.Background())
	r := &Relay{
		open: open, close: closeAll, abandonAfter: config.AbandonAfter,
		ordering: config.Ordering, key: config.Key, tenant: config.Tenant, queue: config.Queue,
		destinations: destinations, extra: extra, forward: forward, log: config.Logger, suspects: newSuspects(),
		contentType: []string{config.ContentType}, userAgent: []string{config.UserAgent},
	}
	for _, d := range destinations {
		for _, t := range d.all {
			t.joiner.send = func(request joinedRequest) { r.postJoined(t, request) }
		}
	}
	if config.WidenTo > 0 {
		r.width.most = config.WidenTo
		r.width.set = func(most int) { r.engine.Load().SetMaxConcurrency(most) }
	}
	return r, errors.Join(err, checkContentType(config.ContentType))
}

// Close ends the calls that still run, and drops the idle connections.
func (r *Relay) Close() {
	r.close()
	for _, d := range r.destinations {
		d.close()
	}
}

// Await returns once a target takes a connection, or with the error of ctx.
// A route that is down does not keep the others waiting.
func (r *Relay) Await(ctx context.Context) error { return r.await(ctx, len(r.destinations)-1) }

// AwaitAll is like Await, but wants a target of every route.
func (r *Relay) AwaitAll(ctx context.Context) error { return r.await(ctx, 0) }

func (r *Relay) await(ctx context.Context, mostDown int) error {
	const retry, remind = 200 * time.Millisecond, 30 * time.Second
	var told time.Time
	for {
		down := r.destinations.probe(ctx)
		r.reached.Store(len(down) <= mostDown)
		if len(down) <= mostDown || ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(told) > remind {
			told = time.Now()
			r.log.Info("waiting for the service before consuming", "reason", errors.Join(down...))
		}
		backoff.Sleep(ctx, retry)
	}
}

// Handle posts one record.
func (r *Relay) Handle(ctx context.Context, record *headway.Record) error {
	who := r.tenantOf(record)
	return r.destinations.weigh(record, who, r.suspects.call(ctx, record, who, func() error { return r.postPlain(ctx, record, who) }))
}

func (r *Relay) postPlain(ctx context.Context, record *headway.Record, who tenant) error {
	began := time.Now()
	answer, err := r.call(ctx, record.Topic, who, func(t *target) (reply, error) {
		if answer, err := r.join(ctx, t, record, who); !errors.Is(err, errAlone) {
			return answer, err
		}
		if ctx.Err() != nil { // It may have waited in a joined request while its partition went to another owner.
			return reply{}, errEnded
		}
		defer r.health.watch(ctx, who)()
		return r.exchange(t, r.headerOf(record), record.Value, 0)
	})
	if err != nil {
		return err
	}
	if answer.service > 0 { // Also for a call that went alone, or the limit might never reach joinFrom.
		consume.Excuse(ctx, min(max(time.Since(began)-answer.service, 0), mostExcused))
	}
	return r.judge(answer, record)
}

// post keeps so many bytes of a 2xx reply, and fails only if there is no whole reply.
func (r *Relay) post(ctx context.Context, topic string, who tenant, header http.Header, body []byte, keep int64) (reply, error) {
	defer r.health.watch(ctx, who)()
	return r.call(ctx, topic, who, func(t *target) (reply, error) { return r.exchange(t, maps.Clone(header), body, keep) })
}

// call passes over a target that refuses, for one that is not resting.
func (r *Relay) call(ctx context.Context, topic string, who tenant, ask func(*target) (reply, error)) (reply, error) {
	to := r.destinations.of(topic)
	if to == nil {
		return reply{}, headway.Unavailable(errNoRoute)
	}
	if ctx.Err() != nil {
		return reply{}, errEnded
	}
	var tried []*target
	for t := to.take(who, nil); ; {
		answer, err := ask(t)
		answer.from = t
		to.release(t, who, answer, err)
		if !refused(answer, err) || ctx.Err() != nil {
			return answer, err
		}
		tried = append(tried, t)
		t = to.take(who, tried)
		if t == nil {
			return answer, err
		}
	}
}

// addCommon adds the headers of every request, and returns what hides their values.
func (r *Relay) addCommon(header http.Header) *secrets {
	header["User-Agent"] = r.userAgent
	return r.extra.addTo(header)
}

func (r *Relay) exchange(t *target, header http.Header, body []byte, keep int64) (answer reply, err error) {
	secrets, began := r.addCommon(header), time.Now()
	err = r.roundTrip(t, header, body, func(response *http.Response) error {
		whole, err := readReply(response, keep)
		if err != nil {
			return err
		}
		answer = whole
		r.health.answered()
		if answer.succeeded() {
			took, offers := time.Since(began), response.Header.Get("Headway-Accept") == "joined"
			r.timing.add(response.Header["Server-Timing"], took)
			if offers {
				answer.service, _ = serviceTime(response.Header["Server-Timing"])
			}
			t.joiner.heard(offers, took)
			r.width.heard(offers, took)
		}
		return nil
	})
	if err != nil {
		t.joiner.heard(false, 0) // Another version may take its place.
	}
	answer.secrets = secrets
	return answer, err
}

// roundTrip does not end with its call's context. Closing a connection does not stop
// a service, whose work could then land after that on the key's later records. So a
// timeout or a lost partition leaves the request running, and with it the key locked.
func (r *Relay) roundTrip(t *target, header http.Header, body []byte, read func(*http.Response) error) error {
	ctx, cancel := context.WithTimeout(r.open, r.abandonAfter)
	defer cancel()
	request := &http.Request{Method: http.MethodPost, URL: t.url, Header: header, ContentLength: int64(len(body))}
	if t.authorization != "" || header["Host"] != nil {
		request.Host, request.Header = header.Get("Host"), header.Clone()
		if t.authorization != "" {
			request.Header.Set("Authorization", t.authorization)
		}
	}
	if len(body) > 0 {
		// With GetBody, the transport can turn from a kept connection that it finds closed before it writes.
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, _ = request.GetBody()
	}
	closeAfter, end := t.reuse.begin()
	defer end()
	request.Close = closeAfter
	response, err := t.transport.RoundTrip(request.WithContext(ctx)) // Unlike a client, it follows no redirects.
	if err != nil {
		return r.noReply(ctx, t, err)
	}
	defer response.Body.Close()
	if err := read(response); err != nil {
		return r.noReply(ctx, t, err)
	}
	return nil
}

// refused reports whether the target certainly did no work, so that another may be asked.
func refused(answer reply, err error) bool {
	_, unsent := errors.AsType[*connectError](err)
	return unsent || slices.Contains([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable}, answer.status)
}
