//go:build real && unix

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/headway/headway/internal/testkit/prometheus"
)

// Each test of the monitor's rules must hold as it is when Prometheus scrapes a second copy of each monitor.
func TestRealRulesFireOnceForAPair(t *testing.T) {
	t.Parallel()
	dir, err := filepath.Abs(filepath.Dir(ruleFiles))
	if err != nil {
		t.Fatal(err)
	}
	files, err := filepath.Glob(filepath.Join(dir, "monitor*.test.yml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found no tests of the rules: %v", err)
	}
	for _, file := range files {
		var suite struct {
			Rules []string `yaml:"rule_files"`
			Tests []struct {
				Inputs []struct{ Series, Values string } `yaml:"input_series"`
				Rest   map[string]any                    `yaml:",inline"`
			}
			Rest map[string]any `yaml:",inline"`
		}
		text, err := os.ReadFile(file)
		if err := errors.Join(err, yaml.Unmarshal(text, &suite)); err != nil {
			t.Fatal(err)
		}
		suite.Rules = []string{filepath.Join(dir, "monitor.rules.yml")}
		for i, test := range suite.Tests {
			for _, twin := range test.Inputs {
				twin.Series = ofTwin(twin.Series)
				suite.Tests[i].Inputs = append(suite.Tests[i].Inputs, twin)
			}
		}
		testWithPromtool(t, suite)
	}
}

// ofTwin gives a series another instance.
func ofTwin(series string) string {
	if strings.Contains(series, `instance="`) {
		return strings.Replace(series, `instance="`, `instance="twin-of-`, 1)
	}
	name, labels, _ := strings.Cut(strings.TrimSuffix(series, "}"), "{")
	return name + `{instance="twin", ` + labels + "}"
}

// Two clusters have the same figures. One has a single monitor and the other a pair, and no panel may tell them apart.
func TestRealDashboardCountsAPairOnce(t *testing.T) {
	t.Parallel()
	clusterMatcher := regexp.MustCompile(`cluster=~"[^"]*"`)
	metrics := map[string]bool{}
	var checks, inputs []map[string]any
	for _, query := range dashboardQueries(t) {
		if !clusterMatcher.MatchString(query) {
			continue // It is about consumers, which export their own.
		}
		for _, name := range regexp.MustCompile(`headway_\w+`).FindAllString(query, -1) {
			metrics[name] = true
		}
		query = strings.ReplaceAll(query, "[10s]", "[5m]")
		single := clusterMatcher.ReplaceAllString(query, `cluster="single"`)
		paired := clusterMatcher.ReplaceAllString(query, `cluster="paired"`)
		checks = append(checks, map[string]any{
			"expr":      fmt.Sprintf("(sum(%[1]s) == bool sum(%[2]s)) * (count(%[1]s) == bool count(%[2]s))", single, paired),
			"eval_time": "5m", "exp_samples": []any{map[string]any{"labels": "{}", "value": 1}},
		})
	}
	monitors := []string{`cluster="single", instance="a"`, `cluster="paired", instance="b"`, `cluster="paired", instance="c"`}
	for _, name := range slices.Sorted(maps.Keys(metrics)) {
		for _, monitor := range monitors {
			variants, values := []string{`group="billing"`}, "1+1x5"
			switch name {
			case "headway_group_status":
				variants = []string{`group="billing", status="stalled"`, `group="mail", status="behind"`, `group="audit", status="unknown"`}
			case "headway_cluster_info":
				variants, values = []string{`cluster_id="id"`}, "1x5"
			}
			for _, labels := range variants {
				inputs = append(inputs, map[string]any{"series": fmt.Sprintf("%s{%s, %s}", name, monitor, labels), "values": values})
			}
		}
	}
	if len(checks) == 0 {
		t.Fatal("no panel is about a cluster")
	}
	test := map[string]any{"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
	testWithPromtool(t, map[string]any{"tests": []any{test}})
	t.Logf("compared %d queries", len(checks))
}

func testWithPromtool(t *testing.T, suite any) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pair.test.yml")
	text, err := yaml.Marshal(suite)
	if err := errors.Join(err, os.WriteFile(file, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	prometheus.Promtool(t, "", "test", "rules", file)
}
