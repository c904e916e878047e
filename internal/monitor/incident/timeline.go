package incident

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// The kinds of event that only an incident has. Its timeline also has those of its group.
const (
	Began           report.EventKind = "began"
	AlertOpened     report.EventKind = "alert_opened"
	Escalated       report.EventKind = "escalated"
	ObjectivePassed report.EventKind = "objective_passed"
	ObjectiveMet    report.EventKind = "objective_met"
	Peak            report.EventKind = "peak"
	Unwatched       report.EventKind = "unwatched"
	LeftOut         report.EventKind = "left_out"
	Ended           report.EventKind = "ended"
)

const (
	// pastForecast leads words that were said of a future which has passed.
	pastForecast = "Forecast at the time: "

	mostEvents = 60
	// A group's event may be dated back by up to backdated, and by sameEvent differently when it is learned of again.
	backdated, sameEvent = 2 * time.Minute, 15 * time.Second
	// leadUp is for how long before the onset a group's events belong to the incident.
	leadUp = 30 * time.Second
)

// timeline keeps the first events and the latest, in the order in which they were learned of.
type timeline struct {
	events []report.Event
	// leftOut counts those between, of which the first was at a time.
	leftOut   int
	leftOutAt time.Time
}

func (t *timeline) add(e report.Event) {
	e.At = e.At.UTC()
	t.events = append(t.events, e)
	if len(t.events) <= mostEvents {
		return
	}
	const middle = mostEvents / 2
	i := middle + max(0, slices.IndexFunc(t.events[middle:mostEvents-middle/2], func(e report.Event) bool { return !ofMonitor(e.Kind) }))
	if t.leftOut++; t.leftOut == 1 {
		t.leftOutAt = t.events[i].At
	}
	t.events = slices.Delete(t.events, i, i+1)
}

func ofMonitor(kind report.EventKind) bool {
	return kind == AlertOpened || kind == Escalated || kind == Unwatched || kind == Silenced || kind == SilenceEnded
}

// addOfGroup takes one of the events that every round repeats.
func (t *timeline) addOfGroup(e report.Event, lastLook time.Time) {
	known := slices.ContainsFunc(t.events, func(k report.Event) bool {
		sameTime := k.At.Equal(e.At) || (e.At.Before(lastLook) && k.At.Sub(e.At).Abs() <= sameEvent)
		return sameTime && k.Kind == e.Kind && k.Message == e.Message
	})
	if !known && (t.leftOut == 0 || e.At.After(lastLook)) {
		t.add(e)
	}
}

// keepSince makes room for the incident's own events.
func (t *timeline) keepSince(from time.Time) {
	t.events = slices.DeleteFunc(t.events, func(e report.Event) bool { return e.At.Before(from) })
	if t.leftOutAt.Before(from) {
		t.leftOut = 0
	}
}

// Detail returns the incident as it stands.
func (d *Draft) Detail() Detail {
	out := Detail{Incident: d.row, Alerts: slices.Clone(d.alerts), Findings: d.findings(), OverObjective: []Span{}}
	out.Cause, out.BeganAt, out.DetectedAt = unknownCause, shown(out.BeganAt), shown(out.DetectedAt)
	for _, at := range []**time.Time{&out.PeakAt, &out.EndedAt} {
		if *at != nil {
			*at = new(shown(**at))
		}
	}
	if d.forecast && out.EndedAt != nil {
		out.Summary = pastForecast + out.Summary
	}
	if root := d.causes.root(); root != nil {
		out.Cause, out.Certainty = root.Cause, cmp.Or(root.Certainty, report.Suspected)
	}
	for _, s := range d.over {
		s.Seconds = math.Round(10*s.within(&Query{From: d.row.BeganAt})) / 10
		if s.From, s.To = shown(latest(s.From, out.BeganAt)), shown(s.To); s.Seconds > 0 {
			out.OverObjective = append(out.OverObjective, s)
			out.SecondsOverObjective = math.Round(10*(out.SecondsOverObjective+s.Seconds)) / 10
		}
	}
	out.Timeline = d.timeline(&out)
	return out
}

// findings has no forecast that events have overtaken. That the objective was at risk is then told by the time over it.
func (d *Draft) findings() []report.Finding {
	findings, ended := d.causes.findings(), d.row.EndedAt != nil
	if ended || d.last.over() {
		findings = slices.DeleteFunc(findings, func(f report.Finding) bool { return f.Cause == report.ObjectiveRisk })
	}
	for i := range findings {
		if f := &findings[i]; ended && (f.Cause == report.RetentionRisk || f.Cause == report.DiskRisk) {
			f.Summary = pastForecast + f.Summary
		}
	}
	return findings
}

func shown(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

func (d *Draft) timeline(in *Detail) []report.Event {
	var events []report.Event
	add := func(at time.Time, kind report.EventKind, message string) {
		events = append(events, report.Event{At: shown(at), Kind: kind, Message: message})
	}
	add(in.BeganAt, Began, "The trouble began")
	for _, e := range d.events.events {
		if ofMonitor(e.Kind) || (!e.At.Before(in.BeganAt.Add(-leadUp)) && (in.EndedAt == nil || !e.At.After(*in.EndedAt))) {
			add(e.At, e.Kind, e.Message)
		}
	}
	if d.events.leftOut > 0 {
		add(d.events.leftOutAt, LeftOut, human.Plural(d.events.leftOut, "event")+" from here on left out")
	}
	objective := "the objective of " + human.Seconds(in.ObjectiveSeconds)
	if in.ObjectiveTopic != "" {
		objective = "its topic's objective" // Each stretch may be another topic's.
	}
	for i, s := range in.OverObjective {
		add(s.From, ObjectivePassed, "Time lag passed "+objective)
		// A span that ends where the looks do was not seen to end.
		cut := slices.ContainsFunc(events, func(e report.Event) bool { return e.Kind == Unwatched && e.At.Equal(s.To) })
		if !cut && (i < len(in.OverObjective)-1 || !d.last.over()) {
			add(s.To, ObjectiveMet, "Time lag was within "+objective+" again")
		}
	}
	if peak := in.PeakTimeLagSeconds.Or(0); peak > 0 && in.PeakAt != nil && (in.EndedAt != nil || !d.atPeak()) {
		add(*in.PeakAt, Peak, "Time lag peaked at "+human.Seconds(peak))
	}
	if in.EndedAt != nil {
		add(*in.EndedAt, Ended, in.Outcome)
	}
	slices.SortStableFunc(events, func(a, b report.Event) int { return a.At.Compare(b.At) })
	return events
}
