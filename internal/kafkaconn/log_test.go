package kafkaconn

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/testkit/rawbatch"
)

const someMillis = 1_800_000_000_000

var somePartition = Partition{Topic: "orders", Number: 2}

// A testLog is a partition and its leader, which answers as a broker does.
type testLog struct {
	batches []storedBatch
	aborts  []storedAbort
	end     int64
}

type storedBatch struct {
	last int64
	wire []byte
}

type storedAbort struct{ producer, first, marker int64 }

func (l *testLog) add(offsets int64, wire []byte) {
	l.end += offsets
	l.batches = append(l.batches, storedBatch{l.end - 1, wire})
}

func (l *testLog) repeat(codec rawbatch.Codec, n int, r rawbatch.Record) {
	l.add(int64(n), rawbatch.Encode(kmsg.RecordBatch{FirstOffset: l.end, FirstTimestamp: someMillis}, codec, rawbatch.Repeat(n, r)))
}

func (l *testLog) answer(offset int64, maxBytes int, isolation int8) kmsg.FetchResponseTopicPartition {
	answer := kmsg.FetchResponseTopicPartition{Partition: somePartition.Number, HighWatermark: l.end, LastStableOffset: l.end}
	for _, b := range l.batches {
		switch room := maxBytes - len(answer.RecordBatches); {
		case b.last < offset:
		case answer.RecordBatches == nil:
			answer.RecordBatches = slices.Clip(b.wire)
		case room > 0:
			answer.RecordBatches = append(answer.RecordBatches, b.wire[:min(room, len(b.wire))]...)
		}
	}
	for _, a := range slices.Backward(l.aborts) {
		if a.marker >= offset && isolation == ReadCommitted {
			answer.AbortedTransactions = append(answer.AbortedTransactions,
				kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.producer, FirstOffset: a.first})
		}
	}
	return answer
}

func (l *testLog) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	fetch := request.(ByName)
	asked := fetch.Topics[0].Partitions[0]
	answer := l.answer(asked.FetchOffset, int(asked.PartitionMaxBytes), fetch.IsolationLevel)
	return &kmsg.FetchResponse{
		Topics: []kmsg.FetchResponseTopic{{Topic: somePartition.Topic, Partitions: []kmsg.FetchResponseTopicPartition{answer}}},
	}, nil
}

// randomLog has every codec and format, gaps, and interleaved transactions.
func randomLog(random *rand.Rand) *testLog {
	l := new(testLog)
	for range random.IntN(3) {
		l.addLegacy(rawbatch.Codecs[random.IntN(5)], 1+random.IntN(3), randomBytes(random))
	}
	begun := map[int64]int64{}
	for range 1 + random.IntN(20) {
		header := kmsg.RecordBatch{FirstOffset: l.end, FirstTimestamp: someMillis + l.end, ProducerID: random.Int64N(3)}
		first, inTransaction := begun[header.ProducerID]
		if inTransaction && random.IntN(2) == 0 {
			l.addMarker(header, first, random.IntN(2) == 0)
			delete(begun, header.ProducerID)
			continue
		}
		if header.ProducerID > 0 {
			header.Attributes = transactionalBit
			if !inTransaction {
				begun[header.ProducerID] = l.end
			}
		}
		if random.IntN(4) == 0 {
			header.Attributes |= appendTimeBit
		}
		header.LastOffsetDelta = random.Int32N(8)
		var records []rawbatch.Record
		for offset := range int64(header.LastOffsetDelta) + 1 {
			r := rawbatch.Record{Offset: offset, Millis: random.Int64N(100) - 10, Key: randomBytes(random), Value: randomBytes(random)}
			for range random.IntN(3) {
				r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(randomBytes(random)), Value: randomBytes(random)})
			}
			if random.IntN(5) > 0 {
				records = append(records, r)
			}
		}
		codec := rawbatch.Codecs[random.IntN(len(rawbatch.Codecs))]
		if len(records) == 0 {
			codec = rawbatch.None
		}
		l.add(int64(header.LastOffsetDelta)+1, rawbatch.Encode(header, codec, slices.Values(records)))
	}
	return l
}

func randomBytes(random *rand.Rand) []byte {
	if random.IntN(5) == 0 {
		return nil
	}
	data := make([]byte, random.IntN(3)*random.IntN(40))
	for i := range data {
		data[i] = byte(random.IntN(256))
	}
	return data
}

func (l *testLog) addMarker(header kmsg.RecordBatch, first int64, abort bool) {
	key := []byte{0, 0, 0, 1}
	if abort {
		key[3] = 0
		l.aborts = append(l.aborts, storedAbort{header.ProducerID, first, l.end})
	}
	header.Attributes = transactionalBit | controlBit
	l.add(1, rawbatch.Encode(header, rawbatch.None, rawbatch.Repeat(1, rawbatch.Record{Key: key, Value: make([]byte, 6)})))
}

func (l *testLog) addLegacy(codec rawbatch.Codec, n int, value []byte) {
	seal := func(m kmsg.MessageV1) []byte {
		m.Magic, m.Timestamp = 1, someMillis
		wire := m.AppendTo(nil)
		binary.BigEndian.PutUint32(wire[lengthAt:], uint32(len(wire)-lengthEnd))
		binary.BigEndian.PutUint32(wire[lengthEnd:], crc32.ChecksumIEEE(wire[magicAt:]))
		return wire
	}
	if codec.Name == rawbatch.None.Name {
		l.add(1, seal(kmsg.MessageV1{Offset: l.end, Value: value}))
		return
	}
	var inner []byte
	for i := range n {
		inner = append(inner, seal(kmsg.MessageV1{Offset: int64(i), Value: value})...)
	}
	compressed, attributes := codec.Compress(inner)
	l.add(int64(n), seal(kmsg.MessageV1{Offset: l.end + int64(n) - 1, Attributes: attributes, Value: compressed}))
}
