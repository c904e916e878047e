package rabbitfeed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/headway/headway/internal/consume"
)

const (
	writeTimeout = 8 * time.Second
	// writeSlots is how many writes may be under way at once.
	writeSlots = 32
)

var (
	errUnconfirmed = errors.New("the broker has not confirmed it in time: look for a memory or disk alarm")
	errGoneBack    = errors.New("the message has gone back to its queue")
)

// An outbox publishes what is set aside or rescued. It has its own connection,
// because under an alarm the broker stops reading from one that publishes, and
// acknowledgements must go on.
type outbox struct {
	*consumer
	// alive outlasts the context of Run, so that a drain can write.
	alive context.Context //nolint:containedctx // The connection outlives the write that opens it.
	kill  context.CancelFunc
	// free holds the slots that are not in use. One that has yet to be opened is nil.
	free chan *publisher

	// mu is held while connecting, so that writers share one connection.
	mu   sync.Mutex
	link *link
}

// openOutbox gives the engine its outbox. It connects with the first write.
func (c *consumer) openOutbox(ctx context.Context) *outbox {
	o := &outbox{consumer: c, free: make(chan *publisher, writeSlots)}
	o.alive, o.kill = context.WithCancel(context.WithoutCancel(ctx))
	for range writeSlots {
		o.free <- nil
	}
	c.engine.SetOutbox(o, c.DeadLetterExchange != "" || c.DeadLetterKey != "")
	return o
}

func (o *outbox) close() {
	o.kill()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.link != nil {
		o.link.close()
	}
}

// DeadLetter implements [consume.Outbox].
func (o *outbox) DeadLetter(ctx context.Context, l consume.Letter) error {
	return o.send(ctx, o.DeadLetterExchange, o.DeadLetterKey, l, l.Cause.Error())
}

// Postpone implements [consume.Outbox].
func (o *outbox) Postpone(ctx context.Context, l consume.Letter) error {
	return o.send(ctx, "", o.ShedTopic, l, "shed under load")
}

func (o *outbox) send(ctx context.Context, exchange, key string, l consume.Letter, reason string) error {
	message := o.latest.Load().message(l.Record.Offset)
	if message == nil {
		return errGoneBack
	}
	// A message's own routing key is data, so no error quotes it.
	route := fmt.Sprintf("exchange %q and routing key %q", exchange, key)
	if key == "" {
		key, route = message.RoutingKey, fmt.Sprintf("exchange %q and the message's own routing key", exchange)
	}
	if exchange == message.Exchange && key == message.RoutingKey {
		return fmt.Errorf("%s are how the message came, so it would go round for ever: name others", route)
	}
	err := o.write(ctx, func(p *publisher) error {
		_, err := p.publish(exchange, key, letterOf(message, l, reason))
		return err
	})
	if err != nil {
		return fmt.Errorf("publishing with %s: %w", route, err)
	}
	return nil
}

// write cannot call a message back. One that it gives up on keeps its slot until
// the broker answers, which bounds the duplicates of an alarm.
func (o *outbox) write(ctx context.Context, do func(*publisher) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, writeTimeout, errUnconfirmed)
	defer cancel()
	result := make(chan error, 1)
	select {
	case p := <-o.free:
		go func() { result <- o.use(p, do) }()
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// use frees the slot when it is done.
func (o *outbox) use(p *publisher, do func(*publisher) error) error {
	defer func() { o.free <- p }()
	if p == nil || p.channel.IsClosed() {
		link, err := o.connect()
		if err != nil {
			return err
		}
		p, err = openPublisher(link)
		if err != nil {
			return err
		}
	}
	return do(p)
}

// move publishes copies of messages to a queue, and returns how many, from the first on,
// were confirmed. It waits however long that takes: a copy that arrived after its
// original had been handled would run after later messages of its key. So it first
// makes sure that the broker takes messages at all.
func (o *outbox) move(ctx context.Context, queue string, messages []*message) (confirmed int, err error) {
	for range 2 { // Under an alarm it still takes a connection's first message.
		if err := o.write(ctx, (*publisher).ping); err != nil {
			return 0, err
		}
	}
	copies := make([]outgoing, len(messages))
	for i, m := range messages {
		copies[i] = copyOf(m)
		if queue == o.Queue { // There it expires as its publisher meant.
			copies[i].Expiration = m.Expiration
		}
	}
	err = o.use(<-o.free, func(p *publisher) error {
		confirmed, err = p.publish("", queue, copies...)
		return err
	})
	return confirmed, err
}

func (o *outbox) connect() (_ *link, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.link == nil || o.link.IsClosed() {
		o.link, err = o.Broker.dial(o.alive, "headway: set aside from "+o.Queue)
	}
	return o.link, err
}
