package assess

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// explain lists the findings: root causes, then harm done, then forecasts.
func (g *group) explain() {
	g.reader = g.findReader()
	g.learnScaling()
	g.partitionOffline()
	g.commitBeyondEnd()
	rewound := g.rewound()
	// A rewind is the root cause when it accounts for most of the backlog.
	mostlyReplay := 2*replayOf(rewound) >= backlogOf(g.partitions)
	if mostlyReplay {
		g.offsetRewind(rewound)
	}
	g.explainFailures()
	g.unassigned()
	overloaded := (g.trend.rising() || (!mostlyReplay && g.seemsOverloaded())) && !g.movedByHand()
	suffering := overloaded || g.out.Status == report.Stalled
	if suffering && !g.rebalanceLoop() {
		g.explainStall()
		if overloaded {
			g.explainOverload()
		}
		g.stuckPartitions(filter(g.partitions, func(p *partition) bool { return p.frozen && p.starved() && !p.explained }), report.Suspected)
	}
	if !mostlyReplay {
		g.offsetRewind(rewound)
	}
	if len(g.out.Findings) == 0 && g.out.Status == report.Unknown {
		g.suspectOverload()
	}
	g.suspectUnassigned()
	g.dataExpired()
	g.retentionRisk()
	g.diskRisk()
	g.objectiveRisk()
}

// seemsOverloaded reports whether members work flat out and are late, though no rise was measured.
func (g *group) seemsOverloaded() bool {
	if !g.warmedUp() || g.trend.falling() {
		return false
	}
	return (!g.trend.known && longestWait(g.owners) > 2*g.window) ||
		g.any(func(p *partition) bool { return p.owner.busy() && !p.stuck() && p.age > g.objective })
}

// movedByHand reports whether any commits since the group was last seen with members
// may be a reset's or a skip's, because no partition has moved twice.
func (g *group) movedByHand() bool {
	m := &g.history.membership
	return m.size == 0 && !g.any(func(p *partition) bool {
		return p.cadence.gaps.count > 0 && p.movedAt-p.cadence.gaps.latest() > m.populatedAt+1.5*g.history.lookGap
	})
}

// find adds a finding about some partitions, which come worst first, or about
// the whole group when there are none.
func (g *group) find(f report.Finding, partitions []*partition) {
	if f.Cause.Traits().CitesVitals {
		concerned := partitions
		if len(concerned) == 0 {
			concerned = g.partitions
		}
		g.testify(&f, concerned)
	}
	f.Partitions, f.Runbook = refsOf(partitions), report.Runbook(f.Cause)
	listed := map[*report.Member]bool{nil: true}
	for _, p := range partitions {
		if m := p.out.Owner; !listed[m] {
			f.Members, listed[m] = append(f.Members, *m), true
		}
	}
	g.out.Findings = append(g.out.Findings, f)
}

// scalingHelps is the root cause's answer, which forecasts and harm inherit.
func (g *group) scalingHelps() bool { return len(g.out.Findings) > 0 && g.out.Findings[0].ScalingHelps }

func oldestFirst(partitions []*partition) []*partition {
	return slices.SortedStableFunc(slices.Values(partitions), func(a, b *partition) int {
		return cmp.Or(cmp.Compare(b.age, a.age), cmp.Compare(b.waiting, a.waiting))
	})
}

func refsOf(partitions []*partition) []report.PartitionRef {
	refs := make([]report.PartitionRef, len(partitions))
	for i, p := range partitions {
		refs[i] = report.PartitionRef{Topic: p.out.Topic, Partition: p.out.Partition}
	}
	return refs
}

// mostNamed is how many partitions or members a sentence names.
const mostNamed = 3

func (p *partition) String() string { return listPartitions([]*partition{p}) }

func listPartitions(partitions []*partition) string { return listRefs(refsOf(partitions)) }

func listRefs(refs []report.PartitionRef) string {
	return list(refs, func(r report.PartitionRef) string { return fmt.Sprintf("%s/%d", r.Topic, r.Partition) })
}

// list writes "a", "a and b", or "a, b, c and 4 more".
func list[T any](items []T, name func(T) string) string {
	words := describe(items, name)
	if len(items) > mostNamed {
		words = append(words, human.Count(int64(len(items)-mostNamed))+" more")
	}
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}

// describe words the first few items.
func describe[T any](items []T, word func(T) string) []string {
	words := make([]string, min(len(items), mostNamed))
	for i := range words {
		words[i] = word(items[i])
	}
	return words
}

// String names a member as its operators would look for it.
func (o *owner) String() string {
	if o.member == nil {
		return "its consumer"
	}
	name := cmp.Or(o.member.InstanceID, o.member.ClientID, o.member.ID)
	if host := strings.TrimPrefix(o.member.Host, "/"); host != "" {
		return name + " on " + host
	}
	return name
}

// agree picks the words that agree with a number of things.
func agree(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func certainIf(seen bool) report.Certainty {
	if seen {
		return report.Seen
	}
	return report.Suspected
}
