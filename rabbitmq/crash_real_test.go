//go:build real

package rabbitmq_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

func TestRealKilledConsumerLosesNothing(t *testing.T) {
	t.Parallel()
	eachQueue(t, func(s *site) {
		s.publish(1000)
		// Later ones are acknowledged around the one that hangs, which is running at the kill.
		v := s.spawn(script{Hangs: []int{200}})
		await(s.T, "the flow", func() bool { return len(v.handled()) >= 300 })
		v.Kill()

		j := newJournal(s.T)
		v.tell(j)
		s.awaitConsumers(0)
		s.run(config(), j.handle)
		j.await(1000)
	})
}

func TestRealBrokerTroubleLosesNothing(t *testing.T) {
	t.Parallel()
	b := rabbittest.Start(t)
	sites := []*site{newSite(t, b, amqp.Table{"x-queue-type": "classic"}), newSite(t, b, amqp.Table{"x-queue-type": "quorum"})}
	// A quorum queue that is killed in its first moments does not come back unless its
	// name has reached the disk. The tick is how often the consumer timeout is checked.
	b.Ctl(t, "eval", "[dets:sync(T) || T <- dets:all()], application:set_env(rabbit, channel_tick_interval, 100).")

	t.Run("an outage outlasts the consumer timeout many times", func(t *testing.T) {
		s, j := newSite(t, b, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2, "x-consumer-timeout": 500}), newJournal(t)
		s.publish(20)
		var over atomic.Bool
		c := s.run(config(), func(ctx context.Context, r *headway.Record) error {
			if !over.Load() {
				return errDown
			}
			return j.handle(ctx, r)
		})
		await(t, "a rescue", func() bool { return c.Stats().Rescued >= 20 })
		// Calls are slow while the breaker is open, so these span further timeouts.
		failed := c.Stats().Failed
		await(t, "more probes", func() bool { return c.Stats().Failed >= failed+4 })
		over.Store(true)
		j.await(20)
		s.awaitReady(work, 0)
		s.awaitReady(dead, 0)
	})

	t.Run("an alarm blocks a rescue, and the messages are handled where they are", func(t *testing.T) {
		s, j := newSite(t, b, quorum()), newJournal(t)
		s.publish(50)
		s.returnTwice(50)
		b.Ctl(t, "set_vm_memory_high_watermark", "0.00001")
		endAlarm := sync.OnceFunc(func() { b.Ctl(t, "set_vm_memory_high_watermark", "0.6") })
		defer endAlarm()
		c := s.run(config(), j.handle)
		c.awaitProblem("alarm")
		j.awaitFinal(50)
		endAlarm()
		c.stop()
		s.awaitReady(work, 0)
		if _, err := s.look(rescue); err == nil {
			s.awaitReady(rescue, 0)
		}
	})

	t.Run("the broker is killed and restarted in mid-flow", func(t *testing.T) {
		var (
			journals []*journal
			killed   atomic.Bool
		)
		for _, s := range sites {
			s.T = t
			j := newJournal(t)
			s.publish(1000)
			s.run(config(), func(ctx context.Context, r *headway.Record) error {
				if numberOf(r) >= 300 && !killed.Load() {
					<-ctx.Done()
					return ctx.Err()
				}
				return j.handle(ctx, r)
			})
			j.await(200)
			journals = append(journals, j)
		}
		b.Kill(t)
		killed.Store(true)
		b.Restart(t)
		for _, j := range journals {
			j.await(1000)
		}
	})
}
