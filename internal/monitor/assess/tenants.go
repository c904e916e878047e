package assess

import (
	"math"
	"slices"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/vitals"
)

// While a consumer leaves tenants behind, its commit is theirs, and everyone else is at the front. The partition's cursor, head,
// backlog and age are then everyone else's, so that every other rule judges them as it would a group without those tenants.
// The Report's plain figures remain those of the whole. This file makes the split, and tenant_status.go judges those left behind.

const keptTenantCounts = 16

// tenantHistory is what is remembered of a partition for as long as its notes speak of tenants left behind.
type tenantHistory struct {
	// commit and front are those of the last look, and commitMovedAt is when the first was seen to move, or first seen.
	commit, front int64
	commitMovedAt float64
	// finishedTo is the commit plus the offsets finished above it, as last counted, or 0. No count is made during a proof.
	finishedTo int64
	// wasDown says that this began as an outage, and downAt is when a tenant was last taken to be down.
	wasDown bool
	downAt  float64
	// records are their backlogs since they last stopped or started.
	records series.Series[int64]
}

// apart describes the tenants that a partition has left behind, in one round.
type apart struct {
	vitals.Tenants
	// head is their oldest offset, age how long it has waited, and backlog their part of the partition's.
	head, backlog int64
	age           float64
	// lasting says that they have waited for long enough to count, and standing that some of them get nowhere.
	lasting, standing bool
	// growth is that of their backlog, a second: 0 within noise.
	growth maybe.Value[float64]
}

// readTenants follows the front. The note's vitals are in p only if they can be believed.
func (g *group) readTenants(p *partition, note commitnote.Note, committed int64) {
	told, tells := note.Vitals.Or(vitals.Vitals{}).Tenants.Get()
	h := p.tenants
	if !tells && note.Behind == nil {
		return
	}
	known := h != nil && committed >= h.commit
	if !known {
		h = &tenantHistory{commit: committed, commitMovedAt: g.now, downAt: never}
	}
	switch {
	case tells:
		h.front = told.Front
	case !known:
		h.front = note.Behind.To
	}
	if h.front > p.log.End {
		return // The log is not the one that the note was written for.
	}
	h.front = max(h.front, p.head)

	believed := tells && p.vitals != nil
	sameLog := note.End() <= p.position.SameLogTo && p.position.SameLogTo <= p.log.End
	finishedTo := p.head + p.finished
	if believed && !told.Proving {
		if note.Behind != nil && sameLog && p.vitals.Finished < p.log.End-committed {
			finishedTo = max(finishedTo, committed+p.vitals.Finished)
		}
		if known && h.finishedTo == 0 {
			p.doneAbove += finishedTo - p.head - p.finished // It was done before we could count it.
		}
		h.finishedTo = finishedTo
	} else if sameLog {
		finishedTo = max(finishedTo, min(h.finishedTo, p.log.End-1))
	}
	p.finished = finishedTo - p.head
	p.front = h
	if believed {
		p.apart = &apart{Tenants: told}
	}
}

// setTenantsApart runs once the whole backlog is counted and dated.
func (g *group) setTenantsApart(p *partition) {
	committed, h := p.position.Committed.Or(-1), p.front
	// The front falls back when a tenant rejoins everyone else, or when a new owner cannot prove the note.
	p.mayFallBack = p.tenants != nil && committed >= p.tenants.commit
	if p.tenants = h; h == nil {
		return
	}
	if committed != h.commit {
		h.commit, h.commitMovedAt = committed, g.now
	}
	p.cursor, p.passed = maybe.Of(h.front), h.front-p.head
	if p.writtenAt != never {
		p.committedAt = p.writtenAt // The front moves with the note, while the commit stands.
	}
	p.out.Tenants = &report.Tenants{Front: p.cursor, LeftBehind: report.Wait{TimeLagSeconds: p.out.TimeLagSeconds}}
	a := p.apart
	if a == nil || a.Proving {
		h.records = h.records[max(0, len(h.records)-1):] // No trend spans a time in which nobody counted.
		if h.downAt != never {
			h.downAt = g.now
		}
	}
	if a == nil {
		return // With nobody to vouch for the split, the whole backlog is judged.
	}
	out, others := p.out.Tenants, min(p.waiting, p.log.End-h.front)
	a.head, a.age = p.head, p.age
	if !a.Proving {
		others = max(min(1, others), min(others, p.waiting-a.Records))
		out.Down, out.Flooding, out.Blocked = maybe.Of(a.Down), maybe.Of(a.Flooding), maybe.Of(a.Blocked)
		out.LeftBehind.Backlog, out.Others.Backlog = maybe.Of(min(a.Records, p.waiting-others)), maybe.Of(others)
	}
	a.backlog = p.waiting - others
	p.head, p.waiting = h.front, others
	p.age, out.Others.TimeLagSeconds = g.dateFront(p)
	waited := a.For.Seconds()
	if p.head > a.head { // Else the oldest record is someone else's.
		waited = max(waited, a.age)
	}
	a.lasting = waited >= min(lastingShare*g.baseWindow, g.objectiveOf(p))
	g.followTenants(p)
}

