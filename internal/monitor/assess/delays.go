package assess

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/scale"
)

// Some consumers hold each record until it has reached an age: that of a retry topic, or one that
// lets another system go first. Its wait is then the same whatever comes in, which overload never is.

const (
	keptHolds = 16
	// leastDelayWindow is that of a cold look, in seconds.
	leastDelayWindow = 30
)

var (
	delayTopic = regexp.MustCompile(`(?i)[-._](retry|retries|delay|delayed)($|[-._\d])`)
	// Spring can name a retry topic after its back-off, in milliseconds.
	namedDelay = regexp.MustCompile(`-retry-(\d{4,9})$`)
)

// delay is how long a group has left one topic's records waiting.
type delay struct {
	// holds are the ages of records at the last look before their commit: the median of each look that found commits.
	holds series.Series[float64]
	// recent are the longest of each such look.
	recent series.Durations
	// least is the lowest that their median has been. A wait that has grown from there may be a backlog.
	least float64
	// first is the first of the holds.
	first series.Point[float64]
	// promptAt is the last look at which a record was not held for long.
	promptAt float64
	// meant says that the topic's name is that of a retry or delay topic, and named is the delay that it gives, or 0.
	meant bool
	named float64

	// usual is the wait that is by design, or 0. steadySince is since when it has been seen.
	usual, steadySince float64
}

func newDelay(topic string) *delay {
	d := &delay{promptAt: never, meant: delayTopic.MatchString(topic)}
	if match := namedDelay.FindStringSubmatch(topic); match != nil {
		millis, _ := strconv.Atoi(match[1]) // The pattern admits only what parses.
		d.named = float64(millis) / 1000
	}
	return d
}

// learnDelays runs once the commit intervals are known.
func (g *group) learnDelays() {
	g.holdBuffer = slices.Grow(g.holdBuffer[:0], len(g.partitions))
	holds := g.holdBuffer
	for first := 0; first < len(g.partitions); {
		topic := g.partitions[first].position.Topic
		d := g.history.delays[topic]
		if d == nil {
			d = newDelay(topic)
			g.history.delays[topic] = d
		}
		holds = holds[:0]
		for ; first < len(g.partitions) && g.partitions[first].position.Topic == topic; first++ {
			p := g.partitions[first]
			p.delay = d
			if p.gained > 0 {
				holds = append(holds, g.holdOf(p))
			}
		}
		if len(holds) > 0 {
			d.learn(g.now, holds, g.leastDelay())
		}
		usual := g.usualDelay(d)
		if usual > 0 && d.usual == 0 {
			g.history.advisor = scale.Advisor{} // What it took for capacity was only the input.
		}
		d.usual = usual
	}
}

// leastDelay does not shrink with a window so short that any consumer's usual lateness would pass for a delay.
func (g *group) leastDelay() float64 { return shortestDelay * max(g.baseWindow, leastDelayWindow) }

// holdOf is how long the records of a partition's new commit were held. A commit that also passes fresh ones was merely rare.
func (g *group) holdOf(p *partition) float64 {
	if p.ageBefore < g.leastDelay() {
		return p.ageBefore
	}
	if end, known := p.topic.endAt(p.position.Partition, g.now-p.ageBefore/2); known && float64(p.head) > math.Ceil(end)+1 {
		return 0
	}
	return p.ageBefore
}

// withinDelay reports whether a wait is no longer than a partition's records are held by design.
func (g *group) withinDelay(p *partition, wait float64) bool {
	return p.delay.usual > 0 && wait <= p.delay.usual+g.delaySlack(p.delay.usual)
}

func (d *delay) learn(now float64, holds []float64, shortest float64) {
	settled := d.recent.Full()
	d.recent.Add(slices.Max(holds))
	if !settled || d.recent.Median() < d.least {
		d.least = d.recent.Median()
	}
	hold := series.Median(holds)
	if hold < shortest {
		d.holds, d.promptAt = d.holds[:0], now
		return
	}
	if len(d.holds) == 0 {
		d.first = series.Point[float64]{At: now, Value: hold}
	}
	d.holds.Add(now, hold, keptHolds)
}

// delaySlack is how much longer than its delay a record may seem to wait, for the timing of commits and looks.
func (g *group) delaySlack(usual float64) float64 {
	return g.history.lookGap + max(unseenPolls, g.client.DefaultCommitInterval.Seconds()) + delayJitter*usual
}

// hasGrown reports whether a topic's records wait longer than they once did.
func (g *group) hasGrown(d *delay) bool { return d.recent.Median() > d.least+g.delaySlack(0) }

// usualDelay is the wait that a topic's records have steadily had, or 0.
func (g *group) usualDelay(d *delay) float64 {
	grown := g.hasGrown(d)
	if d.named > 0 || (d.meant && len(d.holds) > 0 && !grown) {
		d.steadySince = never
		return cmp.Or(d.named, min(d.recent.UsualLongest(), d.recent.Shortest()+g.delaySlack(0)))
	}
	// A consumer that was prompt not long ago has fallen behind, and stayed there.
	if len(d.holds) < enoughHolds || g.now-d.promptAt < loopSpan {
		return 0
	}
	holds := make([]float64, 0, len(d.holds))
	from := len(d.holds)
	for from > 0 && math.Abs(d.holds[from-1].Value-d.holds.Last().Value) <= g.delaySlack(d.holds.Last().Value) {
		from--
		holds = append(holds, d.holds[from].Value)
	}
	if len(holds) < enoughHolds {
		return 0
	}
	span, half := d.holds.Last().At-d.holds[from].At, len(holds)/2
	drift := math.Abs(series.Median(holds[:half]) - series.Median(holds[half:]))
	if span < nearlyAll*g.baseWindow || drift > max(clockTolerance, min(unseenPolls, g.history.lookGap/2), delayDrift*span) {
		return 0
	}
	d.steadySince = d.holds[from].At
	if grown {
		// A deploy may have lengthened the delay. But a backlog that has levelled off looks the same, so time proves nothing.
		if d.steadySince = g.now; span < loopSpan || math.Abs(holds[0]-holds[len(holds)-1]) > g.delaySlack(0)/2 {
			return 0
		}
	}
	return series.Median(holds)
}

