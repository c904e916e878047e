package kafkafeed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/leaderepoch"

	"github.com/headway/headway/internal/consume"
)

var (
	orders = partitionName{"orders", 3}
	codecs = []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}
)

// bounded keeps a fuzzed length from taking the machine's memory.
func bounded() kgo.Decompressor { return kafkaconn.NewDecompressor(minBatchLimit) }

func compress(data []byte, codec kgo.CompressionCodec) ([]byte, kgo.CompressionCodecType) {
	compressor, _ := kgo.DefaultCompressor(codec)
	if compressor == nil || len(data) == 0 {
		return data, kgo.CodecNone
	}
	return compressor.Compress(new(bytes.Buffer), data)
}

func encodeBatch(b kmsg.RecordBatch, codec kgo.CompressionCodec, records ...kmsg.Record) []byte {
	for _, r := range records {
		body := r.AppendTo(nil)[1:] // Without its length, which is zero so far.
		b.Records = append(kbin.AppendVarint(b.Records, int32(len(body))), body...)
	}
	stored, used := compress(b.Records, codec)
	b.Magic = 2
	b.Records = stored
	b.Attributes |= int16(used)
	b.NumRecords += int32(len(records))
	return seal(b.AppendTo(nil))
}

// seal sets a batch's length and checksum.
func seal(wire []byte) []byte {
	binary.BigEndian.PutUint32(wire[lengthAt:], uint32(len(wire)-lengthEnd))
	if wire[magicAt] == 2 {
		binary.BigEndian.PutUint32(wire[magicAt+1:], crc32.Checksum(wire[checksumAt:], castagnoli))
	} else {
		binary.BigEndian.PutUint32(wire[lengthEnd:], crc32.ChecksumIEEE(wire[magicAt:]))
	}
	return wire
}

// A logWriter writes a random log that a broker could hold.
type logWriter struct {
	*rand.Rand
	kmsg.FetchResponseTopicPartition
	next int64
	open map[int64]int64 // From a producer to the first offset of its transaction.
}

func (w *logWriter) bytes() []byte {
	if w.IntN(5) == 0 {
		return nil
	}
	return bytes.Repeat([]byte{byte(w.IntN(256))}, w.IntN(40))
}

func (w *logWriter) writeData() {
	b := kmsg.RecordBatch{FirstOffset: w.next, LastOffsetDelta: w.Int32N(8), FirstTimestamp: 1e12, MaxTimestamp: 2e12, ProducerID: -1}
	if w.IntN(4) == 0 {
		b.Attributes |= appendTimeBit
	}
	if w.IntN(2) == 0 {
		b.Attributes, b.ProducerID = b.Attributes|transactionalBit, w.Int64N(2)
		if _, ok := w.open[b.ProducerID]; !ok {
			w.open[b.ProducerID] = w.next
		}
	}
	var records []kmsg.Record
	for delta := range b.LastOffsetDelta + 1 {
		r := kmsg.Record{OffsetDelta: delta, TimestampDelta64: w.Int64N(1000) - 500, Key: w.bytes(), Value: w.bytes()}
		for range w.IntN(3) {
			r.Headers = append(r.Headers, kmsg.Header{Key: fmt.Sprint(w.IntN(2)), Value: w.bytes()})
		}
		if w.IntN(3) > 0 { // The rest have been compacted away.
			records = append(records, r)
		}
	}
	w.RecordBatches = append(w.RecordBatches, encodeBatch(b, codecs[w.IntN(len(codecs))], records...)...)
	w.next += int64(b.LastOffsetDelta) + 1 + w.Int64N(2)*w.Int64N(5)
}

func (w *logWriter) writeMarker(producer int64) {
	kind := byte(1)
	if first, ok := w.open[producer]; ok && w.IntN(2) == 0 {
		kind = 0
		w.AbortedTransactions = append(w.AbortedTransactions,
			kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: producer, FirstOffset: first})
	}
	delete(w.open, producer)
	b := kmsg.RecordBatch{FirstOffset: w.next, Attributes: transactionalBit | controlBit, ProducerID: producer}
	w.RecordBatches = append(w.RecordBatches, encodeBatch(b, kgo.NoCompression(), kmsg.Record{Key: []byte{0, 0, 0, kind}})...)
	w.next++
}

