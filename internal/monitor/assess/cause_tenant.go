package assess

import (
	"cmp"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/setting"
)

// tenantCause says why a partition's tenants are left behind. It is empty if none is.
func (p *partition) tenantCause() report.Cause {
	switch a := p.apart; {
	case !p.leavesBehind():
		return ""
	case breakerIsOpen(p):
		return report.DownstreamOutage
	case a.Blocked > 0 && p.tenants.downAt == never && p.vitals.Blocker.Known():
		return report.PoisonRecord
	case a.standing || p.tenants.wasDown || (a.Proving && p.tenants.finishedTo == 0):
		return report.TenantOutage
	default:
		return report.TenantFlood
	}
}

// leftBehindBy returns the partitions with one such cause, oldest first.
func (d *diagnosis) leftBehindBy(cause report.Cause) []*partition {
	partitions := lists.Filter(d.partitions, func(p *partition) bool { return p.tenantCause() == cause })
	slices.SortStableFunc(partitions, func(a, b *partition) int { return cmp.Compare(b.apart.age, a.apart.age) })
	return partitions
}

// excuseProofs keeps the rules on stalls from guessing at a partition whose new owner is proving its note.
func (d *diagnosis) excuseProofs() {
	for _, p := range d.partitions {
		if p.leavesBehind() && p.apart.Proving {
			d.markExplained(p)
		}
	}
}

func (d *diagnosis) tenantOutage() *finding {
	behind := d.leftBehindBy(report.TenantOutage)
	if len(behind) == 0 {
		return d.asLastReported(report.TenantOutage)
	}
	down := mostTenants(behind, func(a *apart) int { return a.Down })
	seen := slices.ContainsFunc(behind, func(p *partition) bool { return p.tenants.wasDown })
	f := report.Finding{
		Certainty: certainIf(seen),
		Advice: d.whoIsBehind() + " Mend what its calls depend on: it then catches up by itself, in order. " +
			"Do not skip or reset offsets, which would lose its records.",
	}
	switch {
	case !seen:
		f.Summary = "Some tenants are left behind, and their consumer has not said that they are down"
	case slices.ContainsFunc(behind, (*partition).tenantsStand):
		f.Summary = tenantsAre(max(1, down)) + " down, and left behind"
	default:
		f.Summary = "A tenant that was down has recovered, and is catching up"
		f.Advice = "Let it drain, and keep the members that the group has. " + d.whoIsBehind()
	}
	if b, blocked := behind[0].vitals.Blocker.Get(); blocked && down > 0 && b.Offset < behind[0].head {
		f.Evidence, _ = d.oldestFailure(behind[0])
	}
	return d.aboutTenants(behind, f)
}

func (d *diagnosis) tenantFlood() *finding {
	behind := d.leftBehindBy(report.TenantFlood)
	if len(behind) == 0 {
		return d.asLastReported(report.TenantFlood)
	}
	flooding := max(1, mostTenants(behind, func(a *apart) int { return a.Flooding }))
	f := report.Finding{
		Certainty: report.Seen,
		Summary:   tenantsAre(flooding) + " left behind with more records than " + human.Agree(flooding, "its", "their") + " share",
		Advice:    d.whoIsBehind() + " If the burst is meant and can wait, let it drain. If not, slow that tenant's producer.",
	}
	var growth float64
	for _, p := range behind {
		growth += p.tenantGrowth()
	}
	if growth <= 0 && d.now-behind[0].apart.age < d.history.since {
		f.Evidence = append(f.Evidence, "This began before the watch did, so a tenant that catches up after an outage would look the same")
	}
	if limited := lists.Filter(behind, d.floodTakesAll); len(limited) > 0 {
		f.Evidence = append(f.Evidence, callLoad(limited[0]))
		hasAnother := func(p *partition) bool { return len(p.owner.partitions) > 1 }
		f.ScalingHelps = !d.atPartitionLimit() && slices.ContainsFunc(limited, hasAnother)
		switch {
		case f.ScalingHelps:
			f.Advice += " To drain it sooner, add members."
		case !burnsCPU(limited[0].vitals):
			f.Advice += d.reader.Sprintf(" To drain it sooner, raise %s, if what it calls can take more.", setting.MaxConcurrency)
		}
	}
	return d.aboutTenants(behind, f)
}

