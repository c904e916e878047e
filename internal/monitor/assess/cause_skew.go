package assess

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

const (
	// slowShare is the output, as a share of its peers', below which a member is slow.
	slowShare = 0.75
	// likeInput is the share of a member's input that a peer must have to be compared with it.
	likeInput = 0.75
	// hotFactor is the input, as a multiple of its siblings', above which a partition is hot.
	hotFactor = 2.5
	// mostOfBacklog is the share that a few members must hold for the cause to lie with them.
	mostOfBacklog = 0.6
)

// pace is one member's input and output.
type pace struct {
	*owner
	in, out flow
}

// slowMember names a few members that do far less than their peers manage.
func (d *diagnosis) slowMember() *finding {
	o := d.overload
	var paces []pace
	for _, member := range d.owners {
		if member.member == nil || slices.ContainsFunc(member.partitions, (*partition).stuck) {
			continue
		}
		if out := outflowOf(member.partitions, o.from); out.known() {
			paces = append(paces, pace{member, inflowOf(member.partitions, o.from), out})
		}
	}
	slices.SortFunc(paces, func(a, b pace) int { return cmp.Compare(a.out.rate(), b.out.rate()) })
	waits := make([]float64, len(d.owners))
	for i, member := range d.owners {
		waits[i] = -member.wait // Negated, for the lower median.
	}
	usualWait := -median(waits)
	var slow []pace
	var theirs []*partition
	for _, p := range paces {
		// No peer does more than the fastest, which settles it for most members.
		if !slices.Contains(o.owners, p.owner) || p.out.rate() >= slowShare*paces[len(paces)-1].out.rate() {
			continue
		}
		// A quiet peer shows nothing of its speed, so compare with those that had as much to do.
		peer := peerOf(p, paces).rate()
		lacking := (peer - p.out.rate()) * p.out.span
		// A few commits give rough rates, so the member must also be clearly later than most.
		if p.out.rate() < slowShare*peer && lacking > math.Sqrt(peer*p.out.span) && p.wait > 1.5*usualWait {
			slow, theirs = append(slow, p), append(theirs, p.partitions...)
		}
	}
	if len(slow) == 0 || 2*len(slow) > len(paces) || !o.mostlyOn(theirs, 1.0/2) {
		return nil
	}
	return about(oldestFirst(theirs), report.Finding{
		Certainty: report.Seen,
		Summary:   slowSummary(slow), Advice: slowAdvice,
		Evidence: append(describe(slow, func(p pace) string {
			return fmt.Sprintf("%s handles %s of the %s that it receives", p.owner, human.Rate(p.out.rate()), human.Rate(p.in.rate()))
		}), "A peer handles "+human.Rate(peerOf(slow[0], paces).rate())),
	})
}

// lateMember stands in for slowMember when too few commits were seen to compare
// speeds: a few members are late, and others keep up with as much input.
func (d *diagnosis) lateMember() *finding {
	o := d.overload
	const tooFew = 30
	if o.out.count >= tooFew*float64(len(o.owners)) || 2*len(o.owners) > d.workingMembers() {
		return nil
	}
	worst := oldestFirst(o.partitions)[0]
	in := inflowOf(worst.owner.partitions, o.onset).rate()
	peers := filter(d.owners, func(peer *owner) bool {
		return inflowOf(peer.partitions, o.onset).rate() >= likeInput*in &&
			!slices.ContainsFunc(peer.partitions, func(p *partition) bool { return p.age > worst.age/3 })
	})
	if worst.owner.member == nil || len(peers) < len(o.owners) {
		return nil
	}
	return about(oldestFirst(o.partitions), report.Finding{
		Certainty: report.Suspected, Summary: slowSummary(o.owners), Advice: slowAdvice,
		Evidence: []string{
			fmt.Sprintf("%s is %s late on an input of %s", worst.owner, human.Seconds(worst.age), human.Rate(in)),
			human.Plural(len(peers), "other member") + agree(len(peers), " keeps", " keep") + " up with about as much",
		},
	})
}

const slowAdvice = "Check that consumer's host for CPU throttling, memory pressure, a slow network or an old version, or replace it."

