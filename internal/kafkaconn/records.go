package kafkaconn

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxHeadBytes covers a record's length, attributes, timestamp and offset.
	maxHeadBytes = 2*binary.MaxVarintLen32 + 1 + binary.MaxVarintLen64
	bufferBytes  = 32 << 10

	// A compressed message of the formats before Kafka 0.11 is decoded whole.
	maxLegacyBytes   = 16 << 20
	maxLegacyRecords = 100_000
)

// A head is the start of a record, which tells whether the rest is worth its memory.
type head struct {
	offset int64
	// millis is negative if the record has no timestamp.
	millis int64
	// size is that of the key, value and headers.
	size int
}

// A decoder reads the records of one batch at a time.
type decoder struct {
	codecs codecs
	stream *bufio.Reader

	batch *batch
	// left counts the records whose heads have not been read.
	left int
	head head
	// unread is how much of the current record is still in the stream.
	unread int
	// legacy are all of an old message's records, in place of the stream.
	legacy []*kgo.Record
}

func newDecoder(maxWindow int) *decoder {
	return &decoder{codecs: codecs{maxWindow: maxWindow}, stream: bufio.NewReaderSize(nil, bufferBytes)}
}

// release lets go of the last batch, and so of the response that it came in.
func (d *decoder) release() {
	d.batch, d.legacy = nil, nil
	d.stream.Reset(nil)
	d.codecs.source.Reset(nil)
}

// open begins a batch that has records.
func (d *decoder) open(b *batch) error {
	d.batch, d.legacy = b, nil
	d.left, d.unread = int(b.NumRecords), 0
	d.head = head{offset: b.FirstOffset - 1}
	if b.legacy != nil {
		return d.openLegacy()
	}
	stream, err := d.codecs.open(b.codec(), b.Records)
	d.stream.Reset(stream)
	return damaged(err)
}

// next passes over what is left of the current record, and reads the head of the next.
func (d *decoder) next() (head, error) {
	d.left--
	if d.legacy != nil {
		r := d.legacyRecord()
		return head{offset: r.Offset, millis: r.Timestamp.UnixMilli(), size: len(r.Key) + len(r.Value)}, nil
	}
	if _, err := d.stream.Discard(d.unread); err != nil {
		return head{}, damaged(err)
	}
	start, err := d.stream.Peek(maxHeadBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return head{}, damaged(err)
	}

	in := kbin.Reader{Src: start}
	length := int(in.Varint())
	afterLength := len(in.Src)
	in.Int8() // Attributes, of which there are none.
	h := head{millis: d.batch.FirstTimestamp + in.Varlong()}
	h.offset = d.batch.FirstOffset + int64(in.Varint())
	h.size = length - (afterLength - len(in.Src))
	if d.batch.Attributes&appendTimeBit != 0 {
		h.millis = d.batch.MaxTimestamp
	}
	if !in.Ok() || h.size < 0 || h.offset <= d.head.offset || h.offset > d.batch.last() {
		return head{}, errMalformed
	}
	d.head, d.unread = h, h.size
	_, err = d.stream.Discard(len(start) - len(in.Src))
	return h, err
}

// record reads the rest of the current record into memory of its own.
func (d *decoder) record() (*kgo.Record, error) {
	if d.legacy != nil {
		return d.legacyRecord(), nil
	}
	body := make([]byte, d.unread)
	d.unread = 0
	if _, err := io.ReadFull(d.stream, body); err != nil {
		return nil, damaged(err)
	}
	in := kbin.Reader{Src: body}
	r := &kgo.Record{Offset: d.head.offset, Timestamp: time.UnixMilli(d.head.millis), LeaderEpoch: d.batch.PartitionLeaderEpoch}
	r.Key = in.VarintBytes()
	r.Value = in.VarintBytes()
	headers := int(in.VarintArrayLen())
	if headers > maxHeaders {
		return nil, tooManyHeaders(r.Offset, headers)
	}
	if headers > 0 {
		r.Headers = make([]kgo.RecordHeader, headers)
	}
	for i := range r.Headers {
		r.Headers[i] = kgo.RecordHeader{Key: in.VarintString(), Value: in.VarintBytes()}
	}
	if !in.Ok() {
		return nil, errMalformed
	}
	return r, nil
}

// finish checks, after the last record, that the batch holds no more than it declares.
func (d *decoder) finish() error {
	if d.legacy != nil {
		return nil
	}
	if _, err := d.stream.Discard(d.unread); err != nil {
		return damaged(err)
	}
	d.unread = 0
	switch _, err := d.stream.Peek(1); {
	case err == nil:
		return errMalformed
	case errors.Is(err, io.EOF):
		return nil
	default:
		return damaged(err)
	}
}

func damaged(err error) error {
	if err == nil || errors.Is(err, ErrDamaged) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

func (d *decoder) legacyRecord() *kgo.Record { return d.legacy[len(d.legacy)-1-d.left] }

func (d *decoder) openLegacy() error {
	answer := kmsg.FetchResponseTopicPartition{RecordBatches: d.batch.legacy}
	decoded, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &answer, legacyDecompressor{&d.codecs}, nil)
	if decoded.Err != nil {
		return damaged(decoded.Err)
	}
	if n := len(decoded.Records); n == 0 || decoded.Records[n-1].Offset != d.batch.last() {
		return errMalformed
	}
	d.legacy, d.left = decoded.Records, len(decoded.Records)
	return nil
}

type legacyDecompressor struct{ codecs *codecs }

func (l legacyDecompressor) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	stream, err := l.codecs.open(codec, compressed)
	if err != nil {
		return nil, err
	}
	messages, err := io.ReadAll(io.LimitReader(stream, maxLegacyBytes+1))
	if err != nil {
		return nil, err
	}
	count := 0
	for rest := messages; len(rest) > 0; count++ {
		_, rest = cutBatch(rest)
	}
	if len(messages) > maxLegacyBytes || count > maxLegacyRecords {
		return nil, errPastCap
	}
	return messages, nil
}
