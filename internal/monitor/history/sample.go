package history

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

// sample is a Point in 24 bytes, to seven digits.
type sample struct {
	at                        int64 // Unix milliseconds.
	timeLag, backlog, in, out float32
}

// unknown is below every figure, so it never wins a maximum.
const unknown = -1

func sampleOf(g *report.Group, at time.Time) sample {
	return sample{
		at: at.UnixMilli(), timeLag: float32(firmTimeLag(g.TimeLag).Or(unknown)), backlog: float32(g.Backlog.Or(unknown)),
		in: float32(g.InPerSecond.Or(unknown)), out: float32(g.OutPerSecond.Or(unknown)),
	}
}

// firmTimeLag leaves out a rough figure, which would stay in the charts as a spike.
func firmTimeLag(lag report.TimeLag) maybe.Value[float64] {
	if phrase.Rough(lag) {
		return maybe.Value[float64]{}
	}
	return lag.TimeLagSeconds
}

func (s sample) point(coarse bool) Point {
	p := Point{
		At: time.UnixMilli(s.at).UTC(), TimeLagSeconds: toFloat64(s.timeLag), Coarse: coarse,
		Rates: report.Rates{InPerSecond: toFloat64(s.in), OutPerSecond: toFloat64(s.out)},
	}
	if s.backlog >= 0 {
		p.Backlog = maybe.Of(int64(s.backlog))
	}
	return p
}

// toFloat64 rounds to thousandths, as a Report does.
func toFloat64(figure float32) maybe.Value[float64] {
	if figure < 0 {
		return maybe.Value[float64]{}
	}
	return maybe.Of(math.Round(float64(figure)*1000) / 1000)
}

type mean struct{ sum, count float32 }

func (m *mean) add(figure float32) {
	if figure >= 0 {
		m.sum, m.count = m.sum+figure, m.count+1
	}
}

func (m *mean) value() float32 {
	if m.count == 0 {
		return unknown
	}
	return m.sum / m.count
}

// ring holds the latest samples.
type ring struct {
	samples []sample
	first   int
	// wrapped says that some have been dropped.
	wrapped bool
}

func (r *ring) add(s sample, limit int) {
	if len(r.samples) == limit {
		r.samples[r.first] = s
		r.first = (r.first + 1) % limit
		r.wrapped = true
		return
	}
	r.samples = append(r.samples, s)
	if len(r.samples) == limit {
		r.samples = slices.Clone(r.samples) // Gives back the room to grow.
	}
}

func (r *ring) oldest() sample { return r.samples[r.first] }

// latest returns the sample that is so many before the newest.
func (r *ring) latest(back int) *sample {
	return &r.samples[(r.first+len(r.samples)-1-back)%len(r.samples)]
}

func (r *ring) all() iter.Seq[sample] {
	return func(yield func(sample) bool) {
		for i := range r.samples {
			if !yield(r.samples[(r.first+i)%len(r.samples)]) {
				return
			}
		}
	}
}
