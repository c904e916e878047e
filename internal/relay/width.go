package relay

import (
	"sync"
	"time"

	"github.com/headway/headway/internal/consume"
)

const (
	// mostJoined takes the place of the default --max-concurrency while the service takes joined requests.
	mostJoined = 4096
	// narrowFor outlasts the gaps between the answers of old and new processes in a rollout.
	narrowFor = time.Minute
)

// width raises the most calls at once while every target that answers takes joined requests.
// The adaptive limit still finds how many of them the service can take.
type width struct {
	// set is nil if the most is not ours to choose.
	set  func(most int)
	most int

	mu         sync.Mutex
	wide       bool
	declinedAt time.Time
}

// heard notes a success.
func (w *width) heard(offers bool, took time.Duration) {
	if w.set == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !offers:
		w.declinedAt = time.Now()
		if w.wide {
			w.wide = false
			w.set(consume.DefaultMaxConcurrency)
		}
	case !w.wide && took < slowCall && time.Since(w.declinedAt) > narrowFor:
		w.wide = true
		w.set(w.most)
	}
}
