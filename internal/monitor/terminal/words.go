package terminal

import (
	"fmt"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

const (
	dash      = phrase.Dash
	about     = phrase.About
	atLeast   = phrase.AtLeast
	listLimit = 6
)

// The wording that the dashboard shares.
var (
	visible       = phrase.Name
	fullName      = phrase.Title
	list          = phrase.List
	estimated     = phrase.Estimated
	timeLag       = phrase.TimeLag
	total         = phrase.Total
	forecast      = phrase.Forecast
	partitionName = phrase.Partition
	worstFirst    = phrase.WorstFirst
	memberName    = phrase.Member
	membership    = phrase.Membership
)

func words[S ~string](code S) string { return phrase.Words(code) }

func each[T any](items []T, describe func(T) string) []string { return phrase.Each(items, describe) }

func figure[T maybe.Number](value maybe.Value[T], format func(T) string) string {
	return phrase.Figure(value, format)
}

func statusStyle(g *report.Group) style {
	switch {
	case g.Status == report.Stalled || g.Status == report.FallingBehind:
		return red
	case g.InTrouble():
		return yellow
	case g.Status == report.OK && !g.Undecided:
		return green
	case g.Status == report.CatchingUp:
		return cyan
	case g.UnmeasuredPartitions > 0 || len(g.Problems) > 0:
		return unknown
	default:
		return plain
	}
}

func status(g *report.Group) text { return statusStyle(g).of(words(g.Status)) }

func nameOf(p report.Partition) string {
	return partitionName(p.Ref())
}

// why is the root cause, or the reason why there is no verdict.
func why(g *report.Group) text {
	if len(g.Findings) == 0 {
		if g.ObjectiveTopic != "" && (g.Status == report.OK || g.Status == report.Behind) && !g.Undecided {
			return faint.of(phrase.Yardstick(g))
		}
		if g.Status == report.OK && !g.Undecided {
			return faint.of(phrase.UsualWait(g))
		}
		return faint.of(phrase.Reason(g))
	}
	cause := phrase.Cause(g, g.Findings[0].Cause)
	if g.Findings[0].Certainty != report.Seen {
		cause += "?"
	}
	if len(g.Findings) > 1 {
		return join(plain.of(cause), faint.of(fmt.Sprintf(" +%d", len(g.Findings)-1)))
	}
	return plain.of(cause)
}

func pointers(groups []report.Group) []*report.Group {
	all := make([]*report.Group, len(groups))
	for i := range groups {
		all[i] = &groups[i]
	}
	return all
}
