//go:build real

package rabbitmq_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/rabbittest"
	"github.com/headway/headway/rabbitmq"
)

var errDown = errors.New("the dependency is down")

func TestRealKeysStayInOrderThroughRetries(t *testing.T) {
	t.Parallel()
	eachQueue(t, func(s *site) {
		s.publish(500)
		j := newJournal(s.T)
		c := s.run(config(), func(ctx context.Context, r *headway.Record) error {
			if numberOf(r)%23 == 0 && r.Attempt == 1 {
				return errDown
			}
			return j.handle(ctx, r)
		})
		j.await(500)
		c.stop()
		if handled := c.Stats().Handled; handled != 500 {
			s.Errorf("handled %d of 500", handled)
		}
		s.awaitReady(work, 0)
	})
}

func TestRealStuckRecordTakesOnePlaceOfThePrefetch(t *testing.T) {
	t.Parallel()
	eachQueue(t, func(s *site) {
		s.send(amqp.Publishing{Body: []byte("stuck")})
		s.publish(100)
		s.source.Prefetch, s.source.DeadLetterKey = 4, ""
		j := newJournal(s.T)
		c := s.run(config(), func(ctx context.Context, r *headway.Record) error {
			if string(r.Value) == "stuck" {
				return headway.Permanent(errDown)
			}
			return j.handle(ctx, r)
		})
		j.await(100)
		c.awaitProblem("DeadLetterExchange")
		c.stop()
		s.awaitReady(work, 1)
	})
}

func TestRealOutageDeadLettersNothing(t *testing.T) {
	t.Parallel()
	eachQueue(t, func(s *site) {
		s.publish(300)
		j := newJournal(s.T)
		var over atomic.Bool
		c := s.run(config(), func(ctx context.Context, r *headway.Record) error {
			if numberOf(r) >= 100 && !over.Load() {
				return errDown
			}
			return j.handle(ctx, r)
		})
		c.awaitProblem("breaker is open")
		over.Store(true)
		j.await(300)
		c.stop()
		if n := c.Stats().DeadLettered; n != 0 {
			s.Errorf("dead-lettered %d", n)
		}
		s.awaitReady(dead, 0)
	})
}

func TestRealDeadLetterWaitsForItsExchangeAndBinding(t *testing.T) {
	t.Parallel()
	eachQueue(t, func(s *site) {
		s.send(amqp.Publishing{Body: []byte("bad"), MessageId: "m1", Expiration: "600000", Headers: amqp.Table{"n": int32(7)}})
		s.source.DeadLetterExchange, s.source.DeadLetterKey = "bad", ""
		refuse := func(context.Context, *headway.Record) error { return headway.Permanent(errors.New("no such customer")) }
		c := s.run(config(), refuse)
		c.awaitProblem("no exchange 'bad'")
		check(s.T, s.channel.ExchangeDeclare("bad", "direct", true, false, false, false, nil))
		c.awaitProblem("no queue takes it")
		c.stop()
		s.awaitReady(work, 1)

		c = s.run(config(), refuse)
		c.awaitProblem("no queue takes it")
		check(s.T, s.channel.QueueBind(dead, work, "bad", false, nil))
		await(s.T, "the dead letter", func() bool { return c.Stats().DeadLettered == 1 })
		c.stop()
		m, _, err := s.channel.Get(dead, true)
		check(s.T, err)
		if string(m.Body) != "bad" || m.MessageId != "m1" || m.Expiration != "" || m.Headers["n"] != int32(7) ||
			m.Headers["headway.dlq.message"] != "no such customer" {
			s.Errorf("the dead letter is %+v", m)
		}
		s.awaitReady(work, 0)
	})
}

func TestRealShedRecordsAreMoved(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		s, cfg := newSite(t, b, nil), config()
		s.declare("later", nil)
		s.send(amqp.Publishing{Timestamp: time.Now().Add(-time.Hour)})
		cfg.Shed = headway.ShedPolicy{Sheddable: func(*headway.Record) bool { return true }, After: time.Minute, Topic: "later"}
		s.run(cfg, newJournal(t).handle)
		s.awaitReady("later", 1)
	})
}

