package assess

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
)

func (d *diagnosis) retentionRisk() *finding {
	if len(d.loss.threatened) == 0 {
		return nil
	}
	worst := d.loss.worst
	evidence := []string{worst.evidence()}
	if !math.IsInf(worst.expected, 1) && worst.expected > laterLossFactor*worst.earliest+laterLossSeconds {
		evidence = append(evidence, "At the present rates that is "+human.Seconds(worst.expected)+" away")
	}
	summary := "Retention may delete unread records " + worst.when()
	if worst.partition.leavesBehind() {
		summary = "Retention may delete records of the tenants that are left behind " + worst.when()
	}
	return about(oldestFirst(d.loss.threatened), report.Finding{
		Certainty: report.Suspected, ScalingHelps: rootScalingHelps(d.out.Findings),
		Summary:  summary,
		Evidence: append(evidence, "Brokers delete whole segments, so it may happen later, but not sooner"),
		Advice:   "Raise retention.ms or retention.bytes on the topic now, if the disks have room. That buys time to mend the cause.",
	})
}

func (l partitionLoss) evidence() string {
	p := l.partition
	if l.bySize {
		return fmt.Sprintf("The backlog of %s takes about %s of the %s that a partition keeps, and %s arrives each second",
			p, human.Bytes(int64(l.backlog)), human.Bytes(int64(l.limit)), human.Bytes(int64(p.input.Rate()*p.topic.size.recent())))
	}
	if at := p.position.Oldest.At; !at.IsZero() && slices.Contains(p.out.Notes, report.TimestampsDisagree) {
		return fmt.Sprintf("The oldest unread record of %s is stamped %s, and brokers count its %s of retention from that",
			p, at.UTC().Format(time.RFC3339), human.Seconds(l.limit))
	}
	return fmt.Sprintf("The oldest unread record of %s is %s old, and the topic keeps records for %s",
		p, human.Seconds(l.backlog), human.Seconds(l.limit))
}

// diskRisk warns the groups that read from a broker whose disk is filling. A
// healthy group hears of it only when it is Kafka's logs that fill it.
func (d *diagnosis) diskRisk() *finding {
	var worst *fillingDisk
	var concerned []*partition
	for i := range d.filling {
		disk := &d.filling[i]
		if worst != nil && worst.FullInSeconds.Or(0) <= disk.FullInSeconds.Or(0) {
			continue
		}
		led := lists.Filter(d.partitions, func(p *partition) bool { return p.log.Leader == disk.Broker && p.input.Count > 0 })
		if len(led) > 0 && (d.out.Status != report.OK || atLeastHalf(disk.logs.Count, disk.taken.Count)) {
			worst, concerned = disk, led
		}
	}
	if worst == nil {
		return nil
	}
	return about(concerned, report.Finding{
		Certainty: report.Suspected,
		Summary:   fmt.Sprintf("The disk of broker %d may be full in %s", worst.Broker, human.Seconds(worst.FullInSeconds.Or(0))),
		Evidence: []string{
			fmt.Sprintf("%s has %s free of %s", worst.Dir, human.Bytes(worst.UsableBytes), human.Bytes(worst.TotalBytes)),
			fmt.Sprintf("Over the last %s it lost %s a second, of which Kafka's logs took %s",
				human.Seconds(worst.taken.Span), human.Bytes(int64(worst.taken.Rate())), human.Bytes(int64(worst.logs.Rate()))),
		},
		Advice: "Add space, move partitions off that broker, or slow the producers. " +
			"Shorten retention only on topics that no group is behind on.",
	})
}

func (d *diagnosis) objectiveRisk() *finding {
	if d.overObjective() || d.tenantsOverObjective() {
		return nil
	}
	soonest := math.Inf(1)
	var first *partition
	d.project(func(p *partition, c projection) {
		if until := c.untilAge(p.oldest(), d.objectiveOf(p)); until < soonest {
			soonest, first = until, p
		}
	})
	if soonest > d.reactionTime {
		return nil
	}
	evidence := []string{fmt.Sprintf("The time lag of %s is %s and rising", first, human.Seconds(first.oldest()))}
	if d.out.Accelerating {
		evidence = append(evidence, fmt.Sprintf("The growth is accelerating, and has reached %s", human.Rate(d.trend.CurrentGrowth())))
	}
	return about([]*partition{first}, report.Finding{
		Certainty: report.Suspected, ScalingHelps: rootScalingHelps(d.out.Findings),
		Summary:  objectiveAhead(d.objectiveOf(first), soonest),
		Evidence: evidence, Advice: "Mend the cause before then, or warn those who depend on this group.",
	})
}
