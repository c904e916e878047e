package alert

import (
	"fmt"
	"slices"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

// reading is what one round says of a condition.
type reading int

const (
	// unknown counts neither for opening nor for closing.
	unknown reading = iota
	holds
	// borderline is not enough to open an alert, and too much to close one.
	borderline
	over
)

// rule is one alert name. Those about a whole cluster are read in coverage.go, and have no functions.
type rule struct {
	name     string
	severity severity
	read     func(*report.Group) reading
	describe func(*report.Group) details
}

const (
	// nearShare is the share of the objective at which time lag is a warning.
	nearShare = 0.8
	// clearShare is the share of its threshold that time lag must fall below.
	clearShare = 0.9
	// A wait is still the usual one up to usualWaitFactor times that, and usualWaitSlack seconds more.
	usualWaitFactor = 1.1
	usualWaitSlack  = 15
)

var (
	blindRule       = &rule{name: "HeadwayMonitorBlind", severity: critical}
	partlyBlindRule = &rule{name: "HeadwayMonitorPartlyBlind", severity: warning}

	// groupRules are in the order in which they speak for an incident.
	groupRules = []*rule{
		{"HeadwayGroupDataExpired", critical, readFinding(report.DataExpired), describeFinding(report.DataExpired)},
		{"HeadwayGroupStalled", critical, readStalled, describeStalled},
		{"HeadwayGroupRetentionRisk", critical, readRetentionRisk, describeFinding(report.RetentionRisk)},
		{"HeadwayGroupOverObjective", critical, readOverObjective, describeTimeLag},
		{"HeadwayPublishersBlocked", critical, readFinding(report.PublishersBlocked), describeFinding(report.PublishersBlocked)},
		{"HeadwayDiskRisk", warning, readFinding(report.DiskRisk), describeFinding(report.DiskRisk)},
		{"HeadwayGroupStalledNotUrgent", warning, readStalledNotUrgent, describeStalledNotUrgent},
		{"HeadwayGroupNearObjective", warning, readNearObjective, describeTimeLag},
		{"HeadwayGroupObjectiveRisk", warning, readObjectiveRisk, describeFinding(report.ObjectiveRisk)},
		{"HeadwayProducersThrottled", warning, readThrottled, describeThrottled},
	}
	stalledRule = ruleNamed("HeadwayGroupStalled")
	overRule    = ruleNamed("HeadwayGroupOverObjective")
	nearRule    = ruleNamed("HeadwayGroupNearObjective")
	riskRule    = ruleNamed("HeadwayGroupObjectiveRisk")
	lossRule    = ruleNamed("HeadwayGroupRetentionRisk")
	diskRule    = ruleNamed("HeadwayDiskRisk")
	blockedRule = ruleNamed("HeadwayPublishersBlocked")
	allRules    = append([]*rule{blindRule, partlyBlindRule}, groupRules...)
)

func ruleNamed(name string) *rule {
	if i := slices.IndexFunc(allRules, func(r *rule) bool { return r.name == name }); i >= 0 {
		return allRules[i]
	}
	return nil
}

func (r *rule) guardsObjective() bool {
	return r == stalledRule || r == overRule || r == nearRule || r == riskRule
}

func readFinding(cause report.Cause) func(*report.Group) reading {
	return func(g *report.Group) reading { return decide(g, finding(g, cause) != nil, false) }
}

// longestUsualWait is 0 for a group whose records do not wait by design.
func longestUsualWait(g *report.Group) float64 {
	if usual, known := g.UsualWaitSeconds.Get(); known {
		return usualWaitFactor*usual + usualWaitSlack
	}
	return 0
}

func waitsAsUsual(g *report.Group) bool {
	least, proved := g.TimeLagAtLeastSeconds.Get()
	return proved && least < longestUsualWait(g)
}

func stalledUnusually(g *report.Group) bool { return g.Status == report.Stalled && !waitsAsUsual(g) }

// mayStillStand also covers new members, who are given time for a long poll. Until they commit, nothing shows that they do better.
func mayStillStand(g *report.Group) bool {
	return stalledUnusually(g) || (g.Status == report.Behind && g.Undecided)
}

// A stall that ceases to be urgent is not over.
func readStalled(g *report.Group) reading {
	return decide(g, (g.Status == report.Stalled && g.Urgent) || g.Leaderless(), mayStillStand(g))
}

// What may yet prove to be a periodic job is not worth a warning.
func readStalledNotUrgent(g *report.Group) reading {
	return decide(g, stalledUnusually(g) && !g.Urgent && !g.Undecided, mayStillStand(g))
}

// A forecast that has come true is not good news, so it closes nothing.
func readRetentionRisk(g *report.Group) reading {
	noForecast := !g.DataLossInSeconds.Known() && finding(g, report.RetentionRisk) == nil
	if noForecast && g.Status != report.OK && !g.CaughtUp() && !lostAllTopics(g) {
		return unknown // The topic's settings were not read.
	}
	return decide(g, finding(g, report.RetentionRisk) != nil, finding(g, report.DataExpired) != nil)
}

// A stall has its own alert, and that it will pass the objective goes without saying.
func readObjectiveRisk(g *report.Group) reading {
	late := g.JudgedTimeLag().TimeLagSeconds.Or(0) >= g.ObjectiveSeconds && !g.CaughtUp()
	atRisk := g.Status != report.Stalled && !waitsAsUsual(g) && finding(g, report.ObjectiveRisk) != nil
	return decide(g, atRisk, stalledUnusually(g) || late)
}

func readOverObjective(g *report.Group) reading { return readTimeLag(g, g.ObjectiveSeconds) }

func readNearObjective(g *report.Group) reading {
	return readTimeLag(g, min(max(nearShare*g.ObjectiveSeconds, longestUsualWait(g)), g.ObjectiveSeconds))
}

// readTimeLag takes the wait that is proved for trouble, and the longest that is possible for recovery.
func readTimeLag(g *report.Group, threshold float64) reading {
	if g.CaughtUp() {
		return over // The longest wait is that of a marker.
	}
	least, proved := g.TimeLagAtLeastSeconds.Get()
	holding := proved && least >= threshold
	most, bounded := g.TimeLagAtMostSeconds.Get()
	if !holding && !bounded && !lostAllTopics(g) {
		return unknown
	}
	return decide(g, holding, most >= max(clearShare*threshold, longestUsualWait(g)))
}

// decide lets a part of a group show trouble, but only the whole show that it is over.
func decide(g *report.Group, holding, isBorderline bool) reading {
	switch {
	case holding:
		return holds
	case isBorderline:
		return borderline
	case g.CaughtUp():
		return over
	case !measuredInFull(g), g.WarmingUp && g.Status != report.OK && !lostAllTopics(g), g.Status == report.Unknown && !lostAllTopics(g):
		return unknown
	default:
		return over
	}
}

func measuredInFull(g *report.Group) bool { return len(g.Problems) == 0 && g.UnmeasuredPartitions == 0 }

// lostAllTopics reports whether a group was read and has no partitions, as when its topics are deleted.
func lostAllTopics(g *report.Group) bool {
	return g.HasPartitions() && g.Members.Known() && len(g.Partitions) == 0 && !g.Backlog.Known()
}

// lateBy marks the age of a queue's oldest message when it is an estimate.
func lateBy(lag report.TimeLag) string {
	if phrase.Floor(lag) {
		return "at least " + human.Seconds(lag.TimeLagSeconds.Or(0))
	}
	if lag.TimeLagMethod == report.Estimate {
		return "about " + human.Seconds(lag.TimeLagSeconds.Or(0))
	}
	if least, proved := lag.TimeLagAtLeastSeconds.Get(); proved && least < clearShare*lag.TimeLagSeconds.Or(0) {
		return "at least " + human.Seconds(least) // The figure may be a marker's age.
	}
	return human.Seconds(lag.TimeLagSeconds.Or(0))
}

func finding(g *report.Group, cause report.Cause) *report.Finding {
	if i := slices.IndexFunc(g.Findings, func(f report.Finding) bool { return f.Cause == cause }); i >= 0 {
		return &g.Findings[i]
	}
	return nil
}

func describeStalled(g *report.Group) details {
	if g.Status != report.Stalled && g.Leaderless() {
		return withRootCause(g, "Cannot read all of its partitions")
	}
	summary := "Stalled"
	if backlog := g.Backlog.Or(0) + g.Uncommitted.Or(0); backlog > 0 {
		summary += " with a backlog of " + human.Count(backlog)
	}
	if depth := phrase.Depth(g); depth != "" {
		summary += " (" + depth + ")"
	}
	if lag := g.JudgedTimeLag(); lag.TimeLagSeconds.Known() {
		summary += ", " + lateBy(lag) + " behind"
		if g.ObjectiveTopic != "" {
			summary += " on topic " + g.ObjectiveTopic
		}
	}
	return withRootCause(g, summary)
}

func describeStalledNotUrgent(g *report.Group) details {
	d := describeStalled(g)
	d.summary += ", with time left before the objective of " + phrase.Objective(g.ObjectiveSeconds, g.ObjectiveTopic)
	return d
}

func describeTimeLag(g *report.Group) details {
	least := g.TimeLagAtLeastSeconds.Or(0)
	lag, relation := lateBy(g.JudgedTimeLag()), "near"
	if least >= g.ObjectiveSeconds {
		relation = "over"
	}
	figure, dated := g.JudgedTimeLag().TimeLagSeconds.Get()
	if !dated || least < clearShare*figure { // The figure is of a partition that is in doubt.
		lag = "at least " + human.Seconds(least)
	}
	objective := phrase.Objective(g.ObjectiveSeconds, g.ObjectiveTopic)
	d := withRootCause(g, fmt.Sprintf("Time lag is %s, %s the objective of %s", lag, relation, objective))
	for _, note := range g.Notes {
		if note.Code == report.RareCommits {
			d.evidence = append(d.evidence, note.Message)
		}
	}
	return d
}

// describeFinding tells of harm or a forecast, and of the cause that leads to it.
// The runbook is the former's, because limiting the harm comes first.
func describeFinding(cause report.Cause) func(*report.Group) details {
	return func(g *report.Group) details {
		f := finding(g, cause)
		d := withRootCause(g, f.Summary)
		if g.Findings[0].Cause == cause {
			d.diagnosis = ""
			return d
		}
		d.evidence = slices.Concat(f.Evidence, d.evidence)
		d.advice, d.runbook = d.advice+" "+f.Advice, f.Runbook
		return d
	}
}

func hasRootCause(g *report.Group) bool {
	return len(g.Findings) > 0 && !g.Findings[0].Cause.Traits().Consequence
}

func withRootCause(g *report.Group, summary string) details {
	if len(g.Findings) > 0 {
		root := &g.Findings[0]
		d := details{
			summary: summary, cause: string(root.Cause), diagnosis: root.Summary,
			evidence: slices.Clone(root.Evidence), advice: root.Advice, runbook: root.Runbook,
			firm:    hasRootCause(g) && !g.Undecided && g.Status != report.CatchingUp && g.Status != report.OK,
			backlog: g.Backlog.Or(0),
		}
		if root.Since != nil {
			d.since = root.Since.UTC()
		}
		return d
	}
	noun := phrase.NounOf(g)
	d := details{
		summary: summary, cause: unknownCause, evidence: []string{"The status is " + string(g.Status)},
		runbook: report.Runbook(unknownCause),
		advice:  "No cause stands out. Look at the " + noun.One + "'s page, and at its consumers' logs.",
	}
	if g.WarmingUp {
		d.premature = true
		d.advice = "The monitor has only just begun to watch this " + noun.One + ". Its page will name the cause."
	}
	if in, out := g.InPerSecond, g.OutPerSecond; in.Known() && out.Known() {
		d.evidence = append(d.evidence, fmt.Sprintf(noun.Rates, human.Rate(in.Or(0)), human.Rate(out.Or(0))))
	}
	return d
}
