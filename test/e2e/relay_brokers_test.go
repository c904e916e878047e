//go:build real

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/process"
	"github.com/headway/headway/internal/testkit/rabbittest"
)

// A message is a record for either broker. RabbitMQ has no key, and no null value.
type message struct {
	key     string
	value   []byte
	headers map[string]string
}

// A relaySource is a topic or a queue, with a place for its dead letters.
type relaySource struct {
	t       *testing.T
	isQueue bool
	flags   []string
	publish func(...message)
	// nextLetter waits for a dead letter, and returns its error.
	nextLetter func() string
}

// onBothBrokers runs a test on Kafka and on each RabbitMQ, with single records and with batches.
func onBothBrokers(t *testing.T, test func(*testing.T, *relayStage, relaySource)) {
	t.Helper()
	t.Run("Kafka", func(t *testing.T) {
		t.Parallel()
		inBothModes(t, func(t *testing.T, mode ...string) {
			s := newRelayStage(t, 1)
			test(t, s, s.topicSource(slices.Concat(mode, []string{"--bootstrap-server", s.cluster.Bootstrap()})))
		})
	})
	rabbittest.Each(t, func(t *testing.T, b *rabbittest.Broker) {
		inBothModes(t, func(t *testing.T, mode ...string) { test(t, newRelayStage(t, 1), queueSource(t, b, mode)) })
	})
}

func (s *relayStage) topicSource(flags []string) relaySource {
	producer, letters := s.cluster.Client(s.t), s.cluster.Client(s.t, kgo.ConsumeTopics(s.deadLetterTopic))
	return relaySource{
		t: s.t,
		flags: slices.Concat(flags, []string{
			"--group", s.group, "--topic", s.topic, "--dead-letter-topic", s.deadLetterTopic,
			"--session-timeout", shortSession.String(), "--heartbeat-interval", "1s",
		}),
		publish: func(messages ...message) {
			records := make([]*kgo.Record, len(messages))
			for i, m := range messages {
				records[i] = &kgo.Record{Topic: s.topic, Key: []byte(m.key), Value: m.value}
				for name, value := range m.headers {
					records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
				}
			}
			if err := producer.ProduceSync(s.t.Context(), records...).FirstErr(); err != nil {
				s.t.Fatal(err)
			}
		},
		nextLetter: func() string {
			ctx, cancel := context.WithTimeout(s.t.Context(), kafkatest.Patience)
			defer cancel()
			fetches := letters.PollRecords(ctx, 1)
			if err := fetches.Err(); err != nil {
				s.t.Fatal(err)
			}
			headers := fetches.Records()[0].Headers
			return string(headers[slices.IndexFunc(headers, func(h kgo.RecordHeader) bool {
				return h.Key == "__dlq.errors.message"
			})].Value)
		},
	}
}

// queueSource has a single active consumer, without which two relays would share a key.
func queueSource(t *testing.T, b *rabbittest.Broker, flags []string) relaySource {
	t.Helper()
	vhost := b.Vhost(t)
	channel := b.Channel(t, vhost)
	for queue, args := range map[string]amqp.Table{"jobs": {"x-queue-type": "quorum", "x-single-active-consumer": true}, "jobs.dead": nil} {
		if _, err := channel.QueueDeclare(queue, true, false, false, false, args); err != nil {
			t.Fatal(err)
		}
	}
	return relaySource{
		t: t, isQueue: true,
		flags: slices.Concat(flags, []string{"--amqp", b.AMQP(vhost), "--queue", "jobs", "--dead-letter-key", "jobs.dead"}),
		publish: func(messages ...message) {
			for _, m := range messages {
				publishing := amqp.Publishing{Body: m.value, MessageId: m.key, Headers: amqp.Table{}}
				for name, value := range m.headers {
					publishing.Headers[name] = value
				}
				if err := channel.PublishWithContext(t.Context(), "", "jobs", false, false, publishing); err != nil {
					t.Fatal(err)
				}
			}
		},
		nextLetter: func() (cause string) {
			kafkatest.Eventually(t, func() error {
				letter, found, err := channel.Get("jobs.dead", true)
				if !found {
					return errors.Join(errors.New("there is no dead letter"), err)
				}
				cause = fmt.Sprintf("%s", letter.Headers["headway.dlq.message"])
				return nil
			})
			return cause
		},
	}
}

func (s relaySource) relay(args ...string) *process.Process {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), binary, slices.Concat([]string{"relay", "--listen", "127.0.0.1:0"}, s.flags, args)...)
	cmd.Env = []string{} // The developer's own settings must not reach the binary.
	return kafkatest.Background(s.t, cmd)
}
