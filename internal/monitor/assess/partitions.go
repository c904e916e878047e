package assess

import (
	"cmp"
	"slices"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/vitals"
)

// partition is one partition of a group during one round.
type partition struct {
	*track
	position *snapshot.Position
	config   *snapshot.Topic
	log      *snapshot.Log
	out      *report.Partition
	owner    *owner
	// troughs are the track's, unpacked. The first few are unchanged since, and need not be packed again.
	troughs   series.Series[trough]
	unchanged int

	// ownObjective is its topic's, or 0.
	ownObjective float64
	// cursor is the offset whose movement is the group's progress, if it has one.
	cursor maybe.Value[int64]
	// waiting is the backlog, or what is retained when there is no commit. head is
	// its first offset and age how long that is known to have waited.
	waiting, head int64
	age           float64
	// gained is how many offsets its commit has passed since the last look, and ageBefore the age at that look.
	gained    int64
	ageBefore float64
	// newOwner says that it has changed hands since then.
	newOwner bool
	// committedAt is when the commit came to where it is, if the commit log shows that since the last look, and else now.
	committedAt float64
	// writtenAt is the latest such commit, whether it moved or not, or never.
	writtenAt float64
	// wasOutOfSight says that the last looks could not measure it.
	wasOutOfSight bool
	// stoodBefore says that it was stopped at the last look, and stoodAlone that its owner was not.
	stoodBefore, stoodAlone bool
	// awaitsRareCommit says that its records may be done, by a consumer whose next commit is not due yet.
	awaitsRareCommit bool
	// delayed says that its records are held by design for longer than the objective, which then does not count.
	delayed bool
	// crashes says that members keep failing at its commit.
	crashes bool
	// ownWorker says that its member works on it beside the others, and not in turn.
	ownWorker bool
	delay     *delay
	// ambiguous says that the backlog may hold nothing that the consumer will see.
	ambiguous bool
	// mayBeIgnored says that it has no commit, and that its owner may owe none.
	mayBeIgnored bool
	// interval is how often we expect its commit to move, or 0 when unknown.
	interval      float64
	input, output series.Flow
	// states.go defines these and the other states.
	frozen, backlogged bool

	// finished counts the offsets above the commit that its note calls finished.
	finished int64
	// vitals is nil unless the note has some that are fresh and plausible.
	vitals *vitals.Vitals
	halt   halt

	// front is nil unless this look's note speaks of tenants left behind, and apart unless that can be believed too.
	front *tenantHistory
	apart *apart
	// passed counts the offsets between the commit and a cursor that is at the front. mayFallBack says that the last one was.
	passed      int64
	mayFallBack bool
}

// owner is whoever commits a set of partitions together: a member or, where
// none is known, a single partition's unseen reader.
type owner struct {
	member *report.Member
	// history is nil unless it is a member.
	history    *memberHistory
	partitions []*partition
	// polling says that it may be working through a long poll, and inLongPoll that it has been at it for a while.
	polling, inLongPoll bool
	// mayHaveSlowed says that its silence, though too long for its usual pace, would fit a far slower one.
	mayHaveSlowed bool
	// served is how long the records of its last commit had waited, if that was recent and they were late.
	served float64
	// wait is the longest that a commit left records waiting on a backlogged partition.
	// An owner with any is working flat out, so its output is its capacity.
	wait float64
	// onset is when it last kept up, or never.
	onset float64
	// Every one of its partitions has troughs from first to last. A member takes
	// them in turn, so their rates add up only when measured over the same time.
	first, beforeLast, last float64
}

func (o *owner) busy() bool { return o.wait > 0 }

func (o *owner) seenToCommit() bool {
	return slices.ContainsFunc(o.partitions, func(p *partition) bool { return p.movedAt != never })
}

// reportsVitals reports whether it is our own runtime, which is no poll loop.
func (o *owner) reportsVitals() bool {
	return slices.ContainsFunc(o.partitions, func(p *partition) bool { return p.vitalsHistory != nil })
}

