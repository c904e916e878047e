package main

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 8
	keyCount   = 100_000
	valueBytes = 100

	// hottestKey has the greatest weight in a Zipf distribution.
	hottestKey = 0
	// stuckKey blocks the handler, and has the last partition to itself.
	stuckKey = keyCount
	// stuckRecords is several times what a partition's share of the budget holds.
	stuckRecords = 100_000
)

// A stamp begins each value, so that a handler can check the order with no map.
type stamp struct {
	key       uint32
	sequence  uint32 // Counts a key's records from 0.
	published int64  // Unix nanoseconds, on an idle topic.
}

func readStamp(value []byte) stamp {
	return stamp{
		key:       binary.BigEndian.Uint32(value),
		sequence:  binary.BigEndian.Uint32(value[4:]),
		published: int64(binary.BigEndian.Uint64(value[8:])),
	}
}

func (s stamp) record() *kgo.Record {
	value := make([]byte, valueBytes)
	binary.BigEndian.PutUint32(value, s.key)
	binary.BigEndian.PutUint32(value[4:], s.sequence)
	binary.BigEndian.PutUint64(value[8:], uint64(s.published))
	return kgo.KeySliceRecord(strconv.AppendUint([]byte("key-"), uint64(s.key), 10), value)
}

// A load is the contents of a topic, and how they are batched.
type load struct {
	records    iter.Seq[*kgo.Record] // With their partitions set.
	batchBytes int32
	codec      kgo.CompressionCodec
	partitions int // If it is not the usual number.
	flushEvery int // If set, batches end after so many records in all.
}

// A backlog describes stamped records. Equal descriptions give equal records.
type backlog struct {
	records   int
	zipf      float64 // The exponent of the keys' distribution; 0 is uniform.
	keys      int     // If set, use only this many keys.
	spareLast bool    // Leave the last partition to the stuck key.
	stuck     bool    // Add the stuck key's records.
	large     bool    // Values of 1 KiB with two headers, compressed with lz4.
	tenants   bool    // Name each record's tenant in a header.
	flood     int     // So many records at the start are all the troubled tenant's.
}

// zipfWeights returns the running sum of the keys' weights, hottest key first.
// The standard library's generator needs an exponent above 1.
func zipfWeights(exponent float64) []float64 {
	sums := make([]float64, keyCount)
	total := 0.0
	for i := range sums {
		total += math.Pow(float64(i+1), -exponent)
		sums[i] = total
	}
	return sums
}

func (b backlog) stamps(yield func(stamp) bool) {
	random := rand.New(rand.NewPCG(1, 2))
	weights := zipfWeights(b.zipf)
	sequences := make([]uint32, keyCount)
	for i := range b.records {
		key, _ := slices.BinarySearch(weights, random.Float64()*weights[keyCount-1])
		if b.keys > 0 {
			key %= b.keys
		}
		if i < b.flood {
			key += troubledTenant - key%tenantCount
		}
		if !yield(stamp{key: uint32(key), sequence: sequences[key]}) {
			return
		}
		sequences[key]++
	}
}

// hotShare returns the fraction of the records that have hottestKey.
func (b backlog) hotShare() float64 {
	hot := 0.0
	for s := range b.stamps {
		if s.key == hottestKey {
			hot++
		}
	}
	return hot / float64(b.records)
}

func (b backlog) load() load {
	spread := partitions
	if b.spareLast {
		spread--
	}
	partitioner := kgo.StickyKeyPartitioner(nil).ForTopic("")
	codec, text := kgo.NoCompression(), newText()
	if b.large {
		codec = kgo.Lz4Compression()
	}
	return load{batchBytes: 64 << 10, codec: codec, records: func(yield func(*kgo.Record) bool) {
		for s := range b.stamps {
			r := s.record()
			r.Partition = int32(partitioner.Partition(r, spread))
			if b.large {
				text.enlarge(r)
			}
			if b.tenants {
				r.Headers = []kgo.RecordHeader{tenantHeader(s.key)}
			}
			if !yield(r) {
				return
			}
		}
		for i := 0; b.stuck && i < stuckRecords; i++ {
			r := stamp{key: stuckKey, sequence: uint32(i)}.record()
			r.Partition = partitions - 1
			if !yield(r) {
				return
			}
		}
	}}
}

// text makes values like JSON events, whose names repeat and whose figures do not. lz4 about halves them.
type text struct{ random *rand.Rand }

func newText() text { return text{rand.New(rand.NewPCG(3, 4))} }

func (t text) enlarge(r *kgo.Record) {
	const size, stampBytes = 1 << 10, 16
	r.Value = append(make([]byte, 0, size+64), r.Value[:stampBytes]...)
	for len(r.Value) < size {
		r.Value = append(strconv.AppendUint(append(r.Value, `{"product":"`...), uint64(t.random.Uint32()), 36), `","quantity":`...)
		r.Value = append(strconv.AppendUint(r.Value, t.random.Uint64N(100), 10), "},"...)
	}
	r.Value = r.Value[:size]
	r.Headers = []kgo.RecordHeader{
		{Key: "content-type", Value: []byte("application/json")},
		{Key: "trace-id", Value: strconv.AppendUint(nil, t.random.Uint64(), 16)},
	}
}

// bulk returns records for a handler that never reads them, in batches of 1 MiB
// before compression. Those with a value have keys too.
func bulk(count int, value func() []byte, codec kgo.CompressionCodec) load {
	return load{batchBytes: 1 << 20, codec: codec, records: func(yield func(*kgo.Record) bool) {
		for i := range count {
			r := &kgo.Record{Partition: int32(i % partitions), Value: value()}
			if r.Value != nil {
				r.Key = fmt.Appendf(nil, "key-%d", i%keyCount)
			}
			if !yield(r) {
				return
			}
		}
	}}
}
