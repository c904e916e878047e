package assess

import (
	"cmp"
	"math"
	"slices"

	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
)

// Most consumers are poll loops: they take what waits, up to some hundreds of records and
// often from one partition, work through it, and only then commit. So the further one
// falls behind, the rarer its commits are. This file works out how long a member's
// silence can be work, from how many records it may have in hand and how fast it has been.

const keptPolls = 3

// polls is one member's work between its commits.
type polls struct {
	// began is when the work in hand can have begun: at its last commit, when it was given its partitions, or when records came.
	began float64
	// waiting is how many records were there to be taken then.
	waiting int64
	// committedAt is its last commit that moved.
	committedAt float64
	// behindAt is its last commit of records that had waited long, and mostServed the longest wait in that spell.
	behindAt, mostServed float64
	// repeatedAt is its last commit that moved nothing, which only the commit log shows.
	repeatedAt float64
	// recent are the last that ended, newest first.
	recent [keptPolls]poll
}

type poll struct {
	seconds float64
	// records were committed, of those that were waiting.
	records, waiting int64
	// long says that it was wide, and took longer than any timer explains. Its member then worked without a pause.
	long bool
	// timed says that it left next to nothing, as a commit does that a timer makes.
	timed bool
}

// beganAbout reports whether one of the last long polls began at about a time.
func (p *polls) beganAbout(at, slack float64) bool {
	began := p.began
	for _, one := range p.recent {
		if began -= one.seconds; !one.long {
			return false
		}
		if math.Abs(began-at) <= slack {
			return true
		}
	}
	return false
}

// secondsEach is the time that a record takes, or 0 when unknown. Only a long poll shows it. Short ones give no more than a
// bound, since a member that keeps up also idles.
func (p *polls) secondsEach() float64 {
	var seconds, records, each float64
	for i, one := range p.recent {
		seconds, records = seconds+one.seconds, records+float64(one.records)
		if one.long && i < len(p.recent)-1 {
			each = max(each, one.seconds/float64(one.records))
		}
	}
	if each > 0 || records == 0 {
		return each
	}
	return seconds / records
}

// timer is the longest recent time between commits that a timer made.
func (p *polls) timer() (seconds float64) {
	for _, one := range p.recent {
		if one.long {
			break
		}
		if one.timed {
			seconds = max(seconds, one.seconds)
		}
	}
	return seconds
}

// outlastsTimer reports whether a silence is more than a member's usual wait for its next commit.
func (g *group) outlastsTimer(m *polls, silence float64) bool {
	if m.recent[0].records == 0 && g.history.longestPoll == 0 {
		return silence > stallCommits*max(g.interval, g.history.timer) && (g.client.Known() || g.history.timer > 0)
	}
	return silence > stallCommits*m.timer()
}

// learnPolls follows each member's commits, and finds the members that are in a long poll.
func (g *group) learnPolls() {
	if g.seen.Kind == report.Share {
		return // Its members hold no partitions.
	}
	var paces, timers []float64
	for _, o := range g.owners {
		if o.history == nil {
			continue
		}
		g.learnPoll(o)
		if each := o.history.polls.secondsEach(); each > 0 {
			paces, timers = append(paces, each), append(timers, o.history.polls.timer())
		}
	}
	g.history.secondsEach = cmp.Or(series.Median(paces), g.history.secondsEach)
	if len(timers) > 0 {
		g.history.timer = series.Median(timers)
	}
}

