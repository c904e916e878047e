package kafkafeed

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/leaderepoch"
)

// Positions in a batch. The first three are the same in every format.
const (
	lengthAt   = 8
	lengthEnd  = 12
	magicAt    = 16
	checksumAt = 21 // Where the bytes that the checksum covers begin.
)

// A batch's attributes.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errChecksum    = errors.New("its checksum is wrong")
	errBadHeader   = errors.New("its header is malformed")
	errBadRecord   = errors.New("a record is malformed")
	errRecordOrder = errors.New("its offsets are out of order")
	errRecordCount = errors.New("it holds more records than it declares")
)

// A reader yields the records of one partition's part of a fetch, one at a time,
// and decompresses one batch at a time. It can be put aside at any record.
type reader struct {
	// position is the next offset: everything below it has been yielded, or is
	// not a record for the handler. It never passes what could not be read.
	position int64
	// present counts the offsets that it has passed and that hold a record or a marker. Compaction has emptied the rest.
	present int64
	// catchesUp says that it reads for tenants that were left behind.
	catchesUp bool

	decompressor kgo.Decompressor
	history      *leaderepoch.History
	aborts       aborts
	record       consume.Record // Reused for every record.
	headers      []consume.Header
	millis       int64 // What the record's Timestamp was made of.

	later []byte // The whole batches after the current one.

	batch    kmsg.RecordBatch // The current one, without its records.
	records  []byte           // Those not yet read, decompressed.
	unread   int32
	previous int64         // The offset of the last one read.
	legacy   []*kgo.Record // In place of records, for the formats before Kafka 0.11.

	// The sizes of the copies that detach made, or 0 for a slice of the response.
	laterCopy, recordsCopy int

	openedBytes, openedRecords int64
}

func newReader(
	name partitionName, fetched *kmsg.FetchResponseTopicPartition, position int64, isolation int8, d kgo.Decompressor,
	h *leaderepoch.History,
) *reader {
	r := &reader{
		position:     position,
		decompressor: d,
		history:      h,
		record:       consume.Record{Topic: name.topic, Partition: name.index},
		millis:       noTimestamp,
		later:        wholeBatches(fetched.RecordBatches),
	}
	if isolation == readCommitted {
		r.aborts = newAborts(fetched.AbortedTransactions)
	}
	return r
}

// wholeBatches cuts off a last batch that the broker truncated at the byte
// limit. A first batch that is not whole is left for open to refuse.
func wholeBatches(wire []byte) []byte {
	for at := 0; at < len(wire); {
		size, whole := batchSize(wire[at:])
		switch {
		case whole:
			at += size
		case at > 0:
			return wire[:at]
		default:
			return wire
		}
	}
	return wire
}

func batchSize(wire []byte) (size int, whole bool) {
	if len(wire) <= magicAt {
		return 0, false
	}
	length := int64(binary.BigEndian.Uint32(wire[lengthAt:])) + lengthEnd
	return int(length), length > magicAt && length <= int64(len(wire))
}

func (r *reader) done() bool { return r.unread == 0 && len(r.legacy) == 0 && len(r.later) == 0 }

