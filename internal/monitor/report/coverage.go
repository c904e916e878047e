package report

import "slices"

// AllProblems lists what the report could not measure, each thing once.
func (r *Report) AllProblems() []Problem {
	all := slices.Clone(r.Problems)
	for _, g := range r.Groups {
		all = append(all, g.Problems...)
	}
	seen := map[Problem]bool{}
	return slices.DeleteFunc(all, func(p Problem) bool {
		repeated := seen[p]
		seen[p] = true
		return repeated
	})
}

// FullyMeasured reports whether nothing was left unread.
func (r *Report) FullyMeasured() bool {
	return len(r.AllProblems()) == 0 && !slices.ContainsFunc(r.Groups, func(g Group) bool { return g.UnmeasuredPartitions > 0 })
}
