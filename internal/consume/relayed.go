package consume

import (
	"context"

	"github.com/headway/headway/internal/vitals"
)

// Relayed returns a feed whose engine says in its vitals that it is a relay, and
// what the relay knows of its calls. It also retries held records, because the
// service can be mended with no restart of the relay.
func Relayed(feed Feed, timing func() vitals.Relay) Feed { return relayed{feed, timing} }

type relayed struct {
	Feed
	timing func() vitals.Relay
}

func (r relayed) Run(ctx context.Context, e *Engine) error {
	e.mu.Lock()
	e.recent.relay = r.timing
	e.policy.RetriesHeld = true
	e.mu.Unlock()
	return r.Feed.Run(ctx, e)
}
