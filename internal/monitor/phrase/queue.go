package phrase

import (
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// Noun is what to call the entries of a Report.
type Noun struct{ One, Many string }

// The nouns for Kafka, for RabbitMQ, and for both at once.
var (
	Groups = Noun{"group", "groups"}
	Queues = Noun{"queue", "queues"}
	Mixed  = Noun{"group or queue", "groups and queues"}
)

// NounOf is the noun for one entry.
func NounOf(g *report.Group) Noun {
	if g.Kind == report.Queue {
		return Queues
	}
	return Groups
}

// NounFor is the noun that covers all the entries, and Groups if there are none.
func NounFor(groups []report.Group) Noun {
	var noun Noun
	for i := range groups {
		noun = noun.With(&groups[i])
	}
	if noun == (Noun{}) {
		return Groups
	}
	return noun
}

// With widens a noun to cover one more entry. The zero Noun covers none.
func (n Noun) With(g *report.Group) Noun {
	if own := NounOf(g); n == (Noun{}) || n == own {
		return own
	}
	return Mixed
}

// Count writes a number of entries.
func (n Noun) Count(entries int) string {
	if entries == 1 {
		return "1 " + n.One
	}
	return human.Count(int64(entries)) + " " + n.Many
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
	switch n, known := g.Members.Get(); {
	case !known:
		return ""
	case g.Kind == report.Queue:
		return human.Plural(n, "consumer")
	default:
		return human.Plural(n, "member")
	}
}

// Floor reports whether a queue's time lag is only the time for which its oldest message was watched.
func Floor(t report.TimeLag) bool {
	return t.TimeLagMethod == report.Estimate && !t.TimeLagAtMostSeconds.Known() &&
		t.TimeLagSeconds.Known() && t.TimeLagSeconds == t.TimeLagAtLeastSeconds
}

// Ready is the number of a queue's messages that wait for a consumer.
func Ready(g *report.Group) string { return Figure(queueOf(g).Ready, human.Count) }

// Unacknowledged is the number of a queue's messages that consumers hold.
func Unacknowledged(g *report.Group) string { return Figure(queueOf(g).Unacknowledged, human.Count) }

// Depth splits a queue's backlog. It is empty for a group, and if neither part is known.
func Depth(g *report.Group) string {
	if q := queueOf(g); !q.Ready.Known() && !q.Unacknowledged.Known() {
		return ""
	}
	return Ready(g) + " ready, " + Unacknowledged(g) + " unacknowledged"
}

// queueOf allows for a stale queue, whose state is withdrawn.
func queueOf(g *report.Group) report.QueueState {
	if g.Queue == nil {
		return report.QueueState{}
	}
	return *g.Queue
}

func kind(g *report.Group) string {
	switch queueType := queueOf(g).Type; queueType {
	case "":
		return string(g.Kind)
	case "stream":
		return queueType
	default:
		return queueType + " queue"
	}
}

// WhyNoRate says why a rate is unknown. A queue that has a trend has been measured often enough.
func WhyNoRate(g *report.Group) string {
	if g.Queue != nil && g.GrowthPerSecond.Known() {
		return "not counted by the broker"
	}
	return "too few measurements"
}
