package relay

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/headway/headway"
)

const (
	// breaksToSuspect spares the calls that one restart of the service cuts off.
	breaksToSuspect = 2
	mostSuspects    = 10_000
)

// brokenError is a connection that ended in mid-call, as when the service dies.
type brokenError struct{ error }

func (e *brokenError) Unwrap() error { return e.error }

type place struct {
	topic     string
	partition int32
	offset    int64
}

// suspects keeps apart the records whose calls keep breaking. One that crashes the
// service would otherwise, at each retry, take down a slow and healthy one beside it.
type suspects struct {
	turn chan struct{}

	mu     sync.Mutex
	breaks map[place]int
	// trying has the tenants of which a suspect is being called.
	trying map[tenant]bool
}

func newSuspects() *suspects {
	return &suspects{turn: make(chan struct{}, 1), breaks: map[place]int{}, trying: map[tenant]bool{}}
}

var errApart = headway.RetryAfter(errors.New("it waits to be tried apart from other records whose calls broke"), time.Second)

// takeTurn admits one suspect at a time. A call that outlasts its context keeps only its own tenant's waiting.
func (s *suspects) takeTurn(ctx context.Context, who tenant) (end func(), err error) {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, headway.Unavailable(ctx.Err())
	case <-time.After(time.Second): // A longer wait would come out of the call's own time.
		return nil, errApart
	}
	pass := sync.OnceFunc(func() { <-s.turn })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trying[who] {
		pass()
		return nil, errApart
	}
	s.trying[who] = true
	stop := context.AfterFunc(ctx, pass)
	return func() {
		stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.trying, who)
		pass()
	}, nil
}

func (s *suspects) call(ctx context.Context, r *headway.Record, who tenant, post func() error) error {
	at, breaks := place{r.Topic, r.Partition, r.Offset}, 0
	if r.Attempt > 1 {
		s.mu.Lock()
		breaks = s.breaks[at]
		s.mu.Unlock()
	}
	if breaks >= breaksToSuspect {
		end, err := s.takeTurn(ctx, who)
		if err != nil {
			return err
		}
		defer end()
	}
	err := post()
	if _, broke := errors.AsType[*brokenError](err); broke || (err == nil && breaks > 0) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if len(s.breaks) >= mostSuspects { // Nobody tells us of those that were dead-lettered.
			clear(s.breaks)
		}
		s.breaks[at] = breaks + 1
		if !broke {
			delete(s.breaks, at)
		}
	}
	return err
}
