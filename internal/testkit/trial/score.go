package trial

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

// Score replays the trials in dirs through today's assessor and alerts, and compares what they say with the truth.
func Score(dirs ...string) (*Result, error) {
	result := new(Result)
	for _, dir := range dirs {
		r, err := replayTrial(dir)
		if err != nil {
			return nil, err
		}
		if len(dirs) == 1 {
			r.name = ""
		}
		result.add(r)
		if err := result.addLooks(r); err != nil {
			return nil, err
		}
	}
	return result, nil
}

func (result *Result) add(r *replay) {
	result.Trials++
	result.Groups += len(r.truth.Groups)
	for v, scores := range [variants]*Scores{&result.WithLog, &result.WithoutLog} {
		r.scoreJoins(scores, variant(v))
		told := announcements(r.rounds[v])
		for i := range r.truth.Groups {
			g := r.scorer(scores, &r.truth.Groups[i])
			g.scoreRounds(r.rounds[v])
			g.scoreAnnouncements(told, r.breaches[g.Name])
			for _, looks := range r.colds {
				g.scoreCold(&looks[v])
			}
		}
		for _, a := range told {
			if isPage(a) && r.truth.group(names.Unescape(a.Group.Name)) == nil {
				scores.Pages.add(false)
				scores.WrongPages = append(scores.WrongPages,
					fmt.Sprintf("%s %s %s, for nothing that was staged", r.label(a.Group.Name), clock(a.At.Sub(r.truth.Start)), a.Alert))
			}
		}
	}
	for i := range r.truth.Groups {
		g := &r.truth.Groups[i]
		if !slices.ContainsFunc(r.rounds[asRecorded], func(round *report.Report) bool { return find(round, g.Name) != nil }) {
			result.Unstaged = append(result.Unstaged, r.label(g.Name)+" (never listed)")
		} else if len(r.truth.timeline(g).begun) <= len(g.Phases) {
			result.Unstaged = append(result.Unstaged, r.label(g.Name)+" (a phase never began)")
		}
	}
}

// label tells the groups of several trials apart.
func (r *replay) label(group string) string {
	if r.name == "" {
		return group
	}
	return r.name + "/" + group
}

// scorer adds one group of one trial to Scores.
type scorer struct {
	timeline
	scores *Scores
	label  string
	start  time.Time
}

func (r *replay) scorer(scores *Scores, g *Group) scorer {
	return scorer{timeline: r.truth.timeline(g), scores: scores, label: r.label(g.Name), start: r.truth.Start}
}

func (s scorer) scoreRounds(rounds []*report.Report) {
	var steady steadiness
	for _, round := range rounds {
		at, g := round.ObservedAt.Sub(s.start), find(round, s.Name)
		if s.scored(at) {
			s.scoreFindings(at, g)
		}
		if g == nil {
			continue
		}
		s.scoreAdvice(at, g)
		if steady.changed(s.timeline, at, g) {
			s.scores.Changes.add(s.label)
		}
	}
}

func (s scorer) scoreFindings(at time.Duration, g *report.Group) {
	phases := s.accepted(at)
	if g == nil && s.fits(phases, nil) {
		return // Nothing was said, so there is no credit.
	}
	right := g != nil && s.fits(phases, g.Findings)
	s.scores.Right.add(right)
	if s.isIncident() {
		s.scores.Incidents.add(right)
	} else {
		s.scores.Healthy.add(right)
	}
	scenario := s.scores.scenario(s.Scenario)
	scenario.Right.add(right)
	s.scores.WrongObserved.note(s.label, wrongObserved(phases, s.overlapping(0, at), g))
	switch {
	case !right:
		scenario.Instead.add(s.label + " " + s.said(phases, g))
	case len(g.Findings) > 0 && hasCause(phases, g.Findings[0].Cause):
		s.scoreSince(at, &g.Findings[0])
	}
}

func (s *Scores) scenario(name string) *Scenario {
	if s.Scenarios == nil {
		s.Scenarios = map[string]*Scenario{}
	}
	if s.Scenarios[name] == nil {
		s.Scenarios[name] = new(Scenario)
	}
	return s.Scenarios[name]
}

