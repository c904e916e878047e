//go:build real

package rabbitmq_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

func down(context.Context, *headway.Record) error { return headway.Unavailable(errDown) }

// returnTwice takes the first messages of the queue, and has the broker take them back.
func (s *site) returnTwice(messages int) {
	s.Helper()
	for range 2 {
		channel := s.broker.Channel(s.T, s.vhost)
		check(s.T, channel.Qos(messages, 0, false))
		deliveries, err := channel.Consume(work, "", false, false, false, false, nil)
		check(s.T, err)
		for range messages {
			<-deliveries
		}
		check(s.T, channel.Close())
		s.awaitConsumers(0)
	}
}

// restartInOutage runs a consumer until a call has failed, and stops it, again and again.
func (s *site) restartInOutage(config headway.Config, times int) {
	s.Helper()
	for range times {
		c := s.run(config, down)
		await(s.T, "a failure", func() bool { return c.Stats().Failed > 0 })
		c.stop()
	}
}

// recover handles all that is left, and wants no trace of the outage.
func (s *site) recover(j *journal, messages int) {
	s.Helper()
	c := s.run(config(), j.handle)
	j.awaitFinal(messages)
	await(s.T, "the rescue queue to go", func() bool { _, err := s.look(rescue); return err != nil })
	s.awaitReady(work, 0)
	await(s.T, "the last repeat", func() bool { return c.Stats().BufferedRecords == 0 })
	c.stop()
	j.awaitFinal(messages)
	s.awaitReady(dead, 0)
}

func TestRealFiftyRestartsInAnOutageLoseNothing(t *testing.T) {
	t.Parallel()
	const messages, restarts = 1500, 50
	for name, c := range map[string]struct {
		kill, deadLetters, blind bool
		downFrom                 int
	}{
		"SIGTERM":                        {},
		"SIGTERM, dead letters, in flow": {deadLetters: true, downFrom: 200},
		"kill, in flow":                  {kill: true, downFrom: 200},
		"kill, dead letters":             {kill: true, deadLetters: true},
		"kill at any moment":             {kill: true, deadLetters: true, blind: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, j := newSite(t, rabbittest.Newest(t), quorum()), newJournal(t)
			if !c.deadLetters {
				s.source.DeadLetterKey = ""
			}
			s.publish(messages)
			for restart := range restarts {
				// Now and then a call gets through.
				v := s.spawn(script{Down: true, DownFrom: c.downFrom, Lucky: []int{c.downFrom + restart/5}})
				if c.blind && restart%2 == 0 {
					s.awaitAnyConsumer()
					time.Sleep(rand.N(60 * time.Millisecond))
				} else {
					await(t, "a refusal", func() bool { return strings.Contains(v.Output(), "refused") })
				}
				if c.kill {
					v.Kill()
				} else {
					v.Stop()
				}
				v.tell(j)
				s.awaitNoConsumer()
			}
			s.recover(j, messages)
		})
	}
}

func (s *site) consumers() (n int) {
	for _, queue := range []string{work, rescue} {
		q, _ := s.look(queue)
		n += q.Consumers
	}
	return n
}

func (s *site) awaitAnyConsumer() { await(s.T, "a consumer", func() bool { return s.consumers() > 0 }) }
func (s *site) awaitNoConsumer() {
	await(s.T, "no consumer", func() bool { return s.consumers() == 0 })
}

func TestRealLowerLimitsLoseNothing(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		for name, arguments := range map[string]amqp.Table{"argument": quorum("x-delivery-limit", 2), "policy": quorum()} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := newSite(t, b, nil)
				if name == "policy" { // It matches the rescue queue too.
					b.API(t, http.MethodPut, "policies/"+s.vhost+"/all", map[string]any{
						"pattern": ".*", "definition": map[string]int{"delivery-limit": 3},
					})
				}
				_, err := s.channel.QueueDelete(work, false, false, false)
				check(t, err)
				s.declare(work, arguments)
				s.publish(100)
				s.restartInOutage(config(), 10)
				s.recover(newJournal(t), 100)
			})
		}
	})
}

