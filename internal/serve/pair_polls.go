package serve

import (
	"strings"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/saved"
)

const (
	pollsKind, pollsVersion = "polls", 1
	// pollsEvery is well within the time for which a gate's poll counts.
	pollsEvery = 2 * time.Second
)

// polls passes what producers' gates tell a follower on to the leader, whose rounds add it up.
type polls struct{ at time.Time }

func (p *polls) exchange(s *seat, leads bool) {
	if time.Since(p.at) < pollsEvery {
		return
	}
	p.at = time.Now()
	b, values, prefix := s.pair.board, s.pair.shared, s.name+"\x00"
	if leads {
		for key, value := range values.Load(saved.Cluster{}, pollsKind) {
			if !strings.HasPrefix(key, prefix) {
				continue
			}
			if heard, err := saved.Decode[[]board.HeardPoll](pollsVersion, value); err != nil || !b.AddPolls(heard) {
				values.Save(saved.Cluster{}, saved.Change{Kind: pollsKind, Key: key}) // Its copy may be gone.
			}
		}
		return
	}
	if heard := b.Polls(s.name); len(heard) > 0 {
		values.Save(saved.Cluster{}, saved.Change{Kind: pollsKind, Key: prefix + s.pair.id, Value: saved.Encode(pollsVersion, heard)})
	}
}
