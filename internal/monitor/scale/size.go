package scale

import (
	"math"
	"sort"
)

// capacityFor is the capacity that a load calls for. The headroom serves to catch up,
// so the two needs are not added.
func (p Policy) capacityFor(l Load) float64 {
	return max(l.Input/p.Utilization, l.Input+l.Backlog/p.CatchUp)
}

// relaxed gives up a share of the headroom, and allows longer to catch up.
func (p Policy) relaxed(share float64) Policy {
	p.Utilization += share * (1 - p.Utilization)
	p.CatchUp *= 1 + share
	return p
}

// needs are three sizes for one demand. The gaps between them let the advice settle.
type needs struct {
	chosen int
	// tolerable leaves half of the headroom, and bare none.
	tolerable, bare int
}

func (k *capacityModel) needs(p Policy, d Demand) needs {
	n := needs{k.need(p, d), k.need(p.relaxed(tolerableShare), d), k.need(p.relaxed(1), d)}
	// Useful sizes lie far apart near the partition limit. A near miss is not worth such a leap.
	if float64(n.chosen) > clearChange*float64(n.tolerable) && p.busiest(d, n.tolerable) <= nearMiss*k.capacity {
		n.chosen = n.tolerable
	}
	return n
}

func (p Policy) replicasFor(consumers int) int { return ceilDiv(consumers, p.ConsumersPerReplica) }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// busiest is the pace that the busiest of some replicas' consumers must keep.
// Partitions are not split, so it falls in steps.
func (p Policy) busiest(d Demand, replicas int) float64 {
	consumers, total := replicas*p.ConsumersPerReplica, p.capacityFor(d.Total)
	if d.Partitions == 0 {
		return total / float64(consumers)
	}
	hottest := min(total, max(p.capacityFor(d.Hottest), total/float64(d.Partitions)))
	others := (total - hottest) / float64(max(1, d.Partitions-1))
	return hottest + others*float64(ceilDiv(d.Partitions, consumers)-1)
}

// need is the fewest replicas that meet the demand or, if none do, beyond which
// nobody is relieved by much.
func (k *capacityModel) need(p Policy, d Demand) int {
	most, bearable := mostReplicas, k.capacity
	if d.Partitions > 0 {
		most = p.replicasFor(d.Partitions)
		if least := p.busiest(d, most); least > bearable {
			bearable = worthwhileRelief * least
		}
	}
	if o := k.outgrown; o.consumers > 0 && d.Total.Input/k.capacity >= p.Utilization*o.load {
		// Whatever the arithmetic says, that size was too small for about this input.
		if tooFew := p.replicasFor(o.consumers); tooFew < most {
			bearable = min(bearable, math.Nextafter(p.busiest(d, tooFew), 0))
		}
	}
	return 1 + sort.Search(most-1, func(i int) bool { return p.busiest(d, i+1) <= bearable })
}