func (w *logWriter) writeLegacy() {
	var inner []byte
	n := 1 + w.Int64N(3)
	for i := range n {
		inner = append(inner, seal((&kmsg.MessageV1{
			Offset: i, Magic: 1, Timestamp: 1e12, Key: w.bytes(), Value: w.bytes(),
		}).AppendTo(nil))...)
	}
	stored, codec := compress(inner, kgo.GzipCompression())
	outer := kmsg.MessageV1{Offset: w.next + n - 1, Magic: 1, Attributes: int8(codec), Timestamp: 1e12, Value: stored}
	w.RecordBatches = append(w.RecordBatches, seal(outer.AppendTo(nil))...)
	w.next += n
}

// randomFetch returns an answer to a fetch at position, cut at a byte limit.
func randomFetch(random *rand.Rand) (fetched *kmsg.FetchResponseTopicPartition, position int64) {
	w := logWriter{Rand: random, next: 100, open: map[int64]int64{}}
	w.writeData()
	first := len(w.RecordBatches)
	position = 99 + w.Int64N(int64(binary.BigEndian.Uint32(w.RecordBatches[23:]))+2)
	for range w.IntN(12) {
		switch w.IntN(8) {
		case 0, 1:
			w.writeMarker(w.Int64N(2))
		case 2:
			w.writeLegacy()
		default:
			w.writeData()
		}
	}
	w.RecordBatches = w.RecordBatches[:min(len(w.RecordBatches), first+w.IntN(2*len(w.RecordBatches)))]
	return &w.FetchResponseTopicPartition, position
}

// readAll calls between after each record.
func readAll(r *reader, between func()) (records []consume.Record, err error) {
	for {
		record, err := r.next()
		if record == nil {
			return records, err
		}
		kept := *record
		kept.Key = bytes.Clone(kept.Key)
		kept.Value = bytes.Clone(kept.Value)
		kept.Headers = nil
		for _, h := range record.Headers {
			kept.Headers = append(kept.Headers, consume.Header{Key: h.Key, Value: bytes.Clone(h.Value)})
		}
		records = append(records, kept)
		between()
	}
}

func readWithKgo(
	fetched *kmsg.FetchResponseTopicPartition, position int64, isolation int8, d kgo.Decompressor,
) (records []consume.Record, next int64, err error) {
	opts := kgo.ProcessFetchPartitionOpts{Offset: position}
	if isolation == readCommitted {
		opts.IsolationLevel = kgo.ReadCommitted()
	}
	decoded, next := kgo.ProcessFetchPartition(opts, fetched, d, nil)
	for _, r := range decoded.Records {
		record := consume.Record{
			Topic: orders.topic, Partition: orders.index, Offset: r.Offset, Key: r.Key, Value: r.Value, Timestamp: r.Timestamp,
		}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, consume.Header(h))
		}
		records = append(records, record)
	}
	return records, next, decoded.Err
}

func FuzzReaderAgreesWithKgoOnSoundLogs(f *testing.F) {
	for seed := range uint64(200) {
		f.Add(seed)
	}
	d := bounded()
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		fetched, position := randomFetch(random)
		isolation := int8(random.IntN(2))
		want, wantNext, err := readWithKgo(fetched, position, isolation, kgo.DefaultDecompressor())
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}

		response := *fetched
		response.RecordBatches = bytes.Clone(fetched.RecordBatches)
		r := newReader(orders, &response, position, isolation, d, new(leaderepoch.History))
		got, err := readAll(r, func() {
			if len(r.legacy) == 0 && random.IntN(4) == 0 {
				r.detach()
				clear(response.RecordBatches) // Nothing may still point into it.
			}
		})
		if err != nil || r.position != wantNext || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %v up to %d (%v)\nwant %v up to %d", seed, got, r.position, err, want, wantNext)
		}
	})
}

