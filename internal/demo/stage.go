// Package demo stages incidents with real clients on an embedded cluster. It
// knows nothing of the monitor, which has to find them as it would anywhere.
package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/demo/actor"
)

const (
	// Window is long enough for a monitor to recognise every incident.
	Window = 15 * time.Second
	// runningTime is the length of a performance. Backlogs that only grow would
	// fill the memory, and in time would become different incidents.
	runningTime = 20 * time.Minute

	commitInterval = 500 * time.Millisecond
)

// Stage is an in-memory cluster of one broker.
type Stage struct {
	broker  *kfake.Cluster
	admin   *kadm.Client
	cluster actor.Cluster
}

// NewStage serves Kafka on a listener, which it then owns. The options are for
// its own clients.
func NewStage(listener net.Listener, clientOptions ...kgo.Opt) (*Stage, error) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(func(_, _ string) (net.Listener, error) { return listener, nil }))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the embedded broker: %w", err), listener.Close())
	}
	admin, err := kadm.NewOptClient(append(clientOptions, kgo.SeedBrokers(broker.ListenAddrs()...))...)
	if err != nil {
		broker.Close()
		return nil, fmt.Errorf("connect to the embedded broker: %w", err)
	}
	return &Stage{broker: broker, admin: admin, cluster: actor.Cluster{Brokers: broker.ListenAddrs(), ClientOptions: clientOptions}}, nil
}

// Close stops the broker.
func (s *Stage) Close() {
	s.admin.Close()
	s.broker.Close()
}

// Perform sets every incident going and calls watch, whose context ends with the
// performance. It then clears the stage, so that it can be called again.
func (s *Stage) Perform(ctx context.Context, watch func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, runningTime)
	defer cancel()

	var cast cast
	defer func() { err = errors.Join(err, cast.dismiss(), s.clear()) }()
	if err := s.broker.CreateTopic(DeadLetterTopic, 1, nil); err != nil {
		return fmt.Errorf("create topic %s: %w", DeadLetterTopic, err)
	}
	for _, scene := range scenes {
		if err := s.set(ctx, scene, &cast); err != nil {
			return fmt.Errorf("stage group %s: %w", scene.group, err)
		}
	}
	for _, scene := range scenes {
		if scene.members > 0 {
			if _, err := s.broker.WaitGroupStable(ctx, scene.group, scene.members); err != nil {
				return fmt.Errorf("wait for group %s: %w", scene.group, err)
			}
		}
	}
	for _, runtime := range cast.runtimes {
		if err := s.awaitCommits(ctx, runtime.group, runtime.past); err != nil {
			return fmt.Errorf("wait for group %s: %w", runtime.group, err)
		}
	}
	return watch(ctx)
}

// cast is the clients of one performance.
type cast struct {
	producers []*actor.Producer
	consumers []*actor.Consumer
	runtimes  []runtime
}

// runtime is a running Headway consumer.
type runtime struct {
	group string
	past  kadm.Offsets // Where its topic ended when it started.
	stop  func() error
}

func (c *cast) dismiss() (err error) {
	for _, runtime := range c.runtimes {
		err = errors.Join(err, runtime.stop())
	}
	for _, consumer := range c.consumers {
		consumer.Close()
	}
	for _, producer := range c.producers {
		err = errors.Join(err, producer.Close())
	}
	return err
}

func (s *Stage) set(ctx context.Context, scene scene, cast *cast) error {
	topic := scene.traffic.Topic
	configs := map[string]string{}
	if scene.retention > 0 {
		configs["retention.ms"] = strconv.FormatInt(scene.retention.Milliseconds(), 10)
	}
	if err := s.broker.CreateTopic(topic, scene.partitions, configs); err != nil {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	producer, err := s.cluster.StartProducer(ctx, scene.traffic)
	if err != nil {
		return err
	}
	cast.producers = append(cast.producers, producer)

	var commits, ends kadm.Offsets
	for partition := range scene.partitions {
		end := s.broker.PartitionInfo(topic, partition).HighWatermark
		commits.AddOffset(topic, partition, min(end, scene.handled(partition)), -1)
		ends.AddOffset(topic, partition, end, -1)
	}
	if err := s.admin.CommitAllOffsets(ctx, scene.group, commits); err != nil {
		return fmt.Errorf("commit what the group has handled: %w", err)
	}

	for i := range scene.members {
		consumer, err := s.cluster.StartConsumer(ctx, actor.ConsumerConfig{
			Group: scene.group, Topics: []string{topic}, ClientID: fmt.Sprintf("%s-%d", scene.group, i+1),
			Rate: scene.memberRate, CommitInterval: commitInterval, Block: malformed,
		})
		if err != nil {
			return err
		}
		cast.consumers = append(cast.consumers, consumer)
	}
	if scene.headway == nil {
		return nil
	}
	if err := s.admin.CommitAllOffsets(ctx, scene.headway.group, commits); err != nil {
		return fmt.Errorf("commit what the Headway consumer has handled: %w", err)
	}
	stop, err := s.startHeadway(ctx, *scene.headway, topic)
	if err != nil {
		return err
	}
	cast.runtimes = append(cast.runtimes, runtime{scene.headway.group, ends, stop})
	return nil
}

// clear deletes the topics, and with them the groups' commits.
func (s *Stage) clear() (err error) {
	topics := []string{DeadLetterTopic}
	for _, scene := range scenes {
		topics = append(topics, scene.traffic.Topic)
	}
	for _, topic := range topics {
		if s.broker.TopicInfo(topic) != nil {
			err = errors.Join(err, s.broker.DeleteTopic(topic))
		}
	}
	return err
}
