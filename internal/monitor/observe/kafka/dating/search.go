package dating

import (
	"math"
	"time"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	// A search holds out for the very millisecond for plannedSteps, and by then
	// is sure to have narrowed the time to a share of the record's age: precision.
	// Ages below youngMillis count as that much.
	plannedSteps = 18
	precision    = 0.005
	youngMillis  = 100_000
	// maxSteps ends a search whatever the broker answers.
	maxSteps = 64
	// skewMillis is how far clocks may differ before a timestamp counts as out of order.
	skewMillis = 2000
	// maxRun is the most offsets that are believed to share one millisecond.
	maxRun = 10_000
	// sparseMillis is a gap between records at which few share a millisecond by chance.
	sparseMillis = 20
	// unbounded is a search's upper limit until a reply gives one.
	unbounded = math.MaxInt64
)

// A search dates one offset with nothing but the question "which is the first
// record stamped at or after this time?". It does no I/O.
//
// Replies only ever show a record that is stamped later than all before it. So
// a reply that names the target proves its timestamp. Otherwise the search
// closes in on the largest timestamp up to the target, which is the target's
// own if timestamps are ordered. No reply can tell a record that shares its
// predecessor's millisecond from one that is stamped earlier.
type search struct {
	target int64
	// below is the latest record seen at or before the target.
	below cluster.Record
	// limit is a time that no record up to the target is stamped after.
	limit int64
	// above is the earliest record seen past the target.
	above cluster.Record

	steps int
	// tactic is how the next time is chosen.
	tactic tactic
	// steppedOver is the last record that stepOver was tried on.
	steppedOver cluster.Record
	// askedNewest says that the largest timestamp was asked for.
	askedNewest bool
	// unstamped says that no record up to the target has a timestamp, or exists.
	unstamped bool
	// gaps says that offsets without a record were seen.
	gaps      bool
	unordered bool
}

type tactic uint8

const (
	interpolate tactic = iota // Right on steady traffic.
	bisect                    // Sure to make progress.
	stepOver                  // Ends the search if the target shares below's millisecond.
)

var noRecord = cluster.Record{Offset: -1, Millis: -1}

func newSearch(target int64) search {
	return search{target: target, below: noRecord, above: noRecord, limit: unbounded}
}

func (s *search) foundTarget() bool { return s.below.Offset == s.target }

// tolerance is the width, in milliseconds, that is close enough for a record of this age.
func tolerance(age int64) int64 { return int64(precision * math.Hypot(float64(age), youngMillis)) }

// scaled maps a time to a scale on which the tolerance is 1 at every age.
func scaled(millis, now int64) float64 {
	return math.Asinh(float64(millis-now)/youngMillis) / precision
}

func unscaled(x float64, now int64) float64 { return float64(now) + youngMillis*math.Sinh(x*precision) }

func (s *search) done(now int64) bool {
	switch {
	case s.foundTarget() || s.unstamped || s.steps >= maxSteps:
		return true
	case s.below == noRecord:
		return false
	case s.steps >= plannedSteps:
		const rounding = 1.01
		return scaled(s.limit, now)-scaled(s.below.Millis, now) <= rounding
	default:
		return s.limit <= s.below.Millis
	}
}

// next returns the time to ask about. It may be AtNewest if the broker can answer that.
func (s *search) next(end, now int64, newest bool) int64 {
	s.steps++
	switch {
	case s.below == noRecord:
		return 0
	case s.limit == unbounded && newest && !s.askedNewest:
		s.askedNewest = true
		return cluster.AtNewest
	case s.limit == unbounded:
		return max(now+skewMillis, s.below.Millis+1+max(0, s.below.Millis-now))
	}

	from, width := s.below.Millis, s.limit-s.below.Millis
	if s.above != noRecord {
		end = s.above.Offset
	}
	var step float64
	switch s.tactic {
	case interpolate:
		// Aim half a record early: the reply is the first record at or after the time.
		step = float64(width) * (float64(s.target-s.below.Offset) - 0.5) / (float64(end-s.below.Offset) - 0.5)
	case bisect:
		step = float64(width+1) / 2
	case stepOver:
	}

	// Whichever way the reply goes, bisection must be able to finish in the steps left.
	low, high := scaled(from, now), scaled(s.limit, now)
	room := max(math.Exp2(float64(plannedSteps-s.steps)), (high-low)/2)
	if room < high-low {
		step = min(max(step, unscaled(high-room, now)-float64(from)), unscaled(low+room, now)-float64(from))
	}
	return from + min(max(int64(step), 1), width)
}

