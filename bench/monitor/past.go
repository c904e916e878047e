package main

import (
	"context"
	"math"
	"runtime"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	// fullPast is more looks than the assessor keeps of a topic or a commit.
	fullPast = 45
	// pastRate is each partition's input in the past, per second.
	pastRate = 10
	// pastRecords are added to every offset, to leave room for that past.
	pastRecords = 1_000_000_000
)

// agedObserver gives a monitor a day of history without waiting a day. It
// replays its first look at ages from a day down, and only then looks again.
type agedObserver struct {
	monitor.Observer
	first          *snapshot.Snapshot
	began          time.Time
	looks, replays int
	shifted        int64
}

func (o *agedObserver) Observe(ctx context.Context) *snapshot.Snapshot {
	if o.replays == o.looks {
		return shift(o.Observer.Observe(ctx), pastRecords)
	}
	if o.first == nil {
		o.first = o.Observer.Observe(ctx)
		o.began = o.first.At
		for _, topic := range o.first.Topics {
			topic.Past = nil
		}
		for _, g := range o.first.Groups {
			for i := range g.Positions {
				g.Positions[i].Oldest = snapshot.Stamp{}
			}
		}
	}
	o.replays++
	age := math.Pow(history.Span.Seconds(), 1-float64(o.replays)/float64(o.looks))
	by := pastRecords - int64(age*pastRate) - o.shifted
	o.first.At, o.shifted = o.began.Add(-time.Duration(age*float64(time.Second))), o.shifted+by
	replay := shift(o.first, by)
	if o.replays == o.looks {
		o.first = nil
	}
	return replay
}

func shift(snap *snapshot.Snapshot, by int64) *snapshot.Snapshot {
	for _, topic := range snap.Topics {
		for i := range topic.Logs {
			topic.Logs[i].End += by
			topic.Logs[i].Stable += by
		}
	}
	for _, g := range snap.Groups {
		for i := range g.Positions {
			if committed, known := g.Positions[i].Committed.Get(); known {
				g.Positions[i].Committed = maybe.Of(committed + by)
			}
		}
	}
	return snap
}

// fillHistory brings the assessor's and the board's histories to their limits.
func fillHistory(ctx context.Context, m *monitor.Monitor, b *board.Board, looks int) {
	for range looks - 1 {
		m.Round(ctx)
	}
	last := m.Round(ctx)
	published := 0
	for age := history.Span + history.CoarseStep; age > 0; {
		old := *last
		old.ObservedAt = last.ObservedAt.Add(-age)
		b.Publish(clusterName, &old, 0)
		settle(b.Store)
		if published++; published%100 == 1 {
			runtime.GC() // As the rounds between them would.
		}
		if age > time.Hour {
			age -= history.CoarseStep
		} else {
			age -= interval
		}
	}
}
