package assess

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/internal/vitals"
)

const (
	// highCPU is the share of its processors at which a process has none to spare.
	highCPU = 0.75
	// someCPU is the least share at which it may be losing the rest to its neighbours.
	someCPU = 0.4
	// longQueue is the fewest records of one key that can make it hot.
	longQueue = 10
	// manyErrors is the error rate at which retries, and not calls, keep keys waiting.
	manyErrors = 0.1
	// worthNaming is the share of an overload's backlog that a limit must account for.
	worthNaming = 0.2
)

// limitOf is the cause that a partition's vitals give for being slow, if any.
func (g *group) limitOf(p *partition) report.Cause {
	v := p.vitals
	if v == nil || p.explained || p.halt != noHalt {
		return ""
	}
	switch limit := p.testimony.usualLimit(g.now); {
	case limit == vitals.LimitRate && v.RateLimit > 0:
		return report.RateLimited
	case limit == vitals.LimitKeys && v.ErrorRate >= manyErrors && commonestFailure(v) != vitals.FailurePermanent:
		return g.outageCause(p) // The keys wait for retries, and not because they are hot.
	case limit == vitals.LimitKeys && v.LongestKey >= longQueue && 2*v.LongestKey > v.Buffered:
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
	return share >= highCPU || (share >= someCPU && unloaded > 0 && share*float64(v.Processors) >= unloaded/2)
}

// explainLimits names the limits that the late members report, the weightiest
// first. It reports whether that leaves nothing to guess.
func (g *group) explainLimits(o *overload) bool {
	limited := map[report.Cause][]*partition{}
	for _, p := range o.partitions {
		if cause := g.limitOf(p); cause != "" && p.waiting > 0 {
			limited[cause] = append(limited[cause], p)
		}
	}
	limits := []report.Cause{report.RateLimited, report.HotKeyCause, report.CPUBound, report.DownstreamSaturated}
	causes := filter(slices.Concat(outageCauses, limits),
		func(c report.Cause) bool { return len(limited[c]) > 0 && o.mostlyOn(limited[c], worthNaming) })
	slices.SortStableFunc(causes, func(a, b report.Cause) int { return cmp.Compare(backlogOf(limited[b]), backlogOf(limited[a])) })
	for _, cause := range causes {
		partitions := oldestFirst(limited[cause])
		f := g.limitFinding(cause, partitions)
		f.Cause, f.Evidence = cause, append(f.Evidence, g.balance(o))
		if rise, rose := g.inputStep(o.partitions, g.now-3*(g.now-o.onset)-g.window); rose {
			f.Evidence = append(f.Evidence, g.inputRise(rise))
		}
		f.Evidence = append(f.Evidence, filter(g.circumstances(witnesses(partitions)), func(e string) bool { return !slices.Contains(f.Evidence, e) })...)
		g.findByVitals(f, partitions)
	}
	explained := filter(o.partitions, func(p *partition) bool { return p.explained })
	if len(explained) == 0 || !o.mostlyOn(explained, mostOfBacklog) {
		return false
	}
	if slices.Contains(causes, report.CPUBound) && !g.hotPartition(o) && g.atPartitionLimit() {
		g.partitionLimit()
	}
	return true
}

func (g *group) limitFinding(cause report.Cause, partitions []*partition) report.Finding {
	switch cause {
	case report.RateLimited:
		return g.rateLimited(witnesses(partitions))
	case report.HotKeyCause:
		return g.hotKey(partitions)
	case report.CPUBound:
		return g.cpuBound(witnesses(partitions))
	case report.DownstreamSaturated:
		return g.downstreamSaturated(witnesses(partitions))
	default:
		return g.outageFinding(cause, partitions)
	}
}

func (g *group) rateLimited(members []*partition) report.Finding {
	return report.Finding{
		Certainty: report.Seen,
		Summary:   "The consumer's own rate limit of " + human.Rate(members[0].vitals.RateLimit) + " holds it back",
		Evidence: describe(members, func(p *partition) string {
			return fmt.Sprintf("%s is limited to %s, and makes %s", p.owner, human.Rate(p.vitals.RateLimit), calls(p.vitals))
		}),
		Advice: g.reader.Sprintf("If what it protects can take more, raise %s, or %s. "+
			"Each member has its own limit, so adding members would only defeat it.", setting.RateLimit,
			g.reader.Choose("call SetRateLimit while it runs", "POST /api/v1/rate to a relay that has --allow-control")),
	}
}

func (g *group) hotKey(partitions []*partition) report.Finding {
	return report.Finding{
		Certainty: report.Seen,
		Summary: fmt.Sprintf("One key holds most of what waits on %s%s, and its records must run one at a time",
			agree(len(partitions), "", "each of "), listPartitions(partitions)),
		Evidence: append(describe(partitions, func(p *partition) string {
			return fmt.Sprintf("%s of the %s buffered for %s have the same key",
				human.Count(int64(p.vitals.LongestKey)), human.Plural(p.vitals.Buffered, "record"), p)
		}), workload(partitions[0])),
		Advice: g.reader.Sprintf("Spread that key or filter it at the producer, or make its calls quicker. "+
			"If its order does not matter, relax %s.", setting.Ordering),
	}
}

func (g *group) cpuBound(members []*partition) report.Finding {
	// A new member relieves only one that has a partition to give up.
	helps := !g.atPartitionLimit() && slices.ContainsFunc(members, func(p *partition) bool { return len(p.owner.partitions) > 1 })
	cores := "Give the process more cores"
	if helps {
		cores = "Add members on cores of their own, give each more cores"
	}
	return report.Finding{
		Certainty: certainIf(members[0].vitals.CPUShare.Or(0) >= highCPU), ScalingHelps: helps,
		Summary:  g.reader.Choose("The consumer is out of CPU: its handler computes, and does not wait", "The relay itself is out of CPU"),
		Evidence: append(describe(members, cpuUse), workload(members[0])),
		Advice: fmt.Sprintf("%s, or %s. More concurrency will not help.",
			cores, g.reader.Choose("profile the handler", "send batches with --batch-size")),
	}
}

func (g *group) downstreamSaturated(members []*partition) report.Finding {
	worst := members[0]
	refuses := worst.testimony.usualLimit(g.now) == vitals.LimitOverload
	dependency := g.reader.Choose("What the handler depends on", "The service")
	summary := dependency + " is saturated: more calls at once gave no more throughput"
	if refuses {
		summary = dependency + " is overloaded: it refuses calls when given more"
		if commonestFailure(worst.vitals) == vitals.FailureTimeout {
			summary = dependency + " is overloaded: calls time out when it is given more"
		}
	}
	return report.Finding{
		Certainty: certainIf(refuses || worst.vitals.CPUShare.Or(1) < someCPU), Summary: summary,
		Evidence: append(describe(members, workload), cpuUse(worst)),
		Advice: fmt.Sprintf("Give that dependency more capacity, or ask less of it: write in batches with %s, or cache. "+
			"More members or more concurrency would only lengthen its queue.", g.reader.Choose("NewBatch", "--batch-size")),
	}
}

func calls(v *vitals.Vitals) string { return "calls at " + human.Rate(v.CallsPerSecond) }

func workload(p *partition) string {
	v := p.vitals
	text := fmt.Sprintf("%s makes %s, with %s running and room for %s", p.owner, calls(v), human.Count(int64(v.Running)), human.Count(int64(v.Concurrency)))
	if v.HandlerTime > 0 {
		text += "; each takes " + callTime(v.HandlerTime)
		if v.BestHandlerTime > 0 {
			text += ", against " + callTime(v.BestHandlerTime) + " at best"
		}
	}
	return text
}

func callTime(d time.Duration) string {
	if d < time.Millisecond {
		return d.String()
	}
	return human.Duration(d)
}

func cpuUse(p *partition) string {
	share, known := p.vitals.CPUShare.Get()
	if !known {
		return fmt.Sprintf("The CPU use of %s is not known, and a lack of CPU would look the same", p.owner)
	}
	return fmt.Sprintf("%s uses or waits for %s of its %s", p.owner, percent(share), human.Plural(p.vitals.Processors, "processor"))
}

// testify adds what the consumers say to a finding that offsets gave.
func (g *group) testify(f *report.Finding, concerned []*partition) {
	members := witnesses(filter(concerned, func(p *partition) bool { return p.vitals != nil && p.waiting > 0 }))
	limitedBy := func(limit vitals.Limit) []*partition {
		return filter(members, func(p *partition) bool { return p.testimony.usualLimit(g.now) == limit })
	}
	name := func(p *partition) string { return p.owner.String() }
	paused := filter(members, func(p *partition) bool { return p.halt == haltedByPause })
	hanging := filter(members, func(p *partition) bool {
		v := p.vitals
		return p.stuck() && v.Running > 0 && v.Buffered > 0 && !v.Blocker.Known() && v.ErrorRate < notableErrors
	})
	probing := limitedBy(vitals.LimitProbing)
	switch atMaximum, fewKeys := limitedBy(vitals.LimitMaximum), limitedBy(vitals.LimitKeys); {
	case len(paused) > 0:
		f.Evidence = append(f.Evidence, g.reader.Choose("The program", "A request")+" has paused "+list(paused, name))
		f.Advice = g.reader.Choose("Find out why the program called Pause, and have it call Resume.",
			"Find out who paused the relay, and POST /api/v1/resume to it.")
		f.ScalingHelps = false
	case len(hanging) > 0:
		f.Evidence = append(f.Evidence, "No record there has failed, so a call seems not to return", workload(hanging[0]))
		f.Advice = g.reader.Choose(
			"The consumer's log names calls that run long, and a goroutine dump shows where they wait. "+
				"Set Config.Timeout, and have the handler heed its context.",
			"The relay's log names calls that run long. Find where the service waits, or lower --abandon-after.")
	case len(atMaximum) > 0 && !atMaximum[0].frozen:
		running := g.reader.Sprintf("%s %s at %s", list(atMaximum, name), agree(len(atMaximum), "runs", "run"), setting.MaxConcurrency)
		f.Evidence = append(f.Evidence, running, workload(atMaximum[0]))
		f.Advice = g.reader.Sprintf("Raise %s, if what the handler calls can take more. %s", setting.MaxConcurrency, f.Advice)
	case len(fewKeys) > 0 && len(fewKeys) == len(members) && !fewKeys[0].frozen:
		f.Evidence = append(f.Evidence, "Workers are free, but every waiting record is behind another of its key", workload(fewKeys[0]))
		f.Advice = g.reader.Sprintf("Use more keys, make each call quicker, or relax %s.", setting.Ordering)
		f.ScalingHelps = false
	case len(probing) > 0 && !probing[0].frozen:
		f.Evidence = append(f.Evidence,
			"Concurrency is still being raised, so this may not be all that a member can do", workload(probing[0]))
	}
	f.Evidence = append(f.Evidence, g.circumstances(members)...)
}
