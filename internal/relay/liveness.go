package relay

import (
	"fmt"
	"time"

	"github.com/headway/headway"
)

// Both are far beyond the pauses of a busy machine.
const (
	longestSnapshot = 2 * time.Second
	longestTickGap  = 10 * time.Second
)

var errNoSnapshot = fmt.Errorf("the relay has hung: its runtime has not answered for %s", longestSnapshot)

// liveness tells a relay that has hung from one that waits for something else.
type liveness struct {
	stats     func() headway.Stats
	sinceTick func() time.Duration
	// asking is held while a snapshot is taken, so that a hang keeps one goroutine and not one for each probe.
	asking chan struct{}
}

func newLiveness(stats func() headway.Stats, sinceTick func() time.Duration) *liveness {
	return &liveness{stats: stats, sinceTick: sinceTick, asking: make(chan struct{}, 1)}
}

// look returns the consumer's state, or the evidence that it has hung. It does not hang itself.
func (l *liveness) look() (*headway.Stats, error) {
	if gap := l.sinceTick(); gap >= longestTickGap {
		return nil, fmt.Errorf("the relay has hung: its runtime has not made its rounds for %s", gap.Round(time.Second))
	}
	late := time.After(longestSnapshot)
	select {
	case l.asking <- struct{}{}:
	case <-late:
		return nil, errNoSnapshot
	}
	answer := make(chan headway.Stats, 1)
	go func() {
		answer <- l.stats()
		<-l.asking
	}()
	select {
	case stats := <-answer:
		return &stats, nil
	case <-late:
		return nil, errNoSnapshot
	}
}
