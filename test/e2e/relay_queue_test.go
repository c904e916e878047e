//go:build real

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

func TestRealRelayReadsAQueue(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, relayQueue)
}

func relayQueue(t *testing.T, b *rabbittest.Broker) {
	const messages, customers, poison = 300, 5, 77
	vhost := b.Vhost(t)
	channel := b.Channel(t, vhost)
	for _, queue := range []string{"jobs", "jobs.dead"} {
		if _, err := channel.QueueDeclare(queue, true, false, false, false, nil); err != nil {
			t.Fatal(err)
		}
	}
	for n := range messages {
		message := amqp.Publishing{Body: fmt.Append(nil, n), Headers: amqp.Table{"customer": int32(n % customers)}}
		if err := channel.PublishWithContext(t.Context(), "", "jobs", false, false, message); err != nil {
			t.Fatal(err)
		}
	}

	var mu sync.Mutex
	var done [customers][]int
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch n, _ := strconv.Atoi(string(body)); {
		case n == poison:
			w.WriteHeader(http.StatusUnprocessableEntity)
		case n%20 == 3 && r.Header.Get("Headway-Attempt") == "1":
			w.WriteHeader(http.StatusInternalServerError) // Those behind it must wait.
		default:
			mu.Lock()
			defer mu.Unlock()
			done[n%customers] = append(done[n%customers], n)
		}
	}))
	defer service.Close()
	relay := kafkatest.Background(t, exec.CommandContext(t.Context(), binary, "relay", "--amqp", b.AMQP(vhost), "--queue", "jobs",
		"--dead-letter-key", "jobs.dead", "--key", "header:customer", "--to", service.URL, "--listen", "0"))
	kafkatest.Eventually(t, func() error {
		mu.Lock()
		defer mu.Unlock()
		if n := len(slices.Concat(done[:]...)); n != messages-1 {
			return fmt.Errorf("%d messages are done", n)
		}
		return nil
	})
	relay.Stop()

	for _, order := range done {
		if !slices.IsSorted(order) {
			t.Errorf("a customer's messages came as %v", order)
		}
	}
	letter, _, err := channel.Get("jobs.dead", true)
	if err != nil || string(letter.Body) != strconv.Itoa(poison) || letter.MessageCount > 0 {
		t.Errorf("the dead letter is %q, with %d more: %v", letter.Body, letter.MessageCount, err)
	}
	if left, found, err := channel.Get("jobs", true); found || err != nil {
		t.Errorf("%q was not acknowledged: %v", left.Body, err)
	}
	if err := relay.Wait(); err != nil || strings.Contains(relay.Output(), b.Password) {
		t.Errorf("it ended with %v, having said:\n%s", err, relay.Output())
	}
}

func TestRealRelayRestartsInAnOutageLoseNothing(t *testing.T) {
	t.Parallel()
	const messages, customers, restarts = 1500, 10, 50
	b := rabbittest.Newest(t)
	vhost := b.Vhost(t)
	channel := b.Channel(t, vhost)
	if _, err := channel.QueueDeclare("jobs", true, false, false, false, amqp.Table{"x-queue-type": "quorum"}); err != nil {
		t.Fatal(err)
	}
	for n := range messages {
		message := amqp.Publishing{Body: fmt.Append(nil, n), Headers: amqp.Table{"customer": int32(n % customers)}}
		if err := channel.PublishWithContext(t.Context(), "", "jobs", false, false, message); err != nil {
			t.Fatal(err)
		}
	}

	var (
		mu      sync.Mutex
		up      bool
		refused = map[string]bool{}
		done    [customers][]int
	)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		n, _ := strconv.Atoi(string(body))
		mu.Lock()
		defer mu.Unlock()
		if up {
			done[n%customers] = append(done[n%customers], n)
			return
		}
		refused[r.Header.Get("Headway-Partition")] = true // Each run has its own.
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer service.Close()
	await := func(what string, want int, count func() int) {
		kafkatest.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			if got := count(); got < want {
				return fmt.Errorf("%d of %d %s", got, want, what)
			}
			return nil
		})
	}
	for run := 1; ; run++ {
		relay := kafkatest.Background(t, exec.CommandContext(t.Context(), binary, "relay", "--amqp", b.AMQP(vhost), "--queue", "jobs",
			"--key", "header:customer", "--to", service.URL, "--listen", "0"))
		await("runs were refused", run, func() int { return len(refused) })
		if run > restarts {
			break
		}
		if run%2 == 0 {
			relay.Kill()
		} else {
			relay.Stop()
		}
		kafkatest.Eventually(t, func() error {
			if queue, err := channel.QueueDeclarePassive("jobs", true, false, false, false, nil); err != nil || queue.Consumers > 0 {
				return fmt.Errorf("the broker has not missed the relay: %+v, %w", queue, err)
			}
			return nil
		})
	}
	mu.Lock()
	up = true
	mu.Unlock()
	await("messages are done", messages, func() int { return len(slices.Concat(done[:]...)) })

	mu.Lock()
	defer mu.Unlock()
	for customer, order := range done {
		for i, n := range order {
			if n != i*customers+customer {
				t.Fatalf("a customer's messages came as %v", order)
			}
		}
	}
}
