package assess

import (
	"hash/fnv"
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/client"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/scale"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	keptEvents     = 20
	keptRebalances = 64
)

// groupHistory is what is remembered of one group.
type groupHistory struct {
	// wasBehind says that some look found it in trouble, or with much of its objective used.
	wasBehind bool
	// hasCommitted says that some look found a commit, and reachedEnd that one stood at the end of a log.
	hasCommitted, reachedEnd bool
	// seenAtWork says that some look found a member or a new commit, and longDead that none did and that it was gone for days before.
	seenAtWork, longDead bool
	tracks               packedTracks
	// The first and the latest look, and the longest recent time between two.
	since, lookedAt, lookGap float64
	// window is the stretched window of the latest look.
	window     float64
	membership membership
	roster     roster
	members    shownMembers
	client     client.Client
	runs       runs
	// delays are by topic. allowedWait is the wait by design that the default objective is counted from.
	delays      map[string]*delay
	allowedWait float64
	// secondsEach is the members' latest time for a record, pollSize the width that their polls were seen to stop at, and
	// longestPoll the longest that ended in a commit. Each is 0 when unknown.
	secondsEach, longestPoll float64
	// timer is the members' usual time between commits, while their polls are short.
	timer    float64
	pollSize int64
	// commitGaps are the usual times between a member's commits in the last looks' logs, and lastCommits each member's latest.
	commitGaps  series.Durations
	lastCommits map[string]float64
	// resumedAt is the last look that found work going on again where it had stopped.
	resumedAt     float64
	verdict       verdict
	scalingTrials scalingTrials
	events        []report.Event
	advisor       scale.Advisor
	// disturbedAt is the last look at which output said nothing of capacity.
	disturbedAt float64
	// share is nil but in a share group.
	share *shareHistory
	// recalled is nil until what an earlier run saved has been looked for.
	recalled *recalled
}

func newGroupHistory() *groupHistory {
	return &groupHistory{
		tracks: packedTracks{}, since: never, lookedAt: never, disturbedAt: never, resumedAt: never,
		roster: roster{members: map[string]*memberHistory{}, returnedAt: never}, client: client.Unknown,
		runs: runs{began: never}, delays: map[string]*delay{}, verdict: verdict{risingAt: never, fallingAt: never},
		membership: membership{settledAt: never, unsettledAt: never, populatedAt: never, leftAt: never, joinedAt: never, grewAt: never},
	}
}

func (h *groupHistory) look(now float64) {
	if h.since == never {
		h.since = now
	} else {
		h.lookGap = max(now-h.lookedAt, fadePerLook*h.lookGap)
	}
	h.lookedAt = now
}

// forgetArrivals leaves nothing that was learned of when records came, or of what an offset holds.
func (h *groupHistory) forgetArrivals(packer *trackPacker) {
	h.reachedEnd = false
	tracks := packer.unpack(h.tracks)
	for t := range tracks.all() {
		t.arrival, t.emptyUntil, t.doubtfulHead, t.stalledHead = arrival{offset: -1}, 0, false, false
	}
	packer.pack(tracks, h.tracks)
}

func (h *groupHistory) record(event report.Event) {
	if !slices.Contains(h.events, event) {
		h.events = appendLatest(h.events, event, keptEvents)
	}
}

func appendLatest[T any](list []T, item T, limit int) []T {
	return append(list[max(0, len(list)-limit+1):], item)
}

// membership follows who is in a group, to count its rebalances.
type membership struct {
	memberHash  uint64 // A hash of the member IDs, in any order.
	size        int
	epoch       maybe.Value[int32]
	rebalancing bool
	// justSettled says that this look is the first since a rebalance in which all stopped work.
	justSettled bool
	// The last looks that found the group not rebalancing, and not empty.
	settledAt, populatedAt float64
	// unsettledAt is the last that found it rebalancing.
	unsettledAt float64
	// The last looks that found members gone, and new ones.
	leftAt, joinedAt float64
	// grewAt is the last that found more than the rebalance under way has had, which is peak.
	grewAt float64
	peak   int
	// The looks so far, and those of them that found a rebalance under way.
	looks, unsettledLooks int
	// rebalances hold the size of the group before each.
	rebalances []series.Point[int]
}

// hashOf is the same in every process, since it is saved.
func hashOf(id string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(id))
	return h.Sum64()
}

// learn reports whether a rebalance has begun since the last look.
func (m *membership) learn(g *snapshot.Group, now float64) bool {
	var memberHash uint64
	for _, member := range g.Members {
		memberHash += hashOf(member.ID)
	}
	changed := memberHash != m.memberHash || g.Epoch != m.epoch
	// The change that ends a rebalance belongs to it.
	ending := m.rebalancing && !g.Rebalancing
	began := m.looks > 0 && ((changed && !ending) || (g.Rebalancing && !m.rebalancing))
	if began {
		m.rebalances = appendLatest(m.rebalances, series.Point[int]{At: now, Value: m.size}, keptRebalances)
	}
	if len(g.Members) < m.size {
		m.leftAt = now
	} else if memberHash != m.memberHash && m.looks > 0 {
		m.joinedAt = now
	}
	if len(g.Members) > m.peak {
		m.peak, m.grewAt = len(g.Members), now
	} else if !g.Rebalancing {
		m.peak = len(g.Members)
	}
	m.justSettled = ending && g.Kind == report.Classic
	m.memberHash = memberHash
	m.size = len(g.Members)
	m.epoch = g.Epoch
	m.rebalancing = g.Rebalancing
	m.looks++
	if g.Rebalancing {
		m.unsettledLooks++
		m.unsettledAt = now
	} else {
		m.settledAt = now
	}
	if len(g.Members) > 0 {
		m.populatedAt = now
	}
	return began
}

// after returns the rebalances that began after a time.
func (m *membership) after(at float64) []series.Point[int] {
	i := slices.IndexFunc(m.rebalances, func(p series.Point[int]) bool { return p.At > at })
	if i < 0 {
		return nil
	}
	return m.rebalances[i:]
}

// lastRebalance is when the latest began, or never.
func (m *membership) lastRebalance() float64 {
	if len(m.rebalances) == 0 {
		return never
	}
	return m.rebalances[len(m.rebalances)-1].At
}

// allLeft reports whether the members were seen and have all left.
func (m *membership) allLeft() bool { return m.size == 0 && m.populatedAt != never }

// lostMembers reports whether members have left since a time, with no deploy under way that replaced them.
func (m *membership) lostMembers(since float64) bool {
	return m.leftAt >= since && m.leftAt-m.joinedAt > longestRollout
}
