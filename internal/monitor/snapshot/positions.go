package snapshot

import "iter"

// ByTopic yields the runs of ordered positions that share a topic.
func ByTopic(positions []Position) iter.Seq2[string, []Position] {
	return func(yield func(string, []Position) bool) {
		for rest := positions; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Topic == rest[0].Topic {
				n++
			}
			if !yield(rest[0].Topic, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// HasPartition reports whether the topic has a log for a partition.
func (t *Topic) HasPartition(partition int32) bool {
	return partition >= 0 && int(partition) < len(t.Logs)
}

// HasID reports whether the broker gave the topic's ID, which old ones do not.
func (t *Topic) HasID() bool { return t.ID != [16]byte{} }
