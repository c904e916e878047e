package cli

import (
	"fmt"
	"regexp/syntax"
	"strings"

	"github.com/headway/headway/internal/config"
)

// A few characters such as (a{30}){30} compile to thousands of instructions, so patterns are sized before that.
const (
	// patternBudget is for all the patterns of a file, in instructions.
	patternBudget = 1_000_000
	// patternOverhead is what even the shortest takes.
	patternOverhead = 10
	// longestPattern bounds the parser itself, in which \pL takes kilobytes.
	longestPattern = 32 << 10

	patternAdvice = "use fewer or simpler patterns, with * in place of counted repeats"
)

// expressionSize estimates the instructions that a regular expression compiles to.
func expressionSize(source string) (int, error) {
	if len(source) > longestPattern {
		return patternBudget + 1, nil
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return 0, err
	}
	return patternOverhead + instructions(parsed), nil
}

func instructions(node *syntax.Regexp) int {
	size := max(1, len(node.Rune))
	for _, sub := range node.Sub {
		size += instructions(sub)
	}
	return min(size*max(1, node.Min, node.Max), patternBudget+1)
}

// checkPatternsFit refuses a file whose patterns would take too much memory.
func checkPatternsFit(top config.Section, entries []config.Section) error {
	left := patternBudget
	if err := spendOnPatterns(&left, top, max(1, len(entries))); err != nil { // Each cluster compiles those of the top for itself.
		return err
	}
	for _, entry := range entries {
		if err := spendOnPatterns(&left, entry, 1); err != nil {
			return err
		}
	}
	return nil
}

func spendOnPatterns(left *int, section config.Section, times int) error {
	settings := []config.Setting{
		section.Get("include-group"), section.Get("exclude-group"), section.Get("include-topic"), section.Get("exclude-topic"),
	}
	for _, rule := range section.Get("groups").Sections {
		settings = append(settings, rule.Get("match"))
	}
	for _, setting := range settings {
		for _, typed := range setting.Values {
			// A pattern that is wrong is reported where it is used.
			source, _ := asExpression(strings.TrimSpace(typed))
			size, _ := expressionSize(source)
			if *left -= size * times; *left < 0 {
				return fmt.Errorf("%s: with %s, the file's patterns are too large: %s", setting.Place, setting.Key, patternAdvice)
			}
		}
	}
	return nil
}
