package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn"
)

// The ListOffsets times that have a special meaning.
const (
	atEnd        = -1
	atStart      = -2
	atNewest     = -3 // The record with the largest timestamp.
	atLocalStart = -4
)

// The first ListOffsets versions that understand them. An older broker may take
// them for real times.
const (
	firstVersionWithNewest     = 7
	firstVersionWithLocalStart = 8
)

// The isolation levels of ListOffsets and Fetch.
const (
	readUncommitted = kafkaconn.ReadUncommitted
	readCommitted   = kafkaconn.ReadCommitted
)

type partitionID struct {
	topic  string
	number int32
}

// A record is an offset and its timestamp in Unix milliseconds. Either is
// negative when there is none.
type record struct{ offset, millis int64 }

// A lookup is one partition's part of a ListOffsets request, and its answer.
type lookup struct {
	partitionID
	at int64

	found record
	err   error
}

// listOffsets answers the lookups, which must name each partition at most once,
// with one request. It returns the version that the broker spoke.
func listOffsets(ctx context.Context, l *link, isolation int8, lookups []lookup) (int16, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	request.TimeoutMillis = int32(l.timeout.Milliseconds())
	// asked holds, for each topic of the request, the lookups behind its partitions.
	var asked [][]*lookup
	topicIndex := map[string]int{}
	for rest := lookups; len(rest) > 0; {
		name, n := rest[0].topic, 1
		for n < len(rest) && rest[n].topic == name {
			n++
		}
		t, ok := topicIndex[name]
		if !ok {
			t, topicIndex[name] = len(asked), len(asked)
			request.Topics, asked = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: name}), append(asked, nil)
		}
		entries, behind := slices.Grow(request.Topics[t].Partitions, n), slices.Grow(asked[t], n)
		for i := range rest[:n] {
			q, entry := &rest[i], kmsg.NewListOffsetsRequestTopicPartition()
			q.err, entry.Partition, entry.Timestamp = errUnanswered, q.number, q.at
			entries, behind = append(entries, entry), append(behind, q)
		}
		request.Topics[t].Partitions, asked[t], rest = entries, behind, rest[n:]
	}

	response, err := ask[*kmsg.ListOffsetsResponse](ctx, l, request)
	if err != nil {
		return 0, err
	}
	if response.Version == 0 { // Before Kafka 0.10.1, answers were segment boundaries.
		return 0, kerr.UnsupportedVersion
	}
	for _, t := range response.Topics {
		if i, ok := topicIndex[t.Topic]; ok {
			matchAnswers(asked[i], t.Partitions)
		}
	}
	return response.Version, nil
}

// matchAnswers gives one topic's lookups their answers, which come in any order.
func matchAnswers(asked []*lookup, answers []kmsg.ListOffsetsResponseTopicPartition) {
	slices.SortFunc(asked, func(a, b *lookup) int { return cmp.Compare(a.number, b.number) })
	for i := range answers {
		a, at := &answers[i], i
		found := at < len(asked) && asked[at].number == a.Partition
		if !found {
			at, found = slices.BinarySearchFunc(asked, a.Partition, func(q *lookup, number int32) int { return cmp.Compare(q.number, number) })
		}
		if found {
			asked[at].found, asked[at].err = record{a.Offset, a.Timestamp}, kerr.ErrorForCode(a.ErrorCode)
		}
	}
}
