package cli

import "strings"

// patterns is a repeatable flag.
type patterns []*pattern

func (ps *patterns) Set(typed string) error {
	p, err := parsePattern(typed)
	if err == nil {
		*ps = append(*ps, p)
	}
	return err
}

func (ps *patterns) String() string { return strings.Join(ps.each(), " ") }

func (*patterns) Type() string { return "pattern" }

func (ps *patterns) each() (typed []string) {
	for _, p := range *ps {
		typed = append(typed, p.typed)
	}
	return typed
}

// match tries every pattern, so that each knows whether it was of any use.
func (ps *patterns) match(raw string) (matched bool) {
	for _, p := range *ps {
		if p.match(raw) {
			matched = true
		}
	}
	return matched
}

func (ps *patterns) unmatched() (typed []string) {
	for _, p := range *ps {
		if len(p.examples()) == 0 {
			typed = append(typed, p.typed)
		}
	}
	return typed
}

// filter chooses groups or topics by name. Exclusion wins.
type filter struct{ include, exclude patterns }

func (f *filter) wants(raw string) bool {
	included, excluded := f.include.match(raw), f.exclude.match(raw)
	return (included || len(f.include) == 0) && !excluded
}

// predicate is nil when there is nothing to filter.
func (f *filter) predicate() func(raw string) bool {
	if len(f.include)+len(f.exclude) == 0 {
		return nil
	}
	return f.wants
}
