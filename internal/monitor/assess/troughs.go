package assess

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/headway/headway/internal/monitor/assess/series"
)

const keptTroughs = 16

// A trough is a look that followed a commit or found nothing waiting. Between
// troughs, lag rises only because the commit is out of date.
type trough struct{ done, end int64 }

// packedTroughs is a series between rounds, exactly, in about a third of the room.
//
// A trough is a byte of widths, then how the time, the end and the lead of done over
// the end have changed, each in that many bytes. Varints are far slower to read.
type packedTroughs []byte

// troughRoom lets the last figure be read and written as a whole word.
const troughRoom = keptTroughs*(1+3*8) + 8

// widths are those of one trough's figures, in fields of 3, 3 and 2 bits.
type widths byte

func widthsOf(ticks, end, lead int64) widths {
	spare := func(n int64) int { return bits.Len64(uint64(n^n>>63)) / 8 } // Bytes beyond the one with the sign.
	return widths(spare(ticks)<<5 | spare(end)<<2 | bits.Len(uint(spare(lead))))
}

func (w widths) each() (ticks, end, lead int) { return int(w>>5) + 1, int(w>>2&7) + 1, 1 << (w & 3) }

func (w widths) size() int {
	ticks, end, lead := w.each()
	return 1 + ticks + end + lead
}

// pack replaces the contents.
func (p *packedTroughs) pack(troughs series.Series[trough]) { p.repack(troughs, 0) }

// repack is pack for troughs whose first few it holds already. Thinning mostly takes a recent one.
func (p *packedTroughs) repack(troughs series.Series[trough], unchanged int) {
	kept := 0
	for range unchanged {
		kept += widths((*p)[kept]).size()
	}
	var packed [troughRoom]byte
	n := 0
	put := func(figure int64, width int) {
		binary.LittleEndian.PutUint64(packed[n:], uint64(figure))
		n += width
	}
	var before trough
	var ticksBefore int64
	if unchanged > 0 {
		before, ticksBefore = troughs[unchanged-1].Value, ticksOf(troughs[unchanged-1].At)
	}
	for _, t := range troughs[unchanged:] {
		ticks, end := ticksOf(t.At)-ticksBefore, t.Value.end-before.end
		lead := t.Value.done - before.done - end
		w := widthsOf(ticks, end, lead)
		ticksWidth, endWidth, leadWidth := w.each()
		put(int64(w), 1)
		put(ticks, ticksWidth)
		put(end, endWidth)
		put(lead, leadWidth)
		before = t.Value
		ticksBefore += ticks
	}
	*p = append((*p)[:kept], packed[:n]...)
}

func ticksOf(seconds float64) int64 { return int64(math.RoundToEven(seconds * ticksPerSecond)) }

// unpack appends to an empty series.
func (p *packedTroughs) unpack(troughs series.Series[trough]) series.Series[trough] {
	var packed [troughRoom]byte
	size, n := copy(packed[:], *p), 0
	next := func(width int) int64 {
		word, unused := int64(binary.LittleEndian.Uint64(packed[n:])), (64-8*width)&63
		n += width
		return word << unused >> unused
	}
	var ticks int64
	var t trough
	for n < size {
		ticksWidth, endWidth, leadWidth := widths(packed[n]).each()
		n++
		ticks += next(ticksWidth)
		gained := next(endWidth)
		t.end += gained
		t.done += gained + next(leadWidth)
		troughs = append(troughs, series.Point[trough]{At: float64(ticks) / ticksPerSecond, Value: t})
	}
	return troughs
}

func (p *partition) addTrough(now float64) {
	if len(p.troughs) == 0 || p.troughs.Last().At < now {
		p.unchanged = min(p.unchanged, p.troughs.Add(now, trough{done: p.done, end: p.log.End}, keptTroughs))
	}
}

// troughAt interpolates the offsets done and the log's end between troughs.
func (p *partition) troughAt(at float64) (done, end float64) {
	a, b, share := p.troughs.Around(at)
	return series.Interpolate(a.done, b.done, share), series.Interpolate(a.end, b.end, share)
}

// troughFrom is the time of the first trough that is not before another. It is infinite when there is none.
func (p *partition) troughFrom(at float64) float64 {
	for _, t := range p.troughs {
		if t.At >= at {
			return t.At
		}
	}
	return math.Inf(1)
}

// doneBetween is the output between two times, as far as the troughs reach.
func (p *partition) doneBetween(from, to float64) series.Flow {
	if len(p.troughs) < 2 {
		return series.Flow{}
	}
	from = max(from, p.troughs.First().At)
	to = min(to, p.troughs.Last().At)
	if to <= from {
		return series.Flow{}
	}
	before, _ := p.troughAt(from)
	after, _ := p.troughAt(to)
	return series.Flow{Count: after - before, Span: to - from}
}
