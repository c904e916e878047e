package kafka_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

// A timedSource shows the passes of its feed's loops, as a relay's health routes see them.
type timedSource struct {
	kafka.Source
	feed   consume.Feed
	engine atomic.Pointer[consume.Engine]
}

func (s *timedSource) Open(setup consume.Setup) (_ consume.Feed, err error) {
	s.feed, err = s.Source.Open(setup)
	return s, err
}

func (s *timedSource) Run(ctx context.Context, engine *consume.Engine) error {
	s.engine.Store(engine)
	return s.feed.Run(ctx, engine)
}

func (s *scene) startTimed(tweak tweak) *timedSource {
	s.t.Helper()
	source := &timedSource{Source: kafka.Source{
		Brokers: s.Addrs(), Group: s.group, Topics: []string{s.topic}, CommitInterval: 50 * time.Millisecond,
	}}
	config := headway.Config{Logger: slog.New(slog.DiscardHandler)}
	tweak(&source.Source, &config)
	consumer, err := headway.New(source, succeed, config)
	must(s.t, err)
	ended := make(chan error)
	go func() { ended <- consumer.Run(s.t.Context()) }()
	s.t.Cleanup(func() { <-ended })
	return source
}

func (s *timedSource) awaitStuck(t *testing.T, want string) {
	t.Helper()
	kafkatest.Eventually(t, func() error {
		loop, lasted := s.engine.Load().LongestPass()
		if lasted < 300*time.Millisecond {
			return fmt.Errorf("the longest pass has lasted %s", lasted)
		}
		return lacks(loop, want)
	})
}

func (s *timedSource) awaitNoPass(t *testing.T) {
	t.Helper()
	awaitEqual(t, "the loop that is in a pass", "", func() string {
		loop, _ := s.engine.Load().LongestPass()
		return loop
	})
}

// writeHook blocks the client itself, so that no timeout ends the request.
type writeHook func(key int16)

func (h writeHook) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	h(key)
}

func TestALoopThatIsStuckIsSeen(t *testing.T) {
	t.Parallel()
	inRequest := func(stuck kmsg.Key, block func()) tweak {
		return withOptions(kgo.WithHooks(writeHook(func(key int16) {
			if key == stuck.Int16() {
				block()
			}
		})))
	}
	inKey := func(block func()) tweak {
		return func(_ *kafka.Source, c *headway.Config) {
			c.Key = func(*headway.Record) []byte {
				block()
				return nil
			}
		}
	}
	for loop, stick := range map[string]func(block func()) tweak{
		"committer": func(block func()) tweak {
			var commits atomic.Int32
			return inRequest(kmsg.OffsetCommit, func() {
				if commits.Add(1) > 1 { // The first is that of the starting position.
					block()
				}
			})
		},
		"leaders": func(block func()) tweak { return inRequest(kmsg.ListOffsets, block) },
		"fetcher": inKey,
	} {
		t.Run(loop, func(t *testing.T) {
			s := fake(t, 1)
			s.produce(0, "a")
			stuck := newGate()
			source := s.startTimed(stick(func() { _ = stuck.pass(t.Context(), nil) }))
			stuck.awaitCalls(t, 1)
			source.awaitStuck(t, loop)
			stuck.open()
			s.awaitCommit(0, 1)
			source.awaitNoPass(t)
		})
	}
}

func TestAWaitForABrokersRecordsIsNoPass(t *testing.T) {
	s := fake(t, 1)
	unanswered := newGate()
	source := s.startTimed(withOptions(kgo.WithHooks(writeHook(func(key int16) {
		if key == kmsg.Fetch.Int16() {
			_ = unanswered.pass(t.Context(), nil)
		}
	}))))
	unanswered.awaitCalls(t, 1)
	source.awaitNoPass(t)
}