func slowSummary[T fmt.Stringer](slow []T) string {
	return agree(len(slow), "Member ", "Members ") + list(slow, T.String) + agree(len(slow), " is", " are") + " far slower than the others"
}

// peerOf is the median output of the other members with at least a like input
// or, failing that, the best of all. paces are ordered by output.
func peerOf(member pace, paces []pace) flow {
	others := filter(paces, func(p pace) bool { return p.owner != member.owner })
	if peers := filter(others, func(p pace) bool { return p.in.rate() >= likeInput*member.in.rate() }); len(peers) > 0 {
		return peers[len(peers)/2].out
	}
	if len(others) == 0 {
		return flow{}
	}
	return others[len(others)-1].out
}

// heat is a partition's input beside that of the middle one of its topic.
type heat struct {
	*partition
	in, usual float64
}

func (d *diagnosis) hotPartition() *finding { return d.hotPartitionIn(d.overload) }

// hotPartitionIn names a few partitions whose extra input explains an overload.
func (d *diagnosis) hotPartitionIn(o *overload) *finding {
	hot := d.hotAmong(o)
	var partitions, neighbourhood []*partition
	excess := 0.0
	for _, h := range hot {
		partitions, excess = append(partitions, h.partition), excess+h.in-h.usual
		if !slices.Contains(neighbourhood, h.partition) {
			neighbourhood = append(neighbourhood, filter(o.partitions, func(p *partition) bool { return p.owner == h.owner })...)
		}
	}
	const explains = 0.7
	if len(hot) == 0 || !o.mostlyOn(neighbourhood, mostOfBacklog) || (o.out.known() && excess < explains*(o.in.rate()-o.out.rate())) {
		return nil
	}
	worst := hot[0]
	evidence := describe(hot, func(h heat) string {
		return fmt.Sprintf("%s receives %s; a typical partition of its topic, %s", h.partition, human.Rate(h.in), human.Rate(h.usual))
	})
	capacity := outflowOf(worst.owner.partitions, o.from)
	if capacity.known() {
		evidence = append(evidence, fmt.Sprintf("Its owner handles %s over %s", human.Rate(capacity.rate()), human.Plural(len(worst.owner.partitions), "partition")))
	}
	summary := listPartitions(partitions) + agree(len(hot), " receives", " receive") + " far more than the other partitions"
	if len(hot) == 1 && worst.usual > 0 {
		summary = fmt.Sprintf("%s receives %s times as much as the other partitions", worst.partition, human.Number(worst.in/worst.usual))
	}
	advice := "Find the key that dominates it, and spread that key or filter it at the producer. One partition has only one reader."
	// More members help if the owner could cope with this partition alone.
	relieved := capacity.rate() > worst.in && len(worst.owner.partitions) > 1
	if relieved {
		advice = "Add members, so that its owner has fewer other partitions. Then find the key that dominates it and spread that key."
	}
	return about(partitions, report.Finding{
		Certainty: certainIf(o.out.known()), ScalingHelps: relieved || d.seen.Kind == report.Share,
		Summary: summary, Evidence: evidence, Advice: advice,
	})
}

// hotAmong returns the hot partitions of the members that are behind, hottest first.
func (d *diagnosis) hotAmong(o *overload) []heat {
	rates := map[*topicHistory][]float64{}
	for _, p := range d.partitions {
		rates[p.topic] = append(rates[p.topic], p.topic.inflow(p.position.Partition, o.from).rate())
	}
	for _, topic := range rates {
		slices.Sort(topic)
	}
	var hot []heat
	for _, p := range o.partitions {
		siblings := rates[p.topic]
		in, usual := p.topic.inflow(p.position.Partition, o.from), siblings[(len(siblings)-1)/2]
		const deviations = 3.5 // High, because every partition gets a chance.
		if in.rate() >= hotFactor*usual && in.count > usual*in.span+deviations*math.Sqrt(in.count) {
			hot = append(hot, heat{p, in.rate(), usual})
		}
	}
	slices.SortStableFunc(hot, func(a, b heat) int { return cmp.Compare(b.in, a.in) })
	return hot
}
