package alert

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"
)

// stopGrace is how long a receiver has for what is left when the monitor stops.
const stopGrace = 3 * time.Second

// outbox is what waits for one receiver. Only take is called from outside the
// receiver's goroutine, and it never waits for the network.
type outbox interface {
	take(n update, interval time.Duration)
	// owed is the part of an update that the next run must deliver if this one does not, each with one key. It comes back through take.
	owed(n update) []change
	// deliver sends what is due, or all that waits if the monitor is stopping, and
	// says how long until there may be more.
	deliver(ctx context.Context, stopping bool) (time.Duration, error)
}

// receiver is one URL, with the goroutine that serves it.
type receiver struct {
	url    *url.URL
	outbox outbox
	// key stands for the URL in what is saved.
	key string
	// audience is whose incidents it hears of, and missed what a change of that has yet to tell it. They belong to the Alerter.
	audience audience
	missed   []change
	// name stands for the URL in logs and metrics. A reload may change it.
	name atomic.Pointer[string]
	// dashboard is where links lead.
	dashboard atomic.Pointer[string]
	wake      chan struct{}
	stop      context.CancelFunc
	// found takes the alerts that an earlier monitor left open at the receiver, if it can list them.
	found chan<- []stored

	share   share
	client  *http.Client
	memory  *memory
	log     *slog.Logger
	metrics *metrics
}

func (r *receiver) take(n update, interval time.Duration) {
	r.outbox.take(n, interval)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *receiver) run(ctx context.Context) {
	// A request under way may finish, or stopping would send its message twice.
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })

	failures := 0
	for ctx.Err() == nil {
		wake := r.wake
		wait, err := r.outbox.deliver(sending, false)
		if err == nil {
			failures = 0
		} else {
			wait = retryDelay(err, failures)
			wake = nil // An update does not shorten the wait.
			failures++
			r.log.Warn("cannot deliver alerts", "receiver", *r.name.Load(), "error", err, "retry_in", wait)
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-time.After(wait):
		}
	}
	if _, err := r.outbox.deliver(sending, true); err != nil {
		r.log.Warn("stopped with alerts undelivered", "receiver", *r.name.Load(), "error", err)
	}
}

func (r *receiver) post(ctx context.Context, body any) error {
	r.memory.flush()
	if err := r.share.awaitTurn(ctx); err != nil {
		return err
	}
	err := exchange(ctx, r.client, http.MethodPost, r.url, body, nil)
	outcome := r.metrics.deliveries
	if err != nil {
		outcome = r.metrics.failures
	}
	outcome.WithLabelValues(*r.name.Load()).Inc()
	return err
}

// delivered records that some changes are no longer owed.
func (r *receiver) delivered(changes []change) {
	r.memory.discharge(r.key, changes)
	r.memory.flush()
}

func (r *receiver) drop(changes ...change) {
	r.memory.discharge(r.key, changes)
	r.metrics.dropped.WithLabelValues(*r.name.Load()).Add(float64(len(changes)))
}

// keyOf leaves out the password, which may be weak enough to be found from a digest, and may change.
func keyOf(kind *Kind, u *url.URL) string {
	bare := *u
	bare.User = nil
	return digest(kind.Name, u.User.Username(), bare.String())
}
