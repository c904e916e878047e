package target

import (
	"fmt"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/pattern"
)

// groupRule is an entry under groups.
type groupRule struct {
	place config.Place
	match pattern.List
	assess.GroupSettings
}

func (s *settings) readRules(section config.Section) error {
	entries, err := sectionsUnder(section, groupsKey, "match: billing-*")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		rule, err := readRule(entry)
		if err != nil {
			return err
		}
		s.rules = append(s.rules, rule)
	}
	return nil
}

func readRule(entry config.Section) (*groupRule, error) {
	rule := &groupRule{place: entry.Place}
	flags := flagset.New()
	flags.Var(&rule.match, "match", "", flagset.Repeatable)
	flags.Var(flagset.Duration(&rule.Objective), "objective", "")
	flags.Var(flagset.Duration(&rule.ReactionTime), "reaction-time", "")
	declareScaling(flags, &rule.Scaling)
	if err := entry.Allow(flags.Keys()); err != nil {
		return nil, err
	}
	if err := flags.ReadSection(entry, flagset.FileEntry); err != nil {
		return nil, err
	}
	if err := checkScaling(flags, rule.Scaling); err != nil {
		return nil, err
	}
	if len(rule.match) == 0 {
		return nil, fmt.Errorf("%s: say which groups this is for, as in `match: billing-*`", entry.Place)
	}
	if rule.GroupSettings == (assess.GroupSettings{}) {
		return nil, fmt.Errorf("%s: this entry sets nothing for its groups: add a setting such as `objective: 30s`", entry.Place)
	}
	return rule, nil
}

// settingsFor takes each setting from the first matching rule that has it.
func settingsFor(rules []*groupRule, raw string) (found assess.GroupSettings) {
	for _, rule := range rules {
		if rule.match.Match(raw) {
			found = found.Or(rule.GroupSettings)
		}
	}
	return found
}
