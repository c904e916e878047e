package deadletter

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

func headers(pairs ...string) (all []kgo.RecordHeader) {
	for pair := range slices.Chunk(pairs, 2) {
		all = append(all, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
	}
	return all
}

var (
	origin = Origin{Topic: "orders", Partition: 2, Offset: 125001, Group: "billing", Attempts: 6,
		Message: "no such customer", Timestamp: time.Date(2027, 1, 5, 10, 0, 0, 0, time.UTC)}

	// stored is in people's topics, so it must always be read as it is now.
	stored = headers(
		"trace", "abc",
		"__dlq.errors.topic", "orders",
		"__dlq.errors.partition", "2",
		"__dlq.errors.offset", "125001",
		"__dlq.errors.group", "billing",
		"__dlq.errors.delivery.count", "6",
		"__dlq.errors.message", "no such customer",
		"headway.dlq.timestamp", "1799143200000",
	)
	spring = headers(
		"kafka_dlt-original-topic", "orders",
		"kafka_dlt-original-partition", "\x00\x00\x01\x02",
		"kafka_dlt-original-offset", "\x00\x00\x00\x01\x00\x00\x00\x03",
		"kafka_dlt-original-timestamp", "\x00\x00\x00\x00\x00\x00\x03\xe8",
		"kafka_dlt-original-timestamp-type", "CreateTime",
		"kafka_dlt-original-consumer-group", "billing",
		"kafka_dlt-exception-fqcn", "ListenerExecutionFailedException",
		"kafka_dlt-exception-message", "Listener failed",
	)
	retryable = headers(
		"kafka_original-topic", "orders",
		"kafka_original-partition", "\x00\x00\x01\x02",
		"kafka_original-offset", "\x00\x00\x00\x01\x00\x00\x00\x03",
		"kafka_original-timestamp", "\x00\x00\x00\x00\x00\x00\x03\xe8",
		"kafka_original-timestamp-type", "CreateTime",
		"kafka_dlt-original-consumer-group", "billing",
		"retry_topic-original-timestamp", "\x03\xe8",
		"retry_topic-attempts", "\x00\x00\x00\x03",
		"kafka_exception-fqcn", "ListenerExecutionFailedException",
		"kafka_exception-message", "Listener failed",
		"retry_topic-attempts", "\x00\x00\x00\x04",
		"retry_topic-backoff-timestamp", "\x07\xd0",
	)
	cloudStream = headers(
		"x-original-topic", "orders",
		"x-original-partition", "\x00\x00\x01\x02",
		"x-original-offset", "\x00\x00\x00\x00\x00\x00\x00\x09",
		"x-original-timestamp-type", "CreateTime",
		"x-exception-message", "boom",
		"x-exception-stacktrace", "at Orders.handle",
	)
	streams = headers(
		"__streams.errors.exception", "SerializationException",
		"__streams.errors.message", "bad JSON",
		"__streams.errors.stacktrace", "at Clicks.read",
		"__streams.errors.topic", "clicks",
		"__streams.errors.partition", "1",
		"__streams.errors.offset", "7",
	)
	connect = headers(
		"__connect.errors.topic", "clicks",
		"__connect.errors.partition", "1",
		"__connect.errors.offset", "7",
		"__connect.errors.stage", "VALUE_CONVERTER",
		"__connect.errors.exception.message", "Unknown magic byte!",
	)
)

func TestTheStoredFormat(t *testing.T) {
	own := append(make([]kgo.RecordHeader, 0, 20), stored[0])
	got := Wrap("orders.dlq", nil, []byte{}, own, origin)
	if want := (&kgo.Record{Topic: "orders.dlq", Value: []byte{}, Headers: stored}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if own[:2][1].Key != "" {
		t.Error("Wrap wrote into the caller's headers")
	}
}

func TestALetterThatIsSentBackKeepsItsFirstFailureAndItsLast(t *testing.T) {
	sent, last := stored, origin
	for range 50 {
		last.Offset++
		sent = Wrap("orders.dlq", nil, nil, sent, last).Headers
	}
	if got, err := Unwrap(sent); err != nil || !reflect.DeepEqual(got, Letter{last, Headway, stored}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestUnwrap(t *testing.T) {
	fromSpring := Origin{
		Topic: "orders", Partition: 258, Offset: 1<<32 + 3, Group: "billing", Message: "Listener failed", Timestamp: time.Unix(1, 0).UTC(),
	}
	fromConnect := Origin{Topic: "clicks", Partition: 1, Offset: 7, Message: "Unknown magic byte!"}
	retried := fromSpring
	retried.Attempts = 3
	fromBroker := origin
	fromBroker.Timestamp = time.Time{}
	bare := Origin{Topic: "retry", Partition: -1, Offset: -1}

	for name, c := range map[string]struct {
		headers []kgo.RecordHeader
		want    Letter
	}{
		"ours":       {stored, Letter{origin, Headway, stored[:1]}},
		"a broker's": {stored[1:7], Letter{fromBroker, Kafka, nil}},
		"Connect's":  {slices.Concat(stored[:1], connect), Letter{fromConnect, Connect, stored[:1]}},
		"Spring's": {
			slices.Concat(headers("kafka_dlt-key-exception-fqcn", "E"), spring, stored[:1]), Letter{fromSpring, Spring, stored[:1]},
		},
		"ours twice":           {slices.Concat(stored, stored[1:]), Letter{origin, Headway, stored}},
		"ours, then Connect's": {slices.Concat(stored, connect), Letter{fromConnect, Connect, stored}},
		"Spring's twice":       {slices.Concat(spring, spring), Letter{fromSpring, Spring, spring}},
		"Spring's twice, the error first": {
			slices.Concat(spring, headers("kafka_dlt-original-topic", "retry")),
			Letter{Origin{Topic: "retry", Partition: -1, Offset: -1, Message: "Listener failed"}, Spring, spring[:6]},
		},
		"@RetryableTopic's": {slices.Concat(stored[:1], retryable), Letter{retried, Spring, stored[:1]}},
		"@RetryableTopic's, with the origin of each hop": {
			slices.Concat(retryable, headers("kafka_original-topic", "orders-retry-1", "kafka_original-partition", "\x00\x00\x00\x00",
				"kafka_dlt-original-consumer-group", "billing-retry-1", "retry_topic-attempts", "\x04")),
			Letter{retried, Spring, nil},
		},
		"@RetryableTopic's, then ours": {slices.Concat(retryable, stored[1:]), Letter{origin, Headway, retryable}},
		"Cloud Stream's": {
			slices.Concat(cloudStream, headers("x-original-sender", "shop")),
			Letter{Origin{Topic: "orders", Partition: 258, Offset: 9, Message: "boom"}, Spring, headers("x-original-sender", "shop")},
		},
		"Streams'": {streams, Letter{Origin{Topic: "clicks", Partition: 1, Offset: 7, Message: "bad JSON"}, Streams, nil}},
		"digits for bytes": {
			headers("kafka_original-topic", "retry", "kafka_original-offset", "12345678"), Letter{bare, Spring, nil},
		},
		"damaged binary": {
			headers("kafka_dlt-original-topic", "retry", "kafka_dlt-original-partition", "2"), Letter{bare, Spring, nil},
		},
		"damaged text": {
			headers(topicHeader, "retry", partitionHeader, "4294967296", offsetHeader, "-7"), Letter{bare, Kafka, nil},
		},
	} {
		if got, err := Unwrap(c.headers); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, c.want)
		}
	}

	for _, unreadable := range [][]kgo.RecordHeader{nil, stored[2:], cloudStream[:1], slices.Concat(stored, headers(topicHeader, "a b"))} {
		if got, err := Unwrap(unreadable); err == nil || got.Topic != "" || !reflect.DeepEqual(got.Headers, unreadable) {
			t.Errorf("%q gave %+v, %v", unreadable, got, err)
		}
	}
}

func TestALongMessageIsCutBetweenCharacters(t *testing.T) {
	got := bounded("\xff" + strings.Repeat("é", 5000) + "x")
	if len(got) > maxMessageBytes || !utf8.ValidString(got) || !strings.HasSuffix(got, "é...") {
		t.Errorf("%d bytes: %q", len(got), got)
	}
}

func FuzzUnwrap(f *testing.F) {
	seeds := [][]kgo.RecordHeader{stored, spring, retryable, cloudStream, streams, connect, slices.Concat(spring, stored, connect)}
	for _, seed := range seeds {
		var lines []string
		for _, header := range seed {
			lines = append(lines, header.Key+"="+string(header.Value))
		}
		f.Add(strings.Join(lines, "\n"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var given []kgo.RecordHeader
		for line := range strings.SplitSeq(text, "\n") {
			key, value, hasValue := strings.Cut(line, "=")
			given = append(given, kgo.RecordHeader{Key: key})
			if hasValue {
				given[len(given)-1].Value = []byte(value)
			}
		}
		letter, err := Unwrap(given)
		if ValidTopic(letter.Topic) != (err == nil) || letter.Partition < -1 || letter.Offset < -1 || letter.Timestamp.Year() > 9999 {
			t.Errorf("got %+v, %v", letter, err)
		}
		var kept []kgo.RecordHeader // All but the repeats of our own.
		for _, header := range given {
			same := func(h kgo.RecordHeader) bool { return h.Key == header.Key }
			if !slices.ContainsFunc(stored[1:], same) || !slices.ContainsFunc(kept, same) {
				kept = append(kept, header)
			}
		}
		letter, err = Unwrap(Wrap("dlq", nil, nil, given, origin).Headers)
		if err != nil || !reflect.DeepEqual(letter, Letter{origin, Headway, kept}) {
			t.Errorf("wrapped and unwrapped: %+v, %v", letter, err)
		}
	})
}
