package target

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/headway/headway/internal/check"
	"github.com/headway/headway/internal/clientconfig"
	"github.com/headway/headway/internal/names"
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

// CheckSettings names the files that the Target was resolved from, and gives each warning on them.
func (t *Target) CheckSettings(webConfig string) []check.Result {
	files := t.Files()
	if webConfig != "" {
		files = append(files, webConfig)
	}
	files = slices.Compact(files)
	message := "The settings load."
	if len(files) > 0 {
		message = "The settings load: " + names.Escape(strings.Join(files, ", ")) + "."
	}
	results := []check.Result{{Subject: check.Configuration, Status: check.OK, Needed: true, Message: message}}
	for _, note := range t.Warnings() {
		status := check.Degraded
		if clientconfig.Harmless(note) {
			status = check.OK
		}
		results = append(results, check.Result{Subject: check.Configuration, Status: status, Message: check.Sentence(note)})
	}
	return results
}
