package assess

import (
	"slices"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/setting"
)

// diagnosis is what the rules read: a group that has been measured and judged, and what has been found so far.
type diagnosis struct {
	*group
	// reader is whom the findings are written for.
	reader setting.Reader

	rewound []*partition
	// mostlyReplay says that rewinds account for most of the backlog.
	mostlyReplay bool
	overloaded   bool
	// outages are the partitions that failing calls have halted, by cause, oldest first.
	outages map[report.Cause][]*partition
	loss    groupLoss

	// These are set by the stages that need them. overload is nil when there is none to explain.
	stall    stall
	overload *overload
	shift    shift

	// causes are those of the findings so far.
	causes []datedCause
	// What they account for.
	explained         map[*partition]bool
	overloadExplained bool
}

// explain gives the group its findings.
func (g *group) explain() {
	g.judgeDeliveries()
	d := &diagnosis{group: g, reader: g.findReader(), rewound: g.rewoundPartitions(), loss: g.forecastLoss()}
	d.mostlyReplay = atLeastHalf(replayOf(d.rewound), backlogOf(g.partitions)) ||
		(len(d.rewound) > 0 && g.history.verdict.root == report.OffsetRewind && !g.history.verdict.rising)
	d.overloaded = (g.history.verdict.rising || (!d.mostlyReplay && g.seemsOverloaded())) && !g.mayBeOperatorReset()
	d.outages = d.findOutages()

	g.announceRewind(d.rewound)
	g.out.DataLossInSeconds = roundedIfFinite(d.loss.earliest)
	applyRules(d, groupRules, (*diagnosis).add)
	d.remember()
}

// add completes a finding and puts it in the report.
func (d *diagnosis) add(f *finding, explains scope) {
	if f.Cause.Traits().CitesVitals {
		f.Finding = d.withVitals(f)
	}
	d.wordForConnect(f)
	d.wordForShareGroup(f)
	if f.Partitions == nil {
		f.Partitions = refsOf(f.partitions)
	}
	f.Members = membersOf(f.partitions)
	dated := d.dateOf(f)
	if dated.since != never {
		f.Since = new(d.timeOf(dated.since))
	}
	d.causes = append(d.causes, dated)
	d.out.Findings = append(d.out.Findings, f.Finding)

	switch explains {
	case itsPartitions:
		for _, p := range f.partitions {
			d.markExplained(p)
		}
	case theOverload:
		d.overloadExplained = true
	case nothingElse:
	}
}

func (d *diagnosis) markExplained(p *partition) {
	if d.explained == nil {
		d.explained = map[*partition]bool{}
	}
	d.explained[p] = true
}

func membersOf(partitions []*partition) (members []report.Member) {
	listed := map[*report.Member]bool{}
	for _, p := range partitions {
		if m := p.out.Owner; m != nil && !listed[m] {
			members = append(members, *m)
			listed[m] = true
		}
	}
	return members
}

func (d *diagnosis) found(cause report.Cause) bool {
	return slices.ContainsFunc(d.out.Findings, func(f report.Finding) bool { return f.Cause == cause })
}

func (d *diagnosis) unexplained(partitions []*partition) []*partition {
	return lists.Filter(partitions, func(p *partition) bool { return !d.explained[p] })
}

// progressUnexplained reports whether the group is stalled or overloaded, and not by members that come and go.
func (d *diagnosis) progressUnexplained() bool {
	return (d.overloaded || d.frontStatus == report.Stalled) && d.churnUnexplained()
}

func (d *diagnosis) churnUnexplained() bool {
	return !d.found(report.RebalanceLoop) && !d.found(report.PollTimeout) && !d.found(report.CrashLoop)
}

// seemsOverloaded reports whether members work flat out and are late, though no rise was measured.
func (g *group) seemsOverloaded() bool {
	if !g.warmedUp() || g.trend.Falling() || g.recovering() || g.inputHasEbbed() {
		return false
	}
	return (!g.trend.Known && longestWait(g.owners) > longWaitWindows*g.window) ||
		g.any(func(p *partition) bool {
			return p.owner.inLongPoll || (p.owner.busy() && !p.stuck() && p.age > g.objectiveOf(p))
		})
}

// mayBeOperatorReset reports whether any commits since the group was last seen with members
// may be a reset's or a skip's, because no partition has moved twice.
func (g *group) mayBeOperatorReset() bool {
	m := &g.history.membership
	return m.size == 0 && !g.any(func(p *partition) bool {
		return p.cadence.gaps.Len() > 0 && p.movedAt-p.cadence.gaps.Latest() > m.populatedAt+resetLooks*g.history.lookGap
	})
}
