package dating

import (
	"maps"
	"time"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// compactedLife is how long a date on a compacted topic is believed.
const compactedLife = 5 * time.Minute

// Traits are what dating must be told of a topic before each round.
type Traits struct {
	Compacted, Tiered bool
	// ReadDenied says that a fetch was refused lately, and is not to be tried.
	ReadDenied bool
	// HasID says that a recreated topic would be noticed.
	HasID bool
}

// Topic is what is kept between rounds about one incarnation of a topic. The zero value knows nothing.
type Topic struct {
	Traits
	logs []logMemory
	// tasks are shared by the groups that stand at their offsets.
	tasks map[taskKey]*task
	// recall is the one under way, and recalled says that one has ended.
	recall   *recall
	recalled bool
}

type taskKey struct {
	partition int32
	offset    int64
}

// logRef is a log with its name.
type logRef struct {
	cluster.Partition
	*snapshot.Log
}

// logMemory is what is kept about one partition.
type logMemory struct {
	start, end int64
	// firstEnd is the end at the first look, if seen is set.
	firstEnd int64
	seen     bool
	// idle says that the log did not grow between the last two looks.
	idle bool
	// tasks counts the topic's that are on this log. On a large cluster most logs have none, and need no look-up.
	tasks int32
	// lastBegun is the last round that began a task here.
	lastBegun int
	// searchHint is a record behind the commits, from which new searches set out.
	searchHint cluster.Record
}

// task returns the one at an offset, or nil.
func (t *Topic) task(key taskKey) *task {
	if t.logs[key.partition].tasks == 0 {
		return nil
	}
	return t.tasks[key]
}

func (t *Topic) setTask(key taskKey, to *task) {
	if t.tasks == nil {
		t.tasks = map[taskKey]*task{}
	}
	if t.tasks[key] == nil {
		t.logs[key.partition].tasks++
	}
	t.tasks[key] = to
}

func (t *Topic) dropTask(key taskKey) {
	t.logs[key.partition].tasks--
	delete(t.tasks, key)
}

func (m *logMemory) wentBack(log *snapshot.Log) bool { return log.End < m.end || log.Start < m.start }

// WentBack reports whether any of the topic's offsets is lower than at the last [Topic.Advance].
func (t *Topic) WentBack(topic *snapshot.Topic) bool {
	for i := range min(len(topic.Logs), len(t.logs)) {
		if log := &topic.Logs[i]; log.Problem == nil && t.logs[i].wentBack(log) {
			return true
		}
	}
	return false
}

// Advance takes in a round's offsets.
func (t *Topic) Advance(topic *snapshot.Topic) {
	if missing := len(topic.Logs) - len(t.logs); missing > 0 {
		t.logs = append(t.logs, make([]logMemory, missing)...)
	}
	for i := range topic.Logs {
		if log := &topic.Logs[i]; log.Problem == nil {
			t.advanceLog(int32(i), log)
		}
	}
}

func (t *Topic) advanceLog(partition int32, log *snapshot.Log) {
	kept := &t.logs[partition]
	if kept.wentBack(log) { // Truncated: the offsets will be written again.
		*kept = logMemory{}
		maps.DeleteFunc(t.tasks, func(key taskKey, _ *task) bool { return key.partition == partition })
	}
	if !kept.seen {
		kept.seen = true
		kept.firstEnd = log.End
	}
	kept.idle = log.End == kept.end
	kept.start, kept.end = log.Start, log.End
}