func TestRealPausedConsumerRescuesAndCounts(t *testing.T) {
	t.Parallel()
	s := newSite(t, rabbittest.Newest(t), quorum())
	check(t, s.channel.QueueBind(work, "jobs", "amq.direct", false, nil))
	sent := amqp.Publishing{
		Body: []byte("body"), MessageId: "m1", UserId: s.broker.User, Priority: 2, Expiration: "600000",
		Timestamp: time.Unix(1_700_000_000, 0), Headers: amqp.Table{"key": "k", "CC": []any{"elsewhere"}},
	}
	check(t, s.channel.PublishWithContext(t.Context(), "amq.direct", "jobs", false, false, sent))
	s.returnTwice(1)

	got := make(chan *headway.Record, 1)
	c, err := headway.New(s.source, func(_ context.Context, r *headway.Record) error { got <- r; return nil }, config())
	check(t, err)
	c.Pause()
	s.start(c)
	await(t, "a rescue", func() bool { return c.Stats().Rescued == 1 })
	c.Resume()
	r := <-got
	var headers []string
	for _, h := range r.Headers {
		headers = append(headers, h.Key+"="+string(h.Value))
	}
	want := []string{
		"amqp.routing-key=jobs", "amqp.exchange=amq.direct", "amqp.message-id=m1", "amqp.user-id=admin", "amqp.expiration=600000",
		"amqp.priority=2", "amqp.redelivered=true", `CC=["elsewhere"]`, "key=k",
	}
	if !slices.Equal(headers, want) || r.Topic != work || string(r.Value) != "body" || !r.Timestamp.Equal(sent.Timestamp) {
		t.Errorf("the rescued record is %+v with %q", r, headers)
	}
}

func TestRealHandOversInAnOutageKeepOrder(t *testing.T) {
	t.Parallel()
	// With few, the queue itself ends up empty, and nothing shows which consumer is the active one.
	for _, messages := range []int{20, 300} {
		t.Run(fmt.Sprint(messages), func(t *testing.T) {
			t.Parallel()
			s, j := newSite(t, rabbittest.Newest(t), quorum("x-single-active-consumer", true)), newJournal(t)
			s.publish(messages)
			var over atomic.Bool
			handle := func(ctx context.Context, r *headway.Record) error {
				if !over.Load() {
					return down(ctx, r)
				}
				return j.handle(ctx, r)
			}
			active := s.run(config(), handle)
			for range 6 {
				standby := s.run(config(), handle)
				await(t, "a standby", func() bool { return len(standby.Stats().Partitions) > 0 })
				await(t, "a failure", func() bool { return active.Stats().Failed+standby.Stats().Failed > 0 })
				active.stop()
				active = standby
			}
			// The last to come may take the rescued messages, and must give them up to the active one.
			last := s.run(config(), handle)
			await(t, "a failure", func() bool { return active.Stats().Failed+last.Stats().Failed > 0 })
			s.publishRange(messages, messages+50)
			over.Store(true)
			j.awaitFinal(messages + 50)
			s.awaitReady(dead, 0)
		})
	}
}

func TestRealCompetingConsumersLoseNothing(t *testing.T) {
	t.Parallel()
	s, cfg := newSite(t, rabbittest.Newest(t), quorum("x-delivery-limit", 4)), config()
	cfg.DrainTimeout = time.Second
	s.publish(200)
	for range 8 {
		all := []running{s.run(cfg, down), s.run(cfg, down), s.run(cfg, down)}
		await(t, "a failure", func() bool { return slices.ContainsFunc(all, func(c running) bool { return c.Stats().Failed > 0 }) })
		for _, c := range all {
			c.stop()
		}
	}
	seen := newTally()
	for range 3 {
		s.run(cfg, seen.handle)
	}
	seen.await(t, 200)
	s.awaitReady(dead, 0)
}

