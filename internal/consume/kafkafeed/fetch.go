package kafkafeed

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/kafkaconn"
)

const (
	// minFetchWait keeps a fetcher from spinning on idle partitions beside a full one.
	minFetchWait = 5 * time.Millisecond
	// firstFetchByID is the version of Fetch from which topics go by ID.
	firstFetchByID = 13
	// closeSessionTimeout is short, because a broker evicts an idle session when it needs the room.
	closeSessionTimeout = time.Second
)

// A fetcher reads the partitions of one broker, one request at a time. It looks at a
// partition only when the broker has news of it, or when it is woken for it.
type fetcher struct {
	*member
	node  int32
	woken wakeList
	loop  *consume.Loop

	// The rest belongs to its own goroutine.
	session *session
	// sessionByID is how topics were named when the session began.
	sessionByID bool
	// outdated are the partitions whose asks must be looked at before the next request.
	outdated partitionList
	// leftOut are those that take no records now, and since when.
	leftOut map[*partition]time.Time
	// behind are the asks for records that the broker is known to have.
	behind    map[*ask]struct{}
	responses int
	overflow  overflow
	overlap   overlap
	// recheckAt is when the first partition that is read from a follower is due to ask its leader again.
	recheckAt time.Time

	items []*consume.Item // Reused for every delivery.
	// decompressor reuses its memory, so a reader is detached before another is read.
	decompressor kgo.Decompressor
}

// fetcherFor returns a broker's fetcher, which runs from its first use until ctx ends.
func (m *member) fetcherFor(ctx context.Context, node int32) *fetcher {
	if known, running := m.fetchers.Load(node); running {
		return known.(*fetcher)
	}
	known, running := m.fetchers.LoadOrStore(node, &fetcher{
		member: m, node: node, woken: wakeList{signal: newSignal()}, session: newSession(),
		leftOut: map[*partition]time.Time{}, behind: map[*ask]struct{}{}, decompressor: m.newDecompressor(),
		loop: m.engine.Loop(fmt.Sprint("the fetcher for broker ", node)),
	})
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
	defer f.closeSession()
	defer f.loop.End()
	for ctx.Err() == nil {
		f.loop.Begin()
		maxBytes := f.awaitPool(ctx)
		f.deliverPooled(ctx)
		wait := f.plan()
		if len(f.session.asks) > 0 {
			f.fetch(ctx, f.request(wait, maxBytes))
			continue
		}
		f.loop.End()
		select {
		case <-f.woken.signal:
		case <-ctx.Done():
		}
	}
}

