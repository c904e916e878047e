package plan

import (
	"fmt"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// Current is the group as it stands.
type Current struct {
	Partitions  int                `json:"partitions"`
	Members     int                `json:"members"`
	CarriesPeak maybe.Option[bool] `json:"carries_peak"`
	Reason      string             `json:"reason"`
}

// surelyCarried is how busy a worker may be for the errors of measuring not to matter.
const surelyCarried = 0.9

func (in *Inputs) judge() *Current {
	g := in.live.Group
	c := &Current{Partitions: len(g.Subscribed()), Members: g.Members.Or(0)}
	var why string
	c.CarriesPeak, why = in.carries(c.Members)
	if in.demandHidden && c.CarriesPeak.Or(false) {
		c.CarriesPeak, why = maybe.Option[bool]{}, "gates hide some of the demand, and without that part "+why
	}
	verdict := "Cannot tell whether the group as it stands would carry"
	if carries, known := c.CarriesPeak.Get(); carries {
		verdict = "The group as it stands would carry"
	} else if known {
		verdict = "The group as it stands would not carry"
	}
	c.Reason = fmt.Sprintf("%s %s: %s.", verdict, human.Rate(in.PerSecond*in.Peak), why)
	return c
}

func (in *Inputs) carries(members int) (carries maybe.Option[bool], why string) {
	g, peak := in.live.Group, in.PerSecond*in.Peak
	busy := peak * in.HandlerTime.Seconds()
	member, partition, unowned := in.busiestShares(members)
	switch {
	case g.Status == report.Stalled:
		return maybe.Some(false), "it is stalled now"
	case members == 0 || unowned:
		return carries, "some partitions have no member now"
	case g.Status == report.FallingBehind && peak >= g.InPerSecond.Or(0):
		return maybe.Some(false), "it falls behind already"
	case in.HottestKey*busy >= 1 && g.Kind != report.Share:
		return maybe.Some(false), "its hottest key would get more than one worker can do"
	}

	w := g.Workload
	byMember, byPartition := member*busy, partition*busy
	if in.handlerInferred {
		byMember, byPartition = member*peak*w.SecondsByMember.Or(0), partition*peak*w.SecondsByPartition.Or(0)
	}
	switch w.Workers {
	case report.WorkerPerMember:
		return verdictOn(byMember, byMember), "its busiest member would be " + busyAs(byMember)
	case report.WorkerPerPartition:
		return verdictOn(byPartition, byPartition), "the worker of its busiest partition would be " + busyAs(byPartition)
	case report.WorkerPerKey:
		return in.runtimeCarries(byMember, in.HottestKey*busy, member*peak*in.CPUTime.Seconds())
	default:
		return verdictOn(min(byMember, byPartition), max(byMember, byPartition)), fmt.Sprintf(
			"its busiest worker would be %s if each member has one, and %s if each partition has", busyAs(byMember), busyAs(byPartition))
	}
}

// runtimeCarries judges members that raise their limit on calls as needed, up to a most that vitals show only once it is reached.
func (in *Inputs) runtimeCarries(calls, hot, cores float64) (carries maybe.Option[bool], why string) {
	w := in.live.Group.Workload
	why = fmt.Sprintf("its busiest member would need %s calls at once", human.Number(calls))
	allowed, final := w.Calls, w.CallsAtMost
	if in.CallsGiven && !final {
		allowed, final = in.CallsPerReplica, true
	}
	busy := calls / float64(max(allowed, 1))
	switch {
	case !final && busy > surelyCarried:
		return carries, fmt.Sprintf("%s, and allows %s so far; give its limit as --max-concurrency", why, whole(allowed))
	case busy <= surelyCarried && cores > surelyCarried*in.Cores:
		return carries, fmt.Sprintf("its busiest member would need %.2f cores; see --cores and --cpu-time", cores)
	case hot > busy:
		return verdictOn(hot, hot), "the worker of its hottest key would be " + busyAs(hot)
	default:
		return verdictOn(busy, busy), fmt.Sprintf("%s, and allows %s", why, whole(allowed))
	}
}

// verdictOn takes the least and the most that the busiest worker may be busy.
func verdictOn(least, most float64) (carries maybe.Option[bool]) {
	if least >= 1 || most <= surelyCarried {
		return maybe.Some(least < 1)
	}
	return carries
}

func busyAs(share float64) string { return fmt.Sprintf("%.0f%% busy", 100*share) }

// busiestShares returns the greatest part of the input that one member gets, and that one partition does.
func (in *Inputs) busiestShares(members int) (member, partition float64, unowned bool) {
	if in.live.Group.Kind == report.Share { // Its members share every partition.
		even := 1 / float64(max(members, 1))
		return even, even, false
	}
	shares, byMember := in.live.shares(), map[string]float64{}
	for _, p := range in.live.Group.Subscribed() {
		if p.Owner == nil {
			return 0, 0, true
		}
		byMember[p.Owner.ID] += shares[p.Ref()]
		member, partition = max(member, byMember[p.Owner.ID]), max(partition, shares[p.Ref()])
	}
	return member, partition, false
}
