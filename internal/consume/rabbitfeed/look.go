package rabbitfeed

import (
	"context"
	"errors"
	"time"
)

const (
	// How often a subscription looks at the rescue queue while it consumes it, sooner if
	// messages wait for the answer, and how often at its own.
	rescueLookEvery, urgentLookEvery = time.Second, 50 * time.Millisecond
	queueLookEvery                   = 10 * time.Second
	// standbyLookEvery is how often a standby looks for a rescue queue that it has no sign of.
	standbyLookEvery = time.Minute
	// longestAbsence is how long the rescue queue may be all that we consume. A queue without consumers can expire.
	longestAbsence = 30 * time.Second
	// askTimeout is long, since giving up on an answer returns every message.
	askTimeout = 30 * time.Second
)

var errNoDeliveries = errors.New("the broker delivers nothing, though messages are ready and nobody else consumes them; " +
	"the queue may have been deleted and declared again")

// A queueLook is what was so at the last look at the queue.
type queueLook struct {
	at time.Time
	// consumers is 0 if it is not known. A quorum queue does not count standbys.
	consumers int
	// deliveries is how many there had been.
	deliveries uint64
}

// look asks the broker what it does not announce, if that is due.
func (s *subscription) look(ctx context.Context, now time.Time) error {
	if s.rescue.moves != nil && now.Sub(s.rescue.movingSince) > 2*writeTimeout {
		s.reportStuckMove(errUnconfirmed)
	}
	if s.intake.rescuing(now) {
		return nil
	}
	s.logMoves()
	if s.intake.joined && now.Sub(s.rescueLookAt) >= s.lookEvery() && s.mayAsk() {
		s.rescueLookAt = now
		if err := s.ask(ctx, s.link, func() error { return s.lookAtRescued(ctx) }); err != nil {
			return err
		}
	}
	if s.deliveries == nil && now.Sub(s.lastLook.at) >= longestAbsence {
		if s.messagesTooLarge() && s.surveyed.rescueTarget == rescueQueue && s.intake.rescues {
			s.lastLook.at = now
			return s.ask(ctx, s.link, s.touch)
		}
		return s.ask(ctx, s.link, func() error { return s.consume(ctx) })
	}
	if s.deliveries != nil && now.Sub(s.lastLook.at) >= queueLookEvery && s.mayAsk() {
		return s.ask(ctx, s.link, s.lookAtQueue)
	}
	return nil
}

func (s *subscription) lookEvery() time.Duration {
	if s.intake.waits() && s.ledger.counts().rescued < s.rescue.prefetch {
		return urgentLookEvery
	}
	return rescueLookEvery
}

// mayAsk is false while an answer would come only behind messages for which there is no room.
func (s *subscription) mayAsk() bool { return !s.link.wire.inflow.isFull() }

// ask runs requests to the broker, which only the end of their connection can end.
func (s *subscription) ask(ctx context.Context, link *link, requests func() error) error {
	if link == s.link {
		link.wire.inflow.setLimit(0)
		s.inflowLimit = 0
	}
	timeout := time.AfterFunc(askTimeout, link.cut)
	done := make(chan struct{})
	defer close(done)
	defer timeout.Stop()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-done:
		case <-time.After(closeTimeout):
			link.cut()
		}
	})()
	return requests()
}

// lookAtQueue finds a broker that has stopped delivering without a word, as RabbitMQ 3.10
// may when a quorum queue is replaced at once. It judges only a subscription that holds
// nothing, so a wrong guess sends no message back, and only the queue's sole consumer, since
// a standby is idle by right. It also finds rescued messages that another consumer has left.
func (s *subscription) lookAtQueue() error {
	before, idle := s.lastLook, s.ledger.counts().unfinished == 0
	queue, err := s.link.lookAt(s.Queue)
	s.lastLook = queueLook{at: time.Now(), consumers: queue.Consumers, deliveries: s.link.wire.deliveries.Load()}
	standby := s.cameSecond && !s.intake.active
	if err == nil && idle && !standby && before.deliveries == s.lastLook.deliveries && queue.Messages > 0 && queue.Consumers <= 1 {
		return errNoDeliveries
	}
	if !s.surveyed.drains || s.intake.joined {
		return nil
	}
	// Looking for a queue that is not there leaves an error in the broker's log, so it takes a reason.
	overdue := standby && time.Since(s.rescue.soughtAt) >= standbyLookEvery
	if !s.rescue.exists && before.consumers == queue.Consumers && !overdue {
		return nil
	}
	if v, err := s.findRescued(s.link); err == nil && s.intake.wantsToJoin(v, false) {
		return s.join()
	}
	return nil
}