// excuse takes back the proof that a partition's records are late.
func (p *partition) excuse() { p.age, p.out.TimeLagAtLeastSeconds = 0, maybe.Of(0.0) }

// note adds a caveat to the partition's figures in the report.
func (p *partition) note(code report.NoteCode) { p.out.Notes = append(p.out.Notes, code) }

func (g *group) addOwner(member *report.Member, history *memberHistory) *owner {
	if len(g.owners) == len(g.ownerBuffer) {
		g.ownerBuffer = append(g.ownerBuffer, new(owner))
	}
	g.owners = slices.Clip(g.ownerBuffer[:len(g.owners)+1])
	o := g.owners[len(g.owners)-1]
	*o = owner{member: member, history: history, onset: never, partitions: o.partitions[:0]}
	return o
}

func (g *group) gatherOwners(members map[string]*report.Member) {
	byID := make(map[string]*owner, len(members))
	for _, p := range g.partitions {
		id := p.ownerID()
		if p.owner = byID[id]; p.owner == nil {
			if p.owner = g.addOwner(members[id], g.history.roster.members[id]); id != "" {
				byID[id] = p.owner
			}
		}
		p.owner.partitions = append(p.owner.partitions, p)
	}
	for _, o := range g.owners {
		// A commit also tells us where the owner stands on partitions that it did not move.
		// After a time out of sight, there is no telling when it was made.
		if slices.ContainsFunc(o.partitions, func(p *partition) bool { return max(p.movedAt, p.workedAt) == g.now && !p.wasOutOfSight }) {
			for _, p := range o.partitions {
				p.addTrough(g.now)
			}
		}
		o.first = never
		o.beforeLast = g.now
		o.last = g.now
		for _, p := range o.partitions {
			if len(p.troughs) < 2 {
				o.first = g.now
				break
			}
			o.first = max(o.first, p.troughs.First().At)
			o.beforeLast = min(o.beforeLast, p.troughs[len(p.troughs)-2].At)
			o.last = min(o.last, p.troughs.Last().At)
		}
	}
}

// outflow is the output from a time to the owner's last trough. When no trough
// lies in that span, it is that between the last two.
func (p *partition) outflow(from float64) series.Flow {
	return p.doneBetween(max(min(from, p.owner.beforeLast), p.owner.first), p.owner.last)
}

// busyOwners returns the owners that are working flat out.
func (g *group) busyOwners() []*owner { return lists.Filter(g.owners, (*owner).busy) }

func longestWait(owners []*owner) (wait float64) {
	for _, o := range owners {
		wait = max(wait, o.wait)
	}
	return wait
}

// moving returns the partitions of some owners, without the stuck ones.
func moving(owners []*owner) []*partition {
	var partitions []*partition
	for _, o := range owners {
		partitions = append(partitions, lists.Filter(o.partitions, func(p *partition) bool { return !p.stuck() })...)
	}
	return partitions
}

func oldestAge(partitions []*partition) (age float64) {
	for _, p := range partitions {
		age = max(age, p.age)
	}
	return age
}

func backlogOf(partitions []*partition) (backlog int64) {
	for _, p := range partitions {
		backlog += p.waiting
	}
	return backlog
}

func inflowOf(partitions []*partition, from float64) (in series.Flow) {
	for _, p := range partitions {
		in = in.Plus(p.topic.inflow(p.position.Partition, from))
	}
	return in
}

// outflowOf is unknown unless it is known for every partition.
func outflowOf(partitions []*partition, from float64) (out series.Flow) {
	for _, p := range partitions {
		one := p.outflow(from)
		if !one.Known() {
			return series.Flow{}
		}
		out = out.Plus(one)
	}
	return out
}

func oldestFirst(partitions []*partition) []*partition {
	return slices.SortedStableFunc(slices.Values(partitions), func(a, b *partition) int {
		return cmp.Or(cmp.Compare(b.age, a.age), cmp.Compare(b.waiting, a.waiting))
	})
}

func moreThanHalf(part, whole int) bool { return 2*part > whole }

func atLeastHalf[N int64 | float64](part, whole N) bool { return 2*part >= whole }
