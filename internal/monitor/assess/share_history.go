package assess

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	// defaultLock is the broker's, for when a group's own cannot be read.
	defaultLock = 30 * time.Second
	// lockShare of the lock counts as all of it, since our times are a little off.
	lockShare = 0.9
	// longestBatch is how long failed deliveries are remembered. Java leaves the group if a batch takes longer.
	longestBatch = 300.0
	// burstSpan is how close in time the failures of one batch are.
	burstSpan = 1.0
	// keptFailures bounds the memory of a group.
	keptFailures = 4000
)

// shareHistory is what is remembered of a share group's deliveries.
type shareHistory struct {
	// failures and accepted are those of the last longestBatch. The failures are ordered oldest first.
	failures []failure
	accepted []series.Point[int64]
	// The latest burst: its number, and when it began.
	burst   int
	burstAt float64
	// failingSince is when the present run of failures began. A calm window with records accepted ends it.
	failingSince float64
	loss         archiveLoss

	// What offsets alone show: since when the members have finished nothing that waits, and when
	// they last resumed after such a pause that outlasted the lock.
	stillSince, resumedAt float64
}

// failure is a failed delivery with what its past says of it.
type failure struct {
	snapshot.FailedDelivery
	at    float64
	burst int
	// held is how long a member took over these records, or 0 on their first known delivery.
	held float64
}

// archiveLoss counts the records that have used up their deliveries, with no window between two of them.
type archiveLoss struct {
	records     int64
	first, last float64
	deliveries  int
	// spans are the lowest and highest offsets, by topic and partition.
	spans map[shareKey][2]int64
}

type shareKey struct {
	topic     string
	partition int32
}

// lock is in seconds.
func (g *group) lock() float64 { return g.seen.Share.LockDuration.Or(defaultLock).Seconds() }

// judgeDeliveries learns what became of a share group's records, and takes back what its offsets wrongly suggest.
func (g *group) judgeDeliveries() {
	if g.seen.Kind != report.Share {
		return
	}
	if g.history.share == nil {
		g.history.share = &shareHistory{burstAt: never, resumedAt: never, stillSince: g.now}
	}
	g.learnPauses()
	g.learnDeliveries()
	g.discountArchived()
}

func (g *group) learnPauses() {
	h := g.history.share
	moved := g.any(func(p *partition) bool { return p.movedAt == g.now })
	sameMembers := len(g.history.membership.after(h.stillSince)) == 0
	if moved && sameMembers && g.now-h.stillSince > g.lock()+g.history.lookGap {
		h.resumedAt = g.now
	}
	if moved || len(g.seen.Members) == 0 || backlogOf(g.partitions) == 0 {
		h.stillSince = g.now
	}
}

func (g *group) learnDeliveries() {
	h := g.history.share
	if log := g.newInShareLog(); log != nil {
		for _, a := range log.AcceptedEarlier {
			h.accepted = append(h.accepted, series.Point[int64]{At: g.seconds(a.At), Value: a.Records})
		}
		for _, f := range log.Failures {
			g.learnFailure(f)
		}
		h.accepted = append(h.accepted, series.Point[int64]{At: g.now, Value: log.Accepted})
	}
	from := g.now - max(longestBatch, g.window)
	h.failures = slices.DeleteFunc(h.failures[max(0, len(h.failures)-keptFailures):], func(f failure) bool { return f.at < from })
	h.accepted = slices.DeleteFunc(h.accepted, func(p series.Point[int64]) bool { return p.At < from })
}

