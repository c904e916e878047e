package metrics

import (
	"iter"
	"slices"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// A topic is the partitions that one group has on it.
type topic []report.Partition

var topicFamilies = []family[topic]{
	{"headway_topic_lag", "A group's lag on one topic.", func(s series, t topic) {
		sum, _ := total(t, func(p *report.Partition) maybe.Value[int64] { return p.Lag })
		s.knownCount(sum)
	}},
	{"headway_topic_backlog", "A group's backlog on one topic.", func(s series, t topic) {
		sum, _ := total(t, func(p *report.Partition) maybe.Value[int64] { return p.Backlog })
		s.knownCount(sum)
	}},
	{"headway_topic_time_lag_seconds", "A group's time lag on one topic.",
		func(s series, t topic) { s.knownNumber(t.timeLag()) }},
	{"headway_topic_objective_seconds", "What a group is held to on one topic, where any of its topics has its own objective.",
		func(s series, t topic) {
			if t[0].ObjectiveSeconds > 0 {
				s.number(t[0].ObjectiveSeconds)
			}
		}},
	{"headway_topic_in_per_second", "Offsets produced each second to the group's partitions of one topic.", func(s series, t topic) {
		s.knownNumber(t.rate(func(p *report.Partition) maybe.Value[float64] { return p.InPerSecond }))
	}},
	{"headway_topic_out_per_second", "Offsets that a group commits each second on one topic.", func(s series, t topic) {
		s.knownNumber(t.rate(func(p *report.Partition) maybe.Value[float64] { return p.OutPerSecond }))
	}},
	{"headway_topic_unmeasured_partitions", "Partitions that the topic's figures leave out.",
		func(s series, t topic) { s.count(t.unmeasured()) }},
}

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

// A subscription is a topic that counts towards a group's totals.
type subscription struct {
	group *report.Group
	topic topic
}

// subscriptions are found once for all families, because that reads every partition.
type subscriptions []subscription

func subscriptionsOf(groups []report.Group) (all subscriptions) {
	for i := range groups {
		for t := range topicsOf(&groups[i]) {
			if slices.ContainsFunc(t, subscribed) {
				all = append(all, subscription{&groups[i], t})
			}
		}
	}
	return all
}

func (all subscriptions) topics(s series, visit func(series, topic)) {
	for _, one := range all {
		visit(s.ofGroup(one.group).with("topic", one.topic[0].Topic), one.topic)
	}
}

func (all subscriptions) partitions(s series, visit func(series, *report.Partition)) {
	all.topics(s, func(s series, t topic) {
		for i := range t {
			visit(s.withNumber("partition", t[i].Partition), &t[i])
		}
	})
}

// withTenants are those with tenants left behind, which are few.
func (all subscriptions) withTenants() subscriptions {
	return lists.Filter(all, func(one subscription) bool {
		for i := range one.topic {
			if one.topic[i].Tenants != nil {
				return true
			}
		}
		return false
	})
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

func subscribed(p report.Partition) bool { return !slices.Contains(p.Notes, report.Unsubscribed) }

func measured(p *report.Partition) bool { return !slices.Contains(p.Notes, report.Unmeasured) }

// total sums what is known, and says whether that is all of the measured partitions.
func total[N int64 | float64](t topic, figure func(*report.Partition) maybe.Value[N]) (sum maybe.Value[N], whole bool) {
	whole = true
	for i := range t {
		if n, known := figure(&t[i]).Get(); known {
			sum = maybe.Of(sum.Or(0) + n)
		} else if measured(&t[i]) {
			whole = false
		}
	}
	return sum, whole
}

func (t topic) rate(figure func(*report.Partition) maybe.Value[float64]) maybe.Value[float64] {
	if sum, whole := total(t, figure); whole {
		return sum
	}
	return maybe.Value[float64]{}
}

// timeLag is the worst partition's. It is never 0 beside a backlog that could not be dated.
func (t topic) timeLag() (worst maybe.Value[float64]) {
	undated := false
	for i := range t {
		if lag, dated := t[i].TimeLagSeconds.Get(); dated {
			worst = maybe.Of(max(lag, worst.Or(0)))
		} else if t[i].Backlog.Or(0) > 0 {
			undated = true
		}
	}
	if undated && worst.Or(0) == 0 {
		return maybe.Value[float64]{}
	}
	return worst
}

func (t topic) unmeasured() (n int64) {
	for i := range t {
		if !measured(&t[i]) {
			n++
		}
	}
	return n
}
