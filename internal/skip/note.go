package skip

import (
	"context"
	"errors"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/offsets"
)

// verify keeps of a position's commit and note what holds for the log as it is now.
func (s *Skipper) verify(ctx context.Context, p *position) error {
	commit := commitnote.Commit{Offset: p.commit.Offset, Epoch: p.commitEpoch}
	claim := p.note.Claim(commit, commitnote.NewLogID("", p.topicID), p.bounds.LeaderEpoch)
	check := &leaderepoch.Check{Topic: p.topic, Partition: p.partition, LeaderEpoch: p.bounds.LeaderEpoch, History: claim.History}
	leaderepoch.Verify(ctx, s.Client.Broker(int(p.leader)), []*leaderepoch.Check{check})

	const startIt = "A skip would pass records that the group has not read. Start the consumer, which goes back to read them."
	switch shared := check.History; {
	case errors.Is(check.Err, leaderepoch.ErrCannotTell):
		p.history = shared.Below(commit.Offset)
	case errors.Is(check.Err, leaderepoch.ErrOtherLog):
		return fail(OutOfRange, startIt, "the commit on %s was made for another log than this one", p)
	case check.Err != nil:
		return fail(Unreadable, "Run this again.", "cannot tell whether %s has been truncated: %v", p, check.Err)
	case shared.End < commit.Offset:
		return fail(OutOfRange, startIt, "%s has been truncated to offset %d, below its commit at %d", p, shared.End, commit.Offset)
	default:
		p.believe(claim, shared)
	}
	if vitals, known := p.note.Vitals.Get(); known && check.History.End == claim.History.End {
		if blocker, blocked := vitals.Blocker.Get(); blocked {
			p.failing = maybe.Of(blocker.Offset)
		}
	}
	return nil
}

// believe keeps what a claim says of the part of its history that the log shares.
func (p *position) believe(claim commitnote.Claim, shared leaderepoch.History) {
	p.finished, p.behind = claim.Finished(shared, p.bounds.End), claim.Behind(shared, p.bounds.End)
	p.history = shared.Below(max(commitnote.Note{Finished: p.finished, Behind: p.behind}.End(), p.commit.Offset))
}

// commitPast gives a plan the commit at which its record is finished too. A note cannot start
// with a finished offset, so the commit also passes those that directly follow the record.
func (p position) commitPast(plan *Plan) {
	record, to := plan.Record, &plan.To
	to.Offset = record.Offset + 1
	if later := offsets.From(p.finished, to.Offset); len(later) > 0 && later[0].From == to.Offset {
		to.Offset = later[0].To
	} else if p.unprovedBelow(record.Offset) {
		to.Offset = p.behind.From // The note alone says that the record is finished.
	}
	log := p.note.Log.Or(commitnote.Log{ID: commitnote.NewLogID("", p.topicID)})
	log.History = p.history
	log.History.Extend(record.Offset+1, record.LeaderEpoch)
	note := commitnote.Note{
		Finished: offsets.From(p.finished, to.Offset), Behind: p.behindPast(record.Offset, to.Offset),
		Log: maybe.Some(log), FirstRun: p.note.FirstRun,
	}
	if note.Behind == nil && to.Offset < record.Offset {
		note.Finished = []offsets.Range{{From: record.Offset, To: record.Offset + 1}}
	}
	place := commitnote.Place{Topic: p.topic, Partition: p.partition, Commit: to.Offset}
	if len(note.Finished) > 0 || p.note.Log.Known() {
		to.Metadata, _ = commitnote.Encode(place, note, commitnote.MaxLength) // A note cut short only repeats work.
	}
	written, _ := commitnote.Decode(place, to.Metadata)
	plan.epoch = maybe.Of(log.History.At(to.Offset - 1))
	plan.Finished = max(0, to.Offset-(record.Offset+1)) + count(offsets.From(written.Finished, record.Offset+1))
	plan.Stretch = stretchAbove(written.Behind, record.Offset+1)
	plan.Repeated = count(note.Finished) - count(written.Finished) +
		max(0, stretchAbove(p.behind, to.Offset)-stretchAbove(written.Behind, to.Offset))
}
