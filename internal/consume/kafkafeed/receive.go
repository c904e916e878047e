package kafkafeed

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/leaderepoch"
)

var errReferred = errors.New("it is a follower, and refers the fetch to yet another broker")

// failAll is for a request that failed as a whole. The broker may or may not have seen it.
func (f *fetcher) failAll(err error) {
	f.session.restart()
	for _, a := range f.session.asks {
		f.ifAsking(a, func() { f.fail(a, err) })
	}
}

// ifAsking calls do under the partition's lock, unless the ask has lapsed.
func (f *fetcher) ifAsking(a *ask, do func()) {
	stands := false
	f.ifServing(a.partition, func() {
		stands = a.lane == a.askedFor
		if stands {
			do()
		}
	})
	if !stands {
		f.outdated.add(a.partition)
	}
}

// receiveAll takes a response that has no error of its own.
func (f *fetcher) receiveAll(ctx context.Context, req *kmsg.FetchRequest, resp *kmsg.FetchResponse, took time.Duration) {
	f.responses++
	f.planOverlap(resp)
	got := yield{unused: int64(req.MaxBytes)}
	// The broker's timer may fire a little early.
	if waited := time.Duration(req.MaxWaitMillis) * time.Millisecond; took >= waited*9/10 {
		got.waitedOut, got.waited = true, waited
	}
	first := true
	for i := range resp.Topics {
		t := &resp.Topics[i]
		for j := range t.Partitions {
			part := &t.Partitions[j]
			if len(part.RecordBatches) > 0 {
				got.unused -= int64(len(part.RecordBatches))
				// Only the first partition with data is owed a whole batch.
				switch size, whole := batchSize(part.RecordBatches); {
				case whole:
					got.largestBatch = max(got.largestBatch, int64(size))
				case !first:
					part.RecordBatches = nil
				}
				first = false
			}
			if a := f.session.answered(resp, t, part.Partition); a != nil {
				delete(f.session.changed, a)
				f.ifAsking(a, func() { f.receive(ctx, a, part) })
			}
		}
	}
	if resp.ThrottleMillis > 0 && len(resp.Topics) == 0 {
		return // A throttled answer is empty, and says nothing of any partition.
	}
	for a := range f.session.changed {
		f.ifAsking(a, func() {
			switch {
			case req.SessionEpoch > 0:
				f.recovered(a.partition) // In a session, an error is always sent.
			case resp.ThrottleMillis == 0:
				f.fail(a, errNoAnswer)
			}
		})
	}
	clear(f.session.changed)
	f.helpPassedOver(got)
}

// receive needs the partition's lock.
func (f *fetcher) receive(ctx context.Context, a *ask, got *kmsg.FetchResponseTopicPartition) {
	p, diverging := a.partition, got.DivergingEpoch
	referred := got.PreferredReadReplica >= 0 && got.PreferredReadReplica != f.node
	switch {
	case got.ErrorCode != 0:
		f.fail(a, kerr.ErrorForCode(got.ErrorCode))
	case diverging.Epoch >= 0 && diverging.EndOffset >= 0:
		f.diverged(p, p.history.Shared(diverging.Epoch, diverging.EndOffset))
	case referred && f.node != p.leader.node:
		f.fail(a, errReferred) // Two brokers could send it back and forth without end.
	case referred:
		// Also without a rack: a broker may choose by the client's address, or by its own load.
		p.replicaUntil = time.Now().Add(f.replicaRecheck)
		p.moveTo(f.fetcherFor(ctx, got.PreferredReadReplica))
	default:
		f.recovered(p)
		p.end = got.HighWatermark
		if f.isolation() == readCommitted {
			p.end = got.LastStableOffset
		}
		f.noteEnd(a, p.end)
		if a.proves && f.node == p.leader.node {
			p.giveUpProof(got.HighWatermark)
		}
		if len(got.RecordBatches) > 0 {
			f.noteServed(a, got.RecordBatches)
			if a.catchesUp || a.proves {
				f.engine.CountReread(len(got.RecordBatches))
			}
			r := newReader(p.partitionName, got, a.request.FetchOffset, f.isolation(), f.decompressor, &p.history)
			r.catchesUp = a.catchesUp
			if !f.putOff(p, r) {
				f.deliver(ctx, p, r)
			}
		}
	}
}

var errDiverged = errors.New("its log differs from what was read")

// diverged believes only the leader about what the log shares. It needs the partition's lock.
func (f *fetcher) diverged(p *partition, shared leaderepoch.History) {
	if f.node == p.leader.node {
		f.cutBack(p, shared)
	} else {
		p.leaderOnly = true
	}
	f.park(p, f.explainFetch(p, f.node, errDiverged))
}

// fail needs the partition's lock. A follower may merely be behind, so only the
// leader is believed about what the log holds.
func (f *fetcher) fail(a *ask, err error) {
	if f.node != a.leader.node {
		a.leaderOnly = true
	} else if errors.Is(err, kerr.OffsetOutOfRange) {
		a.refusedAt = a.request.FetchOffset
	}
	f.park(a.partition, f.explainFetch(a.partition, f.node, err))
}
