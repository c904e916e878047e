package board

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/monitor/silence"
	"github.com/headway/headway/internal/names"
)

// View is one consistent state of all clusters. It is never changed.
type View struct {
	// Report joins those of the Clusters.
	Report   *report.Report
	Clusters []Cluster
	// Ready says that each cluster watched from the start has had a round,
	// whatever it could measure.
	Ready bool
	// StoreProblem says why the past is being kept only in memory, and what to do. It is empty if all is well.
	StoreProblem string
	// Silences are those in force, also of groups that are not listed.
	Silences silence.Set
	// withEarly is nil unless some cluster has early offsets.
	withEarly *View
}

// Cluster is one cluster's latest round.
type Cluster struct {
	Watched
	// ID is the cluster's own, from the latest round that learned it. It is empty until one has.
	ID string
	// Saved is under which its past is stored. It is zero until that is known.
	Saved saved.Cluster
	identified
	// Report is never nil in a View. Before the first round it holds only a
	// problem. When Stale, it holds a problem, and groups that are unknown.
	Report *report.Report
	Stale  bool
	// Silences are the View's.
	Silences silence.Set
	// IncompleteRounds are the Rounds in which something could not be measured.
	Rounds, IncompleteRounds uint64
	RoundTook                time.Duration
	// early is nil from the first round on.
	early *report.Report
}

func newView(clusters []Cluster, ready bool, silences silence.Set) *View {
	for i := range clusters {
		switch c := &clusters[i]; {
		case c.Rounds == 0:
			c.Report = &report.Report{Groups: []report.Group{}, Partial: true, Problems: []report.Problem{{
				Kind: report.WarmingUp, Message: "the first round has not ended yet", Fix: "Try again in a few seconds.",
			}}}
		case c.Stale:
			c.Report = withdrawn(c.Report, c.Interval)
		}
		clusters[i].Report, clusters[i].Silences = silences.Mark(clusters[i].Report), silences
	}
	return &View{Report: merged(clusters), Clusters: clusters, Ready: ready, Silences: silences}
}

func merged(clusters []Cluster) *report.Report {
	clusterNames, reports := make([]string, len(clusters)), make([]*report.Report, len(clusters))
	for i := range clusters {
		clusterNames[i], reports[i] = clusters[i].Name, clusters[i].Report
	}
	return report.Merge(clusterNames, reports)
}

// withdrawn keeps the groups' names, and nothing that was measured.
func withdrawn(old *report.Report, interval time.Duration) *report.Report {
	problems := []report.Problem{{
		Kind:    report.Stale,
		Message: "no round has ended for over " + human.Duration(StaleAfter(interval)),
		Fix:     "Check the monitor's log, and that it has CPU to run on. A large cluster may need a longer --interval.",
	}}
	r := &report.Report{ObservedAt: old.ObservedAt, Groups: make([]report.Group, len(old.Groups)), Partial: true, Problems: problems}
	for i := range old.Groups {
		g := &old.Groups[i]
		r.Groups[i] = report.Group{
			Cluster: g.Cluster, Vhost: g.Vhost, Name: g.Name, Kind: g.Kind, Team: g.Team,
			Status: report.Unknown, Reason: "the last measurement is stale",
			TimeLag:              report.TimeLag{TimeLagMethod: report.NoMethod},
			UnmeasuredPartitions: max(len(g.Partitions), g.UnmeasuredPartitions),
			ObjectiveSeconds:     g.ObjectiveSeconds, ReactionTimeSeconds: g.ReactionTimeSeconds,
			Scale:    report.Scale{Reason: "the last measurement is stale"},
			Findings: []report.Finding{}, Problems: problems, Partitions: []report.Partition{},
		}
	}
	slices.SortFunc(r.Groups, report.WorstFirst)
	return r
}

// The reasons why Find fails.
var (
	ErrUnnamed   = errors.New("name a group, as in ?group=billing")
	ErrNotFound  = errors.New("there is no such group")
	ErrAmbiguous = errors.New("several groups have this name")
	// ErrUnseen means that the group is not listed, but may exist.
	ErrUnseen = errors.New("the group was not seen, and the cluster could not be read in full")
)

// Scope is the clusters and vhosts that a query allows.
type Scope url.Values

// Holds reports whether a group's place fits the query's cluster and vhost, where it gives them.
func (s Scope) Holds(g *report.Group) bool {
	return s.allows("cluster", g.Cluster) && s.allows("vhost", g.Vhost)
}

// Name returns a parameter as a Report writes it, also if it was typed with a lone backslash.
func (s Scope) Name(parameter string) string {
	return names.Escape(names.Unescape(url.Values(s).Get(parameter)))
}

// Status returns the status that the query asks for, by its code or in the words of a page.
func (s Scope) Status() report.Status {
	return report.Status(strings.Join(strings.Fields(strings.ToLower(url.Values(s).Get("status"))), "_"))
}

func (s Scope) allows(parameter, name string) bool {
	return url.Values(s).Get(parameter) == "" || s.Name(parameter) == name
}

// Find returns the group that a query names by group and, if need be, by cluster and vhost.
func (v *View) Find(query url.Values) (*report.Group, error) {
	if !query.Has("group") {
		return nil, ErrUnnamed
	}
	scope := Scope(query)
	name := scope.Name("group")
	var found *report.Group
	var places []string
	for i := range v.Report.Groups {
		if g := &v.Report.Groups[i]; g.Name == name && scope.Holds(g) {
			found, places = g, append(places, "?"+g.ID().Query())
		}
	}
	switch {
	case len(places) == 1:
		return found, nil
	case len(places) > 1:
		return nil, fmt.Errorf("%w: ask for one of %s", ErrAmbiguous, strings.Join(places, ", "))
	case v.awaitsRound(scope):
		return nil, fmt.Errorf("%w yet: its first round has not ended, so try again in a few seconds", ErrUnseen)
	case v.Hides(scope):
		return nil, ErrUnseen
	default:
		return nil, ErrNotFound
	}
}

// Hides reports whether a cluster in scope may have groups that are not listed.
func (v *View) Hides(scope Scope) bool {
	return slices.ContainsFunc(v.Clusters, func(c Cluster) bool {
		return scope.allows("cluster", c.Name) && c.Report.MayHideGroups()
	})
}

func (v *View) awaitsRound(scope Scope) bool {
	return slices.ContainsFunc(v.Clusters, func(c Cluster) bool { return scope.allows("cluster", c.Name) && c.Rounds == 0 })
}

// Cluster returns the cluster of a name, or nil.
func (v *View) Cluster(name string) *Cluster {
	if i := slices.IndexFunc(v.Clusters, func(c Cluster) bool { return c.Name == name }); i >= 0 {
		return &v.Clusters[i]
	}
	return nil
}
