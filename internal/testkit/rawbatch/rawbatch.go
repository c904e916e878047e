// Package rawbatch builds record batches that a producer would not, such as one
// that decompresses to gigabytes, without ever holding them uncompressed.
package rawbatch

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"iter"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Codec is a way in which some client compresses.
type Codec struct {
	Name   string
	kind   kgo.CompressionCodecType
	writer func(io.Writer) io.WriteCloser
}

// The codecs. Snappy is Java's, in blocks; other clients write it bare.
var (
	None       = Codec{"none", kgo.CodecNone, func(w io.Writer) io.WriteCloser { return plain{w} }}
	Gzip       = Codec{"gzip", kgo.CodecGzip, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }}
	LZ4        = Codec{"lz4", kgo.CodecLz4, func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) }}
	Snappy     = Codec{"snappy", kgo.CodecSnappy, func(w io.Writer) io.WriteCloser { return &snappy{out: w, framed: true} }}
	BareSnappy = Codec{"bare snappy", kgo.CodecSnappy, func(w io.Writer) io.WriteCloser { return &snappy{out: w} }}
	Zstd       = ZstdWindow(2 << 20)

	Codecs = []Codec{None, Gzip, LZ4, Snappy, BareSnappy, Zstd}
)

// ZstdWindow is zstd with a window of that many bytes, which is a power of two.
func ZstdWindow(size int) Codec {
	return Codec{"zstd", kgo.CodecZstd, func(w io.Writer) io.WriteCloser {
		encoder, err := zstd.NewWriter(w, zstd.WithWindowSize(size), zstd.WithEncoderLevel(zstd.SpeedFastest))
		if err != nil {
			panic(err)
		}
		return encoder
	}}
}

// Compress is for the formats before Kafka 0.11, which wrap messages in a message.
func (c Codec) Compress(data []byte) (compressed []byte, attributes int8) {
	var out bytes.Buffer
	w := c.writer(&out)
	_, _ = w.Write(data) // Writing to memory does not fail.
	_ = w.Close()
	return out.Bytes(), int8(c.kind)
}

// A Record is one of a batch. Its offset and time are relative to the batch's.
type Record struct {
	Offset, Millis int64
	Key, Value     []byte
	// Zeros is how many zero bytes follow Value.
	Zeros   int
	Headers []kgo.RecordHeader
}

// Repeat yields n copies of a record, with offsets that count up.
func Repeat(n int, r Record) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for i := range n {
			r.Offset = int64(i)
			if !yield(r) {
				return
			}
		}
	}
}

// Encode fills in the header from the records, and returns the batch as it is on the wire.
func Encode(header kmsg.RecordBatch, codec Codec, records iter.Seq[Record]) []byte {
	var compressed bytes.Buffer
	compressor := codec.writer(&compressed)
	w := bufio.NewWriterSize(compressor, 1<<20)
	for r := range records {
		r.writeTo(w)
		header.NumRecords++
		header.LastOffsetDelta = max(header.LastOffsetDelta, int32(r.Offset))
		header.MaxTimestamp = max(header.MaxTimestamp, header.FirstTimestamp+r.Millis)
	}
	_ = w.Flush() // Writing to memory does not fail.
	_ = compressor.Close()

	if header.ProducerID == 0 {
		header.ProducerID, header.ProducerEpoch, header.FirstSequence = -1, -1, -1
	}
	header.Magic, header.Records = 2, compressed.Bytes()
	header.Attributes |= int16(codec.kind)
	return Seal(header.AppendTo(nil))
}

// Seal sets a batch's length and checksum.
func Seal(wire []byte) []byte {
	binary.BigEndian.PutUint32(wire[8:], uint32(len(wire)-12))
	binary.BigEndian.PutUint32(wire[17:], crc32.Checksum(wire[21:], crc32.MakeTable(crc32.Castagnoli)))
	return wire
}

var zeros [1 << 16]byte

func (r Record) writeTo(w *bufio.Writer) {
	start := kbin.AppendVarlong([]byte{0}, r.Millis)
	start = kbin.AppendVarint(start, int32(r.Offset))
	start = kbin.AppendVarintBytes(start, r.Key)
	if r.Zeros == 0 {
		start = kbin.AppendVarintBytes(start, r.Value)
	} else {
		start = append(kbin.AppendVarint(start, int32(len(r.Value)+r.Zeros)), r.Value...)
	}
	end := kbin.AppendVarint(nil, int32(len(r.Headers)))
	for _, h := range r.Headers {
		end = kbin.AppendVarintBytes(kbin.AppendVarintString(end, h.Key), h.Value)
	}

	_, _ = w.Write(kbin.AppendVarint(w.AvailableBuffer(), int32(len(start)+r.Zeros+len(end))))
	_, _ = w.Write(start)
	for left := r.Zeros; left > 0; left -= len(zeros) {
		_, _ = w.Write(zeros[:min(left, len(zeros))])
	}
	_, _ = w.Write(end)
}

// Produce appends a batch to a partition.
func Produce(t testing.TB, leader kmsg.Requestor, topic string, partition int32, batch []byte) {
	t.Helper()
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, 120_000
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
	}}
	described := kmsg.NewPtrMetadataRequest()
	described.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	metadata, err := described.RequestWith(t.Context(), leader)
	if err != nil {
		t.Fatalf("describe %s: %v", topic, err)
	}
	request.Topics[0].TopicID = metadata.Topics[0].TopicID
	response, err := request.RequestWith(t.Context(), leader)
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		t.Fatalf("produce a batch of %d bytes: %v", len(batch), err)
	}
}

type plain struct{ io.Writer }

func (plain) Close() error { return nil }

type snappy struct {
	out     io.Writer
	framed  bool
	started bool
	pending []byte
}

func (s *snappy) Write(p []byte) (int, error) {
	if !s.framed {
		s.pending = append(s.pending, p...)
		return len(p), nil
	}
	var framed []byte
	if !s.started {
		framed, s.started = []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"), true
	}
	const blockBytes = 32 << 10
	for at := 0; at < len(p); at += blockBytes {
		s.pending = s2.EncodeSnappy(s.pending[:cap(s.pending)], p[at:min(at+blockBytes, len(p))])
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(s.pending))), s.pending...)
	}
	_, err := s.out.Write(framed)
	return len(p), err
}

func (s *snappy) Close() error {
	if s.framed {
		return nil
	}
	_, err := s.out.Write(s2.EncodeSnappy(nil, s.pending))
	return err
}
