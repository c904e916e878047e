package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

const (
	partitions = 100 // Of each topic, and so of each group.
	members    = 10  // Of each group.
	// recordsPerTick is what each partition gains between two rounds.
	recordsPerTick = 40
)

// cluster is kfake with its producers and consumers, in a process of its own.
type cluster struct {
	shape
	fake   *kfake.Cluster
	client *kgo.Client
	end    int64
	ticked time.Time
}

func topicName(i int) string { return "topic-" + strconv.Itoa(i) }
func groupName(i int) string { return "group-" + strconv.Itoa(i) }

// serveCluster writes its addresses once for each line that it reads, after moving every end and commit.
func serveCluster(ctx context.Context, s shape) error {
	topics := make([]string, s.topics)
	for i := range topics {
		topics[i] = topicName(i)
	}
	fake, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(partitions, topics...))
	if err != nil {
		return err
	}
	defer fake.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(fake.ListenAddrs()...), kgo.RequestTimeoutOverhead(time.Minute))
	if err != nil {
		return err
	}
	defer client.Close()

	c := &cluster{shape: s, fake: fake, client: client, ticked: time.Now().Add(-10 * time.Second)}
	fake.ControlKey(kmsg.DescribeGroups.Int16(), c.describeGroups)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if err := errors.Join(c.produce(ctx), c.commit(ctx)); err != nil {
			return err
		}
		fmt.Println(strings.Join(fake.ListenAddrs(), ","))
	}
	return nil
}

// describeGroups stands in for the members, which would take a client each.
func (c *cluster) describeGroups(r kmsg.Request) (kmsg.Response, error, bool) { //nolint:revive // The order is kfake's.
	c.fake.KeepControl()
	response := kmsg.NewPtrDescribeGroupsResponse()
	response.Version = r.GetVersion()
	for _, name := range r.(*kmsg.DescribeGroupsRequest).Groups {
		number, _ := strconv.Atoi(strings.TrimPrefix(name, "group-"))
		topic := topicName(number % c.topics)
		group := kmsg.DescribeGroupsResponseGroup{Group: name, State: "Stable", ProtocolType: "consumer", Protocol: "roundrobin"}
		for m := range int32(members) {
			assigned := kmsg.ConsumerMemberAssignmentTopic{Topic: topic}
			for p := m; p < partitions; p += members {
				assigned.Partitions = append(assigned.Partitions, p)
			}
			group.Members = append(group.Members, kmsg.DescribeGroupsResponseGroupMember{
				MemberID: fmt.Sprintf("%s-%036d", name, m), ClientID: name, ClientHost: "/127.0.0.1",
				ProtocolMetadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{topic}}).AppendTo(nil),
				MemberAssignment: (&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{assigned}}).AppendTo(nil),
			})
		}
		response.Groups = append(response.Groups, group)
	}
	return response, nil, true
}

// produce sends every partition the same batch, which costs far less than a producer would.
func (c *cluster) produce(ctx context.Context) error {
	now := time.Now()
	batch := evenBatch(c.ticked, now)
	c.ticked, c.end = now, c.end+recordsPerTick
	for i := range c.topics {
		name := topicName(i)
		led := map[int32][]kmsg.ProduceRequestTopicPartition{}
		for _, p := range c.fake.PartitionInfos(name) {
			led[p.Leader] = append(led[p.Leader], kmsg.ProduceRequestTopicPartition{Partition: p.Partition, Records: batch})
		}
		for leader, batches := range led {
			request := kmsg.NewPtrProduceRequest()
			request.Topics = []kmsg.ProduceRequestTopic{{Topic: name, TopicID: c.fake.TopicInfo(name).TopicID, Partitions: batches}}
			response, err := request.RequestWith(ctx, c.client.Broker(int(leader)))
			if err == nil {
				err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
			}
			if err != nil {
				return fmt.Errorf("produce to %s: %w", name, err)
			}
		}
	}
	return nil
}

// evenBatch encodes records that are stamped evenly between two times.
func evenBatch(from, to time.Time) []byte {
	step := to.Sub(from).Milliseconds() / recordsPerTick
	batch := kmsg.RecordBatch{
		Magic: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: recordsPerTick, LastOffsetDelta: recordsPerTick - 1,
		FirstTimestamp: from.UnixMilli() + step, MaxTimestamp: from.UnixMilli() + step*recordsPerTick,
	}
	for i := range int32(recordsPerTick) {
		record := kmsg.Record{OffsetDelta: i, TimestampDelta64: int64(i) * step, Value: []byte("value")}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	const lengthAt, lengthCovers, checksumAt, checksumCovers = 8, 12, 17, 21
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded)-lengthCovers))
	binary.BigEndian.PutUint32(encoded[checksumAt:], crc32.Checksum(encoded[checksumCovers:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// commit leaves every group a little behind on every partition, so that each has a commit to date.
func (c *cluster) commit(ctx context.Context) error {
	var all errgroup.Group
	all.SetLimit(8)
	for i := range c.groups {
		all.Go(func() error {
			name := topicName(i % c.topics)
			topic := kmsg.OffsetCommitRequestTopic{Topic: name, TopicID: c.fake.TopicInfo(name).TopicID}
			for p := range partitions {
				behind := 2 + (i/c.topics*7+p)%(recordsPerTick-2)
				topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
					Partition: int32(p), Offset: c.end - int64(behind), LeaderEpoch: -1,
				})
			}
			request := kmsg.NewPtrOffsetCommitRequest()
			request.Group, request.Topics = groupName(i), []kmsg.OffsetCommitRequestTopic{topic}
			response, err := request.RequestWith(ctx, c.client.Broker(int(c.fake.CoordinatorFor(request.Group))))
			if err != nil {
				return err
			}
			return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
		})
	}
	return all.Wait()
}
