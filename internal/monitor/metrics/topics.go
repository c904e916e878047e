package metrics

import (
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

var topicFamilies = []family[*subscription]{
	{"headway_topic_lag", "A group's lag on one topic.", func(s series, t *subscription) { s.knownCount(t.lag.sum) }},
	{"headway_topic_backlog", "A group's backlog on one topic.", func(s series, t *subscription) { s.knownCount(t.backlog.sum) }},
	{"headway_topic_time_lag_seconds", "A group's time lag on one topic.",
		func(s series, t *subscription) { s.knownNumber(t.timeLag()) }},
	{"headway_topic_objective_seconds", "What a group is held to on one topic, where any of its topics has its own objective.",
		func(s series, t *subscription) {
			if t.topic[0].ObjectiveSeconds > 0 {
				s.number(t.topic[0].ObjectiveSeconds)
			}
		}},
	{"headway_topic_in_per_second", "Offsets produced each second to the group's partitions of one topic.",
		func(s series, t *subscription) { s.knownNumber(t.in.ifWhole()) }},
	{"headway_topic_out_per_second", "Offsets that a group commits each second on one topic.",
		func(s series, t *subscription) { s.knownNumber(t.out.ifWhole()) }},
	{"headway_topic_unmeasured_partitions", "Partitions that the topic's figures leave out.",
		func(s series, t *subscription) { s.count(t.unmeasured) }},
}

// A subscription is a topic that counts towards a group's totals, with the sums of its partitions.
type subscription struct {
	group *report.Group
	topic topic

	lag, backlog total[int64]
	in, out      total[float64]
	oldest       maybe.Value[float64]
	unmeasured   int64
	// These say that it is so for any of the partitions.
	subscribed, undated, hasTenants bool
}

// subscriptions are found once for all families, because that reads every partition.
type subscriptions []subscription

func subscriptionsOf(groups []report.Group) (all subscriptions) {
	for i := range groups {
		for t := range topicsOf(&groups[i]) {
			one := subscription{group: &groups[i], topic: t}
			for j := range t {
				one.add(&t[j])
			}
			if one.subscribed {
				all = append(all, one)
			}
		}
	}
	return all
}

func (all subscriptions) topics(s series, visit func(series, *subscription)) {
	for i := range all {
		visit(s.ofGroup(all[i].group).with("topic", all[i].topic[0].Topic), &all[i])
	}
}

func (t *subscription) add(p *report.Partition) {
	expected := measured(p)
	t.lag.add(p.Lag, expected)
	t.backlog.add(p.Backlog, expected)
	t.in.add(p.InPerSecond, expected)
	t.out.add(p.OutPerSecond, expected)
	if lag, dated := p.TimeLagSeconds.Get(); dated {
		t.oldest = maybe.Of(max(lag, t.oldest.Or(0)))
	} else if p.Backlog.Or(0) > 0 {
		t.undated = true
	}
	if !expected {
		t.unmeasured++
	}
	t.subscribed = t.subscribed || !slices.Contains(p.Notes, report.Unsubscribed)
	t.hasTenants = t.hasTenants || p.Tenants != nil
}

// timeLag is the worst partition's. It is never 0 beside a backlog that could not be dated.
func (t *subscription) timeLag() maybe.Value[float64] {
	if t.undated && t.oldest.Or(0) == 0 {
		return maybe.Value[float64]{}
	}
	return t.oldest
}

// total sums what is known. It is partial if that leaves out a partition that was measured.
type total[N int64 | float64] struct {
	sum     maybe.Value[N]
	partial bool
}

func (t *total[N]) add(figure maybe.Value[N], expected bool) {
	if n, known := figure.Get(); known {
		t.sum = maybe.Of(t.sum.Or(0) + n)
	} else if expected {
		t.partial = true
	}
}

func (t *total[N]) ifWhole() maybe.Value[N] {
	if t.partial {
		return maybe.Value[N]{}
	}
	return t.sum
}
