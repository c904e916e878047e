// Package series is the arithmetic that groups, queues and disks share: histories
// of bounded size, rates, steps in a rate, and trends. It knows nothing of brokers.
//
// Times are seconds, and rates are per second.
package series

import (
	"math"
	"slices"
	"sort"
)

// Horizon is how far back any history reaches, in seconds.
const Horizon = 24 * 60 * 60

// Point is a value at a time.
type Point[V any] struct {
	At    float64
	Value V
}

// Series is a history of bounded size, oldest first. Its points lie further
// apart the older they are, so that it can answer for the last minute and for
// the last hour with the same relative precision.
type Series[V any] []Point[V]

// Add appends a point, and thins the older ones so that there are at most limit. It returns how many of the first have stayed in place.
func (s *Series[V]) Add(at float64, value V, limit int) (unchanged int) {
	unchanged = len(*s)
	for len(*s) >= limit {
		i := s.leastNeeded(at)
		*s, unchanged = slices.Delete(*s, i, i+1), min(unchanged, i)
	}
	*s = append(*s, Point[V]{at, value})
	return unchanged
}

// leastNeeded picks the point whose removal leaves the smallest gap for its age.
func (s *Series[V]) leastNeeded(now float64) int {
	points := *s
	if now-points[1].At > Horizon {
		return 0
	}
	best, smallest := 1, math.Inf(1)
	for i := 1; i < len(points)-1; i++ {
		if gap := (points[i+1].At - points[i-1].At) / (now - points[i].At); gap < smallest {
			best, smallest = i, gap
		}
	}
	return best
}

// First is the oldest point, which must exist.
func (s *Series[V]) First() Point[V] { return (*s)[0] }

// Last is the newest point, which must exist.
func (s *Series[V]) Last() Point[V] { return (*s)[len(*s)-1] }

// Around returns the values on either side of a time, and how far between them
// it lies. Outside the history, both are the nearest value.
func (s *Series[V]) Around(at float64) (before, after V, share float64) {
	points := *s
	i := sort.Search(len(points), func(i int) bool { return points[i].At > at })
	if i == 0 || i == len(points) {
		nearest := points[max(i-1, 0)].Value
		return nearest, nearest, 0
	}
	a, b := points[i-1], points[i]
	if at == a.At {
		return a.Value, a.Value, 0
	}
	return a.Value, b.Value, (at - a.At) / (b.At - a.At)
}

// Interpolate returns the value that lies a share of the way from a to b.
func Interpolate(a, b int64, share float64) float64 { return float64(a) + share*float64(b-a) }

// Median returns the upper median, or 0 of nothing. It sorts its argument.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// TimeToCover solves distance = speed·t + acceleration·t²/2. It is infinite
// when the distance is never covered.
func TimeToCover(distance, speed, acceleration float64) float64 {
	if distance <= 0 {
		return 0
	}
	return 2 * distance / max(0, speed+math.Sqrt(speed*speed+2*acceleration*distance))
}