// asLastReported keeps a cause through a restart, in which nobody writes vitals, until something else explains the wait.
func (d *diagnosis) asLastReported(cause report.Cause) *finding {
	unheard := lists.Filter(d.partitions, func(p *partition) bool { return p.tenants != nil && p.apart == nil })
	if len(unheard) == 0 || len(d.out.Findings) > 0 || !d.history.verdict.has(cause) {
		return nil
	}
	return about(oldestFirst(unheard), report.Finding{
		Certainty: report.Suspected, Summary: "Some tenants were left behind when their consumer last reported",
		Evidence: []string{"There are no fresh vitals for " + listPartitions(unheard) + ", so everyone else's time lag is not known"},
		Advice:   "If the consumers are restarting, wait for their next commit. If not, see whether they still run.",
	})
}

// tenantBehindBadRecords is for a tenant whose own records fail, which is no outage.
func (d *diagnosis) tenantBehindBadRecords() *finding {
	behind := d.leftBehindBy(report.PoisonRecord)
	if len(behind) == 0 || d.found(report.PoisonRecord) {
		return nil
	}
	return d.aboutTenants(behind, d.poisonOn(behind).Finding)
}

func (d *diagnosis) whoIsBehind() string {
	return d.reader.Sprintf("%s names the tenant, as do ", theLog) + d.reader.Choose("Stats.Tenants and ", "") +
		"the metrics headway_consumer_tenant_*."
}

func tenantsAre(n int) string { return human.Plural(n, "tenant") + human.Agree(n, " is", " are") }

func mostTenants(behind []*partition, count func(*apart) int) (most int) {
	for _, p := range behind {
		most = max(most, count(p.apart))
	}
	return most
}

// aboutTenants adds the evidence that all causes of being left behind share.
func (d *diagnosis) aboutTenants(behind []*partition, f report.Finding) *finding {
	var backlog int64
	var growth float64
	for _, p := range behind {
		backlog, growth = backlog+p.apart.backlog, growth+p.tenantGrowth()
	}
	worst := behind[0]
	theirs := "Left behind on " + listPartitions(behind)
	if !anyApart(behind, func(a *apart) bool { return a.Proving }) {
		theirs += ": " + human.Plural(backlog, "record")
	}
	if worst.apart.age > 0 {
		theirs += ", the oldest for " + human.Seconds(worst.apart.age)
	}
	switch {
	case growth > 0:
		theirs += "; growing by " + human.Rate(growth)
	case growth < 0:
		theirs += "; shrinking by " + human.Rate(-growth)
	}
	evidence := []string{theirs}
	if late, known := d.out.Tenants.Others.TimeLagSeconds.Get(); known {
		evidence = append(evidence, "Everyone else's time lag is "+human.Seconds(late))
	}
	where := func(test func(*apart) bool) string {
		return listPartitions(lists.Filter(behind, func(p *partition) bool { return test(p.apart) }))
	}
	if on := where(func(a *apart) bool { return a.Down > 0 && a.Flooding > 0 }); on != "" {
		evidence = append(evidence, "On "+on+" another tenant floods, or is catching up")
	}
	if on := where(func(a *apart) bool { return a.Blocked > 0 }); on != "" {
		evidence = append(evidence, "On "+on+" a tenant's records wait behind bad ones of its own")
	}
	if on := where(func(a *apart) bool { return a.Proving }); on != "" {
		evidence = append(evidence, "A new owner is rereading "+on+" to prove what was finished, and nothing runs there meanwhile")
	}
	if on := where(func(a *apart) bool { return a.AtBound }); on != "" {
		evidence = append(evidence, "No more tenants can be left behind on "+on+", so a further one holds everyone up")
	}
	f.Evidence = slices.Concat(evidence, f.Evidence, []string{"The commit waits for them, so other tools count all later records as lag"})
	found := about(behind, f)
	if worst.apart.age == 0 || d.roughlyDated(worst) {
		return found.began(never)
	}
	return found.began(d.now - max(worst.apart.age, worst.apart.For.Seconds()))
}
