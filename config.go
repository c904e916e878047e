package headway

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/headway/headway/internal/backoff"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/consume/lifecycle"
)

// Config tunes a Consumer. The zero value is safe in production.
//
// The functions in it are called from several goroutines, and should be quick.
type Config struct {
	// MinConcurrency and MaxConcurrency bound the calls that run at once. Between
	// them the consumer seeks the least concurrency that gives full throughput; equal
	// values fix it. They are 1 and 256 by default.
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

func (c *Config) applyDefaults() {
	c.MinConcurrency, c.MaxConcurrency = cmp.Or(c.MinConcurrency, 1), cmp.Or(c.MaxConcurrency, consume.DefaultMaxConcurrency)
	c.MaxBufferBytes = cmp.Or(c.MaxBufferBytes, 64<<20)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.DrainTimeout = cmp.Or(c.DrainTimeout, 20*time.Second)
	// A default gives way to the bound that the user did set.
	c.Retry.MaxBackoff = cmp.Or(c.Retry.MaxBackoff, max(30*time.Second, c.Retry.MinBackoff))
	c.Retry.MinBackoff = cmp.Or(c.Retry.MinBackoff, min(100*time.Millisecond, c.Retry.MaxBackoff))
	c.Batch.MaxRecords = cmp.Or(c.Batch.MaxRecords, 500)
	c.Batch.MaxBytes = cmp.Or(c.Batch.MaxBytes, min(1<<20, c.MaxBufferBytes))
	c.Batch.MaxWait = cmp.Or(c.Batch.MaxWait, 100*time.Millisecond)
}

// checkEach looks at the fields as the user gave them, one by one.
func (c *Config) checkEach() error {
	return errors.Join(
		checkCount("Config.MinConcurrency", c.MinConcurrency), checkCount("Config.MaxConcurrency", c.MaxConcurrency),
		checkCount("Config.MaxBufferBytes", c.MaxBufferBytes),
		checkCount("Config.Batch.MaxRecords", c.Batch.MaxRecords), checkCount("Config.Batch.MaxBytes", c.Batch.MaxBytes),
		checkDuration("Config.DrainTimeout", c.DrainTimeout), checkDuration("Config.Objective", c.Objective),
		checkDuration("Config.Retry.MinBackoff", c.Retry.MinBackoff), checkDuration("Config.Retry.MaxBackoff", c.Retry.MaxBackoff),
		checkDuration("Config.Batch.MaxWait", c.Batch.MaxWait), checkDuration("Config.Timeout", c.Timeout),
		checkRate(c.RateLimit), c.DeadLetters.check(), c.Shed.check(),
	)
}

func checkCount[N int | int64 | float64](field string, n N) error {
	if n < 0 || math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return fmt.Errorf("%s is %v: make it positive, or leave it zero for the default", field, n)
	}
	return nil
}

func checkRate(perSecond float64) error {
	const field, oneADay = "Config.RateLimit", 1.0 / (24 * 60 * 60)
	if perSecond > 0 && perSecond < oneADay {
		return fmt.Errorf("%s is %v records a second, under one a day: raise it, or use Pause", field, perSecond)
	}
	return checkCount(field, perSecond)
}

func checkDuration(field string, d time.Duration) error {
	const year = 365 * 24 * time.Hour
	switch {
	case d < 0 || d > year:
		return fmt.Errorf("%s is %s: make it positive and under a year, or leave it zero for the default", field, d)
	case d > 0 && d < 100*time.Microsecond:
		return fmt.Errorf("%s is only %s: a bare number is nanoseconds, so give a unit, as in %d*time.Second", field, d, int64(d))
	default:
		return nil
	}
}

// checkTogether looks at the fields, with their defaults, against each other.
func (c *Config) checkTogether() error {
	switch {
	case c.MinConcurrency > c.MaxConcurrency:
		return fmt.Errorf("Config.MinConcurrency (%d) is above Config.MaxConcurrency (%d): lower the first or raise the second", c.MinConcurrency, c.MaxConcurrency)
	case c.MaxConcurrency > mostConcurrency:
		return fmt.Errorf("Config.MaxConcurrency is %d: lower it to %d or less", c.MaxConcurrency, mostConcurrency)
	case c.MaxBufferBytes < leastBufferBytes:
		return fmt.Errorf("Config.MaxBufferBytes is only %d bytes: raise it to 64<<10 or more; the default is 64<<20", c.MaxBufferBytes)
	case c.Ordering < ByKey || c.Ordering > Unordered:
		return fmt.Errorf("Config.Ordering is %d: use ByKey, ByPartition or Unordered", c.Ordering)
	case c.Key != nil && c.Ordering != ByKey:
		return errors.New("Config.Key is set, but Config.Ordering is not ByKey and would ignore it: remove one of them")
	case c.Retry.MinBackoff > c.Retry.MaxBackoff:
		return fmt.Errorf("Config.Retry.MinBackoff (%s) is above Config.Retry.MaxBackoff (%s): lower the first or raise the second", c.Retry.MinBackoff, c.Retry.MaxBackoff)
	case c.Batch.MaxBytes > c.MaxBufferBytes:
		return fmt.Errorf("Config.Batch.MaxBytes (%d) is above Config.MaxBufferBytes (%d), so no batch could fill: lower the first or raise the second", c.Batch.MaxBytes, c.MaxBufferBytes)
	default:
		return nil
	}
}

func (c *Config) settings() (consume.Settings, error) {
	if err := c.checkEach(); err != nil {
		return consume.Settings{}, err
	}
	c.applyDefaults()
	return consume.Settings{
		Settings: lifecycle.Settings{
			Budget:      c.MaxBufferBytes,
			CallRecords: c.Batch.MaxRecords, CallBytes: c.Batch.MaxBytes, CallWait: c.Batch.MaxWait,
		},
		MinConcurrency: c.MinConcurrency, MaxConcurrency: c.MaxConcurrency, RateLimit: c.RateLimit, Timeout: c.Timeout,
		DeadLetters: c.DeadLetters.limits(),
		Shed:        consume.Shedding{Sheddable: onRecord(c.Shed.Sheddable), After: c.Shed.After, Keep: c.Shed.Keep, Postpone: c.Shed.Topic != ""},
		Logger:      c.Logger, DrainTimeout: c.DrainTimeout, Objective: c.Objective,
		Backoff:  backoff.Exponential{Min: c.Retry.MinBackoff, Max: c.Retry.MaxBackoff},
		Ordering: consume.Ordering(c.Ordering), Key: onRecord(c.Key),
		PublishedAt: onRecord(c.PublishedAt), Class: onRecord(c.Class),
	}, c.checkTogether()
}

// onRecord adapts a user's function, if there is one, to the engine's record.
func onRecord[T any](f func(*Record) T) func(*consume.Record) T {
	if f == nil {
		return nil
	}
	return func(r *consume.Record) T { return f((*Record)(r)) }
}
