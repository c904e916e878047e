package store

import (
	"context"
	"time"
)

// read runs a query on the file, if there is one. A server goes on with what memory has when that fails, so it gets no error.
func read[T any](ctx context.Context, s *Store, query func(context.Context, *tables) (T, error)) (T, error) {
	var none T
	s.mu.Lock()
	f, resting := s.tables, time.Now().Before(s.rereadAt)
	s.mu.Unlock()
	if f == nil || resting {
		return none, nil
	}
	if s.strict {
		found, err := query(ctx, f)
		return found, explained(s.config.Place, err)
	}

	// A read that hangs in the kernel ignores its context.
	type answer struct {
		found T
		err   error
	}
	limited, cancel := context.WithTimeout(ctx, readWait)
	defer cancel()
	answered := make(chan answer, 1)
	go func() {
		found, err := query(limited, f)
		answered <- answer{found, err}
	}()
	var a answer
	select {
	case a = <-answered:
	case <-limited.Done():
		a.err = errSlow
	}
	if a.err == nil || isBadText(a.err) {
		return a.found, nil
	}
	if ctx.Err() == nil && s.readable() == f {
		if isDamage(a.err) {
			f.damage.Store(&a.err)
		}
		s.mu.Lock()
		s.unreadable, s.rereadAt = a.err, time.Now().Add(s.config.Retry)
		s.mu.Unlock()
		s.wakeWriter() // It reports.
	}
	return none, ctx.Err()
}
