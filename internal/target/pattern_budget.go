package target

import (
	"fmt"
	"strings"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/pattern"
)

// checkPatternsFit refuses a file whose patterns would take too much memory, before any is compiled.
func checkPatternsFit(top config.Section, entries []config.Section) error {
	budget := patternBudget{left: pattern.Budget}
	for _, flag := range entryFlags().All() {
		if _, isPattern := flag.Value.(*pattern.List); isPattern {
			budget.keys = append(budget.keys, flag.Name)
		}
	}
	if err := budget.spend(top, max(1, len(entries))); err != nil { // Each cluster compiles those of the top for itself.
		return err
	}
	for _, entry := range entries {
		if err := budget.spend(entry, 1); err != nil {
			return err
		}
	}
	return nil
}

type patternBudget struct {
	// keys are those that take patterns.
	keys []string
	left int
}

func (b *patternBudget) spend(section config.Section, times int) error {
	var lists []config.Setting
	for _, key := range b.keys {
		lists = append(lists, section.Get(key))
	}
	for _, rule := range section.Get(groupsKey).Sections {
		lists = append(lists, rule.Get("match"))
		for _, topic := range rule.Get(topicsKey).Sections {
			lists = append(lists, topic.Get("match"))
		}
	}
	for _, list := range lists {
		for _, typed := range list.Values {
			b.left -= times * pattern.Size(strings.TrimSpace(typed))
			if b.left < 0 {
				return fmt.Errorf("%s: with %s, the file's patterns are too large: %s", list.Place, list.Key, pattern.SizeAdvice)
			}
		}
	}
	return nil
}
