package failure

import "time"

// bucket limits dead letters, which covers what fools every other rule: a bad
// deploy, or one dead shard among many.
type bucket struct {
	tokens float64
	// scale is how many times the Limits it holds and earns.
	scale float64
	// The time and the count of successes up to which tokens have been added.
	at        time.Duration
	successes uint64
	// waived is how many more records may end, in either way, before a dead letter needs a token again.
	waived int
}

func (b *bucket) spendWaiver() bool {
	if b.waived == 0 {
		return false
	}
	b.waived--
	return true
}

func (b *bucket) refill(limits *Limits, successes uint64, now time.Duration) {
	now = max(now, b.at)
	earned := limits.PerSuccess*float64(successes-b.successes) + limits.PerMinute*(now-b.at).Minutes()
	b.tokens = min(b.tokens+b.scale*earned, b.scale*float64(limits.Burst))
	b.at = now
	b.successes = successes
}

// whole is one token. Ten tenths may add up to a little less.
const whole = 1 - 1e-9

func (b *bucket) take() bool {
	if b.spendWaiver() {
		return true
	}
	if b.tokens < whole {
		return false
	}
	b.tokens--
	return true
}
