package relay

import (
	"context"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/setting"
)

// wrapSource returns a source whose consumer adds the relay's timing to its vitals, names
// settings as flags, and shows the relay's health routes that it still runs.
func (r *Relay) wrapSource(source headway.Source) headway.Source { return relaySource{source, r} }

type relaySource struct {
	headway.Source
	relay *Relay
}

// Reader is found by [setting.ReaderOf].
func (relaySource) Reader() setting.Reader { return setting.Relay }

func (s relaySource) Open(setup consume.Setup) (consume.Feed, error) {
	feed, err := s.Source.Open(setup)
	return relayFeed{consume.Relayed(feed, s.relay.timing.means), s.relay}, err
}

type relayFeed struct {
	consume.Feed
	relay *Relay
}

func (f relayFeed) Run(ctx context.Context, engine *consume.Engine) error {
	f.relay.engine.Store(engine)
	return f.Feed.Run(ctx, engine)
}
