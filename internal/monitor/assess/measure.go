package assess

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// measure derives every figure that one look gives, and learns from it.
func (g *group) measure() {
	g.lastLook = g.history.lookedAt
	g.history.look(g.now)
	g.learnRoster(g.lastLook)
	if g.history.membership.learn(g.seen, g.now) {
		g.tellRebalance()
	}
	g.out.Members = maybe.Of(len(g.seen.Members))
	g.out.Problems = slices.Clone(g.seen.Gaps)

	members := g.history.members.byID(g.seen.Members)
	g.learnCommitHabits()
	g.out.Partitions = make([]report.Partition, len(g.positions))
	g.measuredBuffer = slices.Grow(g.measuredBuffer[:0], len(g.positions))
	g.partitions = g.measuredBuffer
	var topic topicInRound
	commits, longestGap := g.loggedCommits(), stallCommits*g.roundGaps.Median()+clockTolerance
	for i := range g.all {
		p, position := &g.all[i], &g.positions[i]
		if i == 0 || position.Topic != topic.name {
			topic = g.topicNamed(position.Topic)
			g.byTopic = g.byTopic || topic.objective > 0
		}
		t := g.trackOf(&topic, position)
		// The last group has left it zero, but for the room of its troughs.
		p.track, p.position, p.config, p.ownObjective, p.out = t, position, topic.config, topic.objective, &g.out.Partitions[i]
		p.newOwner, p.ageBefore = position.Owner != "" && position.Owner != t.ownerID(), float64(t.lastAge)
		p.stoodBefore, p.stoodAlone = t.wasStopped, g.history.verdict.root == report.StuckPartition
		p.troughs = t.packed.unpack(p.troughs[:0])
		p.unchanged = len(p.troughs)
		g.timeCommit(p, commits)
		p.wasOutOfSight = t.measured && g.now-t.measuredAt > longestGap
		g.followOwner(p)
		p.out.Topic = topic.escaped
		p.out.Partition = position.Partition
		p.out.Committed = position.Committed
		p.out.Owner = members[position.Owner]
		p.out.LastOwner = t.lastOwnerID
		p.out.TimeLagMethod = report.NoMethod
		if g.measurePartition(p) {
			g.partitions = append(g.partitions, p)
		}
	}
	if len(g.seen.Gaps) > 0 {
		g.out.UnmeasuredPartitions += g.tracks.unnamed()
	} else if !g.seen.Rebalancing {
		g.forgetUnnamedTracks()
	}
	for i := range g.all {
		g.all[i].named = false
	}
	g.gatherOwners(members)
}

// measurePartition reports whether the partition counts towards the verdict.
func (g *group) measurePartition(p *partition) bool {
	g.followSubscription(p)
	g.followAssignment(p)
	if p.config != nil && int(p.position.Partition) < len(p.config.Logs) {
		p.log = &p.config.Logs[p.position.Partition]
	}
	if p.log != nil && p.log.Problem == nil {
		p.out.Start, p.out.End = maybe.Of(p.log.Start), maybe.Of(p.log.End)
	}
	if !p.out.End.Known() || p.position.Unread {
		g.leaveUnmeasured(p)
		return false
	}
	g.count(p)
	if p.cursor.Or(-1) < p.committed.Or(-1) {
		p.emptyUntil = 0
	}
	g.date(p)
	g.setTenantsApart(p)
	before := trough{done: p.done, end: p.end}
	p.advance(p, g.now, max(g.history.window, g.baseWindow))
	if p.lastAge = float32(p.age); p.movedAt == g.now {
		p.gained = p.done - before.done
	}
	g.restartAfterStop(p, before, g.lastLook)
	return !p.unsubscribed
}

// topicInRound is what the positions on one topic share.
type topicInRound struct {
	name, escaped string
	config        *snapshot.Topic
	history       *topicHistory
	tracks        []*track
	objective     float64
}

func (g *group) topicNamed(name string) topicInRound {
	return topicInRound{name, names.Escape(name), g.snapshot.Topics[name], g.topics[name], g.tracks[name], g.topicObjective(name)}
}

func (g *group) trackOf(topic *topicInRound, position *snapshot.Position) *track {
	i, found := placeOf(topic.tracks, position.Partition)
	switch {
	case !found:
		topic.tracks = slices.Insert(topic.tracks, i, newTrack(topic.history, position.Partition, g.now))
		g.tracks[topic.name] = topic.tracks
	case topic.history != nil && topic.tracks[i].topic != topic.history:
		if topic.history.recreated {
			g.event(report.TopicRecreated, fmt.Sprintf("Topic %s was deleted and created again", topic.escaped))
		}
		topic.tracks[i] = newTrack(topic.history, position.Partition, g.now)
	}
	topic.tracks[i].named = true
	return topic.tracks[i]
}

func (g *group) followOwner(p *partition) {
	if g.lostOwner(p) {
		p.lostOwners = min(p.lostOwners+1, loopVisits)
	}
	if p.position.Owner != "" && p.position.Owner != p.lastOwnerID && p.measured {
		p.ownedSince = g.now
	}
	if !g.seen.Rebalancing || p.position.Owner != "" {
		p.owned = p.position.Owner != ""
	}
	p.lastOwnerID = cmp.Or(p.position.Owner, p.lastOwnerID)
}

