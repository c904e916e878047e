package failure

import "math/bits"

// evidence judges whether few records fail, as bad records do, or many, as in an
// outage. It counts each record once: the retries of a few bad ones would
// otherwise look like an outage, and their backoff would hide a real one.
type evidence struct {
	// failed has a bit for each of the last 64 records, newest lowest.
	failed uint64
	seen   int
	// running is the number of calls at the last review.
	running int

	// An episode begins with a burst of failures. It outlasts them, because failing
	// keys stop and leave only successes to be seen.
	episode episode

	// siblings counts recent successes out of batches that were halved. Halving
	// leaves the bad records for last, where they would look like a burst.
	siblings float64
}

type episode struct {
	active bool
	number uint64
	// failed counts the records that first failed in it, and recovered those of
	// them that have since succeeded.
	failed, recovered int
	successesBefore   uint64
}

func (e *evidence) succeeded() { e.failed, e.seen = e.failed<<1, min(e.seen+1, 64) }

// failedFirst notes a record's first failure, and returns the number of the
// episode that it falls in, or 0.
func (e *evidence) failedFirst(halved bool, successes uint64) uint64 {
	const spacing = 8
	if halved && e.siblings >= spacing {
		e.siblings -= spacing
		e.failed, e.seen = e.failed<<spacing, min(e.seen+spacing, 64)
	}
	e.succeeded()
	e.failed |= 1
	if e.burst() && !e.episode.active {
		e.episode = episode{active: true, number: e.episode.number + 1, successesBefore: successes}
	}
	if !e.episode.active {
		return 0
	}
	e.episode.failed++
	return e.episode.number
}

// burst reports whether most of the last 8 failed, half of the last 16, or a quarter of the
// last 64. A short run says little among many calls, whose few failures may well end together.
func (e *evidence) burst() bool {
	// Up to so many calls, the few failures that are normal among them cannot fill the run.
	const callsFor8, callsFor16 = 32, 128
	return (e.running <= callsFor8 && bits.OnesCount8(uint8(e.failed)) >= 5) ||
		(e.running <= callsFor16 && bits.OnesCount16(uint16(e.failed)) >= 8) || bits.OnesCount64(e.failed) > 16
}

func (e *evidence) recovered(episode uint64) {
	if episode == e.episode.number {
		e.episode.recovered++
	}
}

func (e *evidence) recentlyFew() bool { return 4*bits.OnesCount64(e.failed) <= e.seen }

func (e *evidence) fewFail() bool { return !e.episode.active && e.recentlyFew() }

// review ends an episode when most of its records have recovered, so that it was
// an outage and is over, or when the records still outstanding are few beside those
// that have succeeded since, so that it was a run of bad records.
func (e *evidence) review(outstanding, running int, successes uint64) {
	const fade = 0.995 // To a third in ten seconds of reviews.
	e.siblings, e.running = e.siblings*fade, running
	ep := &e.episode
	few := float64(outstanding) <= float64(successes-ep.successesBefore)/4
	if ep.active && e.recentlyFew() && (2*ep.recovered >= ep.failed || few) {
		ep.active = false
	}
}
