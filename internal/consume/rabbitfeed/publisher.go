package rabbitfeed

import (
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

var errUnroutable = errors.New("no queue takes it: declare one, and bind it to the exchange")

// A publisher is a channel that one writer has to itself, so that a return or a
// closure can only be about that writer's messages.
type publisher struct {
	channel  *amqp.Channel
	frameMax int
	returned <-chan amqp.Return
	closed   <-chan *amqp.Error
}

func openPublisher(link *link) (*publisher, error) {
	channel, err := link.Channel()
	if err != nil {
		return nil, err
	}
	if err := channel.Confirm(false); err != nil {
		return nil, err
	}
	return &publisher{
		channel: channel, frameMax: link.Config.FrameSize,
		returned: channel.NotifyReturn(make(chan amqp.Return, moveBatch)), closed: channel.NotifyClose(make(chan *amqp.Error, 1)),
	}, nil
}

// publish sends up to moveBatch messages, and returns how many, from the first on, a queue has taken.
func (p *publisher) publish(exchange, key string, messages ...outgoing) (confirmed int, err error) {
	const mandatory = true
	var confirmations []*amqp.DeferredConfirmation
	for _, m := range messages {
		var confirmation *amqp.DeferredConfirmation
		confirmation, err = p.channel.PublishWithDeferredConfirm(exchange, key, mandatory, false, m.within(p.frameMax))
		if err != nil {
			break
		}
		confirmations = append(confirmations, confirmation)
	}
	for i, confirmation := range confirmations {
		if confirmation.Wait() && confirmed == i {
			confirmed++
		}
	}
	// An unroutable message is confirmed too, after its return.
	if returns := len(p.returned); returns > 0 {
		for range returns {
			<-p.returned
		}
		return 0, errUnroutable
	}
	if confirmed == len(messages) {
		return confirmed, nil
	}
	select {
	case closure := <-p.closed:
		if closure == nil {
			return confirmed, amqp.ErrClosed
		}
		return confirmed, closure
	default:
	}
	if err == nil {
		err = errors.New("the broker refused it: the queue may be full")
	}
	return confirmed, err
}

// ping publishes a message that no queue takes, since none has an empty name.
func (p *publisher) ping() error {
	if _, err := p.publish("", "", outgoing{}); !errors.Is(err, errUnroutable) {
		return err
	}
	return nil
}
