package deadletter

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/maybe"
)

// A replayed record ends with these headers, its mark. They are a stored format.
const (
	markPrefix = "headway.replay."
	// These four say where the record first was.
	markTopic     = markPrefix + "topic"
	markPartition = markPrefix + "partition"
	markOffset    = markPrefix + "offset"
	markTimestamp = markPrefix + "timestamp"
	// markGroup names the only group that is to handle it, if there is one.
	markGroup = markPrefix + "group"
	// Headers get copied: by applications onto what they produce, and by mirrors. A
	// group that passed over such a copy would lose it, so these two tie the mark to
	// one record. The digest comes last, and covers the record's place and content.
	markProducer = markPrefix + "producer"
	markDigest   = markPrefix + "digest"
)

// Header is one of a record's headers, as the runtime holds it.
type Header = struct {
	Key   string
	Value []byte
}

// Delivery is a record as a consumer reads it.
type Delivery struct {
	Topic      string
	Partition  int32
	Key, Value []byte
	Headers    []Header
	// ProducerID is that of the record's batch. Nothing else tells the record that a
	// replay wrote from an exact copy in a partition of the same name.
	ProducerID maybe.Value[int64]
}

// ReplayedForAnother reports whether the record is a replay of another group's
// dead letter. This group has had the original, and must pass over the copy.
func (d Delivery) ReplayedForAnother(group string) bool {
	mark := d.mark()
	return mark[markGroup] != nil && mark.text(markGroup) != group
}

// mark returns the mark's headers, or nil unless they were written for this record.
func (d Delivery) mark() fields {
	last := len(d.Headers) - 1
	if last < 0 || d.Headers[last].Key != markDigest {
		return nil
	}
	if string(d.Headers[last].Value) != d.digest(d.Headers[:last]) {
		return nil
	}
	mark := fields{}
	for _, header := range d.Headers {
		if inMark(header) {
			mark[header.Key] = header.Value
		}
	}
	if id, known := d.ProducerID.Get(); known && id != mark.decimal(markProducer, 64) {
		return nil
	}
	return mark
}

func inMark(h Header) bool { return strings.HasPrefix(h.Key, markPrefix) }

// digest is half of a SHA-256, in hex. Each part follows its length, which is -1
// for a null.
func (d Delivery) digest(headers []Header) string {
	sum := sha256.New()
	add := func(part []byte) {
		length := int64(len(part))
		if part == nil {
			length = -1
		}
		sum.Write(binary.BigEndian.AppendUint64(nil, uint64(length)))
		sum.Write(part)
	}
	add([]byte(d.Topic))
	add(decimal(int64(d.Partition)))
	add(d.Key)
	add(d.Value)
	for _, header := range headers {
		add([]byte(header.Key))
		add(header.Value)
	}
	return hex.EncodeToString(sum.Sum(nil)[:sha256.Size/2])
}

// A Target is where a replay writes a record, and for whom.
type Target struct {
	Topic     string
	Partition int32
	// Group is the only one that is to handle the record. Empty means any.
	Group string
	// ProducerID is that of the client that writes it.
	ProducerID int64
}

// Replay returns the record that a letter was made from, with a mark in place of
// any that it had. It shares key and value with the caller.
func (l Letter) Replay(key, value []byte, to Target) *kgo.Record {
	failed := Delivery{Topic: l.Topic, Partition: l.Partition, Key: key, Value: value}
	for _, header := range l.Headers {
		failed.Headers = append(failed.Headers, Header(header))
	}
	first := l.Origin
	if earlier := failed.mark(); earlier != nil {
		// A replay has failed again. Its own offset would make it look newer than it is.
		first = Origin{
			Topic:     earlier.text(markTopic),
			Partition: int32(earlier.decimal(markPartition, 32)),
			Offset:    earlier.decimal(markOffset, 64),
			Timestamp: fromMillis(earlier.decimal(markTimestamp, 64)),
		}
	}

	headers := append(slices.DeleteFunc(failed.Headers, inMark),
		Header{markTopic, []byte(first.Topic)},
		Header{markPartition, decimal(int64(first.Partition))},
		Header{markOffset, decimal(first.Offset)},
		Header{markTimestamp, decimal(toMillis(first.Timestamp))},
	)
	if to.Group != "" {
		headers = append(headers, Header{markGroup, []byte(to.Group)})
	}
	headers = append(headers, Header{markProducer, decimal(to.ProducerID)})
	digest := Delivery{Topic: to.Topic, Partition: to.Partition, Key: key, Value: value}.digest(headers)
	headers = append(headers, Header{markDigest, []byte(digest)})

	record := &kgo.Record{Topic: to.Topic, Partition: to.Partition, Key: key, Value: value}
	for _, header := range headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(header))
	}
	return record
}

func decimal(n int64) []byte { return strconv.AppendInt(nil, n, 10) }
