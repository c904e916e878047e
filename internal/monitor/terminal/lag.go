package terminal

import (
	"slices"
	"strings"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

const (
	// detailLines is how many lines of partitions are shown without being asked for.
	detailLines  = 60
	headingLines = 3
)

// Lag adds the summary of every group, then partitions with their owners: all
// of them if asked or if they are few, and otherwise each group's worst.
func (p *Page) Lag(r *report.Report, allPartitions bool) {
	groups := pointers(r.Groups)
	p.Break()
	if len(groups) == 0 {
		return
	}
	p.headline(r)
	p.summary(groups)

	partitions, headings := 0, 0
	for _, g := range groups {
		partitions += len(g.Partitions)
		if g.HasPartitions() || len(remarksOn(g)) > 0 {
			headings++
		}
	}
	if !allPartitions && partitions+headingLines*headings > detailLines {
		p.folded(groups)
		if phrase.NounFor(r.Groups).HasPartitions {
			p.Break()
			p.hang(nil, faint.of(human.Plural(partitions, "partition")+" folded: name a group, or add --partitions."))
		}
		return
	}
	for _, g := range groups {
		remarks := remarksOn(g)
		if len(g.Partitions)+len(remarks) == 0 {
			continue
		}
		p.Break()
		p.remark(join(bold.of(fullName(g)), faint.of("  "+membership(g))))
		if len(g.Partitions) > 0 {
			p.partitions(g)
		}
		for _, remark := range remarks {
			p.hang(faint.of("  * "), plain.of(remark))
		}
	}
}

// folded stands in for the partitions: the worst few, and each remark once.
func (p *Page) folded(groups []*report.Group) {
	const worstShown = 5

	var (
		worst     []string
		remarks   []string
		concerned = map[string][]string{}
	)
	for _, g := range groups {
		if partition, found := worstPartition(g); found && len(worst) < worstShown {
			worst = append(worst, fullName(g)+": "+describePartition(partition))
		}
		for _, remark := range remarksOn(g) {
			if concerned[remark] == nil {
				remarks = append(remarks, remark)
			}
			concerned[remark] = append(concerned[remark], fullName(g))
		}
	}

	p.Break()
	if len(worst) > 0 {
		p.line(faint.of("WORST PARTITIONS"))
	}
	for _, line := range worst {
		p.remark(plain.of(line))
	}
	p.Break()
	for _, remark := range remarks {
		p.hang(faint.of("* "), bold.of(list(concerned[remark], 3)), plain.of(": "+remark))
	}
}

// worstPartition finds the latest of the partitions that have a backlog.
func worstPartition(g *report.Group) (report.Partition, bool) {
	for _, partition := range worstFirst(g.Partitions) {
		if partition.Backlog.Or(0) > 0 && !slices.Contains(partition.Notes, report.Unsubscribed) {
			return partition, true
		}
	}
	return report.Partition{}, false
}

func describePartition(p report.Partition) string {
	description := nameOf(p) + ", " + figure(p.Backlog, human.Count) + " waiting"
	if p.TimeLagSeconds.Known() {
		description += ", " + timeLag(p.TimeLag) + " late"
	}
	if p.Owner != nil {
		description += ", on " + memberName(*p.Owner)
	}
	return description
}

// remarksOn lists a group's findings, and what qualifies its figures.
func remarksOn(g *report.Group) []string {
	return append(each(g.Findings, func(f report.Finding) string { return f.Summary }), caveatsOn(g)...)
}

func caveatsOn(g *report.Group) []string {
	caveats := each(g.Notes, func(n report.Note) string { return n.Message })
	noted := slices.ContainsFunc(g.Notes, func(n report.Note) bool { return n.Code == report.Unmeasured })
	if g.UnmeasuredPartitions > 0 && g.Lag.Known() && !noted {
		caveats = append(caveats, "Totals leave out "+human.Plural(g.UnmeasuredPartitions, "partition")+" that could not be measured.")
	}
	if g.Backlog.Or(0) > 0 && !g.TimeLagSeconds.Known() {
		caveats = append(caveats, "The time lag is unknown: the oldest waiting "+phrase.NounOf(g).Item+" could not be dated.")
	}
	return caveats
}

type partitionColumn = column[report.Partition]

func (p *Page) partitions(g *report.Group) {
	count := func(title string, optional bool, value func(report.Partition) string) partitionColumn {
		return partitionColumn{
			title: title, numeric: true, optional: optional, cell: func(row report.Partition) text { return plain.of(value(row)) },
		}
	}
	columns := []partitionColumn{
		{title: "PARTITION", cell: func(row report.Partition) text { return plain.of(nameOf(row)) }},
		count("TIME LAG", false, func(row report.Partition) string { return timeLag(row.TimeLag) }),
		count("LAG", false, func(row report.Partition) string { return figure(row.Lag, human.Count) }),
	}
	if slices.ContainsFunc(g.Partitions, func(row report.Partition) bool { return row.Backlog != row.Lag }) {
		columns = append(columns, count("BACKLOG", false, func(row report.Partition) string { return figure(row.Backlog, human.Count) }))
	}
	if g.Tenants != nil {
		columns = append(columns, count("OTHERS", false, func(row report.Partition) string {
			if row.Tenants == nil {
				return timeLag(row.TimeLag)
			}
			return figure(row.Tenants.Others.TimeLagSeconds, human.Seconds)
		}))
	}
	// Offsets have no separators, so that they can be pasted into other tools.
	columns = append(columns,
		count("COMMITTED", false, func(row report.Partition) string { return figure(row.Committed, offset) }),
		count("END", true, func(row report.Partition) string { return figure(row.End, offset) }),
	)
	columns = append(columns, partitionColumn{title: "OWNER", cell: func(row report.Partition) text {
		owner := faint.of(dash)
		if row.Owner != nil {
			owner = plain.of(memberName(*row.Owner))
		}
		return join(owner, faint.of(partitionCaveats(row)))
	}})
	table(p, 2, columns, worstFirst(g.Partitions))
}

func partitionCaveats(p report.Partition) string {
	caveats := each(p.Notes, words)
	if expired := p.Expired.Or(0); expired > 0 {
		caveats = append(caveats, human.Count(expired)+" expired")
	}
	if uncommitted := p.Uncommitted.Or(0); uncommitted > 0 {
		caveats = append(caveats, human.Count(uncommitted)+" uncommitted")
	}
	if len(caveats) == 0 {
		return ""
	}
	return " (" + strings.Join(caveats, ", ") + ")"
}
