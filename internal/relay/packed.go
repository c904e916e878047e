package relay

import (
	"encoding/binary"
	"math"

	"github.com/headway/headway"
)

// The body of a joined request is its records, packed one after another. That form is a public contract: see docs/relay.md.
const (
	nullLength  = -1
	noTimestamp = math.MinInt64
)

func packedSize(record *headway.Record, orderingKey []byte) int {
	const numbers, length = 28, 4
	size := numbers + 4*length + len(record.Topic) + len(record.Key) + len(orderingKey) + len(record.Value)
	for _, h := range record.Headers {
		size += 2*length + len(h.Key) + len(h.Value)
	}
	return size
}

func appendPacked(b []byte, record *headway.Record, orderingKey []byte) []byte {
	timestamp := int64(noTimestamp)
	if !record.Timestamp.IsZero() {
		timestamp = record.Timestamp.UnixMilli()
	}
	b = appendInt32(b, int(record.Partition))
	b = binary.BigEndian.AppendUint64(b, uint64(record.Offset))
	b = binary.BigEndian.AppendUint64(b, uint64(timestamp))
	b = appendInt32(b, record.Attempt)
	b = appendInt32(b, len(record.Headers))
	b = packName(b, record.Topic)
	b = packBytes(b, record.Key)
	b = packBytes(b, orderingKey)
	b = packBytes(b, record.Value)
	for _, h := range record.Headers {
		b = packBytes(packName(b, h.Key), h.Value)
	}
	return b
}

func packName(b []byte, name string) []byte { return append(appendInt32(b, len(name)), name...) }

func packBytes(b, data []byte) []byte {
	if data == nil {
		return appendInt32(b, nullLength)
	}
	return append(appendInt32(b, len(data)), data...)
}

func appendInt32(b []byte, n int) []byte { return binary.BigEndian.AppendUint32(b, uint32(n)) }