// closeSession frees the session's slot on the broker, which has only so many.
func (f *fetcher) closeSession() {
	if f.session.id == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(f.alive, closeSessionTimeout)
	defer cancel()
	req := kmsg.NewPtrFetchRequest()
	req.SessionID, req.SessionEpoch = f.session.id, -1
	_, _ = req.RequestWith(ctx, f.client.Broker(int(f.node)))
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

// deliverPooled delivers what was waiting for room, on the partitions that the fetcher was woken for.
func (f *fetcher) deliverPooled(ctx context.Context) {
	for _, p := range f.woken.take() {
		f.outdated.add(p)
		f.ifServing(p, func() {
			if p.undelivered != nil {
				f.deliver(ctx, p, p.undelivered)
			}
		})
		f.ifServing(p, func() {
			if p.catchUp.undelivered != nil {
				f.deliver(ctx, p, p.catchUp.undelivered)
			}
		})
	}
}

// plan brings the asks up to date, and returns how long the broker may wait for records. A request
// in flight cannot be added to, so the wait is short if a partition that is left out may soon have room.
func (f *fetcher) plan() (wait time.Duration) {
	now := time.Now()
	if !f.recheckAt.IsZero() && now.After(f.recheckAt) {
		f.recheckAt = time.Time{}
		for _, a := range f.session.asks {
			f.outdated.add(a.partition)
		}
	}
	wait = f.MaxFetchWait
	for _, p := range f.outdated.take() {
		delete(f.leftOut, p)
		asked := false
		f.ifServing(p, func() {
			var longest time.Duration
			asked, longest = f.planPartition(p, now)
			wait = min(wait, longest)
		})
		if a := f.session.asks[p.partitionName]; !asked && a != nil && a.partition == p {
			f.session.withdraw(a)
		}
	}
	for _, since := range f.leftOut {
		wait = min(wait, max(now.Sub(since)/4, minFetchWait))
	}
	return wait
}

// planPartition reports whether it has asked for records, and how long the broker may wait. It needs the partition's lock.
func (f *fetcher) planPartition(p *partition, now time.Time) (asked bool, wait time.Duration) {
	want := p.lane.Want()
	full := want.Room <= 0 || p.undelivered != nil && want.ReadAheadFull
	if f.node != p.leader.node && now.After(p.replicaUntil) && (want.Hungry || !full && p.undelivered == nil) {
		f.parkFor(p, 0)
		return false, f.MaxFetchWait
	}
	asked, wait = f.planCatchUp(p, want, !full && p.undelivered == nil)
	switch {
	case full:
		f.leftOut[p] = now.Add(-want.FullFor)
	case p.undelivered != nil:
		p.wake()
		wait = 0
	case !asked:
		f.ask(p, want)
		asked = true
	}
	return asked, wait
}

// ask is for what the lane has room for, but at least for a batch: a broker sends
// no part of one. It needs the partition's lock.
func (f *fetcher) ask(p *partition, want consume.Want) *ask {
	a := f.session.askOf(p, p.topicID)
	a.askedFor, a.viaLeader = p.lane, p.leaderOnly
	a.catchesUp, a.proves, a.takesTurns = false, want.Proving, want.Hungry
	a.request = kmsg.NewFetchRequestTopicPartition()
	a.request.Partition = p.index
	a.request.FetchOffset = want.Position
	a.request.CurrentLeaderEpoch = p.leader.epoch
	a.request.LastFetchedEpoch = p.history.At(want.Position - 1)
	bytes := max(int64(float64(want.Room)/p.expansion)+1, p.batchBytes)
	a.request.PartitionMaxBytes = int32(min(bytes, int64(f.MaxPartitionFetchBytes)))
	f.noteEnd(a, p.end)
	if f.node != p.leader.node && (f.recheckAt.IsZero() || p.replicaUntil.Before(f.recheckAt)) {
		f.recheckAt = p.replicaUntil
	}
	return a
}

func (f *fetcher) request(wait time.Duration, maxBytes int32) *kmsg.FetchRequest {
	if byID := f.session.byID(); byID != f.sessionByID {
		f.sessionByID = byID
		f.session.restart()
	}
	req := kmsg.NewPtrFetchRequest()
	req.MaxBytes = maxBytes
	req.IsolationLevel = f.isolation()
	req.Rack = f.rack
	req.MinBytes = min(f.MinFetchBytes, maxBytes)
	f.session.describe(req)
	for a := range f.session.changed {
		if a.viaLeader {
			req.Rack = ""
		}
	}
	// The broker answers as soon as it has read such records, so the longer wait holds nothing up.
	if patience := f.patience(); patience > 0 {
		wait, req.MinBytes = max(wait, patience), 1
	}
	req.MaxWaitMillis = int32(wait.Milliseconds())
	if req.MinBytes > 1 {
		// One partition with a backlog must be enough to end the wait.
		for _, a := range f.session.asks {
			req.MinBytes = min(req.MinBytes, max(1, a.request.PartitionMaxBytes/2))
		}
	}
	return req
}

func (f *fetcher) fetch(ctx context.Context, req *kmsg.FetchRequest) {
	var sent kmsg.Request = req
	if !f.sessionByID {
		sent = kafkaconn.ByName{FetchRequest: req}
	}
	var (
		answer kmsg.Response
		err    error
		took   time.Duration
	)
	answered := make(chan time.Time)
	f.tasks.Go(func() {
		defer close(answered)
		sentAt := time.Now()
		answer, err = f.client.Broker(int(f.node)).Request(ctx, sent)
		took = time.Since(sentAt)
	})
	f.deliverUntil(ctx, answered)
	if ctx.Err() != nil { // The request may not have ended.
		return
	}
	if err != nil {
		f.failAll(err)
		return
	}
	resp := answer.(*kmsg.FetchResponse)
	switch err := kerr.ErrorForCode(resp.ErrorCode); {
	case err == nil:
		f.session.advance(resp)
		f.receiveAll(ctx, req, resp, took)
	case endsSession(err) && !f.session.full():
		f.session.restart()
	default:
		f.failAll(err)
	}
	// The client would wait out a throttle too, but with heartbeats queued behind.
	if millis, clientWaits := resp.Throttle(); clientWaits && millis > 0 {
		f.deliverUntil(ctx, time.After(time.Duration(millis)*time.Millisecond))
	}
}

// deliverUntil sends nothing for a while, but goes on delivering what is pooled.
func (f *fetcher) deliverUntil(ctx context.Context, over <-chan time.Time) {
	defer f.loop.Begin()
	for {
		f.loop.End() // A broker may throttle for any time.
		select {
		case <-f.woken.signal:
			f.loop.Begin()
			f.deliverPooled(ctx)
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}
