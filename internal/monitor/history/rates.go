package history

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// counter dates a group's rates. Those of a Report are means over its window, so a chart of them would show a burst late and
// flattened. Input is counted from round to round instead. A commit is spread over the rounds since its owner's last, which is
// when the work was done; until every owner with work has committed, a round keeps the Report's output.
type counter struct {
	at time.Time
	// positions are updated in place, and topics say whose they are. A large cluster has very many, so they hold no name.
	positions []position
	topics    []topicRun
	// working holds, for each owner with a backlog, when its work on the next commit began.
	working map[string]time.Time
	// open are the latest rounds, oldest first, to which a commit may still add.
	open []openRound
}

// position is a partition as the last round left it. An offset that is not known is negative.
type position struct {
	next, end int64
	// done is next, plus the offsets that are finished above it.
	done      int64
	partition int32
}

// topicRun is a topic and the index of its first position.
type topicRun struct {
	name  string
	first int
}

// work is what one owner has finished since the last round, and whether more waits.
type work struct {
	done  int64
	waits bool
}

type openRound struct {
	at  time.Time
	out float64
}

// count corrects the rates of the latest rounds, the last of which is g's. Where offsets cannot be compared, they stay the Report's.
// It returns the earlier rounds that it has changed, oldest first, each by how far back it is.
func (c *counter) count(g *report.Group, at time.Time, rounds *ring) (revised []int) {
	before := *c
	*c = counter{at: at, positions: before.positions, topics: before.topics}
	if !at.After(before.at) || !c.leadsTo(g) {
		c.restart(g)
		return nil
	}

	written, owners := c.advance(g)
	if g.InPerSecond.Known() {
		rounds.latest(0).in = float32(float64(written) / at.Sub(before.at).Seconds())
	}
	// A share group's offset also passes records that were given up.
	if !g.OutPerSecond.Known() || g.Kind == report.Share {
		return nil
	}

	c.open, c.working = before.open, map[string]time.Time{}
	c.open = append(c.open, openRound{at: at})
	// A commit is spread over a window at most: what lies further back was a stall.
	earliest, settled := at.Add(-time.Duration(g.WindowSeconds*float64(time.Second))), at
	for owner, w := range owners {
		began, working := before.working[owner]
		if !working {
			began = before.at
		} else if began.Before(earliest) && earliest.Before(before.at) {
			began = earliest
		}
		if w.done > 0 {
			c.spread(w.done, began)
		} else if w.waits {
			c.working[owner] = began
			settled = slices.MinFunc([]time.Time{settled, began}, time.Time.Compare)
		}
	}
	for len(c.open) > 0 && (!c.open[0].at.After(settled) || len(c.open) == keptRounds) {
		rounds.latest(len(c.open) - 1).out = float32(c.open[0].out)
		if c.open = c.open[1:]; len(c.open) > 0 {
			revised = append(revised, len(c.open))
		}
	}
	return revised
}

// spread adds a commit to the rounds after the time at which work on it began.
func (c *counter) spread(offsets int64, began time.Time) {
	for i := range c.open {
		if c.open[i].at.After(began) {
			c.open[i].out += float64(offsets) / c.at.Sub(began).Seconds()
		}
	}
}

// advance moves the positions to a round that they lead to.
func (c *counter) advance(g *report.Group) (written int64, owners map[string]*work) {
	owners = make(map[string]*work, g.Members.Or(0))
	for i := range g.Partitions {
		p, from := &g.Partitions[i], c.positions[i]
		c.positions[i] = positionOf(p)
		if slices.Contains(p.Notes, report.Unsubscribed) {
			continue
		}
		owner := p.LastOwner
		if p.Owner != nil {
			owner = p.Owner.ID
		} else if g.Members.Or(1) == 0 {
			owner = "" // Whoever comes next did not work while the group was empty.
		}
		w := owners[owner]
		if w == nil {
			w = new(work)
			owners[owner] = w
		}
		written += c.positions[i].end - from.end
		if from.next >= 0 {
			// A count that goes and comes back, as stale vitals make it, is not new work.
			c.positions[i].done = max(c.positions[i].done, from.done)
			w.done += max(doneTo(p)-from.done, 0)
		}
		w.waits = w.waits || p.Backlog.Or(0) > 0
	}
	return written, owners
}

// restart takes the positions of a round that cannot be compared with the last.
func (c *counter) restart(g *report.Group) {
	c.positions, c.topics = c.positions[:0], nil
	if g.UnmeasuredPartitions > 0 {
		return
	}
	if cap(c.positions) != len(g.Partitions) {
		c.positions = make([]position, 0, len(g.Partitions))
	}
	for i := range g.Partitions {
		p := &g.Partitions[i]
		if i == 0 || p.Topic != g.Partitions[i-1].Topic {
			c.topics = append(c.topics, topicRun{p.Topic, i})
		}
		c.positions = append(c.positions, positionOf(p))
	}
}

func positionOf(p *report.Partition) position {
	return position{next(p), p.End.Or(unknown), max(next(p), doneTo(p)), p.Partition}
}

// next is the offset that the group reads next. What expired before it was read is no work.
func next(p *report.Partition) int64 {
	committed, known := p.Committed.Get()
	if !known {
		return unknown
	}
	return max(committed, p.Start.Or(0))
}

// doneTo is where the commit would be if all that is finished lay below it.
func doneTo(p *report.Partition) int64 {
	if slices.Contains(p.Notes, report.FinishedAhead) {
		return p.End.Or(0) - p.Backlog.Or(0)
	}
	return p.Committed.Or(0)
}

// leadsTo reports whether a round measured the same partitions as the last, with no offset going back.
func (c *counter) leadsTo(g *report.Group) bool {
	if g.UnmeasuredPartitions > 0 || len(g.Partitions) == 0 || len(g.Partitions) != len(c.positions) {
		return false
	}
	topics := c.topics
	for i, from := range c.positions {
		if len(topics) > 1 && topics[1].first == i {
			topics = topics[1:]
		}
		p := &g.Partitions[i]
		if p.Topic != topics[0].name || p.Partition != from.partition ||
			from.end < 0 || p.End.Or(unknown) < from.end || next(p) < from.next {
			return false
		}
	}
	return true
}