// followSubscription keeps a topic that the group has left out of the totals,
// even while there are no settled members to ask.
func (g *group) followSubscription(p *partition) {
	if p.position.Owner != "" {
		p.abandoned = false
	}
	lostOwner := !p.unsubscribed && p.lastOwnerID != "" && g.history.membership.lostMembers(g.now-g.history.window)
	switch {
	case p.position.Unsubscribed && (p.abandoned || lostOwner):
		p.abandoned = true // Two services share the group's ID, and one has died.
	case p.position.Unsubscribed && !p.unsubscribed && g.now-p.movedAt <= recentlyReadWindows*g.history.window:
		g.event(report.TopicDropped, fmt.Sprintf(
			"No member subscribes to %s, which was being read until now: if another service shares this group ID, it may have died",
			p.out.Topic))
		fallthrough
	case p.position.Unsubscribed:
		p.unsubscribed = true
	case (len(g.seen.Members) > 0 && !g.seen.Rebalancing) || p.position.Committed.Or(-1) > p.committed.Or(-1):
		p.unsubscribed = false
	}
	if p.unsubscribed {
		p.note(report.Unsubscribed)
	}
}

func (g *group) leaveUnmeasured(p *partition) {
	p.note(report.Unmeasured)
	if p.unsubscribed {
		return
	}
	g.out.UnmeasuredPartitions++
	if p.log == nil || p.log.Problem == nil {
		return
	}
	if !slices.Contains(g.out.Problems, *p.log.Problem) {
		g.out.Problems = append(g.out.Problems, *p.log.Problem)
	}
	if p.log.Problem.Kind == report.NoLeader {
		g.offline = append(g.offline, p)
	}
}

// count does the offset arithmetic.
func (g *group) count(p *partition) {
	log, position := p.log, p.position
	committed, hasCommit := position.Committed.Get()
	if !hasCommit {
		p.head, p.waiting = log.Start, position.Pending.Or(log.End-log.Start)
		p.out.Counts = report.Counts{Expired: maybe.Of[int64](0), Uncommitted: maybe.Of(log.End - log.Start)}
		if p.leftUnassigned {
			p.out.Backlog, p.out.Uncommitted = maybe.Of(p.waiting), maybe.Of[int64](0)
			p.note(report.NoOwner)
		} else {
			p.mayBeIgnored = g.mayNeverRead(p)
			p.note(report.NeverCommitted)
		}
		return
	}
	p.cursor = position.Committed
	if p.cursor != p.committed {
		p.stalledHead, p.realHead, p.headMayBeDone = false, false, false
	}
	if lag, shared := position.ShareLag.Get(); shared {
		// A share group's start offset trails far behind its work.
		committed = max(committed, log.End-lag)
		p.cursor = maybe.Of(p.debounced(committed, log.End))
	}
	p.head = max(committed, log.Start)
	readable := max(0, log.End-p.head)
	p.waiting = min(readable, position.Pending.Or(readable))
	if g.settings.Isolation == ReadCommitted {
		p.waiting = max(0, p.waiting-position.Aborted)
		if position.HeldBack {
			p.waiting = log.End - log.Stable
		}
	}
	if position.Metadata != "" {
		g.readCommitNote(p, committed)
		// Markers count as finished too, so what was counted without them is no place to subtract from.
		p.waiting = min(p.waiting, readable-p.finished)
	}
	expired := max(0, log.Start-committed)
	p.out.Counts = report.Counts{
		Lag: maybe.Of(lagOf(position, log)), Backlog: maybe.Of(p.waiting),
		Expired: maybe.Of(expired), Uncommitted: maybe.Of[int64](0),
	}
	// One offset alone is often the marker that follows the last transaction.
	if expired > 1 {
		p.rewindAndExpiry = &rewindAndExpiry{p.rewind, series.Point[int64]{At: g.now, Value: expired}}
	} else if expired == 1 {
		p.note(report.MaybeMarker)
	}
	g.markAmbiguous(p, readable)
}

// lagOf takes a position that has a commit.
func lagOf(position *snapshot.Position, log *snapshot.Log) int64 {
	return position.ShareLag.Or(max(0, log.End-position.Committed.Or(0)))
}

// markAmbiguous marks a backlog that may hold fewer records than offsets, or none, and adds the notes that say why.
func (g *group) markAmbiguous(p *partition, readable int64) {
	position := p.position
	counted := position.Pending.Known()
	if p.finished > 0 {
		p.note(report.FinishedAhead)
	}
	switch {
	case p.waiting == 0:
		if readable > 0 && counted {
			p.note(report.OnlyMarkers)
		}
	case counted && position.Aborted >= p.waiting && g.settings.Isolation == "":
		p.ambiguous = true
	case counted && readable == 1 && p.log.Stable == p.log.End && g.mayCommitOneShort(p):
		p.ambiguous, p.headMayBeDone = true, true
	case !counted && !p.stalledHead && readable == 1 && p.log.Stable == p.log.End:
		p.ambiguous = true
		g.oneShort++
	case !counted && !p.stalledHead && g.mayBeAborted(p):
		p.ambiguous = true
	case !counted && (p.config.Compacted || (g.seen.Kind == report.Share && !position.ShareLag.Known())):
		p.note(report.UpperBound)
	}
	p.realHead = p.realHead || (counted && p.waiting > 0 && !p.ambiguous)
	if p.waiting > 0 && p.head < p.log.LocalStart {
		p.note(report.RemoteStorage)
	}
}

func (g *group) event(kind report.EventKind, message string) {
	g.history.record(report.Event{At: g.snapshot.At.UTC(), Kind: kind, Message: message})
}
