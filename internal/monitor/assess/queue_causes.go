package assess

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// explain lists the findings: root causes, then forecasts.
func (q *queue) explain() {
	status := q.out.Status
	switch {
	case q.seen.Uncounted: // Each cause is told by what consumers finish.
	case q.looping():
		q.redeliveryLoop()
	case status == report.Stalled && q.seen.Consumers == 0:
		q.find(report.Finding{
			Cause: report.NoConsumers, Certainty: report.Seen, ScalingHelps: true,
			Summary: "The queue has no consumers, and holds " + q.messages(), Evidence: []string{q.standstill()},
			Advice: "Start the consumers, or see why they cannot connect. If the queue only parks or delays messages, leave it out with --exclude-group.",
		})
	case status == report.Stalled:
		q.find(q.stall())
	case q.behind() && q.recent.finished > 0 && (status == report.FallingBehind || status == report.Behind || q.shedding()):
		q.find(q.overload())
	}
	q.publishersBlocked()
	c := course{frozen: status == report.Stalled, backlog: q.depth, out: q.out.OutPerSecond.Or(0)}
	if q.trend.rising() {
		c.growth, c.acceleration = q.trend.currentGrowth(), q.trend.acceleration()
	}
	q.lossAhead(c)
	q.objectiveRisk(c)
}

func (q *queue) objectiveRisk(c course) {
	until := c.untilAge(q.age, q.objective)
	if q.age > q.objective || until > q.reactionTime || q.seen.Uncounted {
		return
	}
	summary := objectiveAhead(q.objective, until)
	if q.undated {
		summary = "Time lag is rising, and may be past the objective of " + human.Seconds(q.objective) + " already"
	}
	q.forecast(report.Finding{
		Cause: report.ObjectiveRisk, Summary: summary, Evidence: []string{q.waited() + ", and that is rising"},
		Advice: "Mend the cause, or warn those who depend on this queue.",
	})
}

func (q *queue) waited() string {
	if q.undated {
		return "The oldest message has waited at least " + human.Seconds(q.out.TimeLagAtLeastSeconds.Or(0))
	}
	return "The oldest message has waited about " + human.Seconds(q.age)
}

func (q *queue) find(f report.Finding) {
	f.Partitions, f.Runbook = []report.PartitionRef{}, report.Runbook(f.Cause)
	q.out.Findings = append(q.out.Findings, f)
}

// forecast adds a finding that takes the root cause's answer on scaling.
func (q *queue) forecast(f report.Finding) {
	f.Certainty, f.ScalingHelps = report.Suspected, len(q.out.Findings) > 0 && q.out.Findings[0].ScalingHelps
	q.find(f)
}

func (q *queue) messages() string { return human.Plural(int64(q.depth), "message") }

func (q *queue) standstill() string {
	return fmt.Sprintf("Nothing was acknowledged for %s, with %s ready and %s unacknowledged",
		human.Seconds(q.silence()), human.Count(q.seen.Ready), human.Count(q.seen.Unacknowledged))
}

// looping asks for redeliveries in each third of the window: a consumer's restart gives one burst.
func (q *queue) looping() bool {
	if !q.warmedUp() || q.recent.redelivered < max(manyAttempts, q.recent.finished/2) {
		return false
	}
	for third := range 3 {
		to := q.now - float64(third)*q.recent.span/3
		if q.history.between(to-q.recent.span/3, to).redelivered < q.recent.redelivered/20 {
			return false
		}
	}
	return true
}

func (q *queue) redeliveryLoop() {
	q.find(report.Finding{
		Cause: report.RedeliveryLoop, Certainty: report.Seen,
		Summary: "Messages are delivered again and again: consumers requeue them, or die holding them",
		Evidence: []string{fmt.Sprintf("Redeliveries run at %s, and acknowledgements at %s",
			human.Rate(q.recent.redelivered/q.recent.span), human.Rate(q.recent.out()))},
		Advice: "The consumer's log has the error. Give the queue a dead-letter exchange, then reject what cannot succeed without requeueing it, " +
			"or set a quorum queue's delivery-limit. Wait before retrying the rest.",
	})
}

func (q *queue) stall() report.Finding {
	consumers := human.Plural(q.seen.Consumers, "consumer")
	f := report.Finding{
		Cause: report.GroupStalled, Certainty: report.Seen, Evidence: []string{q.standstill()},
		Summary: "Nothing is acknowledged, though the queue has " + consumers,
		Advice:  "Look in the consumers' logs and thread dumps for a call that hangs, a missing acknowledgement, or messages that are all rejected.",
	}
	// A broker hands ready messages to any consumer that has room.
	if q.seen.Ready > 0 && q.seen.Unacknowledged > 0 && q.history.since(q.now-q.silence()/3).delivered == 0 {
		f.Cause, f.Summary = report.PrefetchFull, "Consumers hold a full prefetch and acknowledge nothing, so the broker sends no more"
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s %s %s", consumers, agree(q.seen.Consumers, "holds", "hold"), human.Plural(q.seen.Unacknowledged, "message")))
		f.Advice = "Look for a handler that hangs, or a path that never acknowledges. Restarting a consumer requeues what it holds. " +
			"If one job takes this long, use a longer --window."
	}
	return f
}

