package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/monitor/observe/kafka/dating"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// memoryTime is how long a fact that seldom changes is believed: a topic's
// settings, a denial, or anything about a topic that no group names any more.
const memoryTime = 5 * time.Minute

// topicMemory is what is kept about one incarnation of a topic.
type topicMemory struct {
	topic  *snapshot.Topic // As last seen.
	seen   time.Time
	dating dating.Topic

	// rights are the operations that we were last allowed, as the broker encodes them.
	rights      int32
	settings    settings
	readRefusal refusal
	readRevoked bool
}

// refusal is a broker's "no", remembered so that it is not asked for each round.
type refusal struct {
	note string
	// wasAllowed says that the right was held before.
	wasAllowed   bool
	since, until time.Time
}

func (r *refusal) active() bool { return time.Now().Before(r.until) }

// refuse records the denial of an optional right. One that we never held is somebody's
// choice. One that was taken away may be a slip, and soon be given back.
func (r *refusal) refuse(note string) {
	r.note = note
	if r.wasAllowed {
		r.renew(memoryTime)
	} else {
		r.until = time.Now().Add(memoryTime)
	}
}

// renew puts off the next try by a tenth of the time that the refusal has lasted, up to longest.
func (r *refusal) renew(longest time.Duration) {
	now := time.Now()
	if r.since.IsZero() {
		r.since = now
	}
	r.until = now.Add(min(now.Sub(r.since)/10, longest))
}

// remember ties the memory to this round's topics. It forgets all about a
// topic that was recreated, because its offsets now name other records.
func (o *Observer) remember(snap *snapshot.Snapshot, rights map[string]int32) {
	for name, topic := range snap.Topics {
		memory := o.topics[name]
		if memory == nil || memory.outdatedBy(topic) {
			memory = &topicMemory{}
			o.topics[name] = memory
		}
		if memory.topic == nil || topic.HasID() || !memory.topic.HasID() {
			memory.topic = topic
		}
		memory.seen = snap.At
		if now, told := rights[name]; told && now != memory.rights {
			memory.changeRights(now, !o.config.DescribeOnly)
		}
		memory.dating.Advance(topic)
	}
	for name, memory := range o.topics {
		if snap.At.Sub(memory.seen) > memoryTime {
			delete(o.topics, name)
		}
	}
}

// changeRights forgets what was allowed or refused, so that a change shows in the round that meets it.
func (m *topicMemory) changeRights(now int32, wantsRead bool) {
	m.readRefusal = refusal{}
	m.settings.expires = time.Time{}
	const read = 1 << kmsg.ACLOperationRead
	m.readRevoked = wantsRead && now >= 0 && now&read == 0 && (m.readRevoked || m.rights&read != 0)
	m.rights = now
}

func (m *topicMemory) unreadable() bool { return m.readRevoked || m.readRefusal.active() }

// outdatedBy reports whether topic is a new one under the same name. Without
// IDs, the sign of that is an offset that has gone back.
func (m *topicMemory) outdatedBy(topic *snapshot.Topic) bool {
	if topic.HasID() && m.topic.HasID() {
		return topic.ID != m.topic.ID
	}
	return m.dating.WentBack(topic)
}
