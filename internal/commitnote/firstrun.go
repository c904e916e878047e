package commitnote

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"time"
)

// A FirstRun is what there was when a group that starts at the end first ran. What came
// into being later is read from its start.
type FirstRun struct {
	At time.Time
	// Partitions is how many this topic had.
	Partitions int32
	// Topics are those of the cluster. It is large, so only the note of partition 0 has it.
	Topics TopicSet
}

// A TopicSet is a Bloom filter: it may seem to hold a topic that it does not, about one in
// 200 up to 128 topics, and more often beyond. The empty one may hold any.
type TopicSet string

// A Topic is one life of a topic. The ID is zero on brokers that have none.
type Topic struct {
	Name string
	ID   [16]byte
}

// NewTopicSet takes two bytes a topic, within bounds.
func NewTopicSet(topics []Topic) TopicSet {
	const leastBytes, mostBytes = 16, 256
	filter := make([]byte, min(max(2*len(topics), leastBytes), mostBytes))
	for _, topic := range topics {
		for _, bit := range topic.bits(len(filter)) {
			filter[bit/8] |= 1 << (bit % 8)
		}
	}
	return TopicSet(filter)
}

// Lacks reports whether a topic is certainly not in the set.
func (s TopicSet) Lacks(topic Topic) bool {
	if s == "" {
		return false
	}
	for _, bit := range topic.bits(len(s)) {
		if s[bit/8]&(1<<(bit%8)) == 0 {
			return true
		}
	}
	return false
}

func (t Topic) bits(filterBytes int) (bits [3]uint32) {
	sum := sha256.Sum256(append(t.ID[:], t.Name...))
	for i := range bits {
		bits[i] = binary.BigEndian.Uint32(sum[4*i:]) % uint32(8*filterBytes)
	}
	return bits
}

func appendFirstRun(payload []byte, run FirstRun) []byte {
	body := binary.AppendUvarint(nil, uint64(run.At.UnixMilli()))
	body = binary.AppendUvarint(body, uint64(run.Partitions))
	return appendSection(payload, tagFirstRun, append(body, run.Topics...))
}

func decodeFirstRun(body []byte) (run FirstRun, ok bool) {
	in := numbers{rest: body}
	run.At = time.UnixMilli(in.next(largest))
	run.Partitions = int32(in.next(math.MaxInt32))
	run.Topics = TopicSet(in.rest)
	return run, !in.failed
}
