package lifecycle

import (
	"slices"
	"time"
	"unsafe"

	"github.com/headway/headway/internal/offsets"
)

// segment sums up some neighbouring records of a flow that were left in the log. The commit stays at or below its first until
// they have all been met again, so a function that has come to give one of them to another tenant loses nothing.
type segment struct {
	from, to int64
	// count and digest are of those that have yet to be read again.
	count  int64
	digest uint64
}

const segmentCost = int64(unsafe.Sizeof(segment{}))

// behind is what is known of a flow's records that are not in memory.
type behind struct {
	// cursor is above its records that are in memory or finished, and at or below those that were left.
	cursor   int64
	segments []segment
	// segmentSize is how many records the last segment takes. It doubles whenever there are too many.
	segmentSize int64
	// records and digest are the sums of the segments.
	records int64
	digest  uint64
	// removed counts the offsets of the first segment that compaction or retention have emptied. expired says that it was retention.
	removed int64
	expired bool

	since time.Duration
	// narrowedTo, unless 0, bounds its window. inherited says that it came with the lane, and has yet to be looked at for that.
	narrowedTo int64
	inherited  bool
	// hungry says that it has room for more of them, and reading that it takes those of the present delivery.
	hungry, reading bool
	// last is the item that was read again last, after which the next belongs.
	last *Item
}

// leave adds a record above all the others.
func (b *behind) leave(offset int64, mostSegments int) {
	if len(b.segments) == 0 {
		b.cursor, b.segmentSize = offset, 1
	}
	if last := len(b.segments) - 1; last < 0 || b.segments[last].count >= b.segmentSize {
		if len(b.segments) >= mostSegments {
			b.halve()
		}
		b.segments = append(b.segments, segment{from: offset})
	}
	last := &b.segments[len(b.segments)-1]
	last.to = offset + 1
	b.add(last, offset)
}

// putBack adds a record below all the others. None of the flow's may lie between.
func (b *behind) putBack(offset int64) {
	if len(b.segments) == 0 {
		b.segments, b.segmentSize = append(b.segments, segment{from: offset, to: offset + 1}), 1
	}
	first := &b.segments[0]
	b.cursor, first.from = offset, min(first.from, offset)
	b.add(first, offset)
}

func (b *behind) add(s *segment, offset int64) {
	digest := offsets.Digest(offset)
	s.count++
	s.digest += digest
	b.records++
	b.digest += digest
}

// take notes that a record of the first segment has been read again.
func (b *behind) take(offset int64) {
	first, digest := &b.segments[0], offsets.Digest(offset)
	first.count--
	first.digest -= digest
	b.records--
	b.digest -= digest
	b.cursor = offset + 1
}

// halve joins the segments in pairs.
func (b *behind) halve() {
	joined := b.segments[:0]
	for pair := range slices.Chunk(b.segments, 2) {
		s := pair[0]
		for _, next := range pair[1:] {
			s.to, s.count, s.digest = next.to, s.count+next.count, s.digest+next.digest
		}
		joined = append(joined, s)
	}
	b.segments, b.segmentSize = joined, 2*b.segmentSize
}

// advance moves the cursor over offsets that hold none of the flow's records, of which some may have been removed from the log.
// It returns how many left records retention has taken, and false if some are missing that are still in the log.
func (b *behind) advance(to, removed int64) (expired int64, sound bool) {
	for len(b.segments) > 0 && b.segments[0].to <= to {
		first := b.segments[0]
		if allMet := first.count == 0 && first.digest == 0; !allMet && (first.count <= 0 || first.count > b.removed) {
			return expired, false
		}
		if b.expired {
			expired += first.count
		}
		b.records -= first.count
		b.digest -= first.digest
		b.segments, b.removed = slices.Delete(b.segments, 0, 1), removed
	}
	if b.cursor = max(b.cursor, to); len(b.segments) > 0 {
		b.cursor = max(b.cursor, b.segments[0].from)
	}
	return expired, true
}
