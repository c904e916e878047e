// Package postmortem words an incident, so that the terminal, the dashboard and the Markdown say the same.
package postmortem

import (
	"strings"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

// Subject is what was in trouble: a group's name, or words for the monitor.
func Subject(in incident.Incident) string {
	if in.Group == nil {
		return "Monitoring"
	}
	return phrase.Name(*in.Group)
}

// Cause words a cause of an incident, in lower case.
func Cause(in incident.Incident, cause report.Cause) string {
	switch {
	case cause == "" || cause == "unknown":
		return "no cause found"
	case cause == report.GroupStalled && in.Vhost != "":
		return phrase.Queues.One + " stalled"
	default:
		return strings.Replace(phrase.Words(cause), "cpu", "CPU", 1)
	}
}

// Verdict words an incident's own cause, and says so if that was not observed, since another would have looked the same.
func Verdict(in incident.Incident) string {
	if in.Certainty == report.Suspected {
		return Cause(in, in.Cause) + " (suspected)"
	}
	return Cause(in, in.Cause)
}

// Lasted is the time from an incident's onset to its end, or to now.
func Lasted(in incident.Incident, now time.Time) string {
	if in.EndedAt != nil {
		now = *in.EndedAt
	}
	return between(in.BeganAt, now)
}

func between(from, to time.Time) string {
	return human.Duration(max(to.Sub(from), 0).Round(time.Second))
}

// Fact is one line of an incident's outline. It has a time, a figure, or neither.
type Fact struct {
	Label          string
	At             time.Time
	Figure, Remark string
}

// Facts outline an incident from its onset to its recovery.
func Facts(in incident.Incident, now time.Time) []Fact {
	facts := []Fact{{Label: "Began", At: in.BeganAt}, {Label: "Detected", At: in.DetectedAt}}
	if in.DetectedAt.Sub(in.BeganAt) >= time.Second {
		facts[1].Remark = between(in.BeganAt, in.DetectedAt) + " later"
	}
	end := Fact{Label: "Ended", Figure: "not yet", Remark: Lasted(in, now) + " so far"}
	if in.EndedAt != nil {
		end = Fact{Label: "Ended", At: *in.EndedAt, Remark: "after " + Lasted(in, now)}
	} else if !in.LastSeenAt.IsZero() {
		end = Fact{Label: "Ended", Figure: "not known", Remark: "open when last seen, at " + human.Moment(in.LastSeenAt)}
	}
	facts = append(facts, end)
	if in.Group == nil {
		return facts
	}

	lag := Fact{Label: "Peak time lag", Figure: phrase.Figure(in.PeakTimeLagSeconds, human.Seconds)}
	objective := phrase.Objective(in.ObjectiveSeconds, in.ObjectiveTopic)
	over := Fact{Label: "Over objective", Figure: Overrun(in), Remark: "objective " + objective}
	backlog := Fact{Label: "Peak backlog", Figure: phrase.Figure(in.PeakBacklog, human.Count)}
	if !in.PeakTimeLagSeconds.Known() {
		lag.Remark = "could not be measured"
	} else if in.PeakAt != nil {
		lag.Remark = "at " + human.Moment(*in.PeakAt)
	}
	if !in.PeakBacklog.Known() {
		backlog.Remark = "could not be measured"
	}
	return append(facts, lag, backlog, over)
}

// Overrun is the time spent over the objective. With no time lag measured it is unknown, and not 0.
func Overrun(in incident.Incident) string {
	if in.SecondsOverObjective == 0 && !in.PeakTimeLagSeconds.Known() {
		return phrase.Dash
	}
	return human.Seconds(in.SecondsOverObjective)
}

// String is the fact without its label.
func (f Fact) String() string {
	value := f.Figure
	if !f.At.IsZero() {
		value = human.Moment(f.At)
	}
	if f.Remark == "" {
		return value
	}
	return value + " (" + f.Remark + ")"
}