// heldAsUsual reports whether the record at the commit has waited no longer than those before it did.
func (g *group) heldAsUsual(p *partition) bool {
	d := p.delay
	if d.usual > 0 {
		return g.withinDelay(p, p.age)
	}
	if len(d.holds) == 0 {
		return false
	}
	longest := d.recent.UsualLongest()
	shrinking := longest-d.recent.Latest() > g.delaySlack(0) && !d.meant // As when a backlog is worked off.
	return !shrinking && atLeastHalf(d.recent.Shortest(), longest) && p.age <= longest+g.delaySlack(0)
}

// mayBeHeld reports whether the record at the commit is not yet clearly overdue. Until a retry
// topic has shown its back-off, that may be as long as the objective allows.
func (g *group) mayBeHeld(p *partition) bool {
	switch d := p.delay; {
	case d.usual > 0:
		return g.withinDelay(p, p.age-lastingShare*g.baseWindow)
	case d.meant && d.recent.Len() == 0:
		return p.age <= lastChanceShare*g.objectiveOf(p)
	default:
		return g.heldAsUsual(p)
	}
}

// mayBeDelayed reports whether a partition's records have always waited, within the objective, and are not seen to wait ever longer.
// Its consumer's output may then be only its earlier input.
func (g *group) mayBeDelayed(p *partition) bool {
	d := p.delay
	if d.promptAt != never || len(d.holds) == 0 || p.age > g.objectiveOf(p) {
		return false
	}
	grown := max(d.holds.Last().Value, p.age) > d.holds[0].Value+g.delaySlack(0)
	return !g.history.verdict.rising || (len(d.holds) < enoughHolds && !grown)
}

// usualWait is how long the group's records wait by design, or 0. proved says that no backlog could have looked the same.
func (g *group) usualWait() (wait float64, proved bool) {
	if period := g.history.runs.period(); period > 0 {
		return period, true
	}
	proved = true
	for _, p := range g.partitions {
		if p.ownObjective > 0 {
			continue // Its wait is allowed for already.
		}
		d := p.delay
		wait = max(wait, d.usual)
		proved = proved && ((d.usual > 0 && g.now-d.steadySince >= longDelay) || p.log.End == 0)
	}
	return wait, proved
}

// allowForUsualWait counts the default objective from the end of a wait that is by design and would use most of it.
// An objective that someone has set stands.
func (g *group) allowForUsualWait() {
	h := g.history
	wait, proved := g.usualWait()
	if wait > 0 {
		g.out.UsualWaitSeconds = maybe.Of(math.Round(wait))
	}
	if wait >= lastChanceShare*g.objective && proved {
		h.allowedWait = math.Round(wait)
	}
	if h.allowedWait > 0 && !g.hasOwnObjective && g.settings.ObjectiveIsDefault {
		own := *g.round
		own.objective += h.allowedWait
		g.round, g.out.ObjectiveSeconds = &own, own.objective
	}
	if wait == 0 && len(g.seen.Members) > 0 && !g.any(func(p *partition) bool { return g.now-p.delay.promptAt > g.baseWindow }) {
		h.allowedWait = 0 // It has become an ordinary consumer.
	}
}

// discountLongDelays does the same for one topic among others, whose objective must not grow.
func (g *group) discountLongDelays() {
	if g.history.allowedWait > 0 || g.hasOwnObjective || !g.settings.ObjectiveIsDefault {
		return
	}
	for _, p := range g.partitions {
		d := p.delay
		if p.ownObjective == 0 && d.usual >= lastChanceShare*g.objective && g.now-d.steadySince >= longDelay && g.withinDelay(p, p.age) {
			p.excuse()
			p.delayed = true
		}
	}
}

// waitsStayLevel reports whether records wait no longer, though the backlog has grown. A delayed
// consumer's output is its earlier input, so its backlog rises and falls by chance.
func (g *group) waitsStayLevel() bool {
	busy := moving(g.busyOwners())
	in := inflowOf(busy, g.now-g.trend.Span).Rate()
	return in > 0 && !slices.ContainsFunc(busy, func(p *partition) bool {
		holds := p.delay.holds
		if len(holds) < enoughHolds || p.delay.promptAt != never {
			return true
		}
		if g.returnsToFirstHold(p) {
			return false
		}
		first, last := holds[0], holds.Last()
		expected := g.trend.Growth / in * (last.At - first.At)
		strays := func(hold series.Point[float64]) bool { return math.Abs(hold.Value-first.Value) > g.delaySlack(0) }
		return slices.ContainsFunc(holds, strays) || last.Value-first.Value > levelShare*expected
	})
}

// returnsToFirstHold reports whether records still get through as soon as they did long ago. A delayed consumer that
// takes its partitions in turn holds some for longer, but a backlog that grows would hold them all for longer.
func (g *group) returnsToFirstHold(p *partition) bool {
	d := p.delay
	asSoon := func(hold series.Point[float64]) bool {
		return g.now-hold.At <= g.window && hold.At-d.first.At >= nearlyAll*g.window && hold.Value <= d.first.Value+g.history.lookGap
	}
	return p.age <= g.objectiveOf(p) && slices.ContainsFunc(d.holds, asSoon)
}
