package kafkafeed

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/setting"
)

const (
	// deliverySize spreads the cost of the engine's lock over many records, while
	// the first of them reach a worker before the last are decoded.
	deliverySize = 256
	// initialExpansion is a guess, which the first fetch corrects.
	initialExpansion = 8
	// haltRetry is how often an unreadable batch is fetched again. It may have been
	// damaged in transit or on one replica, and in the end retention removes it.
	haltRetry = 5 * time.Second
)

// deliver decodes as much as the lane has room for, and pools the rest if the
// budget allows. It needs the partition's lock, and lets go of it in between.
func (f *fetcher) deliver(ctx context.Context, p *partition, r *reader) {
	var (
		spent, count int64
		err          error
	)
	for !r.done() && err == nil {
		want, wanted := p.wantOf(r)
		if !wanted {
			p.discard(r)
			return
		}
		if want.Room <= 0 || (want.ReadAheadFull && p.pool(r)) {
			break
		}
		from, present := r.position, r.present
		var cost int64
		cost, err = f.decode(r, want)
		spent, count = spent+cost, count+int64(len(f.items))
		if !f.label(ctx, p) {
			return
		}
		var taken bool
		if r.catchesUp {
			removed := (r.position - from) - (r.present - present)
			taken = f.addBehind(p, consume.Stretch{From: from, Next: r.position, Items: f.items, Removed: removed})
		} else {
			taken = r.position == from || p.lane.Add(from, f.items, r.position)
		}
		clear(f.items)
		if !taken {
			p.discard(r)
			return
		}
	}
	if count > 0 {
		// Erring high costs a round trip, and erring low costs memory.
		seen := max(float64(spent)/float64(count)/r.wireBytesPerRecord(), 1)
		p.expansion = max(seen, (p.expansion+seen)/2)
	}
	if r.position > p.haltedAt {
		f.clearHalt(p)
	}
	switch {
	case errors.Is(err, errDiverged):
		f.diverged(p, p.history.Below(r.position))
	case err != nil:
		f.halt(p, r.position, err)
	default:
		keptAll := p.poolUndelivered(r)
		if !keptAll {
			f.overflow = overflow{time.Now(), p.expansion}
		}
	}
}

// label runs the user's functions on f.items without the partition's lock, so that one which blocks
// holds up no commit and no hand-over. It reports whether the partition is still this fetcher's.
func (f *fetcher) label(ctx context.Context, p *partition) bool {
	p.mu.Unlock()
	labelled := f.engine.Label(ctx, f.items)
	p.mu.Lock()
	if !labelled || p.fetcher.Load() != f {
		f.items = nil
		return false
	}
	return true
}

// decode fills f.items with the next records, and returns their cost.
func (f *fetcher) decode(r *reader, want consume.Want) (cost int64, err error) {
	f.items = f.items[:0]
	for cost+int64(len(f.items))*want.RecordOverhead < want.Room && len(f.items) < deliverySize {
		record, err := r.next()
		if record == nil {
			return cost, err
		}
		if len(record.Headers) > 0 && replayedForAnother(record, r.batch.ProducerID, f.Group) {
			continue
		}
		var item *consume.Item
		// A batch above both sizes shares its memory with no other.
		if r.fillsBatchAbove(max(kafkaconn.LargeBatch, int(f.MaxFetchBytes))) {
			item = consume.NewItemInPlace(*record)
		} else {
			item = consume.CopyRecord(record)
		}
		f.items = append(f.items, item)
		cost += item.Cost()
	}
	return cost, nil
}

func replayedForAnother(r *consume.Record, producerID int64, group string) bool {
	read := deadletter.Delivery{
		Topic: r.Topic, Partition: r.Partition, Key: r.Key, Value: r.Value, Headers: r.Headers, ProducerID: maybe.Of(producerID),
	}
	return read.ReplayedForAnother(group)
}

// poolUndelivered keeps what r has not yielded yet or, failing that, the batch that it is
// in. What is not kept is fetched again. It needs the lock.
func (p *partition) poolUndelivered(r *reader) (all bool) {
	all = true
	for !r.done() {
		if p.pool(r) {
			r.detach()
			return all
		}
		all = false
		if !r.dropLaterBatches() {
			break
		}
	}
	p.discard(r)
	return all
}

// halt stops a partition at a batch that cannot be read. It needs the lock.
func (m *member) halt(p *partition, offset int64, err error) {
	if errors.Is(err, kgo.ErrMaxDecompress) {
		err = m.Reader.Errorf("%v is halted at offset %d: the batch there decompresses to more than the limit of %d bytes; raise %s%s",
			p.partitionName, offset, m.batchLimit, setting.MaxBufferBytes,
			m.Reader.Choose(", or pass a larger kgo.MaxDecompressBatchBytes in Source.ClientOptions", ""))
	} else {
		err = fmt.Errorf("%v is halted at offset %d: the batch there is corrupt (%w); "+
			"make a sound replica the leader, or give its records up by moving the group's offset past it",
			p.partitionName, offset, err)
	}
	p.haltedAt, p.leaderOnly = offset, true
	m.engine.SetProblem(p.haltProblem(), consume.OfKind(consume.ErrStalled, err))
	m.parkFor(p, haltRetry)
}

// clearHalt needs the lock.
func (m *member) clearHalt(p *partition) {
	if p.haltedAt != noOffset {
		p.haltedAt = noOffset
		m.engine.SetProblem(p.haltProblem(), nil)
	}
}
