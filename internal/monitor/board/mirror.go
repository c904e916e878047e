package board

import (
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// Round is a cluster's round as it was published, for another copy of the server to show.
type Round struct {
	// Address is a digest of where the cluster was reached.
	Address string         `json:"address"`
	ID      string         `json:"id"`
	Saved   saved.Cluster  `json:"saved"`
	Took    time.Duration  `json:"took"`
	Report  *report.Report `json:"report"`
}

// Latest returns a cluster's latest round, which has no Report if there has been none.
func (b *Board) Latest(cluster string) Round {
	c, _ := b.watched(cluster)
	return Round{Address: c.Unreached().Identity, ID: c.ID, Saved: c.Saved, Took: c.RoundTook, Report: c.Report}
}

// Mirror shows a round that another copy has published and stored, unless it is stale or a later one is shown.
func (b *Board) Mirror(cluster string, round Round) {
	was, watched := b.watched(cluster)
	at := round.Report.ObservedAt
	if !watched || time.Since(at) > StaleAfter(was.Interval) || (was.Report != nil && !at.After(was.Report.ObservedAt)) {
		return
	}
	next := was
	next.ID, next.Saved, next.address, next.Report, next.RoundTook = round.ID, round.Saved, was.Address, round.Report, round.Took
	if round.Saved.Identity != "" {
		next.remembered = round.Saved
	}
	b.switchPast(&was, &next)
	b.history.Record(cluster, round.Report)
	b.show(&next)
}

// HeardPoll is a gate's latest poll, for the copy that leads its cluster to count.
type HeardPoll struct {
	Poll
	At     time.Time
	Life   time.Duration
	Steady int
}

// Polls returns those of a cluster's gates that count.
func (b *Board) Polls(cluster string) (polls []HeardPoll) {
	g, now := &b.gates, time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forget(now)
	for key, h := range g.heard {
		if key.topic.Cluster == cluster && h.live(now) {
			polls = append(polls, HeardPoll{h.Poll, h.at, h.life, h.steady})
		}
	}
	return polls
}

// AddPolls counts what another copy has heard, and reports whether any of it still counts.
func (b *Board) AddPolls(polls []HeardPoll) (live bool) {
	g, now := &b.gates, time.Now()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range polls {
		h := heardGate{p.Poll, p.At, p.Life, p.Steady}
		if last, room := g.last(p.Poll); room && h.live(now) && h.at.After(last.at) {
			g.heard[p.key()] = h
		}
		live = live || h.live(now)
	}
	return live
}
