package assess

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/internal/vitals"
)

// outageRule makes the rule for one way in which calls fail through no proven fault of their records.
// word is given the partitions that it has halted, oldest first.
func outageRule(cause report.Cause, word func(*diagnosis, []*partition) report.Finding) groupRule {
	return groupRule{cause, func(d *diagnosis) *finding {
		down := d.outages[cause]
		if len(down) == 0 {
			return nil
		}
		f := word(d, down)
		f.Evidence = append(f.Evidence, retransmits(onePerMember(down))...)
		return about(down, f)
	}}
}

// findOutages sorts the halted partitions by cause. It takes only backlogs that
// have waited, so that a passing outage troubles nobody.
func (d *diagnosis) findOutages() map[report.Cause][]*partition {
	down := lists.Filter(d.partitions, func(p *partition) bool {
		return p.tenantCause() == report.DownstreamOutage ||
			(p.halt == haltedByOutage && (p.frozen || p.backlogged || d.frozenFor(p) >= lastingShare*d.baseWindow))
	})
	return byCause(oldestFirst(down), d.outageCause)
}

// byCause leaves out the partitions whose cause is empty.
func byCause(partitions []*partition, causeOf func(*partition) report.Cause) (sorted map[report.Cause][]*partition) {
	for _, p := range partitions {
		cause := causeOf(p)
		if cause == "" {
			continue
		}
		if sorted == nil {
			sorted = map[report.Cause][]*partition{}
		}
		sorted[cause] = append(sorted[cause], p)
	}
	return sorted
}

// outageCause says which kind of outage a partition's failing calls amount to.
func (d *diagnosis) outageCause(p *partition) report.Cause {
	switch how := howCallsFail(p.vitals); {
	case how == vitals.FailurePanic:
		return report.HandlerPanics
	case d.inPartialOutage(p):
		return report.PartialOutage
	case how == vitals.FailureTimeout:
		return report.HandlerTimeouts
	default:
		return report.DownstreamOutage
	}
}

// inPartialOutage reports whether the same records keep failing while others succeed. A consumer
// says so only of several records, so for fewer it is inferred from the work that goes on.
func (d *diagnosis) inPartialOutage(p *partition) bool {
	v := p.vitals
	f, told := v.Failures.Get()
	switch {
	case !told, p.apart != nil && v.BreakerOpenFor > 0:
		return false
	case v.BreakerOpenFor > 0:
		return slices.ContainsFunc(p.owner.partitions, bufferFullOfFailures)
	case f.Partial:
		return true
	case v.Blocker.Or(vitals.Blocker{}).Failure != vitals.FailureUnavailable || p.vitalsHistory.usualLimit(d.now) == vitals.LimitOverload:
		return false
	}
	// Calls that were running when a whole outage began may still succeed, so only the later half of the wait counts.
	since := max(d.now-d.window, p.waitingSince+(d.now-p.waitingSince)/2)
	return successRate(v) >= someSucceed ||
		slices.ContainsFunc(p.owner.partitions, func(own *partition) bool { return max(own.workedAt, own.movedAt) > since })
}

// bufferFullOfFailures reports whether a consumer has worked far past a refused record, and has not
// seen new records fail throughout since. That is a partial outage once its records fill the buffer.
func bufferFullOfFailures(p *partition) bool {
	v := p.vitals
	return v != nil && v.Blocker.Or(vitals.Blocker{}).Failure == vitals.FailureUnavailable &&
		v.Buffered >= longQueue && atLeastHalf(p.finished, int64(v.Buffered)) &&
		v.Failures.Or(vitals.Failures{}).Share < wholeOutageShare
}

func successRate(v *vitals.Vitals) float64 { return v.CallsPerSecond * (1 - v.ErrorRate) }

// howCallsFail goes by the record that has waited longest, unless every call fails.
func howCallsFail(v *vitals.Vitals) vitals.Failure {
	if b, blocked := v.Blocker.Get(); blocked && v.BreakerOpenFor == 0 && notBlamed(b) {
		return b.Failure
	}
	return commonestFailure(v)
}

