package assess

import (
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

const (
	// A history is taken up after an absence of up to a window, or of shortAbsence if that is longer. It then has a gap, as in an outage.
	// Any longer, and trouble that began meanwhile shows sooner to a monitor that starts afresh.
	shortAbsence = 60
	// lessonsLife is the absence, in seconds, after which consumers have too likely been changed.
	lessonsLife = series.Horizon
	// recallFor is for how many seconds the saved values are held, since the first rounds may be judged again when their past has come.
	recallFor = 5 * 60
)

// earlierRun is what another Assessor saved.
type earlierRun struct {
	values map[string]map[string][]byte
	// firstUsed is when the first entry was seen.
	firstUsed  time.Time
	unreadable func(error)
}

// recalled is how a group was taken up. It has an earlier run's causes where its whole history was not.
type recalled struct {
	causes []datedCause
	// seenAt is when they last stood, and until when the new history may take to find them again.
	seenAt, until float64
	// at is the look at which it was taken up.
	at float64
}

// Recall has the next rounds go on from what [Assessor.Changes] saved, as far as that still holds. Call it when the cluster is known.
// If it was called for another before, all that was learned is forgotten.
func (a *Assessor) Recall(load func(kind string) map[string][]byte, unreadable func(error)) {
	if a.memory != nil {
		*a = *New(a.settings)
	}
	earlier := &earlierRun{values: map[string]map[string][]byte{}, unreadable: unreadable}
	for _, kind := range []string{roundKind, lessonsKind, historyKind, topicKind} {
		earlier.values[kind] = load(kind)
	}
	a.memory = &memory{
		lessons: keysOf(earlier.values[lessonsKind], lessonMark{}), histories: keysOf(earlier.values[historyKind], never),
		topics: keysOf(earlier.values[topicKind], true), earlier: earlier,
	}
}

func keysOf[V any](values map[string][]byte, each V) map[string]V {
	keys := make(map[string]V, len(values))
	for key := range values {
		keys[key] = each
	}
	return keys
}

// recalling is a round in which saved values are taken up.
type recalling struct {
	*round
	*earlierRun
	// seenAt is the earlier run's last round.
	seenAt float64
	// takenTopics are those that this round has restored.
	takenTopics map[string]bool
}

// recall runs before a round learns anything. An entry is restored when it is first seen in full, in place of any past that was rebuilt.
func (r *round) recall() {
	if r.memory == nil || r.memory.earlier == nil || r.now < r.liveSince || len(r.snapshot.Groups)+len(r.snapshot.Queues) == 0 {
		return
	}
	c := &recalling{round: r, earlierRun: r.memory.earlier, takenTopics: map[string]bool{}}
	last := New(r.settings)
	if c.seenAt = c.read(roundKind, roundKey, "", last.storedRound); c.justNow(c.seenAt) && !r.hasRecalled {
		r.roundGaps, r.disks = last.roundGaps, last.disks
	}
	if r.groups == nil || r.queues == nil {
		r.groups, r.queues = map[string]*groupHistory{}, map[queueID]*queueHistory{}
	}
	r.hasRecalled = true
	allSeen := len(r.snapshot.Problems) == 0
	for i := range r.snapshot.Groups {
		seen := &r.snapshot.Groups[i]
		if seenInFull(seen, r.snapshot) {
			c.recallGroup(seen)
		} else {
			allSeen = false
		}
	}
	for i := range r.snapshot.Queues {
		seen := &r.snapshot.Queues[i]
		if seen.Problem == nil {
			c.recallQueue(seen)
		} else {
			allSeen = false
		}
	}
	if c.firstUsed.IsZero() {
		c.firstUsed = r.snapshot.At
	}
	if waited := r.now - r.seconds(c.firstUsed); waited > recallFor && (allSeen || waited > lessonsLife) {
		r.memory.earlier = nil
	}
}

// read returns when a value was written. It is never if there is none that can be read, or if its entry has changed shape.
func (c *recalling) read(kind, key, shape string, fields func(*saved.Form)) float64 {
	data := c.values[kind][key]
	if data == nil {
		return never
	}
	var savedShape string
	at, err := saved.Read(storedVersion, data, c.seconds, func(f *saved.Form) {
		saved.Field(f, "shape", &savedShape)
		fields(f)
	})
	if err != nil {
		delete(c.values[kind], key)
		c.unreadable(fmt.Errorf("%s %q: %w", kind, key, err))
	}
	if err != nil || savedShape != shape {
		return never
	}
	return at
}

// justNow is false for the future, as after a clock has been set back.
func (c *recalling) justNow(at float64) bool {
	return at < c.now && c.now-at <= max(c.baseWindow, shortAbsence)
}

// lessonsHold reports whether lessons that were written at a time are newer than the history, and are not too old.
func (c *recalling) lessonsHold(at, historyAt float64) bool {
	return at > historyAt && at < c.now && c.now-max(at, c.seenAt) <= lessonsLife
}

func (c *recalling) recallGroup(seen *snapshot.Group) {
	h := c.groups[seen.Name]
	if h == nil {
		h = newGroupHistory()
	} else if h.recalled != nil {
		return
	}
	key, shape, whole := entryKey("", names.Escape(seen.Name)), shapeOf(seen, c.snapshot), newGroupHistory()
	historyAt := c.read(historyKind, key, shape, whole.stored)
	if c.justNow(historyAt) && c.recallTopics(whole) {
		h = whole
	} else {
		historyAt = never
	}
	c.groups[seen.Name], h.recalled = h, &recalled{until: never, at: c.now}

	var causes []datedCause
	lessons := func(h *groupHistory) func(*saved.Form) {
		return func(f *saved.Form) {
			h.storedLessons(f)
			saved.List(f, "causes", &causes, (*datedCause).stored)
		}
	}
	// They are read apart first, so that half of a value is never used.
	if at := c.read(lessonsKind, key, shape, lessons(newGroupHistory())); c.lessonsHold(at, historyAt) {
		populatedAt := h.membership.populatedAt
		c.read(lessonsKind, key, shape, lessons(h))
		h.membership.populatedAt = max(h.membership.populatedAt, populatedAt)
		h.advisor.Resume(len(seen.Members))
		h.scalingTrials.since, h.scalingTrials.current.output = c.now, series.Flow{}
		h.recalled = &recalled{causes: causes, seenAt: max(at, c.seenAt), until: c.now + c.baseWindow, at: c.now}
	}
}

// recallTopics reports whether the topics of a history could be restored. One that this run has looked at itself stays as it is.
func (c *recalling) recallTopics(h *groupHistory) bool {
	for name, packed := range h.tracks {
		topic := c.topics[name]
		if !c.takenTopics[name] && (topic == nil || topic.ends.Last().At < c.liveSince) {
			earlier := new(topicHistory)
			if !c.justNow(c.read(topicKind, name, "", earlier.stored)) {
				return false
			}
			if topic == nil {
				topic = earlier
			}
			*topic, c.topics[name], c.takenTopics[name] = *earlier, topic, true // Other groups may point to it.
		}
		for i := range packed.links {
			packed.links[i].topic = topic
		}
	}
	return true
}

func (c *recalling) recallQueue(seen *snapshot.Queue) {
	id := queueID{seen.Vhost, seen.Name}
	h := c.queues[id]
	if h == nil {
		h = new(queueHistory)
	} else if h.recalled {
		return
	}
	key, whole := entryKey(names.Escape(seen.Vhost), names.Escape(seen.Name)), new(queueHistory)
	historyAt := c.read(historyKind, key, seen.Type, whole.stored)
	if c.justNow(historyAt) {
		h = whole
	} else {
		historyAt = never
	}
	c.queues[id], h.recalled = h, true
	if c.lessonsHold(c.read(lessonsKind, key, seen.Type, new(queueHistory).storedLessons), historyAt) {
		c.read(lessonsKind, key, seen.Type, h.storedLessons)
		h.advisor.Resume(seen.Consumers)
	}
}

// newInShareLog leaves out of a first reading what a restored history has already.
func (g *group) newInShareLog() *snapshot.ShareLog {
	if r := g.history.recalled; r == nil || r.at != g.now || g.seen.ShareLog == nil {
		return g.seen.ShareLog
	}
	log := *g.seen.ShareLog
	log.AcceptedEarlier = lists.Filter(log.AcceptedEarlier, func(a snapshot.Acceptance) bool { return g.seconds(a.At) > g.lastLook })
	if known := g.history.share.failures; len(known) > 0 {
		log.Failures = lists.Filter(log.Failures, func(f snapshot.FailedDelivery) bool { return f.At.After(known[len(known)-1].At) })
	}
	return &log
}

// findingAgain reports whether a history that was not restored has yet to find what an earlier run had.
func (h *groupHistory) findingAgain() bool {
	return h.recalled != nil && h.lookedAt <= h.recalled.until
}

// knownCauses are those of the last round or, while there are none yet, the earlier run's.
func (h *groupHistory) knownCauses() []datedCause {
	if len(h.verdict.causes) == 0 && h.findingAgain() {
		return h.recalled.causes
	}
	return h.verdict.causes
}

// recalledDate has an earlier run's onset of a cause, or never. After a long absence, records must have waited all through it.
func (g *group) recalledDate(cause report.Cause) datedCause {
	if !g.history.findingAgain() {
		return datedCause{since: never}
	}
	r := g.history.recalled
	i, away := slices.IndexFunc(r.causes, func(c datedCause) bool { return c.cause == cause }), r.at-r.seenAt
	if i < 0 || (away > max(g.baseWindow, shortAbsence) && oldestAge(g.partitions) < g.now-r.seenAt) {
		return datedCause{since: never}
	}
	return r.causes[i]
}
