package lifecycle

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/headway/headway/internal/offsets"
)

func TestSortingEndsWhenTheLogIsFair(t *testing.T) {
	const workers, records, callsPerReview = 256, 100_000, 5000
	m := New(Settings{Budget: 1 << 30, CallRecords: 1, CallBytes: 1 << 20, Tenants: true})
	m.SetGate(Gate{Concurrency: workers})
	random := rand.New(rand.NewPCG(1, 2))
	items := make([]*Item, records)
	for i := range items {
		name := strconv.Itoa(random.IntN(10))
		if i < 2000 && i%2 == 0 {
			name = "0" // A burst, which fair shares hold back.
		}
		items[i] = NewItem(Record{Offset: int64(i)})
		items[i].SetLabel(NewLabel(offsets.TenantID(name), name))
	}
	lane := m.Assign(ID{}, 0, nil, 0)
	m.Add(lane, 0, items, records, 0)

	var running []*Item
	for done := 1; done <= records/2; done++ {
		for m.Ready(0) {
			running = m.Start(running, 0)
		}
		m.Finish(running[:1], 0, func(int) Verdict { return Verdict{} })
		running = running[1:]
		if done%callsPerReview > 0 {
			continue
		}
		if sorted := m.sharesFairly(); sorted != (done == callsPerReview) {
			t.Fatalf("after %d calls, sorting is %v", done, sorted)
		}
		m.ReviewTenants(0)
	}
	if commit := lane.commit(); commit < records/2-workers {
		t.Errorf("the commit is at %d, so what was held back still waits", commit)
	}
}