// said words a wrong answer.
func (s scorer) said(phases []Phase, g *report.Group) string {
	switch {
	case g == nil:
		return "(not listed)"
	case len(g.Findings) == 0:
		return "(" + string(g.Status) + ")"
	case hasCause(phases, g.Findings[0].Cause):
		return string(g.Findings[0].Cause) + " (wrong partition)"
	default:
		return string(g.Findings[0].Cause)
	}
}

// wrongObserved lets the cause of an earlier phase follow the right one, as a spike goes on after scaling has failed.
func wrongObserved(phases, earlier []Phase, g *report.Group) string {
	if g == nil {
		return ""
	}
	for i, f := range g.Findings {
		atLimit := i > 0 && f.Cause == report.PartitionLimit && g.Members.Or(0) >= len(g.Partitions)
		goesOn := i > 0 && hasCause(earlier, f.Cause)
		if f.Certainty == report.Seen && !f.Cause.Traits().Consequence && !atLimit && !goesOn && !hasCause(phases, f.Cause) {
			return string(f.Cause)
		}
	}
	return ""
}

func (s scorer) scoreSince(at time.Duration, f *report.Finding) {
	s.scores.NoSince.add(f.Since == nil)
	if f.Since == nil {
		return
	}
	s.scores.SinceErrors = append(s.scores.SinceErrors, s.sinceError(at, f).Abs())
}

// sinceError takes the nearest onset if the cause has been right for several phases, as into a recovery.
func (s scorer) sinceError(at time.Duration, f *report.Finding) time.Duration {
	var misses []time.Duration
	for _, phase := range slices.Backward(s.overlapping(0, at)) {
		if slices.Contains(phase.Causes, f.Cause) {
			misses = append(misses, f.Since.Sub(s.start)-phase.From)
		} else if len(misses) > 0 {
			break
		}
	}
	return slices.MinFunc(misses, func(a, b time.Duration) int { return cmp.Compare(a.Abs(), b.Abs()) })
}

// steadiness follows a group's first cause from round to round.
type steadiness struct {
	cause report.Cause
	phase int
	// due says that the phase calls for a change, which has yet to come.
	due bool
}

// changed reports a change of first cause, other than the one that an onset calls for.
func (s *steadiness) changed(line timeline, at time.Duration, g *report.Group) bool {
	if i := line.index(at); i != s.phase {
		causes := line.begun[i].Causes
		s.phase, s.due = i, !slices.Contains(causes, s.cause) && (s.cause != "" || len(causes) > 0)
	}
	var cause report.Cause
	if len(g.Findings) > 0 {
		cause = g.Findings[0].Cause
	}
	if cause == s.cause {
		return false
	}
	due := s.due
	s.cause, s.due = cause, false
	return !due
}

// unhelpable are the causes that more members do nothing for.
var unhelpable = []report.Cause{
	report.StuckMember, report.StuckPartition, report.GroupStalled, report.CrashLoop, report.PollTimeout,
	report.OpenTransaction, report.HotPartition,
}

// scoreAdvice counts from the onset, since people act on advice at once.
func (s scorer) scoreAdvice(at time.Duration, g *report.Group) {
	phases := s.accepted(at)
	connect := strings.Contains(strings.ToLower(s.Client), "connect")
	if connect || slices.ContainsFunc(unhelpable, func(c report.Cause) bool { return hasCause(phases, c) }) {
		fault := ""
		for _, f := range g.Findings {
			mayBeTrue := !connect && hasCause(phases, f.Cause) && !slices.Contains(unhelpable, f.Cause)
			if f.ScalingHelps && !mayBeTrue {
				fault = string(f.Cause)
				break
			}
		}
		s.scores.FutileAdvice.note(s.label, fault)
	}
	if !s.isIncident() {
		fault := ""
		// One replica is the least that is ever advised.
		if current, advised := g.Scale.CurrentConsumers.Or(0), g.Scale.Consumers.Or(0); advised > max(current, 1) {
			fault = fmt.Sprintf("%d to %d", current, advised)
		}
		s.scores.NeedlessGrowth.note(s.label, fault)
	}
}

func isPage(a alert.Announcement) bool { return a.Critical && !a.Closed }

