package consume

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"

	"github.com/headway/headway/internal/consume/failure"
	"github.com/headway/headway/internal/setting"
)

// longestCause bounds the text that is kept of an error.
const longestCause = 1024

// Shedding says which late records need not be handled. It is off without Sheddable.
type Shedding struct {
	Sheddable func(*Record) bool
	After     time.Duration
	// Keep is the share of them that is handled all the same.
	Keep float64
	// Postpone moves the rest to the Outbox; otherwise they are dropped.
	Postpone bool
}

// result is what a call came to for one item, or for all of them.
type result struct {
	failed
	class string
	shed  bool
}

// failed describes an error. Its detail is for the dead letter alone.
type failed struct {
	failure.Failure
	cause, detail string
	panicked      bool
}

// call runs the handler on a worker's items, outside the lock.
func (e *Engine) call(w *worker) {
	for _, item := range w.items {
		r := &item.Record
		if attempt := item.Attempt(); attempt > 1 {
			// The handler may have kept the last one, so that must not change.
			again := *r
			again.Attempt, r = attempt, &again
		}
		w.results = append(w.results, result{})
		res := &w.results[len(w.results)-1]
		if e.settings.Class != nil {
			res.class = callUser(e, setting.Class, e.settings.Class, r, "")
		}
		res.shed = e.settings.Shed.Sheddable != nil && e.sheds(item, r)
		if !res.shed {
			w.records, w.errs = append(w.records, r), append(w.errs, nil)
		}
	}
	var err error
	if len(w.records) > 0 {
		err = e.invoke(w)
	}
	w.doneAt = time.Since(e.epoch)
	e.classify(w, err)
}

func (e *Engine) sheds(item *Item, r *Record) bool {
	s := &e.settings.Shed
	return item.Published != 0 && time.Since(time.Unix(0, item.Published)) > s.After &&
		callUser(e, setting.Sheddable, s.Sheddable, r, false) && rand.Float64() >= s.Keep
}

func (e *Engine) invoke(w *worker) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = &panicError{value: p, stack: debug.Stack()}
		}
	}()
	w.excused = 0
	if e.settings.Timeout == 0 {
		return e.settings.Handler(w.ctx, w.records, w.errs)
	}
	ctx := newTimeoutContext(w, e.settings.Timeout)
	returned := false
	defer func() { w.timedOut = ctx.end() && returned }() // A late panic is no timeout.
	err = e.settings.Handler(ctx, w.records, w.errs)
	returned = true
	return err
}

type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprint("panic: ", p.value) }

// classify turns the errors of a call into its results.
func (e *Engine) classify(w *worker, ofAll error) {
	w.failedWhole = ofAll != nil && len(w.records) > 1
	if ofAll == nil && len(w.errs) == 1 && w.errs[0] == nil {
		return
	}
	var shared failed
	if ofAll != nil {
		shared = describe(ofAll)
	}
	sent, warned := 0, false
	for i := range w.results {
		res := &w.results[i]
		if res.shed {
			continue
		}
		err := ofAll
		res.failed = shared
		if err == nil && w.errs[sent] != nil {
			err = w.errs[sent]
			res.failed = describe(err)
		}
		sent++
		if err != nil && !warned && w.ctx.Err() == nil {
			e.warnOfFailure(w.items[i], res.cause, err)
			warned = true
		}
	}
}

// Classify is what the engine makes of an error that is not nil.
func Classify(err error) failure.Failure { return describe(err).Failure }

// describe runs the user's Unwrap and Error methods, which panic for a nil
// pointer in an error.
func describe(err error) (f failed) {
	defer func() {
		if recover() != nil {
			f.Failure = failure.Failure{Kind: failure.Unknown}
			f.cause = fmt.Sprintf("an error of type %T that panics when it is read; is it a nil pointer?", err)
		}
	}()
	f = failed{Failure: failure.Classify(err), cause: err.Error()}
	_, f.panicked = err.(*panicError) //nolint:errorlint // It is never wrapped.
	if len(f.cause) > longestCause {
		f.cause = strings.ToValidUTF8(f.cause[:longestCause], "") + "..."
	}
	if detailed, found := errors.AsType[*failure.DetailedError](err); found {
		f.detail = ": " + detailed.Detail
	}
	return f
}
