package headway

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/consume/failure"
)

// NewBatch is like New, but hands over records in batches, for bulk writes.
// Config.Batch says how large. The handler may keep the slice.
//
// A batch can hold records of several partitions, and several records of one key,
// which are then in order. A key is never in two running batches.
//
// Nil finishes every record. A BatchError fails those that it names, and any
// other error fails them all. The batch is then tried in halves to find the culprit,
// unless the error is [Unavailable] and no other call succeeds. A record is
// dead-lettered only after it has failed alone.
func NewBatch(source Source, handler func(context.Context, []*Record) error, config Config) (*Consumer, error) {
	if handler == nil {
		return nil, errNoHandler
	}
	return newConsumer(source, config, func(ctx context.Context, records []*consume.Record, errs []error) error {
		batch := make([]*Record, len(records))
		for i, r := range records {
			batch[i] = (*Record)(r)
		}
		return spread(handler(ctx, batch), errs)
	})
}

// BatchError is the error for each record that failed, by its index in the batch
// as it was handed over. The other records succeeded, so an empty BatchError is
// a success. A record that follows a failed one of the same key runs again after
// it, even if it succeeded.
//
// Each error may be marked, as with [Permanent], and so may the BatchError itself.
// Its mark then holds for every error that has none of its own, and the wait of a
// [RetryAfter] also for those that are [Unavailable].
type BatchError map[int]error

// Error describes the first failure.
func (e BatchError) Error() string {
	failed := e.failed()
	if len(failed) == 0 {
		return "no record of the batch failed"
	}
	return fmt.Sprintf("%d of the batch failed; at index %d: %v", len(failed), failed[0], e[failed[0]])
}

func (e BatchError) failed() (indexes []int) {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(e)), func(i int) bool { return e[i] == nil })
}

// spread gives each record its error, or returns one for them all. When in doubt
// it fails them all, since a record that is wrongly finished is lost.
func spread(err error, errs []error) error {
	each, found := batchErrorIn(err)
	if !found {
		return err
	}
	outer := failure.Classify(err)
	for i, one := range each {
		if i < 0 || i >= len(errs) {
			return fmt.Errorf("the handler's BatchError names index %d in a batch of %d", i, len(errs))
		}
		errs[i] = inherit(one, outer)
	}
	return nil
}

// inherit gives one error of a BatchError the mark that is around them all, unless its own holds.
func inherit(one error, outer failure.Failure) error {
	if one == nil || outer.Kind == failure.Unknown {
		return one
	}
	if own := failure.Classify(one); own.Kind == failure.Unknown || (own.Kind == outer.Kind && own.After == 0) {
		return mark(one, outer)
	}
	return one
}

// batchErrorIn does not look into errors.Join, whose other errors may concern any record.
func batchErrorIn(err error) (each BatchError, found bool) { return failure.Wrapped[BatchError](err) }
