package assess

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// queueLoss is a loss by one of a queue's limits.
type queueLoss struct {
	loss
	// evidence is worded only for a loss that threatens.
	evidence func() string
}

func (q *queue) project() projection {
	c := projection{frozen: q.out.Status == report.Stalled, backlog: q.depth, out: q.out.OutPerSecond.Or(0)}
	if q.trend.Rising() {
		c.growth, c.acceleration = q.trend.CurrentGrowth(), q.trend.Acceleration()
	}
	return c
}

// forecastLosses returns a loss for each of the queue's limits, earliest first.
func (q *queue) forecastLosses() (losses []queueLoss) {
	if q.seen.Ready == 0 {
		return nil // No limit takes what a consumer holds.
	}
	c, ready := q.project(), float64(q.seen.Ready)
	if ttl, limited := q.seen.TTL.Get(); limited && q.out.TimeLagSeconds.Known() {
		l := c.lossByAge(q.age, ttl.Seconds())
		if q.undated {
			l.earliest = 0
		}
		losses = append(losses, queueLoss{l, func() string {
			return q.waited() + ", and the message TTL is " + human.Seconds(ttl.Seconds())
		}})
	}
	withRoom := func(room float64) loss { return c.lossBySize(room, q.out.InPerSecond.Or(0), ready/(ready+room)) }
	if limit, limited := q.seen.MaxLength.Get(); limited {
		losses = append(losses, queueLoss{withRoom(float64(limit - q.seen.Ready)), func() string {
			return fmt.Sprintf("%s of a max-length of %s are ready", human.Count(q.seen.Ready), human.Count(limit))
		}})
	}
	if limit, limited := q.seen.MaxBytes.Get(); limited && q.seen.ReadyBytes.Or(0) > 0 {
		bytes := q.seen.ReadyBytes.Or(0)
		losses = append(losses, queueLoss{withRoom(float64(limit-bytes) / float64(bytes) * ready), func() string {
			return fmt.Sprintf("%s of a max-length-bytes of %s are ready", human.Bytes(bytes), human.Bytes(limit))
		}})
	}
	if q.delays() { // It is meant to fill, so only a limit that it has reached does harm.
		losses = slices.DeleteFunc(losses, func(l queueLoss) bool { return l.used < 1 })
	}
	slices.SortFunc(losses, func(a, b queueLoss) int { return cmp.Compare(a.earliest, b.earliest) })
	return losses
}

func (q *queue) waited() string {
	if q.undated {
		return "The oldest message has waited at least " + human.Seconds(q.out.TimeLagAtLeastSeconds.Or(0))
	}
	return "The oldest message has waited about " + human.Seconds(q.age)
}
