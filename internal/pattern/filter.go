package pattern

import (
	"slices"
	"strings"
)

// List is the value of a repeatable flag.
type List []*Pattern

// Set adds a pattern.
func (l *List) Set(typed string) error {
	p, err := Parse(typed)
	if err == nil {
		*l = append(*l, p)
	}
	return err
}

func (l *List) String() string {
	var typed []string
	for _, p := range *l {
		typed = append(typed, p.typed)
	}
	return strings.Join(typed, " ")
}

// Type names the value in the help.
func (*List) Type() string { return "pattern" }

// Match tries every pattern, so that each knows whether it was of any use.
func (l *List) Match(raw string) (matched bool) {
	for _, p := range *l {
		if p.Match(raw) {
			matched = true
		}
	}
	return matched
}

// Unmatched returns the patterns that have matched nothing so far, as they were typed.
func (l *List) Unmatched() (typed []string) {
	for _, p := range *l {
		if len(p.Examples()) == 0 {
			typed = append(typed, p.typed)
		}
	}
	return typed
}

// Filter chooses groups or topics by name. Exclusion wins.
type Filter struct{ Include, Exclude List }

// Wants reports whether a name passes.
func (f Filter) Wants(raw string) bool {
	included, excluded := f.Include.Match(raw), f.Exclude.Match(raw)
	return (included || len(f.Include) == 0) && !excluded
}

// Empty reports whether there is no pattern, so that every name passes.
func (f Filter) Empty() bool { return len(f.Include)+len(f.Exclude) == 0 }

// Equal reports whether two filters were typed alike, whatever each has matched.
func (f Filter) Equal(other Filter) bool {
	same := func(a, b *Pattern) bool { return a.typed == b.typed }
	return slices.EqualFunc(f.Include, other.Include, same) && slices.EqualFunc(f.Exclude, other.Exclude, same)
}
