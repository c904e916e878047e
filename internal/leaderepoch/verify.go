package leaderepoch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/errtext"
)

var (
	// ErrCannotTell is that of a broker that keeps no epochs, or does not tell them.
	ErrCannotTell = errors.New("the broker does not say where a leader epoch ends")
	// ErrOtherLog is that of a History with an epoch that the partition has not reached.
	ErrOtherLog = errors.New("the partition has never had that leader epoch")

	errUnanswered = errors.New("the broker's answer left the partition out")
)

// A Check compares a History with a partition's log.
type Check struct {
	Topic       string
	Partition   int32
	LeaderEpoch int32
	// History is cut back to what the log shares with it.
	History History
	// Err says why that is not proved.
	Err error

	settled bool
}

// Verify makes the checks of one leader's partitions. It sends nothing for those whose
// leader has not changed since their last record. A partition may have several.
func Verify(ctx context.Context, leader kmsg.Requestor, checks []*Check) {
	for open := slices.Clone(checks); ; {
		open = slices.DeleteFunc(open, (*Check).needsNoAnswer)
		if len(open) == 0 {
			return
		}
		ask(ctx, leader, open)
	}
}

func (c *Check) needsNoAnswer() bool {
	if c.LeaderEpoch < 0 {
		c.Err = ErrCannotTell
	}
	last := c.History.Last()
	return c.settled || c.Err != nil || last == None || last == c.LeaderEpoch
}

type partition struct {
	topic  string
	number int32
}

// ask sends one request. It can name a partition only once, so it leaves alone the
// checks that ask another question of the same one.
func ask(ctx context.Context, leader kmsg.Requestor, checks []*Check) {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	asking := map[partition][]*Check{}
	topicIndex := map[string]int{}
	for _, c := range checks {
		name := partition{c.Topic, c.Partition}
		if others := asking[name]; others != nil {
			if others[0].History.Last() == c.History.Last() {
				asking[name] = append(others, c)
			}
			continue
		}
		asking[name] = []*Check{c}
		if _, listed := topicIndex[c.Topic]; !listed {
			topicIndex[c.Topic] = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: c.Topic})
		}
		topic := &request.Topics[topicIndex[c.Topic]]
		topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
			Partition: c.Partition, CurrentLeaderEpoch: c.LeaderEpoch, LeaderEpoch: c.History.Last(),
		})
	}

	answers, unanswered := send(ctx, leader, request)
	for name, checks := range asking {
		answer, answered := answers[name]
		for _, c := range checks {
			if answered {
				c.take(answer)
			} else {
				c.Err = unanswered
			}
		}
	}
}

type answer = kmsg.OffsetForLeaderEpochResponseTopicPartition

// send returns the answers, and the error of a partition that has none.
func send(ctx context.Context, leader kmsg.Requestor, request *kmsg.OffsetForLeaderEpochRequest) (map[partition]answer, error) {
	response, err := request.RequestWith(ctx, leader)
	if err != nil {
		if errtext.Has(err, errtext.BrokerTooOld, errtext.UnknownRequest) {
			return nil, ErrCannotTell
		}
		return nil, fmt.Errorf("asking where a leader epoch ends: %w", err)
	}
	answers := map[partition]answer{}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			answers[partition{t.Topic, p.Partition}] = p
		}
	}
	return answers, errUnanswered
}

func (c *Check) take(a answer) {
	asked := c.History.Last()
	switch err := kerr.ErrorForCode(a.ErrorCode); {
	case errors.Is(err, kerr.ClusterAuthorizationFailed), errors.Is(err, kerr.UnsupportedVersion):
		c.Err = ErrCannotTell // Before Kafka 2.3, only brokers may ask.
	case err != nil:
		c.Err = err
	case asked > c.LeaderEpoch:
		c.Err = ErrOtherLog // Not stale metadata: the leader has just agreed to LeaderEpoch.
	case a.LeaderEpoch < 0 || a.EndOffset < 0 || a.LeaderEpoch > asked:
		c.Err = ErrCannotTell
	default:
		c.History = c.History.Shared(a.LeaderEpoch, a.EndOffset)
		c.settled = c.History.Last() == a.LeaderEpoch
	}
}
