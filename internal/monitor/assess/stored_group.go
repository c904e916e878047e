package assess

import (
	"cmp"

	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/client"
	"github.com/headway/headway/internal/monitor/saved"
)

// The names in the stored_*.go files are a stored format, of which testdata has a sample. Add to them, and never rename.
// A change of meaning takes a new storedVersion.

// storedLessons is what stays true of a group while nobody watches it.
func (h *groupHistory) storedLessons(f *saved.Form) {
	f.Object("advisor", h.advisor.Stored)
	f.Object("trials", h.scalingTrials.stored)
	saved.Field(f, "was_behind", &h.wasBehind)
	saved.Field(f, "has_committed", &h.hasCommitted)
	saved.Field(f, "reached_end", &h.reachedEnd)
	saved.Field(f, "seen_at_work", &h.seenAtWork)
	saved.Field(f, "like_job", &h.runs.likeJob)
	saved.Field(f, "run_ended", &h.runs.ended)
	saved.Field(f, "one_wait_trusted", &h.runs.trusted)
	h.runs.waits.Stored(f, "job_waits")
	f.Time("populated_at", &h.membership.populatedAt)
	library := h.client
	saved.Field(f, "client", &library.Name)
	f.Name("connector", &library.Connector)
	if saved.Field(f, "likely_client", &library.Likely); f.Reading() {
		h.client = client.Named(library.Name)
		h.client.Connector, h.client.Likely = library.Connector, library.Likely
	}
}

// stored is all that is remembered of a group, but for its topics.
func (h *groupHistory) stored(f *saved.Form) {
	h.storedLessons(f)
	saved.Field(f, "long_dead", &h.longDead)
	f.Time("since", &h.since)
	f.Time("looked_at", &h.lookedAt)
	saved.Field(f, "look_gap", &h.lookGap)
	saved.Field(f, "window", &h.window)
	saved.Field(f, "allowed_wait", &h.allowedWait)
	saved.Field(f, "seconds_each", &h.secondsEach)
	saved.Field(f, "longest_poll", &h.longestPoll)
	saved.Field(f, "timer", &h.timer)
	saved.Field(f, "poll_size", &h.pollSize)
	h.commitGaps.Stored(f, "commit_gaps")
	saved.Map(f, "last_commits", &h.lastCommits, cmp.Compare, func(member *string, at *float64, f *saved.Form) {
		f.Name("member", member)
		f.Time("at", at)
	})
	f.Time("resumed_at", &h.resumedAt)
	f.Time("disturbed_at", &h.disturbedAt)
	saved.Values(f, "events", &h.events)
	f.Object("membership", h.membership.stored)
	f.Object("roster", h.roster.stored)
	f.Object("runs", h.runs.stored)
	f.Object("verdict", h.verdict.stored)
	saved.Optional(f, "share", &h.share, (*shareHistory).stored)
	saved.Map(f, "delays", &h.delays, cmp.Compare, func(topic *string, d **delay, f *saved.Form) {
		if f.Name("topic", topic); f.Reading() {
			*d = newDelay(*topic)
		}
		(*d).stored(f)
	})
	h.tracks.stored(f)
}

func (s *scalingTrials) stored(f *saved.Form) {
	saved.Field(f, "members", &s.current.members)
	s.current.output.Stored(f, "output")
	f.Time("since", &s.since)
	saved.Field(f, "smaller_members", &s.smaller.members)
	s.smaller.output.Stored(f, "smaller_output")
}

func (m *membership) stored(f *saved.Form) {
	saved.Field(f, "member_hash", &m.memberHash)
	saved.Field(f, "size", &m.size)
	saved.Field(f, "epoch", &m.epoch)
	saved.Field(f, "rebalancing", &m.rebalancing)
	saved.Field(f, "just_settled", &m.justSettled)
	f.Time("settled_at", &m.settledAt)
	f.Time("unsettled_at", &m.unsettledAt)
	f.Time("left_at", &m.leftAt)
	f.Time("joined_at", &m.joinedAt)
	f.Time("grew_at", &m.grewAt)
	saved.Field(f, "peak", &m.peak)
	saved.Field(f, "looks", &m.looks)
	saved.Field(f, "unsettled_looks", &m.unsettledLooks)
	series.StoredNumbers(f, "rebalances", &m.rebalances)
}

func (r *roster) stored(f *saved.Form) {
	saved.Map(f, "members", &r.members, cmp.Compare, func(id *string, m **memberHistory, f *saved.Form) {
		if f.Name("id", id); f.Reading() {
			*m = new(memberHistory)
		}
		(*m).stored(f)
	})
	saved.List(f, "departures", &r.departures, (*departure).stored)
	saved.Table(f, "generations", &r.generations, func(at *float64, f *saved.Form) { f.Time("at", at) })
	f.Time("returned_at", &r.returnedAt)
	saved.Field(f, "poll_limit", &r.pollLimit)
	saved.Field(f, "session_timeout", &r.sessionTimeout)
}

