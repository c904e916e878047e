//go:build real

package rabbitmq_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/rabbittest"
	"github.com/headway/headway/rabbitmq"
)

const (
	work   = "work"
	dead   = "dead"
	rescue = "headway.rescue.work"
	keys   = 16
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A site is a vhost with a queue of work, and one for its dead letters.
type site struct {
	*testing.T
	broker  *rabbittest.Broker
	vhost   string
	channel *amqp.Channel
	source  rabbitmq.Source
}

func newSite(t *testing.T, b *rabbittest.Broker, arguments amqp.Table) *site {
	t.Helper()
	s := &site{T: t, broker: b, vhost: b.Vhost(t)}
	s.channel, s.source = b.Channel(t, s.vhost), rabbitmq.Source{URL: b.AMQP(s.vhost), Queue: work, DeadLetterKey: dead}
	check(t, s.channel.Confirm(false))
	s.declare(work, arguments)
	s.declare(dead, nil)
	return s
}

// eachQueue runs a test on each type of queue of each version.
func eachQueue(t *testing.T, test func(*site)) {
	t.Helper()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		for _, kind := range []string{"classic", "quorum"} {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				test(newSite(t, b, amqp.Table{"x-queue-type": kind}))
			})
		}
	})
}

func (s *site) declare(queue string, arguments amqp.Table) {
	_, err := s.channel.QueueDeclare(queue, true, false, false, false, arguments)
	check(s.T, err)
}

func (s *site) send(messages ...amqp.Publishing) {
	var confirmations []*amqp.DeferredConfirmation
	for _, m := range messages {
		m.DeliveryMode = amqp.Persistent
		c, err := s.channel.PublishWithDeferredConfirm("", work, false, false, m)
		check(s.T, err)
		confirmations = append(confirmations, c)
	}
	for _, c := range confirmations {
		if !c.Wait() {
			s.Fatal("a message was not confirmed")
		}
	}
}

// publish sends the numbers below n, spread over the keys.
func (s *site) publish(n int) { s.publishRange(0, n) }

func (s *site) publishRange(from, to int) {
	var messages []amqp.Publishing
	for n := from; n < to; n++ {
		messages = append(messages, amqp.Publishing{Body: []byte(strconv.Itoa(n)), Headers: amqp.Table{"key": int32(n % keys)}})
	}
	s.send(messages...)
}

func numberOf(r *headway.Record) int {
	n, _ := strconv.Atoi(string(r.Value))
	return n
}

func (s *site) awaitReady(queue string, want int) {
	s.Helper()
	await(s.T, fmt.Sprint(want, " ready in ", queue), func() bool {
		q, err := s.channel.QueueDeclarePassive(queue, true, false, false, false, nil)
		check(s.T, err)
		return q.Messages == want
	})
}

// look has a channel of its own, which a missing queue closes.
func (s *site) look(queue string) (amqp.Queue, error) {
	conn, err := amqp.Dial(s.broker.AMQP(s.vhost))
	check(s.T, err)
	defer conn.Close()
	channel, err := conn.Channel()
	check(s.T, err)
	return channel.QueueDeclarePassive(queue, true, false, false, false, nil)
}

func (s *site) awaitConsumers(want int) {
	s.Helper()
	await(s.T, fmt.Sprint(want, " consumers"), func() bool {
		q, err := s.channel.QueueDeclarePassive(work, true, false, false, false, nil)
		check(s.T, err)
		return q.Consumers == want
	})
}

func quorum(more ...any) amqp.Table {
	arguments := amqp.Table{"x-queue-type": "quorum"}
	for i := 0; i < len(more); i += 2 {
		arguments[fmt.Sprint(more[i])] = more[i+1]
	}
	return arguments
}

func config() headway.Config {
	return headway.Config{
		MinConcurrency: 8, MaxConcurrency: 8, Key: rabbitmq.Header("key"), Logger: slog.New(slog.DiscardHandler),
		Retry: headway.RetryPolicy{MinBackoff: 10 * time.Millisecond, MaxBackoff: 100 * time.Millisecond},
	}
}

type running struct {
	*headway.Consumer
	t    *testing.T
	stop func()
}

func (s *site) run(config headway.Config, handler func(context.Context, *headway.Record) error) running {
	c, err := headway.New(s.source, handler, config)
	check(s.T, err)
	return s.start(c)
}

func (s *site) start(c *headway.Consumer) running {
	ctx, cancel := context.WithCancel(s.Context())
	done := make(chan error)
	go func() { done <- c.Run(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if s.Failed() {
			s.Log("problems:", c.Stats().Problems)
		}
		if err := <-done; err != nil {
			s.Error(err)
		}
	})
	s.Cleanup(stop)
	return running{c, s.T, stop}
}

func (r running) awaitProblem(words string) {
	r.t.Helper()
	await(r.t, "a problem with "+words, func() bool { return strings.Contains(fmt.Sprint(r.Stats().Problems), words) })
}

// A journal checks that the calls of a key never overlap, and that none skips a number.
type journal struct {
	t    *testing.T
	mu   sync.Mutex
	busy [keys]bool
	seen map[int]bool
	last [keys]int
}

func newJournal(t *testing.T) *journal { return &journal{t: t, seen: map[int]bool{}} }

func (j *journal) note(n int, during func()) {
	j.mu.Lock()
	if j.busy[n%keys] {
		j.t.Errorf("%d ran beside another of its key", n)
	}
	if n >= keys && !j.seen[n-keys] {
		j.t.Errorf("%d ran before %d", n, n-keys)
	}
	j.busy[n%keys] = true
	j.mu.Unlock()
	during()
	j.mu.Lock()
	defer j.mu.Unlock()
	j.busy[n%keys], j.seen[n] = false, true
	j.last[n%keys] = n
}

// awaitFinal waits for the numbers below n, and for each key to stand at its last, as it must after any repeats.
func (j *journal) awaitFinal(n int) {
	j.t.Helper()
	j.await(n)
	await(j.t, "each key's final state", func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return slices.Min(j.last[:]) >= n-keys
	})
}

func (j *journal) handle(_ context.Context, r *headway.Record) error {
	j.note(numberOf(r), func() { time.Sleep(time.Millisecond) })
	return nil
}

func (j *journal) await(n int) {
	j.t.Helper()
	await(j.t, fmt.Sprint(n, " records to be handled"), func() bool {
		j.mu.Lock()
		defer j.mu.Unlock()
		return len(j.seen) >= n
	})
}

// A tally notes which numbers were handled, in any order.
type tally struct {
	mu   sync.Mutex
	seen map[int]bool
}

func newTally() *tally { return &tally{seen: map[int]bool{}} }

func (y *tally) handle(_ context.Context, r *headway.Record) error {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.seen[numberOf(r)] = true
	return nil
}

func (y *tally) await(t *testing.T, n int) {
	t.Helper()
	await(t, fmt.Sprint(n, " records to be handled"), func() bool {
		y.mu.Lock()
		defer y.mu.Unlock()
		return len(y.seen) >= n
	})
}
