package relay

import (
	"fmt"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

// Both are far beyond the pauses of a busy machine.
const (
	longestSnapshot = 2 * time.Second
	longestTickGap  = 10 * time.Second
)

// longestPass is far beyond the timeouts of all the requests that a feed makes in one pass, so no outage reaches it.
const longestPass = 5 * time.Minute

var errNoSnapshot = fmt.Errorf("the relay has hung: its runtime has not answered for %s", longestSnapshot)

// liveness tells a relay that has hung from one that waits for something else.
type liveness struct {
	stats func() headway.Stats
	// engine gives nil before the consumer runs.
	engine func() *consume.Engine
	// asking is held while a snapshot is taken, so that a hang keeps one goroutine and not one for each probe.
	asking chan struct{}
}

func newLiveness(stats func() headway.Stats, engine func() *consume.Engine) *liveness {
	return &liveness{stats: stats, engine: engine, asking: make(chan struct{}, 1)}
}

// look returns the consumer's state, or the evidence that it has hung. It does not hang itself.
func (l *liveness) look() (*headway.Stats, error) {
	if engine := l.engine(); engine != nil {
		if gap := engine.SinceTick(); gap >= longestTickGap {
			return nil, fmt.Errorf("the relay has hung: its runtime has not made its rounds for %s", gap.Round(time.Second))
		}
		if loop, lasted := engine.LongestPass(); lasted >= longestPass {
			return nil, fmt.Errorf("the relay has hung: %s has been stuck for %s", loop, lasted.Round(time.Second))
		}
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