func commonestFailure(v *vitals.Vitals) vitals.Failure {
	return v.Failures.Or(vitals.Failures{}).Commonest
}

func saysUnavailable(p *partition) bool {
	return commonestFailure(p.vitals) == vitals.FailureUnavailable ||
		p.vitals.Blocker.Or(vitals.Blocker{}).Failure == vitals.FailureUnavailable
}

func breakerIsOpen(p *partition) bool { return p.vitals.BreakerOpenFor > 0 }

// withExtent puts first in an outage's evidence what the members have seen, and how many of them.
func (d *diagnosis) withExtent(f report.Finding, down []*partition) report.Finding {
	members := onePerMember(down)
	extent := fmt.Sprintf("This is so on %d of %s, with %s waiting", len(members),
		human.Plural(max(len(members), len(d.seen.Members)), "member"), human.Plural(unfinishedOf(down), "record"))
	f.Evidence = slices.Concat(describe(members, d.failingCalls), []string{extent}, f.Evidence)
	return f
}

// failingCalls is what one member has seen.
func (d *diagnosis) failingCalls(p *partition) string {
	v := p.vitals
	f, _ := v.Failures.Get()
	switch {
	case v.BreakerOpenFor > 0:
		return fmt.Sprintf("The breaker of %s has been open for %s%s", p.owner, human.Duration(v.BreakerOpenFor), d.usualFailure(v))
	case f.Outage > 0:
		return fmt.Sprintf("%s has %s to try again%s", p.owner, human.Plural(f.Outage, "record"), d.usualFailure(v))
	case v.Failures.Known() && v.CallsPerSecond == 0:
		return fmt.Sprintf("No call of %s has ended lately%s", p.owner, d.usualFailure(v))
	default:
		return d.failures(p)
	}
}

// oldestFailure is the evidence of the worst partition's failing record, if it has one.
func (d *diagnosis) oldestFailure(p *partition) (evidence []string, offset maybe.Value[int64]) {
	b, blocked := p.vitals.Blocker.Get()
	if !blocked {
		return nil, offset
	}
	return []string{fmt.Sprintf("Offset %d of %s has failed %s%s", b.Offset, p, human.Plural(b.Attempts, "time"), d.lastFailure(b))},
		maybe.Of(b.Offset)
}

func (d *diagnosis) handlerPanics(down []*partition) report.Finding {
	f := report.Finding{
		Certainty: report.Seen, Summary: "The handler panics, and its records wait to be tried again",
		Advice: d.reader.Sprintf("%s has the panic and its stack. Mend %s, or roll back if this began with a deploy.", theLog, theHandler),
	}
	f.Evidence, f.Offset = d.oldestFailure(down[0])
	if seen, _ := down[0].vitals.Failures.Get(); seen.Partial {
		f.Evidence = append(f.Evidence, percent(seen.Share)+" of first attempts fail, and the rest succeed")
	}
	return d.withExtent(f, down)
}

func (d *diagnosis) handlerTimeouts(down []*partition) report.Finding {
	f := report.Finding{
		Certainty: report.Seen,
		Summary: d.reader.Choose("The handler's calls time out: what it waits for", "Calls time out: the service") +
			" is too slow, or does not answer",
		Advice: d.reader.Sprintf("Find out how long that work takes. If it needs longer, raise %s. If calls queue there, "+
			"give it more capacity or lower %s. If none arrives, look at the network.", setting.Timeout, setting.MaxConcurrency),
	}
	f.Evidence, f.Offset = d.oldestFailure(down[0])
	f.Evidence = append(f.Evidence, callLoad(down[0]))
	return d.withExtent(f, down)
}

