package assess

import "github.com/headway/headway/internal/monitor/report"

// remainsByReason words what a group that has caught up may have left.
var remainsByReason = map[string]string{
	mayHoldNoRecords: "offsets that transactions may have left at the end of a log",
	mayBeOneShort:    "a last record that it may have finished",
	mayPredateGroup:  "records that may be from before it began",
}

// noteCaughtUp says when a group has worked off all that is known to be a record.
// It stays unknown while its logs are quiet, but whatever was wrong with it is over.
func (g *group) noteCaughtUp() {
	out, limit := g.out, caughtUpShare*g.out.ObjectiveSeconds
	g.history.wasBehind = g.history.wasBehind || out.InTrouble() || out.TimeLagAtLeastSeconds.Or(0) > limit
	mayWait := func(p *partition) bool {
		if p.mayBeIgnored && g.history.wasBehind {
			return false // Trouble from before we watched may have been these very records.
		}
		if p.ownObjective > 0 && g.meantToWait(p) {
			return false
		}
		most, bounded := p.out.TimeLagAtMostSeconds.Get()
		return !g.onlyTransactionRemains(p) &&
			(!bounded || most > caughtUpShare*g.objectiveOf(p) || g.longAmbiguous(p) || p.out.Expired.Or(0) > 0)
	}
	remains, excused := remainsByReason[out.Reason]
	if !excused || out.WarmingUp || g.any(mayWait) {
		return
	}
	out.Notes = append(out.Notes, report.Note{Code: report.CaughtUp, Message: "The group has caught up, but for " + remains})
}

// onlyTransactionRemains reports whether the backlog is what a transaction leaves before a consumer that has caught up.
func (g *group) onlyTransactionRemains(p *partition) bool {
	if !p.ambiguous || p.realHead || (p.waiting > 1 && !p.position.Pending.Known()) {
		return false
	}
	// Trouble that we saw ourselves was elsewhere. Trouble from before we watched may have been this very offset.
	return p.movedAt >= p.arrival.by || g.history.wasBehind
}
