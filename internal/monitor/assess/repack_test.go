package assess

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/headway/headway/internal/monitor/snapshot"
)

func TestPackingOnlyWhatChangedLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kept, now := &track{}, 0.0
		for range 4 * keptTroughs {
			now += float64(rapid.IntRange(1, 20_000).Draw(t, "gap"))
			kept.done = rapid.Int64().Draw(t, "done")
			p := partition{track: kept, log: &snapshot.Log{End: rapid.Int64().Draw(t, "end")}, troughs: kept.packed.unpack(nil)}
			p.unchanged = len(p.troughs)
			p.addTrough(now)
			kept.packed.repack(p.troughs, p.unchanged)
			if got := kept.packed.unpack(nil); !slices.Equal(got, p.troughs) {
				t.Fatalf("got %v, not %v", got, p.troughs)
			}
		}
	})
}