// A call that ignores its context outlives the subscription, and keeps its key.
func TestRealCancelNoticeResubscribesWithoutOverlap(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		s, j := newSite(t, b, nil), newJournal(t)
		s.publish(1)
		var first atomic.Bool
		release := make(chan struct{})
		c := s.run(config(), func(ctx context.Context, r *headway.Record) error {
			if first.Swap(true) {
				return j.handle(ctx, r)
			}
			j.note(0, func() { <-release })
			return nil
		})
		await(t, "the first call", first.Load)
		_, err := s.channel.QueueDelete(work, false, false, false)
		check(t, err)
		c.awaitProblem("does not exist")
		s.declare(work, nil)
		s.publish(keys)
		j.await(keys - 1)
		close(release)
		await(t, "the new queue to be handled", func() bool { return c.Stats().Handled == keys })
	})
}

// RabbitMQ 3.10 often goes silent then, and counts a prefetch of messages as delivered.
func TestRealQueueThatIsReplacedAtOnceIsConsumed(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		s := newSite(t, b, quorum())
		s.source.Prefetch = 1
		var seen sync.Map
		s.run(config(), func(_ context.Context, r *headway.Record) error {
			seen.Store(string(r.Value), true)
			return nil
		})
		for round := range 2 {
			if round > 0 {
				_, err := s.channel.QueueDelete(work, false, false, false)
				check(t, err)
				s.declare(work, quorum())
			}
			body := fmt.Sprint("round ", round)
			s.send(slices.Repeat([]amqp.Publishing{{Body: []byte(body)}}, 1+2*round)...)
			await(t, body, func() bool { _, ok := seen.Load(body); return ok })
		}
	})
}

func TestRealStartNamesTheFault(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		good := b.AMQP(b.Vhost(t))
		wrong, err := url.Parse(good)
		check(t, err)
		wrong.User = url.UserPassword(b.User, "hunter2")
		for want, address := range map[string]string{
			"refuses the password": wrong.String(), "has no vhost": good + "x", "does not exist": good,
		} {
			c, err := headway.New(rabbitmq.Source{URL: address, Queue: work}, newJournal(t).handle, config())
			check(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			got := fmt.Sprint(c.Run(ctx))
			cancel()
			if !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, b.Password) {
				t.Errorf("got %q, want %q and no password", got, want)
			}
		}
	})
}

func TestRealConsumerThatHoldsAReturnedMessageOutlivesItsQueue(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		s := newSite(t, b, quorum())
		s.send(amqp.Publishing{Body: []byte("bad")})
		handle := func(_ context.Context, r *headway.Record) error {
			if string(r.Value) == "bad" {
				return errors.New("cannot parse it")
			}
			return nil
		}
		var c running
		for restart := range 2 {
			c = s.run(config(), handle)
			await(t, "a failure", func() bool { return c.Stats().Failed > 0 })
			if restart == 0 {
				c.stop()
			}
		}
		_, err := s.channel.QueueDelete(work, false, false, false)
		check(t, err)
		c.awaitProblem("does not exist")
		s.declare(work, quorum())
		s.publish(5)
		await(t, "the new messages", func() bool { return c.Stats().Handled == 5 })
	})
}

func TestRealDeadLetterDoesNotGoBackTheWayItCame(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		s := newSite(t, b, nil)
		check(t, s.channel.QueueBind(work, "jobs", "amq.direct", false, nil))
		check(t, s.channel.PublishWithContext(t.Context(), "amq.direct", "jobs", false, false, amqp.Publishing{}))
		s.source.DeadLetterExchange, s.source.DeadLetterKey = "amq.direct", ""
		c := s.run(config(), func(context.Context, *headway.Record) error { return headway.Permanent(errors.New("bad")) })
		c.awaitProblem("go round for ever")
		if problems := fmt.Sprint(c.Stats().Problems); strings.Contains(problems, "jobs") {
			t.Errorf("the message's routing key is in %s", problems)
		}
	})
}

func TestRealKeyFunctionThatBlocksHoldsUpNoStop(t *testing.T) {
	t.Parallel()
	s := newSite(t, rabbittest.Newest(t), nil)
	s.publish(1)
	entered, unblock := make(chan struct{}), make(chan struct{})
	defer close(unblock)
	blocking := config()
	blocking.Key = func(*headway.Record) []byte {
		close(entered)
		<-unblock
		return nil
	}
	consumer := s.run(blocking, func(context.Context, *headway.Record) error { return nil })
	<-entered
	consumer.stop()
	s.awaitReady(s.source.Queue, 1)
}
