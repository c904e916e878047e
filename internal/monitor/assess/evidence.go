package assess

import (
	"fmt"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/internal/vitals"
)

// withVitals returns a finding that offsets gave, with what the consumers report added to it.
func (d *diagnosis) withVitals(found *finding) report.Finding {
	f, concerned := found.Finding, found.partitions
	if len(concerned) == 0 {
		concerned = d.partitions
	}
	members := onePerMember(lists.Filter(concerned, func(p *partition) bool { return p.vitals != nil && p.waiting > 0 }))
	limitedBy := func(limit vitals.Limit) []*partition {
		return lists.Filter(members, func(p *partition) bool { return p.vitalsHistory.usualLimit(d.now) == limit })
	}
	name := func(p *partition) string { return p.owner.String() }
	paused := lists.Filter(members, func(p *partition) bool { return p.halt == haltedByPause })
	hanging := lists.Filter(members, func(p *partition) bool {
		v := p.vitals
		return p.stuck() && v.Running > 0 && v.Buffered > 0 && !v.Blocker.Known() && v.ErrorRate < notableErrors
	})
	probing := limitedBy(vitals.LimitProbing)
	switch atMaximum, fewKeys := limitedBy(vitals.LimitMaximum), limitedBy(vitals.LimitKeys); {
	case len(paused) > 0:
		f.Evidence = append(f.Evidence, d.reader.Choose("The program", "A request")+" has paused "+list(paused, name))
		f.Advice = d.reader.Choose("Find out why the program called Pause, and have it call Resume.",
			"Find out who paused the relay, and POST /api/v1/resume to it.")
		f.ScalingHelps = false
	case len(hanging) > 0:
		f.Evidence = append(f.Evidence, "No record there has failed, so a call seems not to return", callLoad(hanging[0]))
		f.Advice = d.reader.Choose(
			"The consumer's log names calls that run long, and a goroutine dump shows where they wait. "+
				"Set Config.Timeout, and have the handler heed its context.",
			"The relay's log names calls that run long. Find where the service waits, or lower --abandon-after.")
	case len(atMaximum) > 0 && !atMaximum[0].frozen:
		running := d.reader.Sprintf("%s %s at %s",
			list(atMaximum, name), human.Agree(len(atMaximum), "runs", "run"), setting.MaxConcurrency)
		f.Evidence = append(f.Evidence, running, callLoad(atMaximum[0]))
		f.Advice = d.reader.Sprintf("Raise %s, if what the handler calls can take more. %s", setting.MaxConcurrency, f.Advice)
	case len(fewKeys) > 0 && len(fewKeys) == len(members) && !fewKeys[0].frozen:
		f.Evidence = append(f.Evidence, "Workers are free, but every waiting record is behind another of its key", callLoad(fewKeys[0]))
		f.Advice = d.reader.Sprintf("Use more keys, make each call quicker, or relax %s.", setting.Ordering)
		f.ScalingHelps = false
	case len(probing) > 0 && !probing[0].frozen:
		f.Evidence = append(f.Evidence,
			"Concurrency is still being raised, so this may not be all that a member can do", callLoad(probing[0]))
	}
	f.Evidence = append(f.Evidence, d.errorEvidence(members)...)
	return f
}

func (d *diagnosis) failures(p *partition) string {
	return fmt.Sprintf("%s of the calls of %s fail, at %s%s",
		percent(p.vitals.ErrorRate), p.owner, human.Rate(p.vitals.CallsPerSecond), d.usualFailure(p.vitals))
}

// failureWords is empty for a failure that the consumer does not name, or that this version does not know.
func (d *diagnosis) failureWords(failure vitals.Failure) string {
	switch failure {
	case vitals.FailureError:
		return "an error that does not say whose fault it is"
	case vitals.FailurePanic:
		return "a panic"
	case vitals.FailureTimeout:
		return "a timeout"
	case vitals.FailureUnavailable:
		return d.reader.Choose("Unavailable or RetryAfter", "a refusal (such as 503, 429 or 401) or no connection")
	case vitals.FailurePermanent:
		return d.reader.Choose("a Permanent error", "a rejection (422, 400 or 413)")
	default:
		return ""
	}
}

// usualFailure and lastFailure are clauses, and empty when the consumer does not say.
func (d *diagnosis) usualFailure(v *vitals.Vitals) string {
	if words := d.failureWords(commonestFailure(v)); words != "" {
		return "; the usual failure is " + words
	}
	return ""
}

func (d *diagnosis) lastFailure(b vitals.Blocker) string {
	if words := d.failureWords(b.Failure); words != "" {
		return ", last with " + words
	}
	return ""
}

// errorEvidence are the errors and retransmits that coincide with some trouble.
func (d *diagnosis) errorEvidence(members []*partition) []string {
	failing := lists.Filter(members, func(p *partition) bool { return p.vitals.ErrorRate >= notableErrors && p.vitals.CallsPerSecond > 0 })
	return append(describe(failing, d.failures), retransmits(members)...)
}

func retransmits(members []*partition) []string {
	lossy := lists.Filter(members, func(p *partition) bool { return p.vitals.Retransmits.Or(0) >= notableRetransmits })
	return describe(lossy, func(p *partition) string {
		return fmt.Sprintf("Where %s runs, %s of TCP segments are retransmitted, so the network may play a part",
			p.owner, percent(p.vitals.Retransmits.Or(0)))
	})
}

func calls(v *vitals.Vitals) string { return "calls at " + human.Rate(v.CallsPerSecond) }

func callLoad(p *partition) string {
	v := p.vitals
	text := fmt.Sprintf("%s makes %s, with %s running and room for %s",
		p.owner, calls(v), human.Count(int64(v.Running)), human.Count(int64(v.Concurrency)))
	if v.HandlerTime > 0 {
		text += "; each takes " + callTime(v.HandlerTime)
		if v.BestHandlerTime > 0 {
			text += ", against " + callTime(v.BestHandlerTime) + " at best"
		}
	}
	return text
}

func cpuUse(p *partition) string {
	share, known := p.vitals.CPUShare.Get()
	if !known {
		return fmt.Sprintf("The CPU use of %s is not known, and a lack of CPU would look the same", p.owner)
	}
	return fmt.Sprintf("%s uses or waits for %s of its %s", p.owner, percent(share), human.Plural(p.vitals.Processors, "processor"))
}
