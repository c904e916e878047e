package dating

import (
	"time"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	// shortTail is the most offsets that are counted without further reason, and
	// the most that are suspected of being all transaction markers.
	shortTail = 32
	// maxCounted is the longest compacted or aborted range that is counted.
	maxCounted = 100_000
	// stepsBeforeFetch is when a search that has not found its target is unlikely to.
	stepsBeforeFetch = 12
	// maxScanBytes ends the counting of one range.
	maxScanBytes = 512 << 10
)

// partition is a log with all that is known about it, for one round.
type partition struct {
	logRef
	memory *Topic
	// tasks are those that need requests, worst first.
	tasks []*task
}

// A task is all that was learned about what waits at one offset.
type task struct {
	search     search
	neighbours neighbours
	scan       scan
	// searchedEnd is where the log ended at the last question.
	searchedEnd int64
	// abandoned says that remote storage was too slow, and is not asked again.
	abandoned bool
	// shortLived says that this is one of very many commits, most of which will have
	// moved by the next round. Records are fetched only for those that stay.
	shortLived bool

	created               time.Time
	firstRound, lastRound int
}

// neighbours are what surrounds the offset that a search has found. A
// transaction marker comes soon after a record, and may be long before the next.
type neighbours struct {
	// follower is the first record that is noticeably later, in a log that ended at end.
	follower cluster.Record
	end      int64
	// preceded is whether a record comes shortly before.
	preceded maybe.Option[bool]
}

// A scan is what fetching from an offset has shown.
type scan struct {
	// skipAborted says that the consumers do not see aborted records.
	skipAborted bool
	// next is the first offset that has not been seen, and settled the first
	// that was seen inside an open transaction, or not at all.
	next, settled int64
	// first is the first record that the consumers would be given.
	first cluster.Record
	// estimated says that first has the time at which its batch begins, because the batch
	// was too large to decompress. The batch's latest record is spread milliseconds later.
	estimated bool
	spread    int64
	// committed and aborted count the records below settled.
	committed, aborted int64
	bytes              int
	unordered          bool
	failed             bool
}

func newScan(offset int64, skipAborted bool) scan {
	return scan{skipAborted: skipAborted, next: offset, settled: offset, first: noRecord}
}

func (t *task) offset() int64 { return t.search.target }

func (t *task) mayFetch() bool {
	return !t.abandoned && !t.scan.failed && (!t.shortLived || t.firstRound < t.lastRound)
}

// fetched reports whether records have settled the date.
func (t *task) fetched(p *partition) bool { return t.scan.first != noRecord || t.scan.next >= p.End }

// skipping reports whether fetching has so far met only what consumers skip, which a search would date.
func (t *task) skipping() bool { return t.scan.next > t.offset() && t.scan.first == noRecord }

// searchMayRefine reports whether fetching has found the very record that a search would date, but not its time.
func (t *task) searchMayRefine() bool {
	return t.scan.estimated && t.scan.spread > 0 && t.scan.first.Offset == t.offset()
}

func (t *task) needsSearch(p *partition, now int64, mayRead bool) bool {
	switch {
	case t.abandoned || t.skipping():
		return false
	case t.fetched(p):
		return t.searchMayRefine() && !t.search.done(now)
	case !t.search.foundTarget():
		// What followed a quiet tail shows whether the tail may have been a marker.
		grown := t.search.above == noRecord && t.search.limit != unbounded && t.searchedEnd < p.End
		return !t.search.done(now) || grown && !mayRead
	case t.neighbours.follower == noRecord:
		return t.neighbours.end < p.End
	default:
		return !mayRead && t.quietAfter(now) > 0 && !t.neighbours.preceded.Known()
	}
}

// quietAfter returns the milliseconds from the offset to the very next one, if
// that is long enough to matter, and otherwise 0.
func (t *task) quietAfter(now int64) int64 {
	next, at := t.neighbours.follower, t.search.below.Millis
	if !t.search.foundTarget() {
		next = t.search.above
	}
	if t.offset() == 0 || next.Offset != t.offset()+1 || next.Millis-at <= 2*tolerance(now-at) {
		return 0
	}
	return next.Millis - at
}

