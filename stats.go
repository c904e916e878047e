package headway

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/vitals"
)

// Stats is a Consumer at one moment. Counts run from its start. Package
// headwayprom offers them as metrics.
type Stats struct {
	// Handled counts the records that the handler finished, and Failed each time
	// that it failed one.
	Handled, Failed uint64
	// DeadLettered counts the records written to the dead-letter topic, and Shed
	// those dropped or moved under Config.Shed.
	DeadLettered, Shed uint64
	// Rescued counts the messages that were moved away from a RabbitMQ quorum queue's
	// delivery limit. They are still handled.
	Rescued uint64
	// Held is the number of bad records that wait for a token, and of those failed as
	// Permanent that have no dead-letter topic to go to.
	Held int
	// BreakerOpen says that every call has been failing, so that only probes run.
	BreakerOpen bool
	// PartialOutage says that several records have waited 10 s or more for a dependency,
	// while others are handled.
	PartialOutage bool
	// OutageRecords is the number that wait for one, in an outage of either kind.
	OutageRecords int
	// FailingShare is the share of the last hundred or so first attempts that failed,
	// other than as Permanent.
	FailingShare float64
	// Classes splits the work by Config.Class. Records with no class are under "".
	Classes map[string]ClassStats

	// Tenants are those for whose records the others do not wait now: at most 32, with the most records first.
	Tenants []TenantStats
	// KnownTenants counts those with records in memory or left behind, or that had some in the last minute or two.
	KnownTenants int
	// RereadBytes counts what was fetched again, for tenants to catch up and to prove a hand-over.
	RereadBytes uint64

	// Wait is the time from a record's publication to its first call.
	Wait Histogram
	// ClockAhead counts the records that were published in the future, by our
	// clock. Their wait is counted as zero.
	ClockAhead uint64

	// Running is the number of calls now, and Concurrency their present limit.
	Running, Concurrency int
	// Limit is what has mostly kept the consumer from going faster, of late.
	Limit Limit
	// BufferedRecords are those fetched and not finished. BufferedBytes is what is
	// charged to MaxBufferBytes.
	BufferedRecords               int
	BufferedBytes, MaxBufferBytes int64

	// Pauses counts the times that a partition's fetching was paused, by reason.
	Pauses map[PauseReason]uint64
	// Rebalances counts the changes of this consumer's assignment.
	Rebalances     uint64
	CommitFailures uint64
	// Expired counts the offsets that the broker deleted before they were read.
	Expired uint64

	// Partitions are those assigned now, by topic and number.
	Partitions []PartitionStats
	// Problems are the troubles that hold now, such as an unreachable broker or a
	// partition that has stopped behind one record. errors.Is tells their kinds, such as [ErrHeld].
	Problems []error
}

// ClassStats is the work on one class of records.
type ClassStats struct {
	Handled, Failed uint64
	// HandlerTime counts each call that held a record of the class.
	HandlerTime Histogram
}

// PartitionStats is one assigned partition.
type PartitionStats struct {
	Topic     string
	Partition int32
	// Offset is the lowest that is not finished, which the next commit will hold.
	Offset int64
	// Attempt and Wait describe the oldest buffered record. They are zero without one.
	Attempt int
	Wait    time.Duration

	BufferedRecords int
	BufferedBytes   int64
	// Running and Retrying count its records in calls, and those waiting to retry.
	Running, Retrying int
	// Paused says why it is not being fetched, and is empty when it is.
	Paused []PauseReason
}

// PauseReason says why a partition is not being fetched. More may be added.
type PauseReason string

// The reasons for a pause.
const (
	// PauseShareFull is ordinary backpressure: the partition has filled its share of the buffer.
	PauseShareFull PauseReason = "share_full"
	// PauseBufferFull means that the buffer as a whole is full.
	PauseBufferFull PauseReason = "buffer_full"
	// PauseRequested follows a call of Pause.
	PauseRequested PauseReason = "requested"
	// PauseHandOver means that the partition is being drained for its next owner.
	PauseHandOver PauseReason = "hand_over"
)

var pauseReasons = map[lifecycle.Reasons]PauseReason{
	lifecycle.ShareFull: PauseShareFull, lifecycle.BudgetFull: PauseBufferFull,
	lifecycle.PausedByUser: PauseRequested, lifecycle.HandingOver: PauseHandOver,
}

// Limit is what keeps a consumer from going faster. More may be added.
type Limit string

