package deadletter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Format is whose headers a dead letter has.
type Format string

// The formats that Unwrap reads.
const (
	Headway Format = "headway"
	// Kafka is a broker's dead letter, which has a key and a value only if its
	// share group asks for copies.
	Kafka   Format = "kafka"
	Connect Format = "connect"
	Streams Format = "streams"
	Spring  Format = "spring"
)

// A Letter is what a dead letter's headers say.
type Letter struct {
	// In Origin, a Partition or Offset that is absent or damaged is -1, and any
	// other such field is zero.
	Origin
	Format Format
	// Headers are those that the record had before it was dead-lettered.
	Headers []kgo.RecordHeader
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// ValidTopic is whether Kafka allows a topic of this name.
func ValidTopic(name string) bool { return topicName.MatchString(name) && name != "." && name != ".." }

// Unwrap reverses Wrap, and its like in Kafka, Connect, Streams and Spring. Of a
// record that was dead-lettered twice it undoes only the second time. With an
// error, the Letter has all of the headers and no origin.
func Unwrap(headers []kgo.RecordHeader) (Letter, error) {
	unread := Letter{Origin: Origin{Partition: unknown, Offset: unknown}, Headers: headers}
	for start, header := range slices.Backward(headers) {
		for _, d := range dialects {
			if header.Key != d.topic || (d.proof != "" && !has(headers[start:], d.proof)) {
				continue
			}
			added, original := d.split(headers, start)
			if !ValidTopic(added.text(d.topic)) {
				return unread, fmt.Errorf("its %s header is not a topic's name", d.topic)
			}
			letter := d.read(added)
			letter.Topic, letter.Headers = added.text(d.topic), original
			return letter, nil
		}
	}
	return unread, errors.New("it has no header that names its original topic")
}

// fields holds one value of each header.
type fields map[string][]byte

func (f fields) text(key string) string { return string(f[key]) }

func (f fields) decimal(key string, bits int) int64 {
	n, err := strconv.ParseInt(f.text(key), 10, bits)
	if err != nil {
		return unknown
	}
	return max(n, unknown)
}

func (f fields) bigEndian(key string, size int) int64 {
	switch value := f[key]; {
	case len(value) != size, f.decimal(key, 64) != unknown: // Imitations write digits, which as bytes are beyond any real number.
		return unknown
	case size == 4:
		return max(int64(int32(binary.BigEndian.Uint32(value))), unknown)
	default:
		return max(int64(binary.BigEndian.Uint64(value)), unknown)
	}
}

func fromMillis(millis int64) time.Time {
	const year10000 = 253402300800000 // RFC 3339 has four digits for the year.
	if millis < 0 || millis >= year10000 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
