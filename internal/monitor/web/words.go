package web

import (
	"cmp"
	"strings"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

// tone is the class that colours a verdict. Words always stand beside it.
type tone string

const (
	bad     tone = "bad"
	warn    tone = "warn"
	unknown tone = "unknown"
	mending tone = "mending"
	good    tone = "good"
)

func statusTone(status report.Status) tone {
	switch status {
	case report.Stalled:
		return bad
	case report.FallingBehind, report.Behind:
		return warn
	case report.CatchingUp:
		return mending
	case report.OK:
		return good
	default:
		return unknown
	}
}

func groupTone(g *report.Group) tone {
	if g.Undecided && !g.InTrouble() {
		return unknown
	}
	if t := statusTone(g.Status); t == bad || !g.InTrouble() {
		return t
	}
	return warn
}

func statusLabel(status report.Status) string {
	if status == report.OK {
		return "OK"
	}
	return phrase.Capital(phrase.Words(status))
}

func causeLabel(g *report.Group, cause report.Cause) string {
	return phrase.Capital(strings.Replace(phrase.Cause(g, cause), "cpu", "CPU", 1))
}

// findingLabel has a question mark if the cause is only suspected.
func findingLabel(g *report.Group, f report.Finding) string {
	if f.Certainty != report.Seen {
		return causeLabel(g, f.Cause) + "?"
	}
	return causeLabel(g, f.Cause)
}

// shown is a name as pages write it, in a form that commands and queries accept.
func shown(name string) string { return names.Printable(phrase.Name(name)) }

// diagnosis is a group's state in one sentence, with no full stop, as findings have it.
func diagnosis(g *report.Group) string {
	if len(g.Findings) > 0 {
		return g.Findings[0].Summary
	}
	if g.Undecided {
		return phrase.Capital(phrase.Reason(g))
	}
	objective := phrase.Objective(g.ObjectiveSeconds, g.ObjectiveTopic)
	switch g.Status {
	case report.OK:
		if wait := phrase.UsualWait(g); wait != "" {
			return "Within its objective of " + objective + "; " + wait
		}
		return "Keeping up, within its objective of " + objective
	case report.CatchingUp:
		if seconds, known := g.CatchUpSeconds.Get(); known {
			return "The backlog is shrinking, and should be gone in about " + human.Seconds(seconds)
		}
		return "The backlog is shrinking"
	case report.Behind:
		if g.WarmingUp {
			return "Over its objective of " + objective + "; it is too early to tell the trend"
		}
		return "Over its objective of " + objective + ", and holding steady"
	case report.Unknown:
		return "No verdict: " + cmp.Or(g.Reason, "it could not be measured")
	default:
		return statusLabel(g.Status) + ", and no cause has been found yet"
	}
}

func direction(g *report.Group) string {
	switch perSecond, known := g.GrowthPerSecond.Get(); {
	case !known:
		return ""
	case perSecond > 0:
		return "↑ " + human.Rate(perSecond)
	case perSecond < 0:
		return "↓ " + human.Rate(-perSecond)
	default:
		return "steady"
	}
}

// bareLag stands in for a backlog that is not known, as while the first round dates its offsets. It may be empty.
func bareLag(g *report.Group) string {
	if lag, known := g.Lag.Get(); known && !g.Backlog.Known() {
		return "lag " + phrase.Total(g, human.Count(lag))
	}
	return ""
}

// notice is something that could not be measured, or a warning about the cluster.
type notice struct {
	Tone                         tone
	Title, Cluster, Message, Fix string
}

func notices(problems []report.Problem) []notice {
	const limit = 5
	var all []notice
	for _, p := range problems[:min(len(problems), limit)] {
		n := notice{Tone: warn, Title: phrase.Capital(phrase.Words(p.Kind)), Cluster: p.Cluster, Message: p.Message, Fix: p.Fix}
		switch p.Kind {
		case report.WarmingUp:
			n.Tone, n.Fix = mending, "This page fills in by itself."
		case report.Stale, report.Unreachable:
			n.Tone = bad
		default:
		}
		all = append(all, n)
	}
	if rest := len(problems) - limit; rest > 0 {
		all = append(all, notice{
			Tone: warn, Title: "And more", Message: human.Plural(rest, "other problem"), Fix: "The API lists them all.",
		})
	}
	return all
}

// summary is what both the list and a group's page say of a group.
type summary struct {
	Name, Cluster, Vhost, Href string
	Tone                       tone
	Status, Cause, Diagnosis   string
	TimeLag, Backlog           string
	Direction, In, Out         string
	Members                    string
	// Depth splits a queue's backlog.
	Depth                    string
	Owner, Quiet, OwnRunbook string
}

func summarise(g *report.Group, severalClusters bool) summary {
	s := summary{
		Name: shown(g.Name), Vhost: g.Vhost, Href: "group?" + g.ID().Query(),
		Owner: g.Owner, Quiet: quietMark(g), OwnRunbook: g.Runbook,
		Tone: groupTone(g), Status: statusLabel(g.Status), Cause: leadingCause(g), Diagnosis: diagnosis(g),
		TimeLag:   totalTimeLag(g),
		Backlog:   phrase.Total(g, phrase.Figure(g.Backlog, human.Count)),
		Direction: cmp.Or(bareLag(g), direction(g)), Members: phrase.Size(g), Depth: phrase.Depth(g),
		In: phrase.Figure(g.InPerSecond, human.Rate), Out: phrase.Figure(g.OutPerSecond, human.Rate),
	}
	if severalClusters {
		s.Cluster = g.Cluster
	}
	return s
}

// leadingCause heads a row's diagnosis. It may be empty.
func leadingCause(g *report.Group) string {
	switch {
	case len(g.Findings) > 0:
		return findingLabel(g, g.Findings[0])
	case len(g.Problems) > 0:
		return phrase.Capital(phrase.Words(g.Problems[0].Kind))
	default:
		return ""
	}
}

// totalTimeLag gives of a rough figure only what is proved.
func totalTimeLag(g *report.Group) string {
	if phrase.Rough(g.TimeLag) && g.ObjectiveTopic == "" {
		return phrase.AtLeast + phrase.Figure(g.TimeLagAtLeastSeconds, human.Seconds)
	}
	return phrase.Total(g, phrase.TimeLag(g.TimeLag))
}
