package kafkafeed

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/leaderepoch"
)

const (
	// minFetchWait keeps a fetcher from spinning on idle partitions beside a full one.
	minFetchWait = 5 * time.Millisecond
	// firstFetchByID is the version of Fetch from which topics go by ID.
	firstFetchByID = 13
)

// A fetcher reads the partitions of one broker, one request at a time. It uses
// no fetch session, because the partitions and their limits change every time.
type fetcher struct {
	*member
	node   int32
	wakeup signal
	items  []*consume.Item // Reused for every delivery.
	// decompressor reuses its memory, so a reader is detached before another is read.
	decompressor kgo.Decompressor
}

// An ask is one partition's part in a request.
type ask struct {
	*partition
	id         topicID
	askedFor   *consume.Lane // An answer is void if the lane has been replaced since.
	lastServed time.Time
	viaLeader  bool // Do not let the leader refer it to a follower.
	request    kmsg.FetchRequestTopicPartition
}

// fetcherFor returns a broker's fetcher, which runs from its first use until ctx ends.
func (m *member) fetcherFor(ctx context.Context, node int32) *fetcher {
	if known, running := m.fetchers.Load(node); running {
		return known.(*fetcher)
	}
	known, running := m.fetchers.LoadOrStore(node, &fetcher{member: m, node: node, wakeup: newSignal(), decompressor: m.newDecompressor()})
	f := known.(*fetcher)
	if !running {
		m.tasks.Go(func() { f.run(ctx) })
	}
	return f
}

// newDecompressor gives way to one of the user's own.
func (m *member) newDecompressor() kgo.Decompressor {
	given := m.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	if reflect.TypeOf(given) != reflect.TypeOf(kgo.DefaultDecompressor()) {
		return given
	}
	return kafkaconn.NewDecompressor(m.batchLimit)
}

func (f *fetcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		asks, wait := f.plan()
		switch {
		case len(asks) > 0:
			f.fetch(ctx, asks, wait)
		case wait > 0:
			select {
			case <-f.wakeup:
			case <-ctx.Done():
			}
		}
	}
}

// ifServing calls do under the partition's lock, if this is still its fetcher.
func (f *fetcher) ifServing(p *partition, do func()) {
	if p.fetcher.Load() != f {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fetcher.Load() == f {
		do()
	}
}

// plan delivers what was waiting for room, and returns what to ask the broker
// for and how long it may wait for records. A request in flight cannot be added
// to, so the wait is short if a partition that is left out may soon have room.
func (f *fetcher) plan() (asks []ask, wait time.Duration) {
	wait = f.MaxFetchWait
	for _, p := range f.roster.all() {
		f.ifServing(p, func() {
			if p.rest != nil {
				f.deliver(p, p.rest)
				if p.fetcher.Load() != f {
					return
				}
			}
			switch want := p.lane.Want(); {
			case want.Room <= 0:
				wait = min(wait, max(want.FullFor/4, minFetchWait))
			case p.rest != nil && want.Sated:
				wait = min(wait, minFetchWait)
			case p.rest != nil:
				wait = 0
			case f.node != p.leader.node && time.Now().After(p.replicaUntil):
				f.parkFor(p, 0)
			default:
				asks = append(asks, f.ask(p, want))
			}
		})
	}
	// Only the first partition with data is sure to get a batch, so they take turns.
	slices.SortStableFunc(asks, func(a, b ask) int { return a.lastServed.Compare(b.lastServed) })
	return asks, wait
}

func (f *fetcher) ask(p *partition, want consume.Want) ask {
	request := kmsg.NewFetchRequestTopicPartition()
	request.Partition = p.index
	request.FetchOffset = want.Position
	request.CurrentLeaderEpoch = p.leader.epoch
	request.LastFetchedEpoch = p.history.At(want.Position - 1)
	request.PartitionMaxBytes = int32(min(float64(want.Room)/p.expansion+1, float64(f.MaxPartitionFetchBytes)))
	return ask{partition: p, id: p.topicID, askedFor: p.lane, lastServed: p.servedAt, viaLeader: p.leaderOnly, request: request}
}

// fetchByName holds a request to the versions that need no topic IDs.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return firstFetchByID - 1 }

func (f *fetcher) request(asks []ask, wait time.Duration) kmsg.Request {
	req := kmsg.NewPtrFetchRequest()
	req.MaxWaitMillis = int32(wait.Milliseconds())
	req.MaxBytes = f.MaxFetchBytes
	req.IsolationLevel = f.isolation()
	req.Rack = f.rack
	req.MinBytes = f.MinFetchBytes
	byID := true
	for _, a := range asks {
		// A topic is named again whenever that is needed to keep the order.
		if last := len(req.Topics) - 1; last < 0 || req.Topics[last].Topic != a.topic || req.Topics[last].TopicID != a.id {
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: a.topic, TopicID: a.id})
		}
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions, a.request)
		// One partition with a backlog must be enough to end the wait.
		req.MinBytes = min(req.MinBytes, max(1, a.request.PartitionMaxBytes/2))
		byID = byID && a.id != topicID{}
		if a.viaLeader {
			req.Rack = ""
		}
	}
	if !byID {
		return fetchByName{req}
	}
	return req
}

