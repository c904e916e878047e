package assess

import (
	"maps"
	"math"
	"slices"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// adviseQuota is for a group whose input outruns it. Slowing producers frees nothing that is stuck.
func (g *group) adviseQuota() {
	if g.out.Status != report.FallingBehind && g.out.Status != report.Behind {
		return
	}
	var worst *partition
	for _, p := range moving(g.busyOwners()) {
		if worst == nil || p.waiting > worst.waiting {
			worst = p
		}
	}
	if worst == nil {
		return
	}
	// Producers can only be slowed as a whole, so the member that is worst off decides.
	sustainable := quotaShare
	for _, o := range g.busyOwners() {
		from := max(o.onset, g.now-g.window)
		own := inflowOf(lists.Filter(o.partitions, func(p *partition) bool { return p.topic == worst.topic }), from).Rate()
		if out := outflowOf(o.partitions, from).Rate(); own > 0 && out > 0 {
			others := inflowOf(o.partitions, from).Rate() - own
			sustainable = min(sustainable, (quotaShare*out-others)/own)
		}
	}
	var total float64
	byLeader := map[int32]float64{}
	for _, p := range g.partitions {
		if p.topic == worst.topic {
			rate := sustainable * inflowOf([]*partition{p}, max(worst.owner.onset, g.now-g.window)).Rate()
			total += rate
			byLeader[p.log.Leader] += rate
		}
	}
	if total <= 0 { // The other topics alone are too much.
		return
	}
	g.out.Quota = &report.Quota{Topic: worst.out.Topic, RecordsPerSecond: rounded(total)}
	if size := worst.topic.size.recent(); size > 0 {
		g.out.Quota.BytesPerSecond = maybe.Of(int64(math.Ceil(total * size)))
		g.out.Quota.ProducerByteRate = maybe.Of(int64(math.Ceil(slices.Max(slices.Collect(maps.Values(byLeader))) * size)))
	}
}
