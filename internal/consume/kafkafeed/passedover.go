package kafkafeed

import (
	"time"

	"github.com/headway/headway/internal/kafkaconn"
)

// A broker that has records for a partition may send none, and does not say why. Either
// the response was full, or the next batch is above the partition's limit, or it lies in remote
// storage and was not read within the wait, at which Kafka 3.6 and 3.7 cancel the read.

const (
	leastPatience = 500 * time.Millisecond
	// patienceRest follows the longest wait, if that brought nothing either. The log may
	// end in a gap, and each such wait keeps out the partitions that come to have room.
	patienceRest = time.Minute
	// mostPassesPerAsk is how many responses may pass a partition over, for each that shares
	// the session with it, before the broker is no longer trusted to let them take turns.
	mostPassesPerAsk = 4
)

// A yield describes a response as a whole.
type yield struct {
	unused, largestBatch int64
	waitedOut            bool
	waited               time.Duration
}

// noteEnd takes how far the broker says that the log can be read.
func (f *fetcher) noteEnd(a *ask, end int64) {
	if end <= a.request.FetchOffset {
		delete(f.behind, a)
		if !a.takesTurns { // The other turn may be in remote storage.
			a.patience.Store(0)
		}
		return
	}
	if _, known := f.behind[a]; !known {
		f.behind[a] = struct{}{}
		a.passes = 0
	}
}

// noteServed needs the partition's lock.
func (f *fetcher) noteServed(a *ask, batches []byte) {
	if size, whole := batchSize(batches); whole {
		a.batchBytes = withMargin(int64(size))
	}
	a.servedBy, a.passes = f.responses, 0
	f.session.turns.MoveToBack(a.turn)
	f.outdated.add(a.partition)
}

// withMargin allows for the next batch to be somewhat larger.
func withMargin(batchBytes int64) int64 { return batchBytes + batchBytes/8 }

// patience is the longest wait that any ask needs.
func (f *fetcher) patience() (longest time.Duration) {
	for a := range f.behind {
		if f.session.asks[a.partitionName] != a {
			delete(f.behind, a)
			continue
		}
		longest = max(longest, time.Duration(a.patience.Load()))
	}
	return longest
}

// helpPassedOver changes the asks that a response had nothing for, though their records exist.
func (f *fetcher) helpPassedOver(got yield) {
	for a := range f.behind {
		if a.servedBy == f.responses {
			continue
		}
		if got.waitedOut {
			f.ifAsking(a, func() { a.waitLonger(got.waited) })
		}
		if got.largestBatch == 0 {
			continue // No limit holds for the first batch of a response.
		}
		if limit := int64(a.request.PartitionMaxBytes); limit <= got.unused && limit < int64(f.MaxPartitionFetchBytes) {
			f.ifAsking(a, func() { a.batchBytes = max(2*limit, withMargin(got.largestBatch)) })
			f.outdated.add(a.partition)
		}
		a.passes++
		if a.passes > mostPassesPerAsk*len(f.session.asks) {
			a.passes = 0
			f.session.restart()
		}
	}
}

// waitLonger needs the lock.
func (a *ask) waitLonger(waited time.Duration) {
	switch {
	case time.Since(a.gaveUpAt) < patienceRest:
	case waited >= kafkaconn.LongestRemoteWait:
		a.patience.Store(0)
		a.gaveUpAt = time.Now()
	default:
		a.patience.Store(int64(min(max(2*waited, leastPatience), kafkaconn.LongestRemoteWait)))
	}
}
