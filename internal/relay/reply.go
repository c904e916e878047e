package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/names"
)

const (
	// errorTextBytes of a reply are kept, and shownBytes of them go into a dead letter.
	// The rest lets a secret that straddles the cut be found.
	errorTextBytes, shownBytes = 8 << 10, 200
	longestReply               = 16 << 20
	longestRetryAfter          = 5 * time.Minute
)

var errEndless = errors.New("the reply goes on past 16 MiB")

type reply struct {
	status     int
	retryAfter time.Duration
	body       []byte
	from       *target
	// service is the time in the handler, if a service that takes joined requests has said.
	service time.Duration
	// secrets are those that its request carried.
	secrets *secrets
}

func (r reply) succeeded() bool { return r.status/100 == 2 }

// readReply needs a success to arrive whole: a service may send its status before
// it has done the work. A failure's status is enough.
func readReply(response *http.Response, keep int64) (answer reply, err error) {
	answer = reply{status: response.StatusCode, retryAfter: parseRetryAfter(response.Header.Get("Retry-After"))}
	switch {
	case response.Body == http.NoBody:
	case answer.status == http.StatusSwitchingProtocols: // Its body is the connection, which no deadline ends.
	case !answer.succeeded():
		answer.body, _ = io.ReadAll(io.LimitReader(response.Body, errorTextBytes))
	default:
		rest := &io.LimitedReader{R: response.Body, N: longestReply + 1}
		answer.body, err = io.ReadAll(io.LimitReader(rest, keep))
		if err == nil {
			_, err = io.Copy(io.Discard, rest)
		}
		if rest.N == 0 {
			err = errEndless
		}
	}
	return answer, err
}

func parseRetryAfter(value string) time.Duration {
	if value == "" {
		return 0
	}
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return inSeconds(seconds)
	}
	if at, err := http.ParseTime(value); err == nil {
		return inSeconds(time.Until(at).Seconds())
	}
	return 0
}

func inSeconds(seconds float64) time.Duration {
	return time.Duration(max(0, min(seconds, longestRetryAfter.Seconds())) * float64(time.Second))
}

var hints = map[int]string{
	http.StatusNotFound:             " (if every record gets this, check the path in --to or --route)",
	http.StatusUnsupportedMediaType: " (set --content-type)",
	http.StatusRequestHeaderFieldsTooLarge: " (the record's key and headers are HTTP headers: " +
		"raise the service's limit, or use --batch-size)",
}

const unprovenHint = " (it has accepted no record yet, so none is dead-lettered for this: check the service, and --content-type)"

// rejects reports whether the status blames the record.
func (r reply) rejects() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity || r.status == http.StatusRequestEntityTooLarge
}

func (r reply) unavailable() bool {
	return r.status/100 == 3 || r.status == http.StatusUnauthorized || r.status == http.StatusMethodNotAllowed ||
		r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable
}

// judge turns the reply for one record into what it means to the runtime.
func (r *Relay) judge(answer reply, record *headway.Record) error {
	if answer.succeeded() {
		answer.from.accepted.add(record)
		r.health.accepted(record)
		return nil
	}
	if answer.rejects() {
		r.health.rejected(record, r.tenantOf(record))
	}
	return answer.failure(answer.from.accepted.any(record))
}

// failure has only the status in its text, since a body may quote the record or the
// request. A rejection is believed only of a target that has accepted other records.
func (r reply) failure(believed bool) error {
	message := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", r.from.name, r.status, http.StatusText(r.status))) + hints[r.status]
	switch {
	case r.unavailable() && r.retryAfter > 0:
		return headway.RetryAfter(errors.New(message), r.retryAfter)
	case r.unavailable():
		return headway.Unavailable(errors.New(message))
	case r.rejects() && believed:
		return headway.Permanent(r.withBody(message))
	case r.rejects():
		// Tombstones may be succeeding, which proves nothing about values.
		return notCounted(r.withBody(message + unprovenHint))
	default:
		return r.withBody(message)
	}
}

// withBody adds the start of the body, for the dead letter alone.
func (r reply) withBody(message string) error {
	text := strings.Join(strings.Fields(r.secrets.hide(string(r.body))), " ")
	if text == "" {
		return errors.New(message)
	}
	text = strings.ToValidUTF8(text[:min(len(text), shownBytes)], "?")
	return &failure.DetailedError{Err: errors.New(message), Detail: names.Printable(text)}
}

// noReply is unknown once the record was sent, since it may be what crashes or hangs the service.
func (r *Relay) noReply(request context.Context, t *target, err error) error {
	if unsent, found := errors.AsType[*connectError](err); found {
		return headway.Unavailable(unsent)
	}
	if errors.Is(request.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer within --abandon-after (%s), so the connection was closed", t.name, r.abandonAfter)
	}
	return &brokenError{fmt.Errorf("%s gave no whole reply: %w", t.name, quotingNothing(err))}
}

// quotingNothing keeps only errors that it knows, because those of net/http quote what they cannot parse.
func quotingNothing(err error) error {
	if errno, found := errors.AsType[syscall.Errno](err); found {
		return errno
	}
	for _, known := range []error{io.EOF, io.ErrUnexpectedEOF, context.Canceled, errEndless, errNoResult} {
		if errors.Is(err, known) {
			return known
		}
	}
	return errors.New("it closed the connection, or sent something that is not HTTP")
}
