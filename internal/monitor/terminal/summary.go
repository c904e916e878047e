package terminal

import (
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

type groupColumn = column[*report.Group]

// headline warns, above a list, that it may not be whole.
func (p *Page) headline(r *report.Report) {
	if r.MayHideGroups() && len(r.Groups) > 0 {
		p.remark(join(yellow.of("Partial list."), plain.of(" "+phrase.Partial(phrase.NounFor(r.Groups)))))
		p.Break()
	}
	p.sharedCauses(r)
}

// summary is one row per group. Queues have a table of their own, and the table
// with the worst row comes first.
func (p *Page) summary(groups []*report.Group) {
	var first, second []*report.Group
	for _, g := range groups {
		if g.HasDepth() == groups[0].HasDepth() {
			first = append(first, g)
		} else {
			second = append(second, g)
		}
	}
	table(p, 0, summaryColumns(first), first)
	if len(second) > 0 {
		p.Break()
		table(p, 0, summaryColumns(second), second)
	}
	p.legend(groups)
}

// summaryColumns are for entries of one noun. A column appears when it has something to say.
func summaryColumns(groups []*report.Group) []groupColumn {
	anyGroup := func(is func(*report.Group) bool) bool { return slices.ContainsFunc(groups, is) }
	number := func(title string, value func(*report.Group) string) groupColumn {
		return groupColumn{title: title, numeric: true, cell: func(g *report.Group) text { return plain.of(value(g)) }}
	}
	optional := func(title string, value func(*report.Group) string) groupColumn {
		c := number(title, value)
		c.optional = true
		return c
	}
	noun := phrase.Groups
	if len(groups) > 0 {
		noun = phrase.NounOf(groups[0])
	}

	name := groupColumn{title: strings.ToUpper(noun.Label), cell: func(g *report.Group) text { return bold.of(visible(g.Name)) }}
	verdict := groupColumn{title: "STATUS", cell: status}
	late := number("TIME LAG", func(g *report.Group) string { return total(g, timeLag(g.TimeLag)) })
	var columns []groupColumn
	if anyGroup((*report.Group).HasDepth) {
		vhost := groupColumn{title: "VHOST", cell: func(g *report.Group) text { return plain.of(visible(g.Vhost)) }}
		columns = []groupColumn{name, vhost, verdict, late, number("READY", phrase.Ready), number("UNACKED", phrase.Unacknowledged)}
	} else {
		lag := number("LAG", func(g *report.Group) string { return total(g, figure(g.Lag, human.Count)) })
		columns = []groupColumn{name, verdict, late, lag}
	}
	if anyGroup(func(g *report.Group) bool { return g.Backlog != g.Lag }) {
		columns = append(columns, number("BACKLOG", func(g *report.Group) string { return total(g, figure(g.Backlog, human.Count)) }))
	}
	if anyGroup(func(g *report.Group) bool { return g.GrowthPerSecond.Known() }) {
		columns = append(columns, optional("TREND", func(g *report.Group) string { return figure(g.GrowthPerSecond, growth) }))
	}
	columns = append(columns, optional(strings.ToUpper(noun.Member+"s"), func(g *report.Group) string {
		return figure(g.Members, func(n int) string { return human.Count(int64(n)) })
	}))
	if anyGroup(func(g *report.Group) bool { return g.InPerSecond.Known() }) {
		columns = append(columns,
			optional("IN", func(g *report.Group) string { return figure(g.InPerSecond, human.Rate) }),
			optional("OUT", func(g *report.Group) string { return figure(g.OutPerSecond, human.Rate) }),
		)
	}
	return append(columns, groupColumn{title: "WHY", cell: why})
}

func growth(perSecond float64) string {
	switch {
	case perSecond > 0:
		return "+" + human.Rate(perSecond)
	case perSecond < 0:
		return human.Rate(perSecond)
	default:
		return "steady"
	}
}

// legend explains the marks that the summary uses.
func (p *Page) legend(groups []*report.Group) {
	var marks []string
	explain := func(mark string, used func(*report.Group) bool) {
		if slices.ContainsFunc(groups, used) {
			marks = append(marks, mark)
		}
	}
	explain(about+" estimate", func(g *report.Group) bool { return estimated(g.TimeLag) && !phrase.Floor(g.TimeLag) })
	explain(atLeast+" at least", func(g *report.Group) bool { return phrase.Floor(g.TimeLag) })
	explain(atLeast+" leaves partitions out", func(g *report.Group) bool { return phrase.LeavesOut(g) && g.Lag.Known() })
	explain(dash+" unknown", func(g *report.Group) bool { return !g.Lag.Known() || !g.TimeLagSeconds.Known() })
	explain("? suspected", func(g *report.Group) bool { return len(g.Findings) > 0 && g.Findings[0].Certainty != report.Seen })
	explain("+N more causes", func(g *report.Group) bool { return len(g.Findings) > 1 })
	if len(marks) > 0 {
		p.hang(nil, faint.of(strings.Join(marks, "  ")))
	}
}

// Verdicts adds the summary, and the root cause of each group that has one.
func (p *Page) Verdicts(r *report.Report) {
	groups := pointers(r.Groups)
	p.Break()
	p.headline(r)
	p.summary(groups)
	p.Break()
	for _, g := range groups {
		if len(g.Findings) > 0 {
			line := join(bold.of(fullName(g)), plain.of(": "+g.Findings[0].Summary))
			if since := phrase.Since(g.Findings[0], r.ObservedAt); since != "" {
				line = join(line, faint.of(" ("+since+")"))
			}
			p.remark(line)
		}
	}
}

// remark adds a sentence whose further lines are indented.
func (p *Page) remark(sentence text) {
	const indent = 2
	for i, line := range sentence.wrap(min(p.screen.Width, widestProse) - indent) {
		p.line(spaces(min(i, 1)*indent), line)
	}
}

// Age adds when a report was measured, and warns if it is older than staleAfter.
func (p *Page) Age(r *report.Report, now time.Time, staleAfter time.Duration) {
	measured := "Measured " + ago(r, now)
	if now.Sub(r.ObservedAt) > staleAfter {
		p.hang(nil, yellow.of("Stale. "+measured+"; the cluster is slow to answer."))
	} else {
		p.hang(nil, faint.of(measured+"."))
	}
}

// Source adds which server a report is from, and when that measured it.
func (p *Page) Source(server string, r *report.Report, now time.Time) {
	sentence := "From the server at " + server + ", measured " + ago(r, now) + "."
	if slices.ContainsFunc(r.AllProblems(), func(problem report.Problem) bool { return problem.Kind == report.Stale }) {
		p.hang(nil, yellow.of("Stale. "+sentence))
	} else {
		p.hang(nil, faint.of(sentence))
	}
}

func ago(r *report.Report, now time.Time) string {
	age := max(now.Sub(r.ObservedAt), 0)
	return human.Duration(age.Truncate(time.Second)) + " ago, at " + r.ObservedAt.In(now.Location()).Format("15:04:05 MST")
}

// Problems adds what could not be measured, each with its fix.
func (p *Page) Problems(problems []report.Problem) {
	const shown = 5
	for _, problem := range problems[:min(len(problems), shown)] {
		if problem.Cluster != "" {
			problem.Message = "cluster " + problem.Cluster + ": " + problem.Message
		}
		p.Error(problem.Message, problem.Fix)
	}
	if rest := len(problems) - shown; rest > 0 {
		p.Error(human.Plural(rest, "more problem"), "Add --json to list them all.")
	}
}

// Error adds a failure and, if there is one, its fix.
func (p *Page) Error(message, fix string) {
	p.remark(join(red.of("headway:"), plain.of(" "+message)))
	if fix != "" {
		p.hang(spaces(2), plain.of(fix))
	}
}
