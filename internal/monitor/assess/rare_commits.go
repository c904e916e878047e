package assess

import "slices"

// Some consumers read all the time and commit now and then, as a sink does that writes a file
// every ten minutes. Between two commits, the time lag says how old the commit is and no more.

// commitRhythm is the time between commits that each reach the end, if that takes much of the objective. Else it is 0.
func (g *group) commitRhythm() float64 {
	behind := func(p *partition) bool {
		return p.laggingSince != never && p.waitAtCommit > resetLooks*g.history.lookGap+unseenPolls
	}
	if g.interval < caughtUpShare*g.strictestObjective() || len(g.seen.Members) == 0 || g.history.runs.likeJob ||
		slices.ContainsFunc(g.partitions, behind) {
		return 0
	}
	return g.interval
}

// excuseRareCommits takes back the proof of lateness, until the next commit is overdue.
func (g *group) excuseRareCommits() {
	rhythm := g.commitRhythm()
	for _, p := range g.partitions {
		if rhythm > 0 && p.waiting > 0 && !p.owner.reportsVitals() && p.age <= rhythm/regularShare {
			p.excuse()
			p.awaitsRareCommit = true
		}
	}
}

const commitsTooRare = "commits are too rare to show that it meets its objective"

func (g *group) mayBeLateUntilCommit(p *partition) bool {
	return p.awaitsRareCommit && p.out.TimeLagSeconds.Or(0) > g.objectiveOf(p)
}