func (m *memberHistory) stored(f *saved.Form) {
	f.Time("joined_at", &m.joinedAt)
	saved.Field(f, "was_busy", &m.wasBusy)
	f.Time("listed_at", &m.listedAt)
	p := &m.polls
	f.Time("poll_began", &p.began)
	saved.Field(f, "waiting", &p.waiting)
	f.Time("committed_at", &p.committedAt)
	f.Time("behind_at", &p.behindAt)
	saved.Field(f, "most_served", &p.mostServed)
	f.Time("repeated_at", &p.repeatedAt)
	recent := p.recent[:]
	saved.Table(f, "polls", &recent, func(one *poll, f *saved.Form) {
		saved.Field(f, "seconds", &one.seconds)
		saved.Field(f, "records", &one.records)
		saved.Field(f, "waiting", &one.waiting)
		saved.Field(f, "long", &one.long)
		saved.Field(f, "timed", &one.timed)
	})
	copy(p.recent[:], recent)
}

func (d *departure) stored(f *saved.Form) {
	f.Name("id", &d.id)
	f.Time("at", &d.at)
	f.Time("joined_at", &d.joinedAt)
	saved.Field(f, "silence", &d.silence)
	saved.Field(f, "in_hand", &d.inHand)
	saved.Field(f, "after_long_poll", &d.afterLongPoll)
	saved.Word(f, "reason", &d.reason, map[departureReason]string{
		closedOrDied: "", leftInPoll: "left_in_poll", pollTimedOut: "poll_timed_out", hungUntilLimit: "hung_until_limit",
	})
}

func (r *runs) stored(f *saved.Form) {
	f.Time("began", &r.began)
	saved.Field(f, "found_wait", &r.foundWait)
	f.Time("caught_up_at", &r.caughtUpAt)
	saved.Field(f, "unseen", &r.unseen)
	saved.Field(f, "last_wait", &r.lastWait)
	f.Time("measured_at", &r.measuredAt)
}

func (d *delay) stored(f *saved.Form) {
	series.StoredNumbers(f, "holds", &d.holds)
	d.recent.Stored(f, "recent")
	saved.Field(f, "least", &d.least)
	f.Time("prompt_at", &d.promptAt)
	saved.Field(f, "usual", &d.usual)
	f.Time("steady_since", &d.steadySince)
	f.Time("first_at", &d.first.At)
	saved.Field(f, "first_hold", &d.first.Value)
}

func (v *verdict) stored(f *saved.Form) {
	saved.Field(f, "rising", &v.rising)
	f.Time("rising_at", &v.risingAt)
	f.Time("falling_at", &v.fallingAt)
	saved.Field(f, "root", &v.root)
	saved.List(f, "causes", &v.causes, (*datedCause).stored)
	s := &v.shift
	saved.Field(f, "shift", &s.cause)
	f.Object("rise", s.rise.Stored)
	s.fall.before.Stored(f, "before_fall")
	saved.Field(f, "fall_certainty", &s.fall.certainty)
	saved.Optional(f, "fall", &s.fall.step, (*series.Step).Stored)
	saved.Field(f, "shift_partitions", &s.partitions)
}

func (c *datedCause) stored(f *saved.Form) {
	saved.Field(f, "cause", &c.cause)
	f.Time("since", &c.since)
	saved.Field(f, "rough", &c.rough)
}

func (h *shareHistory) stored(f *saved.Form) {
	saved.Table(f, "failures", &h.failures, func(d *failure, f *saved.Form) {
		f.Time("at", &d.at)
		saved.Field(f, "logged_at", &d.At)
		f.Name("topic", &d.Topic)
		saved.Field(f, "partition", &d.Partition)
		saved.Field(f, "first", &d.First)
		saved.Field(f, "last", &d.Last)
		saved.Field(f, "deliveries", &d.Deliveries)
		saved.Field(f, "archived", &d.Archived)
		saved.Field(f, "burst", &d.burst)
		saved.Field(f, "held", &d.held)
	})
	series.StoredNumbers(f, "accepted", &h.accepted)
	saved.Field(f, "burst", &h.burst)
	f.Time("burst_at", &h.burstAt)
	f.Time("failing_since", &h.failingSince)
	f.Time("still_since", &h.stillSince)
	f.Time("resumed_at", &h.resumedAt)
	saved.Field(f, "lost_records", &h.loss.records)
	f.Time("first_lost_at", &h.loss.first)
	f.Time("last_lost_at", &h.loss.last)
	saved.Field(f, "lost_deliveries", &h.loss.deliveries)
	inOrder := func(a, b shareKey) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition))
	}
	saved.Map(f, "lost", &h.loss.spans, inOrder, func(key *shareKey, span *[2]int64, f *saved.Form) {
		f.Name("topic", &key.topic)
		saved.Field(f, "partition", &key.partition)
		saved.Field(f, "offsets", span)
	})
}
