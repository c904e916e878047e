package board

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// AwaitsRound reports whether a watched cluster has had no round, here or in another copy.
func (b *Board) AwaitsRound(cluster string) bool {
	c, watched := b.watched(cluster)
	return watched && c.Rounds == 0
}

// PublishEarly shows the offsets of a first round that has not ended. It is no round: only [View.WithEarly] has it.
func (b *Board) PublishEarly(cluster string, r *report.Report) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.cluster(cluster); c != nil && c.Rounds == 0 {
		c.early, b.view = r, nil
	}
}

// WithEarly is the View for outputs that only show figures. It has the early offsets of the clusters that await their first round.
// Whatever alerts, advises or remembers must not use it.
func (v *View) WithEarly() *View {
	if v.withEarly == nil {
		return v
	}
	return v.withEarly
}

// dropStaleEarly is for a first round that was called off, or hangs.
func (b *Board) dropStaleEarly(c *Cluster, now time.Time) {
	if c.early != nil && now.Sub(c.early.ObservedAt) > StaleAfter(c.Interval) {
		c.early, b.view = nil, nil
	}
}

func (v *View) addEarly() {
	if !slices.ContainsFunc(v.Clusters, func(c Cluster) bool { return c.early != nil }) {
		return
	}
	shown := *v
	shown.Clusters = slices.Clone(v.Clusters)
	for i := range shown.Clusters {
		if c := &shown.Clusters[i]; c.early != nil {
			c.Report = v.Silences.Mark(c.early)
		}
	}
	shown.Report = merged(shown.Clusters)
	v.withEarly = &shown
}
