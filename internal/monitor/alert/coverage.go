package alert

import (
	"slices"
	"strings"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

// mostProblems is how many problems an alert gives as its evidence.
const mostProblems = 5

// coverage is how much of a cluster one round could measure.
type coverage struct {
	// outages may pass by themselves, and restrictions stand until someone acts. Each is given once.
	outages, restrictions []report.Problem
	// listFailed and listInPart say that an outage, or a restriction, may keep groups off the list.
	listFailed, listInPart bool
	// measured groups had something measured, and impaired ones are hit by an outage.
	measured, impaired int
	noun               phrase.Noun
}

func isOutage(p report.Problem) bool {
	return slices.Contains([]report.ProblemKind{report.Unreachable, report.NoLeader, report.Stale, report.WarmingUp, report.Failed}, p.Kind)
}

func coverageOf(r *report.Report) coverage {
	s := coverage{noun: phrase.NounFor(r.Groups), listFailed: slices.ContainsFunc(r.Problems, isOutage)}
	s.listInPart = slices.ContainsFunc(r.Problems, func(p report.Problem) bool { return !isOutage(p) && p.Kind != report.NotFound })
	seen := map[report.Problem]bool{}
	add := func(problems []report.Problem) {
		for _, p := range problems {
			switch {
			case seen[p]:
			case isOutage(p):
				s.outages = append(s.outages, p)
			default:
				s.restrictions = append(s.restrictions, p)
			}
			seen[p] = true
		}
	}
	for i := range r.Groups {
		g := &r.Groups[i]
		if !g.Measurable() {
			continue
		}
		if len(g.Problems) == 0 || g.Backlog.Known() {
			s.measured++
		}
		if slices.ContainsFunc(g.Problems, isOutage) {
			s.impaired++
		}
		add(g.Problems)
		add(lostRights(g))
	}
	add(r.Problems)
	return s
}

// lostRights are the optional ones that were taken away. To go without from the start is a choice.
func lostRights(g *report.Group) (lost []report.Problem) {
	for _, note := range g.Notes {
		if note.Revoked {
			lost = append(lost, report.Problem{
				Kind: report.Denied, Message: strings.TrimSuffix(note.Message, "."),
				Fix: "Give the right back. If it was taken on purpose, restart the monitor.",
			})
		}
	}
	return lost
}

func (s *coverage) blind() bool { return s.measured == 0 && len(s.outages)+len(s.restrictions) > 0 }

// read leaves restrictions to warnings of their own, since one that never closed would hide the next outage.
func (s *coverage) read() (blind, partlyBlind reading) {
	switch {
	case s.blind():
		return holds, borderline
	case len(s.outages) > 0:
		return over, holds
	default:
		return over, over
	}
}

func (s *coverage) describe() details {
	switch {
	case s.blind():
		return describeProblems("No "+s.noun.One+" can be measured", slices.Concat(s.outages, s.restrictions))
	case s.impaired > 0:
		return describeProblems(s.noun.Count(s.impaired)+" cannot be measured in full", s.outages)
	default:
		return describeProblems("Some "+s.noun.Many+" may be hidden from the monitor", s.outages)
	}
}

func describeProblems(summary string, problems []report.Problem) details {
	d := details{summary: summary, cause: string(problems[0].Kind), advice: problems[0].Fix, runbook: report.Runbook("monitor_blind")}
	for _, p := range problems[:min(len(problems), mostProblems)] {
		d.evidence = append(d.evidence, p.Message)
	}
	if more := len(problems) - mostProblems; more > 0 {
		d.evidence = append(d.evidence, "and "+human.Count(int64(more))+" more")
	}
	return d
}

func (t *tracker) readCoverage(c *board.Cluster, w *clusterState, r round) {
	whole, closeAfter := clusterSubject(c.Name), (recoveryRounds-1)*r.interval
	whole.clusterID = w.id
	blind, partlyBlind := w.coverage.read()
	t.apply(whole, partlyBlindRule, partlyBlind, r, closeAfter, w.coverage.describe)
	t.readRestrictions(c, w, whole, r, closeAfter)

	// Blindness that began before the cluster's ID was known keeps its subject to the end.
	told := false
	for s, in := range t.incidents {
		if s.Cluster == c.Name && s.problem != "" && in.condition(blindRule) != nil {
			t.advance(s, blindRule, blind, r, closeAfter, w.coverage.describe)
			told = told || !in.inherited
		}
	}
	switch {
	case blind == holds && told:
		blind = borderline
	case blind == holds && !w.identified:
		whole.problem = digest(w.coverage.describe().evidence[0]) // It names the address.
	}
	t.apply(whole, blindRule, blind, r, closeAfter, w.coverage.describe)
}
