package headway_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

func offsetsOf(batch []*headway.Record) (offsets []int64) {
	for _, r := range batch {
		offsets = append(offsets, r.Offset)
	}
	return offsets
}

// startBatches notes each batch, and fails the first with an error.
func startBatches(t *testing.T, policy headway.BatchPolicy, first error) (*rig, *journal) {
	t.Helper()
	var calls journal
	config := fixed(1)
	config.Batch = policy
	return start(t, config, func(_ context.Context, batch []*headway.Record) error {
		calls.add("%v", offsetsOf(batch))
		err := first
		first = nil
		return err
	}), &calls
}

func TestBatchesClose(t *testing.T) {
	bubble(t, "by count, then by wait", func(t *testing.T) {
		r, calls := startBatches(t, headway.BatchPolicy{MaxRecords: 3, MaxWait: time.Second}, nil)
		r.send(0, "a", "b", "c", "a")
		pass(999 * time.Millisecond)
		r.send(0, "a")
		calls.want(t, "[0 1 2]")
		pass(time.Millisecond)
		calls.want(t, "[0 1 2] [3 4]")
	})
	bubble(t, "by bytes, with a larger record alone", func(t *testing.T) {
		r, calls := startBatches(t, headway.BatchPolicy{MaxBytes: 100}, nil)
		for _, size := range []int{40, 40, 40, 500, 100} {
			r.sendRecords(0, consume.Record{Value: make([]byte, size)})
		}
		calls.want(t, "[0 1] [2] [3] [4]")
	})
	bubble(t, "across partitions", func(t *testing.T) {
		r, calls := startBatches(t, headway.BatchPolicy{MaxRecords: 2}, nil)
		r.send(0, "a")
		r.send(1, "a")
		calls.want(t, "[0 0]")
	})
	bubble(t, "at once when the buffer can hold no more", func(t *testing.T) {
		r := start(t, headway.Config{MaxBufferBytes: 64 << 10, Batch: headway.BatchPolicy{MaxWait: time.Hour}},
			func(context.Context, []*headway.Record) error { return nil })
		for range 400 {
			r.send(0, "a")
		}
		if s := r.Stats(); s.Handled < 300 {
			t.Errorf("%d handled", s.Handled)
		}
	})
}

func TestBatchFailures(t *testing.T) {
	for name, c := range map[string]struct {
		err      error
		progress string
	}{
		"a BatchError fails its record and the key's later ones": {headway.BatchError{0: errBoom}, "{0 [{2 4}]}"},
		"also when wrapped":              {fmt.Errorf("writing: %w", headway.BatchError{2: errBoom}), "{2 [{3 4}]}"},
		"an empty one fails none":        {headway.BatchError{}, "{4 []}"},
		"another error fails all":        {errBoom, "{0 []}"},
		"so does one joined to it":       {errors.Join(headway.BatchError{2: errBoom}, errBoom), "{0 []}"},
		"so does an index outside of it": {headway.BatchError{4: errBoom}, "{0 []}"},
	} {
		bubble(t, name, func(t *testing.T) {
			r, _ := startBatches(t, headway.BatchPolicy{MaxRecords: 4}, c.err)
			r.send(0, "a", "a", "b", "c")
			r.wantProgress(0, c.progress)
			pass(time.Minute)
			r.wantProgress(0, "{4 []}")
		})
	}
	bubble(t, "a batch cancelled for one partition runs again for the other", func(t *testing.T) {
		r := start(t, headway.Config{Batch: headway.BatchPolicy{MaxRecords: 2}}, func(ctx context.Context, batch []*headway.Record) error {
			if len(batch) == 2 {
				<-ctx.Done()
			}
			return nil
		})
		r.send(0, "a")
		r.send(1, "a")
		if p := r.revoke(0); p.Commit != 0 {
			t.Errorf("handed over %v", p)
		}
		r.wantProgress(1, "{1 []}")
	})
}

func TestMarksAroundAndWithinABatchError(t *testing.T) {
	permanent, unavailable := headway.Permanent(errBoom), headway.Unavailable(errBoom)
	const soon, late, dead = "retried soon", "retried late", "dead-lettered"
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"Unavailable holds for an entry":     {headway.Unavailable(headway.BatchError{0: errBoom}), soon},
		"so does Permanent":                  {fmt.Errorf("writing: %w", headway.Permanent(headway.BatchError{0: errBoom})), dead},
		"so does RetryAfter":                 {headway.RetryAfter(headway.BatchError{0: errBoom}, time.Hour), late},
		"also for one that is Unavailable":   {headway.RetryAfter(headway.BatchError{0: unavailable}, time.Hour), late},
		"and for a batch that names none":    {headway.RetryAfter(headway.BatchError{0: nil}, time.Hour), late},
		"an entry's own Permanent holds":     {headway.Unavailable(headway.BatchError{0: permanent}), dead},
		"an entry's own Unavailable holds":   {headway.Permanent(headway.BatchError{0: unavailable}), soon},
		"of joined marks, Unavailable holds": {errors.Join(permanent, unavailable), soon},
		"with the longest wait":              {errors.Join(unavailable, headway.RetryAfter(errBoom, time.Hour)), late},
		"of nested marks, the outer holds":   {headway.Permanent(unavailable), dead},
	} {
		bubble(t, name, func(t *testing.T) {
			// An error that lost its mark would be given up at its second failure.
			r := start(t, headway.Config{DeadLetters: headway.DeadLetterPolicy{GiveUpAfter: time.Millisecond}},
				func(context.Context, []*headway.Record) error { return c.err })
			r.send(0, "a")
			pass(10 * time.Second)
			got := fmt.Sprintf("%d failures, and dead letters %v", r.Stats().Failed, r.deadLetters())
			switch failed, letters := r.Stats().Failed, len(r.deadLetters()); {
			case failed == 1 && letters == 1:
				got = dead
			case failed == 1:
				got = late
			case failed > 2 && letters == 0:
				got = soon
			}
			if got != c.want {
				t.Errorf("it is %s, want %s", got, c.want)
			}
		})
	}
}