func TestRealFlappingConnectionLosesNothing(t *testing.T) {
	t.Parallel()
	s, j := newSite(t, rabbittest.Newest(t), quorum("x-delivery-limit", 5)), newJournal(t)
	s.publish(100)
	p := s.behindProxy()
	c := s.run(config(), down)
	for range 7 {
		lanes := c.Stats().Partitions
		await(t, "new records", func() bool {
			now := c.Stats().Partitions
			return len(now) > 0 && c.Stats().BufferedRecords > 0 && (len(lanes) == 0 || now[0].Offset != lanes[0].Offset)
		})
		p.cut(true)
	}
	c.stop()
	s.recover(j, 100)
}

func TestRealConnectionThatOnlyWeKnowIsDeadIsWaitedFor(t *testing.T) {
	t.Parallel()
	s, j := newSite(t, rabbittest.Newest(t), quorum()), newJournal(t)
	s.publish(100)
	p := s.behindProxy()
	var over atomic.Bool
	c := s.run(config(), func(ctx context.Context, r *headway.Record) error {
		if !over.Load() {
			return down(ctx, r)
		}
		return j.handle(ctx, r)
	})
	await(t, "a failure", func() bool { return c.Stats().Failed > 0 })
	p.cut(false)
	c.awaitProblem("has yet to notice")
	over.Store(true)
	p.cut(true)
	j.awaitFinal(100)
}

func TestRealMessageThatKillsTheConsumerCostsNoOther(t *testing.T) {
	t.Parallel()
	const messages, killer = 200, 19
	for name, batch := range map[string]bool{"single": false, "batch": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, j := newSite(t, rabbittest.Newest(t), quorum("x-delivery-limit", 5)), newJournal(t)
			s.publish(messages)
			j.note(killer%keys, func() {})
			j.note(killer, func() {})
			for crashes := 0; ; crashes++ {
				v := s.spawn(script{Kills: []int{killer}, Batch: batch})
				await(t, "a crash, or the last of the killer's key", func() bool { return v.ended() || slices.Contains(v.handled(), 195) })
				survived := !v.ended()
				v.Stop()
				v.tell(j)
				s.awaitNoConsumer()
				if survived {
					t.Log("crashes:", crashes)
					break
				}
				if crashes == 20 {
					t.Fatalf("it still crashes:\n%s", v.Output())
				}
			}
			letter, _, err := s.channel.Get(dead, true)
			check(t, err)
			// A crash before any success is not one of the ten.
			reason := regexp.MustCompile(`has ended 1\d times`)
			if string(letter.Body) != fmt.Sprint(killer) || !reason.MatchString(fmt.Sprint(letter.Headers)) {
				t.Errorf("the dead letter is %+v", letter)
			}
			s.recover(j, messages)
		})
	}
}

func TestRealStopDuringACallThatHangsIsNoCrash(t *testing.T) {
	t.Parallel()
	s, cfg := newSite(t, rabbittest.Newest(t), quorum()), config()
	s.publish(1)
	s.returnTwice(1)
	cfg.DrainTimeout = 100 * time.Millisecond
	var called atomic.Bool
	c := s.run(cfg, func(context.Context, *headway.Record) error {
		called.Store(true)
		<-t.Context().Done()
		return errDown
	})
	await(t, "the call", called.Load)
	c.stop()
	if m, _, err := s.channel.Get("headway.crashes.work", true); err != nil || string(m.Body) != "{}" {
		t.Errorf("the suspects are %q: %v", m.Body, err)
	}
}

func TestRealFullRescueQueueDropsNothing(t *testing.T) {
	t.Parallel()
	s, seen := newSite(t, rabbittest.Newest(t), quorum()), newTally()
	s.broker.API(t, http.MethodPut, "policies/"+s.vhost+"/small", map[string]any{
		"pattern": "^headway", "definition": map[string]int{"max-length": 0},
	})
	s.publish(30)
	s.returnTwice(30)
	s.run(config(), seen.handle)
	seen.await(t, 30)
}
