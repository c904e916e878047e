package failure

import (
	"errors"
	"time"
)

// Kind is what a handler's error says about its cause.
type Kind uint8

// The kinds of outcome.
const (
	None        Kind = iota
	Unknown          // It may be the record or the dependency.
	Permanent        // The record is bad.
	Unavailable      // The dependency is down or overloaded.
)

// Failure is a classified error.
type Failure struct {
	Kind Kind
	// After is how long the dependency asked to be left alone, or 0.
	After time.Duration
	// NotCounted is for an Unknown failure that no other record's success can make the record's own.
	NotCounted bool
}

// Error marks an error with what the handler knows of it.
type Error struct {
	Failure
	Err error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Classify goes by the outermost mark of an error that is not nil. Among joined
// errors it prefers Unavailable, since an outage may be why the others failed.
func Classify(err error) Failure {
	if f := unavailableIn(err); f.Kind == Unavailable {
		return f
	}
	if marked, ok := errors.AsType[*Error](err); ok {
		return marked.Failure
	}
	return Failure{Kind: Unknown}
}

// unavailableIn returns the Unavailable with the longest wait that no other mark wraps, if there is one.
func unavailableIn(err error) (found Failure) {
	switch err := err.(type) { //nolint:errorlint // errors.As would stop at the first mark.
	case *Error:
		if err.Kind == Unavailable {
			return err.Failure
		}
	case interface{ Unwrap() error }:
		return unavailableIn(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, joined := range err.Unwrap() {
			if f := unavailableIn(joined); f.Kind == Unavailable && (found.Kind == None || f.After > found.After) {
				found = f
			}
		}
	}
	return found
}

// DetailedError is an error with more to say than may be logged, such as a reply that quotes its record.
type DetailedError struct {
	Err error
	// Detail goes only into the dead letter, after the error's text.
	Detail string
}

func (e *DetailedError) Error() string { return e.Err.Error() }
func (e *DetailedError) Unwrap() error { return e.Err }

// Wrapped is errors.AsType, but does not look into joined errors.
func Wrapped[E error](err error) (wrapped E, found bool) {
	for ; err != nil && !found; err = errors.Unwrap(err) {
		wrapped, found = err.(E) //nolint:errorlint // See above.
	}
	return wrapped, found
}
