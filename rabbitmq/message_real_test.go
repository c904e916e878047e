//go:build real

package rabbitmq_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

const marker = "4111-marker"

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

// sendOvergrown publishes a message whose headers fit a frame until the broker dead-letters it into the queue of work.
func (s *site) sendOvergrown() {
	s.declare("before", amqp.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": work})
	overgrown := amqp.Publishing{Body: []byte(marker), Headers: amqp.Table{"small": marker, "large": marker + strings.Repeat("x", 130_950)}}
	check(s.T, s.channel.PublishWithContext(s.Context(), "", "before", false, false, overgrown))
}

func TestRealMessageThatCannotBeDecodedCostsNoOther(t *testing.T) {
	t.Parallel()
	eachQueue(t, func(s *site) {
		s.publish(20)
		s.sendOvergrown()
		s.awaitReady(work, 21)
		deep := amqp.Table{}
		for range 40 {
			deep = amqp.Table{marker: deep}
		}
		s.send(amqp.Publishing{Body: []byte(marker), Headers: amqp.Table{"small": marker, "deep": deep}})
		s.publishRange(20, 200)

		var log logBuffer
		j, cfg := newJournal(s.T), config()
		cfg.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
		s.source.DeadLetterKey = ""
		for range 3 { // A quorum queue has them rescued the last time.
			c := s.run(cfg, j.handle)
			j.awaitFinal(200)
			c.awaitProblem("nowhere to put")
			c.stop()
		}
		s.source.DeadLetterKey = dead
		c := s.run(cfg, j.handle)
		s.awaitReady(dead, 2)
		c.stop()
		for range 2 {
			m, _, err := s.channel.Get(dead, true)
			check(s.T, err)
			if string(m.Body) != marker || m.Headers["small"] != marker || m.Headers["headway.dlq.omitted-headers"] != int32(1) {
				s.Errorf("the dead letter is %+v", m)
			}
		}
		text := log.text.String()
		if !strings.Contains(text, "cannot be decoded") || strings.Contains(text, marker) || strings.Contains(text, s.broker.Password) {
			s.Errorf("the log is:\n%s", text)
		}
	})
}

func TestRealDeadLetterWithNoRoomForOurHeadersIsWrittenWhole(t *testing.T) {
	t.Parallel()
	s, large := newSite(t, rabbittest.Newest(t), nil), strings.Repeat("x", 131_000)
	s.send(amqp.Publishing{Headers: amqp.Table{"large": large}})
	s.run(config(), func(context.Context, *headway.Record) error { return headway.Permanent(errDown) })
	s.awaitReady(dead, 1)
	if m, _, err := s.channel.Get(dead, true); err != nil || m.Headers["large"] != large {
		t.Errorf("the dead letter has lost its header: %v", err)
	}
}

func TestRealFullDestinationHoldsTheRecord(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		s, cfg := newSite(t, b, nil), config()
		s.declare("full", amqp.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
		old := amqp.Publishing{Timestamp: time.Now().Add(-time.Hour)}
		s.send(old, old, amqp.Publishing{})
		s.source.DeadLetterKey = "full"
		cfg.Shed = headway.ShedPolicy{Sheddable: func(*headway.Record) bool { return true }, After: time.Minute, Topic: "full"}
		c := s.run(cfg, func(context.Context, *headway.Record) error { return headway.Permanent(errDown) })
		c.awaitProblem("may be full")
		c.stop()
		s.awaitReady("full", 1)
		s.awaitReady(work, 2)
	})
}

