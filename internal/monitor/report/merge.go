package report

import (
	"cmp"
	"slices"
)

// Merge joins the reports of clusters, given with their names. The result is as
// old as the oldest of them.
func Merge(clusters []string, reports []*Report) *Report {
	if len(reports) == 1 {
		return reports[0]
	}
	merged := &Report{Groups: []Group{}}
	for i, r := range reports {
		if merged.ObservedAt.IsZero() || (!r.ObservedAt.IsZero() && r.ObservedAt.Before(merged.ObservedAt)) {
			merged.ObservedAt = r.ObservedAt
		}
		merged.Groups = append(merged.Groups, r.Groups...)
		merged.NoCommitLog = cmp.Or(merged.NoCommitLog, r.NoCommitLog)
		merged.Disks = append(merged.Disks, r.Disks...)
		merged.SharedCauses = append(merged.SharedCauses, r.SharedCauses...)
		for _, problem := range r.Problems {
			problem.Cluster = clusters[i]
			merged.Problems = append(merged.Problems, problem)
		}
	}
	slices.SortFunc(merged.Groups, WorstFirst)
	merged.Partial = merged.MayHideGroups()
	return merged
}

// WorstFirst puts trouble before doubt before health, and the latest first within each.
func WorstFirst(a, b Group) int {
	return cmp.Or(
		cmp.Compare(urgency(&b), urgency(&a)),
		cmp.Compare(b.TimeLagSeconds.Or(0), a.TimeLagSeconds.Or(0)),
		cmp.Compare(b.Backlog.Or(0), a.Backlog.Or(0)),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Cluster, b.Cluster),
		cmp.Compare(a.Vhost, b.Vhost),
	)
}

func urgency(g *Group) int {
	switch {
	case g.Status == Stalled:
		return 5
	case g.Status == FallingBehind:
		return 4
	case g.InTrouble():
		return 3
	case g.Status == Unknown:
		return 2
	case g.Status == CatchingUp:
		return 1
	default:
		return 0
	}
}
