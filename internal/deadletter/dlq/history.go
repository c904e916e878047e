package dlq

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
)

// progress is how far one way of replaying has come on one partition.
type progress struct {
	group  string
	commit int64
	note
}

// passed is whether the run has dealt with an offset, if it picked it.
func (p progress) passed(offset int64) bool {
	return offset < max(p.commit, p.Reached) || slices.Contains(p.Ahead, offset-p.commit)
}

// cutAt forgets the offsets from end on.
func (p *progress) cutAt(end int64) {
	p.Ahead = slices.DeleteFunc(p.Ahead, func(distance int64) bool { return p.commit+distance >= end })
	p.commit = min(p.commit, end)
	p.Reached = min(p.Reached, end)
}

// readProgress returns a group's, by partition.
func (t *Topic) readProgress(ctx context.Context, group string) (map[int32]progress, error) {
	commits, err := t.commits(ctx, group)
	if err != nil {
		return nil, err
	}
	stored := map[int32]progress{}
	for _, c := range commits {
		p := progress{group, c.offset, readNote(c.metadata)}
		if p.Version != 0 && p.TopicID != hex.EncodeToString(t.id[:]) {
			continue
		}
		if p.Epoch >= 0 && p.Epoch < t.epochs[c.partition] {
			end, err := t.endOfEpoch(ctx, c.partition, p.Epoch)
			if err != nil {
				return nil, t.explainRead(fmt.Errorf("partition %d: the end of leader epoch %d: %w", c.partition, p.Epoch, err))
			}
			p.cutAt(end)
		}
		// A commit beyond the end was made in a log that has since been lost.
		if max(p.commit, p.Reached) <= t.spans[c.partition].end {
			stored[c.partition] = p
		}
	}
	return stored, nil
}

// endOfEpoch is where the records of later leaders begin. After an unclean election
// they have offsets that an earlier run saw with other letters.
func (t *Topic) endOfEpoch(ctx context.Context, partition, epoch int32) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ends, err := kadm.NewClient(t.client).OffsetForLeaderEpoch(ctx, kadm.OffsetForLeaderEpochRequest{t.name: {partition: epoch}})
	end, answered := ends[t.name][partition]
	if err == nil && !answered {
		err = errNoAnswer
	}
	if end.EndOffset < 0 { // The log has nothing of a later leader.
		end.EndOffset = t.spans[partition].end
	}
	return end.EndOffset, cmp.Or(err, end.Err)
}

// A history is what the other ways of replaying a topic have done.
type history struct {
	byPartition map[int32][]progress
	// unlisted is why there may be more.
	unlisted error
}

func (r *replay) readHistory(ctx context.Context) (history, error) {
	// The first release stored no filter, but the name of a group confirms a guess.
	guesses := map[string]selection{}
	for _, filter := range []Filter{{}, r.Filter} {
		for _, to := range []string{"", r.To} {
			guesses[groupFor(r.topic.name, r.topic.id, filter, to)] = selectionOf(filter, to)
		}
	}
	groups, unlisted := r.topic.listProgressGroups(ctx)
	h := history{byPartition: map[int32][]progress{}, unlisted: unlisted}
	for _, group := range groups {
		if group == r.Group {
			continue
		}
		stored, err := r.topic.readProgress(ctx, group)
		if err != nil {
			return h, err
		}
		for partition, p := range stored {
			if picks, guessed := guesses[group]; guessed {
				p.Version, p.Picks = noteVersion, picks
			}
			h.byPartition[partition] = append(h.byPartition[partition], p)
		}
	}
	return h, nil
}

// listProgressGroups needs no right on the cluster: brokers list the groups that a
// client may read. With an error it returns those of the brokers that answered.
func (t *Topic) listProgressGroups(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	listed, err := kadm.NewClient(t.client).ListGroups(ctx)
	return slices.DeleteFunc(listed.Groups(), func(group string) bool {
		hash, ours := strings.CutPrefix(group, GroupPrefix+t.name+".")
		return !ours || len(hash) != hex.EncodedLen(groupHashBytes)
	}), err
}

// replayed is whether an earlier run has written the entry.
func (h history) replayed(e Entry) bool {
	return slices.ContainsFunc(h.byPartition[e.Record.Partition], func(p progress) bool {
		return p.Version != 0 && p.passed(e.Record.Offset) && p.Picks.picks(e)
	})
}

// mayHaveReplayed names a group that has passed the entry, with a filter that is not known.
func (h history) mayHaveReplayed(e Entry) (group string, found bool) {
	for _, p := range h.byPartition[e.Record.Partition] {
		if p.Version == 0 && p.passed(e.Record.Offset) {
			return p.group, true
		}
	}
	return "", false
}