// needsCount reports whether the range up to the last stable offset may hold
// far fewer records than offsets.
func (t *task) needsCount(p *partition) bool {
	s, distance := &t.scan, p.Stable-t.offset()
	if !t.mayFetch() || s.next >= p.Stable || s.bytes >= maxScanBytes {
		return false
	}
	mostlySkipped := s.next > t.offset() && s.committed <= s.aborted
	return distance <= shortTail || distance <= maxCounted && (mostlySkipped || p.memory.Compacted)
}

// needsFetch reports whether records can add to what the search has found.
func (t *task) needsFetch(p *partition, now int64) bool {
	switch {
	case t.needsCount(p):
		return true
	case !t.mayFetch() || t.fetched(p):
		return false
	case t.skipping():
		return true
	case !t.search.foundTarget():
		return t.search.done(now) || t.search.steps >= stepsBeforeFetch
	case t.scan.skipAborted || t.offset() < p.Stable && p.Stable < p.End && t.firstRound < t.lastRound:
		return true // Any number of records may be aborted, and only a fetch shows that.
	case t.neighbours.follower.Offset == p.End-1 || t.firstRound < t.lastRound && p.memory.logs[p.Number].idle:
		return true // One burst and a last offset, or a backlog that stands on a quiet log, may be an aborted transaction.
	default: // Many offsets that follow closely cannot all be markers.
		return t.neighbours.end > 0 && t.neighbours.follower.Offset-t.offset() <= shortTail
	}
}

// question returns the next time to ask the broker about.
func (t *task) question(p *partition, now int64, newest bool) int64 {
	const shortly = 10 // A tenth of the quiet that follows.
	switch at := t.search.below.Millis; {
	case !t.search.foundTarget() && t.search.done(now) && t.search.limit != unbounded:
		return t.search.limit + 1
	case !t.search.foundTarget():
		return t.search.next(p.End, now, newest)
	case t.neighbours.follower == noRecord:
		return at + tolerance(now-at)
	default:
		return max(0, at-t.quietAfter(now)/shortly)
	}
}

// learnNeighbour takes in the reply to a question that was asked after the target was found.
func (t *task) learnNeighbour(found cluster.Record, end int64) {
	switch n := &t.neighbours; {
	case n.follower != noRecord:
		n.preceded = maybe.Some(found.Offset < t.offset())
	case found.Offset < 0:
		n.end = end
	default:
		n.follower, n.end = found, end
	}
}

// fill writes the findings into a position.
func (t *task) fill(position *snapshot.Position, log *snapshot.Log, now int64, compacted, count bool) {
	s := &t.scan
	if count && s.settled == log.End {
		position.Pending, position.Aborted = maybe.Of(s.committed+s.aborted), s.aborted
	}
	position.HeldBack = count && log.Stable < log.End && t.offset() < log.Stable && s.settled == log.Stable && s.committed == 0
	switch {
	case s.estimated:
		position.Oldest = t.estimate(log.End, compacted)
	case s.first != noRecord:
		hidden := s.first.Millis >= 0 && s.first.Millis < t.search.below.Millis-skewMillis
		position.Oldest = snapshot.Stamp{Method: report.Fetch, Unordered: s.unordered || t.search.unordered || hidden}
		if s.first.Millis >= 0 {
			position.Oldest.At, position.Oldest.Error = time.UnixMilli(s.first.Millis), maybe.Of(time.Duration(0))
		}
	case !t.skipping():
		stamp := t.search.stamp(log.End, compacted)
		quiet := time.Duration(t.quietAfter(now)) * time.Millisecond
		stamp.MaybeMarker = quiet > 0 && !stamp.At.IsZero() && !t.search.unstamped && t.neighbours.preceded.Or(true)
		if bound, known := stamp.Error.Get(); known && stamp.MaybeMarker {
			stamp.Error = maybe.Of(max(bound, quiet))
		}
		position.Oldest = stamp
	}
}

// estimate dates a record that was not decompressed, by the search if that is closer
// than its batch's header. Of the header it takes the earliest time, lest a wait seem short.
func (t *task) estimate(end int64, compacted bool) snapshot.Stamp {
	s := &t.scan
	spread := time.Duration(max(s.spread, 1)) * time.Millisecond // Never 0, which means proven.
	searched := t.search.stamp(end, compacted)
	if s.first.Millis < 0 || t.searchMayRefine() && searched.Error.Or(spread) < spread {
		return searched
	}
	return snapshot.Stamp{
		At: time.UnixMilli(s.first.Millis), Error: maybe.Of(spread), Method: report.Fetch, Unordered: s.unordered || t.search.unordered,
	}
}