func TestRealLargeMessagesStayWithinTheBufferAndAreNeverReturned(t *testing.T) {
	t.Parallel()
	const messages, size, buffer = 150, 200_000, 2 << 20
	for _, kind := range []string{"auto-delete", "single active"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, rabbittest.Newest(t), quorum("x-single-active-consumer", true))
			j := newJournal(t)
			cfg := config()
			if kind == "auto-delete" {
				_, err := s.channel.QueueDelete(work, false, false, false)
				check(t, err)
				_, err = s.channel.QueueDeclare(work, true, true, false, false, nil)
				check(t, err)
			}
			for n := range messages {
				body := fmt.Appendf(bytes.Repeat([]byte("0"), size), "%d", n)
				s.send(amqp.Publishing{Body: body, Headers: amqp.Table{"key": int32(n % keys)}})
			}
			s.source.Prefetch, cfg.MaxBufferBytes = 100, buffer
			var open atomic.Bool
			handle := func(ctx context.Context, r *headway.Record) error {
				if !open.Load() {
					return down(ctx, r)
				}
				return j.handle(ctx, r)
			}
			c := s.run(cfg, handle)
			c.awaitProblem("breaker is open")
			if held := c.Stats().BufferedBytes; held > 4*buffer {
				t.Errorf("it holds %d bytes", held)
			}
			open.Store(true)
			if kind == "single active" {
				s.run(cfg, handle)
				j.await(20)
				c.stop()
			}
			j.awaitFinal(messages)
		})
	}
}

func TestRealNoTwoDeliveriesShareAPlace(t *testing.T) {
	t.Parallel()
	s, seen := newSite(t, rabbittest.Newest(t), nil), newTally()
	var places sync.Map
	handle := func(ctx context.Context, r *headway.Record) error {
		if _, used := places.LoadOrStore(fmt.Sprint(r.Topic, r.Partition, r.Offset), true); used || r.Offset >= 1<<53 || r.Partition < 0 {
			t.Errorf("message %s has partition %d and offset %d", r.Value, r.Partition, r.Offset)
		}
		return seen.handle(ctx, r)
	}
	for round := range 2 {
		one, other := s.run(config(), handle), s.run(config(), handle)
		s.awaitConsumers(2)
		s.publishRange(100*round, 100*round+100)
		seen.await(t, 100*round+100)
		one.stop()
		other.stop()
	}
}

func TestRealTimestampThatCannotBeTrueIsNeverShed(t *testing.T) {
	t.Parallel()
	s, cfg := newSite(t, rabbittest.Newest(t), nil), config()
	now := time.Now()
	stamps := []int64{1798561663025, now.UnixMilli(), now.UnixMicro(), now.UnixNano(), -1}
	for _, stamp := range stamps {
		s.send(amqp.Publishing{Body: fmt.Append(nil, uint64(stamp)), Timestamp: time.Unix(stamp, 0)})
	}
	cfg.Shed = headway.ShedPolicy{Sheddable: func(*headway.Record) bool { return true }, After: 10 * time.Minute}
	c := s.run(cfg, func(_ context.Context, r *headway.Record) error {
		if last := r.Headers[len(r.Headers)-1]; !r.Timestamp.IsZero() || last.Key != "amqp.timestamp" || !bytes.Equal(last.Value, r.Value) {
			t.Errorf("%s came as %v, with %s=%s", r.Value, r.Timestamp, last.Key, last.Value)
		}
		return nil
	})
	await(t, "every message", func() bool { return c.Stats().Handled == uint64(len(stamps)) })
}

func TestRealPublishersDeliveryCountIsNotBelieved(t *testing.T) {
	t.Parallel()
	eachQueue(t, func(s *site) {
		s.send(amqp.Publishing{Headers: amqp.Table{"x-delivery-count": int64(19)}})
		for _, handle := range []func(context.Context, *headway.Record) error{down, newTally().handle} {
			c := s.run(config(), handle)
			await(s.T, "a call", func() bool { return c.Stats().Failed+c.Stats().Handled > 0 })
			c.stop()
			if stats := c.Stats(); stats.Rescued+stats.DeadLettered > 0 {
				s.Errorf("rescued %d, dead-lettered %d", stats.Rescued, stats.DeadLettered)
			}
		}
	})
}
