package kafkafeed

import (
	"context"
	"time"
)

// A batch that is larger than its partition's share waits in the engine's pool, and what does not
// fit there is fetched again. So after an overflow a fetcher asks for no more than the pool takes, but
// only while the handler has work enough: partitions that are stuck may hold the pool for ever.

const (
	// overflowLasts is how long a fetcher heeds the pool after an overflow.
	overflowLasts = 10 * time.Second
	// longestPoolWait bounds the delay for partitions that need no pool.
	longestPoolWait = 250 * time.Millisecond
	poolPoll        = 5 * time.Millisecond
)

// An overflow is the last time that fetched records had to be discarded.
type overflow struct {
	at        time.Time
	expansion float64
}

// awaitPool waits a little for the pool to have room, and returns the limit for the next response.
func (f *fetcher) awaitPool(ctx context.Context) (maxBytes int32) {
	began := time.Now()
	if began.Sub(f.overflow.at) > overflowLasts {
		return f.MaxFetchBytes
	}
	pool := f.engine.Pool()
	for pool.WorkWaits && pool.Room < pool.Size/8 && time.Since(began) < longestPoolWait && ctx.Err() == nil {
		f.deliverUntil(ctx, time.After(poolPoll))
		pool = f.engine.Pool()
	}
	if !pool.WorkWaits {
		return f.MaxFetchBytes
	}
	fetchers := 0.0
	for range f.fetchers.Range {
		fetchers++
	}
	bytes := float64(max(pool.Room, pool.Size/16)) / f.overflow.expansion / fetchers
	return int32(min(bytes+1, float64(f.MaxFetchBytes)))
}
