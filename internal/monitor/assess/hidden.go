package assess

import (
	"cmp"
	"slices"

	"github.com/headway/headway/internal/monitor/report"
)

// rememberBacklogs keeps the figures of the partitions that are behind, in case they go out of sight.
func (g *group) rememberBacklogs() {
	for _, p := range g.partitions {
		if p.waiting == 0 || (!p.frozen && !p.owner.busy()) {
			p.lastSeen = nil
			continue
		}
		if p.lastSeen == nil {
			p.lastSeen = new(lastBacklog)
		}
		*p.lastSeen = lastBacklog{g.now, report.LastSeen{Partition: *p.out, Stuck: p.stuck()}}
	}
}

// lastBacklog is a partition that was behind, and when we last saw it.
type lastBacklog struct {
	at float64
	report.LastSeen
}

// hiddenBacklogs returns the partitions that were behind when last seen, before now.
func (ts tracks) hiddenBacklogs(now float64) (hidden []report.LastSeen) {
	for t := range ts.all() {
		if t.lastSeen != nil && t.lastSeen.at < now && !t.unsubscribed {
			hidden = append(hidden, t.lastSeen.LastSeen)
		}
	}
	slices.SortFunc(hidden, func(a, b report.LastSeen) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition.Partition, b.Partition.Partition))
	})
	return hidden
}
