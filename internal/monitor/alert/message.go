package alert

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

const (
	// mostListed and mostDetailed bound a message: later incidents have no sentences, and then no entry.
	mostListed   = 1000
	mostDetailed = 50
)

// message is the body of a webhook's request. Its JSON form is a public contract.
type message struct {
	Text string `json:"text"`
	// UnfurlLinks keeps Slack from fetching what looks like a URL in a name.
	UnfurlLinks bool             `json:"unfurl_links"`
	State       state            `json:"state"`
	Count       int              `json:"count"`
	Incidents   []listedIncident `json:"incidents"`
	SharedCause *listedCause     `json:"shared_cause,omitempty"`
}

// listedCause is what all the incidents of a message share. A closing has no sentences.
type listedCause struct {
	ID        string            `json:"id"`
	Kind      report.SharedKind `json:"kind"`
	Name      string            `json:"name"`
	Certainty report.Certainty  `json:"certainty,omitempty"`
	Since     time.Time         `json:"since"`
	Summary   string            `json:"summary,omitempty"`
	Evidence  []string          `json:"evidence,omitempty"`
	Advice    string            `json:"advice,omitempty"`
	// Count is of all its groups, and Groups names some of the listed ones, which are those that this receiver may hear of.
	Count     int      `json:"group_count,omitzero"`
	Groups    []string `json:"groups"`
	listed    int
	StillOpen int `json:"still_open,omitzero"`
}

// sharedOf is nil for changes that share no cause.
func sharedOf(changes []change) *listedCause {
	first := &changes[0]
	if first.thread().cause == "" {
		return nil
	}
	c := first.shared
	listed := &listedCause{ID: c.ID, Kind: c.Kind, Name: c.Name, Since: c.Since, Groups: []string{}}
	if first.state == closed {
		listed.StillOpen = first.stillOpen
	} else {
		listed.Certainty, listed.Count = c.Certainty, c.Count
		listed.Summary, listed.Evidence, listed.Advice = c.Summary, c.Evidence, c.Advice
	}
	var own, unseen []string
	for i := range changes {
		if ch := &changes[i]; !ch.wholeCluster {
			own = append(own, ch.Name)
		} else if ch.state != closed { // That the monitor sees again is not their recovery.
			unseen = ch.shared.Groups
		}
	}
	named := map[string]bool{}
	for _, name := range slices.Concat(own, unseen) {
		if !named[name] && len(listed.Groups) < report.MostSharedGroups {
			listed.Groups = append(listed.Groups, name)
		}
		named[name] = true
	}
	listed.listed = len(named)
	return listed
}

type listedIncident struct {
	ID        string        `json:"id"`
	Cluster   string        `json:"cluster"`
	ClusterID string        `json:"cluster_id,omitempty"`
	Vhost     string        `json:"vhost,omitempty"`
	Group     *string       `json:"group"` // Nil when it is the monitor that is in trouble.
	Severity  severity      `json:"severity"`
	Alerts    []listedAlert `json:"alerts"`
	Cause     string        `json:"cause"`
	Since     time.Time     `json:"since,omitzero"`
	StartedAt time.Time     `json:"started_at"`
	EndedAt   time.Time     `json:"ended_at,omitzero"`
	Link      string        `json:"link,omitempty"`

	Owner   string            `json:"owner,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	Ongoing bool              `json:"ongoing,omitzero"`

	IncidentID    string `json:"incident_id,omitempty"`
	IncidentLink  string `json:"incident_link,omitempty"`
	PreviousCause string `json:"previous_cause,omitempty"`

	Summary     string   `json:"summary,omitempty"`
	Description string   `json:"description,omitempty"`
	Evidence    []string `json:"evidence,omitempty"`
	Advice      string   `json:"advice,omitempty"`
	RunbookURL  string   `json:"runbook_url,omitempty"`
}

type listedAlert struct {
	ID   string `json:"id"`
	Name string `json:"alertname"`
}

// compose makes one message of changes that share a state, the gravest first.
func compose(changes []change, dashboard string) message {
	slices.SortFunc(changes, func(a, b change) int {
		return cmp.Or(
			cmp.Compare(a.severity(), b.severity()), // Critical happens to sort first.
			cmp.Compare(slices.Index(allRules, a.rule), slices.Index(allRules, b.rule)),
			cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	m := message{Text: slackText(changes, dashboard), State: changes[0].state, Count: len(changes), SharedCause: sharedOf(changes)}
	for i := range changes[:min(len(changes), mostListed)] {
		ch := &changes[i]
		in := listedIncident{
			ID: ch.subject.id(""), Cluster: ch.Cluster, ClusterID: ch.clusterID, Vhost: ch.Vhost, Severity: ch.severity(),
			Cause: ch.cause, StartedAt: ch.startedAt.UTC(), EndedAt: ch.endedAt.UTC(), Link: ch.link(dashboard),
			IncidentID: ch.incidentID, IncidentLink: ch.incidentLink(dashboard), PreviousCause: ch.previousCause,
			Owner: ch.team.Owner, Labels: ch.team.Labels, Ongoing: ch.ongoing,
		}
		if !ch.wholeCluster {
			in.Group = &ch.Name
		}
		for _, name := range ch.alertNames {
			in.Alerts = append(in.Alerts, listedAlert{ID: ch.subject.id(name), Name: name})
		}
		if ch.state != closed {
			in.Since = ch.since
		}
		if ch.state == closed {
			in.Summary = ch.outcome
		} else if i < mostDetailed {
			in.Summary = ch.summary
			in.Description = ch.diagnosis
			in.Evidence = ch.evidence
			in.Advice = ch.advice
			in.RunbookURL = ch.runbookURL()
		}
		m.Incidents = append(m.Incidents, in)
	}
	return m
}
