package kafkafeed

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/maybe"
)

type partitionName struct {
	topic string
	index int32
}

func (n partitionName) String() string { return fmt.Sprintf("%s/%d", n.topic, n.index) }

func (n partitionName) haltProblem() string { return "partition " + n.String() }

type topicID = [16]byte

// A stage only ever advances.
type stage int

const (
	active  stage = iota
	leaving       // Being drained: committed, but neither fetched nor rebuilt.
	dropped       // No longer ours.
)

// A partition is one spell of owning a Kafka partition. If it comes back after
// a rebalance, it is a new value.
type partition struct {
	partitionName
	memberID string // Whom the group gave it to.

	// fetcher is nil while the partition is parked. It is written under mu.
	fetcher atomic.Pointer[fetcher]

	// mu guards the rest. It is held while calling the engine, which therefore
	// must not wait for it, but never over a request.
	mu    sync.Mutex
	stage stage
	lane  *consume.Lane // Nil until the start is known.

	// Which log is being read, and where.
	topicID      topicID
	logID        commitnote.LogID
	leader       leader              // The one that history has been checked with.
	history      leaderepoch.History // It covers the lane's position, and all that is finished.
	firstRun     maybe.Option[commitnote.FirstRun]
	replicaUntil time.Time // When to ask the leader again, while reading from a follower.
	leaderOnly   bool      // A follower has failed, so the leader must give the next answer itself.

	// What fetching has learned.
	undelivered *reader // Fetched, and waiting for room.
	catchUp     catchUp
	expansion   float64 // The engine's charge for a byte on the wire.
	batchBytes  int64   // Enough for its next batch, as far as can be told.
	end         int64   // How far the log can be read, as a broker last said.
	// patience is the time.Duration that a broker needs for reading it, if that has proved slow.
	patience atomic.Int64
	gaveUpAt time.Time // When the longest wait last brought nothing.

	// Failures, until a fetch succeeds.
	failures     int
	failure      error
	failingSince time.Time
	retryAt      time.Time
	refusedAt    int64 // The offset that the leader has called out of range, or noOffset.
	doubted      bool  // The position is not to be tried again, though it is within the log.
	haltedAt     int64 // Where an unreadable batch stands in the way, or noOffset.

	// What the coordinator has acknowledged.
	acked   checkpoint
	ackedAt time.Time // Zero if what the broker holds is not known.
}

const noOffset int64 = -1

func newPartition(name partitionName, memberID string) *partition {
	return &partition{
		partitionName: name,
		memberID:      memberID,
		leader:        leader{node: -1, epoch: leaderepoch.None},
		expansion:     initialExpansion,
		refusedAt:     noOffset,
		haltedAt:      noOffset,
	}
}

func byName(partitions []*partition) map[partitionName]*partition {
	named := make(map[partitionName]*partition, len(partitions))
	for _, p := range partitions {
		named[p.partitionName] = p
	}
	return named
}

// ifActive calls do under the lock, unless the partition is on its way out.
func (p *partition) ifActive(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stage == active {
		do()
	}
}

// wake tells the partition's fetcher to look at it again. It does not need the lock.
func (p *partition) wake() {
	if f := p.fetcher.Load(); f != nil {
		f.woken.add(p)
	}
}

// moveTo gives the partition to a fetcher, or to none, and tells the one that had it. It needs the lock.
func (p *partition) moveTo(f *fetcher) {
	former := p.fetcher.Swap(f)
	if former != nil {
		former.woken.add(p)
	}
	p.wake()
}

// discardUndelivered needs the lock.
func (p *partition) discardUndelivered() {
	if p.undelivered != nil || p.catchUp.undelivered != nil {
		p.undelivered, p.catchUp.undelivered = nil, nil
		p.lane.SetPooled(0)
	}
}

// pool keeps a reader until its records have room, in place of any other of its kind. After false it keeps none of that
// kind. It needs the lock.
func (p *partition) pool(r *reader) bool {
	own, other := p.slots(r)
	if p.lane.SetPooled(r.size() + other.size()) {
		*own = r
		return true
	}
	p.discard(r)
	return false
}

// discard drops the pooled reader of the same kind as one. It needs the lock.
func (p *partition) discard(r *reader) {
	own, other := p.slots(r)
	if *own != nil || other != nil {
		*own = nil
		if !p.lane.SetPooled(other.size()) {
			p.undelivered, p.catchUp.undelivered = nil, nil
		}
	}
}

func (p *partition) slots(r *reader) (own **reader, other *reader) {
	if r.catchesUp {
		return &p.catchUp.undelivered, p.undelivered
	}
	return &p.undelivered, p.catchUp.undelivered
}
