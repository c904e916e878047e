package pattern

import (
	"regexp"
	"regexp/syntax"
)

// mostStems bounds how far one pattern is spelt out.
const mostStems = 64

// plainName is a pattern that is meant as one name, as orders.v1 and $Default are.
var plainName = regexp.MustCompile(`^\$?[\w.-]+$`)

// A stem is a whole name, or how some names begin.
type stem struct {
	text  string
	whole bool
}

// Scope bounds the names that the filter can want by whole names and prefixes, so that the observer can ask
// whether the principal may describe them all.
func (f Filter) Scope() (whole, prefixes []string) {
	for _, p := range f.Include {
		stems := []stem{{p.literal, true}}
		if !plainName.MatchString(p.typed) {
			parsed, _ := syntax.Parse(p.expression.String(), syntax.Perl) // It has been compiled.
			stems = stemsOf(parsed)
		}
		for _, s := range stems {
			if !s.whole {
				prefixes = append(prefixes, s.text)
			} else if s.text != "" {
				whole = append(whole, s.text)
			}
		}
	}
	return whole, prefixes
}

// stemsOf returns stems that cover all that an expression matches.
func stemsOf(e *syntax.Regexp) (stems []stem) {
	anything := []stem{{}}
	switch e.Op {
	case syntax.OpBeginText, syntax.OpEndText, syntax.OpEmptyMatch:
		return []stem{{whole: true}}
	case syntax.OpLiteral:
		if e.Flags&syntax.FoldCase != 0 {
			return anything
		}
		return []stem{{string(e.Rune), true}}
	case syntax.OpCharClass:
		for i := 0; i < len(e.Rune); i += 2 {
			for r := e.Rune[i]; r <= e.Rune[i+1] && len(stems) <= mostStems; r++ {
				stems = append(stems, stem{string(r), true})
			}
		}
	case syntax.OpCapture, syntax.OpAlternate:
		for _, sub := range e.Sub {
			stems = append(stems, stemsOf(sub)...)
		}
	case syntax.OpConcat:
		stems = []stem{{whole: true}}
		for _, sub := range e.Sub {
			stems = extend(stems, stemsOf(sub))
		}
	default:
		return anything
	}
	if len(stems) > mostStems {
		return anything
	}
	return stems
}

// extend follows each whole stem with each of the endings.
func extend(stems, endings []stem) (longer []stem) {
	if len(stems)*len(endings) > mostStems {
		endings = []stem{{}}
	}
	for _, s := range stems {
		if !s.whole {
			longer = append(longer, s)
			continue
		}
		for _, ending := range endings {
			longer = append(longer, stem{s.text + ending.text, ending.whole})
		}
	}
	return longer
}
