package kafka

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
	// stepsBeforeFetch is when a search that has not landed is unlikely to.
	stepsBeforeFetch = 12
	// maxScanBytes ends the counting of one range.
	maxScanBytes = 512 << 10
)

// partition is a log with all that is known about it, for one round.
type partition struct {
	logRef
	memory *topicMemory
	// datings are those that need requests, worst first.
	datings []*dating
}

// A dating is all that was learned about what waits at one offset.
type dating struct {
	search     search
	neighbours neighbours
	scan       scan
	// searchedEnd is where the log ended at the last question.
	searchedEnd int64
	// abandoned says that remote storage was too slow, and is not asked again.
	abandoned bool
	// fleeting says that this is one of very many commits, most of which will have
	// moved by the next round. Records are fetched only for those that stay.
	fleeting bool

	created               time.Time
	firstRound, lastRound int
}

// neighbours are what surrounds the offset that a search has landed on. A
// transaction marker comes soon after a record, and may be long before the next.
type neighbours struct {
	// follower is the first record that is noticeably later, in a log that ended at end.
	follower cluster.Record
	end      int64
	// preceded is whether a record comes shortly before.
	preceded maybe.Value[bool]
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

func (d *dating) offset() int64 { return d.search.target }

func (d *dating) mayFetch() bool {
	return !d.abandoned && !d.scan.failed && (!d.fleeting || d.firstRound < d.lastRound)
}

// fetched reports whether records have settled the date.
func (d *dating) fetched(p *partition) bool { return d.scan.first != noRecord || d.scan.next >= p.End }

// skipping reports whether fetching has so far met only what consumers skip, which a search would date.
func (d *dating) skipping() bool { return d.scan.next > d.offset() && d.scan.first == noRecord }

// searchMayRefine reports whether fetching has found the very record that a search would date, but not its time.
func (d *dating) searchMayRefine() bool {
	return d.scan.estimated && d.scan.spread > 0 && d.scan.first.Offset == d.offset()
}

func (d *dating) needsSearch(p *partition, now int64, mayRead bool) bool {
	switch {
	case d.abandoned || d.skipping():
		return false
	case d.fetched(p):
		return d.searchMayRefine() && !d.search.done(now)
	case !d.search.landed():
		// What followed a quiet tail shows whether the tail may have been a marker.
		grown := d.search.above == noRecord && d.search.limit != unbounded && d.searchedEnd < p.End
		return !d.search.done(now) || grown && !mayRead
	case d.neighbours.follower == noRecord:
		return d.neighbours.end < p.End
	default:
		return !mayRead && d.quietAfter(now) > 0 && !d.neighbours.preceded.Known()
	}
}

// quietAfter returns the milliseconds from the offset to the very next one, if
// that is long enough to matter, and otherwise 0.
func (d *dating) quietAfter(now int64) int64 {
	next, at := d.neighbours.follower, d.search.below.Millis
	if !d.search.landed() {
		next = d.search.above
	}
	if d.offset() == 0 || next.Offset != d.offset()+1 || next.Millis-at <= 2*tolerance(now-at) {
		return 0
	}
	return next.Millis - at
}

// needsCount reports whether the range up to the last stable offset may hold
// far fewer records than offsets.
func (d *dating) needsCount(p *partition) bool {
	s, distance := &d.scan, p.Stable-d.offset()
	if !d.mayFetch() || s.next >= p.Stable || s.bytes >= maxScanBytes {
		return false
	}
	mostlySkipped := s.next > d.offset() && s.committed <= s.aborted
	return distance <= shortTail || distance <= maxCounted && (mostlySkipped || p.memory.settings.compacted)
}

// needsFetch reports whether records can add to what the search has found.
func (d *dating) needsFetch(p *partition, now int64) bool {
	switch {
	case d.needsCount(p):
		return true
	case !d.mayFetch() || d.fetched(p):
		return false
	case d.skipping():
		return true
	case !d.search.landed():
		return d.search.done(now) || d.search.steps >= stepsBeforeFetch
	case d.scan.skipAborted || d.offset() < p.Stable && p.Stable < p.End && d.firstRound < d.lastRound:
		return true // Any number of records may be aborted, and only a fetch shows that.
	case d.neighbours.follower.Offset == p.End-1 || d.firstRound < d.lastRound && p.memory.logs[p.Number].idle:
		return true // One burst and a last offset, or a backlog that stands on a quiet log, may be an aborted transaction.
	default: // Many offsets that follow closely cannot all be markers.
		return d.neighbours.end > 0 && d.neighbours.follower.Offset-d.offset() <= shortTail
	}
}

// question returns the next time to ask the broker about.
func (d *dating) question(p *partition, now int64, newest bool) int64 {
	const shortly = 10 // A tenth of the quiet that follows.
	switch at := d.search.below.Millis; {
	case !d.search.landed() && d.search.done(now) && d.search.limit != unbounded:
		return d.search.limit + 1
	case !d.search.landed():
		return d.search.next(p.End, now, newest)
	case d.neighbours.follower == noRecord:
		return at + tolerance(now-at)
	default:
		return max(0, at-d.quietAfter(now)/shortly)
	}
}

// meetNeighbour takes in the reply to a question that follows a landing.
func (d *dating) meetNeighbour(found cluster.Record, end int64) {
	switch n := &d.neighbours; {
	case n.follower != noRecord:
		n.preceded = maybe.Of(found.Offset < d.offset())
	case found.Offset < 0:
		n.end = end
	default:
		n.follower, n.end = found, end
	}
}

// fill writes the findings into a position.
func (d *dating) fill(position *snapshot.Position, log *snapshot.Log, now int64, compacted, count bool) {
	s := &d.scan
	if count && s.settled == log.End {
		position.Pending, position.Aborted = maybe.Of(s.committed+s.aborted), s.aborted
	}
	position.HeldBack = count && log.Stable < log.End && d.offset() < log.Stable && s.settled == log.Stable && s.committed == 0
	switch {
	case s.estimated:
		position.Oldest = d.estimate(log.End, compacted)
	case s.first != noRecord:
		hidden := s.first.Millis >= 0 && s.first.Millis < d.search.below.Millis-skewMillis
		position.Oldest = snapshot.Stamp{Method: report.Fetch, Unordered: s.unordered || d.search.unordered || hidden}
		if s.first.Millis >= 0 {
			position.Oldest.At, position.Oldest.Error = time.UnixMilli(s.first.Millis), maybe.Of(time.Duration(0))
		}
	case !d.skipping():
		stamp := d.search.stamp(log.End, compacted)
		quiet := time.Duration(d.quietAfter(now)) * time.Millisecond
		stamp.MaybeMarker = quiet > 0 && !stamp.At.IsZero() && !d.search.blank && d.neighbours.preceded.Or(true)
		if bound, known := stamp.Error.Get(); known && stamp.MaybeMarker {
			stamp.Error = maybe.Of(max(bound, quiet))
		}
		position.Oldest = stamp
	}
}

// estimate dates a record that was not decompressed, by the search if that is closer
// than its batch's header. Of the header it takes the earliest time, lest a wait seem short.
func (d *dating) estimate(end int64, compacted bool) snapshot.Stamp {
	s := &d.scan
	spread := time.Duration(max(s.spread, 1)) * time.Millisecond // Never 0, which means proven.
	searched := d.search.stamp(end, compacted)
	if s.first.Millis < 0 || d.searchMayRefine() && searched.Error.Or(spread) < spread {
		return searched
	}
	return snapshot.Stamp{
		At: time.UnixMilli(s.first.Millis), Error: maybe.Of(spread), Method: report.Fetch, Unordered: s.unordered || d.search.unordered,
	}
}
