package deadletter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"

	"github.com/headway/headway/internal/kafkaconn/errtext"
)

const (
	// answerLife lets a burst of letters share one look at the topic. A change of
	// settings takes about as long to reach the brokers.
	answerLife = 250 * time.Millisecond
	// refusalLife keeps a denied request from filling the broker's audit log.
	refusalLife = 5 * time.Minute
)

// ErrCompacted is why nothing is written to a topic that would not keep it.
var ErrCompacted = errors.New("a letter would erase the earlier ones of its key")

// Compacted asks whether a topic's cleanup.policy includes compact. That takes
// DescribeConfigs on the topic.
func Compacted(ctx context.Context, client *kgo.Client, topic string) (bool, error) {
	const policy = "cleanup.policy"
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{policy}},
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return false, err
	}
	for _, resource := range resp.Resources {
		if err := kerr.ErrorForCode(resource.ErrorCode); err != nil {
			return false, err
		}
		for _, config := range resource.Configs {
			if config.Name == policy && config.Value != nil {
				return strings.Contains(strings.ToLower(*config.Value), "compact"), nil
			}
		}
	}
	return false, fmt.Errorf("the broker does not give %s: %w", policy, kerr.InvalidConfig)
}

// A Guard keeps letters out of a topic for as long as it is compacted. It needs
// no right but Write, and is safe for concurrent use.
type Guard struct {
	client    *kgo.Client
	topic     string
	onUnknown func(error)

	// turn guards the fields below. Unlike a mutex, it can be waited for with a context.
	turn       *semaphore.Weighted
	answer     error
	answeredAt time.Time
	// The brokers have refused to give the settings, or to take a probe, until these times.
	noSettingsUntil, noProbeUntil time.Time
	probe                         *probe
}

// NewGuard contacts nobody. onUnknown is told if there is no way to learn whether
// the topic is compacted. Letters are then admitted.
func NewGuard(client *kgo.Client, topic string, onUnknown func(why error)) *Guard {
	return &Guard{client: client, topic: topic, onUnknown: onUnknown, turn: semaphore.NewWeighted(1)}
}

// Admit returns an error, such as [ErrCompacted], unless the topic will keep the
// letter. It may have had to write the letter to find that out.
func (g *Guard) Admit(ctx context.Context, letter *kgo.Record) (written bool, err error) {
	if letter.Key == nil {
		return false, nil // A compacted topic refuses it.
	}
	asked := time.Now()
	if err := g.turn.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer g.turn.Release(1)
	if asked.Sub(g.answeredAt) < answerLife {
		return false, g.answer
	}
	written, err = g.look(ctx, letter)
	if ctx.Err() == nil && !RefusedForContent(err) { // Those say nothing of the next letter.
		g.answer, g.answeredAt = err, time.Now()
	}
	return written, err
}

func (g *Guard) look(ctx context.Context, letter *kgo.Record) (written bool, err error) {
	if time.Now().After(g.noSettingsUntil) {
		compacted, err := Compacted(ctx, g.client, g.topic)
		switch {
		case compacted:
			return false, ErrCompacted
		case err == nil:
			return false, nil
		case refusedForGood(err):
			g.noSettingsUntil = time.Now().Add(refusalLife)
		case kerr.IsRetriable(err) || ctx.Err() != nil:
			return false, err
		}
	}
	if time.Now().Before(g.noProbeUntil) {
		return false, nil
	}

	topic, err := describeForWriting(ctx, g.client, g.topic)
	if err != nil {
		return false, err
	}
	if !g.probe.worksOn(topic) {
		g.probe, err = newProbe(ctx, g.client, topic, letter)
		written = err == nil
	}
	if err == nil {
		err = g.probe.send(ctx, g.client, topic)
	}
	if errors.Is(err, errNoProbe) {
		g.probe, g.noProbeUntil = nil, time.Now().Add(refusalLife)
		g.onUnknown(err)
		return written, nil
	}
	return written, err
}

// refusedForGood is whether asking again would get the same answer.
func refusedForGood(err error) bool {
	refusal, refused := errors.AsType[*kerr.Error](err)
	return (refused && !refusal.Retriable) || errtext.Has(err, errtext.BrokerTooOld)
}
