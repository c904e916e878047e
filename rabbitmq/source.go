// Package rabbitmq is the source that feeds a headway.Consumer from a classic or
// quorum queue of RabbitMQ, over AMQP 0-9-1.
//
// A message is acknowledged as soon as its handler has returned nil, or the broker
// has confirmed its dead letter, and never before.
//
// A record's Topic is the queue. Its Partition and Offset together name one delivery,
// and are never used for another, even of the same message. It has no Key, so nothing is ordered until Config.Key says how; see
// [RoutingKey] and [Header]. Its Headers are the message's properties, under names
// that begin with "amqp.", and then the message's own headers, all as text.
//
// The guide, docs/rabbitmq.md, says which guarantees differ from Kafka's.
package rabbitmq

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"math"
	"strings"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/consume/rabbitfeed"
	"github.com/headway/headway/internal/setting"
)

// Source is a queue, which must exist, as must any exchange.
type Source struct {
	// URL is as in amqp://user:password@host:5672/vhost, or amqps:// for TLS.
	URL   string
	Queue string

	// DeadLetterExchange and DeadLetterKey say where bad records are published. An
	// exchange alone keeps each message's routing key, and a key alone names a
	// queue. With neither, bad records are held.
	DeadLetterExchange, DeadLetterKey string

	// Prefetch is the most messages that are unacknowledged at once, up to 65,535.
	// By default it is four for each record that can be in a call, but at most one
	// for each 32 KiB of Config.MaxBufferBytes.
	Prefetch int

	// NoRescue leaves messages to a quorum queue's delivery limit, past which the broker
	// drops or dead-letters them. By default one that has gone back twice is moved to a
	// queue of Headway's own, and handled from there in its turn.
	NoRescue bool

	// TLS replaces the default settings of an amqps URL.
	TLS *tls.Config
}

const (
	// prefetchPerRunning hides the round trip, and looks some way past a busy key.
	prefetchPerRunning = 4
	// assumedBytes stands for a message's size, which a prefetch cannot take into account.
	assumedBytes = 32 << 10
)

// Open implements [headway.Source].
func (s Source) Open(setup consume.Setup) (consume.Feed, error) {
	broker, err := rabbitfeed.NewBroker(strings.TrimSpace(s.URL), s.TLS, setup.Reader)
	if err := cmp.Or(err, s.check(setup.Reader, setup.ShedTopic)); err != nil {
		return nil, setup.Reader.Wrap("rabbitmq", err)
	}
	fitting := min(prefetchPerRunning*setup.MostRunning, setup.MaxBufferBytes/assumedBytes, math.MaxUint16)
	return &rabbitfeed.Feed{
		Setup: setup, Broker: broker, Queue: s.Queue, Prefetch: cmp.Or(s.Prefetch, int(max(fitting, 1))),
		DeadLetterExchange: s.DeadLetterExchange, DeadLetterKey: s.DeadLetterKey, NoRescue: s.NoRescue,
	}, nil
}

func (s Source) check(r setting.Reader, shedQueue string) error {
	switch {
	case s.Queue == "":
		return r.Errorf("%s is empty: name the queue to consume", setting.Queue)
	case max(len(s.Queue), len(s.DeadLetterExchange), len(s.DeadLetterKey), len(shedQueue)) > rabbitfeed.LongestName:
		return fmt.Errorf("the name of a queue, an exchange or a routing key is over %d bytes: shorten it", rabbitfeed.LongestName)
	case s.Prefetch < 0 || s.Prefetch > math.MaxUint16:
		return r.Errorf("%s is %d: give 1 to %d%s", setting.Prefetch, s.Prefetch, math.MaxUint16, setting.OrDefault)
	case s.DeadLetterExchange == "" && s.DeadLetterKey == s.Queue:
		return r.Errorf("%s is the queue that is consumed, so bad records would go round for ever: name another", setting.DeadLetterKey)
	case shedQueue == s.Queue:
		return r.Errorf("%s is the queue that is consumed, so shed records would go round for ever: name another", setting.ShedTopic)
	default:
		return nil
	}
}

// RoutingKey is a Config.Key that orders the messages of each routing key. Those
// that were published straight to the queue all have the same one.
func RoutingKey(r *headway.Record) []byte { return valueOf(r, rabbitfeed.RoutingKeyHeader) }

// Header returns a Config.Key that orders messages by one of their headers, or by
// a property such as "amqp.correlation-id". Those without it are not ordered.
func Header(name string) func(*headway.Record) []byte {
	return func(r *headway.Record) []byte { return valueOf(r, name) }
}

func valueOf(r *headway.Record, name string) []byte {
	for _, h := range r.Headers {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}
