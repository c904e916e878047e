package commitnote

import (
	"math"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/vitals"
)

// appendFailures brings each figure within its bounds. Add numbers only at the end.
func appendFailures(payload []byte, v vitals.Vitals) []byte {
	f, known := v.Failures.Get()
	if !known {
		return payload
	}
	var partial int64
	if f.Partial {
		partial = 1
	}
	count := func(n int) int64 { return int64(max(0, min(n, math.MaxInt32))) }
	return appendSection(payload, tagFailures, appendNumbers(nil,
		count(f.Outage), partial, min(scaled(f.Share, shareUnits), shareUnits), int64(f.Commonest), count(f.Held),
		int64(v.Blocker.Or(vitals.Blocker{}).Failure)))
}

// withFailures adds nothing to the vitals if a number is missing or out of bounds.
func withFailures(v vitals.Vitals, body []byte) vitals.Vitals {
	in := numbers{rest: body}
	var f vitals.Failures
	f.Outage = int(in.next(math.MaxInt32))
	f.Partial = in.next(1) == 1
	f.Share = float64(in.next(shareUnits)) / shareUnits
	f.Commonest = vitals.Failure(in.next(math.MaxUint8))
	f.Held = int(in.next(math.MaxInt32))
	blockerFailure := vitals.Failure(in.next(math.MaxUint8))
	if in.failed {
		return v
	}
	v.Failures = maybe.Some(f)
	if blocker, blocked := v.Blocker.Get(); blocked {
		blocker.Failure = blockerFailure
		v.Blocker = maybe.Some(blocker)
	}
	return v
}
