// Package deadletter is the stored format of a dead letter: the record as it
// was, followed by headers that say where it came from and why.
package deadletter

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Kafka's brokers write the first six for share groups (KIP-1191).
const (
	kafkaPrefix     = "__dlq.errors."
	topicHeader     = kafkaPrefix + "topic"
	partitionHeader = kafkaPrefix + "partition"
	offsetHeader    = kafkaPrefix + "offset"
	groupHeader     = kafkaPrefix + "group"
	attemptsHeader  = kafkaPrefix + "delivery.count"
	messageHeader   = kafkaPrefix + "message"
	timestampHeader = "headway.dlq.timestamp"
)

const (
	// maxMessageBytes keeps an error that quotes its record from doubling the size.
	maxMessageBytes = 1024
	ellipsis        = "..."

	// unknown stands for a partition, an offset or a timestamp, as it does in Kafka.
	unknown = -1
)

// Origin is where a record came from and why it was set aside.
type Origin struct {
	Topic     string
	Partition int32
	Offset    int64
	Group     string
	Attempts  int
	Message   string
	// Timestamp is the original record's.
	Timestamp time.Time
}

// Wrap returns a dead letter for a topic. It shares key and value with the
// caller. Its own timestamp is left to the producer: given the original's,
// retention might delete it at once.
func Wrap(topic string, key, value []byte, headers []kgo.RecordHeader, o Origin) *kgo.Record {
	added := []kgo.RecordHeader{
		{Key: topicHeader, Value: []byte(o.Topic)},
		{Key: partitionHeader, Value: decimal(int64(o.Partition))},
		{Key: offsetHeader, Value: decimal(o.Offset)},
		{Key: groupHeader, Value: []byte(o.Group)},
		{Key: attemptsHeader, Value: decimal(int64(o.Attempts))},
		{Key: messageHeader, Value: []byte(bounded(o.Message))},
		{Key: timestampHeader, Value: decimal(toMillis(o.Timestamp))},
	}
	return &kgo.Record{Topic: topic, Key: key, Value: value, Headers: append(withoutRepeats(headers, added), added...)}
}

// withoutRepeats copies headers, keeping only the first under each of the keys of
// added. A letter that another tool sends back would otherwise grow on every trip.
func withoutRepeats(headers, added []kgo.RecordHeader) []kgo.RecordHeader {
	kept := make([]kgo.RecordHeader, 0, len(headers)+len(added))
	seen := make([]bool, len(added))
	for _, header := range headers {
		if i := slices.IndexFunc(added, func(h kgo.RecordHeader) bool { return h.Key == header.Key }); i >= 0 {
			if seen[i] {
				continue
			}
			seen[i] = true
		}
		kept = append(kept, header)
	}
	return kept
}

func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return unknown
	}
	return t.UnixMilli()
}

// bounded returns a message as UTF-8 of at most maxMessageBytes.
func bounded(message string) string {
	message = strings.ToValidUTF8(message, "\uFFFD")
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes-len(ellipsis)], "") + ellipsis
}
