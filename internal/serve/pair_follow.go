package serve

import (
	"cmp"
	"context"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/saved"
	"github.com/headway/headway/internal/store"
)

// leader is what a follower knows of the copy that leads its cluster.
type leader struct {
	term, round int64
	// heardAt is when its last round came, or the wait for its first began.
	heardAt time.Time
	// address and cluster are those of its last round. sameAt is an address that has proved to lead to this copy's cluster.
	address, sameAt string
	cluster         saved.Cluster
	// unread says why its last round could not be read.
	unread string
}

// follow shows the leader's rounds, for as long as they come and are of the cluster that this copy is to watch.
func (s *seat) follow(ctx context.Context, standing store.Standing) {
	if s.tenure != nil && s.tenure.leads() {
		s.log.Warn("another copy has taken over the cluster")
		s.endTenure(false)
	}
	l := &s.leader
	if l.term != standing.Term || l.heardAt.IsZero() {
		l.term, l.heardAt = standing.Term, time.Now()
	}
	var round board.Round
	if standing.Round != l.round {
		round = s.fetchRound(ctx)
	}

	own := s.pair.board.Latest(s.name)
	measured := s.tenure != nil && s.tenure.measured.Load()
	if measured && own.Saved.Identity != "" && own.Saved == l.cluster {
		l.sameAt = l.address
	}
	same := l.address == "" || l.address == own.Address || l.address == l.sameAt
	switch {
	case time.Since(l.heardAt) > s.patience():
		s.workAlone(ctx, cmp.Or(l.unread, "the rounds of the copy that leads "+s.name+" do not arrive: check its log"))
	case !same && measured:
		s.workAlone(ctx, "the copy that leads "+s.name+" has it at another address, which is not known to be the same cluster: "+
			"give each cluster a name of its own")
	case !same:
		s.measure(ctx) // One round will tell.
	default:
		s.endTenure(false)
		s.setProblem("")
		if round.Report != nil {
			s.mirror(ctx, round)
		}
	}
}

// fetchRound returns one without a Report if it fails.
func (s *seat) fetchRound(ctx context.Context) board.Round {
	ctx, cancel := context.WithTimeout(ctx, s.pair.lease)
	defer cancel()
	l := &s.leader
	data, serial, err := s.pair.database.Round(ctx, s.name)
	if err != nil {
		l.unread = err.Error()
		return board.Round{}
	}
	l.round = serial
	round, err := board.DecodeRound(data)
	if err != nil {
		l.unread = "the rounds of the copy that leads " + s.name + " cannot be read, as from another release: " + err.Error()
		return board.Round{}
	}
	l.heardAt, l.address, l.cluster, l.unread = time.Now(), round.Address, round.Saved, ""
	return round
}

// mirror also copies the leader's state, to go on from if the database is lost.
func (s *seat) mirror(ctx context.Context, round board.Round) {
	ctx, cancel := context.WithTimeout(ctx, s.pair.lease)
	defer cancel()
	if copied, err := s.pair.database.Copy(ctx, s.name); err == nil { // The last one will do, and the survey reports the fault.
		s.store.Store(copied)
		s.informed = true
	}
	s.pair.board.Mirror(s.name, round)
}
