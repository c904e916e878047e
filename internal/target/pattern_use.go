package target

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/pattern"
)

// patternRole is what a pattern does with the names that it matches.
type patternRole int

const (
	including patternRole = iota
	excluding
	// matchingRule is the match of an entry under groups.
	matchingRule
	// matchingTopic is the match of an entry under its topics.
	matchingTopic
)

// patternUse is what a pattern has matched, in all the clusters that it applies to.
type patternUse struct {
	role patternRole
	// label is the pattern with its origin.
	label    string
	examples []string
}

// patternUses is for a Target that has been observed.
func (t *Target) patternUses() (uses []*patternUse) {
	byLabel := map[string]*patternUse{}
	add := func(role patternRole, origin string, patterns pattern.List) {
		for _, p := range patterns {
			label := origin + " " + names.ShellQuote(p.String())
			if byLabel[label] == nil {
				byLabel[label] = &patternUse{role: role, label: label}
				uses = append(uses, byLabel[label])
			}
			byLabel[label].examples = append(byLabel[label].examples, p.Examples()...)
		}
	}
	for _, cluster := range t.Clusters {
		for _, filter := range cluster.filters.byNoun() {
			add(including, cluster.Origins.Of("include-"+filter.noun).Name, filter.Include)
			add(excluding, cluster.Origins.Of("exclude-"+filter.noun).Name, filter.Exclude)
		}
		for _, rule := range cluster.filters.rules {
			add(matchingRule, fmt.Sprintf("match (%s)", rule.place), rule.match)
			for _, topic := range rule.topics {
				add(matchingTopic, fmt.Sprintf("topics: match (%s)", topic.place), topic.match)
			}
		}
	}
	return uses
}

func (u *patternUse) String() string {
	if len(u.examples) == 0 && u.role == matchingRule {
		return u.label + " matches no group that is watched, so its settings apply to none."
	}
	if len(u.examples) == 0 && u.role == matchingTopic {
		return u.label + " matches no topic that its groups read, so its objective applies to none. A queue takes an entry under groups."
	}
	if len(u.examples) == 0 {
		return u.label + " matches nothing."
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(u.examples)))
	shown := names.Escape(strings.Join(sorted[:min(len(sorted), pattern.MostExamples-1)], ", "))
	if len(sorted) >= pattern.MostExamples {
		shown += " and more"
	}
	return u.label + " matches " + shown + "."
}

// sawEveryGroup reports whether a pattern that matched nothing had every chance to.
func (t *Target) sawEveryGroup() bool { return len(t.Named) == 0 && !t.partial }

// UnusedRules says, once the Target has been observed, which entries under groups match no group, or no topic.
func (t *Target) UnusedRules() (sentences []string) {
	if !t.sawEveryGroup() {
		return nil
	}
	for _, use := range t.patternUses() {
		if (use.role == matchingRule || use.role == matchingTopic) && len(use.examples) == 0 {
			sentences = append(sentences, use.String())
		}
	}
	return sentences
}

// UnusedExclusions says, once the Target has been observed, which patterns left nothing out. Unlike an inclusion that matches
// nothing, that is no failure: the groups meant may exist only now and then.
func (t *Target) UnusedExclusions() (sentences []string) {
	if len(t.Named) > 0 || t.Several() {
		return nil
	}
	for _, use := range t.patternUses() {
		if use.role == excluding && len(use.examples) == 0 {
			sentences = append(sentences, use.label+" leaves nothing out: a pattern must match a whole name.")
		}
	}
	return sentences
}

// WarnOfUnusedRules returns a function that is to be given each cluster's reports, from any goroutine. It logs the UnusedRules
// once, when every cluster has shown its groups.
func (t *Target) WarnOfUnusedRules(log *slog.Logger) func(cluster string, r *report.Report) {
	var mu sync.Mutex
	seen := map[string]bool{}
	return func(cluster string, r *report.Report) {
		mu.Lock()
		defer mu.Unlock()
		if seen[cluster] || (len(r.Groups) == 0 && len(r.Problems) > 0) {
			return
		}
		seen[cluster] = true
		if len(seen) == len(t.Clusters) {
			for _, sentence := range t.UnusedRules() {
				log.Warn(sentence)
			}
		}
	}
}
