package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/history"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/story"
)

// Explain adds each group's figures and findings. Healthy groups are folded to
// one line unless showHealthy is set. The pasts are those of the first groups.
func (p *Page) Explain(r *report.Report, showHealthy bool, pasts ...history.Series) {
	pastOf := map[*report.Group]history.Series{}
	for i, past := range pasts {
		pastOf[&r.Groups[i]] = past
	}
	var shown, healthy []*report.Group
	var noun phrase.Noun
	for _, g := range pointers(r.Groups) {
		if g.Status == report.OK && !g.InTrouble() && !g.Undecided && !showHealthy {
			healthy, noun = append(healthy, g), noun.With(g)
		} else {
			shown = append(shown, g)
		}
	}
	p.headline(r)
	if len(shown) > 1 {
		p.summary(shown)
	}
	for _, g := range shown {
		p.Break()
		p.heading(g)
		p.figures(g, r, pastOf[g])
		for i, finding := range g.Findings {
			p.Break()
			p.finding(g, i+1, finding, r.ObservedAt)
		}
	}

	p.Break()
	if len(healthy) > 0 {
		noun = phrase.Noun{One: "healthy " + noun.One, Many: "healthy " + noun.Many}
		p.remark(join(green.of(noun.Count(len(healthy))), plain.of(": "+list(each(healthy, fullName), listLimit))))
	}
	p.disks(r.Disks)
}

func (p *Page) heading(g *report.Group) {
	title := join(bold.of(fullName(g)), plain.of(": "), status(g))
	if reason := phrase.Reason(g); reason != "" {
		title = join(title, plain.of(" ("+reason+")"))
	}
	if rule := min(p.screen.Width, widestProse) - title.width() - 1; rule > 0 {
		p.line(title, faint.of(" "+strings.Repeat("─", rule)))
	} else {
		p.remark(title)
	}
}

// field adds a labelled value, if there is one.
func (p *Page) field(indent int, label string, value text) {
	if len(value) > 0 {
		p.hang(fieldLead(indent, label), value)
	}
}

func fieldLead(indent int, label string) text {
	const labelWidth = 11
	return join(spaces(indent), faint.of(fmt.Sprintf("%-*s", labelWidth, label)))
}

func (p *Page) figures(g *report.Group, r *report.Report, past history.Series) {
	field := func(label, value string) { p.field(2, label, plain.of(value)) }
	if len(g.Partitions) > 0 || (g.HasDepth() && g.Backlog.Known()) {
		field("Time lag", lateness(g))
		field("", phrase.UsualWait(g))
		field("Backlog", backlog(g))
		if t := g.Tenants; t != nil {
			field("Tenants", strings.TrimSuffix("left behind: "+phrase.Wait(t.LeftBehind)+"; "+phrase.TenantsBehind(t), "; "))
			field("", "everyone else: "+phrase.Wait(t.Others))
		}
		if partition, found := worstPartition(g); found && len(g.Partitions) > 1 && g.Status != report.OK {
			field("Worst", describePartition(partition))
		}
		field("Rates", rates(g))
		field("Trend", trend(g))
		field("Data loss", dataLoss(g))
	}
	members := membership(g)
	if interval, known := g.CommitIntervalSeconds.Get(); known {
		members += "; commits every " + forecast(interval)
	}
	if withdrawn := g.HasDepth() && g.Queue == nil; !withdrawn {
		field(phrase.NounOf(g).Label, members)
	}
	field("Replicas", phrase.Scale(g.Scale))

	p.chart(past.Points, r.ObservedAt)
	p.timeline(g, story.Events(past), r.ObservedAt)
	for _, caveat := range caveatsOn(g) {
		field("Note", caveat)
	}
}

func lateness(g *report.Group) string {
	late := total(g, timeLag(g.TimeLag))
	if phrase.Floor(g.TimeLag) {
		late = "at least " + figure(g.TimeLagSeconds, human.Seconds) + ": it was waiting before the watch began"
	} else if estimated(g.TimeLag) {
		if margin, bounded := g.TimeLagErrorSeconds.Get(); bounded {
			late += ", give or take " + human.Seconds(margin)
		} else {
			late += ", an estimate"
		}
	}
	return late + " (" + phrase.Yardstick(g) + ")"
}

func backlog(g *report.Group) string {
	parts := []string{total(g, figure(g.Backlog, human.Count))}
	if depth := phrase.Depth(g); depth != "" {
		parts[0] += " (" + depth + ")"
	}
	if g.Lag != g.Backlog {
		parts[0] += " of a lag of " + total(g, figure(g.Lag, human.Count))
	}
	if expired := g.Expired.Or(0); expired > 0 {
		parts = append(parts, human.Count(expired)+" expired unread")
	}
	if uncommitted := g.Uncommitted.Or(0); uncommitted > 0 {
		parts = append(parts, human.Count(uncommitted)+" on partitions with no commit")
	}
	return strings.Join(parts, "; ")
}

func rates(g *report.Group) string {
	if !g.InPerSecond.Known() && !g.OutPerSecond.Known() {
		return dash + " (" + phrase.WhyNoRate(g) + ")"
	}
	return fmt.Sprintf("%s in, %s out, over %s",
		figure(g.InPerSecond, human.Rate), figure(g.OutPerSecond, human.Rate), human.Seconds(g.WindowSeconds))
}

