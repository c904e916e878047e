package join

import "github.com/headway/headway/internal/monitor/report"

// mostOfTheRise is the share of the rise in a group's input that one of its topics must bring.
const mostOfTheRise = 0.75

// joinSpikes needs no contrast: the rise is measured, and a reader that has room for it does not speak against it.
func (r *round) joinSpikes() {
	r.byPlace(report.SharedSpike, (*group).spikingTopic, func(topic string, members []*group) {
		r.add(spike(topic, members), members)
	})
}

// spikingTopic is the one whose input rose, which need not be the only one on which the group is behind.
func (g *group) spikingTopic() string {
	if !g.has(report.TrafficSpike) || !g.only(explained[report.SharedSpike]) {
		return ""
	}
	if topic := g.onePlace(func(p *report.Partition) string { return p.Topic }); topic != "" {
		return topic
	}
	if g.calm == nil {
		return ""
	}
	rises, total := map[string]float64{}, 0.0
	for i := range g.Partitions {
		rises[g.Partitions[i].Topic] += g.Partitions[i].InPerSecond.Or(0)
	}
	for i := range g.calm {
		rises[g.calm[i].Topic] -= g.calm[i].InPerSecond.Or(0)
	}
	for _, rise := range rises {
		total += max(rise, 0)
	}
	for topic, rise := range rises {
		if rise > mostOfTheRise*total {
			return topic
		}
	}
	return ""
}
