// Package alert tells people of trouble early, and once.
//
// The core is pure. Rules read one round (rules.go, coverage.go, restrictions.go), and the
// tracker turns their readings into alerts that open and close (tracker.go) and into
// incidents, one for all the alerts of a group (incident.go). How long an alert is held back
// is in timing.go, and when a new cause is told in cause.go.
//
// Each incident is written up as it goes (recording.go). What must outlive a restart is saved in the formats of stored.go by
// memory.go, and taken up again in restore.go.
//
// A group's team decides its labels and how grave it may be (team.go), and which receivers hear of it (audience.go).
//
// Incidents that share a cause (joined.go) wait for each other (hold.go), and are told in one message.
//
// The shell (alerter.go) feeds it from the board; kinds.go lists the receivers.
// Each receiver has a goroutine
// and a bounded outbox of its own, so none can delay a round or another receiver.
package alert

import (
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// severity is fixed for each alert name and team, because to Alertmanager a changed label is another alert.
type severity string

const (
	warning  severity = "warning"
	critical severity = "critical"
)

// subject is what an incident is about: a group, or the watching of a cluster.
type subject struct {
	report.ID
	// clusterID is the cluster's own, since two monitors may give different clusters one name.
	// It is empty if it was not known when the incident began.
	clusterID string
	// wholeCluster is not implied by an empty name, which a group can have.
	wholeCluster bool
	// problem is a digest that tells a cluster's warnings of restrictions apart, and the
	// blindness of monitors that have yet to learn which cluster they watch.
	problem string
}

func (s subject) withoutClusterID() subject {
	s.clusterID = ""
	return s
}

func clusterSubject(name string) subject {
	return subject{ID: report.ID{Cluster: name}, wholeCluster: true}
}

// noun goes by the vhost, since that is all that an adopted alert tells of its kind.
func (s subject) noun() string {
	if s.Vhost != "" {
		return "queue"
	}
	return "group"
}

// id is the same in every monitor, and after every restart. An empty alert name
// gives the incident's.
func (s subject) id(alertName string) string {
	parts := []string{strconv.FormatBool(s.wholeCluster), s.Cluster, s.Vhost, s.Name, alertName}
	if s.clusterID != "" || s.problem != "" {
		parts = append(parts, s.clusterID, s.problem)
	}
	return digest(parts...)
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\xff")))
	return hex.EncodeToString(sum[:8])
}

// link is the subject's page on a dashboard, if there is one.
func (s subject) link(dashboard string) string {
	if dashboard == "" {
		return ""
	}
	dashboard = strings.TrimRight(dashboard, "/")
	if s.wholeCluster {
		return dashboard + "/"
	}
	return dashboard + "/group?" + s.Query()
}

// alert is one rule that has opened for one subject.
type alert struct {
	subject
	// home is where it is saved, if anywhere.
	home saved.Cluster
	rule *rule
	// team is that of its group, and says where and how it is sent.
	team report.Team
	// incidentID is that of the occurrence, from when the alert opens.
	incidentID string
	// shared is the cause that it has with others in this round, if any. A closing has the last that it had.
	shared *report.SharedCause
	details
	// endedAt is zero while the alert is open.
	startedAt, endedAt time.Time
}

func (a *alert) id() string { return a.subject.id(a.rule.name) }

// incidentLink is the incident's page on a dashboard, if there is one.
func (a *alert) incidentLink(dashboard string) string {
	if dashboard == "" || a.incidentID == "" {
		return ""
	}
	return strings.TrimRight(dashboard, "/") + "/incident?" + url.Values{"id": {a.incidentID}}.Encode()
}

// details are from the last round in which the rule's condition held.
type details struct {
	// summary is the symptom, and diagnosis the cause in a sentence.
	summary, cause, diagnosis string
	evidence                  []string
	advice, runbook           string
	observedAt                time.Time
	// since is when the cause began, or zero.
	since time.Time
	// firm says that the cause is a root cause, neither in doubt nor of a group that is recovering.
	firm    bool
	backlog int64
	// recovering says that the group is catching up.
	recovering bool
	// breachAt is when the objective will be passed, or zero. No message waits beyond it.
	breachAt time.Time
	// premature says that there is no cause yet, and that the window is still filling.
	premature bool
	// restrictions are the keys of those that a warning stands for.
	restrictions []string
}
