package kafkaconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/offsets"
)

// The caps on what a Cursor holds. A batch may be of any size.
const (
	// MaxRecordBytes is no less than the largest dead letter that can be written.
	MaxRecordBytes = 96 << 20
	// maxHeaders is a cap of its own, since a header takes two bytes in a batch and forty in memory.
	maxHeaders = 1_000_000
	// maxWindowBytes is the window of zstd's highest level.
	maxWindowBytes = 128 << 20
)

const (
	// fetchBytes is no limit on a record: the first batch always comes whole.
	fetchBytes = 256 << 10
	// pageBytes ends a page, with recordOverhead counted for each record and headerOverhead for each header.
	pageBytes      = 2 << 20
	recordOverhead = 200
	headerOverhead = 40
	// collectBytes is how much may be handed out before what the caller has dropped is collected.
	collectBytes = 32 << 20
)

// ErrNoRecords is an answer without records where the log has some, which is how
// a broker throttles. It is worth asking again.
var ErrNoRecords = errors.New("the broker returns no records")

// A TooLargeError stops a Cursor at what it cannot hold in memory.
type TooLargeError struct {
	// Offsets are those that cannot be read: one record's, or the rest of a batch.
	Offsets offsets.Range
	problem string
}

func (e *TooLargeError) Error() string { return e.problem }

func tooManyBytes(offset int64, size int) error {
	problem := fmt.Sprintf("the record there has %d bytes once decompressed, and Headway reads none over %d MiB",
		size, MaxRecordBytes>>20)
	return &TooLargeError{offsets.Range{From: offset, To: offset + 1}, problem}
}

func tooManyHeaders(offset int64, count int) error {
	problem := fmt.Sprintf("the record there has %d headers, and Headway reads none with over %d", count, maxHeaders)
	return &TooLargeError{offsets.Range{From: offset, To: offset + 1}, problem}
}

func batchTooLarge(from int64, b *batch) error {
	problem := fmt.Sprintf("the batch there can only be decompressed in pieces of over %d MiB, which is the most that Headway holds",
		maxWindowBytes>>20)
	if b.legacy != nil {
		problem = fmt.Sprintf("the batch there is from before Kafka 0.11, of which Headway reads at most %d MiB and %d records",
			maxLegacyBytes>>20, maxLegacyRecords)
	}
	return &TooLargeError{offsets.Range{From: from, To: b.last() + 1}, problem}
}

// A Cursor reads a range of one partition, a page at a time, without markers.
type Cursor struct {
	partition Partition
	isolation int8
	// rest is what has not been read. It never passes what could not be.
	rest offsets.Range

	batches batches
	decoder *decoder
	// open is the batch that the decoder is in, or nil.
	open *batch
	// failure is why the next record cannot be decoded.
	failure error
	// These count bytes: all so far, and those allocated since the last collection.
	decompressed, uncollected int
	fetches                   int
	// wait is set once remote storage has proved slow.
	wait time.Duration
}

// ReadRange returns a Cursor at the start of a range, all of which the isolation level must reach.
func ReadRange(partition Partition, span offsets.Range, isolation int8) *Cursor {
	c := &Cursor{partition: partition, isolation: isolation, rest: span, decoder: newDecoder(maxWindowBytes)}
	c.decoder.codecs.makeRoom = c.makeRoom
	return c
}

// Rest is the part of the range that has not been read.
func (c *Cursor) Rest() offsets.Range { return c.rest }

// Fetches is how many have been sent.
func (c *Cursor) Fetches() int { return c.fetches }

// Done reports whether the whole range has been read.
func (c *Cursor) Done() bool { return c.rest.From >= c.rest.To }

// Next returns the next records, which may be none, with one fetch, or two if remote storage is slow. An
// error comes without records, and concerns the start of [Cursor.Rest]. If it is
// the broker's or the network's, Next may be called again.
func (c *Cursor) Next(ctx context.Context, leader kmsg.Requestor) ([]*kgo.Record, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if c.failure == nil && !c.Done() && !c.buffered() {
		if err := c.fetch(ctx, leader); err != nil {
			return nil, err
		}
	}
	var page []*kgo.Record
	for spent := 0; c.failure == nil && !c.Done() && c.buffered() && spent < pageBytes; {
		record, cost, err := c.step()
		if pastCap(err) {
			err = batchTooLarge(c.rest.From, c.open)
		}
		if record != nil {
			page = append(page, record)
		}
		c.failure = err
		spent += cost
		c.decompressed += cost
	}
	if len(page) > 0 {
		return page, nil
	}
	return nil, c.failure
}

