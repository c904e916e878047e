package assess

import (
	"cmp"
	"slices"

	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/saved"
)

func (p *packedTracks) stored(f *saved.Form) {
	var packer trackPacker
	open := map[string][]*track(packer.unpack(*p))
	saved.Map(f, "topics", &open, cmp.Compare, func(topic *string, onTopic *[]*track, f *saved.Form) {
		f.Name("topic", topic)
		saved.List(f, "partitions", onTopic, func(t **track, f *saved.Form) {
			if f.Reading() {
				*t = new(track)
			}
			(*t).stored(f)
		})
		f.Require(slices.IsSortedFunc(*onTopic, func(a, b *track) int { return cmp.Compare(a.number, b.number) }), "partitions in order")
	})
	if f.Reading() {
		*p = packedTracks{}
		packer.pack(open, *p)
	}
}

func (t *track) stored(f *saved.Form) {
	if f.Reading() {
		*t = *newTrack(nil, 0, 0)
	}
	saved.Field(f, "partition", &t.number)
	saved.Field(f, "committed", &t.committed)
	saved.Field(f, "start", &t.start)
	saved.Field(f, "end", &t.end)
	saved.Field(f, "stable", &t.stable)
	saved.Field(f, "end_when_owned", &t.endWhenOwned)
	owner := t.ownerID()
	f.Name("owner", &owner)
	t.owned = owner != ""
	f.Name("last_owner", &t.lastOwnerID)
	saved.Field(f, "unsubscribed", &t.unsubscribed)
	saved.Field(f, "measured", &t.measured)
	saved.Field(f, "doubtful_head", &t.doubtfulHead)
	saved.Field(f, "stalled_head", &t.stalledHead)
	saved.Field(f, "real_head", &t.realHead)
	saved.Field(f, "head_may_be_done", &t.headMayBeDone)
	saved.Field(f, "abandoned", &t.abandoned)
	saved.Field(f, "left_unassigned", &t.leftUnassigned)
	saved.Field(f, "was_stopped", &t.wasStopped)
	saved.Field(f, "lost_owners", &t.lostOwners)
	saved.Field(f, "last_age", &t.lastAge)
	saved.Field(f, "done", &t.done)
	saved.Field(f, "done_above", &t.doneAbove)
	saved.Optional(f, "vitals", &t.vitalsHistory, (*vitalsHistory).stored)
	t.packed.stored(f)
	t.cadence.gaps.Stored(f, "commit_gaps")
	t.cadence.waits.Stored(f, "commit_waits")
	f.Time("moved_at", &t.movedAt)
	f.Time("worked_at", &t.workedAt)
	f.Time("measured_at", &t.measuredAt)
	f.Time("owned_since", &t.ownedSince)
	f.Time("waiting_since", &t.waitingSince)
	f.Time("clear_at", &t.clearAt)
	t.keptUp.Stored(f, "kept_up")
	f.Time("lagging_since", &t.laggingSince)
	saved.Field(f, "wait_at_commit", &t.waitAtCommit)
	saved.Field(f, "empty_until", &t.emptyUntil)
	saved.Field(f, "arrival_offset", &t.arrival.offset)
	f.Time("arrived_after", &t.arrival.after)
	f.Time("arrived_about", &t.arrival.likely)
	f.Time("arrived_by", &t.arrival.by)

	rare := *t.rewindAndExpiry
	f.Time("rewound_at", &rare.rewind.at)
	saved.Field(f, "rewound_from", &rare.rewind.from)
	saved.Field(f, "rewound_to", &rare.rewind.to)
	f.Time("expired_at", &rare.lastExpired.At)
	if saved.Field(f, "expired", &rare.lastExpired.Value); rare != *t.rewindAndExpiry {
		t.rewindAndExpiry = new(rare)
	}
	f.Time("logged_at", &t.loggedAt)
	saved.Optional(f, "tenants", &t.tenants, (*tenantHistory).stored)
}

func (h *tenantHistory) stored(f *saved.Form) {
	saved.Field(f, "commit", &h.commit)
	saved.Field(f, "front", &h.front)
	f.Time("commit_moved_at", &h.commitMovedAt)
	saved.Field(f, "finished_to", &h.finishedTo)
	saved.Field(f, "was_down", &h.wasDown)
	f.Time("down_at", &h.downAt)
	series.StoredNumbers(f, "records", &h.records)
}

func (p *packedTroughs) stored(f *saved.Form) {
	troughs := p.unpack(nil)
	series.StoredPoints(f, "troughs", &troughs, func(t *trough, f *saved.Form) {
		saved.Field(f, "done", &t.done)
		saved.Field(f, "end", &t.end)
	})
	if f.Reading() {
		p.pack(troughs[max(0, len(troughs)-keptTroughs):])
	}
}

func (v *vitalsHistory) stored(f *saved.Form) {
	saved.Field(f, "stamp", &v.stamp)
	f.Time("written_at", &v.writtenAt)
	f.Time("looked_at", &v.lookedAt)
	series.StoredNumbers(f, "limits", &v.limits)
}

func (h *topicHistory) stored(f *saved.Form) {
	saved.Field(f, "id", &h.id)
	saved.Field(f, "recreated", &h.recreated)
	f.Time("since", &h.since)
	saved.Field(f, "first_partitions", &h.firstPartitions)
	saved.Field(f, "transactional", &h.transactional)
	latest := &ends{}
	series.StoredPoints(f, "ends", &h.ends, func(e **ends, f *saved.Form) {
		var offsets []int64
		for i := 0; *e != nil && i < len((*e).base); i++ {
			offsets = append(offsets, (*e).of(int32(i)))
		}
		if saved.Values(f, "offsets", &offsets); f.Reading() {
			latest = latest.then(offsets)
			*e = latest
		}
	})
	f.Require(len(h.ends) > 0, "the ends of its logs")
	saved.Field(f, "size_bytes", &h.size.bytes)
	saved.Field(f, "size_ends", &h.size.ends)
	saved.Field(f, "size_retained", &h.size.retained)
	saved.Field(f, "added_bytes", &h.size.addedBytes)
	saved.Field(f, "added_offsets", &h.size.addedOffsets)
	f.Object("input", h.flow.stored)
}

func (i *inputFlow) stored(f *saved.Form) {
	f.Time("changed_at", &i.changedAt)
	f.Time("grew_at", &i.grewAt)
	saved.Field(f, "longest_lull", &i.longestLull)
	saved.Field(f, "stopped", &i.stopped)
}

func storedDisks(f *saved.Form, disks *map[diskID]series.Series[diskUse]) {
	inOrder := func(a, b diskID) int { return cmp.Or(cmp.Compare(a.broker, b.broker), cmp.Compare(a.dir, b.dir)) }
	saved.Map(f, "disks", disks, inOrder, func(id *diskID, use *series.Series[diskUse], f *saved.Form) {
		saved.Field(f, "broker", &id.broker)
		f.Name("dir", &id.dir)
		series.StoredPoints(f, "use", use, func(u *diskUse, f *saved.Form) {
			saved.Field(f, "usable", &u.usable)
			saved.Field(f, "logs", &u.logs)
		})
		f.Require(len(*use) > 0, "a look at a disk")
	})
}
