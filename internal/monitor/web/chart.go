package web

import (
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/story"
	"github.com/headway/headway/internal/names"
)

const (
	chartColumns, sparkColumns = 1000, 60
	// chartPoints and sparkPoints are the most that are asked of the history.
	chartPoints, sparkPoints = 800, 120
)

// chart is several panels on one time axis. Positions are percentages, so that
// it fits any width without scaling its text.
type chart struct {
	Panels []panel
	Ticks  []mark
	Events []mark
	Bands  []shade
	// From and To are the ends of the axis in Unix milliseconds, by which the script zooms.
	From, To int64
	// Moments is the JSON that the script shows on hover.
	Moments string
}

type panel struct {
	Title, Class string
	Peak         string
	Traces       []trace
	Levels       []mark
	// Objective is nil when it is far above everything drawn, or differs from topic to topic.
	Objective *mark
	Blank     bool
}

type mark struct {
	At           float64
	Label, Class string
}

func newChart(t timeline, events []report.Event, unit string) chart {
	events = slices.DeleteFunc(slices.Clone(events), func(e report.Event) bool { return e.At.Before(t.from()) || e.At.After(t.to) })
	peak, objective := t.peak(timeLagOf).Or(0), t.objective.seconds
	nearObjective := peak >= objective/4 && t.objective.topic == ""
	if nearObjective {
		peak = max(peak, objective)
	}
	step := roundSeconds(peak / 4)
	lag, top := newPanel("Time lag", "lag", peak, step, human.Seconds)
	lag.Traces = t.lagTraces(top, chartColumns)
	lag.Peak = peakInWords(t)
	if nearObjective {
		lag.Objective = &mark{At: percent(1 - objective/top), Label: "Objective, " + human.Seconds(objective)}
	}

	peak = t.peak(inputOf, outputOf).Or(0)
	rates, top := newPanel(unit+" per second", "rates", peak, roundNumber(max(peak/3, 0.01)), compact)
	rates.Traces = slices.Concat(t.traces("in", inputOf, top), t.traces("out", outputOf, top))

	peak = t.peak(backlogOf).Or(0)
	backlog, top := newPanel("Backlog", "backlog", peak, roundNumber(max(peak/2, 1)), compact)
	backlog.Traces = t.traces("backlog", backlogOf, top)

	c := chart{
		Panels: []panel{lag, rates, backlog}, Ticks: ticks(t.period), Moments: moments(t, events), Bands: t.bands(),
		From: t.from().UnixMilli(), To: t.to.UnixMilli(),
	}
	for i := range c.Panels {
		if p := &c.Panels[i]; len(p.Traces) == 0 {
			p.Blank, p.Levels = true, []mark{{At: 100}}
		}
	}
	for _, event := range events {
		c.Events = append(c.Events, mark{At: t.x(event.At), Class: string(eventTone(event.Kind))})
	}
	return c
}

func peakInWords(t timeline) string {
	var top history.Point
	for _, p := range t.points {
		if p.TimeLagSeconds.Or(0) > top.TimeLagSeconds.Or(0) {
			top = p
		}
	}
	if top.At.IsZero() {
		return ""
	}
	layout := "at " + dayAndTime
	if top.Coarse {
		layout = "around Jan 2, 15:04 MST"
	}
	return "Peak " + phrase.Figure(top.TimeLagSeconds, human.Seconds) + " " + top.At.UTC().Format(layout)
}

// newPanel also returns the value at the panel's top.
func newPanel(title, class string, peak, step float64, format func(float64) string) (panel, float64) {
	steps := max(math.Ceil(peak/step), 1)
	p := panel{Title: title, Class: class, Levels: []mark{{At: 100, Label: "0"}}}
	for i := 1.0; i <= steps; i++ {
		p.Levels = append(p.Levels, mark{At: percent(1 - i/steps), Label: format(i * step)})
	}
	return p, steps * step
}

// roundNumber is the least of 1, 2 or 5 times a power of ten that reaches n.
func roundNumber(n float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(n)))
	for _, digit := range []float64{1, 2, 5} {
		if digit*power >= n {
			return digit * power
		}
	}
	return 10 * power
}

