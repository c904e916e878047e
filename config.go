package headway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/setting"
)

// Config tunes a Consumer. The zero value is safe in production.
//
// The functions in it are called from several goroutines, and should be quick.
type Config struct {
	// MinConcurrency and MaxConcurrency bound the calls that run at once. Between
	// them the consumer seeks the least concurrency that gives full throughput; equal
	// values fix it. They are 1 and 256 by default, or both MinConcurrency if that is higher.
	MinConcurrency, MaxConcurrency int
	// RateLimit is the most records a second that are handed to the handler, retries
	// included. Zero is no limit. See also Consumer.SetRateLimit.
	RateLimit float64
	// Timeout ends the context of a call that takes longer. An error that the handler
	// then returns is retried as usual, and nil still finishes the record. Zero is no timeout.
	Timeout time.Duration

	// MaxBufferBytes bounds the records in memory, decompressed and with about
	// 280 bytes of bookkeeping each. It is 64 MiB by default. More lets the consumer
	// look further past a slow key. Go's collector makes the process about twice as large.
	MaxBufferBytes int64

	// Logger is slog.Default() by default. Keys and values are never logged, but
	// the handler's errors are. It is called from a queue, so one that blocks stops no work.
	Logger *slog.Logger

	// Ordering says which records must not run at once. It is ByKey by default.
	Ordering Ordering
	// Key replaces the record's own key under ByKey. Order holds only within a
	// partition, so records with the same result should have been produced to the
	// same one. A record for which the result is empty, such as a tombstone, keeps its
	// place among all the records that have its own key.
	Key func(*Record) []byte

	// Tenant says whose a record is, such as a customer's ID from a header. Workers are then shared
	// fairly among tenants, and each has its own breaker and dead-letter tokens. One that is down or
	// floods is left behind in the log, and catches up later in key order.
	//
	// It should depend only on the record, and give one tenant for each key. A record for which it is
	// empty, such as a tombstone, keeps its place in its key's order. Results appear in the log and in Stats.
	Tenant func(*Record) string

	// DrainTimeout is how long a hand-over or a shutdown waits for running calls
	// before it cancels them. It is 20 s by default, which leaves time to commit
	// within the 30 s that Kubernetes allows.
	DrainTimeout time.Duration

	Retry       RetryPolicy
	DeadLetters DeadLetterPolicy
	Shed        ShedPolicy
	// Batch is for NewBatch alone.
	Batch BatchPolicy

	// Objective is how long a record may wait from publication to handling. If it
	// is set, a warning is logged when the wait reaches 80% of it.
	Objective time.Duration
	// PublishedAt replaces the record's timestamp as the start of its wait, for
	// example with a time from a header. A time before 1980 or after 2200, the zero
	// time included, is unknown: such a record has no wait, and is never shed.
	PublishedAt func(*Record) time.Time
	// Class sorts records into classes, such as event types, that Stats counts
	// apart. Classes beyond the first 32 are counted together as "other".
	Class func(*Record) string

	// OnAssigned is called before the first call for a partition, which waits for it for up to 5 s.
	// On RabbitMQ the topic is the queue, the partition is 0, and each subscription is an assignment.
	//
	// Each of the three callbacks runs on a goroutine of its own, with a context that has the values
	// of Run's and ends after 5 s. It may call the Consumer's methods. One that panics or
	// never returns is reported, and can neither lose a record nor hang a shutdown.
	OnAssigned func(ctx context.Context, topic string, partition int32)
	// OnRevoked is called once for each assignment, after its last call has returned, or 1 s after
	// that was cancelled. cause is nil for a hand-over or shutdown that finished its calls. That
	// waits for OnRevoked for up to 5 s, within DrainTimeout. Otherwise cause is [ErrDrainTimeout] or
	// [ErrPartitionLost], and the next owner may have begun.
	OnRevoked func(ctx context.Context, topic string, partition int32, cause error)
	// OnDeadLetter is called once a record's dead letter is safely written, for one record at a time.
	// cause has the text of the handler's last error, and is [Permanent] if that was. No work waits for
	// it, so it misses letters after a crash, or while those that it has yet to see take a quarter of MaxBufferBytes.
	OnDeadLetter func(ctx context.Context, r *Record, cause error)
}

// Ordering says which records of a partition run one at a time, in order.
type Ordering int

