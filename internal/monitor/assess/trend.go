package assess

import (
	"math"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
)

// trendOf measures the troughs of some owners over a span, or since they last
// kept up if that is shorter.
func (g *group) trendOf(owners []*owner, span float64) series.Trend {
	var t series.Trend
	for _, p := range moving(owners) {
		to := p.owner.last
		from := max(to-span, p.owner.onset, p.owner.first)
		if to-from < lastingShare*g.baseWindow*nearlyAll {
			continue
		}
		firstDone, firstEnd := p.troughAt(from)
		done, end := firstDone, firstEnd
		for i := range t.Rise {
			nextDone, nextEnd := p.troughAt(from + (to-from)*float64(i+1)/series.Parts)
			t.Rise[i] += (nextEnd - end) - (nextDone - done) - p.tenantGrowth()*(to-from)/series.Parts
			t.Arrivals[i] += nextEnd - end
			done, end = nextDone, nextEnd
		}
		t.Known = true
		t.Span = max(t.Span, to-from)
		t.Growth += ((end-firstEnd)-(done-firstDone))/(to-from) - p.tenantGrowth()
		t.Input += end - firstEnd
		t.TimingError += (done - firstDone) / (to - from) * g.history.lookGap
	}
	return t
}

// findTrend judges the owners that are behind. Those who keep up would only add noise.
func (g *group) findTrend() {
	busy := g.busyOwners()
	g.trend = g.trendOf(busy, g.window)
	if g.trend.Flat() {
		g.trend = g.trend.RefinedBy(g.trendOf(busy, driftWindows*g.window))
	}
	if g.trend.Flat() && g.trend.Growth > 0 {
		g.trend = g.trend.RefinedBy(g.impliedTrend(busy))
	}
	if !g.warmedUp() || !g.out.OutPerSecond.Known() || !g.out.InPerSecond.Known() || (len(busy) > 0 && !g.trend.Known) {
		return
	}
	stuck := lists.Filter(g.partitions, (*partition).stuck)
	growth := g.trend.PerSecond()
	for _, p := range lists.Filter(g.partitions, g.stopped) {
		growth += g.stuckGrowth(p)
	}
	g.out.GrowthPerSecond = maybe.Of(rounded(growth))
	g.out.Accelerating = g.trend.Acceleration() > 0
	if g.trend.Falling() && len(stuck) == 0 && g.out.UnmeasuredPartitions == 0 {
		g.out.CatchUpSeconds = g.catchUp(busy)
	}
}

// stuckGrowth is the input, less whatever is finished above the commit.
func (g *group) stuckGrowth(p *partition) float64 {
	deficit := p.input.Rate() - p.output.Rate()
	noise := series.Noise(p.input.Count, p.output.Rate()*g.history.lookGap)
	if p.output.Count > 0 && math.Abs(deficit)*p.output.Span <= noise {
		return 0
	}
	return deficit
}

// impliedTrend sets the output that we saw against the input over all the time
// that the backlog has waited. After a short watch that is a far larger sample.
func (g *group) impliedTrend(busy []*owner) series.Trend {
	partitions, span := moving(busy), g.trend.Span
	in, out := inflowOf(partitions, g.now-longestWait(busy)), outflowOf(partitions, g.now-span)
	if in.Span <= span || !out.Known() {
		return series.Trend{}
	}
	t := series.Trend{Known: true, Growth: in.Rate() - out.Rate(), Span: span}
	for _, p := range partitions {
		t.Growth -= p.tenantGrowth()
	}
	inputNoise := series.Noise(in.Count, 0) / in.Span * span
	t.TimingError = g.trend.TimingError + inputNoise + math.Sqrt(float64(len(partitions)))
	for i := range t.Rise {
		t.Rise[i] = t.Growth * span / series.Parts
	}
	return t
}

// catchUp is when the last member will be done, since members cannot help each other.
func (g *group) catchUp(busy []*owner) maybe.Value[float64] {
	longest := float64(backlogOf(moving(busy))) / -g.trend.PerSecond()
	for _, o := range busy {
		if o.member == nil {
			continue
		}
		switch own := g.trendOf([]*owner{o}, g.trend.Span); {
		case own.Rising():
			return maybe.Value[float64]{}
		case own.Falling():
			longest = max(longest, float64(backlogOf(o.partitions))/-own.PerSecond())
		}
	}
	return maybe.Of(rounded(longest))
}
