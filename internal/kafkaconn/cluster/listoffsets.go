package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The ListOffsets times that have a special meaning.
const (
	AtEnd        = -1
	AtStart      = -2
	AtNewest     = -3 // The record with the largest timestamp.
	AtLocalStart = -4
)

// The first ListOffsets versions that understand them. An older broker may take
// them for real times.
const (
	firstVersionWithNewest     = 7
	firstVersionWithLocalStart = 8
)

// A Partition is a topic's raw name and a number.
type Partition struct {
	Topic  string
	Number int32
}

// A Record is an offset and its timestamp in Unix milliseconds. Either is
// negative when there is none.
type Record struct{ Offset, Millis int64 }

// A Lookup is one partition's part of a ListOffsets request, and its answer.
type Lookup struct {
	Partition
	// At is a time in Unix milliseconds, or one of those with a special meaning.
	At int64

	Found Record
	Err   error
}

// KnowsNewest reports whether the broker, when it last listed offsets, would have understood [AtNewest].
func (b *Broker) KnowsNewest() bool { return b.listOffsetsVersion.Load() >= firstVersionWithNewest }

// KnowsLocalStart is the same for [AtLocalStart].
func (b *Broker) KnowsLocalStart() bool {
	return b.listOffsetsVersion.Load() >= firstVersionWithLocalStart
}

// ListOffsets answers the lookups, which must name each partition at most once, with one request.
func (b *Broker) ListOffsets(ctx context.Context, purpose Purpose, isolation int8, lookups []Lookup) error {
	conn := b.conns[purpose]
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation
	request.TimeoutMillis = int32(conn.timeout.Milliseconds())
	// asked holds, for each topic of the request, the lookups behind its partitions.
	var asked [][]*Lookup
	topicIndex := map[string]int{}
	for rest := lookups; len(rest) > 0; {
		name, n := rest[0].Topic, 1
		for n < len(rest) && rest[n].Topic == name {
			n++
		}
		t, ok := topicIndex[name]
		if !ok {
			t = len(asked)
			topicIndex[name] = t
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: name})
			asked = append(asked, nil)
		}
		topic := &request.Topics[t]
		topic.Partitions = slices.Grow(topic.Partitions, n)
		asked[t] = slices.Grow(asked[t], n)
		for i := range rest[:n] {
			q := &rest[i]
			q.Err = ErrUnanswered
			entry := kmsg.NewListOffsetsRequestTopicPartition()
			entry.Partition, entry.Timestamp = q.Number, q.At
			topic.Partitions = append(topic.Partitions, entry)
			asked[t] = append(asked[t], q)
		}
		rest = rest[n:]
	}

	response, err := Ask[*kmsg.ListOffsetsResponse](ctx, conn, request)
	if err != nil {
		return err
	}
	if response.Version == 0 { // Before Kafka 0.10.1, answers were segment boundaries.
		return kerr.UnsupportedVersion
	}
	b.listOffsetsVersion.Store(int32(response.Version))
	for _, t := range response.Topics {
		if i, ok := topicIndex[t.Topic]; ok {
			matchAnswers(asked[i], t.Partitions)
		}
	}
	return nil
}

// matchAnswers gives one topic's lookups their answers, which come in any order.
func matchAnswers(asked []*Lookup, answers []kmsg.ListOffsetsResponseTopicPartition) {
	slices.SortFunc(asked, func(a, b *Lookup) int { return cmp.Compare(a.Number, b.Number) })
	for i := range answers {
		a, at := &answers[i], i
		found := at < len(asked) && asked[at].Number == a.Partition
		if !found {
			at, found = slices.BinarySearchFunc(asked, a.Partition, func(q *Lookup, number int32) int {
				return cmp.Compare(q.Number, number)
			})
		}
		if found {
			asked[at].Found, asked[at].Err = Record{a.Offset, a.Timestamp}, kerr.ErrorForCode(a.ErrorCode)
		}
	}
}
