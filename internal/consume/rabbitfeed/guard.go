package rabbitfeed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/consume/failure"
)

const (
	// survivedAfter is how long a call must run to count as one that does not end the process.
	survivedAfter = 10 * time.Second
	suspectRetry  = 250 * time.Millisecond
)

var (
	errUndecodable = errors.New("some of the message's headers cannot be decoded, as they are too large for a frame or nested too deep")
	errPostponed   = &failure.Error{
		Failure: failure.Failure{Kind: failure.Unavailable, After: suspectRetry},
		Err:     errors.New("the consumer has ended more than once in this message's call, so others go first"),
	}
	// The engine halves a batch that fails whole.
	errNotInBatch = errors.New("a message of this batch must be tried by itself")
)

func permanent(err error) error {
	return &failure.Error{Failure: failure.Failure{Kind: failure.Permanent}, Err: err}
}

// A guard stands before the handler. It fails the messages that cannot be decoded, and
// finds those that end the process, which the rescue queue would deliver for ever.
// It is safe for concurrent use.
type guard struct {
	// watching is the size of watched, so that most calls take no lock.
	watching  atomic.Int64
	succeeded atomic.Bool
	// turn is held by the one suspect that is in a call.
	turn chan struct{}

	mu      sync.Mutex
	watched map[int64]*watched
}

// A watched record cannot be decoded, or was rescued and has yet to survive a call.
type watched struct {
	offset      int64
	undecodable bool
	id          string
	crashes     *crashLog
	// dueAt is when it first came up for a call. The engine has one call of a record at a time.
	dueAt time.Time
}

func newGuard() *guard { return &guard{turn: make(chan struct{}, 1), watched: map[int64]*watched{}} }

// admit takes each message before the engine does.
func (g *guard) admit(m *message, offset int64, crashes *crashLog) {
	_, undecodable := m.Headers[omittedHeader]
	if !undecodable && m.id == "" {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watched[offset] = &watched{offset: offset, undecodable: undecodable, id: m.id, crashes: crashes}
	g.watching.Store(int64(len(g.watched)))
}

func (g *guard) forget(offset int64) {
	if g.watching.Load() == 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.watched, offset)
	g.watching.Store(int64(len(g.watched)))
}

func (g *guard) forgetAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.watched)
	g.watching.Store(0)
}

func (g *guard) among(records []*consume.Record) (found []*watched) {
	if g.watching.Load() == 0 {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range records {
		if w := g.watched[r.Offset]; w != nil {
			found = append(found, w)
		}
	}
	return found
}

func (g *guard) around(handler consume.Handler) consume.Handler {
	return func(ctx context.Context, records []*consume.Record, errs []error) error {
		if found := g.among(records); len(found) > 0 {
			survived, err := g.prepare(ctx, found, len(records))
			if err != nil {
				return err
			}
			defer survived()
			defer time.AfterFunc(survivedAfter, survived).Stop()
		}
		err := handler(ctx, records, errs)
		if err == nil && errs[0] == nil && !g.succeeded.Load() {
			g.succeeded.Store(true)
		}
		return err
	}
}

// prepare stores that a call begins, and returns the function that takes that back. An error stands for the call's.
func (g *guard) prepare(ctx context.Context, found []*watched, records int) (survived func(), err error) {
	alone := false
	ids := make([]string, len(found))
	for i, w := range found {
		ids[i] = w.id
		alone, err = g.judge(w)
		if records > 1 && (alone || err != nil) {
			return nil, errNotInBatch
		}
		if err != nil {
			return nil, err
		}
	}
	if alone {
		select {
		case g.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, errPostponed
		}
	}
	crashes := found[0].crashes
	ctx = context.WithoutCancel(ctx)
	succeeded := g.succeeded.Load()
	crashes.begin(ctx, ids, succeeded)
	lasting := time.AfterFunc(atOnce, func() {
		if !succeeded {
			crashes.lasted(ctx, ids)
		}
	})
	return sync.OnceFunc(func() {
		lasting.Stop()
		crashes.end(ctx, ids)
		for _, w := range found {
			g.forget(w.offset)
		}
		if alone {
			<-g.turn
		}
	}), nil
}

func (g *guard) judge(w *watched) (alone bool, err error) {
	if w.undecodable {
		return false, permanent(errUndecodable)
	}
	if w.dueAt.IsZero() {
		w.dueAt = time.Now()
	}
	s := w.crashes.suspect(w.id)
	switch s.judge(time.Since(w.dueAt), g.succeeded.Load()) {
	case failPermanently:
		return false, permanent(fmt.Errorf("the consumer has ended %d times in a row while it was handling this message", s.Calls))
	case postpone:
		return false, errPostponed
	case callAlone:
		return true, nil
	default:
		return false, nil
	}
}
