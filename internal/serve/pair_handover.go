package serve

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/saved"
)

const (
	handoverKind, handoverVersion = "handover", 1
	// handoverLife is how long one waits for a leader that watches the same cluster.
	handoverLife = 24 * time.Hour
)

// handover passes what a copy announced by itself on to the leader, which may never have seen it and would then never close it.
type handover struct {
	alert.Handover
	At time.Time `json:"at"`
}

// handOver comes after the end of a tenure that worked alone.
func (s *seat) handOver() {
	last := s.pair.board.Latest(s.name)
	for _, home := range []saved.Cluster{last.Saved, {Name: s.name, Identity: last.Address}} {
		if open := alert.LeftOpen(s.store.Load(), home); !open.Empty() {
			value := saved.Encode(handoverVersion, handover{open, time.Now()})
			s.pair.shared.Save(saved.Cluster{}, saved.Change{Kind: handoverKind, Key: s.name + "\x00" + rand.Text(), Value: value})
		}
	}
}

// takeHandovers is the leader's part.
func (s *seat) takeHandovers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.pair.tick)
	defer cancel()
	for key, value := range s.pair.shared.Load(saved.Cluster{}, handoverKind) {
		if !strings.HasPrefix(key, s.name+"\x00") {
			continue
		}
		h, err := saved.Decode[handover](handoverVersion, value)
		if err != nil {
			continue // It is for a leader of a later release.
		}
		if time.Since(h.At) > handoverLife || s.tenure.alerter.TakeUp(ctx, h.Handover) {
			s.store.Load().Flush()
			s.pair.shared.Save(saved.Cluster{}, saved.Change{Kind: handoverKind, Key: key})
		}
	}
}
