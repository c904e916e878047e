package relay

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume/failure"
)

var errBehindFailure = errors.New("it was not sent, because an earlier record of its key failed")

// HandleBatch posts records as one JSON document for each route.
func (r *Relay) HandleBatch(ctx context.Context, records []*headway.Record) error {
	byRoute := map[*destination][]int{}
	for i, record := range records {
		d := r.destinations.of(record.Topic)
		byRoute[d] = append(byRoute[d], i)
	}
	errs := make([]error, len(records))
	if len(byRoute) == 1 {
		if whole := r.postTogether(ctx, records, errs); whole != nil {
			return whole
		}
		return batchErrorOf(records, errs)
	}
	var routes sync.WaitGroup
	for _, indexes := range byRoute {
		routes.Go(func() {
			part := make([]*headway.Record, len(indexes))
			for j, i := range indexes {
				part[j] = records[i]
			}
			for j, err := range r.postInHalves(ctx, part, failedKeys{}) {
				errs[indexes[j]] = err
			}
		})
	}
	routes.Wait()
	return batchErrorOf(records, errs)
}

func batchErrorOf(records []*headway.Record, errs []error) error {
	if len(records) == 1 {
		return errs[0]
	}
	failures := headway.BatchError{}
	for i, err := range errs {
		if err != nil {
			failures[i] = err
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return failures
}

// postTogether posts records of one route. It fills in errs, or returns the one error that stands for several.
func (r *Relay) postTogether(ctx context.Context, records []*headway.Record, errs []error) (whole error) {
	who := r.tenantOf(records...)
	post := func() error { return r.postBatch(ctx, records, who) }
	var err error
	if len(records) == 1 { // Only a record that fails alone is blamed.
		err = r.suspects.call(ctx, records[0], who, post)
	} else {
		err = post()
	}
	each, itemized := errors.AsType[headway.BatchError](err)
	if err != nil && !itemized && len(records) > 1 {
		return err
	}
	for i, record := range records {
		if itemized {
			err = each[i]
		}
		errs[i] = r.destinations.weigh(record, r.tenantOf(record), err)
	}
	return nil
}

// postInHalves looks for the culprit of a failure as the runtime would. That could only
// halve the whole call, and would then repeat what the other routes have finished.
func (r *Relay) postInHalves(ctx context.Context, records []*headway.Record, failed failedKeys) []error {
	errs := make([]error, len(records))
	behind := func(record *headway.Record) bool { return failed.has(r.keysOf(record)) }
	halve := slices.ContainsFunc(records, behind)
	if halve && len(records) == 1 {
		errs[0], halve = notCounted(errBehindFailure), false
	} else if !halve {
		whole := r.postTogether(ctx, records, errs)
		halve = whole != nil && (failure.Classify(whole).Kind != failure.Unavailable || r.tenantOf(records...) == mixed)
		if whole != nil {
			errs = slices.Repeat([]error{whole}, len(records))
		}
	}
	if halve {
		first := r.postInHalves(ctx, records[:len(records)/2], failed)
		return append(first, r.postInHalves(ctx, records[len(records)/2:], failed)...)
	}
	for i, err := range errs {
		if err != nil {
			failed.add(r.keysOf(records[i]))
		}
	}
	return errs
}

type orderKey struct {
	topic     string
	partition int32
	key       string
}

// keysOf includes the record's own key, which orders it against those that lack the --key field.
func (r *Relay) keysOf(record *headway.Record) (keys []orderKey) {
	if key := r.orderingKey(record); key != nil {
		keys = append(keys, orderKey{record.Topic, record.Partition, string(key)})
		if r.key != nil && len(record.Key) > 0 {
			keys = append(keys, orderKey{record.Topic, record.Partition, "own " + string(record.Key)})
		}
	}
	return keys
}

type failedKeys map[orderKey]bool

func (f failedKeys) has(keys []orderKey) bool {
	return slices.ContainsFunc(keys, func(key orderKey) bool { return f[key] })
}

func (f failedKeys) add(keys []orderKey) {
	for _, key := range keys {
		f[key] = true
	}
}
