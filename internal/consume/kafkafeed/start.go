package kafkafeed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/offsets"
)

// firstCommitTimeout is how long records wait for their starting position to be
// committed. After that they run, and the periodic commit goes on trying.
const firstCommitTimeout = 10 * time.Second

// A takeover is a newly assigned partition that has a commit.
type takeover struct {
	located
	commit checkpoint
	note   commitnote.Note
	claim  commitnote.Claim
	check  *leaderepoch.Check
	logEnd int64
}

// start opens a lane for each newly assigned partition of one leader.
func (m *member) start(ctx context.Context, node int32, partitions []located) {
	// The log's end is listed after the commit is read, so that an honest note
	// cannot reach past it.
	commits := m.fetchCommits(ctx, partitions)
	ends := m.listOffsets(ctx, node, partitions, StartAtEnd, readUncommitted)
	var (
		takeovers   []takeover
		checks      []*leaderepoch.Check
		uncommitted []located
	)
	for _, p := range partitions {
		commit, commitErr := commits.of(p.partition)
		end, endErr := ends.of(p.partition)
		switch err := cmp.Or(commitErr, endErr); {
		case err != nil:
			p.ifActive(func() { m.park(p.partition, err) })
		case commit.offset < 0:
			uncommitted = append(uncommitted, p)
		default:
			note, _ := commitnote.Decode(p.place(commit.offset), commit.note)
			claim := note.Claim(commitnote.Commit{Offset: commit.offset, Epoch: commit.epoch}, p.at.logID, p.at.leader.epoch)
			check := p.check(claim.History)
			takeovers = append(takeovers, takeover{p, commit, note, claim, check, end})
			checks = append(checks, check)
		}
	}
	m.verify(ctx, node, checks)
	for _, t := range takeovers {
		t.ifActive(func() { m.takeOver(ctx, t) })
	}
	m.startAfresh(ctx, node, uncommitted)
}

// takeOver goes on from a commit, as far as the log is still the one that it was
// made for. It needs the lock.
func (m *member) takeOver(ctx context.Context, t takeover) {
	p, shared := t.partition, t.check.History
	otherLog := t.claim.Recreated || errors.Is(t.check.Err, leaderepoch.ErrOtherLog)
	if !otherLog && unanswered(t.check) {
		m.park(p, t.check.Err)
		return
	}
	p.acked, p.ackedAt = t.commit, time.Now()
	p.firstRun = t.note.FirstRun
	if otherLog {
		// The commit stays as it is until the log's start is known.
		p.topicID, p.logID = t.at.topicID, t.note.Log.Or(commitnote.Log{}).ID
		p.history = t.claim.History
		m.openLane(p, consume.Progress{Commit: t.commit.offset}, nil)
		m.resetPosition(p)
		return
	}

	start := min(t.commit.offset, shared.End)
	kept := commitnote.Note{Finished: t.claim.Finished(shared, t.logEnd), Behind: t.claim.Behind(shared, t.logEnd)}
	switch {
	case start < t.commit.offset, t.note.Log.Known() && shared.End < t.note.End():
		m.logTruncation(p, max(t.note.End(), t.commit.offset), shared.End)
	case !slices.Equal(kept.Finished, t.note.Finished) || kept.Behind != t.note.Behind:
		m.Logger.Warn("the commit lists finished records, but the log may have changed since; they will run again",
			"topic", p.topic, "partition", p.index, "from", offsets.End(kept.Finished, start))
	}
	p.history = shared.Below(max(kept.End(), start))
	m.openLane(p, consume.Progress{Commit: start, Finished: kept.Finished}, kept.Behind)
	m.resume(ctx, t.located)
}

// startAfresh starts partitions that the group has never committed. It commits
// their position first: were this member to die without doing so, the next would
// start at a later end and skip the records in between.
func (m *member) startAfresh(ctx context.Context, node int32, partitions []located) {
	if len(partitions) == 0 {
		return
	}
	past, err := m.readPast(ctx)
	byTime := map[int64][]located{}
	for _, p := range partitions {
		p.ifActive(func() {
			if err != nil {
				m.park(p.partition, err)
				return
			}
			var at int64
			at, p.firstRun = m.firstPosition(p, past)
			byTime[at] = append(byTime[at], p)
		})
	}
	if later := byTime[StartAtOldest]; m.StartAt != StartAtOldest && len(later) > 0 {
		m.Logger.Info("the group has run before, so partitions that have no commit are read from their start",
			"group", m.Group, "partitions", len(later), "first", later[0].String())
	}
	var opened []*partition
	for at, partitions := range byTime {
		opened = append(opened, m.openAt(ctx, node, partitions, at)...)
	}
	if err := m.commit(opened, firstCommitTimeout); err != nil && ctx.Err() == nil {
		m.Logger.Warn("could not commit the starting position; consuming, and still trying", "group", m.Group, "error", err)
	}
	for _, p := range partitions {
		p.ifActive(func() {
			if p.lane != nil {
				m.resume(ctx, p)
			}
		})
	}
}

// openAt opens lanes at a time, or at StartAtOldest or StartAtEnd.
func (m *member) openAt(ctx context.Context, node int32, partitions []located, at int64) (opened []*partition) {
	var ends answers[int64]
	if at >= 0 {
		// Listed first, so that a record that arrives between the two requests is not passed over.
		ends = m.listOffsets(ctx, node, partitions, StartAtEnd, m.isolation())
	}
	starts := m.listOffsets(ctx, node, partitions, at, m.isolation())
	for _, p := range partitions {
		start, err := starts.of(p.partition)
		if err == nil && start < 0 {
			start, err = ends.of(p.partition)
		}
		p.ifActive(func() {
			if err != nil {
				m.park(p.partition, err)
				return
			}
			p.history = leaderepoch.History{End: start}
			p.follow()
			m.openLane(p.partition, consume.Progress{Commit: start}, nil)
			opened = append(opened, p.partition)
		})
	}
	return opened
}
