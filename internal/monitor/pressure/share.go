package pressure

import (
	"math"
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

const (
	// steepest is the largest overload, as input over output, that is believed at
	// once. A larger one shows as its backlog ages.
	steepest = 30
	// usualCommitInterval, in seconds, is that of Kafka's clients. It stands in
	// until the group's own is known.
	usualCommitInterval = 5
)

// share is the part of a topic's backlog on one partition, or with one owner.
type share struct {
	owner        string
	partitions   int
	backlog, out float64
	age          maybe.Value[float64]
	// lastWait is that of the previous round, if it has stood still since or was beyond the limit.
	lastWait float64
	// meant says that the wait is by design.
	meant bool
}

func shareOf(g *report.Group, p report.Partition) (s share, measured bool) {
	s.owner = p.LastOwner
	p = withoutThoseLeftBehind(p)
	backlog, counted := p.Backlog.Get()
	if !counted {
		// Records with no commit have a time lag only once they count as waiting.
		backlog, counted = p.Uncommitted.Get()
		counted = counted && (backlog == 0 || p.TimeLagSeconds.Known())
	}
	s.out = p.OutPerSecond.Or(0)
	if slices.Contains(p.Notes, report.MaybeAborted) {
		return s, false
	}
	if backlog == 0 || slices.Contains(p.Notes, report.OnlyAborted) || (backlog == 1 && slices.Contains(p.Notes, report.MaybeMarker)) {
		return s, counted
	}
	s.backlog, s.age, s.meant = float64(backlog), p.TimeLagSeconds, p.MeantToWait
	s.lastWait = g.LastWaits[p.Ref()]
	// After a restart, wide commits give no output for minutes. A record that is late already needs none.
	limit, _ := limitOf(g, g.ObjectiveOf(&p))
	return s, counted && (p.OutPerSecond.Known() || (g.WarmingUp && s.age.Or(0) >= limit)) && (s.out > 0 || s.age.Known())
}

// withoutThoseLeftBehind gives a partition the backlog of everyone else, since a gate slows all tenants alike. Where the
// consumer does not tell it, that is what lies past the front, and it has waited for as long as it took to arrive.
func withoutThoseLeftBehind(p report.Partition) report.Partition {
	if p.Tenants == nil {
		return p
	}
	others := p.Tenants.Others
	backlog := others.Backlog.Or(max(0, p.End.Or(0)-p.Tenants.Front.Or(0)))
	if in := p.InPerSecond.Or(0); !others.TimeLagSeconds.Known() && in > 0 {
		others.TimeLagSeconds = maybe.Of(min(float64(backlog)/in, p.TimeLagSeconds.Or(math.Inf(1))))
	}
	p.Backlog, p.TimeLagSeconds = maybe.Of(backlog), others.TimeLagSeconds
	return p
}

// withoutMeantWaits empties the backlogs that wait by design, since less input would not shorten their wait.
func withoutMeantWaits(partitions []share) []share {
	rest := slices.Clone(partitions)
	for i, s := range rest {
		if s.meant {
			rest[i] = share{owner: s.owner, out: s.out}
		}
	}
	return rest
}

// byOwner adds up each member's partitions, because one that takes them in turn
// has no steady rate on any one. Those with no owner are taken together.
func byOwner(partitions []share) []share {
	var owners []share
	index := map[string]int{}
	for _, p := range partitions {
		i, seen := index[p.owner]
		if !seen {
			i, index[p.owner] = len(owners), len(owners)
			owners = append(owners, share{owner: p.owner})
		}
		o := &owners[i]
		o.partitions++
		o.backlog, o.out = o.backlog+p.backlog, o.out+p.out
		o.lastWait = max(o.lastWait, p.lastWait)
		if p.age.Or(-1) > o.age.Or(-1) {
			o.age = p.age
		}
	}
	return owners
}

// wait is the backlog over the output. An owner that was idle for part of the
// window can do more than its output says, so a young backlog is given the
// benefit of the doubt.
func (s share) wait(g *report.Group, limit float64) float64 {
	age, dated := s.age.Get()
	if s.out == 0 {
		return max(age, s.lastWait)
	}
	wait := s.backlog / s.out
	if !dated {
		return wait
	}
	if g.WarmingUp {
		// An output from a commit or two may be far off either way, while the age is as good as ever.
		wait = min(max(wait, age), max(limit, age))
	}
	// Records that only await a commit are no sign of overload.
	overdue := max(0, age-g.CommitsWithinSeconds.Or(g.CommitIntervalSeconds.Or(usualCommitInterval)))
	wait = min(wait, age+(steepest-1)*overdue)
	// Beyond the limit, where critical records may be refused, only what is certain
	// counts. An outage in the window also lowers the output, so that takes either a
	// record that is so late already, or a diagnosis of too much input. That comes and goes as the gates
	// act, so a wait that was certain stays so.
	certain := max(age, s.lastWait)
	if hasExcessInput(g) {
		// At best, the whole window's output came while this backlog stood.
		certain = max(certain, s.backlog/s.out*min(1, age/g.WindowSeconds))
	}
	return min(wait, max(limit, certain))
}

func hasExcessInput(g *report.Group) bool {
	return slices.ContainsFunc(g.Findings, func(f report.Finding) bool { return f.Cause.Traits().ExcessInput })
}