func (g *group) learnPoll(o *owner) {
	m := &o.history.polls
	var gained int64
	at, late, left, afresh := never, 0.0, 0.0, g.history.membership.justSettled
	for _, p := range o.partitions {
		afresh = afresh || p.newOwner || p.rewind.at == g.now || ((p.wasOutOfSight || p.stoodBefore) && p.gained > 0)
		if p.gained > 0 {
			gained, at = gained+p.gained, max(at, p.committedAt)
			late = max(late, p.ageBefore-p.delay.usual-max(p.interval, g.commitTimer()))
			left = max(left, p.age-p.delay.usual)
		} else {
			m.repeatedAt = max(m.repeatedAt, p.writtenAt)
		}
	}
	waits := g.waitBuffer[:0]
	for _, p := range o.partitions {
		passedOver := p.stoodBefore && p.stoodAlone && m.committedAt > p.waitingSince+g.history.lookGap
		if p.waiting > 0 && !p.ambiguous && !p.mayBeIgnored && p.delay.usual == 0 && !passedOver {
			waits = append(waits, p)
		}
	}
	g.waitBuffer = waits
	firstCame := g.now - oldestAge(waits)
	// A rebalance gives no fresh start to a member that stood before it, with the same partitions.
	stands := slices.ContainsFunc(waits, func(p *partition) bool { return p.stoodBefore && !p.newOwner })
	switch {
	case gained > 0:
		if m.began != never && at > m.began && !afresh {
			g.endPoll(m, poll{seconds: at - m.began, records: gained, waiting: m.waiting}, left-(g.now-at))
		}
		g.noteServed(m, late)
		m.began, m.committedAt = max(m.began, at), at
		if firstCame > g.lastLook && at == g.now {
			m.began = firstCame // It had caught up, so its commit came before that record.
		}
	case m.began == never || len(waits) == 0 || (afresh && !g.seen.Rebalancing && !stands):
		m.began = g.now
	case m.waiting == 0 && firstCame < g.now:
		m.began = max(m.began, firstCame)
	case g.lastLook-m.began > unseenPolls:
		return
	}
	// What has come since then is not in hand. But within one look, a burst may have come first.
	sinceTaken := max(0, g.now-m.began-unseenPolls)
	unsure := min(sinceTaken, limitLooks*g.roundGaps.Median())
	later := inflowOf(waits, g.now-g.baseWindow).Rate() * unsure
	if sinceTaken > unsure {
		later = inflowOf(waits, g.now-sinceTaken).Count
	}
	m.waiting = max(backlogOf(waits)-int64(later), int64(len(waits)))
}

// commitTimer is how far apart the commits of the client at hand are by default, when polls are short.
func (g *group) commitTimer() float64 {
	return max(g.client.DefaultCommitInterval.Seconds(), unseenPolls)
}

// noteServed learns from how much longer than usual the oldest record of a commit had waited.
func (g *group) noteServed(m *polls, late float64) {
	if late < lastingShare*g.baseWindow {
		return
	}
	if m.behindAt < m.committedAt-g.history.lookGap {
		m.mostServed = 0
	}
	m.behindAt, m.mostServed = g.now, max(m.mostServed, late)
}

// endPoll takes the age of the oldest record that the commit left. A poll leaves all that came while it ran; a timer leaves next to none.
func (g *group) endPoll(m *polls, ended poll, left float64) {
	timer := max(g.commitTimer(), g.history.lookGap)
	ended.timed = !atLeastHalf(left, ended.seconds)
	ended.long = !ended.timed && ended.records >= widePoll && ended.seconds > max(limitLooks*timer, m.timer()/regularShare)
	copy(m.recent[1:], m.recent[:])
	if m.recent[0] = ended; !ended.long {
		return
	}
	h := g.history
	h.longestPoll = max(h.longestPoll, ended.seconds)
	if ended.records == m.recent[1].records && ended.records < ended.waiting {
		h.pollSize = ended.records
	} else if ended.records > h.pollSize {
		h.pollSize = 0
	}
}

// mostInHand is the most records that a member can be working through.
func (g *group) mostInHand(m *polls) int64 {
	widest, partial := int64(0), true
	for _, one := range m.recent {
		widest = max(widest, one.records)
		partial = partial && one.records > 0 && !atLeastHalf(one.records, one.waiting)
	}
	most := m.waiting
	if size := cmp.Or(g.history.pollSize, int64(g.client.DefaultPollSize)); size > 0 {
		most = min(most, max(size, widest))
	}
	if partial {
		most = min(most, growthPerPoll*widest) // It takes a part of what waits each time, by some limit of its own.
	}
	return most
}

