package assess

import (
	"fmt"
	"math"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/report"
)

// Groups and queues share these forecasts.

// projection is how a backlog is developing. Its zero value stands for one that is not growing.
type projection struct {
	frozen                             bool
	backlog, out, growth, acceleration float64
}

// untilAge is the time until the oldest waiting record, now of some age, will be
// older than a limit. It is infinite when that is not going to happen.
func (c projection) untilAge(age, limit float64) float64 {
	switch {
	case !c.frozen && c.growth <= 0:
		return math.Inf(1)
	case age >= limit || c.out == 0:
		return max(0, limit-age)
	}
	// The newest record will wait for the whole backlog to drain.
	if drain := c.backlog / c.out; drain > limit {
		return (limit - age) / (1 - age/drain)
	}
	return series.TimeToCover(limit*c.out-c.backlog, c.growth, c.acceleration) + limit
}

// loss is when a limit on age or size may delete part of a backlog.
type loss struct {
	// earliest supposes that the consumers stop now, and expected that they carry on as they are.
	earliest, expected float64
	// used is the share of the limit that the backlog takes up.
	used float64
}

// lossByAge is for a limit on age, in seconds.
func (c projection) lossByAge(age, limit float64) loss {
	return loss{earliest: max(0, limit-age), expected: c.untilAge(age, limit), used: age / limit}
}

// lossBySize is for a limit on size that has room for some more records, and an input in records a second.
func (c projection) lossBySize(room, input, used float64) loss {
	l := loss{earliest: series.TimeToCover(room, input, c.acceleration), expected: math.Inf(1), used: used}
	if c.frozen || c.growth > 0 {
		l.expected = series.TimeToCover(room, c.growth, c.acceleration)
	}
	return l
}

// when ends a sentence on what may be lost.
func (l loss) when() string {
	if l.earliest >= 1 {
		return "in as little as " + human.Seconds(l.earliest)
	}
	return "at any moment"
}

// threatens reports whether loss is forecast within the reaction time, or is so
// near that a group which is not gaining ground has no room for a pause.
func (l loss) threatens(status report.Status, reactionTime float64, watched bool) bool {
	switch status {
	case report.OK:
		return false
	case report.CatchingUp:
		return l.used >= 1
	default:
		return l.expected <= reactionTime || (l.earliest <= reactionTime && l.used >= nearLossShare && watched)
	}
}

func objectiveAhead(objective, until float64) string {
	return fmt.Sprintf("Time lag will pass the objective of %s in about %s", human.Seconds(objective), human.Seconds(until))
}