const (
	// ByKey orders records that have the same key. Those with no key, or an empty
	// one, are not ordered.
	ByKey Ordering = iota
	// ByPartition orders all of them, as a plain consumer does.
	ByPartition
	// Unordered orders none.
	Unordered
)

// RetryPolicy says when a failed record runs again. The wait doubles with each
// failure, and is jittered.
type RetryPolicy struct {
	// MinBackoff and MaxBackoff bound the wait. They are 100 ms and 30 s by default.
	MinBackoff, MaxBackoff time.Duration
}

// BatchPolicy says when a batch is handed over: as soon as any limit is reached.
type BatchPolicy struct {
	// MaxRecords is 500 by default.
	MaxRecords int
	// MaxBytes counts keys, values and headers, and is 1 MiB by default. A larger
	// record goes alone.
	MaxBytes int64
	// MaxWait is how long a record waits for others, 100 ms by default.
	MaxWait time.Duration
}

const (
	leastBufferBytes = 64 << 10
	mostConcurrency  = 1 << 20
)

// applyDefaults lets the default of each bound give way to the other bound, if the user set that.
func (c *Config) applyDefaults() {
	c.MinConcurrency = cmp.Or(c.MinConcurrency, 1)
	c.MaxConcurrency = consume.MaxConcurrency(c.MinConcurrency, c.MaxConcurrency)
	c.MaxBufferBytes = cmp.Or(c.MaxBufferBytes, 64<<20)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.DrainTimeout = cmp.Or(c.DrainTimeout, 20*time.Second)
	c.Retry.MaxBackoff = cmp.Or(c.Retry.MaxBackoff, max(30*time.Second, c.Retry.MinBackoff))
	c.Retry.MinBackoff = cmp.Or(c.Retry.MinBackoff, min(100*time.Millisecond, c.Retry.MaxBackoff))
	c.Batch.MaxRecords = cmp.Or(c.Batch.MaxRecords, 500)
	c.Batch.MaxBytes = cmp.Or(c.Batch.MaxBytes, min(1<<20, c.MaxBufferBytes))
	c.Batch.MaxWait = cmp.Or(c.Batch.MaxWait, 100*time.Millisecond)
}

// checkEach looks at the fields as the user gave them, one by one.
func (c *Config) checkEach(r setting.Reader) error {
	return errors.Join(
		checkCount(r, setting.MinConcurrency, c.MinConcurrency),
		checkCount(r, setting.MaxConcurrency, c.MaxConcurrency),
		checkCount(r, setting.MaxBufferBytes, c.MaxBufferBytes),
		checkCount(r, setting.BatchMaxRecords, c.Batch.MaxRecords),
		checkCount(r, setting.BatchMaxBytes, c.Batch.MaxBytes),
		checkDuration(r, setting.DrainTimeout, c.DrainTimeout),
		checkDuration(r, setting.Objective, c.Objective),
		checkDuration(r, setting.MinBackoff, c.Retry.MinBackoff),
		checkDuration(r, setting.MaxBackoff, c.Retry.MaxBackoff),
		checkDuration(r, setting.BatchMaxWait, c.Batch.MaxWait),
		checkDuration(r, setting.Timeout, c.Timeout),
		checkRate(r, c.RateLimit),
		c.DeadLetters.check(r),
		c.Shed.check(r),
	)
}

func checkCount[N int | int64 | float64](r setting.Reader, name setting.Name, n N) error {
	if n < 0 || math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return r.Errorf("%s is %v: make it positive%s", name, n, setting.OrDefault)
	}
	return nil
}

func checkRate(r setting.Reader, perSecond float64) error {
	const oneADay = 1.0 / (24 * 60 * 60)
	if perSecond > 0 && perSecond < oneADay {
		return r.Errorf("%s is %v records a second, under one a day: raise it, or use Pause", setting.RateLimit, perSecond)
	}
	return checkCount(r, setting.RateLimit, perSecond)
}

func checkDuration(r setting.Reader, name setting.Name, d time.Duration) error {
	const year = 365 * 24 * time.Hour
	switch {
	case d < 0 || d > year:
		return r.Errorf("%s is %s: make it positive and under a year%s", name, d, setting.OrDefault)
	case d > 0 && d < 100*time.Microsecond:
		return r.Errorf("%s is only %s: a bare number is nanoseconds, so give a unit, as in %d*time.Second", name, d, int64(d))
	default:
		return nil
	}
}

