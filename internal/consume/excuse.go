package consume

import (
	"context"
	"time"
)

type excuseKey struct{}

// Excuse keeps a part of a call's time from the adaptive limit, which would take it for a queue at the dependency.
// Only the handler's own goroutine may call it, with the call's context.
func Excuse(ctx context.Context, wait time.Duration) {
	if w, found := ctx.Value(excuseKey{}).(*worker); found {
		w.excused = wait
	}
}
