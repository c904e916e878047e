package join

import (
	"strings"

	"github.com/headway/headway/internal/monitor/report"
)

const (
	// fewestRecords must have come to a partition since the onset, or its having no backlog shows nothing.
	fewestRecords = 3
	// fewestPartitions must be behind on a broker that answers. One or two may each hold a record that no group gets past.
	fewestPartitions = 3
)

// contrast counts the partitions that have kept up with their input since the members' trouble began, at a place and elsewhere.
func (r *round) contrast(members []*group, place string, placeOf func(*report.Partition) string) (there, elsewhere int) {
	_, last := onsets(members)
	age := r.now.Sub(last).Seconds()
	behind := map[*report.Partition]bool{}
	for _, g := range r.all {
		for _, p := range g.troubled {
			behind[p] = true
		}
		for i := range g.Partitions {
			p := &g.Partitions[i]
			// One that has waited for much of that time may only not have been found out yet.
			wait, dated := p.TimeLagSeconds.Get()
			if !dated || wait > age/2 || behind[p] || p.InPerSecond.Or(0)*age < fewestRecords || p.OutPerSecond.Or(0) <= 0 {
				continue
			}
			switch placeOf(p) {
			case "":
			case place:
				there++
			default:
				elsewhere++
			}
		}
	}
	return there, elsewhere
}

// standOut reports whether the members are most of the groups whose trouble began at that time, and has no other shared cause.
// When groups fall behind all over, some place has only such groups by chance.
func (r *round) standOut(members []*group) bool {
	first, last := onsets(members)
	atThatTime := r.free(func(g *group) bool {
		return len(g.causes) > 0 && !g.onset.Before(first.Add(-together)) && !g.onset.After(last.Add(together))
	})
	return 2*len(members) > len(atThatTime)
}

// hostOf leaves out the slash that Kafka puts before an address.
func hostOf(p *report.Partition) string {
	if p.Owner == nil {
		return ""
	}
	return strings.TrimPrefix(p.Owner.Host, "/")
}

// lastHost is where the members were that held a group's partitions, if that was one host.
func (g *group) lastHost() (host string) {
	for i := range g.held {
		switch own := hostOf(&g.held[i]); {
		case host == "":
			host = own
		case own != "" && own != host:
			return ""
		}
	}
	return host
}

func (r *round) joinHosts() {
	placeOf := func(g *group) string {
		switch {
		case !g.only(explained[report.SharedHost]):
			return ""
		case g.Members.Or(0) == 0:
			return g.lastHost()
		default:
			return g.onePlace(hostOf)
		}
	}
	r.byPlace(report.SharedHost, placeOf, func(host string, members []*group) {
		if there, elsewhere := r.contrast(members, host, hostOf); there == 0 && elsewhere > 0 && r.standOut(members) {
			r.add(sickHost(host, elsewhere, members), members)
		}
	})
}

func (r *round) joinSlowBrokers() {
	placeOf := func(g *group) string {
		if !g.only(explained[report.SharedBroker]) {
			return ""
		}
		return g.onePlace(r.brokers.leaderOf)
	}
	r.byPlace(report.SharedBroker, placeOf, func(broker string, members []*group) {
		behind := map[report.PartitionRef]bool{}
		for _, g := range members {
			for _, p := range g.troubled {
				behind[p.Ref()] = true
			}
		}
		there, elsewhere := r.contrast(members, broker, r.brokers.leaderOf)
		if there == 0 && elsewhere > 0 && len(behind) >= fewestPartitions && r.standOut(members) {
			r.add(slowBroker(broker, len(behind), elsewhere, members), members)
		}
	})
}