// checkTogether looks at the fields, with their defaults, against each other.
func (c *Config) checkTogether(r setting.Reader) error {
	switch {
	case c.MinConcurrency > c.MaxConcurrency:
		return r.Errorf("%s (%d) is above %s (%d): lower the first or raise the second",
			setting.MinConcurrency, c.MinConcurrency, setting.MaxConcurrency, c.MaxConcurrency)
	case c.MinConcurrency > mostConcurrency:
		return r.Errorf("%s is %d: lower it to %d or less", setting.MinConcurrency, c.MinConcurrency, mostConcurrency)
	case c.MaxConcurrency > mostConcurrency:
		return r.Errorf("%s is %d: lower it to %d or less", setting.MaxConcurrency, c.MaxConcurrency, mostConcurrency)
	case c.MaxBufferBytes < leastBufferBytes:
		return r.Errorf("%s is only %d bytes: raise it to %s or more; the default is %s",
			setting.MaxBufferBytes, c.MaxBufferBytes, r.Choose("64<<10", "64KiB"), r.Choose("64<<20", "64MiB"))
	case c.Ordering < ByKey || c.Ordering > Unordered:
		return r.Errorf("%s is %d: use ByKey, ByPartition or Unordered", setting.Ordering, c.Ordering)
	case c.Key != nil && c.Ordering != ByKey:
		return r.Errorf("%s is set, but %s is not %s and would ignore it: remove one of them",
			setting.Key, setting.Ordering, r.Choose("ByKey", "key"))
	case c.Tenant != nil && c.Ordering == ByPartition:
		return r.Errorf("%s is set, but %s is %s, under which every tenant waits for the others: remove one of them",
			setting.Tenant, setting.Ordering, r.Choose("ByPartition", "partition"))
	case c.Retry.MinBackoff > c.Retry.MaxBackoff:
		return r.Errorf("%s (%s) is above %s (%s): lower the first or raise the second",
			setting.MinBackoff, c.Retry.MinBackoff, setting.MaxBackoff, c.Retry.MaxBackoff)
	case c.Batch.MaxBytes > c.MaxBufferBytes:
		return r.Errorf("%s (%d) is above %s (%d), so no batch could fill: lower the first or raise the second",
			setting.BatchMaxBytes, c.Batch.MaxBytes, setting.MaxBufferBytes, c.MaxBufferBytes)
	default:
		return nil
	}
}

func (c *Config) settings(reader setting.Reader) (consume.Settings, error) {
	if err := c.checkEach(reader); err != nil {
		return consume.Settings{}, err
	}
	c.applyDefaults()
	if err := c.checkTogether(reader); err != nil {
		return consume.Settings{}, err
	}
	return consume.Settings{
		Settings: lifecycle.Settings{
			Budget:      c.MaxBufferBytes,
			CallRecords: c.Batch.MaxRecords,
			CallBytes:   c.Batch.MaxBytes,
			CallWait:    c.Batch.MaxWait,
		},
		Logger:         c.Logger,
		Reader:         reader,
		MinConcurrency: c.MinConcurrency,
		MaxConcurrency: c.MaxConcurrency,
		RateLimit:      c.RateLimit,
		Timeout:        c.Timeout,
		DrainTimeout:   c.DrainTimeout,
		Objective:      c.Objective,
		Backoff:        backoff.Exponential{Min: c.Retry.MinBackoff, Max: c.Retry.MaxBackoff},
		DeadLetters:    c.DeadLetters.limits(),
		Shed:           c.Shed.shedding(),
		Ordering:       consume.Ordering(c.Ordering),
		Key:            onRecord(c.Key),
		PublishedAt:    onRecord(c.PublishedAt),
		Class:          onRecord(c.Class),
		Tenant:         onRecord(c.Tenant),
		Callbacks:      c.callbacks(),
	}, nil
}

func (c *Config) callbacks() consume.Callbacks {
	callbacks := consume.Callbacks{OnAssigned: c.OnAssigned, OnRevoked: c.OnRevoked}
	if tell := c.OnDeadLetter; tell != nil {
		callbacks.OnDeadLetter = func(ctx context.Context, r *consume.Record, cause error) { tell(ctx, (*Record)(r), cause) }
	}
	return callbacks
}

// onRecord adapts a user's function, if there is one, to the engine's record.
func onRecord[T any](f func(*Record) T) func(*consume.Record) T {
	if f == nil {
		return nil
	}
	return func(r *consume.Record) T { return f((*Record)(r)) }
}
