// Package backoff spaces the tries at something that fails.
package backoff

import (
	"context"
	"math"
	"time"
)

// Exponential doubles the wait with each failure, between two bounds.
type Exponential struct{ Min, Max time.Duration }

// After is the wait that follows a number of failures, from 1. jitter, from 0 to
// 1, spreads it so that callers which failed together do not return together.
func (b Exponential) After(failures int, jitter float64) time.Duration {
	longest := min(math.Ldexp(float64(b.Min), min(failures, 64)), float64(b.Max))
	shortest := max(longest/2, float64(b.Min))
	return time.Duration(shortest + jitter*(longest-shortest))
}

// WithoutJitter is the wait that follows a number of failures, from 1: Min, twice that, and so on to Max.
func (b Exponential) WithoutJitter(failures int) time.Duration { return b.After(failures-1, 1) }

// Sleep waits for d or the end of ctx, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