func (c *Cursor) buffered() bool { return c.open != nil || c.batches.more() }

func (c *Cursor) fetch(ctx context.Context, leader kmsg.Requestor) error {
	c.batches = batches{} // The last answer may be large.
	c.fetches++
	reads := []Read{{Partition: c.partition, Offset: c.rest.From, MaxBytes: fetchBytes, Wait: c.wait}}
	if err := Fetch(ctx, leader, c.isolation, reads); err != nil {
		return err
	}
	r := &reads[0]
	reach := r.answer.HighWatermark
	if c.isolation == ReadCommitted {
		reach = r.answer.LastStableOffset
	}
	switch {
	case r.Err != nil:
		return r.Err
	case r.Bytes() == 0 && !r.throttled && reach >= c.rest.To:
		return c.explainEmpty(ctx, leader)
	case !reaches(newBatches(r), r.Offset):
		return ErrNoRecords
	}
	c.batches = newBatches(r)
	c.makeRoom(r.Bytes())
	return nil
}

// explainEmpty is for an answer without records from a log that reaches past the range. Either
// compaction has removed all that was left, or a read from remote storage has run out of time.
func (c *Cursor) explainEmpty(ctx context.Context, leader kmsg.Requestor) error {
	firstLocal, err := localStart(ctx, leader, c.partition)
	switch {
	case err != nil:
		return err
	case c.rest.From >= firstLocal:
		c.rest.From = c.rest.To
		return nil
	case c.wait < LongestRemoteWait:
		c.wait = LongestRemoteWait
		return c.fetch(ctx, leader)
	default:
		return fmt.Errorf("%w from remote storage within %s", ErrNoRecords, c.wait)
	}
}

// reaches reports whether an answer gets as far as an offset, or to an error.
func reaches(answer batches, offset int64) bool {
	for answer.more() {
		if b, err := answer.next(); err != nil || b.last() >= offset {
			return true
		}
	}
	return false
}

// step begins or ends a batch, or reads or passes one record. Its cost is in
// bytes, of memory or of work.
func (c *Cursor) step() (record *kgo.Record, cost int, err error) {
	switch {
	case c.open == nil:
		return nil, 0, c.openBatch()
	case c.decoder.left == 0:
		if err := c.decoder.finish(); err != nil {
			return nil, 0, err
		}
		c.advance(c.open.last() + 1) // Compaction may have removed the last record.
		c.open = nil
		c.decoder.release()
		return nil, 0, nil
	}

	h, err := c.decoder.next()
	switch {
	case err != nil:
		return nil, 0, err
	case h.offset < c.rest.From:
		return nil, h.size + maxHeadBytes, nil
	}
	c.advance(h.offset)
	switch {
	case c.Done():
		return nil, 0, nil
	case h.size > MaxRecordBytes:
		return nil, 0, tooManyBytes(h.offset, h.size)
	}
	c.makeRoom(h.size + recordOverhead)
	record, err = c.decoder.record()
	if err != nil {
		return nil, 0, err
	}
	record.Topic, record.Partition = c.partition.Topic, c.partition.Number
	c.advance(h.offset + 1)
	c.uncollected += len(record.Headers) * headerOverhead
	return record, h.size + recordOverhead + len(record.Headers)*headerOverhead, nil
}

func (c *Cursor) openBatch() error {
	b, err := c.batches.next()
	switch {
	case err != nil:
		return err
	case !b.hasRecords() || b.last() < c.rest.From || b.aborted && c.isolation == ReadCommitted:
		c.advance(b.last() + 1)
		return nil
	case b.legacy == nil && b.FirstOffset >= c.rest.To:
		c.advance(b.FirstOffset)
		return nil
	}
	c.open = b
	return c.decoder.open(b)
}

func (c *Cursor) advance(offset int64) { c.rest.From = min(max(c.rest.From, offset), c.rest.To) }

// makeRoom comes before an allocation. Left to itself, the collector lets the heap
// grow to twice what it last found alive, which may be a large record and a window.
func (c *Cursor) makeRoom(size int) {
	c.uncollected += size
	if c.uncollected > collectBytes {
		collect()
		c.uncollected = size
	}
}

// Close frees the Cursor's buffers, which grow with what it has decompressed. It cannot be read after that.
func (c *Cursor) Close() {
	large := max(c.decompressed, c.uncollected) > collectBytes
	*c = Cursor{}
	if large {
		collect()
	}
}
