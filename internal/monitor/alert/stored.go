package alert

import (
	"fmt"
	"time"

	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// The JSON of this file's types is a stored format, of which testdata has a sample. Add to it, and never rename.
// A change of meaning takes a new version.
const storedVersion = 1

// The kinds of value. An incident is under its subject's ID, and a debt under its receiver's key and its own.
const (
	clusterKind  = "alert.cluster"
	incidentKind = "alert.incident"
	debtKind     = "alert.debt"

	clusterKey = "cluster"
)

type storedCluster struct {
	// ID is the cluster's own.
	ID string `json:"id,omitempty"`
	// LastIdentity, which is saved under an address, is that of the cluster that was last there.
	LastIdentity string `json:"last_identity,omitempty"`
	// ObservedAt is the last round while it had incidents.
	ObservedAt time.Time `json:"observed_at,omitzero"`
	// Receivers are the keys of those that have been given all that was announced.
	Receivers []string `json:"receivers,omitempty"`
	// Owners are those of each of them that was given only some owners' incidents.
	Owners map[string][]string `json:"owners,omitempty"`
	// Restrictions give the warning of each.
	Restrictions map[string]string `json:"restrictions,omitempty"`
}

type storedSubject struct {
	Cluster      string `json:"cluster"`
	ClusterID    string `json:"cluster_id,omitempty"`
	Vhost        string `json:"vhost,omitempty"`
	Group        string `json:"group,omitempty"`
	WholeCluster bool   `json:"whole_cluster,omitzero"`
	Problem      string `json:"problem,omitempty"`
}

type storedIncident struct {
	Subject    storedSubject         `json:"subject"`
	Conditions []storedCondition     `json:"conditions"`
	StartedAt  time.Time             `json:"started_at,omitzero"`
	Announced  string                `json:"announced,omitempty"`
	Told       storedTold            `json:"told,omitzero"`
	HiddenAt   time.Time             `json:"hidden_at,omitzero"`
	Inherited  bool                  `json:"inherited,omitzero"`
	Draft      *incident.StoredDraft `json:"draft,omitempty"`
	Team       report.Team           `json:"team,omitzero"`
	Shared     *report.SharedCause   `json:"shared_cause,omitempty"`
}

type storedTold struct {
	Cause      string    `json:"cause,omitempty"`
	Candidate  string    `json:"candidate,omitempty"`
	Rounds     int       `json:"rounds,omitzero"`
	Backlog    int64     `json:"backlog,omitzero"`
	ChangedAt  time.Time `json:"changed_at,omitzero"`
	GapSeconds float64   `json:"gap_seconds,omitzero"`
}

type storedCondition struct {
	Alert         storedAlert `json:"alert"`
	Open          bool        `json:"open,omitzero"`
	HeldRounds    int         `json:"held_rounds,omitzero"`
	UnknownRounds int         `json:"unknown_rounds,omitzero"`
	ClearRounds   int         `json:"clear_rounds,omitzero"`
	ClearSeconds  float64     `json:"clear_seconds,omitzero"`
}

type storedAlert struct {
	Name         string    `json:"name"`
	IncidentID   string    `json:"incident_id,omitempty"`
	StartedAt    time.Time `json:"started_at"`
	EndedAt      time.Time `json:"ended_at,omitzero"`
	ObservedAt   time.Time `json:"observed_at,omitzero"`
	Summary      string    `json:"summary,omitempty"`
	Cause        string    `json:"cause,omitempty"`
	Diagnosis    string    `json:"diagnosis,omitempty"`
	Evidence     []string  `json:"evidence,omitempty"`
	Advice       string    `json:"advice,omitempty"`
	Runbook      string    `json:"runbook,omitempty"`
	Since        time.Time `json:"since,omitzero"`
	BreachAt     time.Time `json:"breach_at,omitzero"`
	Premature    bool      `json:"premature,omitzero"`
	Restrictions []string  `json:"restrictions,omitempty"`

	Team   report.Team         `json:"team,omitzero"`
	Shared *report.SharedCause `json:"shared_cause,omitempty"`
}

type storedChange struct {
	Subject       storedSubject `json:"subject"`
	State         string        `json:"state"`
	Alert         storedAlert   `json:"alert"`
	AlertNames    []string      `json:"alert_names,omitempty"`
	PreviousCause string        `json:"previous_cause,omitempty"`
	Outcome       string        `json:"outcome,omitempty"`
	LastedSeconds float64       `json:"lasted_seconds,omitzero"`
	Ongoing       bool          `json:"ongoing,omitzero"`
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func storeSubject(s subject) storedSubject {
	return storedSubject{s.Cluster, s.clusterID, s.Vhost, s.Name, s.wholeCluster, s.problem}
}

func (s *storedSubject) subject() subject {
	return subject{report.ID{Cluster: s.Cluster, Vhost: s.Vhost, Name: s.Group}, s.ClusterID, s.WholeCluster, s.Problem}
}

func storeAlert(a *alert) storedAlert {
	return storedAlert{
		Name: a.rule.name, IncidentID: a.incidentID, StartedAt: a.startedAt.UTC(), EndedAt: a.endedAt.UTC(), ObservedAt: a.observedAt.UTC(),
		Summary: a.summary, Cause: a.cause, Diagnosis: a.diagnosis, Evidence: a.evidence, Advice: a.advice, Runbook: a.runbook,
		Since: a.since, BreachAt: a.breachAt.UTC(), Premature: a.premature, Restrictions: a.restrictions, Team: a.team,
		Shared: a.shared,
	}
}

func (s *storedAlert) alert(about subject, home saved.Cluster) (alert, error) {
	a := alert{
		subject: about, home: home, rule: ruleNamed(s.Name), incidentID: s.IncidentID, startedAt: s.StartedAt, endedAt: s.EndedAt,
		team: s.Team, shared: s.Shared,
		details: details{
			summary: s.Summary, cause: s.Cause, diagnosis: s.Diagnosis, evidence: s.Evidence, advice: s.Advice, runbook: s.Runbook,
			observedAt: s.ObservedAt, since: s.Since, breachAt: s.BreachAt, premature: s.Premature, restrictions: s.Restrictions,
		},
	}
	if a.rule == nil || (a.rule.read == nil) != about.wholeCluster || about.Cluster != home.Name {
		return a, fmt.Errorf("there is no alert %q for this subject", s.Name)
	}
	return a, nil
}

func storeIncident(in *tracked, lookedAt time.Time) storedIncident {
	t := &in.told
	s := storedIncident{
		Subject: storeSubject(in.subject), StartedAt: in.startedAt.UTC(), Announced: string(in.announced), HiddenAt: in.hiddenAt.UTC(),
		Told: storedTold{t.cause, t.candidate, t.rounds, t.backlog, t.changedAt.UTC(), t.gap.Seconds()}, Inherited: in.inherited,
		Team: in.team, Shared: in.sharing.last,
	}
	for _, c := range in.conditions {
		s.Conditions = append(s.Conditions,
			storedCondition{storeAlert(&c.alert), c.open, c.heldRounds, c.unknownRounds, c.clearRounds, c.clearFor.Seconds()})
	}
	if in.draft != nil {
		s.Draft = in.draft.Stored(lookedAt)
	}
	return s
}

func (s *storedIncident) tracked(home saved.Cluster, watchedUntil time.Time) (*tracked, error) {
	t := &s.Told
	in := &tracked{
		subject: s.Subject.subject(), home: home, startedAt: s.StartedAt, announced: severity(s.Announced), hiddenAt: s.HiddenAt,
		told: toldCause{t.Cause, t.Candidate, t.Rounds, t.Backlog, t.ChangedAt, duration(t.GapSeconds)}, inherited: s.Inherited,
		restored: true, team: s.Team, sharing: sharing{last: s.Shared},
	}
	anyOpen := false
	for i := range s.Conditions {
		c := &s.Conditions[i]
		a, err := c.Alert.alert(in.subject, home)
		if err != nil {
			return nil, err
		}
		anyOpen = anyOpen || c.Open
		in.conditions = append(in.conditions, &condition{a, c.Open, c.HeldRounds, c.UnknownRounds, c.ClearRounds, duration(c.ClearSeconds)})
	}
	if len(in.conditions) == 0 || (in.announced != "" && !anyOpen) {
		return nil, fmt.Errorf("the incident of %q has no alert", in.Name)
	}
	if s.Draft != nil {
		in.draft = s.Draft.Draft(watchedUntil)
	}
	return in, nil
}

func storeChange(ch *change) storedChange {
	return storedChange{
		storeSubject(ch.subject), string(ch.state), storeAlert(&ch.alert), ch.alertNames, ch.previousCause, ch.outcome, ch.lasted.Seconds(),
		ch.ongoing,
	}
}

func (s *storedChange) change(home saved.Cluster, key string) (change, error) {
	a, err := s.Alert.alert(s.Subject.subject(), home)
	return change{
		state: state(s.State), alert: a, alertNames: s.AlertNames, previousCause: s.PreviousCause, outcome: s.Outcome,
		lasted: duration(s.LastedSeconds), keys: []string{key}, ongoing: s.Ongoing,
	}, err
}
