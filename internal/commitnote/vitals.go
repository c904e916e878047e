package commitnote

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/vitals"
)

// The numbers of the vitals section, in their stored order. No more can be added: see the format.
const (
	writtenAt = iota
	cutShort
	handlerTime
	bestHandlerTime
	callsPerSecond
	errorRate
	running
	concurrency
	limit
	breakerOpenFor
	rateLimit
	cpuShare
	processors
	retransmits
	finishedCount
	buffered
	longestKey
	blockerOffset
	blockerAttempts
	blockerCounted
	blockerHeld
	// The rest are written only by a relay.
	serviceTime
	transitTime
	vitalsNumbers
)

const (
	// A share is stored in ten-thousandths, and a rate in thousandths.
	shareUnits, rateUnits = 10_000, 1_000
	// largest keeps a duration in milliseconds from overflowing.
	largest = 1<<43 - 1
)

// ceilings are the most that each number may be.
var ceilings = [vitalsNumbers]int64{
	writtenAt: largest, cutShort: 1, handlerTime: largest, bestHandlerTime: largest, callsPerSecond: largest,
	errorRate: shareUnits, running: math.MaxInt32, concurrency: math.MaxInt32, limit: math.MaxUint8,
	breakerOpenFor: largest, rateLimit: largest, cpuShare: 1 + shareUnits, processors: math.MaxInt32,
	retransmits: 1 + shareUnits, finishedCount: largest, buffered: math.MaxInt32, longestKey: math.MaxInt32,
	blockerOffset: largest, blockerAttempts: math.MaxInt32, blockerCounted: math.MaxInt32, blockerHeld: math.MaxUint8,
	serviceTime: largest, transitTime: largest,
}

// appendVitals brings each figure within its bounds. The size of its sections
// does not depend on cut.
func appendVitals(payload []byte, commit int64, v vitals.Vitals, cut bool) []byte {
	n := [vitalsNumbers]int64{
		writtenAt:   v.WrittenAt.UnixMilli(),
		handlerTime: v.HandlerTime.Microseconds(), bestHandlerTime: v.BestHandlerTime.Microseconds(),
		callsPerSecond: scaled(v.CallsPerSecond, rateUnits), errorRate: scaled(v.ErrorRate, shareUnits),
		running: int64(v.Running), concurrency: int64(v.Concurrency), limit: int64(v.Limit),
		rateLimit: scaled(v.RateLimit, rateUnits),
		cpuShare:  storedShare(v.CPUShare), processors: int64(v.Processors), retransmits: storedShare(v.Retransmits),
		finishedCount: v.Finished, buffered: int64(v.Buffered), longestKey: int64(v.LongestKey),
	}
	if cut {
		n[cutShort] = 1
	}
	if v.BreakerOpenFor > 0 {
		n[breakerOpenFor] = max(1, v.BreakerOpenFor.Milliseconds())
	}
	if b, ok := v.Blocker.Get(); ok && b.Offset >= commit && b.Offset-commit < largest {
		n[blockerOffset], n[blockerHeld] = 1+b.Offset-commit, int64(b.Held)
		n[blockerAttempts], n[blockerCounted] = int64(b.Attempts), int64(b.Counted)
	}
	written := serviceTime
	if relay, ok := v.Relay.Get(); ok {
		n[serviceTime] = relay.ServiceTime.Microseconds()
		n[transitTime] = relay.TransitTime.Microseconds()
		written = vitalsNumbers
	}
	var body []byte
	for i, number := range n[:written] {
		body = binary.AppendUvarint(body, uint64(max(0, min(number, ceilings[i]))))
	}
	return appendTenants(appendFailures(appendSection(payload, tagVitals, body), v), commit, v)
}

// decodeVitals gives none if a number is missing or out of bounds.
func decodeVitals(commit int64, body []byte) (v maybe.Option[vitals.Vitals], cut bool) {
	var n [vitalsNumbers]int64
	var relay maybe.Option[vitals.Relay]
	for i := range n {
		number, size := binary.Uvarint(body)
		if size <= 0 || number > uint64(ceilings[i]) {
			if i >= serviceTime {
				break
			}
			return v, false
		}
		n[i], body = int64(number), body[size:]
		if i == transitTime {
			relay = maybe.Some(vitals.Relay{
				ServiceTime: time.Duration(n[serviceTime]) * time.Microsecond, TransitTime: time.Duration(n[i]) * time.Microsecond,
			})
		}
	}
	var blocker maybe.Option[vitals.Blocker]
	if above := n[blockerOffset] - 1; above > math.MaxInt64-commit {
		return v, false
	} else if above >= 0 {
		blocker = maybe.Some(vitals.Blocker{
			Offset: commit + above, Attempts: int(n[blockerAttempts]), Counted: int(n[blockerCounted]), Held: vitals.Held(n[blockerHeld]),
		})
	}
	return maybe.Some(vitals.Vitals{
		WrittenAt:       time.UnixMilli(n[writtenAt]).UTC(),
		HandlerTime:     time.Duration(n[handlerTime]) * time.Microsecond,
		BestHandlerTime: time.Duration(n[bestHandlerTime]) * time.Microsecond,
		CallsPerSecond:  float64(n[callsPerSecond]) / rateUnits, ErrorRate: float64(n[errorRate]) / shareUnits,
		Running: int(n[running]), Concurrency: int(n[concurrency]), Limit: vitals.Limit(n[limit]),
		BreakerOpenFor: time.Duration(n[breakerOpenFor]) * time.Millisecond, RateLimit: float64(n[rateLimit]) / rateUnits,
		CPUShare: shareOf(n[cpuShare]), Processors: int(n[processors]), Retransmits: shareOf(n[retransmits]),
		Finished: n[finishedCount], Buffered: int(n[buffered]), LongestKey: int(n[longestKey]), Blocker: blocker, Relay: relay,
	}), n[cutShort] == 1
}

// scaled keeps a small figure from becoming 0, which may mean "none".
func scaled(x, units float64) int64 {
	if x > 0 {
		return int64(max(1, min(math.Round(x*units), largest)))
	}
	return 0
}

func storedShare(share maybe.Value[float64]) int64 {
	if x, known := share.Get(); known && !math.IsNaN(x) {
		return 1 + scaled(x, shareUnits)
	}
	return 0
}

func shareOf(stored int64) (share maybe.Value[float64]) {
	if stored == 0 {
		return share
	}
	return maybe.Of(float64(stored-1) / shareUnits)
}