// The checksum is put right after the damage, which would otherwise go no further.
func FuzzReaderSkipsNothingInADamagedBatch(f *testing.F) {
	for _, codec := range codecs {
		f.Add(encodeBatch(kmsg.RecordBatch{FirstOffset: 5, LastOffsetDelta: 3}, codec,
			kmsg.Record{Key: []byte("k"), Headers: []kmsg.Header{{Key: "h"}}}, kmsg.Record{OffsetDelta: 2, Value: []byte("v")}))
	}
	f.Add(seal((&kmsg.MessageV0{Offset: 5, Value: []byte("v")}).AppendTo(nil)))
	d := bounded()
	f.Fuzz(func(t *testing.T, wire []byte) {
		if len(wire) > checksumAt {
			wire = seal(bytes.Clone(wire))
		}
		fetched := &kmsg.FetchResponseTopicPartition{RecordBatches: wire}
		r := newReader(orders, fetched, 5, readCommitted, d, new(leaderepoch.History))
		got, err := readAll(r, func() {})
		want, _, _ := readWithKgo(fetched, 5, readCommitted, bounded())
		if err != nil && len(want) > len(got) {
			want = want[:len(got)]
		}
		if !slices.EqualFunc(got, want, func(a, b consume.Record) bool {
			a.Timestamp, b.Timestamp = time.Time{}, time.Time{} // Out of range, they overflow differently.
			return reflect.DeepEqual(a, b)
		}) {
			t.Fatalf("got %v (%v), want %v", got, err, want)
		}
		if passed := len(got); err != nil && (passed == 0 && r.position != 5 || passed > 0 && r.position != got[passed-1].Offset+1) {
			t.Fatalf("position %d passes what could not be read: %v", r.position, err)
		}
	})
}

func TestReaderStopsAtWhatItCannotRead(t *testing.T) {
	none := kgo.NoCompression()
	second := kmsg.RecordBatch{FirstOffset: 1, LastOffsetDelta: 1}
	declaring := func(extra int32) kmsg.RecordBatch {
		b := second
		b.NumRecords = extra
		return b
	}
	flipped := encodeBatch(second, none, kmsg.Record{Value: []byte("v")})
	flipped[len(flipped)-2]++
	for name, test := range map[string]struct {
		batch []byte
		want  error
	}{
		"flipped bit":           {flipped, errChecksum},
		"undeclared record":     {encodeBatch(declaring(-1), none, kmsg.Record{}, kmsg.Record{OffsetDelta: 1}), errRecordCount},
		"missing record":        {encodeBatch(declaring(1), none), errBadRecord},
		"offset past the batch": {encodeBatch(second, none, kmsg.Record{OffsetDelta: 9}), errRecordOrder},
		"too large": {
			encodeBatch(second, kgo.ZstdCompression(), kmsg.Record{Value: make([]byte, minBatchLimit)}), kgo.ErrMaxDecompress,
		},
	} {
		wire := slices.Concat(encodeBatch(kmsg.RecordBatch{}, none, kmsg.Record{}), test.batch,
			encodeBatch(kmsg.RecordBatch{FirstOffset: 3}, none, kmsg.Record{}))
		r := newReader(orders, &kmsg.FetchResponseTopicPartition{RecordBatches: wire}, 0, readCommitted, bounded(),
			new(leaderepoch.History))
		if got, err := readAll(r, func() {}); len(got) != 1 || r.position != 1 || !errors.Is(err, test.want) {
			t.Errorf("%s: got %d records up to %d and %v, want 1 up to 1 and %v", name, len(got), r.position, err, test.want)
		}
	}
}

func TestReaderAllocatesNothingPerRecord(t *testing.T) {
	records := make([]kmsg.Record, 200)
	for i := range records {
		records[i] = kmsg.Record{OffsetDelta: int32(i), Key: []byte("key"), Headers: []kmsg.Header{{Key: "trace", Value: []byte("id")}}}
	}
	wire := encodeBatch(kmsg.RecordBatch{LastOffsetDelta: 199}, kgo.NoCompression(), records...)
	r := newReader(orders, &kmsg.FetchResponseTopicPartition{RecordBatches: wire}, 0, readCommitted, nil, new(leaderepoch.History))
	if allocations := testing.AllocsPerRun(100, func() {
		if record, err := r.next(); record == nil {
			t.Fatal(err)
		}
	}); allocations > 0 {
		t.Errorf("%v allocations per record", allocations)
	}
}
