package kafkafeed

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// startupGrace is how long a fault that may pass by itself is put up with: a
	// topic that has just been created takes a moment to reach every broker.
	startupGrace = 3 * time.Second
	// startupAttempt keeps the client's own retries from delaying the report that
	// the brokers are out of reach. Each failure allows the next attempt as much again.
	startupAttempt = 3 * time.Second

	clusterProblem = "brokers"
)

var errNoConsumerProtocol = errors.New("the brokers do not offer the consumer group protocol (KIP-848), which needs Kafka 4.0 or later with it enabled: set Source.Protocol to kafka.ClassicProtocol")

// awaitCluster waits until the brokers answer. It fails if they show that this
// consumer cannot work as it is set up, and returns nil if ctx ends.
func (m *member) awaitCluster(ctx context.Context) error {
	defer m.engine.SetProblem(clusterProblem, nil)
	var suspectSince time.Time
	patience := startupAttempt
	for failures := 1; ; failures++ {
		attempt, cancel := context.WithTimeout(ctx, patience)
		err := m.connections.explain(m.checkCluster(attempt))
		cancel()
		if ctx.Err() != nil {
			err = nil
		}
		switch {
		case err == nil:
			return nil
		case isAny(err, kerr.TopicAuthorizationFailed, kerr.InvalidTopicException, errNoConsumerProtocol):
			return err
		case failedLogin(err):
			return fmt.Errorf("authentication failed: check the SASL and TLS options in Source.ClientOptions: %w", err)
		case isAny(err, kerr.UnknownTopicOrPartition, errLoginDropped), droppedForLogin(err):
			if suspectSince.IsZero() {
				suspectSince = time.Now()
			} else if time.Since(suspectSince) >= startupGrace {
				return err
			}
		default:
			suspectSince, patience = time.Time{}, min(patience+startupAttempt, 10*startupAttempt)
			m.engine.SetProblem(clusterProblem, fmt.Errorf("cannot reach the Kafka brokers; still trying: %w", err))
		}
		sleep(ctx, backoff(failures))
	}
}

func (m *member) checkCluster(ctx context.Context) error {
	req := metadataRequest(m.Topics)
	req.IncludeTopicAuthorizedOperations = true
	resp, err := req.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	for _, topic := range resp.Topics {
		err := kerr.ErrorForCode(topic.ErrorCode)
		if err == nil && mayOnlyDescribe(topic.AuthorizedOperations) {
			err = kerr.TopicAuthorizationFailed
		}
		if err != nil && topic.Topic != nil && !errors.Is(err, kerr.LeaderNotAvailable) {
			return explainTopic(*topic.Topic, err)
		}
		if topic.Topic != nil {
			m.topicsAtStart[*topic.Topic] = topicShape{topic.TopicID, int32(len(topic.Partitions))}
		}
	}
	if !m.ConsumerProtocol {
		return nil
	}
	versions, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(versions.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
		return k.ApiKey == kmsg.ConsumerGroupHeartbeat.Int16() && k.MaxVersion >= 1
	}) {
		return errNoConsumerProtocol
	}
	return nil
}

// mayOnlyDescribe reads a topic's authorized operations. A broker that does not
// report them sets neither bit.
func mayOnlyDescribe(operations int32) bool {
	return operations&(1<<kmsg.ACLOperationDescribe) != 0 && operations&(1<<kmsg.ACLOperationRead) == 0
}

// explainTopic adds the remedy to an error about a topic, where there is one.
func explainTopic(topic string, err error) error {
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("topic %q does not exist: create it, or correct Source.Topics: %w", topic, err)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("topic %q may not be read: grant this client Read on it: %w", topic, err)
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}

func failedLogin(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState)
}

// droppedForLogin is whether a broker spoke Kafka and then hung up, as one does
// that wants a login. The client tells this case from the others only in words.
func droppedForLogin(err error) bool {
	eof, ok := errors.AsType[*kgo.ErrFirstReadEOF](err)
	return ok && strings.Contains(eof.Error(), "SASL")
}

var errLoginDropped = errors.New("authentication failed: the broker hangs up during the login: check the SASL options in Source.ClientOptions")

// connections remembers why the client last failed to connect, since a request
// that runs out of time while the client retries says only that.
type connections struct {
	mu      sync.Mutex
	failure error
}

func (c *connections) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A dropped login is followed by a vaguer report of the same.
	if !isAny(err, context.DeadlineExceeded, context.Canceled) && (!errors.Is(c.failure, errLoginDropped) || !errors.Is(err, io.EOF)) {
		c.failure = err
	}
}

func (c *connections) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, err error) {
	if key == kmsg.SASLAuthenticate.Int16() && errors.Is(err, io.EOF) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.failure = errLoginDropped
	}
}

// explain replaces an error that names no cause with the last failure to connect.
func (c *connections) explain(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	failure := c.failure
	c.failure = nil
	if failure != nil && isAny(err, context.DeadlineExceeded, io.EOF) && !droppedForLogin(err) {
		return failure
	}
	return err
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}
