package backoff

import (
	"testing"
	"time"
)

func TestWaitsDoubleFromMinToMax(t *testing.T) {
	b := Exponential{Min: time.Second, Max: 5 * time.Second}
	for failures, want := range map[int]time.Duration{1: b.Min, 2: 2 * time.Second, 3: 4 * time.Second, 4: b.Max, 10_000: b.Max} {
		if got := b.WithoutJitter(failures); got != want {
			t.Errorf("after %d failures: got %v, want %v", failures, got, want)
		}
		if shortest, longest := b.After(failures, 0), b.After(failures, 1); shortest < b.Min || longest > b.Max || shortest >= longest {
			t.Errorf("after %d failures: jitter spreads from %v to %v", failures, shortest, longest)
		}
	}
}