// scoreAnnouncements takes a zero breach for a group that stayed within its objective.
func (s scorer) scoreAnnouncements(told []alert.Announcement, breach time.Time) {
	var announced, paged bool // Both as of the breach.
	for _, a := range told {
		if a.Group.Name != names.Escape(s.Name) {
			continue
		}
		if !a.At.After(breach) {
			announced, paged = !a.Closed, !a.Closed && (paged || a.Critical)
		}
		if isPage(a) {
			s.scorePage(a)
		}
	}
	if breach.IsZero() || !s.isIncident() || s.NeedsNobody {
		return
	}
	s.scores.Breaches++
	which := s.label + " " + clock(breach.Sub(s.start))
	if !announced {
		s.scores.Unannounced = append(s.scores.Unannounced, which)
	}
	if !paged {
		s.scores.Unpaged = append(s.scores.Unpaged, which)
	}
}

func (s scorer) scorePage(a alert.Announcement) {
	at := a.At.Sub(s.start)
	phases := s.accepted(at)
	right := hasCause(phases, a.Cause)
	s.scores.Pages.add(right)
	which := fmt.Sprintf("%s %s %s", s.label, clock(at), describe(a))
	if !right {
		s.scores.WrongPages = append(s.scores.WrongPages, which+", want "+answers(phases))
	}
	if s.NeedsNobody {
		s.scores.NeedlessPages = append(s.scores.NeedlessPages, which)
	}
}

func describe(a alert.Announcement) string {
	return fmt.Sprintf("%s %s %s", a.State, strings.TrimPrefix(a.Alert, "HeadwayGroup"), a.Cause)
}

type coldOutcome int

const (
	coldRight coldOutcome = iota
	coldWrong
	coldCannotTell
	coldUnscored
)

func (s scorer) scoreCold(look *coldLook) {
	if verdict, watched := look.verdicts[s.Name]; watched {
		name, _, _ := strings.Cut(look.name, ".")
		s.scoreVerdict(&s.scores.Cold, name, look.began, verdict)
	}
}

// scoreVerdict returns the phases that the look overlapped too.
func (s scorer) scoreVerdict(cold *ColdScores, name string, began time.Time, verdict coldVerdict) (coldOutcome, []Phase) {
	from, to := began.Sub(s.start), verdict.at.Sub(s.start)
	phases := s.overlapping(from, max(from, to))
	if s.nearOnset(from) || verdict.group == nil && s.fits(phases, nil) {
		return coldUnscored, nil
	}
	outcome := s.judgeCold(phases, verdict.group)
	cold.Right.add(outcome == coldRight)
	cold.Wrong.add(outcome == coldWrong)
	cold.CannotTell.add(outcome == coldCannotTell)
	cold.Watches = append(cold.Watches, to-from)
	if outcome == coldCannotTell {
		cold.Untold.add(s.label)
	}
	if outcome == coldWrong {
		cold.WrongLooks = append(cold.WrongLooks,
			fmt.Sprintf("%s %s %s-%s %s, want %s", s.label, name, clock(from), clock(to), s.said(phases, verdict.group), answers(phases)))
	}
	if outcome == coldRight && len(verdict.group.Findings) > 0 && hasCause(phases, verdict.group.Findings[0].Cause) {
		s.scoreOnset(cold, verdict)
	}
	return outcome, phases
}

func (s scorer) judgeCold(phases []Phase, g *report.Group) coldOutcome {
	if g == nil {
		return coldCannotTell
	}
	fits := s.fits(phases, g.Findings)
	mayRecover := slices.ContainsFunc(phases, func(p Phase) bool { return p.OrNone })
	switch {
	case fits && len(g.Findings) > 0 && hasCause(phases, g.Findings[0].Cause):
		return coldRight
	case hasRoot(g.Findings):
		return coldWrong
	case g.Undecided || g.Status == report.Unknown:
		return coldCannotTell
	case fits && (mayRecover || !g.InTrouble()):
		return coldRight
	case len(g.Findings) == 0 && g.Status == report.OK:
		return coldWrong
	case len(g.Findings) > 0 && !anyCauses(phases):
		return coldWrong // It forecasts harm to a healthy group.
	default:
		return coldCannotTell // It has a symptom and no cause.
	}
}
