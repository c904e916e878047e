package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/pattern"
)

const (
	lagDescription = "Show how late Kafka consumer groups or RabbitMQ queues are now: status, lag, backlog and time lag, worst first. " +
		"It is quick, so begin here to find which groups are behind. Groups that are named come with their partitions and who holds " +
		"each. One look seldom tells why: for that, use explain. A null or the status unknown is not health: read reason and problems."
	explainDescription = "Say why a consumer group or queue is behind: the cause, its evidence, what to do, and whether more consumers " +
		"would help. With at, it judges a past moment. Name the groups if you know them; they then come with their partitions. " +
		"It may watch for up to 45 seconds. A finding whose certainty is suspected is not proved. " +
		"A null or the status unknown is not health: read reason and problems. It never shows a record."

	mostNamed = 100
)

type lagArguments struct {
	Groups []string `json:"groups,omitempty" jsonschema:"exact names of groups or queues; all by default"`
	Match  string   `json:"match,omitempty" jsonschema:"or a glob or regular expression for whole names, such as billing-*"`
}

type explainArguments struct {
	lagArguments
	At string `json:"at,omitempty" jsonschema:"a past moment: an age such as 2h, or RFC 3339, or 03:10 UTC; now by default"`
}

// lagFields are those of a group that say how late it is, and how far that is known.
var lagFields = []string{
	"cluster", "group", "vhost", "owner", "kind", "members", "queue", "status", "reason", "causes", "lag", "backlog", "time_lag_seconds",
	"time_lag_at_least_seconds", "objective_seconds", "objective_topic", "unmeasured_partitions", "warming_up", "undecided", "notes",
	"problems", "partitions", "shared_cause", "tenants", "alerts", "silence",
}

func (a lagArguments) choice() (c Choice, err error) {
	switch {
	case len(a.Groups) > 0 && a.Match != "":
		return c, errors.New("groups and match each choose the groups: drop one")
	case len(a.Groups) > mostNamed:
		return c, fmt.Errorf("groups: name at most %d, or use match", mostNamed)
	case slices.Contains(a.Groups, ""):
		return c, errors.New("groups: a name is empty: for all groups, leave groups out")
	case a.Match != "":
		if c.Match, err = pattern.Parse(a.Match); err != nil {
			return c, fmt.Errorf("match: %w", err)
		}
	}
	c.Named = a.Groups
	return c, nil
}

func (s *server) lag(ctx context.Context, a lagArguments) (string, error) {
	choice, err := a.choice()
	if err != nil {
		return "", err
	}
	look, err := s.source.Lag(ctx, choice)
	if err != nil {
		return "", err
	}
	type cause struct {
		Cause     report.Cause     `json:"cause"`
		Certainty report.Certainty `json:"certainty"`
	}
	type row struct {
		report.Group
		Causes []cause `json:"causes,omitempty"`
	}
	var rows []row
	for _, g := range shown(look.Report, choice) {
		r := row{Group: g}
		for _, f := range g.Findings {
			r.Causes = append(r.Causes, cause{f.Cause, f.Certainty})
		}
		rows = append(rows, r)
	}
	return answerOn(look, choice, rows, lagFields...)
}

func (s *server) explain(ctx context.Context, a explainArguments) (string, error) {
	choice, err := a.choice()
	if err != nil {
		return "", err
	}
	look, err := s.source.Explain(ctx, choice, a.At)
	if err != nil {
		return "", err
	}
	return answerOn(look, choice, shown(look.Report, choice))
}

// shown gives partitions only to groups that were named, and puts first those that a cut must not lose.
func shown(r *report.Report, choice Choice) []report.Group {
	groups := slices.Clone(r.Groups)
	for i := range groups {
		g := &groups[i]
		if len(choice.Named) == 0 {
			g.Partitions = nil
		}
		wait := func(p report.Partition) float64 {
			if slices.Contains(p.Notes, report.Unsubscribed) {
				return -1
			} else if slices.Contains(p.Notes, report.Unmeasured) {
				return math.Inf(1)
			}
			return p.TimeLagSeconds.Or(0)
		}
		g.Partitions = slices.Clone(g.Partitions)
		slices.SortStableFunc(g.Partitions, func(a, b report.Partition) int {
			return cmp.Or(cmp.Compare(wait(b), wait(a)), cmp.Compare(b.Backlog.Or(0), a.Backlog.Or(0)))
		})
	}
	return groups
}

// groupsHead counts every group, so that what was cut is still accounted for.
type groupsHead struct {
	ObservedAt time.Time             `json:"observed_at"`
	Partial    bool                  `json:"partial"`
	Total      int                   `json:"groups_total"`
	InTrouble  int                   `json:"groups_in_trouble"`
	ByStatus   map[report.Status]int `json:"groups_by_status"`
	LeftOut    int                   `json:"groups_left_out"`
	Notes      []string              `json:"notes,omitempty"`
	Problems   []report.Problem      `json:"problems,omitempty"`
	Shared     []report.SharedCause  `json:"shared_causes,omitempty"`
}

func answerOn[T any](look Look, choice Choice, entries []T, fields ...string) (string, error) {
	r := look.Report
	switch {
	case len(r.Groups) > 0:
	case len(r.Problems) > 0:
		var sentences []string
		for _, p := range r.Problems {
			sentences = append(sentences, p.Message+".", p.Fix)
		}
		return "", errors.New(strings.Join(sentences, " "))
	case choice.Match != nil:
		return "", fmt.Errorf("match: no group matches %q: a pattern must match a whole name, as shop-* does", choice.Match)
	}
	kept, err := fitFirst(entries, fields...)
	if err != nil {
		return "", err
	}
	head := groupsHead{
		ObservedAt: r.ObservedAt, Partial: r.Partial, Total: len(entries), ByStatus: map[report.Status]int{},
		LeftOut: len(entries) - len(kept), Notes: look.Notes, Problems: r.Problems,
	}
	for i := range r.Groups {
		head.ByStatus[r.Groups[i].Status]++
		if r.Groups[i].InTrouble() {
			head.InTrouble++
		}
	}
	const mostShared = 3 // The head has little room. They are widest first, and each group names its own.
	for _, s := range r.Sharings() {
		if len(head.Shared) < mostShared {
			head.Shared = append(head.Shared, *s.SharedCause)
		}
	}
	if head.LeftOut > 0 {
		cut := fmt.Sprintf("Only the worst %d of %d groups fit. For others, ask again with groups or match.", len(kept), len(entries))
		head.Notes = append([]string{cut}, head.Notes...)
	}
	return join(head, "groups", kept)
}
