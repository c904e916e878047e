package kafkaconn

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Positions in a batch. All but the last are the same in every format.
const (
	lengthAt     = 8
	lengthEnd    = 12
	magicAt      = 16
	checkedBytes = 21
)

// Bits of a batch's attributes.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
	// With this one, compaction has replaced the first timestamp by the time at which tombstones go.
	deleteHorizonBit = 0x40
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	// ErrDamaged is in the error for a batch that no consumer could decode either.
	ErrDamaged = errors.New("the batch there is damaged")

	errMalformed = fmt.Errorf("%w: it is malformed", ErrDamaged)
	errChecksum  = fmt.Errorf("%w: its checksum is wrong", ErrDamaged)
)

// A batch is what can be known without decompressing.
type batch struct {
	// In the formats before Kafka 0.11, the header has only the last offset, as its first.
	kmsg.RecordBatch
	// legacy is the whole message, in those formats.
	legacy  []byte
	aborted bool
}

func (b *batch) last() int64 { return b.FirstOffset + int64(b.LastOffsetDelta) }

func (b *batch) codec() kgo.CompressionCodecType {
	return kgo.CompressionCodecType(b.Attributes & codecBits)
}

// hasRecords is false for a marker, and for a batch that compaction has emptied.
func (b *batch) hasRecords() bool {
	return b.legacy != nil || b.NumRecords > 0 && b.Attributes&controlBit == 0
}

// batches walks through one answer.
type batches struct {
	wire []byte
	// ahead are the aborted transactions that have not begun yet, by first offset.
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction
	// aborting are the producers that are inside one.
	aborting map[int64]bool
}

func newBatches(r *Read) batches {
	// Not every broker lists them in order.
	ahead := slices.SortedFunc(slices.Values(r.answer.AbortedTransactions),
		func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
			return cmp.Compare(a.FirstOffset, b.FirstOffset)
		})
	return batches{wire: r.answer.RecordBatches, ahead: ahead, aborting: map[int64]bool{}}
}

// cutBatch splits off the first batch, or returns nil if it is not all there.
func cutBatch(wire []byte) (first, rest []byte) {
	if len(wire) <= magicAt {
		return nil, nil
	}
	size := lengthEnd + int64(binary.BigEndian.Uint32(wire[lengthAt:]))
	if size > int64(len(wire)) {
		return nil, nil
	}
	return wire[:size], wire[size:]
}

// more reports whether a whole batch is left. A broker cuts the last at the byte limit.
func (w *batches) more() bool {
	first, _ := cutBatch(w.wire)
	return first != nil
}

// next may be called only if there is more.
func (w *batches) next() (*batch, error) {
	wire, rest := cutBatch(w.wire)
	w.wire = rest
	if len(wire) <= magicAt {
		return nil, errMalformed
	}
	b := new(batch)
	switch magic := wire[magicAt]; {
	case magic < 2:
		b.FirstOffset, b.legacy = int64(binary.BigEndian.Uint64(wire)), wire
	case magic > 2:
		return nil, fmt.Errorf("%w: its format, %d, is unknown", ErrDamaged, magic)
	case b.ReadFrom(wire) != nil:
		return nil, errMalformed
	case crc32.Checksum(wire[checkedBytes:], castagnoli) != uint32(b.CRC):
		return nil, errChecksum
	}
	overflows := b.FirstOffset >= math.MaxInt64-int64(b.LastOffsetDelta)
	if b.FirstOffset < 0 || b.LastOffsetDelta < 0 || b.NumRecords < 0 || overflows {
		return nil, errMalformed
	}
	return b, w.followTransactions(b)
}

func (w *batches) followTransactions(b *batch) error {
	for len(w.ahead) > 0 && w.ahead[0].FirstOffset <= b.last() {
		w.aborting[w.ahead[0].ProducerID] = true
		w.ahead = w.ahead[1:]
	}
	b.aborted = b.Attributes&transactionalBit != 0 && w.aborting[b.ProducerID]
	if !b.aborted || b.Attributes&controlBit == 0 || b.NumRecords == 0 {
		return nil
	}
	// A marker is never compressed. Its key is a version, and then 0 for an abort.
	var marker kmsg.Record
	if marker.ReadFrom(b.Records) != nil || len(marker.Key) < 4 {
		return errMalformed
	}
	if binary.BigEndian.Uint16(marker.Key[2:]) == 0 {
		delete(w.aborting, b.ProducerID)
	}
	return nil
}
