package kafkafeed

import (
	"math/rand/v2"
	"time"

	"github.com/headway/headway/internal/backoff"
)

// A signal wakes one goroutine. Raising it never blocks, and is never missed.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

var requestBackoff = backoff.Exponential{Min: 30 * time.Millisecond, Max: 2 * time.Second}

// retryWait is the wait after so many failed requests in a row.
func retryWait(failures int) time.Duration { return requestBackoff.After(failures, rand.Float64()) }