// dateFront returns how long everyone else is known to have waited, and the figure for the Report.
func (g *group) dateFront(p *partition) (age float64, figure maybe.Value[float64]) {
	if p.waiting == 0 {
		return 0, maybe.Of(0.0)
	}
	a, arrived := p.apart, p.topic.arrivalOf(p.position.Partition, p.head)
	switch stamped := g.seconds(a.FrontPublished); {
	case a.FrontPublished.Year() >= earliestStampYear && stamped >= arrived.after-clockTolerance && stamped <= arrived.by+clockTolerance:
		age = g.now - stamped
	case a.FrontPublished.IsZero() && !a.Proving && p.vitals.Limit == vitals.LimitInput && arrived.by >= p.vitalsHistory.writtenAt:
		age = g.now - max(arrived.after, p.vitalsHistory.writtenAt) // The consumer was waiting for it when it wrote.
	case arrived.after != never:
		age = g.now - arrived.likely
	default:
		return g.now - arrived.by, figure
	}
	if age = max(0, age); p.out.TimeLagSeconds.Known() {
		age = min(age, p.out.TimeLagSeconds.Or(0))
	}
	return age, maybe.Of(rounded(age))
}

// followTenants learns whether those left behind stand, lose ground or gain it.
func (g *group) followTenants(p *partition) {
	a, h := p.apart, p.tenants
	stood := h.downAt != never
	switch {
	case a.Down > 0:
		h.wasDown, h.downAt = true, g.now
	case h.commitMovedAt == g.now || g.now-h.downAt > staleAfter:
		h.downAt = never // Until then, a new owner may not have found out that a tenant is down.
	}
	a.standing = h.downAt != never || a.Blocked > 0
	if a.Proving {
		return
	}
	if stood != (h.downAt != never) {
		h.records = h.records[:0]
	}
	if at := p.vitalsHistory.writtenAt; len(h.records) == 0 || at > h.records.Last().At {
		h.records.Add(at, a.Records, keptTenantCounts)
	}
	last := h.records.Last()
	from := max(h.records.First().At, last.At-g.baseWindow)
	if last.At-from < lastingShare*g.baseWindow*nearlyAll {
		return
	}
	before, after, share := h.records.Around(from)
	change := float64(last.Value) - series.Interpolate(before, after, share)
	if !a.standing && math.Abs(change) <= longQueue+math.Sqrt(float64(last.Value)) {
		change = 0
	}
	a.growth = maybe.Of(change / (last.At - from))
	if !a.standing && change > 0 && last.At-from >= nearlyAll*g.baseWindow {
		h.wasDown = false // Its calls succeed and it loses ground, so the amount is now the trouble.
	}
}

// unfinished and oldest are the backlog and the age of the whole partition, with those left behind.
func (p *partition) unfinished() int64 {
	if p.apart != nil {
		return p.waiting + p.apart.backlog
	}
	return p.waiting
}

func (p *partition) oldest() float64 {
	if p.apart != nil {
		return max(p.age, p.apart.age)
	}
	return p.age
}

func unfinishedOf(partitions []*partition) (backlog int64) {
	for _, p := range partitions {
		backlog += p.unfinished()
	}
	return backlog
}

// totalTenants gives the group its split. One partition that is not known leaves that side unknown.
func (g *group) totalTenants() {
	if !g.any(func(p *partition) bool { return p.out.Tenants != nil }) {
		return
	}
	none := report.Wait{Backlog: maybe.Of[int64](0), TimeLagSeconds: maybe.Of(0.0)}
	total := &report.Tenants{Down: maybe.Of(0), Flooding: maybe.Of(0), Blocked: maybe.Of(0), LeftBehind: none, Others: none}
	for _, p := range g.partitions {
		t := p.out.Tenants
		if t == nil {
			if !p.notYetWaiting() {
				total.Others = addWaits(total.Others, report.Wait{Backlog: maybe.Of(p.waiting), TimeLagSeconds: p.out.TimeLagSeconds})
			}
			continue
		}
		total.Down, total.Flooding = highest(total.Down, t.Down), highest(total.Flooding, t.Flooding)
		total.Blocked = highest(total.Blocked, t.Blocked)
		total.LeftBehind, total.Others = addWaits(total.LeftBehind, t.LeftBehind), addWaits(total.Others, t.Others)
	}
	if g.out.UnmeasuredPartitions > 0 || len(g.seen.Gaps) > 0 {
		total.Others = report.Wait{}
	}
	g.out.Tenants = total
}

func addWaits(a, b report.Wait) (sum report.Wait) {
	if a.Backlog.Known() && b.Backlog.Known() {
		sum.Backlog = maybe.Of(a.Backlog.Or(0) + b.Backlog.Or(0))
	}
	sum.TimeLagSeconds = highest(a.TimeLagSeconds, b.TimeLagSeconds)
	return sum
}

// highest is unknown unless both are known.
func highest[N int | float64](a, b maybe.Value[N]) maybe.Value[N] {
	if !a.Known() || !b.Known() {
		return maybe.Value[N]{}
	}
	return maybe.Of(max(a.Or(0), b.Or(0)))
}

func anyApart(partitions []*partition, test func(*apart) bool) bool {
	return slices.ContainsFunc(partitions, func(p *partition) bool { return p.apart != nil && test(p.apart) })
}
