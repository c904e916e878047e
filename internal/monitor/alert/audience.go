package alert

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/lists"
)

// audience is whose incidents a receiver is told of. The zero audience is told of none.
type audience struct {
	everyone bool
	owners   []string
	// monitor adds the monitor's own troubles, for when no receiver hears everything.
	monitor bool
}

func (au audience) hears(ch change) bool {
	if au.everyone {
		return !ch.ownerOnly
	}
	return slices.Contains(au.owners, ch.team.Owner) || (au.monitor && ch.wholeCluster)
}

// since returns what a receiver that had another audience must be told of the incidents that are open, given their openings.
func (au audience) since(former audience, openings []change, now time.Time) (missed []change) {
	for _, ch := range openings {
		switch heard, hears := former.hears(ch), au.hears(ch); {
		case hears && !heard:
			missed = append(missed, ch)
		case heard && !hears:
			missed = append(missed, ch.withdrawn("Its alerts no longer go to this webhook", now))
		}
	}
	return missed
}

func (au audience) pick(changes []change) []change { return lists.Filter(changes, au.hears) }

// audienceOf is that which a receiver had in an earlier run.
func (s *storedCluster) audienceOf(receiver string) audience {
	owners := s.Owners[receiver]
	return audience{
		everyone: len(owners) == 0 && slices.Contains(s.Receivers, receiver), owners: owners,
		monitor: len(owners) > 0 && len(s.Owners) == len(s.Receivers),
	}
}
