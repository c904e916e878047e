package rabbitfeed

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/consume"
)

const (
	// propertyPrefix is kept for properties, so that a header cannot pass for one.
	propertyPrefix = "amqp."
	// RoutingKeyHeader is the header of a record that holds its routing key.
	RoutingKeyHeader = propertyPrefix + "routing-key"

	deliveryCountHeader = "x-delivery-count"
	letterPrefix        = "headway.dlq."
	// originHeader holds what a rescued message would otherwise lose by being published again.
	originHeader = "headway.rescue"
)

// latestTimestamp is in 2200. The property is in seconds, but many publishers give it milliseconds.
const latestTimestamp = 7_258_118_400

// A message is one delivery.
type message struct {
	amqp.Delivery
	// size is that of the body, which is let go once the engine has its copy.
	size int64
	// returns is how often a quorum queue has taken it back.
	returns int64
	// rescued says that it came from the rescue queue, where id names it.
	rescued bool
	id      string
}

// messageOf takes a delivery from the queue that is consumed.
func messageOf(d *amqp.Delivery, queue string, quorum bool) *message {
	m := &message{Delivery: *d, size: int64(len(d.Body))}
	// Only then is the header the broker's. Otherwise it is whatever the publisher wrote.
	if quorum && d.Redelivered {
		switch n := d.Headers[deliveryCountHeader].(type) {
		case int64:
			m.returns = n
		case int32:
			m.returns = int64(n)
		}
	}
	if d.Exchange == "" && d.RoutingKey == queue {
		m.restore()
	}
	return m
}

// rescuedOf takes a delivery from the rescue queue.
func rescuedOf(d *amqp.Delivery) *message {
	m := &message{Delivery: *d, size: int64(len(d.Body)), rescued: true}
	origin := m.restore()
	m.id, _ = origin["id"].(string)
	m.UserId, _ = origin["user-id"].(string)
	return m
}

// restore undoes copyOf.
func (m *message) restore() amqp.Table {
	origin, found := m.Headers[originHeader].(amqp.Table)
	if !found {
		return nil
	}
	delete(m.Headers, originHeader)
	m.Exchange, _ = origin["exchange"].(string)
	m.RoutingKey, _ = origin["routing-key"].(string)
	m.Redelivered = true
	m.Expiration, _ = origin["expiration"].(string)
	if cc, found := origin["CC"]; found {
		m.Headers["CC"] = cc
	}
	return origin
}

// recordOf shares the message's bytes.
func recordOf(m *message) consume.Record {
	headers := make([]consume.Header, 0, 2+len(m.Headers))
	add := func(name, value string) {
		if value != "" {
			headers = append(headers, consume.Header{Key: name, Value: []byte(value)})
		}
	}
	add(RoutingKeyHeader, m.RoutingKey)
	add(propertyPrefix+"exchange", m.Exchange)
	add(propertyPrefix+"content-type", m.ContentType)
	add(propertyPrefix+"content-encoding", m.ContentEncoding)
	add(propertyPrefix+"message-id", m.MessageId)
	add(propertyPrefix+"correlation-id", m.CorrelationId)
	add(propertyPrefix+"reply-to", m.ReplyTo)
	add(propertyPrefix+"type", m.Type)
	add(propertyPrefix+"app-id", m.AppId)
	add(propertyPrefix+"user-id", m.UserId)
	add(propertyPrefix+"expiration", m.Expiration)
	if m.Priority > 0 {
		add(propertyPrefix+"priority", strconv.Itoa(int(m.Priority)))
	}
	if m.Redelivered {
		add(propertyPrefix+"redelivered", "true")
	}
	published := m.Timestamp
	if seconds := published.Unix(); !published.IsZero() && (seconds < 0 || seconds >= latestTimestamp) {
		add(propertyPrefix+"timestamp", strconv.FormatUint(uint64(seconds), 10))
		published = time.Time{}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		if !strings.HasPrefix(name, propertyPrefix) {
			headers = append(headers, consume.Header{Key: name, Value: textOf(m.Headers[name])})
		}
	}
	return consume.Record{Value: m.Body, Headers: headers, Timestamp: published}
}

func textOf(value any) []byte {
	switch v := value.(type) {
	case nil:
		return nil
	case []byte:
		return v
	case string:
		return []byte(v)
	case time.Time:
		return v.UTC().AppendFormat(nil, time.RFC3339)
	}
	if text, err := json.Marshal(value); err == nil {
		return text
	}
	return fmt.Append(nil, value) // JSON has no NaN.
}

// An outgoing is a message to publish, with the headers that we add to it.
type outgoing struct {
	amqp.Publishing
	added amqp.Table
}

// within leaves our headers out where they would make the message too large to publish.
func (o outgoing) within(frameMax int) amqp.Publishing {
	whole := o.Publishing
	whole.Headers = maps.Clone(o.Headers)
	maps.Copy(whole.Headers, o.added)
	if fitsFrame(&whole, frameMax) {
		return whole
	}
	return o.Publishing
}

// republished is persistent, and lacks what would make it be refused as another
// user's, or be routed to further queues.
func republished(m *message, body []byte) amqp.Publishing {
	headers := amqp.Table{}
	maps.Copy(headers, m.Headers)
	for _, name := range []string{"CC", "BCC", deliveryCountHeader} {
		delete(headers, name)
	}
	return amqp.Publishing{
		Headers: headers, Body: body, DeliveryMode: amqp.Persistent,
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, Priority: m.Priority,
		CorrelationId: m.CorrelationId, ReplyTo: m.ReplyTo, MessageId: m.MessageId,
		Timestamp: m.Timestamp, Type: m.Type, AppId: m.AppId,
	}
}

// copyOf is a message on its way to being rescued. It does not expire: the rescue queue lacks
// the queue's dead-letter exchange, so it would vanish.
func copyOf(m *message) outgoing {
	origin := amqp.Table{"id": rand.Text(), "exchange": m.Exchange, "routing-key": m.RoutingKey, "user-id": m.UserId}
	if cc, found := m.Headers["CC"]; found {
		origin["CC"] = cc
	}
	if m.Expiration != "" {
		origin["expiration"] = m.Expiration
	}
	return outgoing{republished(m, m.Body), amqp.Table{originHeader: origin}}
}

// letterOf is the message as it was, with where it came from and why. It does not expire.
func letterOf(m *message, l consume.Letter, reason string) outgoing {
	o := outgoing{republished(m, l.Record.Value), amqp.Table{
		letterPrefix + "queue":       l.Record.Topic,
		letterPrefix + "exchange":    m.Exchange,
		letterPrefix + "routing-key": m.RoutingKey,
		letterPrefix + "attempts":    int64(l.Attempts),
		letterPrefix + "message":     strings.ToValidUTF8(reason, "\uFFFD"),
	}}
	// Whoever sends the letter back has chosen to do without them.
	if omitted, found := o.Headers[omittedHeader]; found {
		delete(o.Headers, omittedHeader)
		o.added[letterPrefix+"omitted-headers"] = omitted
	}
	return o
}
