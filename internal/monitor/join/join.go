// Package join finds the groups that are in trouble for one reason: a broker, a consumer host or a topic's spike.
// It has no clock and does no I/O.
//
// Trouble that begins together proves nothing by itself. The partitions that are behind must all lie in one place, and
// either the place is seen to have failed (outage.go, spike.go) or nothing keeps up there while it does elsewhere (contrast.go).
package join

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	// together is how far apart the onsets of one cause may lie. It allows for a session timeout, and for commits that are out of phase.
	together = time.Minute
	// grace is how long the groups of a cause that is over have to begin catching up.
	grace = time.Minute

	fewestGroups = 2
	// mostCauses bounds a report. The groups of any further cause stand alone.
	mostCauses = 20
)

// Joiner remembers what a look no longer shows of one cluster, such as who led a partition that has no leader now.
// Its zero value is ready. It is not safe for concurrent use.
type Joiner struct {
	groups  map[string]*group
	brokers brokers
	// standing are the causes of the last round.
	standing map[string]standing
}

type standing struct {
	report.SharedCause
	// shownAt is the last round before it was over.
	shownAt time.Time
}

// round is one report while it is being joined.
type round struct {
	*Joiner
	now time.Time
	// all are worst first, as in the report.
	all   []*group
	found []report.SharedCause
}

// Join adds the shared causes to the report that was made of a snapshot. Rounds must come in order.
func (j *Joiner) Join(snap *snapshot.Snapshot, out *report.Report) {
	r := &round{Joiner: j, now: out.ObservedAt}
	j.brokers.learn(snap, r.now)
	r.learnGroups(out)

	// What is seen to have failed comes before what is inferred.
	r.joinOutages()
	r.joinSpikes()
	r.joinHosts()
	r.joinSlowBrokers()
	r.joinRecovering()

	before := j.standing
	j.standing = make(map[string]standing, len(r.found))
	for _, c := range r.found {
		s := standing{c, r.now}
		if c.Over {
			s.shownAt = before[c.ID].shownAt
		}
		j.standing[c.ID] = s
	}
	slices.SortStableFunc(r.found, func(a, b report.SharedCause) int { return cmp.Compare(b.Count, a.Count) })
	out.SharedCauses = r.found
}

func (r *round) learnGroups(out *report.Report) {
	known := make(map[string]*group, len(out.Groups))
	for i := range out.Groups {
		if seen := &out.Groups[i]; seen.HasPartitions() {
			g := cmp.Or(r.groups[seen.Name], new(group))
			g.learn(seen, r.now)
			known[seen.Name], r.all = g, append(r.all, g)
		}
	}
	r.groups = known
}

func idOf(kind report.SharedKind, name string) string { return string(kind) + "/" + name }

// free returns the groups that pass a test, and have not been joined in this round.
func (r *round) free(test func(*group) bool) []*group {
	return lists.Filter(r.all, func(g *group) bool { return g.SharedCause == "" && test(g) })
}

// add gives a cause its groups, if they are enough.
func (r *round) add(c report.SharedCause, members []*group) {
	c.ID = idOf(c.Kind, c.Name)
	if len(members) < fewestGroups || len(r.found) == mostCauses ||
		slices.ContainsFunc(r.found, func(other report.SharedCause) bool { return other.ID == c.ID }) {
		return
	}
	if earlier, stood := r.standing[c.ID]; stood && !earlier.Over {
		c.Since = earlier.Since
	}
	c.Cluster, c.Count, c.Groups = members[0].Cluster, len(members), nil
	for i, g := range members {
		if g.SharedCause = c.ID; i < report.MostSharedGroups {
			c.Groups = append(c.Groups, g.Name)
		}
	}
	r.found = append(r.found, c)
}

// byPlace calls use with the groups of each place whose trouble began together. A group that has no place is left out.
func (r *round) byPlace(kind report.SharedKind, placeOf func(*group) string, use func(place string, members []*group)) {
	places := map[string][]*group{}
	for _, g := range r.free(func(g *group) bool { return len(g.troubled) > 0 && !g.onset.IsZero() }) {
		if place := placeOf(g); place != "" {
			places[place] = append(places[place], g)
		}
	}
	for _, place := range slices.Sorted(maps.Keys(places)) {
		if members := beganTogether(places[place], idOf(kind, place)); len(members) >= fewestGroups {
			use(place, members)
		}
	}
}

// beganTogether returns the most groups whose onsets fit in one span. Those that were joined stay so, though an onset is revised.
func beganTogether(groups []*group, id string) (most []*group) {
	starts := lists.Filter(groups, func(g *group) bool { return g.joined == id })
	if len(starts) == 0 {
		starts = groups
	}
	for _, first := range starts {
		span := lists.Filter(groups, func(g *group) bool {
			return g.joined == id || (!g.onset.Before(first.onset) && g.onset.Sub(first.onset) <= together)
		})
		if len(span) > len(most) {
			most = span
		}
	}
	return most
}

func onsets(members []*group) (first, last time.Time) {
	byOnset := func(a, b *group) int { return a.onset.Compare(b.onset) }
	return slices.MinFunc(members, byOnset).onset, slices.MaxFunc(members, byOnset).onset
}

// joinRecovering keeps the groups of a cause that is over together, since what it left behind can still pass their objectives.
func (r *round) joinRecovering() {
	for _, id := range slices.Sorted(maps.Keys(r.standing)) {
		s := r.standing[id]
		if s.Kind == report.SharedBroker && r.brokers.failed(s.Name) { // It is not over, but has too few groups.
			continue
		}
		members := r.free(func(g *group) bool {
			if g.joined != id || g.Backlog.Or(0) == 0 || g.Status == report.OK || !g.only(explained[s.Kind]) {
				return false
			}
			return g.Status == report.CatchingUp || r.now.Sub(s.shownAt) <= grace
		})
		r.add(recovering(s.SharedCause, len(members)), members)
	}
}
