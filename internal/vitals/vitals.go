// Package vitals is what a consumer says of itself beside each commit, for a
// monitor to read as evidence. Anyone who may describe the group can read it, so
// it holds no keys, values or error text.
package vitals

import (
	"time"

	"github.com/headway/headway/internal/maybe"
)

// Interval is the longest time between two writings while there is a backlog.
const Interval = 10 * time.Second

// Vitals describe one consumer, as seen from one of its partitions. Rates and
// shares cover the last few seconds.
type Vitals struct {
	WrittenAt time.Time

	// HandlerTime is the mean length of the calls that ended, and BestHandlerTime
	// that with little load, as far as it was seen. Either is 0 when unknown.
	HandlerTime, BestHandlerTime time.Duration
	// CallsPerSecond counts calls that ended, and ErrorRate is the share that failed.
	CallsPerSecond, ErrorRate float64
	// Running is the number of calls, and Concurrency its present limit.
	Running, Concurrency int
	Limit                Limit
	// BreakerOpenFor is how long the breaker has been open, or 0.
	BreakerOpenFor time.Duration
	// RateLimit is in records a second, or 0 for none.
	RateLimit float64

	// CPUShare is the process's use of the processors that it may use, from 0 to 1,
	// and Processors their number. On Linux it includes time spent waiting for one,
	// so that a process which competes for its cores still shows that it wants them.
	CPUShare   maybe.Value[float64]
	Processors int
	// Retransmits is the share of the host's TCP segments that were sent again.
	Retransmits maybe.Value[float64]

	// Relay is known when the handler posts to a service.
	Relay maybe.Option[Relay]

	// Failures is known from a consumer that says what kind of failures it meets.
	Failures maybe.Option[Failures]

	// The rest concern the partition.

	// Finished counts the records above the commit that are finished.
	Finished int64
	// Buffered counts those fetched and not finished, and LongestKey those of them
	// that belong to the key with the most.
	Buffered, LongestKey int
	// Blocker is the oldest record that has failed and is not finished, if any.
	Blocker maybe.Option[Blocker]
	// Tenants is known while some tenants wait apart from everyone else.
	Tenants maybe.Option[Tenants]
}

// Tenants describes those of a partition whose records the others do not wait for.
type Tenants struct {
	// Down counts those whose calls all fail or hang, Flooding those left behind for their amount, and Blocked those left behind
	// because their records wait for bad ones of their own.
	Down, Flooding, Blocked int
	// Records counts their unfinished records, as far as the partition has been read.
	Records int64
	// For is how long this consumer has known the first of them to wait.
	For time.Duration
	// Front is the oldest unfinished offset of everyone else, or the next to be read. FrontPublished is when its record was
	// published, and zero if it has not been read.
	Front          int64
	FrontPublished time.Time
	// Proving says that a new owner is reading the stretch to prove the last one's note, and that nothing runs meanwhile.
	// Only Front is then known.
	Proving bool
	// AtBound says that no more tenants can be left behind, so that a further one holds everyone up.
	AtBound bool
}

// Relay splits the mean call into the time that the service says it took, and the
// rest. Both are 0 when the service does not say.
type Relay struct {
	ServiceTime, TransitTime time.Duration
}

// Failures is what the consumer has seen of failing records, on all its partitions.
type Failures struct {
	// Outage counts the records that wait for a dependency, and are not suspected themselves.
	Outage int
	// Partial says that they have waited for a while, in which other records succeeded.
	Partial bool
	// Share is that of the recent first attempts that failed, other than as Permanent.
	Share float64
	// Commonest is how most of the recent calls that failed did so.
	Commonest Failure
	// Held counts the bad records that wait for a token, and the Permanent ones that have nowhere to go.
	Held int
}

// Failure is how a call failed.
type Failure uint8

// The values are stored: add to them, and never renumber.
const (
	FailureUnknown     Failure = iota // None has, or the consumer does not say.
	FailureError                      // An error with no mark.
	FailurePanic                      // The handler panicked.
	FailureTimeout                    // An error after the call's timeout.
	FailureUnavailable                // Unavailable or RetryAfter.
	FailurePermanent                  // Permanent.
)

// Limit is what keeps the consumer from going faster.
type Limit uint8

// The values are stored: add to them, and never renumber.
const (
	LimitUnknown    Limit = iota
	LimitInput            // It keeps up, and waits for records.
	LimitKeys             // Workers are free, and every waiting record is behind another of its key.
	LimitMaximum          // It runs at Config.MaxConcurrency.
	LimitProbing          // It is still raising its concurrency.
	LimitSaturation       // More calls at once gave no more throughput.
	LimitOverload         // The dependency refuses calls as unavailable.
	LimitRate             // The rate limit.
	LimitBreaker          // The breaker is open.
	LimitPaused           // The program has paused it.
)

// Blocker is a record that holds up a partition's commit.
type Blocker struct {
	Offset int64
	// Attempts counts its failed calls, and Counted those that were held against it
	// because other records succeeded meanwhile.
	Attempts, Counted int
	Held              Held
	// Failure is how its last call failed.
	Failure Failure
}

// Held says why a failing record has not been dead-lettered.
type Held uint8

// The values are stored: add to them, and never renumber.
const (
	HeldRetrying      Held = iota // It has not failed often enough yet.
	HeldNoProof                   // No other record succeeds, so the fault may not be its own.
	HeldManyFail                  // So many records fail that it looks like an outage.
	HeldNoDestination             // There is nowhere to put it.
	HeldNoToken                   // Too many have been dead-lettered lately.
	HeldWriteFails                // The dead-letter write fails.
)
