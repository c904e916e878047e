package assess

import (
	"cmp"
	"math"
	"slices"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const keptDepartures = 32

// roster follows each member from its arrival to its departure.
type roster struct {
	members    map[string]*memberHistory
	departures []departure
	// generations are the times of the rebalances that the commit log showed.
	generations []float64
	// returnedAt is the last look that found members where the one before had found none.
	returnedAt float64
	// pollLimit and sessionTimeout are what the commit log last showed, or 0.
	pollLimit, sessionTimeout float64
}

// memberHistory is what is remembered of one member.
type memberHistory struct {
	// joinedAt is never for one that was there when we began.
	joinedAt float64
	polls    polls
	// wasBusy says that it has been behind, and has not caught up since.
	wasBusy bool
	// listedAt is the last time that a look or a generation had it.
	listedAt float64
}

// departure is a member that has gone. Kafka never says why, so the reason is read from its silence.
type departure struct {
	id           string
	at, joinedAt float64
	// silence is how long it had held records without a commit, and inHand how many at most.
	silence float64
	inHand  int64
	reason  departureReason
	// afterLongPoll says that the polls before had been long, or that a burst had filled this one.
	afterLongPoll bool
}

type departureReason int

const (
	// closedOrDied is a deploy or a crash.
	closedOrDied departureReason = iota
	// leftInPoll is a departure during the longest poll yet, at no limit that we know of.
	leftInPoll
	// pollTimedOut is one at the poll limit, with enough records in hand to take that long.
	pollTimedOut
	// hungUntilLimit is one at the poll limit, with too few.
	hungUntilLimit
)

// learnRoster runs before the partitions are measured, so a departure is judged by what the member held at the last look.
func (g *group) learnRoster(lastLook float64) {
	r := &g.history.roster
	g.learnClient()
	wasEmpty := len(r.members) == 0 && lastLook != never

	// The log shows the members that came and went between two looks. It is read after the
	// group is described, so where the two disagree it is the newer.
	settled := map[string]bool{}
	for _, generation := range g.newGenerations(lastLook) {
		r.generations = appendLatest(r.generations, g.seconds(generation.At), keptRebalances)
		at := min(g.now, max(g.seconds(generation.At), math.Nextafter(lastLook, g.now)))
		for _, m := range generation.Members {
			if r.list(m.ID, at, at) {
				settled[m.ID] = true
			}
		}
		for _, id := range g.dropUnlisted(at) {
			settled[id] = true
		}
	}
	g.learnLimits()

	joinedAt := g.now
	if lastLook == never {
		joinedAt = never
	}
	for _, m := range g.seen.Members {
		if !settled[m.ID] {
			r.list(m.ID, g.now, joinedAt)
		}
	}
	for id := range settled {
		if m := r.members[id]; m != nil {
			m.listedAt = g.now
		}
	}
	g.dropUnlisted(g.now)
	if wasEmpty && len(r.members) > 0 {
		r.returnedAt = g.now
	}
}

// learnClient asks the commit log when the group is empty, since members that fail at once fall between looks.
func (g *group) learnClient() {
	members := g.seen.Members
	if log := g.seen.Log; len(members) == 0 && log != nil {
		for _, generation := range log.Generations {
			for _, m := range generation.Members {
				members = append(members, m.Member)
			}
		}
	}
	g.history.client = g.history.client.Update(g.seen.Name, g.seen.Kind, members)
	g.client = g.history.client
}

// newGenerations are those that the commit log has gained. Any before the first look are left to [past.Before].
func (g *group) newGenerations(lastLook float64) []snapshot.Generation {
	if g.seen.Log == nil || lastLook == never {
		return nil
	}
	r := &g.history.roster
	return lists.Filter(g.seen.Log.Generations, func(generation snapshot.Generation) bool {
		at := g.seconds(generation.At)
		return at > lastLook-clockTolerance && (len(r.generations) == 0 || at > r.generations[len(r.generations)-1])
	})
}

// list reports whether the member is new.
func (r *roster) list(id string, at, joinedAt float64) bool {
	m, known := r.members[id]
	if !known {
		m = &memberHistory{joinedAt: joinedAt, polls: polls{began: never, committedAt: never, behindAt: never, repeatedAt: never}}
		r.members[id] = m
	}
	m.listedAt = max(m.listedAt, at)
	return !known
}

// dropUnlisted turns the members that were last listed before a time into departures.
func (g *group) dropUnlisted(at float64) (gone []string) {
	r := &g.history.roster
	for id, m := range r.members {
		if m.listedAt < at {
			gone = append(gone, id)
		}
	}
	slices.Sort(gone) // For the same verdict every time.
	if len(gone) == 0 {
		return nil
	}
	committed := g.ownersThatCommitted()
	for _, id := range gone {
		r.departures = appendLatest(r.departures, g.departureOf(id, at, committed[id]), keptDepartures)
		delete(r.members, id)
	}
	return gone
}

// ownersThatCommitted are the members of the last look whose partitions have moved since.
func (g *group) ownersThatCommitted() map[string]bool {
	owners := map[string]bool{}
	for i := range g.positions {
		p := &g.positions[i]
		if t := g.tracks.of(p.Topic, p.Partition); t != nil && p.Committed.Or(0) > t.committed.Or(0) {
			owners[t.lastOwnerID] = true
		}
	}
	return owners
}

func (g *group) departureOf(id string, at float64, committed bool) departure {
	m := g.history.roster.members[id]
	d := departure{id: id, at: at, joinedAt: m.joinedAt}
	if m.polls.waiting == 0 {
		return d
	}
	d.silence, d.inHand = at-m.polls.began, g.mostInHand(&m.polls)
	expected, predictable := g.expectedPoll(&m.polls)
	d.afterLongPoll = g.history.longestPoll > 0 || (d.inHand >= burstPoll && atLeastHalf(expected, d.silence))
	limit, slack := g.pollLimit(), g.history.lookGap*limitLooks
	latest := limit + g.sessionTimeout() + slack
	if g.seen.Kind == report.Classic && g.lastLook < g.liveSince {
		latest += limit // The log has no record until the rebalance ends, which waits for the others' polls.
	}
	switch {
	case at == g.now && g.now-g.lastLook > stallCommits*g.roundGaps.Median()+clockTolerance:
		// It went while we could not look.
	case g.seen.Kind != report.Classic && limit > 0 && m.polls.beganAbout(at-limit, slack) &&
		d.inHand >= widePoll && g.commitsByPoll() && d.silence < nearlyAll*limit-slack:
		d.reason = pollTimedOut // Under KIP-848, Java's limit can count from a poll before the last commit.
	case committed:
		// It closed in good order. One that is evicted may not commit.
	case d.silence <= m.polls.timer()/regularShare:
		// Its next commit was not yet due.
	case limit > 0 && d.silence >= max(nearlyAll*limit-g.history.lookGap, limit/2) && d.silence <= latest:
		d.reason = pollTimedOut
		if d.inHand < widePoll || (predictable && hangFactor*expected < d.silence) {
			d.reason = hungUntilLimit
		}
		if d.silence <= g.sessionTimeout()+slack && d.reason == hungUntilLimit {
			d.reason = closedOrDied // A crash takes as long to be noticed.
		}
	case g.history.roster.pollLimit == 0 && g.commitsByPoll() && d.inHand >= widePoll &&
		d.silence > max(g.history.longestPoll-g.history.lookGap, stallCommits*g.history.lookGap, limitLooks*unseenPolls):
		d.reason = leftInPoll
	}
	return d
}

// learnLimits takes the shortest poll limit and the longest session timeout that the members have declared.
func (g *group) learnLimits() {
	log := g.seen.Log
	if log == nil {
		return
	}
	for i := range log.Generations {
		g.learnLimitsOf(&log.Generations[i])
	}
	if log.Latest != nil {
		g.learnLimitsOf(log.Latest)
	}
}

func (g *group) learnLimitsOf(generation *snapshot.Generation) {
	var polls, sessions []float64
	for _, m := range generation.Members {
		limit, known := m.RebalanceTimeout.Get()
		if known && (g.client.LoggedLimitIsPollLimit || (!g.client.Known() && limit != otherClientsRebalanceTimeout)) {
			polls = append(polls, limit.Seconds())
		}
		if timeout, known := m.SessionTimeout.Get(); known {
			sessions = append(sessions, timeout.Seconds())
		}
	}
	r := &g.history.roster
	if len(polls) > 0 {
		r.pollLimit = slices.Min(polls)
	}
	if len(sessions) > 0 {
		r.sessionTimeout = slices.Max(sessions)
	}
}

// pollLimit is the time between polls at which a member is evicted, or 0 if its client has none.
// Without the commit log it is the default of the client, or of Java's where the client is not known.
func (g *group) pollLimit() float64 {
	limit := g.client.DefaultPollLimit.Seconds()
	switch {
	case g.client.Known() && limit == 0:
		return 0
	case g.history.roster.pollLimit > 0:
		return g.history.roster.pollLimit
	case g.history.longestPoll > cmp.Or(limit, defaultPollLimit):
		return 0 // It has been raised.
	default:
		return cmp.Or(limit, defaultPollLimit)
	}
}

// sessionTimeout is how long a dead member stays in the group.
func (g *group) sessionTimeout() float64 {
	return cmp.Or(g.history.roster.sessionTimeout, g.client.DefaultSessionTimeout.Seconds(), defaultSessionTimeout)
}

// departuresAfter returns those after a time, for any of some reasons.
func (r *roster) departuresAfter(at float64, reasons ...departureReason) []departure {
	return lists.Filter(r.departures, func(d departure) bool { return d.at > at && slices.Contains(reasons, d.reason) })
}

// visitsAfter returns the members that came after a time and have died or left again, before any poll limit.
func (r *roster) visitsAfter(at float64) []departure {
	return lists.Filter(r.departuresAfter(at, closedOrDied, leftInPoll), func(d departure) bool { return d.joinedAt > at })
}
