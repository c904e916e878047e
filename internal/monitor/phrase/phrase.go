// Package phrase words the parts of a Report, so that the terminal and the
// dashboard say the same thing in the same way.
package phrase

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// The marks on a figure.
const (
	Dash    = "-" // It is unknown.
	About   = "~" // It is an estimate.
	AtLeast = "≥" // It leaves partitions out.
)

// Words turns a code such as stuck_partition into words, so that a code added
// to one of the open sets needs nothing here.
func Words[S ~string](code S) string { return strings.ReplaceAll(string(code), "_", " ") }

var outerSpaces = regexp.MustCompile(`^ +| +$`)

// Name spells out what padding would hide, in a form that commands accept.
func Name(name string) string {
	return cmp.Or(outerSpaces.ReplaceAllStringFunc(name, func(run string) string {
		return strings.Repeat(`\x20`, len(run))
	}), "(no name)")
}

// List joins up to limit items, and counts the rest.
func List(items []string, limit int) string {
	if len(items) > limit {
		return fmt.Sprintf("%s and %s more", strings.Join(items[:limit], ", "), human.Count(int64(len(items)-limit)))
	}
	return strings.Join(items, ", ")
}

// Each describes every item.
func Each[T any](items []T, describe func(T) string) []string {
	described := make([]string, len(items))
	for i, item := range items {
		described[i] = describe(item)
	}
	return described
}

// Figure formats a value that may be unknown.
func Figure[T maybe.Number](value maybe.Value[T], format func(T) string) string {
	if v, known := value.Get(); known {
		return format(v)
	}
	return Dash
}

// Estimated reports whether a time lag may be off by enough to show.
func Estimated(t report.TimeLag) bool {
	margin, bounded := t.TimeLagErrorSeconds.Get()
	return t.TimeLagSeconds.Known() && t.TimeLagMethod != report.NoMethod && (!bounded || margin >= 0.5)
}

// Rough reports whether a search was cut short, so that its figure is only the middle of a wide range.
func Rough(t report.TimeLag) bool {
	const share, leastSeconds = 0.25, 30
	lag := t.TimeLagSeconds.Or(0)
	wide := max(share*lag, leastSeconds)
	return t.TimeLagMethod == report.Search && t.TimeLagErrorSeconds.Or(0) > wide &&
		t.TimeLagAtMostSeconds.Or(0)-lag > wide && lag-t.TimeLagAtLeastSeconds.Or(0) > wide
}

// TimeLag marks a figure that is an estimate or a floor.
func TimeLag(t report.TimeLag) string {
	if Floor(t) {
		return AtLeast + Figure(t.TimeLagSeconds, human.Seconds)
	}
	if Estimated(t) {
		return About + Figure(t.TimeLagSeconds, human.Seconds)
	}
	return Figure(t.TimeLagSeconds, human.Seconds)
}

// LeavesOut reports whether a group's totals may lack some of its partitions.
func LeavesOut(g *report.Group) bool {
	hides := func(p report.Problem) bool { return !p.Doubt }
	return g.UnmeasuredPartitions > 0 || g.HasPartitions() && slices.ContainsFunc(g.Problems, hides)
}

// Total marks a group's figure that leaves partitions out.
func Total(g *report.Group, figure string) string {
	if LeavesOut(g) && figure != Dash {
		return AtLeast + figure
	}
	return figure
}

// Partial is what must go with a list that may not be whole.
func Partial(noun Noun) string { return "There may be " + noun.Many + " that the monitor cannot see." }

// CannotTell is what is said of a group that is undecided.
const CannotTell = "cannot tell yet"

// Reason says why a group has no verdict, or no final one. It is empty if it has.
func Reason(g *report.Group) string {
	switch {
	case !g.Undecided || strings.Contains(g.Reason, CannotTell):
		return g.Reason
	case g.Reason == "":
		return CannotTell
	default:
		return CannotTell + ": " + g.Reason
	}
}

// Forecast writes a time that is still to come.
func Forecast(seconds float64) string { return About + human.Seconds(seconds) }

// Partition writes a partition as topic/number.
func Partition(ref report.PartitionRef) string {
	return fmt.Sprintf("%s/%d", ref.Topic, ref.Partition)
}

// WorstFirst puts the unmeasured first, since they may be anything, and the
// unsubscribed last, since they count for nothing.
func WorstFirst(partitions []report.Partition) []report.Partition {
	rank := func(p report.Partition) int {
		switch {
		case slices.Contains(p.Notes, report.Unsubscribed):
			return 2
		case slices.Contains(p.Notes, report.Unmeasured):
			return 0
		default:
			return 1
		}
	}
	return slices.SortedStableFunc(slices.Values(partitions), func(a, b report.Partition) int {
		return cmp.Or(
			cmp.Compare(rank(a), rank(b)),
			cmp.Compare(b.TimeLagSeconds.Or(0)/cmp.Or(b.ObjectiveSeconds, 1), a.TimeLagSeconds.Or(0)/cmp.Or(a.ObjectiveSeconds, 1)),
			cmp.Compare(b.Backlog.Or(0), a.Backlog.Or(0)),
		)
	})
}

// Member is the shortest name by which people know a consumer.
func Member(m report.Member) string {
	if m.Host == "" {
		return m.Tagged(m.Name())
	}
	return m.Tagged(m.Name() + "@" + strings.TrimPrefix(m.Host, "/")) // Brokers write hosts as Java does.
}

// Membership describes the size, kind and state of a group or a queue.
func Membership(g *report.Group) string {
	parts := []string{Size(g), kind(g), g.State}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" || s == Dash }), ", ")
}

// Title names an entry in a sentence. Queues in two vhosts can share a name.
func Title(g *report.Group) string {
	if g.Vhost == "" {
		return Name(g.Name)
	}
	return Name(g.Name) + " in vhost " + Name(g.Vhost)
}

// Cause words a cause. Its code is the same for a group and a queue.
func Cause(g *report.Group, cause report.Cause) string {
	if cause == report.GroupStalled {
		return NounOf(g).One + " stalled"
	}
	return Words(cause)
}

// Size counts a group's members or a queue's consumers, and is empty if they are unknown.
func Size(g *report.Group) string {
	n, known := g.Members.Get()
	if !known {
		return ""
	}
	return human.Plural(n, NounOf(g).Member)
}

func kind(g *report.Group) string {
	switch queueType := g.QueueState().Type; queueType {
	case "":
		return string(g.Kind)
	case "stream":
		return queueType
	default:
		return queueType + " queue"
	}
}

// Floor reports whether a queue's time lag is only the time for which its oldest message was watched.
func Floor(t report.TimeLag) bool {
	return t.TimeLagMethod == report.Estimate && !t.TimeLagAtMostSeconds.Known() &&
		t.TimeLagSeconds.Known() && t.TimeLagSeconds == t.TimeLagAtLeastSeconds
}

// WhyNoRate says why a rate is unknown. Without offsets it takes the broker's counters,
// and an entry that has a trend has been measured often enough.
func WhyNoRate(g *report.Group) string {
	if !g.HasPartitions() && g.GrowthPerSecond.Known() {
		return "not counted by the broker"
	}
	return "too few measurements"
}
