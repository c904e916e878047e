package join

import (
	"fmt"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

func groups(members []*group) string { return human.Plural(len(members), "group") }

func failedBroker(name string, o *outage, others int, members []*group) report.SharedCause {
	c := report.SharedCause{
		Kind: report.SharedBroker, Name: name, Certainty: report.Suspected, Since: o.since,
		Advice: "Look at that broker first: its process, its disks and its network. Restarting or scaling the consumers does not mend it.",
	}
	note := func(n int, noun, one, many string) {
		if n > 0 {
			c.Evidence = append(c.Evidence, human.Plural(n, noun)+" "+human.Agree(n, one, many))
		}
	}
	switch {
	case o.offline > 0:
		c.Certainty = report.Seen
		c.Summary = fmt.Sprintf("Broker %s has left partitions with no leader, which holds up %s", name, groups(members))
	case o.unreachable > 0:
		c.Summary = fmt.Sprintf("Broker %s does not answer, and %s depend on it", name, groups(members))
		c.Evidence = []string{"The monitor " + o.problems[0].Message}
		c.Advice += " If only the monitor is cut off from it, the groups may be well."
	default:
		c.Summary = fmt.Sprintf("%s fell behind as broker %s lost its partitions", groups(members), name)
		c.Advice = "Find out what became of that broker. Clients that still wait for it move on when their requests time out."
	}
	note(o.offline, "partition", "that it led has no leader", "that it led have no leader")
	note(o.unreachable, "partition", "that it leads cannot be measured", "that it leads cannot be measured")
	note(o.lost, "partition", "has moved to another broker", "have moved to other brokers")
	note(len(lists.Filter(members, func(g *group) bool { return !g.inSight() })), "group",
		"cannot be read at its coordinator", "cannot be read at their coordinator")
	note(others, "other broker", "answers", "answer")
	return c
}

// inferred begins a cause that rests on when and where its groups fell behind.
func inferred(kind report.SharedKind, name string, members []*group) report.SharedCause {
	first, last := onsets(members)
	began := "Their trouble began within " + human.Duration(max(last.Sub(first).Round(time.Second), time.Second))
	return report.SharedCause{Kind: kind, Name: name, Certainty: report.Suspected, Since: first, Evidence: []string{began}}
}

func keepUp(elsewhere int, where string) string {
	return fmt.Sprintf("Nothing with traffic keeps up there, while %s %s %s",
		human.Plural(elsewhere, "partition"), where, human.Agree(elsewhere, "does", "do"))
}

func slowBroker(name string, behind, elsewhere int, members []*group) report.SharedCause {
	c := inferred(report.SharedBroker, name, members)
	c.Summary = fmt.Sprintf("%s are behind only on partitions that broker %s leads", groups(members), name)
	c.Evidence = append(c.Evidence, "It leads all "+human.Plural(behind, "partition")+" that are behind",
		keepUp(elsewhere, "on other brokers"))
	c.Advice = "Look at that broker's fetch times, disks and quotas, and at the consumers' way to it. " +
		"If it is sound, look for what else those partitions have in common."
	return c
}

func sickHost(host string, elsewhere int, members []*group) report.SharedCause {
	c := inferred(report.SharedHost, host, members)
	c.Summary = fmt.Sprintf("%s are behind only where their members ran on host %s", groups(members), host)
	if gone := len(lists.Filter(members, func(g *group) bool { return g.Members.Or(0) == 0 })); gone > 0 {
		c.Evidence = append(c.Evidence,
			human.Plural(gone, "group")+" had members only there, and "+human.Agree(gone, "has", "have")+" none left")
	}
	c.Evidence = append(c.Evidence, keepUp(elsewhere, "read from other hosts"))
	c.Advice = "Look at that host: its CPU, memory and network, and what was deployed there. " +
		"If the address is a gateway's, look at what lies behind it."
	return c
}

func spike(topic string, members []*group) report.SharedCause {
	c := inferred(report.SharedSpike, topic, members)
	if len(lists.Filter(members, func(g *group) bool { return g.Findings[0].Certainty == report.Seen })) == len(members) {
		c.Certainty = report.Seen
	}
	c.Summary = fmt.Sprintf("Input on topic %s has risen past what %s can do", topic, groups(members))
	c.Evidence = append(c.Evidence, "Each of them is behind because its input rose, and the rise is on that topic")
	c.Advice = "Ask that topic's producers whether it will last, and slow them if it is a backfill. " +
		"Each group's page says how far to scale it."
	return c
}

func recovering(c report.SharedCause, members int) report.SharedCause {
	c.Over = true
	c.Summary = fmt.Sprintf("%s have yet to recover from %s", human.Plural(members, "group"), phrase.Shared(&c))
	c.Evidence = []string{"That cause no longer shows, and they still have a backlog"}
	c.Advice = "Let them catch up. One that does not will be reported by itself."
	return c
}
