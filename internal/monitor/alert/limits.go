package alert

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
)

// limits gives each thing that is denied, misspelt or unsupported to one warning. Things of
// a kind that come together share theirs, so that one missing ACL is not a thousand
// warnings. What comes later has its own, so that a limit which someone chose hides nothing.
type limits map[string]*limit

// limit is kept under the digest of its problem's message.
type limit struct {
	// warning is the problem of the subject that tells of it.
	warning string
	// absent counts the rounds that showed it to be gone.
	absent int
}

// assign returns the problems of each warning. One that has not opened yet can still be joined.
func (l limits) assign(problems []report.Problem, opened func(warning string) bool) map[string][]report.Problem {
	warnings, gathering := map[string][]report.Problem{}, map[report.ProblemKind]string{}
	fresh := map[report.ProblemKind][]report.Problem{}
	for _, p := range problems {
		known := l[limitKey(p)]
		if known == nil {
			fresh[p.Kind] = append(fresh[p.Kind], p)
			continue
		}
		known.absent, warnings[known.warning] = 0, append(warnings[known.warning], p)
		if !opened(known.warning) {
			gathering[p.Kind] = known.warning
		}
	}
	for kind, together := range fresh {
		keys, warning := limitKeys(together), gathering[kind]
		if warning == "" {
			warning = digest(keys...)
			for opened(warning) { // It began with these, and others keep it open.
				warning = digest(warning)
			}
		}
		l.give(keys, warning)
		warnings[warning] = append(warnings[warning], together...)
	}
	return warnings
}

func (l limits) give(keys []string, warning string) {
	for _, key := range keys {
		l[key] = &limit{warning: warning}
	}
}

// age forgets what has been gone for long enough to be news if it returns. assign undoes it for the rest.
func (l limits) age() {
	for key, known := range l {
		if known.absent++; known.absent > sightRounds+1 {
			delete(l, key)
		}
	}
}

func limitKey(p report.Problem) string { return digest(p.Message) }

func limitKeys(problems []report.Problem) []string {
	keys := make([]string, len(problems))
	for i, p := range problems {
		keys[i] = limitKey(p)
	}
	slices.Sort(keys)
	return keys
}

func describeLimits(problems []report.Problem) details {
	var summary string
	switch problems[0].Kind {
	case report.Denied:
		summary = "The monitor lacks a permission"
	case report.NotFound:
		summary = "Something that the monitor should watch does not exist"
	default:
		summary = "The monitor cannot measure something"
	}
	d := describeProblems(summary, problems)
	d.limits = limitKeys(problems)
	return d
}

func (t *tracker) readLimits(c *board.Cluster, w *watch, whole subject, r round, calm time.Duration) {
	if w.sight.blind() {
		return // Its alert names the limits.
	}
	absent := unknown // An outage can hide a limit.
	if len(w.sight.outages) == 0 {
		absent = over
		w.limits.age()
	}
	about := func(warning string) subject {
		s := whole
		s.problem = warning
		return s
	}
	warnings := w.limits.assign(w.sight.limits, func(warning string) bool {
		told := t.incidents[about(warning)].condition(partlyBlindRule)
		return told != nil && told.open
	})
	for warning, problems := range warnings {
		t.advance(about(warning), partlyBlindRule, holds, r, calm, func() details { return describeLimits(problems) })
	}
	for s := range t.incidents {
		if s.problem != "" && s.Cluster == c.Name && (s != about(s.problem) || warnings[s.problem] == nil) {
			t.advance(s, partlyBlindRule, absent, r, calm, nil)
		}
	}
}
