package skip

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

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
		p.finished = claim.Finished(shared, p.bounds.End)
		p.history = shared.Below(offsets.End(p.finished, commit.Offset))
	}
	if vitals, known := p.note.Vitals.Get(); known && check.History.End == claim.History.End {
		if blocker, blocked := vitals.Blocker.Get(); blocked {
			p.failing = maybe.Of(blocker.Offset)
		}
	}
	return nil
}

// commitPast returns the commit at which a record is finished too, the leader epoch to
// store beside it, and how many later offsets were finished already. A note cannot start
// with a finished offset, so the commit also passes those that directly follow the record.
func (p position) commitPast(record *kgo.Record) (to Commit, epoch int32, carried int64) {
	to.Offset = record.Offset + 1
	var later []offsets.Range
	for _, r := range p.finished {
		if r.From <= record.Offset {
			continue
		}
		carried += r.To - r.From
		if r.From == to.Offset {
			to.Offset = r.To
		} else {
			later = append(later, r)
		}
	}
	log := p.note.Log.Or(commitnote.Log{ID: commitnote.NewLogID("", p.topicID)})
	log.History = p.history
	log.History.Extend(record.Offset+1, record.LeaderEpoch)
	if len(later) > 0 || p.note.Log.Known() {
		place := commitnote.Place{Topic: p.topic, Partition: p.partition, Commit: to.Offset}
		note := commitnote.Note{Finished: later, Log: maybe.Of(log), FirstRun: p.note.FirstRun}
		to.Metadata, _ = commitnote.Encode(place, note, commitnote.MaxLength) // A note cut short only repeats work.
	}
	return to, log.History.At(to.Offset - 1), carried
}
