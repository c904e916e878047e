package kafkafeed

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/vitals"
)

const (
	// recommitAfter keeps a quiet partition's commit from expiring: a KIP-848
	// group's clock runs from each partition's last commit.
	recommitAfter = 5 * time.Minute
	// A backlog's vitals are looked at every vitalsTick or sooner, and written again
	// once they are vitalsAge old. Together those stay within [vitals.Interval].
	vitalsTick = vitals.Interval / 2
	vitalsAge  = vitalsTick - time.Second
)

// A checkpoint is what a commit says about one partition.
type checkpoint struct {
	offset int64
	epoch  int32
	note   string
	// commitKey is unknown for a commit that was read from the broker.
	commitKey maybe.Option[commitKey]
}

// A commitKey is the part of a note whose change is worth a commit. The figures in
// the vitals change all the time, and are not.
type commitKey struct {
	progress string
	// The rest is zero without a backlog, so that an idle partition stays quiet
	// whatever the consumer meets on the others.
	backlog, breakerOpen, blocked bool
	limit                         vitals.Limit
	held                          vitals.Held
}

func commitKeyOf(progress string, v vitals.Vitals) commitKey {
	if !hasBacklog(v) {
		return commitKey{progress: progress}
	}
	blocker, blocked := v.Blocker.Get()
	return commitKey{
		progress: progress, backlog: true, breakerOpen: v.BreakerOpenFor > 0, blocked: blocked, limit: v.Limit, held: blocker.Held,
	}
}

// hasBacklog counts a pause, during which nobody looks whether records wait.
func hasBacklog(v vitals.Vitals) bool {
	return v.Buffered > 0 || v.Tenants.Known() || v.Limit == vitals.LimitPaused
}

// repeats is whether c adds nothing to a commit of some age. Somebody else's note
// is always replaced: one that was refused might pass once the log has grown.
func (c checkpoint) repeats(earlier checkpoint, age time.Duration) bool {
	now := c.commitKey.Or(commitKey{})
	before, ours := earlier.commitKey.Get()
	if c.offset != earlier.offset || c.epoch != earlier.epoch || now != before || (!ours && earlier.note != "") {
		return false
	}
	return age < vitalsAge || (!now.backlog && age < recommitAfter)
}

func (p *partition) backlogged() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stage != dropped && p.lane != nil && hasBacklog(p.lane.Vitals())
}

// aheadOfCommit reports whether the partition's next owner would repeat finished records.
func (p *partition) aheadOfCommit() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stage == dropped || p.lane == nil {
		return false
	}
	progress, behind := p.lane.Checkpoint(commitnote.MaxRanges)
	note, _ := commitnote.Decode(p.place(p.acked.offset), p.acked.note)
	return progress.Commit != p.acked.offset || !slices.Equal(progress.Finished, note.Finished) || !behind.Equal(note.Behind)
}

// A snapshot is a checkpoint on its way to the coordinator.
type snapshot struct {
	*partition
	id    topicID
	point checkpoint
	// replaces is when the commit before it was acknowledged.
	replaces time.Time
}

// snapshot returns the partition's progress, and whether it is due to be committed.
func (p *partition) snapshot(noteLimit int) (snapshot, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stage == dropped || p.lane == nil {
		return snapshot{}, false
	}
	progress, behind := p.lane.Checkpoint(commitnote.MaxRanges)
	point := checkpoint{offset: progress.Commit, epoch: p.history.At(progress.Commit - 1)}
	place := p.place(progress.Commit)
	note := commitnote.Note{
		Finished: progress.Finished, Behind: behind, FirstRun: p.firstRun,
		Log: maybe.Some(commitnote.Log{ID: p.logID, History: p.history}),
	}
	if noteLimit > 0 {
		withoutVitals, _ := commitnote.Encode(place, note, noteLimit)
		v := p.lane.Vitals()
		point.commitKey, note.Vitals = maybe.Some(commitKeyOf(withoutVitals, v)), maybe.Some(v)
	}
	if point.repeats(p.acked, time.Since(p.ackedAt)) {
		return snapshot{}, false
	}
	point.note, _ = commitnote.Encode(place, note, noteLimit)
	s := snapshot{partition: p, id: p.topicID, point: point, replaces: p.ackedAt}
	p.ackedAt = time.Time{} // Without an answer, the broker may hold either.
	return s, true
}

func (s snapshot) acknowledged() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.acked, s.ackedAt = s.point, time.Now()
}
