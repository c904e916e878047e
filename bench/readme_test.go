package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// The README's rates are copied from a table that -write replaces, so a new run must not leave them behind.
func TestTheREADMEQuotesThePublishedRates(t *testing.T) {
	readme, err := os.ReadFile("../README.md")
	if err != nil {
		t.Fatal(err)
	}
	results, err := os.ReadFile("../docs/benchmarks.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile(`(?m)^\| [^|]+ \| ([\d,]+) \| ([\d,]+): `).FindAllStringSubmatch(string(readme), -1)
	if len(rows) == 0 {
		t.Fatal("README.md has no table of rates")
	}
	for _, row := range rows {
		for _, rate := range row[1:] {
			if !strings.Contains(string(results), "| "+rate+" (") {
				t.Errorf("README.md gives %s records/s, which docs/benchmarks.md does not have", rate)
			}
		}
	}
}
