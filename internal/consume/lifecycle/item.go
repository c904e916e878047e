package lifecycle

import (
	"bytes"
	"slices"
	"time"
	"unsafe"
)

// Record has the layout of the public headway.Record, so that one converts to
// the other without a copy.
type Record struct {
	Topic      string
	Partition  int32
	Offset     int64
	Key, Value []byte
	Headers    []Header
	Timestamp  time.Time
	Attempt    int
}

// Header is one of a record's headers.
type Header = struct {
	Key   string
	Value []byte
}

// Item is a record from its delivery until it is finished.
type Item struct {
	// Record is lent to handlers, which may keep it, so nothing here writes to it
	// and the machine does not read it.
	Record Record
	// Key orders the item among those of its lane with the same Key. Zero orders
	// nothing. It is a hash: a collision costs only parallelism.
	Key uint64
	// Published is when the record was published, in Unix nanoseconds, or 0.
	Published int64

	lane *Lane
	// prev and next link the lane's unfinished items by offset, and successor is
	// the next of them with the same Key.
	prev, next, successor *Item
	retry                 *retryState
	recordKey             *recordKey
	label                 *Label
	offset                int64
	arrived               time.Duration
	size                  int32
	state                 state
	// behind says that an earlier item of its Key is unfinished.
	behind bool
}

type state uint8

const (
	waiting    state = iota
	batched          // In the call that is being put together.
	running          // In a call that has not returned.
	backingOff       // Waiting for its retry, its write or a token.
	gone             // Finished, evicted or dropped.
)

// overhead is what an item costs beyond its data: itself, with its allocation
// rounded up, and its places in the map of keys and in a queue.
const overhead = int64(unsafe.Sizeof(Item{})) + 64

// NewItem copies a record, so that keeping it does not keep a fetch buffer alive.
func NewItem(r Record) *Item { return CopyRecord(&r) }

// CopyRecord is NewItem for a source that reuses its Record.
func CopyRecord(r *Record) *Item {
	size := len(r.Key) + len(r.Value)
	for i := range r.Headers {
		size += len(r.Headers[i].Value)
	}
	item, data := allocate(size)
	if data == nil {
		data = joined(r)
	} else {
		data = append(append(data, r.Key...), r.Value...)
		for i := range r.Headers {
			data = append(data, r.Headers[i].Value...)
		}
	}
	at := 0
	own := func(b []byte) []byte {
		if b == nil {
			return nil // A tombstone is not an empty value.
		}
		at += len(b)
		return data[at-len(b) : at : at]
	}
	into := &item.Record
	into.Topic = r.Topic
	into.Partition = r.Partition
	into.Offset = r.Offset
	into.Timestamp = r.Timestamp
	into.Attempt = 1
	into.Key = own(r.Key)
	into.Value = own(r.Value)
	item.offset = r.Offset
	if len(r.Headers) > 0 {
		into.Headers = make([]Header, len(r.Headers))
		for i, h := range r.Headers {
			into.Headers[i] = Header{Key: h.Key, Value: own(h.Value)}
			size += len(h.Key) + int(unsafe.Sizeof(h))
		}
	}
	item.size = int32(size) // Kafka's sizes are 32 bits.
	return item
}

// joined is the record's bytes in one piece. Unlike make, bytes.Join does not first clear the memory.
func joined(r *Record) []byte {
	parts := append(make([][]byte, 0, 8), r.Key, r.Value)
	for i := range r.Headers {
		parts = append(parts, r.Headers[i].Value)
	}
	return bytes.Join(parts, nil)
}

// NewItemInPlace does not copy the record's key and value, which would double what a
// very large record takes.
func NewItemInPlace(r Record) *Item {
	key, value := r.Key, r.Value
	r.Key, r.Value = nil, nil
	item := NewItem(r)
	item.Record.Key, item.Record.Value = slices.Clip(key), slices.Clip(value)
	item.size += int32(len(key) + len(value))
	return item
}

// allocate puts small data beside its item, which saves an allocation and a miss of the cache.
// With the item, each size fills one of the allocator's classes. For larger data it gives no room.
func allocate(size int) (*Item, []byte) {
	switch {
	case size <= 24:
		both := new(withData[[24]byte])
		return &both.item, both.data[:0]
	case size <= 56:
		both := new(withData[[56]byte])
		return &both.item, both.data[:0]
	case size <= 120:
		both := new(withData[[120]byte])
		return &both.item, both.data[:0]
	default:
		return new(Item), nil
	}
}

type withData[D any] struct {
	item Item
	data D
}

// Cost is the item's charge against the budget.
func (i *Item) Cost() int64 {
	cost := int64(i.size) + overhead
	if i.recordKey != nil {
		cost += recordKeyCost
	}
	if i.retry != nil {
		cost += retryStateCost + int64(len(i.retry.cause))
	}
	return cost
}

// Offset is the record's offset, whatever a handler has done to the Record.
func (i *Item) Offset() int64 { return i.offset }

// Lane is the lane to which the item was added.
func (i *Item) Lane() *Lane { return i.lane }

// Attempt is the number of the item's present or next call, from 1.
func (i *Item) Attempt() int {
	if i.retry == nil {
		return 1
	}
	return i.retry.calls + 1
}
