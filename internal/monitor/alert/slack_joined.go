package alert

import (
	"fmt"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/phrase"
)

// slackShared words a message whose changes share a cause. It says the cause once, and gives each group only its name.
func slackShared(changes []change, dashboard string) string {
	first := &changes[0]
	cause, cluster := sharedOf(changes), slackSubject(clusterSubject(first.Cluster))
	var lines, end []string
	if first.state == closed {
		lines = []string{fmt.Sprintf("%s %s in %s, from %s.",
			slackLead(first), human.Plural(len(changes), "incident"), cluster, slackSentence(phrase.Shared(first.shared)))}
		if open := cause.StillOpen; open > 0 {
			lines = append(lines, fmt.Sprintf("*%s %s still open.*", human.Plural(open, "incident"), human.Agree(open, "is", "are")))
		}
	} else {
		what := "One cause"
		if first.further {
			what = "More of the same cause"
		}
		summary := slackSentence(cause.Summary)
		lines = []string{fmt.Sprintf("%s %s in %s: %s (%s).", slackLead(first), what, cluster, summary, cause.Certainty)}
		advice, _ := slackEscape(cause.Advice, longestAdvice)
		end = []string{"*Next:* " + advice}
	}
	end = append(end, slackLink(clusterSubject("").link(dashboard), "Open the dashboard"))

	const roomForMore, roomForGroups = 40, 600
	room := longestText - len(joinLines(lines, end)) - roomForMore
	for _, fact := range cause.Evidence {
		if line := "• " + slackSentence(fact); room-len(line) > roomForGroups {
			lines, room = append(lines, line), room-len(line)-1
		}
	}
	if first.state != closed && !first.wholeCluster {
		if line := "*Gravest:* " + slackName(first.Name) + ": " + slackSummary(first); room-len(line) > roomForGroups {
			lines, room = append(lines, line), room-len(line)-1
		}
	}
	list, named := "*Groups:*", 0
	for _, name := range cause.Groups {
		if len(list)+len(slackName(name))+1 > room {
			break
		}
		list, named = list+" "+slackName(name), named+1
	}
	if more := max(cause.Count, cause.listed) - named; more > 0 {
		list += " and " + human.Count(int64(more)) + " more"
	}
	if named > 0 {
		lines = append(lines, list)
	}
	return joinLines(lines, end)
}
