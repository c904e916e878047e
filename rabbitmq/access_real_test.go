//go:build real

package rabbitmq_test

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

func (s *site) refusal() string {
	s.Helper()
	c, err := headway.New(s.source, newJournal(s.T).handle, config())
	check(s.T, err)
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	text := fmt.Sprint(c.Run(ctx))
	if handled := c.Stats().Handled; handled > 0 || strings.Contains(text, s.broker.Password) {
		s.Errorf("it handled %d, and said %q", handled, text)
	}
	return text
}

func TestRealStreamIsRefused(t *testing.T) {
	t.Parallel()
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		if got := newSite(t, b, amqp.Table{"x-queue-type": "stream"}).refusal(); !strings.Contains(got, "is a stream") {
			t.Error(got)
		}
	})
}

func TestRealRefusalNamesACommandThatMendsIt(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]string{"reads only": "^$", "may not declare": `^amq\.default$`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, rabbittest.Newest(t), quorum("x-delivery-limit", 3))
			_, s.source.URL = s.broker.Restricted(t, s.vhost, "^$", write, "^work$")
			s.publish(100)
			refusal := s.refusal()
			if !strings.Contains(refusal, "x-delivery-limit -1") || !strings.Contains(refusal, "Source.NoRescue") {
				t.Errorf("it offers nothing for a queue without a limit: %s", refusal)
			}
			_, command, found := strings.Cut(refusal, "`rabbitmqctl ")
			command, _, _ = strings.Cut(command, "`")
			if !found {
				t.Fatal("no command was named")
			}
			// A shell splits the words, as the operator's will.
			words, err := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+command).Output()
			check(t, err)
			s.broker.Ctl(t, strings.Fields(string(words))...)
			s.restartInOutage(config(), 8)
			s.recover(newJournal(t), 100)
		})
	}
}

func TestRealUnorderedConsumerNeedsOnlyTheDefaultExchange(t *testing.T) {
	t.Parallel()
	s := newSite(t, rabbittest.Newest(t), quorum("x-delivery-limit", 3))
	cfg := config()
	seen := newTally()
	_, s.source.URL = s.broker.Restricted(t, s.vhost, "^$", `^amq\.default$`, "^work$")
	cfg.Key = nil
	s.publish(20)
	s.restartInOutage(cfg, 10)
	s.run(cfg, seen.handle)
	seen.await(t, 20)
}

// The manual gives both ways to turn the limit off.
func TestRealQueueWithoutALimitNeedsNoRescue(t *testing.T) {
	t.Parallel()
	for name, arguments := range map[string]amqp.Table{"argument": quorum("x-delivery-limit", -1), "policy": quorum()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, rabbittest.Newest(t), arguments)
			if name == "policy" {
				s.broker.Ctl(t, "set_policy", "-p", s.vhost, "--apply-to", "quorum_queues", "no-limit", "^work$", `{"delivery-limit": -1}`)
				await(t, "the policy", func() bool {
					return strings.Contains(string(s.broker.API(t, http.MethodGet, "queues/"+s.vhost+"/"+work, nil)), "unlimited")
				})
			}
			_, s.source.URL = s.broker.Restricted(t, s.vhost, "^$", "^$", "^work$")
			s.source.NoRescue = true
			s.publish(100)
			s.restartInOutage(config(), 25)
			s.recover(newJournal(t), 100)
		})
	}
}

func TestRealReadPermissionIsEnoughWhereNothingIsCounted(t *testing.T) {
	t.Parallel()
	eachQueue(t, func(s *site) {
		if strings.HasSuffix(s.Name(), "conda/quorum") {
			return
		}
		_, s.source.URL = s.broker.Restricted(s.T, s.vhost, "^$", "^$", "^work$")
		s.publish(50)
		s.restartInOutage(config(), 3)
		s.recover(newJournal(s.T), 50)
	})
}
