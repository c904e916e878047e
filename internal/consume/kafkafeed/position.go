package kafkafeed

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/offsets"
)

const allRanges = math.MaxInt

// openLane gives a partition a lane with no history, in place of any that it
// has. It needs the lock.
func (m *member) openLane(p *partition, from consume.Progress, behind *offsets.Behind) {
	if p.lane != nil {
		p.discardUndelivered()
		m.engine.Drop(p.lane)
		m.clearHalt(p)
	}
	p.lane = m.engine.Assign(consume.Assignment{
		Topic: p.topic, Partition: p.index, Start: from.Commit, Finished: from.Finished, Behind: behind,
		OnRoom: p.wake, Refetchable: true, CatchesUp: true,
	})
	if p.catchUp = (catchUp{}); behind != nil {
		p.catchUp.proveTo = behind.To
	}
}

func (p located) check(history leaderepoch.History) *leaderepoch.Check {
	return &leaderepoch.Check{Topic: p.topic, Partition: p.index, LeaderEpoch: p.at.leader.epoch, History: history}
}

func (m *member) verify(ctx context.Context, node int32, checks []*leaderepoch.Check) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	leaderepoch.Verify(ctx, m.client.Broker(int(node)), checks)
}

// unanswered reports whether a check must be made again. Where a broker cannot tell,
// reading goes on: the reader compares the epoch of each batch that it meets again.
func unanswered(c *leaderepoch.Check) bool {
	return c.Err != nil && !errors.Is(c.Err, leaderepoch.ErrCannotTell)
}

// changeLeader asks a new leader how much it has of what was read. A fetch would ask
// only about the position, which finished records may lie beyond, and only from version 12.
func (m *member) changeLeader(ctx context.Context, node int32, partitions []located) {
	checks := make([]*leaderepoch.Check, len(partitions))
	for i, p := range partitions {
		p.mu.Lock()
		checks[i] = p.check(p.history)
		p.mu.Unlock()
	}
	m.verify(ctx, node, checks)
	for i, p := range partitions {
		p.ifActive(func() {
			switch check := checks[i]; {
			case errors.Is(check.Err, leaderepoch.ErrOtherLog):
				m.resetPosition(p.partition)
			case unanswered(check):
				m.park(p.partition, check.Err)
			default:
				m.cutBack(p.partition, check.History)
				m.resume(ctx, p)
			}
		})
	}
}

// cutBack forgets all but the part of what was read that the log still shares. What is
// finished in that part stays finished. It needs the lock.
func (m *member) cutBack(p *partition, shared leaderepoch.History) {
	p.history = shared
	reached := p.lane.Want().Position
	progress, behind := p.lane.Checkpoint(allRanges)
	reached = max(reached, progress.Commit, commitnote.Note{Finished: progress.Finished, Behind: behind}.End())
	if shared.End < reached {
		m.logTruncation(p, reached, shared.End)
		progress = p.lane.Progress(allRanges) // What was left behind cannot be told from what was cut off, so that stretch runs again.
		progress.Commit, progress.Finished = min(shared.End, progress.Commit), offsets.Below(progress.Finished, shared.End)
		m.openLane(p, progress, nil)
	}
}

func (m *member) logTruncation(p *partition, position, differsFrom int64) {
	m.Logger.Error("the log was truncated below the position; reading again from where it differs",
		"topic", p.topic, "partition", p.index, "position", position, "differs_from", differsFrom)
}

// resetPosition has a partition start over, because its position is that of another log.
// It needs the lock.
func (m *member) resetPosition(p *partition) {
	p.refusedAt, p.doubted = p.lane.Want().Position, true
	m.parkFor(p, 0)
}

// reposition finds a new position for partitions whose own is not in the log.
func (m *member) reposition(ctx context.Context, node int32, partitions []located) {
	starts := m.listOffsets(ctx, node, partitions, StartAtOldest, readUncommitted)
	ends := m.listOffsets(ctx, node, partitions, StartAtEnd, readUncommitted)
	for _, p := range partitions {
		start, startErr := starts.of(p.partition)
		end, endErr := ends.of(p.partition)
		p.ifActive(func() {
			if err := cmp.Or(startErr, endErr); err != nil {
				m.park(p.partition, err)
				return
			}
			m.moveInto(p, offsets.Range{From: start, To: end})
			p.refusedAt = noOffset
			m.resume(ctx, p)
		})
	}
}

// moveInto needs the lock. In doubt it repeats records rather than skip any.
func (m *member) moveInto(p located, log offsets.Range) {
	position := p.lane.Want().Position
	switch {
	case p.recreated():
		m.startOver(p.partition, position, log, "the topic was deleted and created again; reading the new one from its start")
	case p.refusedAt > log.To:
		m.startOver(p.partition, p.refusedAt, log,
			"the position is past the end of the log, which was truncated or replaced; reading it again from its start")
	case p.refusedAt < log.From && position >= log.From && !p.doubted: // It was a fetch for tenants that were left behind.
		m.expireBehind(p.partition, log.From)
	case position < log.From && !p.doubted:
		m.skipExpired(p.partition, position, log.From)
	case !p.doubted && p.history.At(position-1) != leaderepoch.None:
		// The offset is in the log after all. If the log has been rewritten, the epoch shows it.
		p.doubted = true
	default:
		m.startOver(p.partition, p.refusedAt, log,
			"the leader does not recognize the position, so the log was truncated or replaced; reading it again from its start")
	}
}

func (m *member) startOver(p *partition, position int64, log offsets.Range, why string) {
	m.Logger.Error(why, "topic", p.topic, "partition", p.index, "position", position, "log_start", log.From, "log_end", log.To)
	p.history = leaderepoch.History{End: log.From}
	p.doubted, p.ackedAt = false, time.Time{}
	m.openLane(p, consume.Progress{Commit: log.From}, nil)
}

func (m *member) skipExpired(p *partition, position, logStart int64) {
	if p.lane.Want().Proving {
		p.lane.GiveUpProof() // The next fetch fails in the same way, at the commit.
		return
	}
	if !p.lane.Deliver(position, nil, logStart) {
		return // The position has just gone back, and the next fetch fails in the same way.
	}
	p.history.Extend(logStart, leaderepoch.None)
	m.clearHalt(p)
	m.engine.CountExpired(logStart - position)
	m.Logger.Error("records were deleted before this group read them; continuing at the start of the log",
		"topic", p.topic, "partition", p.index, "from", position, "to", logStart, "offsets", logStart-position)
}

func (n partitionName) place(commit int64) commitnote.Place {
	return commitnote.Place{Topic: n.topic, Partition: n.index, Commit: commit}
}
