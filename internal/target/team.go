package target

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/spelling"
)

const (
	labelsKey = "labels"

	mostLabels     = 20
	longestLabel   = 200
	longestRunbook = 500
)

var validLabel = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]{0,63}$`)

func declareTeam(flags *flagset.Set, team *report.Team) {
	flags.StringVar(&team.Owner, "owner", "", "")
	flags.StringVar(&team.Runbook, "runbook", "", "")
	flags.Var(flagset.Choice(&team.Alerts, report.NoAlerts, report.WarningAlerts, report.CriticalAlerts), "alerts", "")
}

// checkRouting refuses what would leave a team unwarned. It comes before the check of keys, whose nearest to webhook is runbook,
// which everyone can read.
func checkRouting(entry config.Section) error {
	for _, setting := range entry.Settings {
		switch name := setting.Name(); {
		case strings.Contains(name, webhookKey):
			return fmt.Errorf("%s: a webhook belongs to an owner: write `owner: NAME` here, and `NAME: {webhook: URL}` under owners",
				setting.Place)
		case name == "owner" && len(setting.Sections) == 0 && strings.TrimSpace(strings.Join(setting.Values, "")) == "":
			return fmt.Errorf("%s: owner is empty: name an entry under owners, or remove the key", setting.Place)
		}
	}
	return nil
}

// checkTeam is given the names under owners.
func checkTeam(entry config.Section, team report.Team, owners []string) error {
	if team.Owner != "" && !slices.Contains(owners, team.Owner) {
		place := entry.Get("owner").Place
		if !validOwner.MatchString(team.Owner) { // It may be a webhook's URL.
			return fmt.Errorf("%s: owner takes the name of one entry under owners", place)
		}
		if near, found := spelling.Suggest(team.Owner, owners); found {
			return fmt.Errorf("%s: unknown owner %q: write %q, or add it under owners", place, team.Owner, near)
		}
		return fmt.Errorf("%s: unknown owner %q: add `%s: {}` under owners, at the top of the file", place, team.Owner, team.Owner)
	}
	if team.Runbook == "" {
		return nil
	}
	u, err := url.Parse(team.Runbook)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil ||
		len(team.Runbook) > longestRunbook || strings.ContainsFunc(team.Runbook, unicode.IsSpace) {
		return fmt.Errorf("%s: write runbook as a URL such as https://wiki.example.com/a, of up to %d bytes, with no space or password",
			entry.Get("runbook").Place, longestRunbook)
	}
	return nil
}

func readLabels(setting config.Setting) (labels map[string]string, _ error) {
	if len(setting.Values) > 0 {
		return nil, fmt.Errorf("%s: write labels as `{tier: gold}`, with a space after the colon", setting.Place)
	}
	for _, section := range setting.Sections {
		for _, label := range section.Settings {
			value := strings.TrimSpace(strings.Join(label.Values, ""))
			switch name := label.Key; {
			case !validLabel.MatchString(name):
				return nil, fmt.Errorf("%s: write a label as `tier: gold`: name it with a letter and up to 63 letters, digits or _",
					label.Place)
			case name == "owner":
				return nil, fmt.Errorf("%s: the label owner is reserved: write `owner: NAME` beside labels", label.Place)
			case name == "severity":
				return nil, fmt.Errorf("%s: the label severity is reserved: to lower it, write `alerts: warning` instead", label.Place)
			case alert.ReservedLabel(name):
				return nil, fmt.Errorf("%s: the label %s is reserved: give it another name, such as team_%s", label.Place, name, name)
			case len(label.Values) > 1 || len(label.Sections) > 0 || value == "" || len(value) > longestLabel ||
				strings.ContainsFunc(value, unicode.IsControl):
				return nil, fmt.Errorf("%s: give the label %s one value, on one line, of up to %d bytes", label.Place, name, longestLabel)
			case labels[name] != "":
				return nil, fmt.Errorf("%s: the label %s is already set: keep one", label.Place, name)
			case len(labels) == mostLabels:
				return nil, fmt.Errorf("%s: this is past the limit of %d labels", label.Place, mostLabels)
			case labels == nil:
				labels = map[string]string{}
			}
			labels[label.Key] = value
		}
	}
	return labels, nil
}
