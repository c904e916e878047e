package headwayotel

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume/failure"
)

// An outcome is what the consumer makes of a call.
type outcome string

const (
	handled     outcome = "handled"
	permanent   outcome = "permanent"
	unavailable outcome = "unavailable"
	failed      outcome = "failed"
	panicked    outcome = "panic"
	cancelled   outcome = "cancelled"
	partial     outcome = "partial"
)

// end leaves out the error's text, which often quotes the record.
func end(span trace.Span, result outcome) {
	span.SetAttributes(outcomeKey.String(string(result)))
	if result != handled {
		span.SetAttributes(semconv.ErrorTypeKey.String(string(result)))
		span.SetStatus(codes.Error, string(result))
	}
	span.End()
}

// wasCancelled is true of a call that runs again whatever it returns. One that only timed out is judged by its result.
func wasCancelled(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }

func outcomeOf(ctx context.Context, err error) outcome {
	if wasCancelled(ctx) {
		return cancelled
	}
	return classify(err)
}

func classify(err error) outcome {
	switch {
	case err == nil:
		return handled
	case headway.IsUnavailable(err):
		return unavailable
	case headway.IsPermanent(err):
		return permanent
	}
	return failed
}

// outcomeOfBatch reads a result as [headway.NewBatch] does, and counts the records that it fails.
func outcomeOfBatch(ctx context.Context, err error, size int) (result outcome, failures int) {
	if wasCancelled(ctx) {
		return cancelled, size
	}
	if err == nil {
		return handled, 0
	}
	each, found := batchErrorIn(err)
	if !found {
		return classify(err), size
	}
	for i, one := range each {
		if i < 0 || i >= size {
			return failed, size
		}
		if one != nil {
			failures++
		}
	}
	switch failures {
	case 0:
		return handled, 0
	case size:
		return classify(err), size
	}
	return partial, failures
}

// batchErrorIn follows wrapping, but not errors.Join, whose other errors may concern any record.
func batchErrorIn(err error) (each headway.BatchError, found bool) {
	defer func() { _ = recover() }() // A nil pointer in an error panics when it is unwrapped.
	return failure.Wrapped[headway.BatchError](err)
}
