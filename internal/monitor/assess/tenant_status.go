package assess

import (
	"slices"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/vitals"
)

// leavesBehind reports whether some of the partition's tenants have waited apart for long enough to count.
func (p *partition) leavesBehind() bool { return p.apart != nil && p.apart.lasting }

func (p *partition) tenantsStand() bool { return p.leavesBehind() && p.apart.standing }

// tenantGrowth is the part of the backlog's growth that is not everyone else's, as far as it is known.
func (p *partition) tenantGrowth() float64 {
	if p.apart == nil {
		return 0
	}
	return p.apart.growth.Or(0)
}

func (g *group) tenantsOverObjective() bool {
	return g.any(func(p *partition) bool { return p.apart != nil && p.apart.age > g.objectiveOf(p) })
}

// judgeTenants makes the status, the trend and the time to catch up, which so far are everyone else's, those of the whole group.
func (g *group) judgeTenants() {
	g.frontStatus = g.out.Status
	behind := lists.Filter(g.partitions, (*partition).leavesBehind)
	if len(behind) == 0 {
		return
	}
	var growth float64
	for _, p := range behind {
		growth += p.tenantGrowth()
	}
	measured := !anyApart(behind, func(a *apart) bool { return !a.growth.Known() })
	g.addTenantsToTrend(behind, measured)

	out, late := g.out, g.tenantsOverObjective()
	switch {
	case out.Status == report.Stalled || slices.ContainsFunc(behind, (*partition).tenantsStand):
		out.Status = report.Stalled
	case out.Status == report.FallingBehind || growth > 0:
		out.Status = report.FallingBehind
	case out.Status == report.Behind || (out.Status == report.Unknown && (!late || out.UnmeasuredPartitions > 0 || len(g.seen.Gaps) > 0)):
		return
	case growth < 0:
		out.Status = report.CatchingUp
	case late:
		out.Status = report.Behind
	case !measured:
		out.Status, out.Reason = report.Unknown, "tenants are left behind, with no trend yet"
		return
	}
	out.Reason = ""
}

func (g *group) addTenantsToTrend(behind []*partition, measured bool) {
	out := g.out
	growth, known := out.GrowthPerSecond.Get()
	catchUp, catchesUp := out.CatchUpSeconds.Get()
	catchesUp = catchesUp || g.frontStatus == report.OK
	for _, p := range behind {
		own := p.tenantGrowth()
		if !g.stopped(p) { // Else all of its input is counted already.
			growth += own
		}
		if catchesUp = catchesUp && own < 0 && !p.apart.standing; catchesUp {
			catchUp = max(catchUp, float64(p.apart.backlog)/-own)
		}
	}
	out.GrowthPerSecond, out.CatchUpSeconds = maybe.Value[float64]{}, maybe.Value[float64]{}
	if known && measured {
		out.GrowthPerSecond = maybe.Of(rounded(growth))
	}
	if catchesUp {
		out.CatchUpSeconds = maybe.Of(rounded(catchUp))
	}
}

// tenantsHoldCommit reports whether the oldest record of those left behind only gets older.
func (g *group) tenantsHoldCommit(p *partition) bool {
	return p.leavesBehind() && (p.apart.standing || g.now-p.tenants.commitMovedAt >= g.window)
}

// floodTakesAll reports whether a flood keeps the partition's owner at a limit of its own, which a further member would not share.
func (g *group) floodTakesAll(p *partition) bool {
	if !p.leavesBehind() || p.apart.Proving || p.tenantCause() != report.TenantFlood {
		return false
	}
	limit := p.vitalsHistory.usualLimit(g.now)
	return limit == vitals.LimitMaximum || (limit == vitals.LimitSaturation && burnsCPU(p.vitals))
}