// roundSeconds is the least step on a clock that reaches so many seconds.
func roundSeconds(seconds float64) float64 {
	const minute, hour, day = 60, 3600, 86400
	for _, step := range []float64{
		0.25, 0.5, 1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 4 * hour, 6 * hour, 12 * hour, day,
	} {
		if step >= seconds {
			return step
		}
	}
	return roundNumber(seconds/day) * day
}

func compact(n float64) string {
	if n < 1000 {
		return humanize.FtoaWithDigits(n, 2)
	}
	value, prefix := humanize.ComputeSI(n)
	return humanize.FtoaWithDigits(value, 1) + prefix
}

func ticks(p period) []mark {
	const most, margin = 6, 3
	step := time.Duration(roundSeconds(p.span.Seconds()/most)) * time.Second
	var marks []mark
	for at := p.from().Truncate(step); at.Before(p.to); at = at.Add(step) {
		layout := "15:04"
		switch {
		case step < time.Minute:
			layout = time.TimeOnly
		case at.Equal(at.Truncate(24 * time.Hour)):
			layout = "Jan 2"
		}
		if x := p.x(at); x > margin && x < 100-margin {
			marks = append(marks, mark{At: x, Label: at.UTC().Format(layout)})
		}
	}
	return marks
}

func eventTone(kind report.EventKind) tone {
	switch kind {
	case report.FindingOpened, history.ObjectiveBreached,
		incident.Began, incident.AlertOpened, incident.Escalated, incident.ObjectivePassed:
		return bad
	case history.ObjectiveMet:
		return good
	case incident.Unwatched, incident.Silenced, incident.SilenceEnded:
		return unknown
	case report.FindingClosed, incident.Ended, incident.LeftOut:
		return "" // Not green: a forecast also closes when it comes true, and an incident when its group is deleted.
	case report.Rebalanced, story.InputChanged, story.OutputChanged:
		return mending
	default:
		return warn
	}
}

// moment is what the script says of the nearest place on the time axis.
type moment struct {
	at    time.Time
	X     float64 `json:"x"`
	Title string  `json:"title"`
	// Values are the time lag, input, output and backlog.
	Values []string `json:"values,omitempty"`
	Events []string `json:"events,omitempty"`
}

func moments(t timeline, events []report.Event) string {
	all := []moment{}
	// Both edges of a gap get a moment, so that no figure is nearest to a time without one.
	gap := func(from, to time.Time) {
		if to.After(from) {
			all = append(all, moment{at: from, X: t.x(from), Title: "No measurement"}, moment{at: to, X: t.x(to), Title: "No measurement"})
		}
	}
	edge := max(t.patience/2, t.span/200)
	since := t.from()
	for i, p := range t.points {
		if t.gapBefore(i) {
			gap(since, p.At.Add(-edge))
		}
		m := momentOf(p)
		m.X, since = t.x(p.At), p.At.Add(edge)
		all = append(all, m)
	}
	if t.to.Sub(since) > t.patience {
		gap(since, t.to)
	}
	for _, event := range events {
		if len(all) > 0 {
			m := nearest(all, event.At)
			m.Events = append(m.Events, names.Printable(event.Message))
		}
	}
	encoded, _ := json.Marshal(all) // Strings and finite numbers always encode.
	return string(encoded)
}

func nearest(moments []moment, at time.Time) *moment {
	best := &moments[0]
	for i := range moments {
		if moments[i].at.Sub(at).Abs() < best.at.Sub(at).Abs() {
			best = &moments[i]
		}
	}
	return best
}

func momentOf(p history.Point) moment {
	m := moment{at: p.At, Title: when(p.At), Values: []string{
		phrase.Figure(p.TimeLagSeconds, human.Seconds), phrase.Figure(p.InPerSecond, human.Rate),
		phrase.Figure(p.OutPerSecond, human.Rate), phrase.Figure(p.Backlog, human.Count),
	}}
	if p.Coarse {
		m.Title += ", worst lag of " + human.Seconds(float64(p.StepSeconds))
	}
	return m
}
