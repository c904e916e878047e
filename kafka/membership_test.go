package kafka_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
)

func TestBrokerFencedMemberStopsAtTheFirstRefusal(t *testing.T) {
	s := shared(t, 1)
	s.produce(0, "held", "first")
	sameInstance := func(s *kafka.Source, _ *headway.Config) { s.InstanceID = "pod-0" }
	// Its next heartbeat is too far off to be what tells it.
	seldom := func(s *kafka.Source, _ *headway.Config) {
		s.SessionTimeout, s.HeartbeatInterval = 5*time.Minute, 2*time.Minute
	}
	held := newGate()
	first := s.start(held.only("held"), sameInstance, seldom)
	s.awaitKeys("first")

	second := s.start(failing("held"), sameInstance)
	second.awaitPartitions(1)
	first.wantFailure("another process", "InstanceID", "FENCED_INSTANCE_ID")
	held.awaitCalls(t, 0)

	s.produce(0, "second")
	awaitEqual(t, "the second member's last record", true, func() bool { return string(s.records()[len(s.records())-1].Key) == "second" })
	second.stop()
}

func TestMemberInDoubtStartsNoCallsUntilTheGroupConfirmsIt(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]func(*scene) (end func()){
		"the coordinator is silent": func(s *scene) func() {
			answer := make(chan struct{})
			for _, key := range []kmsg.Key{kmsg.Heartbeat, kmsg.OffsetCommit} {
				s.Fake.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
					s.Fake.SleepControl(func() { <-answer })
					return nil, nil, false
				})
			}
			return func() { close(answer) }
		},
		"a commit is refused": func(s *scene) func() {
			return s.Fake.Fault(kfake.Fault{Keys: commits, Err: kerr.UnknownMemberID, Count: -1}).Remove
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := fake(t, 1)
			s.produce(0, "a", "held")
			var calls atomic.Int64
			held := newGate()
			handle := func(ctx context.Context, r *headway.Record) error {
				calls.Add(1)
				return errors.Join(held.only("held")(ctx, r), errors.New("not now"))
			}
			quickRetries := func(_ *kafka.Source, c *headway.Config) { c.Retry.MaxBackoff = 5 * time.Millisecond }
			session := func(s *kafka.Source, _ *headway.Config) {
				s.SessionTimeout, s.HeartbeatInterval = 6*time.Second, 3*time.Second
			}
			m := s.start(handle, quickRetries, session, fixedWorkers(2), withOptions(kgo.RequestTimeoutOverhead(time.Minute)))
			defer held.open()
			held.awaitCalls(t, 1)
			end := cause(s)
			m.awaitLog("starting no calls until")
			held.awaitCalls(t, 0)
			end()
			before := calls.Load()
			awaitEqual(t, "called again", true, func() bool { return calls.Load() > before })
		})
	}
}
