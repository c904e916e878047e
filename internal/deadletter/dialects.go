package deadletter

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	connectPrefix = "__connect.errors."
	streamsPrefix = "__streams.errors."
	// springGroup has this name on retry topics too.
	springGroup    = "kafka_dlt-original-consumer-group"
	springAttempts = "retry_topic-attempts"
)

// A dialect is one way to write a dead letter's headers. Its lists are of the beginnings of keys.
type dialect struct {
	topic string
	// proof must follow a topic's header whose name applications use too.
	proof string
	// owns are all that it adds, and leading those that may come before the topic's.
	owns, leading []string
	// kept is set if a record reaches the dead-letter topic through others. Of these the first value counts.
	kept []string
	read func(fields) Letter
}

var dialects = []dialect{
	{topic: topicHeader, owns: []string{kafkaPrefix, timestampHeader}, read: readKafka},
	{topic: connectPrefix + "topic", owns: []string{connectPrefix}, read: readConnect},
	{
		topic: streamsPrefix + "topic", owns: []string{streamsPrefix}, read: readStreams,
		leading: []string{streamsPrefix + "exception", streamsPrefix + "message", streamsPrefix + "stacktrace"},
	},
	{ // Spring's DeadLetterPublishingRecoverer.
		topic: "kafka_dlt-original-topic", owns: []string{"kafka_dlt-"}, read: springReader("kafka_dlt-"),
		leading: []string{"kafka_dlt-exception-", "kafka_dlt-key-exception-"},
	},
	{ // Spring's @RetryableTopic. A replay that kept its count of attempts would get no retries.
		topic: "kafka_original-topic", read: springReader("kafka_"),
		owns: []string{"kafka_original-", "kafka_exception-", "kafka_key-exception-", springGroup, "retry_topic-"},
		kept: []string{"kafka_original-", springGroup},
	},
	{ // Spring Cloud Stream's enableDlq.
		topic: "x-original-topic", proof: "x-exception-stacktrace", read: springReader("x-"),
		owns: []string{
			"x-original-topic", "x-original-partition", "x-original-offset", "x-original-timestamp",
			"x-exception-fqcn", "x-exception-message", "x-exception-stacktrace",
		},
	},
}

func has(headers []kgo.RecordHeader, key string) bool {
	return slices.ContainsFunc(headers, func(h kgo.RecordHeader) bool { return h.Key == key })
}

func among(prefixes []string, h kgo.RecordHeader) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(h.Key, prefix) })
}

// split parts the headers of the last failure, whose topic's is at an index, from the others.
func (d dialect) split(headers []kgo.RecordHeader, topicAt int) (added fields, original []kgo.RecordHeader) {
	start := d.start(headers, topicAt)
	added = fields{}
	for i, header := range headers {
		if i < start || !among(d.owns, header) {
			original = append(original, header)
		} else if _, again := added[header.Key]; !again || !among(d.kept, header) {
			added[header.Key] = header.Value
		}
	}
	return added, original
}

// start is where the headers of the last failure begin.
func (d dialect) start(headers []kgo.RecordHeader, topicAt int) int {
	leads := func(h kgo.RecordHeader) bool { return among(d.leading, h) }
	switch {
	case d.kept != nil, d.leading != nil && !has(headers[:topicAt], d.topic):
		return 0
	case slices.ContainsFunc(headers[topicAt:], leads): // This version writes the error last.
		return topicAt
	}
	start := topicAt
	for start > 0 && leads(headers[start-1]) {
		start--
	}
	return start
}

func readKafka(f fields) Letter {
	format := Kafka
	if _, ours := f[timestampHeader]; ours {
		format = Headway
	}
	return Letter{Format: format, Origin: Origin{
		Partition: int32(f.decimal(partitionHeader, 32)),
		Offset:    f.decimal(offsetHeader, 64),
		Group:     f.text(groupHeader),
		Attempts:  int(max(f.decimal(attemptsHeader, 32), 0)),
		Message:   f.text(messageHeader),
		Timestamp: fromMillis(f.decimal(timestampHeader, 64)),
	}}
}

func readConnect(f fields) Letter {
	return Letter{Format: Connect, Origin: Origin{
		Partition: int32(f.decimal(connectPrefix+"partition", 32)),
		Offset:    f.decimal(connectPrefix+"offset", 64),
		Message:   cmp.Or(f.text(connectPrefix+"exception.message"), f.text(connectPrefix+"exception.class.name")),
	}}
}

func readStreams(f fields) Letter {
	return Letter{Format: Streams, Origin: Origin{
		Partition: int32(f.decimal(streamsPrefix+"partition", 32)),
		Offset:    f.decimal(streamsPrefix+"offset", 64),
		Message:   cmp.Or(f.text(streamsPrefix+"message"), f.text(streamsPrefix+"exception")),
	}}
}

// springReader reads Spring's dialects, which differ in a prefix.
func springReader(prefix string) func(fields) Letter {
	return func(f fields) Letter {
		return Letter{Format: Spring, Origin: Origin{
			Partition: int32(f.bigEndian(prefix+"original-partition", 4)),
			Offset:    f.bigEndian(prefix+"original-offset", 8),
			Group:     f.text(springGroup),
			Attempts:  springAttemptsMade(f),
			Message: cmp.Or(f.text(prefix+"exception-message"), f.text(prefix+"key-exception-message"),
				f.text(prefix+"exception-cause-fqcn"), f.text(prefix+"exception-fqcn"), f.text(prefix+"key-exception-fqcn")),
			Timestamp: fromMillis(f.bigEndian(prefix+"original-timestamp", 8)),
		}}
	}
}

// springAttemptsMade goes by the number of the next attempt, which early versions write in one byte.
func springAttemptsMade(f fields) int {
	next := f.bigEndian(springAttempts, 4)
	if value := f[springAttempts]; len(value) == 1 {
		next = int64(value[0])
	}
	return int(max(next-1, 0))
}
