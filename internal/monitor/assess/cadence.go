package assess

import "github.com/headway/headway/internal/monitor/assess/series"

// cadence learns how often a partition's commit moves. Brokers do not say when
// a commit was made, so it has two views. The gap between two moves is never
// below the consumer's commit interval, but far above it on a quiet partition.
// The wait of a backlog for the next move is never above it.
type cadence struct{ gaps, waits series.Durations }

// interval is an estimate of the commit interval that errs long, or 0 when
// fewer than two moves have been seen.
func (c *cadence) interval() float64 {
	if !c.waits.Full() {
		return c.gaps.UsualLongest()
	}
	return c.shortInterval()
}

// shortInterval is an estimate that quiet spells do not inflate.
func (c *cadence) shortInterval() float64 {
	return min(c.gaps.UsualLongest(), waitsPerInterval*c.waits.UsualLongest())
}
