//go:build real

package rabbitmq_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

// A timedSource shows the passes of its feed's loops, as a relay's health routes see them.
type timedSource struct {
	headway.Source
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

func TestRealSubscriptionThatIsStuckIsSeen(t *testing.T) {
	t.Parallel()
	eachQueue(t, func(s *site) {
		const long = 300 * time.Millisecond
		stuck, free := context.WithCancel(s.Context())
		defer free()
		source := &timedSource{Source: s.source}
		settings := config()
		handled := newTally()
		settings.Key = func(*headway.Record) []byte {
			<-stuck.Done()
			return nil
		}
		consumer, err := headway.New(source, handled.handle, settings)
		check(s.T, err)
		s.start(consumer)
		s.awaitConsumers(1)
		s.publish(1)
		await(s.T, "a long pass", func() bool {
			loop, lasted := source.engine.Load().LongestPass()
			return lasted > long && strings.Contains(loop, "subscription")
		})
		free()
		handled.await(s.T, 1)
		time.Sleep(2 * long)
		await(s.T, "short passes on an idle queue", func() bool {
			_, lasted := source.engine.Load().LongestPass()
			return lasted < long
		})
	})
}
