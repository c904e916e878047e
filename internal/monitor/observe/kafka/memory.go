package kafka

import (
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// memoryTime is how long a fact that seldom changes is believed: a topic's
// settings, a denial, or anything about a topic that no group names any more.
const memoryTime = 5 * time.Minute

// topicMemory is what is kept about one incarnation of a topic.
type topicMemory struct {
	topic *snapshot.Topic // As last seen.
	seen  time.Time
	logs  []logMemory
	// datings are shared by the groups that stand at their offsets.
	datings map[datingKey]*dating

	// rights are the operations that we were last allowed, as the broker encodes them.
	rights      int32
	settings    settings
	readRefusal refusal
	readRevoked bool
	recall      *recall
	recalled    bool
}

type datingKey struct {
	partition int32
	offset    int64
}

// logMemory is what is kept about one partition.
type logMemory struct {
	start, end int64
	// firstEnd is the end at the first look, if known is set. An idle log did not grow before the last.
	firstEnd    int64
	known, idle bool
	// turn is the last round that began a dating here.
	turn int
	// landmark is a record behind the commits, from which new searches set out.
	landmark cluster.Record
}

// refusal is a broker's "no", remembered so that it is not asked for each round.
type refusal struct {
	note string
	// held says that the right was held before.
	held         bool
	since, until time.Time
}

func (r *refusal) stands() bool { return time.Now().Before(r.until) }

// refuse records the denial of an optional right. One that we never held is somebody's
// choice. One that was taken away may be a slip, and soon be given back.
func (r *refusal) refuse(note string) {
	if r.note = note; r.held {
		r.renew(memoryTime)
	} else {
		r.until = time.Now().Add(memoryTime)
	}
}

// renew lets a refusal stand for a tenth of the time that it has lasted, up to longest.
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
		if memory.topic == nil || hasID(topic) || !hasID(memory.topic) {
			memory.topic = topic
		}
		memory.seen = snap.At
		if now, told := rights[name]; told && now != memory.rights {
			memory.changeRights(now, !o.config.DescribeOnly)
		}
		if missing := len(topic.Logs) - len(memory.logs); missing > 0 {
			memory.logs = append(memory.logs, make([]logMemory, missing)...)
		}
		for i := range topic.Logs {
			if log := &topic.Logs[i]; log.Problem == nil {
				memory.advance(int32(i), log)
			}
		}
	}
	for name, memory := range o.topics {
		if snap.At.Sub(memory.seen) > memoryTime {
			delete(o.topics, name)
		}
	}
}

// changeRights forgets what was allowed or refused, so that a change shows in the round that meets it.
func (m *topicMemory) changeRights(now int32, wantsRead bool) {
	m.readRefusal, m.settings.expires = refusal{}, time.Time{}
	const read = 1 << kmsg.ACLOperationRead
	m.readRevoked = wantsRead && now >= 0 && now&read == 0 && (m.readRevoked || m.rights&read != 0)
	m.rights = now
}

func (m *topicMemory) unreadable() bool { return m.readRevoked || m.readRefusal.stands() }

// outdatedBy reports whether topic is a new one under the same name. Without
// IDs, the sign of that is an offset that has gone back.
func (m *topicMemory) outdatedBy(topic *snapshot.Topic) bool {
	if hasID(topic) && hasID(m.topic) {
		return topic.ID != m.topic.ID
	}
	for i := range min(len(topic.Logs), len(m.logs)) {
		if log := &topic.Logs[i]; log.Problem == nil && m.logs[i].wentBack(log) {
			return true
		}
	}
	return false
}

func (m *logMemory) wentBack(log *snapshot.Log) bool { return log.End < m.end || log.Start < m.start }

func (m *topicMemory) advance(partition int32, log *snapshot.Log) {
	kept := &m.logs[partition]
	if kept.wentBack(log) { // Truncated: the offsets will be written again.
		*kept = logMemory{}
		maps.DeleteFunc(m.datings, func(key datingKey, _ *dating) bool { return key.partition == partition })
	}
	if !kept.known {
		kept.known, kept.firstEnd = true, log.End
	}
	kept.start, kept.end, kept.idle = log.Start, log.End, log.End == kept.end
}

func hasID(topic *snapshot.Topic) bool { return topic.ID != [16]byte{} }
