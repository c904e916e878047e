package kafkafeed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/setting"
)

const (
	// deliveryTimeout is how long the client keeps trying one write. It can only
	// give up between requests, so writeTimeout is the bound that always holds.
	deliveryTimeout = 7 * time.Second
	writeTimeout    = 8 * time.Second
	// checkTimeout bounds the question whether a topic exists.
	checkTimeout = 2 * time.Second

	// writeSlots is how many writes to one topic may be under way at once.
	writeSlots = 4096

	shedMessage = "shed under load"
)

// withOwnProducer replaces the user's producer options. The client writes
// nothing but our letters, and several of them (no acknowledgements, manual
// flushing, a forced topic) could not be overridden.
func withOwnProducer(options []kgo.Opt) []kgo.Opt {
	return slices.Concat(
		slices.DeleteFunc(slices.Clone(options), func(option kgo.Opt) bool {
			_, forProducer := option.(kgo.ProducerOpt)
			return forProducer
		}),
		deadletter.ProducerOptions(),
		[]kgo.Opt{
			// An idempotent write cannot be given up, and a letter may repeat anyway.
			kgo.DisableIdempotentWrite(),
			kgo.ProducerLinger(0),
			// One retry follows a leader that has moved. After that the broker's own error
			// says more than a timeout would, and the engine tries again.
			kgo.RecordRetries(1),
			kgo.ProduceRequestTimeout(deliveryTimeout / 2),
			kgo.RecordDeliveryTimeout(deliveryTimeout),
			kgo.UnknownTopicRetries(0),
			kgo.WithHooks(restoreLetter{}),
		})
}

// restoreLetter runs after the user's hooks, and undoes what they did to a letter.
// Those for tracing would replace the record's own traceparent.
type restoreLetter struct{}

// OnProduceRecordBuffered finds the letter as it was in the record's context.
func (restoreLetter) OnProduceRecordBuffered(r *kgo.Record) {
	if letter, found := r.Context.Value(restoreLetter{}).(*kgo.Record); found {
		r.Topic, r.Headers = letter.Topic, letter.Headers
		r.Key, r.Value = letter.Key, letter.Value
	}
}

// An outbox writes the records that are set aside.
type outbox struct {
	group      string
	dead, shed *destination
}

// openOutbox gives the engine its outbox. It contacts nobody.
func (m *member) openOutbox() *outbox {
	to := func(role string, name setting.Name, topic string) *destination {
		guard := deadletter.NewGuard(m.client, topic, func(why error) {
			m.Logger.Warn("cannot tell whether a topic for records that are set aside is compacted, which would erase them: "+
				"grant this client DescribeConfigs on it", "topic", topic, "error", why)
		})
		return &destination{
			client: m.client, alive: m.alive, role: role, setting: m.Reader.Name(name), topic: topic,
			guard: guard, slots: semaphore.NewWeighted(writeSlots),
		}
	}
	o := &outbox{
		group: m.Group,
		dead:  to("dead-letter", setting.DeadLetterTopic, m.DeadLetterTopic),
		shed:  to("shed", setting.ShedTopic, m.ShedTopic),
	}
	m.engine.SetOutbox(o, m.DeadLetterTopic != "")
	return o
}

// warnOfOutbox tells of a topic that will refuse its first letter. That is no
// reason to stop handling the healthy records.
func (m *member) warnOfOutbox(ctx context.Context, o *outbox) {
	for _, d := range []*destination{o.dead, o.shed} {
		if d.topic == "" {
			continue
		}
		err := d.check(ctx)
		if err == nil && d.isCompacted(ctx) {
			err = deadletter.ErrCompacted
		}
		if isAny(err, kerr.UnknownTopicOrPartition, kerr.TopicAuthorizationFailed, deadletter.ErrCompacted) {
			m.Logger.Warn("records that are set aside will be held until their topic can be written", "error", d.explain(err))
		}
	}
}

// DeadLetter implements [consume.Outbox].
func (o *outbox) DeadLetter(ctx context.Context, l consume.Letter) error {
	return o.send(ctx, o.dead, l, l.Cause.Error())
}

// Postpone implements [consume.Outbox].
func (o *outbox) Postpone(ctx context.Context, l consume.Letter) error {
	return o.send(ctx, o.shed, l, shedMessage)
}

func (o *outbox) send(ctx context.Context, d *destination, l consume.Letter, message string) error {
	r := l.Record
	headers := make([]kgo.RecordHeader, len(r.Headers))
	for i, header := range r.Headers {
		headers[i] = kgo.RecordHeader(header)
	}
	letter := deadletter.Wrap(d.topic, r.Key, r.Value, headers, deadletter.Origin{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
		Group: o.group, Attempts: l.Attempts, Message: message,
	})
	if err := d.write(ctx, *letter); err != nil {
		return d.explain(err)
	}
	return nil
}

// A destination is a topic that takes letters. It is safe for concurrent use.
type destination struct {
	client *kgo.Client
	// alive is the context of every record. The client fails all that it holds for
	// a partition when the context of one ends, so a caller's is never used.
	alive                context.Context
	role, setting, topic string

	guard *deadletter.Guard
	slots *semaphore.Weighted
	// healthy is whether the last write went well. If not, asking about the topic
	// fails sooner than writing would, and says more.
	healthy atomic.Bool

	mu sync.Mutex
	id topicID // As last seen.
}

func (d *destination) write(ctx context.Context, letter kgo.Record) error {
	if !d.healthy.Load() {
		if err := d.check(ctx); err != nil {
			return err
		}
	}
	limited, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	written, err := d.guard.Admit(limited, &letter)
	if err == nil && !written {
		err = d.produce(limited, letter, 1)
		if deadletter.RefusedForContent(err) {
			// A batch fails as a whole, so this may be another letter's fault.
			err = d.produce(limited, letter, writeSlots)
		}
	}
	healthy := err == nil || deadletter.RefusedForContent(err)
	d.healthy.Store(healthy)
	if !healthy {
		if cause := d.check(ctx); errors.Is(cause, kerr.UnknownTopicOrPartition) {
			return cause
		}
	}
	return err
}

// produce writes a letter. One that takes every slot is alone in its batch.
func (d *destination) produce(ctx context.Context, letter kgo.Record, taking int64) error {
	if err := d.slots.Acquire(ctx, taking); err != nil {
		return err
	}
	defer d.slots.Release(taking)
	result := make(chan error, 1)
	forHooks := letter
	forHooks.Headers = slices.Clone(letter.Headers)
	withLetter := context.WithValue(d.alive, restoreLetter{}, &letter)
	d.client.TryProduce(withLetter, &forHooks, func(_ *kgo.Record, err error) { result <- err })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// check asks the brokers whether the topic is there, without creating it.
func (d *destination) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	resp, err := metadataRequest([]string{d.topic}).RequestWith(ctx, d.client)
	if err != nil {
		return err
	}
	for _, topic := range resp.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return err
		}
		d.mu.Lock()
		before := d.id
		d.id = topic.TopicID
		d.mu.Unlock()
		if before != (topicID{}) && before != topic.TopicID {
			// The topic was made anew, and the client would go on writing to the old one.
			d.client.PurgeTopicsFromProducing(d.topic)
		}
	}
	return nil
}

// isCompacted is false if the brokers do not say. The guard has the last word.
func (d *destination) isCompacted(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	compacted, _ := deadletter.Compacted(ctx, d.client, d.topic)
	return compacted
}

func (d *destination) explain(err error) error {
	return fmt.Errorf("%s topic %q (%s) %w", d.role, d.topic, d.setting, deadletter.ExplainWrite(err))
}
