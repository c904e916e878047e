package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/names"
)

// These are in bytes, once escaped. The longest text fits in a Slack section, and so anywhere.
const (
	longestText     = 3000
	longestName     = 120
	longestSentence = 400
	longestAdvice   = 800
	longestLink     = 600
	mostLines       = 10
	mostCauses      = 4
)

// slackText words a message in Slack's markup.
func slackText(changes []change, dashboard string) string {
	if changes[0].thread().cause != "" {
		return slackShared(changes, dashboard)
	}
	if len(changes) == 1 {
		return slackIncident(&changes[0], dashboard)
	}
	first := &changes[0]
	lines := []string{fmt.Sprintf("%s %s: %s", slackLead(first), human.Plural(len(changes), "incident"), tally(changes))}
	var end []string
	if first.state != closed {
		end = append(end, "*Next*, for "+slackFirst(first)+": "+slackNext(first))
	}
	end = append(end, slackLink(clusterSubject("").link(dashboard), "Open the dashboard"))
	const roomForMore = 40
	room := longestText - len(joinLines(lines, end)) - roomForMore
	for i := range changes {
		ch := &changes[i]
		subject := slackOwned(ch)
		if ch.state != closed && ch.severity() != first.severity() {
			subject += " (" + string(ch.severity()) + ")"
		}
		link := ch.link(dashboard)
		if ch.state == closed {
			link = cmp.Or(ch.incidentLink(dashboard), link)
		}
		line := fmt.Sprintf("• %s: %s Cause: %s %s", subject, slackSummary(ch), slackCause(ch), slackLink(link, "Open"))
		room -= len(line) + 1
		if room < 0 || i == mostLines {
			lines = append(lines, "and "+human.Count(int64(len(changes)-i))+" more")
			break
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return joinLines(lines, end)
}

func slackIncident(ch *change, dashboard string) string {
	lines := []string{fmt.Sprintf("%s %s: %s", slackLead(ch), slackOwned(ch), slackSummary(ch))}
	link := slackLink(ch.link(dashboard), "Open in Headway")
	ofIncident := " " + slackLink(ch.incidentLink(dashboard), "Timeline")
	if ch.state == closed {
		return joinLines(lines, []string{link + ofIncident})
	}
	lines = append(lines, strings.TrimSpace(fmt.Sprintf("*Cause:* %s %s", slackCause(ch), slackSentence(ch.diagnosis))))
	end := []string{"*Next:* " + slackNext(ch), link}
	if len(joinLines(lines, end))+len(ofIncident) <= longestText {
		end[1] += ofIncident
	}
	if len(joinLines(lines, end)) > longestText { // A team's runbook and the longest names leave no room for the link.
		end = end[:1]
	}
	room := longestText - len(joinLines(lines, end))
	for _, fact := range ch.evidence {
		line := "• " + slackSentence(fact)
		room -= len(line) + 1
		if room < 0 {
			break
		}
		lines = append(lines, line)
	}
	return joinLines(lines, end)
}

// slackCause gives the cause with what is known of its past: `b` (was `a`; since 2027-01-05 10:00:00 UTC).
func slackCause(ch *change) string {
	var past []string
	if ch.previousCause != "" {
		past = append(past, "was "+slackName(ch.previousCause))
	}
	if !ch.since.IsZero() && ch.state != closed {
		past = append(past, "since "+ch.since.Format(time.DateTime+" MST"))
	}
	if len(past) == 0 {
		return slackName(ch.cause)
	}
	return slackName(ch.cause) + " (" + strings.Join(past, "; ") + ")"
}

// slackFirst names the one incident of several that the next step is for.
func slackFirst(ch *change) string {
	if ch.wholeCluster {
		return slackSubject(ch.subject)
	}
	return slackName(ch.Name)
}

func slackNext(ch *change) string {
	advice, _ := slackEscape(ch.advice, longestAdvice)
	return strings.TrimSpace(advice + " " + slackLink(ch.runbookURL(), "Runbook"))
}

func joinLines(lines, end []string) string {
	return strings.TrimSpace(strings.Join(slices.Concat(lines, end), "\n"))
}

func slackLead(ch *change) string {
	switch {
	case ch.ongoing:
		return "⚪ *No longer reported here*"
	case ch.state == closed:
		return "✅ *Closed*"
	case ch.state == causeChanged && ch.severity() == warning:
		return "🟡 *New cause*"
	case ch.state == causeChanged:
		return "🔴 *New cause*"
	case ch.state == escalated:
		return "🔴 *Now critical*"
	case ch.severity() == critical:
		return "🔴 *Critical*"
	default:
		return "🟡 *Warning*"
	}
}

func slackSummary(ch *change) string {
	if ch.ongoing {
		return slackSentence(ch.outcome) + ". The incident is not over."
	}
	if ch.state == closed {
		return fmt.Sprintf("%s. It lasted %s.", ch.outcome, human.Duration(ch.lasted))
	}
	return slackSentence(ch.summary) + "."
}

// tally counts the commonest causes: 300 `group_stalled`, 1 `unreachable`.
func tally(changes []change) string {
	counts := map[string]int64{}
	for i := range changes {
		counts[changes[i].cause]++
	}
	causes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var parts []string
	for i, cause := range causes {
		if i == mostCauses {
			parts = append(parts, "others")
			break
		}
		parts = append(parts, human.Count(counts[cause])+" "+slackName(cause))
	}
	return strings.Join(parts, ", ")
}

func slackOwned(ch *change) string {
	if ch.team.Owner == "" {
		return slackSubject(ch.subject)
	}
	return slackSubject(ch.subject) + ", owned by " + slackName(ch.team.Owner)
}

func slackSubject(s subject) string {
	words := "cluster " + slackName(s.Cluster)
	if s.Vhost != "" {
		words = "vhost " + slackName(s.Vhost) + " of " + words
	}
	if !s.wholeCluster {
		words = slackName(s.Name) + " in " + words
	}
	return words
}

// slackName sets a name as code, where no markup counts. One that is cut short
// ends in a digest, so that it stays distinct.
func slackName(escaped string) string {
	text, cut := slackEscape(strings.ReplaceAll(escaped, "`", `\x60`), longestName)
	if cut {
		text += clusterSubject(escaped).id("")[:8]
	}
	if text == "" {
		return "(no name)"
	}
	return "`" + text + "`"
}

func slackSentence(escaped string) string {
	text, _ := slackEscape(escaped, longestSentence)
	return text
}

var slackEntities = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// slackEscape leaves no way to mention anyone, to disguise a link or to start a line.
func slackEscape(escaped string, limit int) (text string, cut bool) {
	var b strings.Builder
	for _, r := range names.Printable(escaped) {
		inert := slackEntities.Replace(string(r))
		if b.Len()+len(inert) > limit {
			return b.String() + "…", true
		}
		b.WriteString(inert)
	}
	return b.String(), false
}

func slackLink(to, label string) string {
	to = slackEntities.Replace(strings.ReplaceAll(to, "|", "%7C"))
	if to == "" || len(to) > longestLink {
		return ""
	}
	return "<" + to + "|" + label + ">"
}
