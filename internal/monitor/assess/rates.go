package assess

import (
	"github.com/headway/headway/internal/monitor/assess/series"
)

// Rates and trends are taken over a window, so that chance evens out. But a mean over a
// stop or a start describes no moment at all. So measuring begins anew at each.

// restartAfterStop forgets the output from before a partition stood still, once it moves again or has members again. So does a rewind.
func (g *group) restartAfterStop(p *partition, before trough, lastLook float64) {
	moved, returned := p.gained > 0, g.history.roster.returnedAt == g.now
	rewound := p.rewind.at == g.now
	// A job may return to a partition that was not seen to stand. One whose commits never paused has only had a restart.
	unbroken := moved && !p.stoodBefore && p.cadence.gaps.Len() > 0 && p.cadence.gaps.Latest() <= stallCommits*g.history.lookGap
	if resumed := (moved && p.stoodBefore) || (returned && !unbroken); !resumed && !rewound {
		return
	}
	p.troughs, p.unchanged = p.troughs[:0], 0
	if moved {
		p.troughs.Add(lastLook, before, keptTroughs)
	}
	p.addTrough(g.now)
	if p.stoodBefore || rewound {
		g.history.resumedAt = g.now
	}
}

// restartAfterCatchUp forgets the output of a member that was behind, once it has cleared all of its partitions.
func (g *group) restartAfterCatchUp(o *owner) {
	if o.history == nil {
		return
	}
	cleared, servedLate := true, o.history.polls.behindAt == g.now
	for _, p := range o.partitions {
		cleared = cleared && p.clearAt == g.now
		o.history.wasBusy = o.history.wasBusy || p.stoodBefore
	}
	if cleared && o.history.wasBusy && !servedLate {
		for _, p := range o.partitions {
			p.troughs = append(p.troughs[:0], p.troughs[max(0, len(p.troughs)-2):]...)
			p.keptUp, p.unchanged = series.Flow{}, 0
		}
	}
	o.history.wasBusy = (!cleared || servedLate) && (o.busy() || o.history.wasBusy)
}

// stopped reports whether nobody is working on the records that wait.
func (g *group) stopped(p *partition) bool {
	return p.stuck() || (p.waiting > 0 && g.deserted(p)) || (g.commitsOverdue(p) && !p.owner.polling)
}

// deserted reports whether the members have all left, and nobody has committed since.
// A backlog that moved in this very look keeps its output and its trend, until the next shows that it has stopped.
func (g *group) deserted(p *partition) bool {
	m := &g.history.membership
	return m.allLeft() && p.movedAt <= m.leftAt+g.history.lookGap/2 && (p.gained == 0 || p.waitAtCommit < lastingShare*g.baseWindow)
}

// measureRates gives a partition its input and its output.
func (g *group) measureRates(p *partition) {
	from := max(g.now-g.window, g.history.since)
	flow := &p.topic.flow
	p.input = p.topic.inflow(p.position.Partition, max(from, flow.changedAt))
	p.output = p.outflow(from)
	if !p.owner.busy() && flow.changedAt > from {
		p.output = p.outflow(flow.changedAt) // That of a member that keeps up follows its input.
	}
	if flow.stopped {
		p.input.Count = 0
		if p.waiting == 0 && p.gained == 0 {
			p.output.Count = 0
		}
	}
	if (g.stopped(p) && p.workedAt <= from) || p.position.Unassigned || g.deserted(p) {
		p.output = series.Flow{Span: g.watched()}
	}
}

// inputFlow follows the input of a whole topic or queue, to tell when it stops or starts.
type inputFlow struct {
	// changedAt is the last look before it did.
	changedAt float64
	// grewAt is the last look that found new records, and longestLull the longest recent time without any.
	grewAt, longestLull float64
	stopped             bool
}

// grew notes a look that found new records.
func (f *inputFlow) grew(lastLook, now, window float64) {
	if f.stopped {
		f.changedAt = lastLook
	}
	f.longestLull = max(lastLook-f.grewAt, f.longestLull*(1-(now-lastLook)/(driftWindows*window)))
	f.grewAt, f.stopped = now, false
}

// stood notes one that found none. The lull is a stop when the input is not given to lulls, and its rate makes chance unlikely.
func (f *inputFlow) stood(now, window float64, rate func() float64) {
	lull := now - f.grewAt
	if f.stopped || lull <= lullFactor*f.longestLull || lull < overdueShare*window*nearlyAll {
		return
	}
	// With no rate at all, it stopped before the watch began.
	if expected := rate() * lull; expected >= enoughToMiss || expected == 0 {
		f.changedAt, f.stopped = f.grewAt, true
	}
}

func (h *topicHistory) learnFlow(window float64) {
	f, now := &h.flow, h.ends.Last()
	if len(h.ends) == 1 {
		f.grewAt = now.At
		return
	}
	if previous := h.ends[len(h.ends)-2]; !now.Value.equal(previous.Value) {
		f.grew(previous.At, now.At, window)
		return
	}
	f.stood(now.At, window, func() (rate float64) {
		for partition := range int32(len(now.Value.base)) {
			rate += h.inflow(partition, f.grewAt-window).Rate()
		}
		return rate
	})
}