func (f *fetcher) fetch(ctx context.Context, asks []ask, wait time.Duration) {
	var (
		answer kmsg.Response
		err    error
	)
	answered := make(chan time.Time)
	f.tasks.Go(func() {
		defer close(answered)
		answer, err = f.client.Broker(int(f.node)).Request(ctx, f.request(asks, wait))
	})
	f.deliverUntil(ctx, answered)
	if ctx.Err() != nil { // The request may not have ended.
		return
	}
	if err == nil {
		err = kerr.ErrorForCode(answer.(*kmsg.FetchResponse).ErrorCode)
	}
	if err != nil {
		for _, a := range asks {
			f.ifServing(a.partition, func() { f.fail(a, err) })
		}
		return
	}

	resp := answer.(*kmsg.FetchResponse)
	byID := resp.Version >= firstFetchByID
	fetched := make(map[wireName]*kmsg.FetchResponseTopicPartition, len(asks))
	for _, t := range resp.Topics {
		for i, p := range t.Partitions {
			fetched[answeredName(t.Topic, t.TopicID, p.Partition, byID)] = &t.Partitions[i]
		}
	}
	first := true
	for _, a := range asks {
		got := fetched[a.wireName(a.id, byID)]
		if got != nil && len(got.RecordBatches) > 0 {
			// Only the first partition with data is owed a whole batch.
			if _, whole := batchSize(got.RecordBatches); !whole && !first {
				got.RecordBatches = nil
			}
			first = false
		}
		f.ifServing(a.partition, func() {
			if got != nil {
				f.receive(ctx, a, got)
			} else if resp.ThrottleMillis == 0 { // A throttled answer is empty.
				f.fail(a, errNoAnswer)
			}
		})
	}
	// The client would wait out a throttle too, but with heartbeats queued behind.
	if millis, clientWaits := resp.Throttle(); clientWaits && millis > 0 {
		f.deliverUntil(ctx, time.After(time.Duration(millis)*time.Millisecond))
	}
}

// deliverUntil sends nothing for a while, but goes on delivering what is held.
func (f *fetcher) deliverUntil(ctx context.Context, over <-chan time.Time) {
	for {
		select {
		case <-f.wakeup:
			f.plan()
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}

// receive needs the partition's lock.
func (f *fetcher) receive(ctx context.Context, a ask, got *kmsg.FetchResponseTopicPartition) {
	p, diverging := a.partition, got.DivergingEpoch
	switch {
	case p.lane != a.askedFor:
	case got.ErrorCode != 0:
		f.fail(a, kerr.ErrorForCode(got.ErrorCode))
	case diverging.Epoch >= 0 && diverging.EndOffset >= 0:
		f.diverged(p, p.history.Shared(diverging.Epoch, diverging.EndOffset))
	case f.rack != "" && got.PreferredReadReplica >= 0 && got.PreferredReadReplica != f.node:
		p.replicaUntil = time.Now().Add(f.replicaRecheck)
		p.fetcher.Store(f.fetcherFor(ctx, got.PreferredReadReplica))
		p.wake()
	default:
		f.recovered(p)
		if len(got.RecordBatches) > 0 {
			p.servedAt = time.Now()
			f.deliver(p, newReader(p.partitionName, got, a.request.FetchOffset, f.isolation(), f.decompressor, &p.history))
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
	f.park(p, explainFetch(p, f.node, errDiverged))
}

// fail needs the partition's lock. A follower may merely be behind, so only the
// leader is believed about what the log holds.
func (f *fetcher) fail(a ask, err error) {
	if f.node != a.leader.node {
		a.leaderOnly = true
	} else if errors.Is(err, kerr.OffsetOutOfRange) {
		a.refusedAt = a.request.FetchOffset
	}
	f.park(a.partition, explainFetch(a.partition, f.node, err))
}
