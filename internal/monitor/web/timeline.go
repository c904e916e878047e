package web

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/history"
)

func percent(share float64) float64 { return math.Round(min(max(share, 0), 1)*1e4) / 100 }

// timeline is a group's points in a period.
type timeline struct {
	period
	points []history.Point
	// patience is the longest time between two rounds that is not a gap.
	patience  time.Duration
	objective objective
	troubles  []stretch
}

// objective is a group's, or one topic's. The time lag that is drawn is the worst of all topics, so it is not set against the latter.
type objective struct {
	seconds float64
	topic   string
}

func newTimeline(over period, past history.Series, c *board.Cluster, limit objective, troubles []stretch) timeline {
	var interval time.Duration
	if c != nil {
		interval = c.Interval
	}
	return timeline{period: over, points: past.Points, patience: board.StaleAfter(interval), objective: limit, troubles: troubles}
}

// gapBefore reports whether rounds are missing between a point and the one before it.
func (t timeline) gapBefore(i int) bool { return i == 0 || t.points[i].AfterGap }

// A measure picks one figure from a point.
type measure func(history.Point) maybe.Value[float64]

func timeLagOf(p history.Point) maybe.Value[float64] { return p.TimeLagSeconds }
func inputOf(p history.Point) maybe.Value[float64]   { return p.InPerSecond }
func outputOf(p history.Point) maybe.Value[float64]  { return p.OutPerSecond }

func backlogOf(p history.Point) maybe.Value[float64] {
	if backlog, known := p.Backlog.Get(); known {
		return maybe.Of(float64(backlog))
	}
	return maybe.Value[float64]{}
}

// peak is the greatest value of the measures, and unknown if they have none.
func (t timeline) peak(measures ...measure) maybe.Value[float64] {
	var peak maybe.Value[float64]
	for _, p := range t.points {
		for _, m := range measures {
			if value, known := m(p).Get(); known {
				peak = maybe.Of(max(peak.Or(0), value))
			}
		}
	}
	return peak
}

// trace is a measure as SVG paths, in a box 100 wide and 1000 high.
type trace struct {
	Class, Line, Area string
	Tone              tone
}

type vertex struct{ x, y float64 }

// run is a piece of a line with no gap, in one colour.
type run struct {
	tone     tone
	vertices []vertex
}

// runs place a measure up to top. Of the points in one column they keep the highest, so that thinning hides no spike.
func (t timeline) runs(m measure, top, columns float64, toneOf func(history.Point) tone) []run {
	var runs []run
	broken := true
	for i, p := range t.points {
		value, known := m(p).Get()
		if !known {
			broken = true
			continue
		}
		v, colour := vertex{t.x(p.At), percent(1 - value/top)}, toneOf(p)
		if broken || t.gapBefore(i) {
			runs, broken = append(runs, run{colour, []vertex{v}}), false
			continue
		}
		r := &runs[len(runs)-1]
		switch last := &r.vertices[len(r.vertices)-1]; {
		case colour == good && r.tone != good: // The way down belongs to the trouble, as the way up does.
			r.vertices = append(r.vertices, v)
			runs = append(runs, run{colour, []vertex{v}})
		case colour != r.tone:
			runs = append(runs, run{colour, []vertex{*last, v}})
		case len(r.vertices) == 1 || int(v.x*columns/100) != int(last.x*columns/100):
			r.vertices = append(r.vertices, v)
		case v.y <= last.y:
			*last = v
		}
	}
	return runs
}

// draw makes one trace of the runs of each colour, with the gravest on top.
func draw(class string, runs []run) []trace {
	var traces []trace
	for _, colour := range []tone{"", good, warn, bad} {
		var line, area strings.Builder
		for _, r := range runs {
			if r.tone != colour {
				continue
			}
			var path strings.Builder
			for _, v := range r.vertices {
				fmt.Fprintf(&path, " %g,%.0f", v.x, v.y*10)
			}
			fmt.Fprintf(&line, "M%sh0", path.String()) // With round caps, h0 makes a lone point a dot.
			fmt.Fprintf(&area, "M%sV1000H%gZ", path.String(), r.vertices[0].x)
		}
		if line.Len() > 0 {
			traces = append(traces, trace{Class: class, Tone: colour, Line: line.String(), Area: area.String()})
		}
	}
	return traces
}

// traces draw a measure in the colour of its class.
func (t timeline) traces(class string, m measure, top float64) []trace {
	return draw(class, t.runs(m, top, chartColumns, func(history.Point) tone { return "" }))
}

// lagTraces draw the time lag in the colours that it had.
func (t timeline) lagTraces(top, columns float64) []trace {
	return draw("lag", t.runs(timeLagOf, top, columns, t.toneOf))
}

// sparkline scales to a part of the objective at least, so that a healthy
// group's jitter does not look like an incident.
func sparkline(t timeline) []trace {
	return t.lagTraces(max(t.peak(timeLagOf).Or(0), t.objective.seconds/4, 0.001), sparkColumns)
}