// next returns the next record, which is valid until the following call, or nil
// at the end or on an error. After an error the reader must not be used.
func (r *reader) next() (*consume.Record, error) {
	for !r.done() {
		switch {
		case r.unread > 0:
			if err := r.readRecord(); err != nil {
				return nil, err
			}
			wanted := r.record.Offset >= r.position
			r.position = max(r.position, r.record.Offset+1)
			if r.unread == 0 {
				r.closeBatch()
			}
			if wanted {
				r.present++
				return &r.record, nil
			}
		case len(r.legacy) > 0:
			old := r.legacy[0]
			r.legacy = r.legacy[1:]
			r.record.Offset = old.Offset
			r.record.Key = old.Key
			r.record.Value = old.Value
			r.record.Headers = nil
			r.millis, r.record.Timestamp = math.MinInt64, old.Timestamp
			r.position = old.Offset + 1
			r.present++
			return &r.record, nil
		default:
			if err := r.open(); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

// open moves on to the next batch.
func (r *reader) open() error {
	size, whole := batchSize(r.later)
	if !whole {
		return errBadHeader
	}
	wire := r.later[:size]
	r.later, r.recordsCopy = r.later[size:], 0
	switch magic := wire[magicAt]; magic {
	case 0, 1:
		return r.openLegacy(wire)
	case 2:
		return r.openBatch(wire)
	default:
		return fmt.Errorf("its format, %d, is unknown", magic)
	}
}

func (r *reader) openBatch(wire []byte) error {
	b := &r.batch
	if b.ReadFrom(wire) != nil {
		return errBadHeader
	}
	if crc32.Checksum(wire[checksumAt:], castagnoli) != uint32(b.CRC) {
		return errChecksum
	}
	if b.FirstOffset < 0 || b.LastOffsetDelta < 0 || b.NumRecords < 0 || b.FirstOffset >= math.MaxInt64-int64(b.LastOffsetDelta) {
		return errBadHeader
	}
	stored := b.Records
	b.Records = nil
	aborted := r.aborts.cover(b)
	control := b.Attributes&controlBit != 0
	if r.lastOffset() >= r.position {
		before := r.history.At(max(b.FirstOffset, r.position))
		if before != leaderepoch.None && before != b.PartitionLeaderEpoch {
			return errDiverged // These offsets have been read before, and held other records.
		}
		r.history.Extend(r.lastOffset()+1, b.PartitionLeaderEpoch)
		if aborted || control {
			r.present += r.lastOffset() + 1 - max(b.FirstOffset, r.position)
		}
	}
	// A marker matters only if it may end an aborted transaction.
	if b.NumRecords == 0 || aborted != control || !control && r.lastOffset() < r.position {
		r.closeBatch()
		return nil
	}

	records, err := r.decompress(stored)
	if err != nil {
		return err
	}
	r.records = records
	r.unread = b.NumRecords
	r.previous = b.FirstOffset - 1
	if !control {
		r.openedBytes += int64(len(wire))
		r.openedRecords += int64(b.NumRecords)
		return nil
	}
	if err := r.readRecord(); err != nil {
		return err
	}
	r.aborts.mark(b.ProducerID, r.record.Key)
	r.closeBatch()
	return nil
}

func (r *reader) decompress(stored []byte) ([]byte, error) {
	codec := kgo.CompressionCodecType(r.batch.Attributes & codecBits)
	if codec == kgo.CodecNone {
		return stored, nil
	}
	return r.decompressor.Decompress(stored, codec)
}

func (r *reader) lastOffset() int64 { return r.batch.FirstOffset + int64(r.batch.LastOffsetDelta) }

// closeBatch passes the batch's last offset, whose record compaction may have removed.
func (r *reader) closeBatch() {
	r.position = max(r.position, r.lastOffset()+1)
	r.records = nil
	r.unread = 0
	r.recordsCopy = 0
}

// readRecord decodes into r.record. Unlike kmsg.Record it allocates nothing.
func (r *reader) readRecord() error {
	length, used := kbin.Varint(r.records)
	if used <= 0 || length < 0 || int(length) > len(r.records)-used {
		return errBadRecord
	}
	in := fields{record: r.records[used : used+int(length)]}
	r.records = r.records[used+int(length):]
	r.unread--

	in.span(1) // Attributes, of which there are none.
	millis := r.batch.FirstTimestamp + in.varlong()
	if r.batch.Attributes&appendTimeBit != 0 {
		millis = r.batch.MaxTimestamp
	}
	if millis != r.millis {
		r.millis, r.record.Timestamp = millis, timestamp(millis)
	}
	r.record.Offset = r.batch.FirstOffset + int64(in.varint())
	r.record.Key = in.bytes()
	r.record.Value = in.bytes()
	r.readHeaders(&in)

	switch {
	case in.bad:
		return errBadRecord
	case r.record.Offset <= r.previous || r.record.Offset > r.lastOffset():
		return errRecordOrder
	case r.unread == 0 && len(r.records) > 0:
		return errRecordCount
	case r.unread > 0 && r.record.Offset == r.lastOffset():
		return errRecordOrder // Said now, since yielding this record would pass the batch.
	}
	r.previous = r.record.Offset
	return nil
}

func (r *reader) readHeaders(in *fields) {
	r.record.Headers = nil
	for i := range int(in.varint()) {
		key, value := in.bytes(), in.bytes()
		if in.bad {
			return
		}
		if i == len(r.headers) {
			r.headers = append(r.headers, consume.Header{})
		}
		// Records mostly have the keys of the one before, which saves making strings.
		if r.headers[i].Key != string(key) {
			r.headers[i].Key = string(key)
		}
		r.headers[i].Value = value
		r.record.Headers = r.headers[:i+1]
	}
}

const noTimestamp = -1

// timestamp is the zero time for noTimestamp.
func timestamp(millis int64) time.Time {
	if millis == noTimestamp {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func (r *reader) openLegacy(wire []byte) error {
	fetched := kmsg.FetchResponseTopicPartition{RecordBatches: wire}
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: r.position}, &fetched, r.decompressor, nil)
	if decoded.Err != nil {
		return decoded.Err
	}
	// A message bears the offset of the last one that it wraps.
	last := int64(binary.BigEndian.Uint64(wire))
	if n := len(decoded.Records); last == math.MaxInt64 || last >= r.position && (n == 0 || decoded.Records[n-1].Offset != last) {
		return errBadRecord
	}
	for _, old := range decoded.Records {
		if old.Timestamp.UnixMilli() == -1 {
			old.Timestamp = time.Time{}
		}
	}
	r.legacy, r.batch = decoded.Records, kmsg.RecordBatch{ProducerID: -1}
	r.history.Extend(last+1, leaderepoch.None)
	r.openedBytes += int64(len(wire))
	r.openedRecords += int64(len(decoded.Records))
	return nil
}

// fillsBatchAbove reports whether the record that was just yielded is the only one of its
// batch, and larger than a size.
func (r *reader) fillsBatchAbove(size int) bool {
	return r.batch.NumRecords == 1 && len(r.record.Key)+len(r.record.Value) > size
}

// wireBytesPerRecord is meaningful once a record has been yielded.
func (r *reader) wireBytesPerRecord() float64 {
	return float64(r.openedBytes) / float64(r.openedRecords)
}

// size is the memory that the reader keeps alive once it is detached, and 0 for nil.
func (r *reader) size() int64 {
	if r == nil {
		return 0
	}
	return int64(cmp.Or(r.laterCopy, len(r.later)) + cmp.Or(r.recordsCopy, len(r.records)))
}

// detach copies what is left, so that the response can be freed.
func (r *reader) detach() {
	if len(r.legacy) > 0 {
		// Decoded records cannot be charged for, so they are fetched again.
		r.legacy = nil
		r.later = nil
		r.laterCopy = 0
	}
	if r.laterCopy == 0 {
		r.later, r.laterCopy = bytes.Clone(r.later), len(r.later)
	}
	if r.recordsCopy == 0 {
		r.records, r.recordsCopy = bytes.Clone(r.records), len(r.records)
	}
	r.record.Key = nil
	r.record.Value = nil
	r.record.Headers = nil
	r.headers = nil
}

// dropLaterBatches reports whether that left the reader any smaller.
func (r *reader) dropLaterBatches() bool {
	before := r.size()
	r.later, r.laterCopy = nil, 0
	return r.size() < before
}

// aborts follows which producers are inside a transaction that was aborted.
type aborts struct {
	ahead []kmsg.FetchResponseTopicPartitionAbortedTransaction // By first offset.
	open  map[int64]bool                                       // By producer ID.
}

func newAborts(listed []kmsg.FetchResponseTopicPartitionAbortedTransaction) aborts {
	if len(listed) == 0 {
		return aborts{}
	}
	ahead := slices.Clone(listed)
	slices.SortFunc(ahead, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return aborts{ahead: ahead, open: map[int64]bool{}}
}

// cover reports whether a batch belongs to an aborted transaction. It must see
// every batch, in order.
func (a *aborts) cover(b *kmsg.RecordBatch) bool {
	for len(a.ahead) > 0 && a.ahead[0].FirstOffset <= b.FirstOffset+int64(b.LastOffsetDelta) {
		a.open[a.ahead[0].ProducerID] = true
		a.ahead = a.ahead[1:]
	}
	return b.Attributes&transactionalBit != 0 && a.open[b.ProducerID]
}

// mark takes the key of a producer's marker: a version, then 0 for an abort.
func (a *aborts) mark(producer int64, key []byte) {
	if len(key) >= 4 && binary.BigEndian.Uint16(key[2:]) == 0 {
		delete(a.open, producer)
	}
}
