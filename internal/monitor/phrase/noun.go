package phrase

import (
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// Noun is what to call the entries of a Report, with the other words that depend on what they are.
type Noun struct {
	One, Many string
	// Every follows the word "every".
	Every string
	// SearchedBy lists what a search of such entries looks at, besides causes.
	SearchedBy string
	// HasPartitions says that some of the entries are made of partitions.
	HasPartitions bool

	// The rest are for one entry, so Mixed has none of them.

	// Label heads the entry's own field or column.
	Label string
	// Member reads from the entry, and Item is what waits in it.
	Member, Item string
	// Unit labels an axis of backlog.
	Unit string
	// Samples are what a trend is drawn from, as in "too few measurements".
	Samples string
	// Rates is the format of a sentence on the input and the output.
	Rates string
	// LossNow and LossNowBrief say why data may be lost at any moment. LossBy ends a forecast of loss.
	LossNow, LossNowBrief, LossBy string
}

// The nouns for consumer groups, for queues, and for both at once.
var (
	Groups = Noun{
		One: "group", Many: "groups", Every: "group", SearchedBy: "groups, topics", HasPartitions: true,
		Label: "Group", Member: "member", Item: "record", Unit: "Offsets", Samples: "commits seen",
		Rates:        "Records arrive at %s and are committed at %s",
		LossNow:      "unread records are past their retention",
		LossNowBrief: "unread records are past retention",
	}
	Queues = Noun{
		One: "queue", Many: "queues", Every: "queue", SearchedBy: "queues, vhosts",
		Label: "Queue", Member: "consumer", Item: "message", Unit: "Messages", Samples: "measurements",
		Rates:        "Messages arrive at %s and leave at %s",
		LossNow:      "the queue has reached its TTL or max-length",
		LossNowBrief: "its TTL or max-length is reached",
		LossBy:       ", by TTL or max-length",
	}
	Mixed = Noun{
		One: "group or queue", Many: "groups and queues", Every: "group and queue", SearchedBy: "names, topics, vhosts",
		HasPartitions: true,
	}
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
	if own := NounOf(g); n.One == "" || n.One == own.One {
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
