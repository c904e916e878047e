package consume

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/setting"
)

// DefaultMaxConcurrency is the most calls at once, unless the user says otherwise.
const DefaultMaxConcurrency = 256

// MaxConcurrency is the most calls at once, given the user's bounds, of which either may be zero.
func MaxConcurrency(least, most int) int { return cmp.Or(most, max(DefaultMaxConcurrency, least)) }

// The types that pass between a source and the engine.
type (
	// Record is one message.
	Record = lifecycle.Record
	// Header is one of a Record's headers.
	Header = lifecycle.Header
	// Item is a Record in the engine's care.
	Item = lifecycle.Item
	// Want is what a lane asks of its source.
	Want = lifecycle.Want
	// Pool is the room for bytes that are fetched and not yet delivered.
	Pool = lifecycle.Pool
	// Progress is how far a lane's work has come.
	Progress = lifecycle.Progress
	// Stretch is records that were read again, for tenants that were left behind.
	Stretch = lifecycle.Stretch
)

// NewItem copies a record, whose bytes may therefore lie in a fetch buffer.
func NewItem(r Record) *Item { return lifecycle.NewItem(r) }

// CopyRecord is NewItem for a source that reuses its Record.
func CopyRecord(r *Record) *Item { return lifecycle.CopyRecord(r) }

// NewItemInPlace is for a record whose bytes share their memory with nothing else.
func NewItemInPlace(r Record) *Item { return lifecycle.NewItemInPlace(r) }

// Setup is what a source needs to know of the consumer's configuration.
type Setup struct {
	MaxBufferBytes int64
	DrainTimeout   time.Duration
	Logger         *slog.Logger
	// Reader is whom errors and the log are worded for.
	Reader setting.Reader
	// ShedTopic is where shed records are moved to, if anywhere.
	ShedTopic string
	// MostRunning is how many records can be in calls at once.
	MostRunning int64
}

// Feed connects a broker to the engine. It gives each ordered stream of records
// a Lane, and turns the lanes' Progress into commits or acknowledgements.
type Feed interface {
	// Run works until ctx ends. It then drains and drops every lane, saving their
	// progress, and returns nil. It returns an error only when it cannot go on.
	Run(ctx context.Context, e *Engine) error
}

// Assignment is a partition that is now ours.
type Assignment struct {
	Topic     string
	Partition int32
	Start     int64
	// Finished are offsets above Start that an earlier owner has done.
	Finished []offsets.Range
	// OnRoom is called when the lane comes to want records again, or from an earlier
	// position. It must not block, nor call the engine.
	OnRoom func()
	// Refetchable says that the source can deliver records again, from an earlier position.
	// If not, the lane keeps all that it is given, so the source must bound that.
	Refetchable bool
	// CatchesUp says that it can also serve [Lane.NextBehind], and saves a [Lane.Checkpoint]. Only then are tenants left behind.
	CatchesUp bool
	// Behind is the stretch above Finished in which an earlier owner left some, if any.
	Behind *offsets.Behind
	// OnFinished is for a broker that takes an acknowledgement for each record. It is
	// called for every record that is finished, under the rules of OnRoom.
	OnFinished func(offset int64)
}

// Lane is one assignment of one partition. It is safe for concurrent use.
type Lane struct {
	engine *Engine
	lane   *lifecycle.Lane
	// tenure is nil unless the program wants to be told of it.
	tenure *tenure
}

// Assign starts a partition with fresh state.
func (e *Engine) Assign(a Assignment) *Lane {
	now := e.lock()
	defer e.unlock(now)
	lane := e.machine.Assign(lifecycle.ID{Topic: a.Topic, Partition: a.Partition}, a.Start, a.Finished, now)
	e.everAssigned = true
	lane.Refetchable = a.Refetchable
	lane.CatchesUp = a.CatchesUp
	lane.OnFinished = a.OnFinished
	if a.Behind != nil {
		e.machine.Prove(lane, a.Behind, now)
	}
	if a.OnRoom != nil {
		e.onRoom[lane] = a.OnRoom
	}
	l := &Lane{engine: e, lane: lane}
	e.beginTenure(l)
	return l
}

// Want says from where, and how much, the lane wants.
func (l *Lane) Want() Want {
	now := l.engine.lockToFeed()
	defer l.engine.mu.Unlock()
	return l.engine.machine.Want(l.lane, now)
}

// Deliver hands over the items from one offset up to the next; offsets between
// them that have no item count as finished. It reports false, and takes nothing,
// unless from is the lane's Position.
func (l *Lane) Deliver(from int64, items []*Item, next int64) bool {
	l.engine.labelAll(items)
	return l.Add(from, items, next)
}

// Add is Deliver for items that have been through [Engine.Label].
func (l *Lane) Add(from int64, items []*Item, next int64) bool {
	e := l.engine
	now := e.lockToFeed()
	defer e.unlock(now)
	return e.machine.Add(l.lane, from, items, next, now)
}

// SetPooled sets the charge for bytes that were fetched for the lane and are not yet
// delivered. After false, the source must discard them.
func (l *Lane) SetPooled(bytes int64) bool {
	l.engine.mu.Lock()
	defer l.engine.mu.Unlock()
	return l.engine.machine.SetPooled(l.lane, bytes)
}

// Pool describes the room from which [Lane.SetPooled] takes.
func (e *Engine) Pool() Pool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.machine.Pool()
}

// Progress is one snapshot of the commit and of the lowest finished ranges above it.
func (l *Lane) Progress(maxRanges int) Progress {
	l.engine.lock()
	defer l.engine.mu.Unlock()
	return l.lane.Progress(maxRanges)
}
