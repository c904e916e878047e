package assess

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/internal/vitals"
)

// limitOf is the cause that a partition's vitals give for being slow, if any.
func (d *diagnosis) limitOf(p *partition) report.Cause {
	v := p.vitals
	if v == nil || p.waiting == 0 || d.explained[p] || p.halt != noHalt {
		return ""
	}
	switch limit := p.vitalsHistory.usualLimit(d.now); {
	case limit == vitals.LimitRate && v.RateLimit > 0:
		return report.RateLimited
	case limit == vitals.LimitKeys && v.ErrorRate >= manyErrors && commonestFailure(v) != vitals.FailurePermanent:
		return d.outageCause(p) // The keys wait for retries, and not because they are hot.
	case limit == vitals.LimitKeys && v.LongestKey >= longQueue && moreThanHalf(v.LongestKey, v.Buffered):
		return report.HotKeyCause
	case (limit == vitals.LimitSaturation || limit == vitals.LimitMaximum || limit == vitals.LimitProbing) && burnsCPU(v):
		return report.CPUBound
	case limit == vitals.LimitSaturation || limit == vitals.LimitOverload:
		return report.DownstreamSaturated
	default:
		return ""
	}
}

// burnsCPU allows for a process that competes for its cores, and so never gets
// all of them: its calls still consist mostly of processor time.
func burnsCPU(v *vitals.Vitals) bool {
	share := v.CPUShare.Or(0)
	unloaded := cmp.Or(v.BestHandlerTime, v.HandlerTime).Seconds() * v.CallsPerSecond
	return share >= highCPU || (share >= someCPU && unloaded > 0 && share*float64(v.Processors) >= computingShare*unloaded)
}

// limitRule makes the rule for one limit that overloaded members report.
// word is given the partitions that it holds back, oldest first.
func limitRule(cause report.Cause, word func(*diagnosis, []*partition) report.Finding) groupRule {
	return groupRule{cause, func(d *diagnosis) *finding {
		o := d.overload
		if len(o.limited[cause]) == 0 || !o.mostlyOn(o.limited[cause], limitBacklogShare) {
			return nil
		}
		limited := oldestFirst(o.limited[cause])
		f := word(d, limited)
		f.Evidence = append(f.Evidence, d.balance(o))
		if rise, rose := d.inputStep(o.partitions, d.beforeOnset(o)); rose {
			f.Evidence = append(f.Evidence, d.inputRise(rise))
		}
		unsaid := lists.Filter(d.errorEvidence(onePerMember(limited)), func(e string) bool { return !slices.Contains(f.Evidence, e) })
		f.Evidence = append(f.Evidence, unsaid...)
		return about(limited, f)
	}}
}

func (d *diagnosis) rateLimited(limited []*partition) report.Finding {
	members := onePerMember(limited)
	return report.Finding{
		Certainty: report.Seen,
		Summary:   "The consumer's own rate limit of " + human.Rate(members[0].vitals.RateLimit) + " holds it back",
		Evidence: describe(members, func(p *partition) string {
			return fmt.Sprintf("%s is limited to %s, and makes %s", p.owner, human.Rate(p.vitals.RateLimit), calls(p.vitals))
		}),
		Advice: d.reader.Sprintf("If what it protects can take more, raise %s, or %s. "+
			"Each member has its own limit, so adding members would only defeat it.", setting.RateLimit,
			d.reader.Choose("call SetRateLimit while it runs", "POST /api/v1/rate to a relay that has --allow-control")),
	}
}

func (d *diagnosis) hotKey(partitions []*partition) report.Finding {
	return report.Finding{
		Certainty: report.Seen,
		Summary: fmt.Sprintf("One key holds most of what waits on %s%s, and its records must run one at a time",
			human.Agree(len(partitions), "", "each of "), listPartitions(partitions)),
		Evidence: append(describe(partitions, func(p *partition) string {
			return fmt.Sprintf("%s of the %s buffered for %s have the same key",
				human.Count(int64(p.vitals.LongestKey)), human.Plural(p.vitals.Buffered, "record"), p)
		}), callLoad(partitions[0])),
		Advice: d.reader.Sprintf("Spread that key or filter it at the producer, or make its calls quicker. "+
			"If its order does not matter, relax %s.", setting.Ordering),
	}
}

func (d *diagnosis) cpuBound(limited []*partition) report.Finding {
	members := onePerMember(limited)
	// A new member relieves only one that has a partition to give up.
	helps := !d.atPartitionLimit() && slices.ContainsFunc(members, func(p *partition) bool { return len(p.owner.partitions) > 1 })
	cores := "Give the process more cores"
	if helps {
		cores = "Add members on cores of their own, give each more cores"
	}
	return report.Finding{
		Certainty: certainIf(members[0].vitals.CPUShare.Or(0) >= highCPU), ScalingHelps: helps,
		Summary:  d.reader.Choose("The consumer is out of CPU: its handler computes, and does not wait", "The relay itself is out of CPU"),
		Evidence: append(describe(members, cpuUse), callLoad(members[0])),
		Advice: fmt.Sprintf("%s, or %s. More concurrency will not help.",
			cores, d.reader.Choose("profile the handler", "send batches with --batch-size")),
	}
}

func (d *diagnosis) downstreamSaturated(limited []*partition) report.Finding {
	members := onePerMember(limited)
	worst := members[0]
	refuses := worst.vitalsHistory.usualLimit(d.now) == vitals.LimitOverload
	dependency := d.reader.Choose("What the handler depends on", "The service")
	summary := dependency + " is saturated: more calls at once gave no more throughput"
	if refuses {
		summary = dependency + " is overloaded: it refuses calls when given more"
		if commonestFailure(worst.vitals) == vitals.FailureTimeout {
			summary = dependency + " is overloaded: calls time out when it is given more"
		}
	}
	return report.Finding{
		Certainty: certainIf(refuses || worst.vitals.CPUShare.Or(1) < someCPU), Summary: summary,
		Evidence: append(describe(members, callLoad), cpuUse(worst)),
		Advice: fmt.Sprintf("Give that dependency more capacity, or ask less of it: write in batches with %s, or cache. "+
			"More members or more concurrency would only lengthen its queue.", d.reader.Choose("NewBatch", "--batch-size")),
	}
}
