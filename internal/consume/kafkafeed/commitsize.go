package kafkafeed

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headway/headway/internal/commitnote"
)

const (
	// A request becomes one batch of the offsets topic, which takes 1 MiB by default.
	usualRequestLimit = 512 << 10
	// entryOverhead is more than a partition's commit takes there beside its note and names.
	entryOverhead = 80
	// mostRequests bounds the time that a commit takes. Past it, the notes get shorter.
	mostRequests = 32
	// leastNoteLimit is the room below which a note is not worth another refusal.
	leastNoteLimit = 64
	// lowLimitLasts is short because the error that lowered it has other causes too.
	lowLimitLasts = time.Minute
)

// errTooLarge asks for another try at once, within the limits that have just been lowered.
var errTooLarge = errors.New("the broker refuses the size of the commit")

// commitLimits are the sizes that the coordinator takes. It tells neither, so they are
// found by halving.
type commitLimits struct {
	note, request int
	loweredAt     time.Time
}

func usualLimits() commitLimits {
	return commitLimits{note: commitnote.MaxLength, request: usualRequestLimit}
}

// noteRoom is the longest note that a partition may have in a commit of so many.
func (l *commitLimits) noteRoom(group string, p *partition, partitions int) int {
	share := min(l.request, l.request*mostRequests/partitions)
	if room := min(l.note, share-entrySize(group, p, "")); room >= leastNoteLimit {
		return room
	}
	return 0
}

func entrySize(group string, p *partition, note string) int {
	return entryOverhead + len(group) + len(p.topic) + len(note)
}

// firstRequest is how many of the snapshots go into one request, and its size.
func (l *commitLimits) firstRequest(group string, snapshots []snapshot) (count, size int) {
	for _, s := range snapshots {
		entry := entrySize(group, s.partition, s.point.note)
		if count > 0 && size+entry > l.request {
			break
		}
		count++
		size += entry
	}
	return count, size
}

// refusesRequest reports whether an error may be about a request's size. Kafka 4 gives
// UNKNOWN_SERVER_ERROR for it.
func refusesRequest(err error) bool {
	return isAny(err, kerr.InvalidCommitOffsetSize, kerr.UnknownServerError, kerr.MessageTooLarge, kerr.RecordListTooLarge)
}

func (l *commitLimits) lowerRequest(refused int) {
	l.request, l.loweredAt = refused/2, time.Now()
}

func (l *commitLimits) restoreRequest() { l.request = usualRequestLimit }