func (d *diagnosis) partialOutage(down []*partition) report.Finding {
	members := onePerMember(down)
	var waiting int
	var share, succeeding float64
	for _, p := range members {
		own, _ := p.vitals.Failures.Get()
		waiting += max(1, own.Outage)
		share += own.Share / float64(len(members))
		succeeding += successRate(p.vitals)
	}
	summary := "A partial outage: "
	if share >= notableShare {
		summary += percent(share) + " of first attempts fail, and "
	}
	stopped := slices.ContainsFunc(members, breakerIsOpen)
	f := report.Finding{
		Certainty: certainIf(saysUnavailable(down[0]) && !stopped),
		Summary: summary + human.Plural(waiting, "record") + human.Agree(waiting, " waits", " wait") +
			" for a dependency that has served the rest",
		Advice: d.reader.Sprintf("%s has the error. Find what the failing records share, such as a customer or a shard, and mend that: "+
			"they then go through by themselves, in order. For a long outage, raise %s.", theLog, setting.MaxBufferBytes),
	}
	f.Evidence, f.Offset = d.oldestFailure(down[0])
	switch {
	case stopped:
		f.Evidence = append(f.Evidence,
			"No call succeeds now: the waiting records fill the buffer, no others come, or the outage has spread")
	case succeeding > 0:
		f.Evidence = append(f.Evidence,
			"Other calls succeed at "+human.Rate(succeeding)+", and can until the waiting records fill the buffer")
	default:
		f.Evidence = append(f.Evidence,
			"No call has succeeded lately: there are no other records, or the waiting ones fill the buffer")
	}
	if !slices.ContainsFunc(down, saysUnavailable) {
		f.Evidence = append(f.Evidence,
			"The errors do not say whose fault they are, so a bad deploy or many bad records would look the same")
		f.Advice += d.reader.Sprintf(" If it is the dependency, %s, so that none of them is dead-lettered.", returnUnavailable)
	}
	return d.withExtent(f, down)
}

// downstreamOutage names the other readings too, unless the handler has ruled them out: a dependency
// that refuses only the excess, and bad records at the head of every key that waits.
func (d *diagnosis) downstreamOutage(down []*partition) report.Finding {
	worst, v := down[0], down[0].vitals
	f := report.Finding{
		Certainty: certainIf(slices.ContainsFunc(onePerMember(down), breakerIsOpen)),
		Summary:   d.reader.Choose("The handler's calls fail: what it depends on", "Calls fail: the service") + " seems to be down",
		Advice: d.reader.Sprintf("%s has the error. Mend the dependency, or roll back if this began with a deploy: "+
			"the consumer then resumes by itself.", theLog),
	}
	unavailable := slices.ContainsFunc(down, saysUnavailable)
	blocker, blocked := v.Blocker.Get()
	switch succeeding := successRate(v); {
	case succeeding >= someSucceed && v.BreakerOpenFor < vitals.Interval:
		f.Certainty = report.Suspected
		f.Summary = "Many of the handler's calls fail, while " + human.Rate(succeeding) +
			" succeed: what it depends on is overloaded or partly down"
		f.Advice = d.reader.Sprintf("%s has the error. If it means \"too busy\", %s for it, "+
			"so that the consumer backs off. Otherwise look for one dead shard or a bad deploy.", theLog, returnUnavailable)
		if unavailable {
			f.Advice = d.reader.Sprintf("%s has the error. Give the dependency more capacity, or look for one dead shard.", theLog)
		}
	case unavailable:
		f.Certainty = report.Seen
		f.Summary = d.reader.Choose("The handler says that what it depends on is unavailable",
			"The service refuses calls, or cannot be reached")
		f.Evidence, _ = d.oldestFailure(worst)
	case blocked:
		if blocker.Attempts >= manyAttempts || v.Buffered < longQueue {
			f.Certainty = report.Suspected
		}
		f.Evidence = append(f.Evidence, fmt.Sprintf(
			"Offset %d of %s has failed %s; a bad record at the head of each waiting key would look the same",
			blocker.Offset, worst, human.Plural(blocker.Attempts, "time")))
		f.Advice += d.withSkip(d.reader.Sprintf(" If the error is about the records instead, %s for them, set %s",
			returnPermanent, giveUpAfter), ", or use headway skip.")
	}
	return d.withExtent(f, down)
}
