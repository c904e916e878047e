package assess

import (
	"fmt"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
)

func (d *diagnosis) unassigned() *finding {
	waiting := oldestFirst(lists.Filter(d.partitions, func(p *partition) bool { return p.leftUnassigned && p.waiting > 0 }))
	if len(waiting) == 0 {
		return nil
	}
	evidence := describe(waiting, func(p *partition) string {
		return fmt.Sprintf("%s has no owner and no commit; waiting: %s, the oldest for %s",
			p, human.Plural(p.waiting, "record"), human.Seconds(p.age))
	})
	overdue, members := waiting[0].age > metadataRefresh, len(d.seen.Members) > 0
	switch {
	case !members:
		evidence = append(evidence, ownAssignment)
	case !overdue:
		evidence = append(evidence, "Clients look for new partitions every 5 minutes by default, so they may yet take these")
	}
	return about(waiting, report.Finding{
		Certainty: certainIf(overdue && members),
		Summary:   fmt.Sprintf("Nobody was given %s, with %s waiting", listPartitions(waiting), human.Plural(backlogOf(waiting), "record")),
		Evidence:  evidence, Advice: unassignedAdvice,
	})
}

const (
	ownAssignment    = "The group has no members, and a client that assigns its own partitions may leave some out on purpose"
	unassignedAdvice = "Make the consumers look for new partitions, or restart them. Check first that auto.offset.reset is \"earliest\", " +
		"since \"latest\" skips the records that wait there."
)

func (d *diagnosis) suspectedUnassigned() *finding {
	missed := d.mayHaveMissed()
	if len(missed) == 0 || d.found(report.Unassigned) || len(d.seen.Members) > 0 {
		return nil
	}
	refs, retained := sumNeverRead(missed)
	return overall(report.Finding{
		Certainty: report.Suspected, Partitions: refs,
		Summary:  fmt.Sprintf("The group has never read %s, with %s retained", listRefs(refs), human.Plural(retained, "record")),
		Evidence: []string{"It has commits on all the earlier partitions, as it would if these had been added later", ownAssignment},
		Advice:   unassignedAdvice,
	})
}
