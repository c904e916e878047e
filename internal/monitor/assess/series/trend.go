package series

import (
	"math"
	"slices"
)

// Parts is how many equal parts of a span vote on its direction, so that
// neither one burst makes a trend nor one dip vetoes it.
const Parts = 6

const half, third = Parts / 2, Parts / 3

// Trend is where a backlog is heading.
type Trend struct {
	// Known is false when too little has been seen.
	Known bool
	// Rise is the change of the backlog in each part, and Arrivals the input, in records.
	Rise, Arrivals [Parts]float64
	// Growth is its change per second, and Span the longest time measured.
	Growth, Span float64
	// Input is the number of records that the trend rests on.
	Input float64
	// TimingError is the error from not knowing when, between two looks, a commit was made.
	TimingError float64
}

// Noise is the change in a backlog that chance could bring about while some records arrive.
func Noise(records, timingError float64) float64 {
	return timingError + noiseDeviations*math.Sqrt(records) + rateDrift*records
}

// Noise is the change that chance could bring about over the whole span.
func (t *Trend) Noise() float64 { return Noise(t.Input, t.TimingError) }

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

// Rising reports whether the backlog grew by more than noise, in most parts of the span and in its last third.
func (t *Trend) Rising() bool {
	total := sum(t.Rise[:])
	up := func(rise float64) bool { return rise > total/(risingPartRatio*Parts) }
	partsUp := 0
	for _, rise := range t.Rise {
		if up(rise) {
			partsUp++
		}
	}
	return total > t.Noise() && partsUp >= risingParts && slices.ContainsFunc(t.Rise[2*third:], up)
}

// lateRise is the change over the second half of the span.
func (t *Trend) lateRise() float64 { return sum(t.Rise[half:]) }

// Falling reports whether the backlog shrank by more than noise, and did so in the second half of the span.
func (t *Trend) Falling() bool {
	return !t.Rising() && t.lateRise() < 0 && min(sum(t.Rise[:]), t.lateRise()) < -t.Noise()
}

// Flat reports whether the trend is known, and neither rises nor falls.
func (t *Trend) Flat() bool { return t.Known && !t.Rising() && !t.Falling() }

// Inconclusive reports whether the trend seems flat only for want of records to judge by.
func (t *Trend) Inconclusive() bool { return t.Flat() && t.Noise() > inconclusiveNoise*t.Input }

// RefinedBy prefers a more sensitive view, unless this one contradicts it.
func (t *Trend) RefinedBy(other Trend) Trend {
	tellsMore := !other.Flat() || (t.Inconclusive() && other.Input > t.Input)
	if other.Known && tellsMore && math.Abs(sum(t.Rise[:])-other.Growth*t.Span) < t.Noise() {
		return other
	}
	return *t
}

// PerSecond is the growth to report: 0 within noise. A backlog that rose and now
// falls is judged by its fall.
func (t *Trend) PerSecond() float64 {
	switch {
	case t.Rising():
		return t.Growth
	case t.Falling() && sum(t.Rise[:half]) > 0:
		return t.lateRise() / (t.Span / 2)
	case t.Falling():
		return t.Growth
	default:
		return 0
	}
}

// Acceleration is how fast the growth itself grows, in records per second squared.
func (t *Trend) Acceleration() float64 {
	if !t.Rising() || sum(t.Rise[:third]) <= 0 {
		return 0
	}
	// Input alone shows it sooner, since the timing of commits does not blur it.
	return max(
		AccelerationOf(thirds(t.Rise), t.Span, t.Noise()/3),
		AccelerationOf(thirds(t.Arrivals), t.Span, (t.Noise()-t.TimingError)/3),
	)
}

func thirds(parts [Parts]float64) [3]float64 {
	return [3]float64{sum(parts[:third]), sum(parts[third : 2*third]), sum(parts[2*third:])}
}

// AccelerationOf is the acceleration of amounts gained in the thirds of a span. It
// is 0 unless each is clearly more than the last, so that one step is none.
func AccelerationOf(gains [3]float64, span, noise float64) float64 {
	least := max(noise, steadyGainShare*(gains[2]-gains[0]))
	if gains[1]-gains[0] <= least || gains[2]-gains[1] <= least {
		return 0
	}
	return (gains[2] - gains[0]) / (2 * (span / 3) * (span / 3))
}

// CurrentGrowth is the growth at the end of the span, not its mean.
func (t *Trend) CurrentGrowth() float64 { return t.PerSecond() + t.Acceleration()*t.Span/2 }