// The limits. A Limit is empty while it is not known: at the start, with no partition, and
// while the brokers are out of reach.
const (
	// LimitInput means that it keeps up, and waits for records.
	LimitInput Limit = "input"
	// LimitKeys means that every waiting record is behind another of its key.
	LimitKeys Limit = "keys"
	// LimitMaxConcurrency means that it runs at Config.MaxConcurrency.
	LimitMaxConcurrency Limit = "max_concurrency"
	// LimitProbing means that it is still raising its concurrency.
	LimitProbing Limit = "probing"
	// LimitSaturation means that more calls at once gave no more throughput.
	LimitSaturation Limit = "saturation"
	// LimitOverload means that calls fail as Unavailable, or time out.
	LimitOverload Limit = "overload"
	// LimitRate is Config.RateLimit.
	LimitRate Limit = "rate_limit"
	// LimitBreaker means that the breaker is open.
	LimitBreaker Limit = "breaker"
	// LimitPaused follows a call of Pause.
	LimitPaused Limit = "paused"
)

var limits = map[vitals.Limit]Limit{
	vitals.LimitInput: LimitInput, vitals.LimitKeys: LimitKeys, vitals.LimitMaximum: LimitMaxConcurrency,
	vitals.LimitProbing: LimitProbing, vitals.LimitSaturation: LimitSaturation, vitals.LimitOverload: LimitOverload,
	vitals.LimitRate: LimitRate, vitals.LimitBreaker: LimitBreaker, vitals.LimitPaused: LimitPaused,
}

// Histogram is a distribution of durations.
type Histogram struct {
	Count      uint64
	SumSeconds float64
	// Buckets are cumulative and ascending. Longer durations are only in Count.
	Buckets []HistogramBucket
}

// HistogramBucket counts the durations up to and including a bound.
type HistogramBucket struct {
	UpTo  time.Duration
	Count uint64
}

// Stats returns a snapshot. It is cheap enough for every scrape.
func (c *Consumer) Stats() Stats {
	now := c.engine.Stats()
	s := Stats{
		Classes: make(map[string]ClassStats, len(now.Classes)), Pauses: map[PauseReason]uint64{},
		DeadLettered: now.DeadLettered, Shed: now.Shed, Held: now.Held, BreakerOpen: now.BreakerOpen, Limit: limits[now.Limit],
		PartialOutage: now.Failures.Partial, OutageRecords: now.Failures.Outage, FailingShare: now.Failures.Share,
		Wait: histogramOf(&now.Wait), ClockAhead: now.ClockAhead, Rescued: now.Rescued,
		Running: now.Calls, Concurrency: now.Concurrency, BufferedBytes: now.Bytes, MaxBufferBytes: c.budget,
		Rebalances: now.Rebalances, CommitFailures: now.CommitFailures, Expired: now.Expired, Problems: now.Problems,
	}
	s.Tenants, s.KnownTenants, s.RereadBytes = tenantsOf(now.Lanes), now.KnownTenants, now.RereadBytes
	for name, class := range now.Classes {
		s.Classes[name] = ClassStats{Handled: class.Handled, Failed: class.Failed, HandlerTime: histogramOf(&class.HandlerTime)}
		s.Handled, s.Failed = s.Handled+class.Handled, s.Failed+class.Failed
	}
	for i, reason := range lifecycle.AllReasons {
		s.Pauses[pauseReasons[reason]] = now.Pauses[i]
	}
	for _, lane := range now.Lanes {
		s.BufferedRecords += lane.Records
		s.Partitions = append(s.Partitions, partitionOf(lane))
	}
	slices.SortFunc(s.Partitions, func(a, b PartitionStats) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return s
}

func partitionOf(lane lifecycle.State) PartitionStats {
	p := PartitionStats{
		Topic: lane.Topic, Partition: lane.Partition, Offset: lane.Commit, Attempt: lane.HeadAttempt,
		BufferedRecords: lane.Records, BufferedBytes: lane.Bytes, Running: lane.Running, Retrying: lane.Retrying,
	}
	if lane.HeadPublished != 0 {
		p.Wait = max(0, time.Since(time.Unix(0, lane.HeadPublished)))
	}
	for _, reason := range lifecycle.AllReasons {
		if lane.Pauses&reason != 0 {
			p.Paused = append(p.Paused, pauseReasons[reason])
		}
	}
	return p
}

func histogramOf(h *consume.Histogram) Histogram {
	out := Histogram{SumSeconds: h.Seconds, Buckets: make([]HistogramBucket, len(consume.Bounds))}
	for i, n := range h.Counts {
		out.Count += n
		if i < len(out.Buckets) {
			out.Buckets[i] = HistogramBucket{UpTo: consume.Bounds[i], Count: out.Count}
		}
	}
	return out
}
