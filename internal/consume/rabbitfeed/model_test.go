package rabbitfeed

import (
	"cmp"
	"maps"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

const modelQueue = "work"

// A stored is a message in one of the model's queues.
type stored struct {
	amqp.Publishing
	// place is its order of arrival, to which a classic queue restores it.
	place   int
	returns int64
	rescued bool
}

// A modelChannel is the broker's side of a subscription.
type modelChannel struct {
	lastTag uint64
	unacked map[uint64]*stored
	// The deliveries that are on their way, from each queue.
	fromQueue, fromRescue []amqp.Delivery
}

func (c *modelChannel) holds(rescued bool) (n int) {
	for _, m := range c.unacked {
		if m.rescued == rescued {
			n++
		}
	}
	return n
}

// A modelBroker has a quorum queue and its rescue queue, which behave as RabbitMQ 4.2's were seen to.
type modelBroker struct {
	limit        int64
	prefetch     int
	singleActive bool

	// A returned message goes before the others, but behind those that were returned earlier.
	returned, ready, rescue    []*stored
	consumers, rescueConsumers []*modelChannel
	places                     int
	dropped                    []string
}

func (b *modelBroker) publish(p amqp.Publishing, rescued bool) {
	b.places++
	m := &stored{Publishing: p, place: b.places, rescued: rescued}
	if rescued {
		b.rescue = append(b.rescue, m)
	} else {
		b.ready = append(b.ready, m)
	}
}

func (b *modelBroker) deliver() {
	for i, c := range b.consumers {
		if b.singleActive && i > 0 {
			break
		}
		b.fill(c, &b.returned, &c.fromQueue)
		b.fill(c, &b.ready, &c.fromQueue)
	}
	if len(b.rescueConsumers) > 0 {
		c := b.rescueConsumers[0]
		b.fill(c, &b.rescue, &c.fromRescue)
	}
}

func (b *modelBroker) fill(c *modelChannel, from *[]*stored, to *[]amqp.Delivery) {
	for len(*from) > 0 && c.holds((*from)[0].rescued) < b.prefetch {
		m := (*from)[0]
		*from = (*from)[1:]
		c.lastTag++
		c.unacked[c.lastTag] = m
		d := amqp.Delivery{DeliveryTag: c.lastTag, RoutingKey: modelQueue, Body: m.Body, Headers: maps.Clone(m.Headers)}
		if m.returns > 0 {
			d.Redelivered, d.Headers[deliveryCountHeader] = true, m.returns
		}
		*to = append(*to, d)
	}
}

func (b *modelBroker) ack(c *modelChannel, tag uint64, multiple bool) {
	if c.unacked[tag] == nil {
		panic("acknowledged a tag that is not held")
	}
	maps.DeleteFunc(c.unacked, func(other uint64, _ *stored) bool { return other == tag || (multiple && other < tag) })
}

func (b *modelBroker) cancelRescue(c *modelChannel) {
	b.rescueConsumers = slices.DeleteFunc(b.rescueConsumers, func(other *modelChannel) bool { return other == c })
}

func (b *modelBroker) close(c *modelChannel) {
	b.cancelRescue(c)
	b.consumers = slices.DeleteFunc(b.consumers, func(other *modelChannel) bool { return other == c })
	for _, tag := range slices.Sorted(maps.Keys(c.unacked)) {
		switch m := c.unacked[tag]; {
		case m.rescued:
			b.rescue = append(b.rescue, m)
		case m.returns == b.limit:
			b.dropped = append(b.dropped, string(m.Body))
		default:
			m.returns++
			b.returned = append(b.returned, m)
		}
	}
	slices.SortFunc(b.rescue, func(x, y *stored) int { return cmp.Compare(x.place, y.place) })
}

func (b *modelBroker) rescueView() rescueQueueState {
	return rescueQueueState{ready: len(b.rescue), consumers: len(b.rescueConsumers)}
}
