package assess

import (
	"cmp"
	"iter"
	"slices"
)

// tracks are a group's, by topic and in the order of their partitions.
type tracks map[string][]*track

// placeOf returns where a partition's track is among those of its topic, or belongs.
func placeOf(onTopic []*track, partition int32) (place int, found bool) {
	if i := int(partition); i >= 0 && i < len(onTopic) && onTopic[i].number == partition { // A group mostly has all of a topic.
		return i, true
	}
	return slices.BinarySearchFunc(onTopic, partition, func(t *track, partition int32) int { return cmp.Compare(t.number, partition) })
}

// of returns a partition's track, or nil.
func (ts tracks) of(topic string, partition int32) *track {
	if i, found := placeOf(ts[topic], partition); found {
		return ts[topic][i]
	}
	return nil
}

func (ts tracks) all() iter.Seq[*track] {
	return func(yield func(*track) bool) {
		for _, onTopic := range ts {
			for _, t := range onTopic {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// unnamed counts the partitions that the group had, and that this look leaves out.
func (ts tracks) unnamed() (n int) {
	for t := range ts.all() {
		if !t.named && !t.unsubscribed {
			n++
		}
	}
	return n
}

func (g *group) forgetUnnamedTracks() {
	for topic, onTopic := range g.tracks {
		if g.tracks[topic] = slices.DeleteFunc(onTopic, func(t *track) bool { return !t.named }); len(g.tracks[topic]) == 0 {
			delete(g.tracks, topic)
			delete(g.history.delays, topic)
		}
	}
}
