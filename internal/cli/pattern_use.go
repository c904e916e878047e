package cli

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/headway/headway/internal/check"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
)

// patternUse is what a pattern has matched, in all the clusters that it applies to.
type patternUse struct {
	// key is match or a filter's flag, and label the pattern with its origin.
	key, label string
	examples   []string
}

// patternUses is for a source that has been observed.
func (s *source) patternUses() (uses []*patternUse) {
	byLabel := map[string]*patternUse{}
	add := func(key, where string, all patterns) {
		for _, p := range all {
			label := where + " " + names.ShellQuote(p.typed)
			if byLabel[label] == nil {
				byLabel[label] = &patternUse{key: key, label: label}
				uses = append(uses, byLabel[label])
			}
			byLabel[label].examples = append(byLabel[label].examples, p.examples()...)
		}
	}
	for _, cluster := range s.each() {
		addFilter := func(noun string, f filter) {
			if f.predicate() == nil { // Not every command has the flags.
				return
			}
			add("include-"+noun, origin(cluster.flags, "include-"+noun), f.include)
			add("exclude-"+noun, origin(cluster.flags, "exclude-"+noun), f.exclude)
		}
		addFilter("group", cluster.groups)
		addFilter("topic", cluster.topics)
		for _, rule := range cluster.rules {
			add("match", fmt.Sprintf("match (%s)", rule.place), rule.match)
		}
	}
	return uses
}

func (u *patternUse) String() string {
	if len(u.examples) == 0 && u.key == "match" {
		return u.label + " matches no group that is watched, so its settings apply to none."
	}
	if len(u.examples) == 0 {
		return u.label + " matches nothing."
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(u.examples)))
	shown := names.Escape(strings.Join(sorted[:min(len(sorted), mostExamples-1)], ", "))
	if len(sorted) >= mostExamples {
		shown += " and more"
	}
	return u.label + " matches " + shown + "."
}

// sawEveryGroup reports whether a pattern that matched nothing had every chance to.
func (s *source) sawEveryGroup() bool { return len(s.named) == 0 && s.chosen == len(s.listed) }

// idleRules names the entries under groups that are of no use.
func (s *source) idleRules() (idle []string) {
	if !s.sawEveryGroup() {
		return nil
	}
	for _, use := range s.patternUses() {
		if use.key == "match" && len(use.examples) == 0 {
			idle = append(idle, use.String())
		}
	}
	return idle
}

// idleRuleLog warns of idle rules once for each reading of the file, when every cluster has shown its groups.
type idleRuleLog struct {
	source *source
	log    *slog.Logger

	mu   sync.Mutex // Each cluster has its own rounds.
	seen map[string]bool
}

func (l *idleRuleLog) afterRound(cluster string, r *report.Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen[cluster] || (len(r.Groups) == 0 && len(r.Problems) > 0) {
		return
	}
	if l.seen[cluster] = true; len(l.seen) == len(l.source.each()) {
		for _, idle := range l.source.idleRules() {
			l.log.Warn(idle)
		}
	}
}

// checkedPatterns says what each pattern matches. One that includes nothing fails, as it does in lag.
func (s *source) checkedPatterns(ofClusters []check.Result) (results []check.Result) {
	seen := check.NewReport(ofClusters).Passed
	for _, use := range s.patternUses() {
		result := check.Result{Subject: check.Configuration, Status: check.OK, Message: use.String(), Needed: strings.HasPrefix(use.key, "include")}
		const wholeName = "A pattern must match a whole name, as 'shop-*' or 'shop-.*' does."
		switch {
		case len(use.examples) > 0:
		case !seen || (!result.Needed && !s.sawEveryGroup()):
			result.Status, result.Message = check.Unknown, use.label+" matches nothing so far, but not every group was seen."
		case result.Needed:
			result.Status, result.Fix = check.Failed, wholeName
		default:
			result.Status, result.Fix = check.Degraded, wholeName
		}
		results = append(results, result)
	}
	return results
}
