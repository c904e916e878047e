// Package pattern matches the names of groups, queues and topics against globs and regular expressions.
package pattern

import (
	"errors"
	"regexp"
	"slices"
	"sync"

	"github.com/headway/headway/internal/names"
)

// MostExamples is how many of the names that it matched a pattern remembers.
const MostExamples = 4

// Pattern matches whole names, and remembers a few, so that one which matches nothing can be reported.
type Pattern struct {
	typed, literal string
	expression     *regexp.Regexp

	mu      sync.Mutex // The observer matches on several goroutines.
	matched []string
}

// Parse reads a glob or a regular expression, and refuses what could be either.
func Parse(typed string) (*Pattern, error) {
	source, err := asExpression(typed)
	if err != nil {
		return nil, err
	}
	// On its own first, so that "a)(b" is refused and errors quote what was typed.
	size, err := expressionSize(source)
	if err != nil {
		return nil, err
	}
	if size > Budget {
		return nil, errors.New("it is too large: " + SizeAdvice)
	}
	expression, err := regexp.Compile(`(?s)^(?:` + source + `)$`)
	if err != nil {
		return nil, err
	}
	return &Pattern{typed: typed, literal: names.Unescape(typed), expression: expression}, nil
}

// String is the pattern as it was typed.
func (p *Pattern) String() string { return p.typed }

// Match also lets a name such as $Default match itself.
func (p *Pattern) Match(raw string) bool {
	if raw != p.literal && !p.expression.MatchString(raw) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.matched) < MostExamples && !slices.Contains(p.matched, raw) {
		p.matched = append(p.matched, raw)
	}
	return true
}

// Examples returns the first few names that it matched.
func (p *Pattern) Examples() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.matched)
}
