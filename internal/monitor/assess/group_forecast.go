package assess

import "math"

// project visits each backlog with its projection. That is its owner's, because
// a member that takes its partitions in turn has no steady rate on any one of them.
func (g *group) project(visit func(*partition, projection)) {
	for _, o := range g.owners {
		var shared projection
		if o.busy() && g.trend.Rising() && g.history.verdict.rising {
			owners := []*owner{o}
			share := max(0, g.trendOf(owners, g.trend.Span).Growth) / g.trend.Growth
			shared = projection{
				backlog: float64(backlogOf(moving(owners))), out: outflowOf(moving(owners), max(o.onset, g.now-g.trend.Span)).Rate(),
				growth: share * g.trend.CurrentGrowth(), acceleration: share * g.trend.Acceleration(),
			}
		}
		for _, p := range o.partitions {
			switch {
			case p.frozen || g.tenantsHoldCommit(p):
				visit(p, projection{frozen: true, backlog: float64(p.unfinished()), growth: p.input.Rate()})
			case p.unfinished() > 0 && !p.ambiguous && !p.notYetWaiting():
				visit(p, shared)
			}
		}
	}
}

// groupLoss is what retention may do to a group.
type groupLoss struct {
	// earliest is over all partitions, threatened or not. It is infinite when nothing would be deleted.
	earliest   float64
	threatened []*partition
	worst      partitionLoss
}

// partitionLoss is a loss by one of a topic's two limits.
type partitionLoss struct {
	loss
	partition *partition
	// backlog and limit are in bytes if bySize, and else in seconds.
	bySize         bool
	backlog, limit float64
}

func (g *group) forecastLoss() groupLoss {
	all := groupLoss{earliest: math.Inf(1)}
	g.project(func(p *partition, c projection) {
		threatened := false
		consider := func(l *partitionLoss) {
			all.earliest = min(all.earliest, l.earliest)
			if !l.threatens(g.out.Status, g.reactionTime, g.watched() > 0) {
				return
			}
			threatened = true
			if all.worst.partition == nil || l.earliest < all.worst.earliest {
				all.worst = *l
			}
		}
		if l, applies := g.lossByRetentionTime(p, c); applies {
			consider(&l)
		}
		if l, applies := lossByRetentionBytes(p, c); applies {
			consider(&l)
		}
		if threatened {
			all.threatened = append(all.threatened, p)
		}
	})
	return all
}

func (g *group) lossByRetentionTime(p *partition, c projection) (partitionLoss, bool) {
	retention, limited := p.config.RetentionTime.Get()
	age, dated := p.out.TimeLagSeconds.Get()
	// Brokers delete by timestamp, however wrong it is.
	if stamp := p.position.Oldest.At; !stamp.IsZero() {
		age = max(0, g.now-g.seconds(stamp))
		dated = true
	}
	limit := retention.Seconds()
	return partitionLoss{loss: c.lossByAge(age, limit), partition: p, backlog: age, limit: limit}, limited && dated
}

func lossByRetentionBytes(p *partition, c projection) (partitionLoss, bool) {
	retention, limited := p.config.RetentionBytes.Get()
	size := &p.topic.size
	if !limited || size.usual() == 0 {
		return partitionLoss{}, false
	}
	limit := float64(retention)
	unread := float64(p.log.End-max(p.log.Start, p.position.Committed.Or(0))) * size.usual()
	room := (limit - unread) / size.recent() // In offsets.
	// The projection is the owner's, of which this partition has a share.
	share := float64(p.unfinished()) / max(c.backlog, 1)
	c.growth *= share
	c.acceleration *= share
	l := c.lossBySize(room, p.input.Rate(), unread/limit)
	return partitionLoss{loss: l, partition: p, bySize: true, backlog: unread, limit: limit}, true
}
