package headwaytest

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

// feed is a broker in memory. Like Kafka it gives a lane only what that has room for.
type feed struct {
	deadLetters bool
	journal     journal
	// engine is set when started is closed.
	engine  *consume.Engine
	started chan struct{}
	stopped atomic.Bool
	wake    chan struct{}

	// mu guards partitions and their fields. It is not held over a call of the engine.
	mu         sync.Mutex
	partitions []*partition
}

type partition struct {
	topic   string
	index   int32
	records []consume.Record
	lane    *consume.Lane
}

func newFeed(deadLetters bool) *feed {
	return &feed{
		deadLetters: deadLetters, journal: journal{byPlace: map[place]*entry{}},
		started: make(chan struct{}), wake: make(chan struct{}, 1),
	}
}

func (f *feed) Open(consume.Setup) (consume.Feed, error) { return f, nil }

func (f *feed) Run(ctx context.Context, e *consume.Engine) error {
	defer f.stopped.Store(true)
	f.engine = e
	e.SetOutbox(&f.journal, f.deadLetters)
	e.Intercept(f.journal.around)
	e.CountRebalance() // It has joined, with no partition so far.
	close(f.started)
	for ctx.Err() == nil {
		select {
		case <-f.wake:
			f.assign()
			for _, p := range f.snapshot() {
				f.deliver(ctx, p)
			}
		case <-ctx.Done():
		}
	}
	var lanes []*consume.Lane
	for _, p := range f.snapshot() {
		if p.lane != nil {
			lanes = append(lanes, p.lane)
		}
	}
	e.Drain(lanes...)
	e.Drop(lanes...)
	return nil
}

func (f *feed) raise() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *feed) add(records []headway.Record) {
	defer f.raise()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range records {
		r.Topic = cmp.Or(r.Topic, "test")
		if r.Timestamp.IsZero() {
			r.Timestamp = time.Now()
		}
		i := slices.IndexFunc(f.partitions, func(p *partition) bool { return p.topic == r.Topic && p.index == r.Partition })
		if i < 0 {
			i, f.partitions = len(f.partitions), append(f.partitions, &partition{topic: r.Topic, index: r.Partition})
		}
		p := f.partitions[i]
		r.Offset = int64(len(p.records))
		own := consume.NewItem(consume.Record(r)).Record
		p.records = append(p.records, own)
		f.journal.added(own)
	}
}

func (f *feed) snapshot() []partition {
	f.mu.Lock()
	defer f.mu.Unlock()
	partitions := make([]partition, len(f.partitions))
	for i, p := range f.partitions {
		partitions[i] = *p
	}
	return partitions
}

func (f *feed) assign() {
	for i, p := range f.snapshot() {
		if p.lane == nil {
			f.openLane(i, p, consume.Progress{})
		}
	}
}

func (f *feed) openLane(i int, p partition, from consume.Progress) {
	lane := f.engine.Assign(consume.Assignment{
		Topic: p.topic, Partition: p.index, Start: from.Commit, Finished: from.Finished,
		Refetchable: true, CatchesUp: true, OnRoom: f.raise,
		OnFinished: func(offset int64) { f.journal.finished(place{p.topic, p.index, offset}) },
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.partitions[i].lane = lane
}

// deliver takes turns, as Kafka's source does, between new records and those of tenants that were left behind.
func (f *feed) deliver(ctx context.Context, p partition) {
	for more := p.lane != nil; more; {
		s, read := f.read(ctx, p, p.lane.Want())
		more = read && p.lane.Add(s.From, s.Items, s.Next)
		if s, read = f.read(ctx, p, p.lane.NextBehind()); read {
			if _, sound := p.lane.AddBehind(s); !sound {
				f.reopen(p)
				return
			}
			more = true
		}
	}
}

func (f *feed) read(ctx context.Context, p partition, want consume.Want) (s consume.Stretch, read bool) {
	s.From, s.Next = want.Position, want.Position
	for room := want.Room; room > 0 && s.Next < int64(len(p.records)); s.Next++ {
		item := consume.NewItem(p.records[s.Next])
		s.Items, room = append(s.Items, item), room-item.Cost()-want.RecordOverhead
	}
	return s, len(s.Items) > 0 && f.engine.Label(ctx, s.Items)
}

// reopen is for a Tenant function that has changed its answer. The stretch then runs again.
func (f *feed) reopen(p partition) {
	from := p.lane.Progress(math.MaxInt)
	f.engine.Drop(p.lane)
	f.openLane(slices.IndexFunc(f.snapshot(), func(q partition) bool { return q.lane == p.lane }), p, from)
	f.raise()
}

// atRest looks at the lanes before and after the engine, since a delivery may come between two looks.
func (f *feed) atRest() bool {
	if f.stopped.Load() {
		return true
	}
	before, undelivered := f.positions()
	if undelivered || !f.engine.AtRest() {
		return false
	}
	after, undelivered := f.positions()
	return !undelivered && slices.Equal(before, after)
}

// positions also reports whether any record waits here for another reason than a full buffer.
func (f *feed) positions() (positions []int64, undelivered bool) {
	for _, p := range f.snapshot() {
		if p.lane == nil {
			return nil, true
		}
		want := p.lane.Want()
		if want.Hungry || (want.Room > 0 && want.Position < int64(len(p.records))) {
			return nil, true
		}
		positions = append(positions, want.Position)
	}
	return positions, false
}
