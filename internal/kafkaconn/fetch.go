// Package kafkaconn has what the runtime, the monitor and the commands share in speaking
// to Kafka: clients, the signs of a failed login, and reading ranges of records straight
// from a partition's leader. The runtime links it, so it imports nothing of the monitor.
//
// It sends its own fetches because a consumer cannot tell a range that ends in
// markers or gaps from one whose records have yet to arrive. It decodes them
// itself because a megabyte from the broker may decompress to gigabytes: batches
// are read as streams, and what cannot be streamed has a cap.
package kafkaconn

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The isolation levels, as the protocol numbers them.
const (
	ReadUncommitted int8 = 0
	ReadCommitted   int8 = 1
)

const (
	// Kafka 3.6 and 3.7 cancel a read from remote storage when the fetch's wait is over. Any
	// other log answers at once, since only offsets that exist are asked for. usualWait is
	// within the two seconds that the monitor gives a request about a tiered topic.
	usualWait = 1500 * time.Millisecond
	// LongestRemoteWait is the most that such a read is given.
	LongestRemoteWait = 8 * time.Second

	lastVersionWithNames = 12
)

// A Partition names a log.
type Partition struct {
	Topic string
	// TopicID, unless it is zero, keeps a read from a later topic of the same name.
	TopicID [16]byte
	Number  int32
}

// A Read is one partition's part of a fetch, and its answer.
type Read struct {
	Partition
	Offset int64
	// MaxBytes does not hold for the first batch of a response, which comes whole.
	MaxBytes int
	// Wait, if set, allows a read from remote storage more than the usual time.
	Wait time.Duration

	// Err is the broker's error for this partition.
	Err       error
	answer    kmsg.FetchResponseTopicPartition
	throttled bool
}

// Bytes is the size of the answer's batches, as they came.
func (r *Read) Bytes() int { return len(r.answer.RecordBatches) }

// Fetch answers the reads, which must name each partition at most once, with one
// request that opens no session. An answer may be empty.
func Fetch(ctx context.Context, leader kmsg.Requestor, isolation int8, reads []Read) error {
	answered, err := leader.Request(ctx, fetchRequest(isolation, reads))
	if err != nil {
		return err
	}
	response, ok := answered.(*kmsg.FetchResponse)
	if !ok {
		return errors.New("the answer is of the wrong kind")
	}

	// An answer has a topic's name or its ID, depending on the version.
	byPartition := make(map[Partition]*Read, len(reads))
	for i := range reads {
		r := &reads[i]
		r.throttled = response.ThrottleMillis > 0
		if response.Version > lastVersionWithNames {
			byPartition[Partition{TopicID: r.TopicID, Number: r.Number}] = r
		} else {
			byPartition[Partition{Topic: r.Topic, Number: r.Number}] = r
		}
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if r := byPartition[Partition{t.Topic, t.TopicID, p.Partition}]; r != nil {
				r.answer, r.Err = p, kerr.ErrorForCode(p.ErrorCode)
			}
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

func fetchRequest(isolation int8, reads []Read) kmsg.Request {
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.SessionEpoch = isolation, -1
	request.MinBytes, request.MaxWaitMillis = 1, int32(usualWait.Milliseconds())
	request.MaxBytes = 0

	topicIndex := map[string]int{}
	hasIDs := true
	for i := range reads {
		r := &reads[i]
		hasIDs = hasIDs && r.TopicID != [16]byte{}
		t, ok := topicIndex[r.Topic]
		if !ok {
			t = len(request.Topics)
			topicIndex[r.Topic] = t
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: r.Topic, TopicID: r.TopicID})
		}
		entry := kmsg.NewFetchRequestTopicPartition()
		entry.Partition, entry.FetchOffset = r.Number, r.Offset
		entry.PartitionMaxBytes = int32(r.MaxBytes)
		request.Topics[t].Partitions = append(request.Topics[t].Partitions, entry)
		request.MaxBytes += entry.PartitionMaxBytes
		request.MaxWaitMillis = max(request.MaxWaitMillis, int32(r.Wait.Milliseconds()))
	}
	if !hasIDs {
		return ByName{request}
	}
	return request
}

// localStart is the first offset that the leader has on its own disk. Those below are in remote storage.
func localStart(ctx context.Context, leader kmsg.Requestor, partition Partition) (int64, error) {
	const earliestLocal, firstVersionWithTiers = -4, 8
	entry := kmsg.NewListOffsetsRequestTopicPartition()
	entry.Partition, entry.Timestamp = partition.Number, earliestLocal
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{
		{Topic: partition.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{entry}},
	}
	response, err := request.RequestWith(ctx, leader)
	switch {
	case err != nil:
		return 0, err
	case response.Version < firstVersionWithTiers:
		return 0, nil
	case len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1:
		return 0, ErrNoRecords
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

// ByName holds a fetch to the versions that address topics by name.
type ByName struct{ *kmsg.FetchRequest }

var _ kmsg.TimeoutRequest = ByName{}

// MaxVersion implements [kmsg.Request].
func (ByName) MaxVersion() int16 { return lastVersionWithNames }

// Timeout tells the client of the wait, which it looks for only in a bare FetchRequest.
// It would otherwise take a long one for a dead connection.
func (r ByName) Timeout() int32 { return r.MaxWaitMillis }

// SetTimeout implements [kmsg.TimeoutRequest].
func (r ByName) SetTimeout(millis int32) { r.MaxWaitMillis = millis }
