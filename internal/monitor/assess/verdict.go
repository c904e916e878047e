package assess

import (
	"slices"

	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
)

// verdict is what is remembered of the last round's. Evidence near a threshold comes and goes, and
// that of an onset fades. So what has been found stands until something speaks against it.
type verdict struct {
	// rising says that the backlog is taken to grow. risingAt and fallingAt are the last looks that measured it doing either.
	rising              bool
	risingAt, fallingAt float64
	// root is the first finding's cause, unless that is a consequence.
	root   report.Cause
	causes []datedCause
	// shift is the change that brought about the present overload, if one was found.
	shift shift
}

type datedCause struct {
	cause report.Cause
	// since is never when it is not known.
	since float64
	// rough says that it may have begun earlier, since the age of its records was known only roughly.
	rough bool
}

// followTrend keeps a rise for a window after it was last measured, unless the backlog shrinks or clears.
func (g *group) followTrend() {
	v := &g.history.verdict
	refuted := (v.rising || g.trend.Rising()) && (g.inputHasEbbed() || g.waitsStayLevel())
	switch {
	case len(g.partitions) == 0:
	case g.trend.Rising() && !refuted:
		v.rising, v.risingAt = true, g.now
	case g.trend.Falling():
		v.rising, v.fallingAt = false, g.now
	case len(g.busyOwners()) == 0 || g.now-v.risingAt > g.window || g.history.resumedAt > v.risingAt || refuted:
		v.rising = false
	}
}

// inputHasEbbed reports whether the latest input is well within what the busy members do, which their next commits will show.
func (g *group) inputHasEbbed() bool {
	busy := g.busyOwners()
	for _, o := range busy {
		partitions := moving([]*owner{o})
		in, out := inflowOf(partitions, g.now-lastingShare*g.baseWindow), outflowOf(partitions, max(o.onset, g.now-g.window))
		if !in.Known() || o.inLongPoll && !o.seenToCommit() || in.Count+series.Noise(in.Count, 0) >= ebbShare*out.Rate()*in.Span {
			return false
		}
	}
	return len(busy) > 0 && g.history.verdict.shift.cause == report.TrafficSpike
}

// recovering reports whether the group has lately got going again or gained ground, and has lost none since.
func (g *group) recovering() bool {
	v := &g.history.verdict
	latest := max(g.history.resumedAt, v.fallingAt)
	return latest >= v.risingAt && g.now-latest < recoveryWindows*g.window
}

func (v *verdict) has(cause report.Cause) bool {
	return slices.ContainsFunc(v.causes, func(c datedCause) bool { return c.cause == cause })
}

// dateOf says when a finding's cause began. The first answer stands, since later ones rest on thinner history,
// unless it was rough: then it moves back as more is proved.
func (d *diagnosis) dateOf(f *finding) datedCause {
	before := d.recalledDate(f.Cause)
	for _, c := range d.history.verdict.causes {
		if c.cause == f.Cause && c.since != never && (before.since == never || before.rough) {
			before = c
		}
	}
	if before.since != never && !before.rough {
		return before
	}
	dated := datedCause{f.Cause, d.sinceOf(f), slices.ContainsFunc(f.partitions, func(p *partition) bool {
		return (p.frozen || p.leftUnassigned) && d.roughlyDated(p)
	})}
	if before.since != never && (dated.since == never || before.since < dated.since) {
		dated.since = before.since
	}
	return dated
}

// sinceOf is when a finding's cause began, by this round alone.
func (d *diagnosis) sinceOf(f *finding) float64 {
	if since, known := f.since.Get(); known {
		return since
	}
	switch frozen := slices.ContainsFunc(f.partitions, func(p *partition) bool { return p.frozen || p.leftUnassigned }); {
	case f.Cause.Traits().Consequence:
		return never
	case frozen:
		return d.stoodSince(f.partitions)
	case d.overload != nil:
		return d.slippedAt(d.overload)
	default:
		return never
	}
}

// stoodSince is when the first of some partitions stopped: at its last commit or, if later, when the record came that it never passed.
func (g *group) stoodSince(partitions []*partition) float64 {
	since := g.now
	for _, p := range partitions {
		if p.waiting > 0 {
			since = min(since, max(g.now-g.provedAge(p), p.movedAt-g.history.lookGap/2))
		}
	}
	if since == g.now {
		return never
	}
	return since
}

// remember keeps the findings for the next round.
func (d *diagnosis) remember() {
	v := &d.history.verdict
	if d.out.UnmeasuredPartitions > 0 && len(d.causes) == 0 {
		return // Out of sight is not over.
	}
	if d.out.Status == report.OK && d.history.findingAgain() {
		d.history.recalled.causes = nil
	}
	v.causes, v.root = d.causes, ""
	if len(d.causes) > 0 && !d.causes[0].cause.Traits().Consequence {
		v.root = d.causes[0].cause
	}
	if d.shift.cause != "" {
		v.shift = d.shift
		v.shift.overload = nil // It points into this round.
	} else if len(d.busyOwners()) == 0 && d.frontStatus != report.Stalled {
		v.shift = shift{}
	}
}
