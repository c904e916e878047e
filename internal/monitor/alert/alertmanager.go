package alert

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

const (
	// resendEvery refreshes the annotations, and refills an Alertmanager that has restarted.
	resendEvery = time.Minute
	// alertTTL is how long an alert outlives its monitor. Alertmanager calls it resolved after that.
	alertTTL = 24 * time.Hour
	// repeatClosedFor makes a closing count in spite of a clock that is ahead of Alertmanager's.
	repeatClosedFor = 5 * time.Minute
	// mostClosed bounds the closings that wait for a dead Alertmanager. Any more are
	// found there later, adopted, and closed again.
	mostClosed       = 10_000
	alertsPerRequest = 200
	alertsPath       = "/api/v2/alerts"
)

// alertmanager keeps one Alertmanager's alerts equal to ours. It holds the latest
// state of each alert, and no queue.
type alertmanager struct {
	*receiver
	// resendAt and searchAt belong to the receiver's goroutine.
	resendAt, searchAt time.Time

	mu sync.Mutex
	// open is nil until a round has been counted.
	open, closed map[string]alert
	due          map[string]bool
}

func newAlertmanager(r *receiver) outbox {
	return &alertmanager{receiver: r, closed: map[string]alert{}, due: map[string]bool{}}
}

// alertsURL takes the base URL, or the API's own.
func alertsURL(base *url.URL) *url.URL {
	u := *base
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), alertsPath)+alertsPath, ""
	u.Fragment, u.RawFragment = "", "" // As copied from a browser.
	return &u
}

func (m *alertmanager) take(n update, _ time.Duration) {
	open := make(map[string]alert, len(n.open))
	for _, a := range n.open {
		open[a.key()] = a
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range n.closed {
		if len(m.closed) >= mostClosed {
			delete(m.due, a.key())
			m.drop(closings(a)...)
			continue
		}
		m.closed[a.key()], m.due[a.key()] = a, true
	}
	for id, a := range open {
		if before, known := m.open[id]; !known || before.cause != a.cause || sharedID(before.shared) != sharedID(a.shared) {
			m.due[id] = true
		}
		if earlier, reopened := m.closed[id]; reopened {
			m.memory.discharge(m.key, closings(earlier))
			delete(m.closed, id)
			m.due[id] = true
		}
	}
	m.open = open
}

// owed leaves out what is open, which the next run sends anyway.
func (*alertmanager) owed(n update) []change { return closings(n.closed...) }

func closings(alerts ...alert) (changes []change) {
	for i := range alerts {
		if a := &alerts[i]; !a.endedAt.IsZero() {
			changes = append(changes, change{state: closed, alert: *a, keys: []string{"alert-" + a.key()}})
		}
	}
	return changes
}

func (m *alertmanager) deliver(ctx context.Context, stopping bool) (time.Duration, error) {
	now := time.Now()
	if !stopping && !now.Before(m.resendAt) {
		m.resendAt = now.Add(resendEvery)
		m.renew(now)
	}
	if err := m.flush(ctx); err != nil {
		return 0, err
	}
	// The tracker can tell which alerts are ours to adopt only once a round has listed the groups.
	if !stopping && !now.Before(m.searchAt) && m.hasHadRound() {
		if err := m.search(ctx); err != nil { // No reason to back off from posting.
			m.log.Warn("cannot read open alerts, so those of an earlier run stay open", "receiver", *m.name.Load(), "error", err)
		}
		m.searchAt = m.resendAt
	}
	return time.Until(m.resendAt), nil
}

func (m *alertmanager) hasHadRound() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open != nil
}

func (m *alertmanager) renew(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.closed, func(id string, a alert) bool { return !m.due[id] && now.Sub(a.endedAt) > repeatClosedFor })
	for id := range m.open {
		m.due[id] = true
	}
	for id := range m.closed {
		m.due[id] = true
	}
}

// flush goes on past a batch that is refused, so that one bad alert blocks no other.
func (m *alertmanager) flush(ctx context.Context) (failure error) {
	for batch := range slices.Chunk(m.claim(), alertsPerRequest) {
		if failure == nil || permanent(failure) {
			body := make([]postedAlert, len(batch))
			for i := range batch {
				body[i] = posted(&batch[i], *m.dashboard.Load(), time.Now())
			}
			err := m.post(ctx, body)
			if err == nil {
				m.delivered(closings(batch...))
				continue
			}
			failure = err
		}
		m.putBack(batch)
	}
	return failure
}

func (m *alertmanager) claim() []alert {
	m.mu.Lock()
	defer m.mu.Unlock()
	var due []alert
	for id := range m.due {
		if a, ok := m.open[id]; ok {
			due = append(due, a)
		} else if a, ok := m.closed[id]; ok {
			due = append(due, a)
		}
	}
	clear(m.due)
	return due
}