// overload compares the traffic since the consumers fell behind with that before.
func (q *queue) overload() report.Finding {
	onset := q.history.clearAt
	now, before := q.history.since(max(onset, q.now-q.window)), q.history.between(onset-q.window, onset)
	f := report.Finding{
		Cause: report.UnderCapacity, Certainty: certainIf(q.trend.rising()), ScalingHelps: true,
		Summary:  "The consumers work flat out, and do not keep up",
		Evidence: []string{fmt.Sprintf("Input is %s and output %s, with %s", human.Rate(now.in()), human.Rate(now.out()), human.Plural(q.seen.Consumers, "consumer"))},
		Advice:   "A faster handler, or a larger prefetch with more messages handled at once, raises what each consumer can do.",
	}
	if before.span < lasting*q.baseWindow {
		return f
	}
	ago := human.Seconds(q.now - onset)
	switch rose := now.in() > spikeFactor*before.in(); {
	case rose && now.in()*now.out() >= before.in()*before.out():
		f.Cause, f.Advice = report.TrafficSpike, "Ask the publishers whether it will last, and slow them if it is a backfill."
		f.Summary = fmt.Sprintf("Input went from %s to %s about %s ago, past what the consumers can do", human.Rate(before.in()), human.Rate(now.in()), ago)
	case now.out() < slowdownShare*before.out():
		f.Cause, f.Advice = report.Slowdown, "Look for what changed then: a deploy, a slower dependency, or fewer consumers."
		f.Summary = fmt.Sprintf("Output fell from %s to %s about %s ago, and input is not the reason", human.Rate(before.out()), human.Rate(now.out()), ago)
	}
	return f
}

func (q *queue) publishersBlocked() {
	alarms := q.snapshot.Alarms
	if len(alarms) == 0 {
		return
	}
	has := "has"
	if q.snapshot.AlarmsUnread {
		has = "was last seen with"
	}
	q.find(report.Finding{
		Cause: report.PublishersBlocked, Certainty: certainIf(!q.snapshot.AlarmsUnread),
		Summary: "A " + alarms[0].Resource + " alarm blocks every publisher, so work waits where the queue does not show it",
		Evidence: describe(alarms, func(a snapshot.Alarm) string {
			return fmt.Sprintf("Node %s %s a %s alarm", names.Escape(a.Node), has, a.Resource)
		}),
		Advice: "Drain the longest queues, or give the node more " + alarms[0].Resource + ". A consumer that also publishes on its connection is blocked too.",
	})
}

// losses has one for each of the queue's limits.
func (q *queue) losses(c course) (losses []loss) {
	if ttl, limited := q.seen.TTL.Get(); limited && q.out.TimeLagSeconds.Known() {
		limit := ttl.Seconds()
		earliest := max(0, limit-q.age)
		if q.undated {
			earliest = 0
		}
		losses = append(losses, loss{
			earliest: earliest, expected: c.untilAge(q.age, limit), used: q.age / limit,
			evidence: func(loss) string {
				return q.waited() + ", and the message TTL is " + human.Seconds(limit)
			},
		})
	}
	byLength := func(room float64, evidence func(loss) string) {
		l := loss{earliest: timeToCover(room, q.out.InPerSecond.Or(0), c.acceleration), expected: math.Inf(1), evidence: evidence}
		if l.used = float64(q.seen.Ready) / (float64(q.seen.Ready) + room); c.frozen || c.growth > 0 {
			l.expected = timeToCover(room, c.growth, c.acceleration)
		}
		losses = append(losses, l)
	}
	if limit, limited := q.seen.MaxLength.Get(); limited {
		byLength(float64(limit-q.seen.Ready), func(loss) string {
			return fmt.Sprintf("%s of a max-length of %s are ready", human.Count(q.seen.Ready), human.Count(limit))
		})
	}
	if limit, limited := q.seen.MaxBytes.Get(); limited && q.seen.ReadyBytes.Or(0) > 0 {
		held := q.seen.ReadyBytes.Or(0)
		byLength(float64(limit-held)/float64(held)*float64(q.seen.Ready), func(loss) string {
			return fmt.Sprintf("%s of a max-length-bytes of %s are ready", human.Bytes(held), human.Bytes(limit))
		})
	}
	return losses
}

func (q *queue) lossAhead(c course) {
	if q.seen.Ready == 0 {
		return // No limit takes what a consumer holds.
	}
	losses := q.losses(c)
	slices.SortFunc(losses, func(a, b loss) int { return cmp.Compare(a.earliest, b.earliest) })
	if len(losses) > 0 && !math.IsInf(losses[0].earliest, 1) && !q.undated {
		q.out.DataLossInSeconds = maybe.Of(rounded(losses[0].earliest))
	}
	i := slices.IndexFunc(losses, func(l loss) bool { return l.threatens(q.out.Status, q.reactionTime, q.warmedUp()) })
	if i < 0 {
		return
	}
	worst, when, fate := losses[i], "at any moment", "Messages over a limit are dropped: the queue has no dead-letter exchange"
	if worst.earliest >= 1 {
		when = "in as little as " + human.Seconds(worst.earliest)
	}
	if q.seen.DeadLetters {
		fate = "Messages over a limit go to the dead-letter exchange"
	}
	evidence := []string{worst.evidence(worst), fate}
	if q.seen.RejectsPublishes {
		evidence[1] = "When full, the queue refuses new messages, which publishers notice only if they use confirms"
	}
	q.forecast(report.Finding{
		Cause: report.RetentionRisk, Summary: "The queue may lose messages to its limits " + when, Evidence: evidence,
		Advice: "Raise the limit in the queue's policy, if the node has room. One that was declared as an argument takes a new queue.",
	})
}
