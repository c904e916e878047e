package snapshot

import "context"

type earlyKey struct{}

// WithEarly asks an observer to call show as soon as a look has its commits and ends, before the slow steps. The
// Snapshot is still being filled, so show must neither change nor keep it. An observer with no slow steps need not call it.
func WithEarly(ctx context.Context, show func(*Snapshot)) context.Context {
	return context.WithValue(ctx, earlyKey{}, show)
}

// ShowEarly makes that call, if it was asked for.
func (s *Snapshot) ShowEarly(ctx context.Context) {
	if show, asked := ctx.Value(earlyKey{}).(func(*Snapshot)); asked && ctx.Err() == nil {
		show(s)
	}
}
