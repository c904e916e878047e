package relay

import (
	"context"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

// Witness returns a source whose consumer adds the relay's timing to its vitals, and
// shows the relay's health routes that it still runs.
func (r *Relay) Witness(source headway.Source) headway.Source { return witnessedSource{source, r} }

type witnessedSource struct {
	headway.Source
	relay *Relay
}

func (s witnessedSource) Open(setup consume.Setup) (consume.Feed, error) {
	feed, err := s.Source.Open(setup)
	return witnessedFeed{consume.Relayed(feed, s.relay.timing.means), s.relay}, err
}

type witnessedFeed struct {
	consume.Feed
	relay *Relay
}

func (f witnessedFeed) Run(ctx context.Context, engine *consume.Engine) error {
	f.relay.engine.Store(engine)
	return f.Feed.Run(ctx, engine)
}
