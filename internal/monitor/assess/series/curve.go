package series

import (
	"math"
	"slices"
)

// Curve is a running count of records, oldest first.
type Curve []Point[float64]

// Step is a lasting change of rate.
type Step struct {
	At            float64
	Before, After Flow
}

// Direction is that of a step.
type Direction int

// The directions in which a rate can change.
const (
	Up   Direction = 1
	Down Direction = -1
)

func (c Curve) flow(from, to int) Flow {
	return Flow{Count: c[to].Value - c[from].Value, Span: c[to].At - c[from].At}
}

// Before is the flow over the part of the curve that ends by a time.
func (c Curve) Before(at float64) Flow {
	for i, p := range slices.Backward(c) {
		if p.At <= at {
			return c.flow(0, i)
		}
	}
	return Flow{}
}

// FindStep finds the point that lies furthest below (for Up) or above (for Down) the
// straight line between the curve's ends, which is where one rate gave way to
// another. Both must last for a least span and differ by more than chance.
func (c Curve) FindStep(direction Direction, leastSpan float64) (Step, bool) {
	last := len(c) - 1
	if last < 2 {
		return Step{}, false
	}
	mean := c.flow(0, last).Rate()
	bend, furthest := 0, 0.0
	for i := 1; i < last; i++ {
		sofar := c.flow(0, i)
		if distance := float64(direction) * (mean*sofar.Span - sofar.Count); distance > furthest {
			bend, furthest = i, distance
		}
	}
	s := Step{At: c[bend].At, Before: c.flow(0, bend), After: c.flow(bend, last)}
	if min(s.Before.Span, s.After.Span) < leastSpan ||
		math.Abs(s.After.Rate()-s.Before.Rate()) < stepDeviations*math.Sqrt(mean/s.Before.Span+mean/s.After.Span) {
		return Step{}, false
	}
	// The change fell between the bend's neighbours. Take each rate from outside
	// them where enough is left, and the time from where the two lines meet.
	left, right := bend, bend
	if clean := c.flow(0, bend-1); clean.Span >= cleanSpanShare*s.Before.Span {
		left, s.Before = bend-1, clean
	}
	if clean := c.flow(bend+1, last); clean.Span >= cleanSpanShare*s.After.Span {
		right, s.After = bend+1, clean
	}
	if across, change := c.flow(left, right), s.After.Rate()-s.Before.Rate(); change != 0 {
		s.At = c[right].At - min(max((across.Count-s.Before.Rate()*across.Span)/change, 0), across.Span)
	}
	return s, true
}
