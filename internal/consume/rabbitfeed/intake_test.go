package rabbitfeed

import (
	"testing"
	"time"
)

func TestOnlyAStandbyGivesUpTheRescueQueue(t *testing.T) {
	now, shared := time.Now(), rescueQueueState{consumers: 2, unacked: 1}
	in := intake{rescues: true, ordered: true}
	in.join()
	in.arrive(&message{rescued: true}, now)
	if got := in.looked(shared, now); got != yield {
		t.Errorf("a standby's step is %v", got)
	}
	in.arrive(&message{}, now)
	if got := in.looked(shared, now); got != stay {
		t.Errorf("an active consumer's step is %v", got)
	}
}

func TestWaitForAnotherConsumersRescuedMessagesEnds(t *testing.T) {
	now, shared := time.Now(), rescueQueueState{consumers: 2}
	in := intake{rescues: true, ordered: true, patience: time.Minute}
	in.arrive(&message{}, now)
	in.join()
	for _, c := range []struct {
		after time.Duration
		ready int
	}{{0, 0}, {time.Minute - 1, 0}, {time.Minute, 1}} {
		in.looked(shared, now.Add(c.after))
		if got := len(in.takeReady(now.Add(c.after))); got != c.ready {
			t.Errorf("after %v, %d are ready", c.after, got)
		}
	}
}
