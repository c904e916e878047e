package assess

import (
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
)

// track is what is remembered of one group on one partition.
type track struct {
	trackFigures
	trackLinks
	packed packedTroughs
}

// trackLinks are the fields of a track that hold a pointer.
type trackLinks struct {
	topic *topicHistory
	// lastSeen is nil unless the partition was behind at the last look that measured it.
	lastSeen *lastBacklog
	// lastOwnerID outlasts the group's members.
	lastOwnerID string
	// vitalsHistory is nil until vitals have been seen.
	vitalsHistory *vitalsHistory
	// tenants is nil unless some were left behind at the last look.
	tenants *tenantHistory
	*rewindAndExpiry
}

// trackFigures are those that hold none.
type trackFigures struct {
	// As of the last look that measured the partition.
	committed          maybe.Value[int64]
	start, end, stable int64

	// endWhenOwned is where the log ended when members were first seen to hold it without a commit.
	endWhenOwned maybe.Value[int64]

	// number is the partition's.
	number int32
	// owned says that the last owner still has it. That and unsubscribed outlast the times when the group does not show them.
	owned, unsubscribed bool
	// named is set from when a snapshot names the partition until the group has been measured.
	named bool
	// measured says that some look has measured the partition.
	measured bool
	// doubtfulHead says that the oldest offset of the backlog was once all of it
	// and may not be a record.
	doubtfulHead bool
	// stalledHead says that the backlog was found stalled where it still begins, which no later doubt undoes.
	stalledHead bool
	// realHead says that reading showed a record to wait where the backlog still begins.
	realHead bool
	// headMayBeDone says that the consumer may have finished the record at its commit.
	headMayBeDone bool
	// abandoned says that all who subscribed to the topic have left, while other members stay.
	abandoned bool
	// leftUnassigned says that the group has settled without giving the partition to anyone.
	leftUnassigned bool
	// wasStopped says that the last look found records waiting that nobody worked on.
	wasStopped bool
	// lostOwners counts those that went soon after they came to its commit, where it had kept up until then.
	lostOwners uint8
	// lastAge is the partition's age at that look.
	lastAge float32

	// done counts the offsets that the commit has passed or that are finished above
	// it, as doneAbove were at the last look. Rewinds and expiry leave it alone.
	done, doneAbove int64
	cadence         cadence

	// workedAt is the last look that found more finished above a commit that had not moved.
	movedAt, workedAt float64
	// loggedAt is when the commit log shows the commit to have come to its offset, or never.
	loggedAt float64
	// measuredAt is the last look that measured it, and ownedSince the first that found it with its present owner.
	measuredAt, ownedSince float64
	// waitingSince is the last look at which the commit moved or nothing waited.
	waitingSince float64
	// clearAt is when the consumer was last seen to have caught up, and keptUp
	// its output until then.
	clearAt float64
	keptUp  series.Flow
	// laggingSince is the first of an unbroken run of commits that left records
	// behind, and waitAtCommit the age of those that the last one left.
	laggingSince, waitAtCommit float64

	// emptyUntil is the log's end when nothing last waited. Any offsets between the
	// commit and it are markers.
	emptyUntil int64
	arrival    arrival
}

// rewindAndExpiry is the last of each. They are rare, so tracks share noRewindOrExpiry. A value is replaced, never changed.
type rewindAndExpiry struct {
	rewind      rewind
	lastExpired series.Point[int64]
}

var noRewindOrExpiry = &rewindAndExpiry{rewind: rewind{at: never}, lastExpired: series.Point[int64]{At: never}}

// rewind is the last time that the commit went back.
type rewind struct {
	at       float64
	from, to int64
}

func newTrack(topic *topicHistory, number int32, now float64) *track {
	return &track{
		trackLinks: trackLinks{topic: topic, rewindAndExpiry: noRewindOrExpiry},
		trackFigures: trackFigures{
			number: number, waitingSince: now, loggedAt: never, arrival: arrival{offset: -1},
			ownedSince: never, movedAt: never, workedAt: never, clearAt: never, laggingSince: never,
		},
	}
}

// ownerID is empty while nobody holds the partition.
func (t *track) ownerID() string {
	if t.owned {
		return t.lastOwnerID
	}
	return ""
}

// advance learns from a look at the partition, whose figures are in p.
func (t *track) advance(p *partition, now, window float64) {
	committed, hasCommit := p.cursor.Get()
	before, hadCommit := t.committed.Get()
	idle := p.waiting == 0 || p.ambiguous
	caughtUp, doneAbove := idle, p.finished-p.passed
	switch {
	case !t.measured || !hasCommit:
	case hadCommit && committed == before:
		// A count that goes and comes back, as stale vitals make it, is not new work.
		doneAbove = max(doneAbove, t.doneAbove)
		if doneAbove > t.doneAbove {
			t.done += doneAbove - t.doneAbove
			t.workedAt = now
		}
	case hadCommit && committed < before && p.mayFallBack:
		t.done += max(0, committed+doneAbove-before-t.doneAbove)
		t.waitingSince = now
	case hadCommit && committed < before:
		t.recordRewind(before, committed, now)
	default:
		if hadCommit {
			t.done += max(0, min(committed, p.log.End)-max(before, t.start)+doneAbove-t.doneAbove)
		}
		t.recordMove(p, now)
		// Caught up, as far as looks can tell, is having finished what was readable
		// at the look before, bar a transaction marker.
		caughtUp = idle || committed >= t.stable-1
	}
	released := t.measured && t.stable < t.end && committed >= t.stable-1 && committed <= t.stable && p.log.Stable > t.stable
	if idle || p.mayBeIgnored || released {
		t.waitingSince = now
	}
	if caughtUp {
		t.keptUp = p.doneBetween(now-keptUpWindows*window, now) // Without this look, in which trouble may have begun.
		p.addTrough(now)
		t.clearAt, t.laggingSince = now, never
	}
	t.measured, t.measuredAt = true, now
	t.committed = p.cursor
	t.doneAbove = doneAbove
	t.start = p.log.Start
	t.end = p.log.End
	t.stable = p.log.Stable
}

// debounced ignores small changes in a position worked out from a lag and an end
// offset, since records arrive between the reading of the two.
func (t *track) debounced(position, end int64) int64 {
	if before, known := t.committed.Get(); known && float64(max(position-before, before-position)) <= shareJitter*float64(end-t.end) {
		return before
	}
	return position
}

func (t *track) recordMove(p *partition, now float64) {
	if !p.wasOutOfSight { // Else the wait was ours.
		if t.movedAt != never {
			t.cadence.gaps.Add(now - t.movedAt)
		}
		t.cadence.waits.Add(now - t.waitingSince)
	}
	t.movedAt, t.lostOwners = now, 0
	t.waitingSince = max(t.waitingSince, p.committedAt)
	t.waitAtCommit = p.age
	if t.laggingSince == never {
		t.laggingSince = now
	}
}

func (t *track) recordRewind(from, to int64, now float64) {
	if from > t.end {
		return // Someone has corrected a commit that lay beyond the end.
	}
	// A second step back must not hide a first that is still being replayed.
	t.rewindAndExpiry = &rewindAndExpiry{rewind{at: now, from: max(from, t.rewind.from), to: to}, t.lastExpired}
	t.waitingSince = now
}
