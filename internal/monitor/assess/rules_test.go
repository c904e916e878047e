package assess

import (
	"slices"
	"testing"

	"github.com/headway/headway/internal/monitor/report"
)

func causesWithRules[D any](stages []stage[D]) (causes []report.Cause) {
	for _, s := range stages {
		for _, r := range s.rules {
			causes = append(causes, r.cause)
		}
	}
	return causes
}

func TestEveryCauseHasARule(t *testing.T) {
	rows := report.Causes()
	ruled := slices.Concat(causesWithRules(groupRules), causesWithRules(queueRules))
	for _, cause := range rows {
		if !slices.Contains(ruled, cause) {
			t.Errorf("%s has no rule in rules.go", cause)
		}
	}
	for _, cause := range ruled {
		if !slices.Contains(rows, cause) {
			t.Errorf("%s has a rule, but no row in the table of traits in report/cause.go", cause)
		}
	}
}

func TestAFindingWithNoCertaintyIsSuspected(t *testing.T) {
	var found finding
	bare := rule[*finding]{report.NoConsumers, func(*finding) *finding { return overall(report.Finding{}) }}
	applyRules(&found, []stage[*finding]{{rules: []rule[*finding]{bare}}}, func(into, f *finding, _ scope) { *into = *f })
	if found.Certainty != report.Suspected || found.Cause != report.NoConsumers || found.Runbook == "" {
		t.Errorf("finding = %+v", found)
	}
}
