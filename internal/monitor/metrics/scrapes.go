package metrics

import (
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/headway/headway/internal/monitor/board"
)

// mostViews is how many rounds the scrapes in flight may keep in memory.
const mostViews = 3

// scrapes bounds what clients that stop reading can keep alive. A limit on their number would let them shut Prometheus out,
// so the newest scrape is always served, and those of the oldest round are cut off.
type scrapes struct {
	mu sync.Mutex
	// open are in the order of their views.
	open []*scrape
}

type scrape struct {
	view     *board.View
	response *http.ResponseController
}

// begin returns the view to write. The handler must call end before it returns.
func (s *scrapes) begin(w http.ResponseWriter, b *board.Board) (view *board.View, end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := &scrape{b.View().WithEarly(), http.NewResponseController(w)}
	s.open = append(s.open, own)
	views := 0
	for i, other := range slices.Backward(s.open) {
		if i == len(s.open)-1 || other.view != s.open[i+1].view {
			views++
		}
		if views > mostViews {
			_ = other.response.SetWriteDeadline(time.Unix(1, 0)) // It fails if the client has gone already.
		}
	}
	return own.view, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open = slices.DeleteFunc(s.open, func(other *scrape) bool { return other == own })
	}
}
