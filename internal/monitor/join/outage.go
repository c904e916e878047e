package join

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

const nobody = -1

// brokers is who leads each partition, and who has failed.
type brokers struct {
	// leads are by topic, as a Report names it, and by partition.
	leads   map[string][]lead
	outages map[int32]*outage
	// answering are those that gave some partition's offsets in this round.
	answering map[int32]bool
}

// lead is what is known of one partition's leaders.
type lead struct {
	// last is the latest that it had. former is the one before, while that may matter.
	last, former int32
	movedAt      time.Time
	// dark says that it has no leader, or one that does not answer.
	dark bool
}

// outage is a broker's failure, with the number of its partitions in each state.
type outage struct {
	since                      time.Time
	unreachable, offline, lost int
	// problems are those of not reaching it, which the groups that it coordinates have too.
	problems []report.Problem
}

func (b *brokers) learn(snap *snapshot.Snapshot, now time.Time) {
	before, earlier := b.leads, b.outages
	b.leads, b.outages, b.answering = make(map[string][]lead, len(before)), map[int32]*outage{}, map[int32]bool{}
	// A topic may be missing only because the groups that read it are out of sight.
	if len(snap.Problems) > 0 || slices.ContainsFunc(snap.Groups, func(g snapshot.Group) bool { return g.Problem != nil }) {
		maps.Copy(b.leads, before)
	}
	outageOf := func(broker int32) *outage {
		if b.outages[broker] == nil {
			b.outages[broker] = &outage{since: cmp.Or(earlier[broker], &outage{since: now}).since}
		}
		return b.outages[broker]
	}
	for raw, topic := range snap.Topics {
		name := names.Escape(raw)
		leads := before[name]
		for len(leads) < len(topic.Logs) {
			leads = append(leads, lead{last: nobody, former: nobody})
		}
		b.leads[name] = leads
		for i := range topic.Logs {
			l, log := &leads[i], &topic.Logs[i]
			if log.Leader >= 0 && log.Leader != l.last {
				l.last, l.former, l.movedAt = log.Leader, l.last, now
			}
			if earlier[l.former] == nil && now.Sub(l.movedAt) > together {
				l.former = nobody
			}
			if l.former != nobody {
				outageOf(l.former).lost++
			}
			switch l.dark = false; {
			case log.Problem == nil:
				b.answering[log.Leader] = true
			case log.Problem.Kind == report.NoLeader && l.last != nobody:
				l.dark = true
				outageOf(l.last).offline++
			case log.Problem.Kind == report.Unreachable && log.Leader >= 0:
				l.dark = true
				o := outageOf(l.last)
				if o.unreachable++; !slices.Contains(o.problems, *log.Problem) {
					o.problems = append(o.problems, *log.Problem)
				}
			}
		}
	}
	// Leaders move on a sound broker too. One that answers has failed only where a partition is left without, as by a disk.
	maps.DeleteFunc(b.outages, func(broker int32, o *outage) bool { return b.answering[broker] && o.offline == 0 })
}

func (b *brokers) leadOf(p *report.Partition) lead {
	if leads := b.leads[p.Topic]; int(p.Partition) < len(leads) {
		return leads[p.Partition]
	}
	return lead{last: nobody, former: nobody}
}

func (b *brokers) leaderOf(p *report.Partition) string {
	if last := b.leadOf(p).last; last != nobody {
		return brokerName(last)
	}
	return ""
}

func (b *brokers) failed(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(b.outages)), func(broker int32) bool { return brokerName(broker) == name })
}

func brokerName(broker int32) string { return strconv.Itoa(int(broker)) }

func (r *round) joinOutages() {
	for _, broker := range slices.Sorted(maps.Keys(r.brokers.outages)) {
		others := len(r.brokers.answering)
		if r.brokers.answering[broker] {
			others--
		}
		if others > 0 { // Otherwise it is the cluster that is down, or the way to it.
			members := r.free(func(g *group) bool { return r.hitBy(broker, g) })
			r.add(failedBroker(brokerName(broker), r.brokers.outages[broker], others, members), members)
		}
	}
}

// hitBy reports whether a broker's failure is all that is wrong with a group.
func (r *round) hitBy(broker int32, g *group) bool {
	o, stays := r.brokers.outages[broker], g.joined == idOf(report.SharedBroker, brokerName(broker))
	dark := func(p *report.Partition) bool { l := r.brokers.leadOf(p); return l.dark && l.last == broker }
	lost := func(p *report.Partition) bool { return dark(p) || r.brokers.leadOf(p).former == broker }
	reads := func(test func(*report.Partition) bool) bool {
		for i := range g.read {
			if subscribed(&g.read[i]) && test(&g.read[i]) {
				return true
			}
		}
		return false
	}
	cutOff := reads(dark) || slices.ContainsFunc(g.Problems, func(p report.Problem) bool { return slices.Contains(o.problems, p) })
	switch {
	case slices.ContainsFunc(g.Notes, func(n report.Note) bool { return n.Code == report.Abandoned }):
		return false
	case len(g.causes) == 0:
		return cutOff || (stays && g.Status != report.OK && g.Backlog.Or(0) > 0)
	case !g.only(explained[report.SharedBroker]), (!stays || !g.ailed) && g.onset.Sub(o.since).Abs() > together:
		return false
	case !g.inSight():
		return cutOff
	case g.has(report.GroupStalled): // A member that waits for one broker, or for its coordinator, often does nothing else.
		return stays || reads(lost)
	default:
		return len(g.troubled) > 0 && !slices.ContainsFunc(g.troubled, func(p *report.Partition) bool { return !lost(p) })
	}
}
