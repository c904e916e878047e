package assess

import "math"

// courses forecasts by owner, because one that takes its partitions in turn has
// no steady rate on any one of them.
func (g *group) courses(visit func(*partition, course)) {
	for _, o := range g.owners {
		var shared course
		if o.busy() && g.trend.rising() {
			owners := []*owner{o}
			share := max(0, g.trendOf(owners, g.trend.span).growth) / g.trend.growth
			shared = course{
				backlog: float64(backlogOf(moving(owners))), out: outflowOf(moving(owners), max(o.onset, g.now-g.trend.span)).rate(),
				growth: share * g.trend.currentGrowth(), acceleration: share * g.trend.acceleration(),
			}
		}
		for _, p := range o.partitions {
			switch {
			case p.frozen:
				visit(p, course{frozen: true, backlog: float64(p.waiting), growth: p.input.rate()})
			case p.waiting > 0 && !p.ambiguous && !p.notYetWaiting():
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
	g.courses(func(p *partition, c course) {
		threatened := false
		for _, lossBy := range [...]func(*partition, course) (partitionLoss, bool){g.lossByRetentionTime, lossByRetentionBytes} {
			l, applies := lossBy(p, c)
			if !applies {
				continue
			}
			all.earliest = min(all.earliest, l.earliest)
			if !l.threatens(g.out.Status, g.reactionTime, g.watched() > 0) {
				continue
			}
			threatened = true
			if all.worst.partition == nil || l.earliest < all.worst.earliest {
				all.worst = l
			}
		}
		if threatened {
			all.threatened = append(all.threatened, p)
		}
	})
	return all
}

func (g *group) lossByRetentionTime(p *partition, c course) (partitionLoss, bool) {
	retention, limited := p.config.RetentionTime.Get()
	age, dated := p.out.TimeLagSeconds.Get()
	// Brokers delete by timestamp, however wrong it is.
	if stamp := p.position.Oldest.At; !stamp.IsZero() {
		age, dated = max(0, g.now-g.seconds(stamp)), true
	}
	limit := retention.Seconds()
	return partitionLoss{loss: c.lossByAge(age, limit), partition: p, backlog: age, limit: limit}, limited && dated
}

func lossByRetentionBytes(p *partition, c course) (partitionLoss, bool) {
	retention, limited := p.config.RetentionBytes.Get()
	size := &p.topic.size
	if !limited || size.usual() == 0 {
		return partitionLoss{}, false
	}
	limit := float64(retention)
	unread := float64(p.log.End-p.head) * size.usual()
	room := (limit - unread) / size.recent() // In offsets.
	// The course is the owner's, of which this partition has a share.
	share := float64(p.waiting) / max(c.backlog, 1)
	c.growth *= share
	c.acceleration *= share
	l := c.lossBySize(room, p.input.rate(), unread/limit)
	return partitionLoss{loss: l, partition: p, bySize: true, backlog: unread, limit: limit}, true
}
