package target

import (
	"context"
	"slices"
	"sync"

	"github.com/headway/headway/internal/check"
)

// Check tries every cluster. It first says what each pattern matches.
func (t *Target) Check(ctx context.Context) []check.Result {
	byCluster := make([][]check.Result, len(t.Clusters))
	var all sync.WaitGroup
	for i, cluster := range t.Clusters {
		all.Go(func() { byCluster[i] = cluster.Check(ctx) })
	}
	all.Wait()
	results := slices.Concat(byCluster...)
	return slices.Concat(t.checkPatterns(check.NewReport(results).Passed), results)
}

// checkPatterns fails a pattern that includes nothing, as lag does.
func (t *Target) checkPatterns(clustersPassed bool) (results []check.Result) {
	for _, use := range t.patternUses() {
		result := check.Result{Subject: check.Configuration, Status: check.OK, Message: use.String(), Needed: use.role == including}
		switch {
		case len(use.examples) > 0:
		case !clustersPassed || (!result.Needed && !t.sawEveryGroup()):
			result.Status, result.Message = check.Unknown, use.label+" matches nothing so far, but not every group was seen."
		case result.Needed:
			result.Status, result.Fix = check.Failed, wholeNameAdvice
		default:
			result.Status, result.Fix = check.Degraded, wholeNameAdvice
		}
		results = append(results, result)
	}
	return results
}