// expectedPoll is how long the work in hand should take at most. A new member is taken to be as fast as the others.
func (g *group) expectedPoll(m *polls) (seconds float64, known bool) {
	each := cmp.Or(m.secondsEach(), g.history.secondsEach)
	return each * float64(g.mostInHand(m)), each > 0
}

// silence is how long a member has had records without a commit.
func (g *group) silence(o *owner) float64 {
	if o.history == nil || o.history.polls.waiting == 0 {
		return 0
	}
	return g.now - o.history.polls.began
}

// commitsByPoll reports whether the members may hold their commits back until a whole poll is done.
func (g *group) commitsByPoll() bool {
	return !g.client.CommitsAsItGoes || g.history.pollSize > 0
}

// mayBePolling reports whether a member has enough in hand to explain a long silence, and has not outlasted it.
func (g *group) mayBePolling(o *owner) bool {
	if o.history == nil || o.reportsVitals() || !g.commitsByPoll() {
		return false
	}
	neverSeenAtWork := o.history.joinedAt == never && o.history.polls.committedAt == never
	if neverSeenAtWork && g.history.longestPoll == 0 && oldestAge(o.partitions) > g.watched() {
		return false // It stood before we came, and no member has shown that polls are long.
	}
	expected, _ := g.expectedPoll(&o.history.polls)
	longest := cmp.Or(g.pollLimit(), math.Max(longestTurn, g.history.longestPoll)) + limitLooks*g.history.lookGap
	return g.mostInHand(&o.history.polls) >= widePoll && expected >= g.shortestLongPoll() &&
		g.silence(o) <= min(stallCommits*expected, longest)
}

// shortestLongPoll is more than a timer leaves between commits, however short the window.
func (g *group) shortestLongPoll() float64 {
	return max(lastingShare*g.baseWindow, limitLooks*unseenPolls)
}

// findLongPolls marks the members that work flat out between rare commits.
func (g *group) findLongPolls() {
	lasting := g.shortestLongPoll()
	for _, o := range g.owners {
		if o.history == nil {
			continue
		}
		m := &o.history.polls
		o.polling = g.mayBePolling(o)
		expected, _ := g.expectedPoll(m)
		wide := !o.reportsVitals() && g.commitsByPoll() && g.mostInHand(m) >= widePoll
		silent := g.silence(o) >= lasting
		o.mayHaveSlowed = silent && wide && g.silence(o) < hangFactor*expected
		o.inLongPoll = silent && o.polling && g.outlastsTimer(m, g.silence(o))
		if last := m.recent[0]; o.polling && last.long && last.seconds >= lasting {
			o.wait = last.seconds
		}
		if o.inLongPoll {
			o.wait = max(o.wait, g.silence(o))
		}
		for i := 0; o.busy() && i < len(o.partitions); i++ {
			o.onset = max(o.onset, o.partitions[i].clearAt)
		}
		// A member that has lately served old records will come to its other partitions in turn.
		if g.now-m.behindAt < lasting || (o.polling && m.behindAt >= m.committedAt) {
			o.served = m.mostServed
		}
	}
}

// fullPoll is how long a member's polls will take once they are full, or 0 if it is not seen to commit by the poll.
func (g *group) fullPoll(o *owner) float64 {
	if o.history == nil || o.reportsVitals() || !g.commitsByPoll() {
		return 0
	}
	m, full := &o.history.polls, 0.0
	for _, one := range m.recent[:2] {
		if one.long {
			full = max(full, one.seconds/float64(one.records)*float64(g.fullPollSize(m)))
		}
	}
	if o.inLongPoll {
		full = max(full, g.silence(o))
	}
	return full
}

func (g *group) fullPollSize(m *polls) int64 {
	return max(cmp.Or(g.history.pollSize, int64(g.client.DefaultPollSize), g.mostInHand(m)), m.recent[0].records, 1)
}
