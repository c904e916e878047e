package deadletter

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// probeLife is far less than the day for which a broker remembers a producer.
	probeLife = 10 * time.Minute
	// probeTimeout is how long the leader waits for the other replicas.
	probeTimeout = 3 * time.Second
)

var errNoProbe = errors.New("the brokers do not take idempotent writes from this client")

// A probe learns whether a topic is compacted where its settings may not be read.
//
// It writes one real letter as an idempotent producer, and then repeats that write
// without a key. A broker validates a batch before it looks for repeats. So a
// compacted topic refuses the repeat, and any other acknowledges it and adds nothing.
type probe struct {
	producerID    int64
	producerEpoch int16
	compressor    *compressor
	// Where and when the letter was written.
	topicID   [16]byte
	partition int32
	offset    int64
	writtenAt time.Time
}

// newProbe writes the letter. The producer is a new one, since a second letter
// from the same would be taken for a repeat, and dropped.
func newProbe(ctx context.Context, client *kgo.Client, topic *kmsg.MetadataResponseTopic, letter *kgo.Record) (*probe, error) {
	producer, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(producer.ErrorCode)
	}
	if refusedForGood(err) {
		return nil, fmt.Errorf("%w: %w", errNoProbe, err)
	} else if err != nil {
		return nil, err
	}
	p := &probe{
		producerID: producer.ProducerID, producerEpoch: producer.ProducerEpoch, compressor: newCompressor(),
		topicID: topic.TopicID, partition: PartitionOf(letter.Key, len(topic.Partitions)), writtenAt: time.Now(),
	}
	p.offset, err = p.produce(ctx, client, topic, letter)
	if tooLarge(err) {
		p.compressor.needed.Store(true)
		p.offset, err = p.produce(ctx, client, topic, letter)
	}
	if errors.Is(err, kerr.ClusterAuthorizationFailed) || errors.Is(err, kerr.UnsupportedForMessageFormat) {
		return nil, fmt.Errorf("%w: %w", errNoProbe, err)
	} else if err != nil {
		return nil, err
	}
	letter.Partition, letter.Offset = p.partition, p.offset
	return p, nil
}

// PartitionOf is where Kafka's clients put a key, which is not nil.
func PartitionOf(key []byte, partitions int) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions))
}

// worksOn is whether the broker still knows the write that the probe repeats.
func (p *probe) worksOn(topic *kmsg.MetadataResponseTopic) bool {
	return p != nil && p.topicID == topic.TopicID && time.Since(p.writtenAt) < probeLife
}

// send returns [ErrCompacted] if the topic is.
func (p *probe) send(ctx context.Context, client *kgo.Client, topic *kmsg.MetadataResponseTopic) error {
	offset, err := p.produce(ctx, client, topic, new(kgo.Record))
	switch {
	case invalid(err):
		return ErrCompacted
	case errors.Is(err, kerr.DuplicateSequenceNumber):
		return nil
	case errors.Is(err, kerr.OutOfOrderSequenceNumber), errors.Is(err, kerr.UnknownProducerID), err == nil && offset > p.offset:
		return fmt.Errorf("%w: a repeated write was not recognized", errNoProbe)
	}
	return err
}

// produce writes a record as the producer's first, and returns its offset.
func (p *probe) produce(ctx context.Context, client *kgo.Client, topic *kmsg.MetadataResponseTopic, r *kgo.Record) (int64, error) {
	i := slices.IndexFunc(topic.Partitions, func(m kmsg.MetadataResponseTopicPartition) bool { return m.Partition == p.partition })
	if i < 0 || topic.Partitions[i].Leader < 0 {
		return 0, kerr.LeaderNotAvailable
	}
	req := kmsg.NewPtrProduceRequest() // The client sets the acknowledgements.
	req.TimeoutMillis = int32(probeTimeout.Milliseconds())
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic: *topic.Topic, TopicID: topic.TopicID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: p.partition, Records: p.batchOf(r)}},
	}}
	resp, err := req.RequestWith(ctx, client.Broker(int(topic.Partitions[i].Leader)))
	if err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, errLeftOut
	}
	answer := resp.Topics[0].Partitions[0]
	return answer.BaseOffset, kerr.ErrorForCode(answer.ErrorCode)
}

// batchOf encodes a batch of one record. The client's producer cannot be made to
// use a sequence number twice.
func (p *probe) batchOf(r *kgo.Record) []byte {
	const lengthAt, lengthEnd, checksumAt, checksumEnd = 8, 12, 17, 21
	record := kmsg.Record{Key: r.Key, Value: r.Value}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, kmsg.Header(header))
	}
	body := record.AppendTo(nil)[1:] // Without its length, which is 0 so far.
	records := append(binary.AppendVarint(nil, int64(len(body))), body...)
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: p.producerID, ProducerEpoch: p.producerEpoch, NumRecords: 1, Records: records,
	}
	if packed, codec := p.compressor.Compress(new(bytes.Buffer), records); packed != nil && len(packed) < len(records) {
		batch.Records, batch.Attributes = packed, int16(codec)
	}
	wire := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(wire[lengthAt:], uint32(len(wire)-lengthEnd))
	binary.BigEndian.PutUint32(wire[checksumAt:], crc32.Checksum(wire[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return wire
}

var errLeftOut = errors.New("the broker left it out of its answer")

// describeForWriting never creates the topic, and never answers from a cache.
func describeForWriting(ctx context.Context, client *kgo.Client, name string) (*kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.Topics, req.IncludeTopicAuthorizedOperations = []kmsg.MetadataRequestTopic{{Topic: &name}}, true
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	if len(resp.Topics) != 1 {
		return nil, errLeftOut
	}
	topic := &resp.Topics[0]
	topic.Topic = &name
	allows := func(operation kmsg.ACLOperation) bool { return topic.AuthorizedOperations&(1<<operation) != 0 }
	switch {
	case topic.ErrorCode != 0:
		return nil, kerr.ErrorForCode(topic.ErrorCode)
	case allows(kmsg.ACLOperationDescribe) && !allows(kmsg.ACLOperationWrite):
		// Such a client is denied a producer's ID too, which would pass for errNoProbe.
		return nil, kerr.TopicAuthorizationFailed
	case len(topic.Partitions) == 0:
		return nil, kerr.LeaderNotAvailable
	}
	return topic, nil
}
