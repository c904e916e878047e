package rabbitfeed

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/names"
)

// A process that dies before it has rescued what it took costs each of those messages a
// return, and how many they have left shows only by taking them again. So a start leaves a
// mark at the broker before it takes any, and clears all marks once none is at risk.
//
// After a few marks a start waits, so that a process that is about to die takes nothing.
// After more, taking is itself what kills it, and it takes only a few at a time. That
// comes last, since the few go behind the others if they are returned.
const (
	waitAtMarks, fewAtMarks = 2, 8
	fewPrefetch             = 8
	// clearTimeout is short, since calls wait for it, and under an alarm no answer comes.
	clearTimeout = 2 * time.Second
)

var (
	afterMarks = backoff.Exponential{Min: 125 * time.Millisecond, Max: 2 * time.Second}

	errAllMoved = errors.New("the messages that had gone back are rescued, so the whole prefetch can be taken")
)

func (s *subscription) startsQueue() string { return names.OwnQueue(names.StartsPrefix, s.Queue) }

// checkMarks counts the starts in a row that were cut short, and waits if they call for it.
func (s *subscription) checkMarks(ctx context.Context) {
	if s.surveyed.rescueTarget != rescueQueue {
		return
	}
	queue, err := s.link.lookAt(s.startsQueue())
	if err != nil {
		return
	}
	s.marked = true
	switch marks := queue.Messages; {
	case marks >= fewAtMarks:
		s.intake.takesFew = true
		s.Logger.Warn("the consumer keeps ending before it has rescued the messages that it takes, so it takes a few at a time; "+
			"if it is killed again before they are rescued, keys may run out of order", "queue", s.Queue, "starts", marks)
	case marks >= waitAtMarks:
		backoff.Sleep(ctx, afterMarks.After(marks-waitAtMarks+1, rand.Float64()))
	}
}

// mark also has the connection for copies ready before the first message comes. It gives a slow
// broker the whole time of a write. A failure then stops nothing: a consumer is what clears an alarm.
func (s *subscription) mark(ctx context.Context) {
	s.marked = true
	queue := s.startsQueue()
	_ = s.outbox.write(ctx, func(p *publisher) error {
		arguments := amqp.Table{"x-queue-type": "classic", "x-max-length": int32(fewAtMarks), "x-overflow": "drop-head"}
		if _, err := p.channel.QueueDeclare(queue, true, false, false, false, arguments); err != nil {
			return err
		}
		_, err := p.publish("", queue, outgoing{})
		return err
	})
}

// clearMarks clears the marks once no message is at risk. It comes before any call, which might end the process.
func (s *subscription) clearMarks(ctx context.Context) error {
	if !s.marked || s.intake.rescuing(time.Now()) || s.awaitsBacklog() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), clearTimeout)
	defer cancel()
	s.marked = false
	queue := s.startsQueue()
	err := s.outbox.write(ctx, func(p *publisher) error {
		_, err := p.channel.QueueDelete(queue, false, false, false)
		return err
	})
	if err == nil && s.intake.takesFew && s.intake.rescues {
		return errAllMoved
	}
	return nil
}

// awaitsBacklog reports whether messages that were ready for us have yet to begin arriving.
func (s *subscription) awaitsBacklog() bool {
	return s.deliveries != nil && s.foundBacklog && !s.cameSecond && !s.intake.active
}
