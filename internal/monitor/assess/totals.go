package assess

import (
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
)

// total sums the partitions. A sum of nothing stays unknown.
func (g *group) total() {
	out := g.out
	add := func(sum *maybe.Value[int64], part maybe.Value[int64]) {
		if n, known := part.Get(); known {
			*sum = maybe.Of(sum.Or(0) + n)
		}
	}
	in, done := series.Flow{}, series.Flow{}
	inKnown, doneKnown := len(g.partitions) > 0, len(g.partitions) > 0
	for _, p := range g.partitions {
		add(&out.Lag, p.out.Lag)
		add(&out.Backlog, p.out.Backlog)
		add(&out.Expired, p.out.Expired)
		add(&out.Uncommitted, p.out.Uncommitted)
		p.out.Rates = report.Rates{InPerSecond: rateOf(p.input), OutPerSecond: rateOf(p.output)}
		in, done = in.Plus(p.input), done.Plus(p.output)
		inKnown = inKnown && p.input.Known()
		doneKnown = doneKnown && p.output.Known()
	}
	if out.Uncommitted == maybe.Of[int64](0) {
		add(&out.Backlog, maybe.Of[int64](0)) // With nothing retained, no reset policy can find work.
	}
	if inKnown {
		out.InPerSecond = rateOf(in)
	}
	if doneKnown {
		out.OutPerSecond = rateOf(done)
	}
	out.TimeLag = g.worstTimeLag()
	out.TimeLagAtLeastSeconds, out.TimeLagAtMostSeconds = g.timeLagBounds()
	out.WindowSeconds = rounded(min(g.window, g.watched()))
	out.WarmingUp = g.watched() < nearlyAll*g.baseWindow
}

func rateOf(f series.Flow) maybe.Value[float64] {
	if !f.Known() {
		return maybe.Value[float64]{}
	}
	return maybe.Of(rounded(f.Rate()))
}
