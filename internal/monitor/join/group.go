package join

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// explained are the findings that each kind of shared cause can bring about. A group with any other has a reason of its own.
var explained = map[report.SharedKind][]report.Cause{
	report.SharedBroker: {report.GroupStalled, report.StuckMember, report.StuckPartition, report.SlowMember, report.Slowdown},
	report.SharedHost:   {report.GroupStalled, report.StuckMember, report.SlowMember, report.Slowdown, report.NoConsumers},
	report.SharedSpike:  {report.TrafficSpike, report.PartitionLimit, report.ScalingIneffective},
}

// group is one group in the latest round, and what is remembered of it.
type group struct {
	*report.Group
	// joined is its shared cause of the round before.
	joined string
	// causes are those of its findings that need explaining, as of the last round that had it in sight.
	causes []report.Cause
	// ailed says that it had some in the round before too.
	ailed bool
	// troubled are the partitions that those findings are about.
	troubled []*report.Partition
	// onset is when they began. It is zero if there are none, or if that is not known.
	onset time.Time
	// read, held and calm are its partitions when it was last in sight, last had members on them, and was last ok.
	read, held, calm []report.Partition
}

func (g *group) learn(seen *report.Group, now time.Time) {
	if g.Group != nil {
		g.joined = g.SharedCause
	}
	g.Group, g.troubled, g.ailed = seen, nil, len(g.causes) > 0
	if !g.inSight() {
		return
	}
	g.read, g.causes = g.Partitions, nil
	if slices.ContainsFunc(g.Partitions, func(p report.Partition) bool { return p.Owner != nil }) {
		g.held = g.Partitions
	}
	for i := range g.Findings {
		f := &g.Findings[i]
		if f.Cause == report.PartitionOffline || (f.Cause.Traits().Consequence && f.Cause != report.DataExpired) {
			continue
		}
		switch {
		case len(g.causes) > 0:
		case f.Since != nil:
			g.onset = *f.Since
		case g.calm != nil && !g.ailed:
			g.onset = now
		}
		g.causes = append(g.causes, f.Cause)
		g.addTroubled(f)
	}
	if len(g.causes) == 0 {
		g.onset = time.Time{}
		if g.Status == report.OK {
			g.calm = g.Partitions
		}
	}
}

func (g *group) addTroubled(f *report.Finding) {
	named := make(map[report.PartitionRef]bool, len(f.Partitions))
	for _, ref := range f.Partitions {
		named[ref] = true
	}
	for i := range g.Partitions {
		if p := &g.Partitions[i]; named[p.Ref()] || (len(named) == 0 && p.Backlog.Or(0) > 0 && subscribed(p)) {
			g.troubled = append(g.troubled, p)
		}
	}
}

func subscribed(p *report.Partition) bool { return !slices.Contains(p.Notes, report.Unsubscribed) }

func (g *group) inSight() bool { return g.Members.Known() }

func (g *group) has(cause report.Cause) bool { return slices.Contains(g.causes, cause) }

// only reports whether the group has no cause but these.
func (g *group) only(causes []report.Cause) bool {
	return !slices.ContainsFunc(g.causes, func(c report.Cause) bool { return !slices.Contains(causes, c) })
}

// onePlace is where all of the troubled partitions lie. It is empty if they lie apart.
func (g *group) onePlace(placeOf func(*report.Partition) string) (place string) {
	for i, p := range g.troubled {
		if i == 0 {
			place = placeOf(p)
		} else if placeOf(p) != place {
			return ""
		}
	}
	return place
}
