package alert

import (
	"cmp"
	"slices"

	"github.com/headway/headway/internal/monitor/report"
)

// sharing is an incident's part in a cause that several have.
type sharing struct {
	// last is the cause that it last had a part in. It closes with the others of that cause, unless it has outlasted it.
	last *report.SharedCause
	// current says that it has a part in this round, and seen that it has had one in this run. An earlier run knew more of the onset.
	current, seen bool
	// told says that it was announced with the cause.
	told bool
	// aloneRounds counts those in which it has held since and has not gained ground, and backlog is that of their first.
	aloneRounds int
	backlog     int64
}

// noteTold follows a message. One without the cause has set the incident apart from the others.
func (s *sharing) noteTold() {
	if s.told = s.current; !s.current {
		*s = sharing{}
	}
}

// straggler is an incident that a message about a shared cause would still like to have.
type straggler struct {
	thread thread
	owner  string
}

// share gives a cluster's incidents the shared causes of its round.
func (t *tracker) share(r *report.Report, cluster string) {
	causes := map[report.ID]*report.SharedCause{}
	var ofMonitor *report.SharedCause
	for _, s := range r.Sharings() {
		bare := *s.SharedCause
		bare.Groups = nil // A group's alert goes to its owner, who must not learn of the others.
		for _, g := range s.Members {
			causes[g.ID()] = &bare
		}
		hides := slices.ContainsFunc(s.Members, func(g *report.Group) bool { return slices.ContainsFunc(g.Problems, isOutage) })
		if ofMonitor == nil && s.Kind == report.SharedBroker && !s.Over && hides {
			ofMonitor = withAudibleGroups(s)
		}
	}
	for s, in := range t.incidents {
		switch {
		case s.Cluster != cluster || s.problem != "":
		case s.wholeCluster:
			in.share(ofMonitor)
		default:
			in.share(causes[s.ID])
		}
	}
}

// withAudibleGroups is the cause as the monitor's own alert tells it. That alert stands for the groups that are out of sight,
// which have none of their own, and it goes to no owner.
func withAudibleGroups(s report.Sharing) *report.SharedCause {
	c := *s.SharedCause
	c.Groups = nil
	for _, g := range s.Members {
		if audible(g) && len(c.Groups) < report.MostSharedGroups {
			c.Groups = append(c.Groups, g.Name)
		}
	}
	return &c
}

func audible(g *report.Group) bool { return !(&alert{team: g.Team}).quiet() }

func (in *tracked) share(cause *report.SharedCause) {
	switch {
	case cause != nil:
		in.sharing = sharing{last: cause, current: true, seen: true, told: in.sharing.told && sharedID(in.sharing.last) == cause.ID}
	case in.announced == "":
		in.sharing = sharing{}
	default:
		in.sharing.current = false
	}
	for _, c := range in.conditions {
		c.shared = cause
	}
}

func sharedID(c *report.SharedCause) string { return cmp.Or(c, &report.SharedCause{}).ID }

// outlasts tells of an incident that goes on without the cause that it shared, since people may take it for mended with the rest.
func (in *tracked) outlasts(n *update) bool {
	s := &in.sharing
	if s.current || !s.seen {
		return false
	}
	i := slices.IndexFunc(in.conditions, func(c *condition) bool { return c.open && c.heldRounds > 0 && c.unknownRounds == 0 })
	if i < 0 {
		s.aloneRounds = 0
		return false
	}
	now := in.conditions[i].details
	if s.aloneRounds == 0 || now.backlog < s.backlog || now.recovering {
		s.aloneRounds, s.backlog = 0, now.backlog
	}
	if s.aloneRounds++; s.aloneRounds < newCauseRounds {
		return false
	}
	next := in.change(causeChanged)
	next.details, next.previousCause = now, s.last.ID
	n.changes = append(n.changes, next)
	in.sharing, in.told = sharing{}, toldCause{cause: now.cause}
	return true
}

// stragglersOf returns what the messages about a cluster's shared causes wait for: groups that may be about to alert, and
// incidents that have yet to close.
func (t *tracker) stragglersOf(r *report.Report, cluster, clusterID string) (all []straggler) {
	for _, s := range r.Sharings() {
		for _, g := range s.Members {
			mayAlert := !g.Members.Known() || (g.Status != report.OK && g.Backlog.Or(0) > 0) // One that is out of sight may return stalled.
			if mayAlert && audible(g) && t.incidents[subject{ID: g.ID(), clusterID: clusterID}] == nil {
				all = append(all, straggler{thread{state: opened, cluster: cluster, cause: s.ID}, g.Owner})
			}
		}
	}
	for _, in := range t.incidents {
		if in.Cluster != cluster || in.sharing.last == nil || in.inherited || in.conditions[0].quiet() {
			continue
		}
		next := closed
		if in.announced == "" {
			next = opened
		}
		all = append(all, straggler{thread{state: next, cluster: cluster, cause: in.sharing.last.ID}, in.team.Owner})
	}
	return all
}

// stragglers counts, for each thread, those that an audience would hear of.
func (t *tracker) stragglers(au audience) map[thread]int {
	counts := map[thread]int{}
	for _, w := range t.clusters {
		for _, s := range w.stragglers {
			if au.everyone || slices.Contains(au.owners, s.owner) {
				counts[s.thread]++
			}
		}
	}
	return counts
}
