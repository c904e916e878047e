// Package leaderepoch tells whether a partition's log is still the one that was read.
//
// Each record bears the epoch of the leader that wrote it, and two logs that have the
// same epoch at an offset are equal up to there (KIP-101). So a reader that remembers
// where each epoch began can ask a later leader how much of that it shares (KIP-320).
package leaderepoch

import "slices"

// None is the epoch of a record, a commit or a leader that has none.
const None int32 = -1

// mostStarts bounds a History. See [History.Forget].
const mostStarts = 256

// A Start is the first offset that was seen of an epoch.
type Start struct {
	Offset int64
	Epoch  int32
}

// A History is the epochs of a log's offsets below End, as far back as they are known.
type History struct {
	// Starts ascend by offset. The last may be at End: see [History.Anchor].
	Starts []Start
	End    int64
}

// OfCommit is what a bare commit tells: the epoch of the record before it.
func OfCommit(offset int64, epoch int32) History {
	if epoch < 0 || offset == 0 {
		return History{End: offset}
	}
	return History{Starts: []Start{{offset - 1, epoch}}, End: offset}
}

// Last is the latest epoch, or None.
func (h History) Last() int32 {
	if len(h.Starts) == 0 {
		return None
	}
	return h.Starts[len(h.Starts)-1].Epoch
}

// At is the epoch of an offset, or None.
func (h History) At(offset int64) int32 {
	if offset >= h.End {
		return None
	}
	for _, start := range slices.Backward(h.Starts) {
		if start.Offset <= offset {
			return start.Epoch
		}
	}
	return None
}

// Extend gives an epoch to the offsets from End up to another. A gap that compaction
// left thus goes with the records after it, as the leader may count it.
func (h *History) Extend(to int64, epoch int32) {
	if to <= h.End {
		return
	}
	if last := len(h.Starts) - 1; last >= 0 && h.Starts[last].Offset == h.End {
		h.Starts = h.Starts[:last]
	}
	epoch = max(epoch, None)
	if epoch != h.Last() {
		h.begin(epoch)
	}
	h.End = to
}

// Anchor is for a reader that has seen no record yet. It notes that the log reached
// End under the present leader, so that a later one with a shorter log is noticed.
func (h *History) Anchor(leaderEpoch int32) {
	if h.Last() == None && leaderEpoch >= 0 {
		h.begin(leaderEpoch)
	}
}

func (h *History) begin(epoch int32) {
	if len(h.Starts) == mostStarts {
		*h = h.Forget(1)
	}
	// Clipped, so that a copy of the History never changes.
	h.Starts = append(slices.Clip(h.Starts), Start{h.End, epoch})
}

// Forget gives the offsets of the oldest epochs to the first that is kept. A log that lacks
// even that one then shares none of them, since where it differs is no longer known.
func (h History) Forget(epochs int) History {
	if epochs > 0 {
		h.Starts = slices.Concat([]Start{{h.Starts[0].Offset, h.Starts[epochs].Epoch}}, h.Starts[epochs+1:])
	}
	return h
}

// Below is the History of the offsets below one.
func (h History) Below(offset int64) History {
	offset = min(offset, h.End)
	if i := slices.IndexFunc(h.Starts, func(s Start) bool { return s.Offset >= offset }); i >= 0 {
		h.Starts = h.Starts[:i]
	}
	h.End = offset
	return h
}

// Shared is the part that a leader may have, given its answer: the latest of its epochs
// that is not above Last is epoch, which there ends at end. If Last then is an earlier
// epoch, the leader must be asked about that one too.
func (h History) Shared(epoch int32, end int64) History {
	if i := slices.IndexFunc(h.Starts, func(s Start) bool { return s.Epoch > epoch }); i >= 0 {
		return h.Below(min(end, h.Starts[i].Offset))
	}
	if end < h.End {
		return h.Below(end)
	}
	return h
}
