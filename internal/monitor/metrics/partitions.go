package metrics

import (
	"iter"
	"slices"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
)

// A topic is the partitions that one group has on it.
type topic []report.Partition

// Each of these is a series for every partition of every group, so they are few.
var partitionFamilies = []family[*report.Partition]{
	{"headway_partition_lag", "The end offset minus the committed one, never below 0.",
		func(s series, p *report.Partition) { s.knownCount(p.Lag) }},
	{"headway_partition_backlog", "Offsets of the partition that are still there to process.",
		func(s series, p *report.Partition) { s.knownCount(p.Backlog) }},
	{"headway_partition_time_lag_seconds", "How long the oldest record of the partition's backlog has waited.",
		func(s series, p *report.Partition) { s.knownNumber(p.TimeLagSeconds) }},
}

var tenantFamilies = []family[*report.Partition]{
	{"headway_partition_others_backlog", "Everyone else's backlog on the partition, while tenants are left behind there.",
		func(s series, p *report.Partition) { s.knownCount(p.Tenants.OrUnknown().Others.Backlog) }},
	{"headway_partition_others_time_lag_seconds", "Everyone else's time lag on the partition, while tenants are left behind there.",
		func(s series, p *report.Partition) { s.knownNumber(p.Tenants.OrUnknown().Others.TimeLagSeconds) }},
}

func (all subscriptions) partitions(s series, visit func(series, *report.Partition)) {
	all.topics(s, func(s series, one *subscription) {
		for i := range one.topic {
			visit(s.withNumber("partition", one.topic[i].Partition), &one.topic[i])
		}
	})
}

// withTenants are those with tenants left behind, which are few.
func (all subscriptions) withTenants() subscriptions {
	return lists.Filter(all, func(one subscription) bool { return one.hasTenants })
}

func topicsOf(g *report.Group) iter.Seq[topic] {
	return func(yield func(topic) bool) {
		for rest := g.Partitions; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Topic == rest[0].Topic {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

func measured(p *report.Partition) bool { return !slices.Contains(p.Notes, report.Unmeasured) }
