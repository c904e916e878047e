package consume

import (
	"context"
	"fmt"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/offsets"
	"github.com/headway/headway/internal/setting"
)

// Ordering says which records of a lane run one at a time, in order.
type Ordering int

// The orderings are those of the public Config.
const (
	ByKey Ordering = iota
	ByPartition
	Unordered
)

// A time outside these is a number in the wrong unit: seconds read as milliseconds
// fall in 1970, and milliseconds read as seconds some 50,000 years ahead.
var (
	earliestPublished = time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
	latestPublished   = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
)

// Label prepares items of one partition for [Lane.Add]. That runs the user's functions, which may
// block: it then reports a problem, and returns false once ctx ends. The items must be left alone after that.
func (e *Engine) Label(ctx context.Context, items []*Item) bool {
	if len(items) == 0 || e.settings.Key == nil && e.settings.PublishedAt == nil && e.settings.Tenant == nil {
		e.labelAll(items)
		return true
	}
	topic := items[0].Record.Topic
	partition := items[0].Record.Partition
	offset := items[0].Offset()
	done := make(chan struct{})
	var abandoned atomic.Bool
	defer abandoned.Store(true)
	go func() {
		var labels tenantLabels
		for _, item := range items {
			if abandoned.Load() {
				return
			}
			e.label(item, &labels)
		}
		close(done)
	}()
	slow := time.NewTimer(longStop)
	defer slow.Stop()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	case <-slow.C:
	}
	problem := fmt.Sprintf("labelling %s/%d", topic, partition)
	e.SetProblem(problem, OfKind(ErrStalled, e.settings.Reader.Errorf("%s, %s or %s has taken over %s on partition %d of %q, "+
		"at or after offset %d, and nothing is read from that broker meanwhile; they must not block",
		setting.Key, setting.Tenant, setting.PublishedAt, longStop, partition, topic, offset)))
	defer e.SetProblem(problem, nil)
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

func (e *Engine) labelAll(items []*Item) {
	var labels tenantLabels
	for _, item := range items {
		e.label(item, &labels)
	}
}

// label gives an item its ordering keys, its tenant and its time of publication.
func (e *Engine) label(item *Item, labels *tenantLabels) {
	r := &item.Record
	switch {
	case e.settings.Ordering == Unordered:
	case e.settings.Ordering == ByPartition:
		item.Key = 1
	case e.settings.Key == nil:
		item.Key = e.hashKey(r.Key)
	default:
		e.labelByFunction(item)
	}
	if e.settings.Tenant != nil {
		item.SetLabel(labels.of(callUser(e, setting.Tenant, e.settings.Tenant, r, "")))
	}
	at := r.Timestamp
	if e.settings.PublishedAt != nil {
		at = callUser(e, setting.PublishedAt, e.settings.PublishedAt, r, at)
	}
	if seconds := at.Unix(); seconds > earliestPublished && seconds < latestPublished {
		item.Published = at.UnixNano()
	}
}

func (e *Engine) labelByFunction(item *Item) {
	field := e.hashKey(callUser(e, setting.Key, e.settings.Key, &item.Record, nil))
	own := e.hashKey(item.Record.Key)
	item.Key = field
	if field == 0 {
		item.Key = own
	}
	if own != 0 {
		item.SetRecordKey(own, field == 0)
	}
}

// tenantLabels remembers the tenants of one delivery, so that most are looked up once. A newer one may displace any other.
type tenantLabels [64]struct {
	id    uint64
	label *lifecycle.Label
}

func (t *tenantLabels) of(name string) *lifecycle.Label {
	id := offsets.TenantID(name)
	known := &t[id%uint64(len(t))]
	if known.label == nil || known.id != id {
		known.id, known.label = id, lifecycle.NewLabel(id, name)
	}
	return known.label
}

// hashKey is 0 only for an empty key.
func (e *Engine) hashKey(key []byte) uint64 {
	if len(key) == 0 {
		return 0
	}
	return maphash.Bytes(e.keySeed, key) | 1
}

// callUser calls one of the user's functions on a record. Without one, or if it
// panics, the answer is a default: a bad record must not end the process.
func callUser[T any](e *Engine, name setting.Name, f func(*Record) T, r *Record, otherwise T) (answer T) {
	if f == nil {
		return otherwise
	}
	defer func() {
		if p := recover(); p != nil {
			answer = otherwise
			e.warnings.panics.Do(func() {
				e.settings.Logger.Error(e.settings.Reader.Name(name)+" panicked; using the default for this record",
					"topic", r.Topic, "partition", r.Partition, "offset", r.Offset, "panic", p)
			})
		}
	}()
	return f(r)
}
