package consume

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

type testKey struct{}

func describeContext(ctx context.Context) string {
	deadline, _ := ctx.Deadline()
	err := ctx.Err() // Before anything that arms it.
	child, cancel := context.WithCancel(ctx)
	defer cancel()
	done := false
	select {
	case <-ctx.Done():
		done = true
	default:
	}
	return fmt.Sprint(deadline.UnixNano(), err, done, context.Cause(ctx), context.Cause(child), ctx.Value(testKey{}))
}

func TestACallsContextIsLikeTheStandardOneWheneverItIsFirstUsed(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(500) {
			random := rand.New(rand.NewPCG(seed, 0))
			parent, lose := context.WithCancelCause(context.WithValue(t.Context(), testKey{}, "value"))
			want, cancel := context.WithTimeoutCause(parent, time.Second, ErrTimeout)
			got, ended := newTimeoutContext(&worker{ctx: parent}, time.Second), false
			for range 8 {
				switch step := random.IntN(6); {
				case step == 0 && (ended || want.Err() == nil): // If both befall a call that never looked, it is told of the loss.
					lose(ErrPartitionLost)
				case step == 1 && !ended:
					cancel()
					ended = true
					if timedOut := got.end(); timedOut != errors.Is(context.Cause(want), ErrTimeout) {
						t.Fatalf("seed %d: timed out is %v, but the cause is %v", seed, timedOut, context.Cause(want))
					}
				case step == 2:
					if got, want := describeContext(got), describeContext(want); got != want {
						t.Fatalf("seed %d: the context is %s, want %s", seed, got, want)
					}
				default:
					time.Sleep(400 * time.Millisecond)
					synctest.Wait()
				}
			}
			cancel()
			lose(nil)
		}
	})
}
