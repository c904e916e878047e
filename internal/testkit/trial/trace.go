package trial

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// Trace says how to show one group round by round.
type Trace struct {
	Group string
	// Cold is the number of a cold look, or 0 for serve.
	Cold       int
	WithoutLog bool
	// Commits adds what moved in each round.
	Commits bool
	// At, if known, shows only the first round from that time on, in full.
	At maybe.Value[time.Duration]
}

const traceLegend = "time, ! if wrong, status, members, backlog, time lag, in/out, findings (? suspected, + scaling helps, @since), alerts"

// Write traces the group in the trial in dir.
func (t Trace) Write(w io.Writer, dir string) error {
	truth, err := readTruth(dir)
	if err != nil {
		return err
	}
	staged := truth.group(t.Group)
	if staged == nil {
		return fmt.Errorf("%s has no group %q", dir, t.Group)
	}
	seen, rounds, err := t.replay(truth, dir)
	if err != nil {
		return err
	}
	var told []alert.Announcement
	if t.Cold == 0 {
		told = announcements(rounds)
	}
	out := &tracer{timeline: truth.timeline(staged), start: truth.Start}
	out.heading()
	var look coldLook
	before := new(snapshot.Group)
	for i, round := range rounds {
		look.watch([]Group{*staged}, round)
		if from, onlyOne := t.At.Get(); !onlyOne || round.ObservedAt.Sub(truth.Start) >= from {
			g := find(round, t.Group)
			out.round(round.ObservedAt, g, told)
			if verdict := look.verdicts[t.Group]; t.Cold > 0 && verdict.final && verdict.at.Equal(round.ObservedAt) {
				out.say("      ^ the verdict")
			}
			if t.Commits {
				out.movements(before, seen[i])
			}
			if onlyOne {
				out.inFull(g)
				break
			}
		}
		before = seen[i]
	}
	_, err = io.WriteString(w, out.text.String())
	return err
}

// replay returns each round's Report, and what was seen of the group in it.
func (t Trace) replay(truth *Truth, dir string) (seen []*snapshot.Group, rounds []*report.Report, err error) {
	file, cluster, v := serveFile, serveCluster(""), asRecorded
	if t.Cold > 0 {
		file, cluster = coldFile(t.Cold), explainCluster("")
	}
	if t.WithoutLog {
		v = withoutLog
	}
	assessor := truth.assessor(cluster)
	err = readSnapshots(filepath.Join(dir, file), func(snap *snapshot.Snapshot) bool {
		snap = v.view(snap)
		var g snapshot.Group
		if i := slices.IndexFunc(snap.Groups, func(g snapshot.Group) bool { return g.Name == t.Group }); i >= 0 {
			g = snap.Groups[i]
		}
		seen, rounds = append(seen, &g), append(rounds, assessor.Assess(snap))
		return true
	})
	return seen, rounds, err
}

type tracer struct {
	timeline
	start time.Time
	text  strings.Builder
	// truth is the last that was shown.
	truth string
}

func (t *tracer) say(format string, args ...any) {
	t.text.WriteString(names.Printable(strings.TrimRight(fmt.Sprintf(format, args...), " ")) + "\n")
}

func (t *tracer) clock(at time.Time) string { return clock(at.Sub(t.start)) }

func (t *tracer) heading() {
	words := []string{t.Scenario, t.Client, "objective " + t.objective().String()}
	if t.Partition != nil {
		words = append(words, fmt.Sprintf("partition %s/%d", t.Partition.Topic, t.Partition.Partition))
	}
	if t.NeedsNobody {
		words = append(words, "needs nobody")
	}
	t.say("%s: %s", t.Name, strings.Join(words, ", "))
	t.say("(%s)", traceLegend)
}

func (t *tracer) round(now time.Time, g *report.Group, told []alert.Announcement) {
	at := now.Sub(t.start)
	phase := t.begun[t.index(at)]
	if truth := clock(phase.From) + ": " + answers([]Phase{phase}); truth != t.truth {
		t.truth = truth
		t.say("== truth from %s", truth)
	}
	if g == nil {
		t.say("%s   not listed", clock(at))
		return
	}
	mark := " "
	if !t.fits(t.accepted(at), g.Findings) {
		mark = "!"
	}
	var words []string
	for i := range g.Findings {
		words = append(words, t.finding(&g.Findings[i]))
	}
	if g.Reason != "" {
		words = append(words, "("+g.Reason+")")
	}
	words = append(words, when(g.Undecided, "undecided"), when(g.Urgent, "urgent"))
	for _, a := range told {
		if a.Group.Name == g.Name && a.At.Equal(now) {
			words = append(words, "["+when(isPage(a), "PAGE ")+describe(a)+"]")
		}
	}
	t.say("%s %s %-14s m%s b%-6s %4ss %s/%s %s", clock(at), mark, g.Status, shown("%d", g.Members), shown("%d", g.Backlog),
		shown("%.0f", g.TimeLagSeconds), shown("%.1f", g.InPerSecond), shown("%.1f", g.OutPerSecond), join(words))
}

func (t *tracer) finding(f *report.Finding) string {
	word := string(f.Cause) + when(f.Certainty != report.Seen, "?") + when(f.ScalingHelps, "+")
	if len(f.Partitions) > 0 {
		word += fmt.Sprintf(":p%d", f.Partitions[0].Partition)
	}
	if f.Since != nil {
		word += "@" + t.clock(*f.Since)
	}
	return word
}

func (t *tracer) inFull(g *report.Group) {
	if g == nil {
		return
	}
	t.say("state %s, window %.0fs, commits every %ss, growth %s/s, usual wait %ss", g.State, g.WindowSeconds,
		shown("%.1f", g.CommitIntervalSeconds), shown("%.1f", g.GrowthPerSecond), shown("%.0f", g.UsualWaitSeconds))
	for i := range g.Findings {
		f := &g.Findings[i]
		t.say("%s: %s", t.finding(f), f.Summary)
		for _, evidence := range f.Evidence {
			t.say("  - %s", evidence)
		}
		t.say("  => %s", f.Advice)
	}
	t.say("scale %s to %s: %s", shown("%d", g.Scale.CurrentConsumers), shown("%d", g.Scale.Consumers), g.Scale.Reason)
	for _, note := range g.Notes {
		t.say("%s: %s", note.Code, note.Message)
	}
	for _, problem := range g.Problems {
		t.say("%s: %s", problem.Kind, problem.Message)
	}
	for i := range g.Partitions {
		p := &g.Partitions[i]
		t.say("%s/%d %s b%s %ss %s/%s", p.Topic, p.Partition, shortID(cmp.Or(p.Owner, new(report.Member)).ID), shown("%d", p.Backlog),
			shown("%.0f", p.TimeLagSeconds), shown("%.1f", p.InPerSecond), shown("%.1f", p.OutPerSecond))
	}
}

func when(condition bool, word string) string {
	if condition {
		return word
	}
	return ""
}

func join(words []string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

func shown[T maybe.Number](format string, value maybe.Value[T]) string {
	if v, known := value.Get(); known {
		return fmt.Sprintf(format, v)
	}
	return "-"
}
