package login

import (
	"context"
	"sync"
	"time"
)

const (
	fetchTimeout = 15 * time.Second
	patience     = 2 * time.Second // The wait for new credentials while the old ones are good.
	retryPause   = time.Second
)

// lease holds credentials that expire, and fetches new ones when they are asked
// for in the second half of their life. A broker ends a session when its
// credentials expire, so nearly expired ones would give a session too short to use.
type lease[T any] struct {
	// fetch may return a zero expiry for credentials that should not be kept.
	fetch func(context.Context) (credentials T, expiry time.Time, err error)

	mu       sync.Mutex
	held     T
	expiry   time.Time
	err      error         // Of the last fetch.
	due      time.Time     // No fetch starts before this.
	fetching chan struct{} // Closed when the fetch under way ends. Nil if there is none.
}

// get returns the old credentials, as long as they are good, if there are no new ones to be had.
func (l *lease[T]) get(ctx context.Context) (credentials T, err error) {
	l.mu.Lock()
	if l.fetching == nil && !time.Now().Before(l.due) {
		l.fetching = make(chan struct{})
		// Other clients may be waiting, so one that closes does not end the fetch.
		go l.renew(context.WithoutCancel(ctx))
	}
	fetching, held := l.fetching, l.held
	var impatient <-chan time.Time
	if time.Until(l.expiry) > 2*patience {
		impatient = time.After(patience)
	}
	l.mu.Unlock()

	if fetching != nil {
		select {
		case <-fetching:
		case <-impatient:
			return held, nil
		case <-ctx.Done():
			return credentials, ctx.Err()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil && !time.Now().Before(l.expiry) {
		return credentials, l.err
	}
	return l.held, nil
}

func (l *lease[T]) renew(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	credentials, expiry, err := l.fetch(ctx)

	l.mu.Lock()
	defer l.mu.Unlock()
	// Round(0) leaves only the wall clock, which goes on while a machine sleeps.
	now := time.Now().Round(0)
	l.err, l.due = err, now.Add(retryPause)
	if err == nil {
		l.held = credentials
		l.expiry = expiry.Round(0)
		l.due = now.Add(max(0, expiry.Sub(now)/2))
	}
	close(l.fetching)
	l.fetching = nil
}
