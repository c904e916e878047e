//go:build real

package rabbitmq_test

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

const starts = "headway.starts.work"

// rescueAll leaves the queue's messages in the rescue queue.
func (s *site) rescueAll(messages int) {
	s.Helper()
	s.returnTwice(messages)
	c := s.run(config(), down)
	await(s.T, "a rescue", func() bool { return int(c.Stats().Rescued) == messages })
	c.stop()
}

// mark leaves what so many starts that were cut short would.
func (s *site) mark(times int) {
	s.Helper()
	s.declare(starts, amqp.Table{"x-queue-type": "classic", "x-max-length": int32(8), "x-overflow": "drop-head"})
	for range times {
		check(s.T, s.channel.PublishWithContext(s.Context(), "", starts, false, false, amqp.Publishing{}))
	}
	s.awaitReady(starts, times)
}

func TestRealKillsBeforeAnyRescueLoseNothing(t *testing.T) {
	t.Parallel()
	const messages = 1100
	s, seen := newSite(t, rabbittest.Newest(t), quorum("x-delivery-limit", 12)), newTally()
	s.publish(messages)
	s.returnTwice(1024)
	for range 15 {
		v := s.spawn(script{Down: true})
		for taken := false; !taken && !v.ended(); runtime.Gosched() {
			q, err := s.channel.QueueDeclarePassive(work, true, false, false, false, nil)
			check(t, err)
			taken = q.Consumers > 0 || strings.Contains(v.Output(), "refused")
		}
		v.Kill()
		s.awaitNoConsumer()
	}
	s.run(config(), seen.handle)
	seen.await(t, messages)
	await(t, "the marks to go", func() bool { _, err := s.look(starts); return err != nil })
}

func TestRealTakingAFewAtATimeKeepsOrder(t *testing.T) {
	t.Parallel()
	s := newSite(t, rabbittest.Newest(t), quorum())
	s.publish(200)
	s.returnTwice(100)
	s.mark(8)
	s.recover(newJournal(t), 200)
}

func TestRealConsumerThatDiedAtItsStartIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := newSite(t, rabbittest.Newest(t), quorum())
	s.publish(100)
	s.mark(1)
	ghost := s.broker.Channel(t, s.vhost)
	check(t, ghost.Qos(50, 0, false))
	_, err := ghost.Consume(work, "", false, false, false, false, nil)
	check(t, err)
	s.awaitConsumers(1)
	time.AfterFunc(time.Second, func() { _ = ghost.Close() })
	s.recover(newJournal(t), 100)
}

func TestRealRescuedMessagesDoNotExpire(t *testing.T) {
	t.Parallel()
	s := newSite(t, rabbittest.Newest(t), quorum())
	s.send(amqp.Publishing{Body: []byte("0"), Expiration: "600000"})
	s.rescueAll(1)
	s.awaitReady(rescue, 1)
	if m, found, err := s.channel.Get(rescue, true); !found || m.Expiration != "" {
		t.Errorf("the copy is %+v: %v", m, err)
	}
}

func TestRealRescueQueueIsDrainedWhateverHasChanged(t *testing.T) {
	t.Parallel()
	for _, change := range []string{"NoRescue", "classic"} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, rabbittest.Newest(t), quorum())
			s.publish(50)
			s.rescueAll(50)
			if change == "classic" {
				_, err := s.channel.QueueDelete(work, false, false, false)
				check(t, err)
				s.declare(work, amqp.Table{"x-queue-type": "classic"})
			} else {
				s.source.NoRescue = true
			}
			s.publishRange(50, 100)
			s.recover(newJournal(t), 100)
		})
	}
}

func TestRealRescueOfLargeMessagesStaysWithinTheBuffer(t *testing.T) {
	t.Parallel()
	const messages, prefetch, size, buffer = 160, 80, 100_000, 1 << 20
	s := newSite(t, rabbittest.Newest(t), quorum())
	j := newJournal(t)
	cfg := config()
	for n := range messages {
		body := append(bytes.Repeat([]byte("0"), size), strconv.Itoa(n)...)
		s.send(amqp.Publishing{Body: body, Headers: amqp.Table{"key": int32(n % keys)}})
	}
	s.returnTwice(prefetch)
	s.source.Prefetch, cfg.MaxBufferBytes = prefetch, buffer
	var over atomic.Bool
	handle := func(ctx context.Context, r *headway.Record) error {
		if !over.Load() {
			return down(ctx, r)
		}
		return j.handle(ctx, r)
	}
	for _, when := range []string{"after the move", "after a restart"} {
		c := s.run(cfg, handle)
		await(t, "a failure", func() bool { return c.Stats().Failed > 0 })
		s.awaitReady(work, messages-prefetch)
		if q, err := s.look(rescue); err != nil || (prefetch-q.Messages)*size > buffer {
			t.Errorf("%s it has taken all but %d of the rescued: %v", when, q.Messages, err)
		}
		c.stop()
	}
	over.Store(true)
	s.run(cfg, handle)
	j.awaitFinal(messages)
}

func TestRealKillsInAHangingOutageProveNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, rabbittest.Newest(t), quorum())
	s.publish(1)
	s.rescueAll(1)
	s.awaitReady(rescue, 1)
	m, _, err := s.channel.Get(rescue, false)
	check(t, err)
	check(t, m.Reject(true))
	s.awaitReady(rescue, 1)
	origin, _ := m.Headers["headway.rescue"].(amqp.Table)
	const crashes, form = "headway.crashes.work", `{%q:{"calls":%d,"proven":1}}`
	s.declare(crashes, amqp.Table{"x-queue-type": "classic", "x-max-length": int32(1), "x-overflow": "drop-head"})
	once := amqp.Publishing{Body: fmt.Appendf(nil, form, origin["id"], 1)}
	confirmation, err := s.channel.PublishWithDeferredConfirm("", crashes, false, false, once)
	check(t, err)
	confirmation.Wait()

	var called atomic.Bool
	cfg := config()
	cfg.DrainTimeout = 100 * time.Millisecond
	s.run(cfg, func(ctx context.Context, _ *headway.Record) error {
		called.Store(true)
		<-ctx.Done()
		return ctx.Err()
	})
	await(t, "the call", called.Load)
	await(t, "a call without proof to be stored", func() bool {
		stored, found, err := s.channel.Get(crashes, true)
		check(t, err)
		return found && string(stored.Body) == fmt.Sprintf(form, origin["id"], 2)
	})
}