// learn takes in the reply to a question, which another search on the same
// partition may have asked.
func (s *search) learn(asked int64, found cluster.Record, start, now int64) {
	if found.Offset < 0 || found.Millis < 0 {
		found = noRecord
	}
	if found.Millis > now+skewMillis {
		s.unordered = true
	}
	if asked == cluster.AtNewest {
		// Only its time is used, because some brokers name the wrong offset of the batch.
		if found != noRecord {
			s.limit = min(s.limit, max(found.Millis, s.below.Millis))
		}
		return
	}
	if asked == 0 && found.Offset > start {
		s.gaps = true
	}

	before := *s
	if found != noRecord && found.Offset <= s.target {
		if found.Offset > s.below.Offset {
			s.below = found
		}
	} else {
		s.limit = min(s.limit, asked-1)
		s.unstamped = s.unstamped || asked == 0 && s.below == noRecord
		if found != noRecord && (s.above == noRecord || found.Offset < s.above.Offset) {
			s.above = found
		}
	}
	s.chooseTactic(&before)
}

// chooseTactic interpolates for as long as that pays.
func (s *search) chooseTactic(before *search) {
	if before.below == noRecord || before.limit == unbounded || s.below == before.below && s.limit == before.limit {
		return
	}
	halved := s.limit-s.below.Millis <= (before.limit-before.below.Millis)/2
	closer := s.target-s.below.Offset <= (s.target-before.below.Offset)/2
	// The reply was past the target and nothing new: the time in between is idle.
	idle := s.below == before.below && s.above == before.above
	switch {
	case idle && s.tactic != stepOver && s.steppedOver != s.below:
		s.tactic, s.steppedOver = stepOver, s.below
	case s.tactic == interpolate && !halved && !closer, s.tactic == stepOver:
		s.tactic = bisect
	default:
		s.tactic = interpolate
	}
}

// stamp returns what the search has established so far. On a compacted log the
// target may be gone, and the next record is then the one that waits.
func (s *search) stamp(end int64, compacted bool) snapshot.Stamp {
	stamp := snapshot.Stamp{Method: report.Search, Unordered: s.unordered}
	millis := func(n int64) maybe.Value[time.Duration] { return maybe.Of(time.Duration(n) * time.Millisecond) }
	switch {
	case s.foundTarget():
		stamp.At, stamp.Error = time.UnixMilli(s.below.Millis), millis(0)
		return stamp
	case s.unstamped && s.above == noRecord:
		return stamp
	case s.unstamped:
		stamp.At = time.UnixMilli(s.above.Millis)
		if compacted { // Otherwise the records in between may exist, without timestamps.
			stamp.Error = millis(0)
		}
		return stamp
	case s.below == noRecord || s.limit == unbounded:
		return snapshot.Stamp{}
	}

	earliest, latest := s.below.Millis, max(s.limit, s.below.Millis)
	if s.above != noRecord {
		end = s.above.Offset
	}
	switch {
	case !compacted && !s.gaps:
		stamp.Unordered = stamp.Unordered || latest == earliest && end-s.below.Offset > maxRun
	case s.above != noRecord:
		latest = max(latest, s.above.Millis)
	}
	stamp.At = time.UnixMilli(earliest + (latest-earliest)/2)
	// Where records come singly, one that hides behind another is as likely to
	// be stamped earlier as to share its millisecond.
	single := latest == earliest && s.above.Offset == s.below.Offset+2 && s.above.Millis-earliest >= sparseMillis
	if !stamp.Unordered && !single {
		stamp.Error = millis(max(1, (latest-earliest+1)/2)) // Never 0, which means proven.
	}
	return stamp
}
