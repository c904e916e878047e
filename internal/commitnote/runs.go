package commitnote

import (
	"math"
	"math/bits"

	"github.com/headway/headway/internal/offsets"
)

// encodeRuns codes as many leading ranges as fit in room bytes. It also stops
// at a range that is out of order, since leaving ranges out is always safe.
func encodeRuns(commit int64, finished []offsets.Range, room int) (runs []byte, kept int) {
	var w bitWriter
	at := commit
	for _, r := range finished {
		if r.From <= at || r.To <= r.From {
			break
		}
		hole, run := r.From-at, r.To-r.From
		if w.used+gammaBits(hole)+gammaBits(run) > 8*room {
			break
		}
		w.gamma(hole)
		w.gamma(run)
		at = r.To
		kept++
	}
	return w.bytes, kept
}

// decodeRuns reports false unless runs holds at least one range, all of them complete.
func decodeRuns(commit int64, runs []byte) (finished []offsets.Range, ok bool) {
	r := bitReader{bytes: runs}
	for at := commit; !r.onlyPaddingLeft(); {
		from, ok := r.advance(at)
		if !ok {
			return nil, false
		}
		at, ok = r.advance(from)
		if !ok {
			return nil, false
		}
		finished = append(finished, offsets.Range{From: from, To: at})
	}
	return finished, len(finished) > 0
}

// gammaBits is the size of the code for n, which is positive.
func gammaBits(n int64) int { return 2*bits.Len64(uint64(n)) - 1 }

type bitWriter struct {
	bytes []byte
	used  int // in bits
}

func (w *bitWriter) gamma(n int64) {
	// The code is n itself, written wide enough to start with its zeros.
	for digit := gammaBits(n) - 1; digit >= 0; digit-- {
		if w.used%8 == 0 {
			w.bytes = append(w.bytes, 0)
		}
		w.bytes[w.used/8] |= byte(n>>digit&1) << (7 - w.used%8)
		w.used++
	}
}

type bitReader struct {
	bytes []byte
	used  int // in bits
}

// advance reads a run's length and returns where the run ends if it starts at
// from, which is not negative. It reports false if that overflows.
func (r *bitReader) advance(from int64) (to int64, ok bool) {
	length, ok := r.gamma()
	if !ok || length > math.MaxInt64-from {
		return 0, false
	}
	return from + length, true
}

// gamma reports false if the code is cut short or too large for an int64.
func (r *bitReader) gamma() (n int64, ok bool) {
	digits := 1
	for r.left() > 0 && r.peek() == 0 {
		r.used++
		digits++
	}
	if digits > 63 || digits > r.left() {
		return 0, false
	}
	for range digits {
		n = n<<1 | r.peek()
		r.used++
	}
	return n, true
}

func (r *bitReader) peek() int64 { return int64(r.bytes[r.used/8] >> (7 - r.used%8) & 1) }

func (r *bitReader) left() int { return 8*len(r.bytes) - r.used }

func (r *bitReader) onlyPaddingLeft() bool {
	left := r.left()
	return left == 0 || left < 8 && bits.TrailingZeros8(r.bytes[len(r.bytes)-1]) >= left
}