func (m *alertmanager) putBack(batch []alert) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range batch {
		m.due[batch[i].key()] = true
	}
}

// search offers the tracker the alerts of Headway's that Alertmanager has and we do not.
func (m *alertmanager) search(ctx context.Context) error {
	u := *m.url
	query := u.Query()
	query.Set("filter", `alertname=~"Headway.+"`)
	u.RawQuery = query.Encode()
	var answer []postedAlert
	if err := exchange(ctx, m.client, http.MethodGet, &u, nil, &answer); err != nil {
		return err
	}
	var found []stored
	m.mu.Lock()
	for i := range answer {
		if s, ok := answer[i].stored(); ok && m.open[s.key()].rule == nil && m.closed[s.key()].rule == nil {
			found = append(found, s)
		}
	}
	m.mu.Unlock()
	if len(found) > 0 {
		select {
		case m.found <- found:
		case <-ctx.Done():
		}
	}
	return nil
}

// postedAlert is an alert in Alertmanager's API.
type postedAlert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	UpdatedAt    time.Time         `json:"updatedAt,omitzero"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

func posted(a *alert, dashboard string, now time.Time) postedAlert {
	p := postedAlert{
		Labels: map[string]string{
			"alertname": a.rule.name, "severity": string(a.severity()), "cluster": a.Cluster, "group": a.Name, "vhost": a.Vhost,
			"cluster_id": a.clusterID, "problem": a.problem, "owner": a.team.Owner,
		},
		Annotations: map[string]string{
			"id": a.id(), "summary": a.summary, "cause": a.cause, "description": a.diagnosis, "evidence": strings.Join(a.evidence, "\n"),
			"advice": a.advice, "runbook_url": a.runbookURL(), "link": a.link(dashboard),
			"observed_at": a.observedAt.UTC().Format(time.RFC3339),
			"limit_keys":  strings.Join(a.restrictions, " "), "incident_id": a.incidentID, "incident_link": a.incidentLink(dashboard),
		},
		StartsAt: a.startedAt.UTC(), EndsAt: a.endedAt.UTC(), GeneratorURL: a.link(dashboard),
	}
	maps.Copy(p.Labels, a.team.Labels)
	if a.team.Runbook != "" {
		p.Annotations["cause_runbook_url"] = a.runbook
	}
	if a.shared != nil { // As labels, they would resolve the alert and fire it again when they come and go.
		p.Annotations["shared_cause"], p.Annotations["shared_summary"] = a.shared.ID, a.shared.Summary
		p.Annotations["shared_advice"] = a.shared.Advice
	}
	if !a.since.IsZero() {
		p.Annotations["since"] = a.since.Format(time.RFC3339)
	}
	if a.endedAt.IsZero() {
		p.EndsAt = now.Add(alertTTL).UTC()
	}
	empty := func(_, value string) bool { return value == "" }
	maps.DeleteFunc(p.Labels, empty)
	maps.DeleteFunc(p.Annotations, empty)
	return p
}

// stored reads back an alert that a monitor posted. It is false for one that a Prometheus rule
// gave the same name, which lacks our ID.
func (p *postedAlert) stored() (stored, bool) {
	s := stored{updatedAt: p.UpdatedAt}
	s.rule = ruleNamed(p.Labels["alertname"])
	if s.rule == nil {
		return s, false
	}
	s.ID = report.ID{Cluster: p.Labels["cluster"], Vhost: p.Labels["vhost"], Name: p.Labels["group"]}
	s.wholeCluster = s.rule.read == nil
	s.clusterID, s.problem = p.Labels["cluster_id"], p.Labels["problem"]
	annotations := p.Annotations
	s.startedAt = p.StartsAt
	s.details = details{
		summary: annotations["summary"], cause: annotations["cause"], diagnosis: annotations["description"],
		evidence: strings.Split(annotations["evidence"], "\n"), advice: annotations["advice"], runbook: annotations["runbook_url"],
		restrictions: strings.Fields(annotations["limit_keys"]),
	}
	s.team = report.Team{Owner: p.Labels["owner"], Labels: maps.Clone(p.Labels)}
	maps.DeleteFunc(s.team.Labels, func(name, _ string) bool { return ReservedLabel(name) })
	if p.Labels["severity"] == string(warning) && s.rule.severity == critical {
		s.team.Alerts = report.WarningAlerts
	}
	if ofCause := annotations["cause_runbook_url"]; ofCause != "" {
		s.team.Runbook, s.runbook = s.runbook, ofCause
	}
	if since, err := time.Parse(time.RFC3339, annotations["since"]); err == nil {
		s.since = since.UTC()
	}
	var err error
	s.observedAt, err = time.Parse(time.RFC3339, annotations["observed_at"])
	return s, err == nil && annotations["id"] == s.id()
}