func (g *group) learnFailure(seen snapshot.FailedDelivery) {
	h := g.history.share
	f := failure{FailedDelivery: seen, at: g.seconds(seen.At)}
	if f.Archived && !g.usedUp(f) {
		return // It was rejected on purpose, or is no record.
	}
	if n := len(h.failures); n == 0 || g.beginsAnew(f, h.failures[n-1]) {
		h.failingSince = f.at
	}
	if f.at-h.burstAt > burstSpan {
		h.burst, h.burstAt = h.burst+1, f.at
	}
	f.burst = h.burst
	if earlier := h.deliveryBefore(f); earlier != nil {
		// The time between two failures is a member's only if no other batches came back meanwhile.
		turns := float64(f.burst-earlier.burst) / float64(max(1, len(g.seen.Members)))
		f.held = max(f.at-earlier.at, burstSpan) / max(1, turns)
	}
	h.failures = append(h.failures, f)
	if f.Archived {
		h.loss.add(f, g.window)
	}
}

// usedUp reports whether an archived record had all its deliveries. Where the limit is unknown, it may be as low as 2.
func (g *group) usedUp(f failure) bool { return f.Deliveries >= g.seen.Share.DeliveryLimit.Or(2) }

func (g *group) beginsAnew(f, latest failure) bool {
	h := g.history.share
	return f.Deliveries == 1 && f.at-latest.at > g.window && h.acceptedSince(latest.at+g.history.lookGap) > h.acceptedSince(f.at)
}

func (h *shareHistory) deliveryBefore(f failure) *failure {
	for i := len(h.failures) - 1; i >= 0 && f.Deliveries > 1; i-- {
		e := &h.failures[i]
		if e.Deliveries == f.Deliveries-1 && e.First <= f.Last && f.First <= e.Last && e.Partition == f.Partition && e.Topic == f.Topic {
			return e
		}
	}
	return nil
}

func (l *archiveLoss) add(f failure, window float64) {
	if l.records == 0 || f.at-l.last > window {
		*l = archiveLoss{first: f.at, spans: map[shareKey][2]int64{}}
	}
	l.records += f.Records()
	l.last, l.deliveries = f.at, f.Deliveries
	key := shareKey{f.Topic, f.Partition}
	span, known := l.spans[key]
	if !known {
		span = [2]int64{f.First, f.Last}
	}
	l.spans[key] = [2]int64{min(span[0], f.First), max(span[1], f.Last)}
}

func (h *shareHistory) acceptedSince(from float64) (records int64) {
	for _, p := range h.accepted {
		if p.At > from {
			records += p.Value
		}
	}
	return records
}

// failedSince counts the records of the failures that pass a test.
func (h *shareHistory) failedSince(from float64, test func(failure) bool) (records int64) {
	for _, f := range h.failures {
		if f.at > from && test(f) {
			records += f.Records()
		}
	}
	return records
}

func (h *shareHistory) fatesSince(from float64) (accepted, archived int64) {
	return h.acceptedSince(from), h.failedSince(from, func(f failure) bool { return f.Archived })
}

// losesRecords stays true for a window, as for records that retention has deleted.
func (g *group) losesRecords() bool {
	h := g.history.share
	return h != nil && h.loss.records > 0 && g.now-h.loss.last <= g.window
}

// discountArchived leaves archived records out of the output. A group that gives up all its records is stalled, however low its lag.
func (g *group) discountArchived() {
	if !g.losesRecords() {
		return
	}
	// The latest rounds decide if they hold enough records, so that an outage and its end show at once.
	accepted, archived := g.history.share.fatesSince(g.now - nearlyAll*max(overdueShare*g.baseWindow, g.history.lookGap))
	if accepted+archived < enoughToMiss {
		accepted, archived = g.history.share.fatesSince(g.now - g.window)
	}
	handled := float64(accepted) / float64(max(1, accepted+archived))
	discount := func(r *report.Rates) {
		if out, known := r.OutPerSecond.Get(); known {
			r.OutPerSecond = maybe.Of(rounded(out * handled))
		}
	}
	discount(&g.out.Rates)
	for _, p := range g.partitions {
		discount(&p.out.Rates)
	}
	if accepted == 0 && archived > 1 && g.seen.ShareLog != nil {
		g.out.Status, g.out.Reason, g.out.CatchUpSeconds = report.Stalled, "", maybe.Value[float64]{}
		g.frontStatus = report.Stalled
	}
}
