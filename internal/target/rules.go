package target

import (
	"fmt"
	"reflect"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/pattern"
)

// groupRule is an entry under groups.
type groupRule struct {
	place  config.Place
	match  pattern.List
	topics []*topicRule
	assess.GroupSettings
}

func (s *settings) readRules(section config.Section) error {
	entries, err := sectionsUnder(section, groupsKey, "match: billing-*")
	if err != nil {
		return err
	}
	listed, err := ownersIn(s.top)
	if err != nil {
		return err
	}
	owners := make([]string, len(listed))
	for i, owner := range listed {
		owners[i] = owner.Key
	}
	for _, entry := range entries {
		rule, err := readRule(entry, owners)
		if err != nil {
			return err
		}
		if err := checkHasTopics(entry, section); err != nil {
			return err
		}
		s.rules = append(s.rules, rule)
	}
	return nil
}

func readRule(entry config.Section, owners []string) (_ *groupRule, err error) {
	rule := &groupRule{place: entry.Place}
	flags := flagset.New()
	flags.Var(&rule.match, "match", "", flagset.Repeatable)
	flags.Var(flagset.Duration(&rule.Objective), "objective", "")
	flags.Var(flagset.Duration(&rule.ReactionTime), "reaction-time", "")
	declareScaling(flags, &rule.Scaling)
	declareTeam(flags, &rule.Team)
	if err := checkRouting(entry); err != nil {
		return nil, err
	}
	if err := entry.Allow(flags.Keys(labelsKey, topicsKey)); err != nil {
		return nil, err
	}
	if err := flags.ReadSection(entry, flagset.FileEntry); err != nil {
		return nil, err
	}
	if err := checkScaling(flags, rule.Scaling); err != nil {
		return nil, err
	}
	if err := checkTeam(entry, rule.Team, owners); err != nil {
		return nil, err
	}
	if rule.Team.Labels, err = readLabels(entry.Get(labelsKey)); err != nil {
		return nil, err
	}
	if err := rule.readTopics(entry); err != nil {
		return nil, err
	}
	if len(rule.match) == 0 {
		return nil, fmt.Errorf("%s: say which groups this is for, as in `match: billing-*`", entry.Place)
	}
	if reflect.ValueOf(rule.GroupSettings).IsZero() {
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