func trend(g *report.Group) string {
	perSecond, known := g.GrowthPerSecond.Get()
	var direction string
	switch {
	case !known:
		direction = dash + " (too few " + phrase.NounOf(g).Samples + ")"
	case perSecond > 0:
		direction = "growing by " + human.Rate(perSecond)
	case perSecond < 0:
		direction = "shrinking by " + human.Rate(-perSecond)
	default:
		direction = "steady"
	}
	if g.Accelerating {
		direction += " and accelerating"
	}
	switch seconds, catchingUp := g.CatchUpSeconds.Get(); {
	case catchingUp:
		return direction + "; catches up in " + forecast(seconds)
	case g.Status == report.Stalled && perSecond < 0:
		return direction + ", but part of it does not move"
	case g.Status == report.Stalled || g.Status == report.FallingBehind || g.Status == report.Behind:
		return direction + "; not catching up"
	default:
		return direction
	}
}

func dataLoss(g *report.Group) string {
	noun := phrase.NounOf(g)
	switch seconds, known := g.DataLossInSeconds.Get(); {
	case known && seconds <= 0:
		return "possible now: " + noun.LossNow
	case known:
		return "in " + human.Seconds(seconds) + " at the earliest" + noun.LossBy
	case g.HasRetention() && g.Backlog.Or(0) > 0:
		return dash + " (could not be forecast)"
	default:
		return ""
	}
}

func (p *Page) finding(g *report.Group, number int, f report.Finding, now time.Time) {
	const indent = 5
	field := func(label, value string) { p.field(indent, label, plain.of(value)) }

	title := join(yellow.of(phrase.Cause(g, f.Cause)), faint.of(" ("+words(f.Certainty)+")"))
	if since := phrase.Since(f, now); since != "" {
		title = join(title, plain.of(" "+since))
	}
	p.hang(plain.of(fmt.Sprintf("%3d. ", number)), title)
	p.hang(spaces(indent), bold.of(f.Summary))
	for _, evidence := range f.Evidence {
		p.hang(join(spaces(indent), faint.of("- ")), plain.of(evidence))
	}
	field("Where", list(each(f.Partitions, partitionName), listLimit))
	field("Who", list(each(f.Members, memberName), listLimit))
	if f.Peek != nil {
		p.peek(indent, f.Peek)
	}
	if f.ScalingHelps {
		field("Scaling", "More consumers would help.")
	} else {
		field("Scaling", "More consumers would not help.")
	}
	p.field(indent, "Next step", cyan.of(f.Advice))
	if f.Runbook != "" { // Not wrapped, since half a link leads nowhere.
		p.line(fieldLead(indent, "Runbook"), faint.of(f.Runbook))
	}
}

func (p *Page) peek(indent int, peek *report.Peek) {
	field := func(label, value string) { p.field(indent, label, plain.of(value)) }
	quoted := func(data *string) string {
		if data == nil {
			return "(none)"
		}
		return "'" + *data + "'"
	}

	if peek.Problem != nil {
		field("Peek", dash+" "+peek.Problem.Message+". "+peek.Problem.Fix)
	}
	if len(peek.HotKeys) > 0 {
		field("Hot keys", "in "+human.Plural(peek.Sampled, "record")+" of "+partitionName(peek.PartitionRef))
	}
	for _, key := range peek.HotKeys {
		field("", fmt.Sprintf("%5.1f%%  %s", 100*key.Share, quoted(key.Key)))
	}
	if record := peek.Record; record != nil {
		about := fmt.Sprintf("%s at offset %d, %s", partitionName(peek.PartitionRef), record.Offset, human.Bytes(int64(record.ValueBytes)))
		if !record.Timestamp.IsZero() {
			about += ", " + record.Timestamp.UTC().Format("2006-01-02 15:04:05 MST")
		}
		if record.Truncated {
			about += " (only its head is shown)"
		}
		field("Record", about)
		field("  key", quoted(record.Key))
		field("  value", quoted(record.Value))
	}
}

// disks adds the volumes that are filling, or else the one with least room.
func (p *Page) disks(disks []report.Disk) {
	if len(disks) == 0 {
		return
	}
	describe := func(d report.Disk) string {
		return fmt.Sprintf("broker %d has %s free in %s", d.Broker, human.Bytes(d.UsableBytes), d.Dir)
	}
	filling := slices.DeleteFunc(slices.Clone(disks), func(d report.Disk) bool { return !d.FullInSeconds.Known() })
	slices.SortStableFunc(filling, func(a, b report.Disk) int { return cmp.Compare(a.FullInSeconds.Or(0), b.FullInSeconds.Or(0)) })
	for _, d := range filling {
		p.remark(plain.of("Disk: " + describe(d) + "; at this rate it is full in " + figure(d.FullInSeconds, forecast) + "."))
	}
	if len(filling) == 0 {
		tightest := slices.MinFunc(disks, func(a, b report.Disk) int { return cmp.Compare(a.UsableBytes, b.UsableBytes) })
		p.remark(faint.of("Disks: none was seen filling; at the tightest, " + describe(tightest) + "."))
	}
}
