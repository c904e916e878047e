// Package incident records what happened while a group had an alert open.
package incident

import (
	"strconv"
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// Incident is a row of the list. Its JSON form is a public contract.
type Incident struct {
	// ID is of this occurrence, and never changes.
	ID        string `json:"id"`
	Cluster   string `json:"cluster"`
	ClusterID string `json:"cluster_id,omitempty"`
	Vhost     string `json:"vhost,omitempty"`
	// Group is nil when it was the monitor that was in trouble.
	Group *string `json:"group"`
	// Owner is the last that the group had while it was open.
	Owner string       `json:"owner,omitempty"`
	Cause report.Cause `json:"cause"`
	// Certainty is that of the Cause, and is empty if none was found.
	Certainty report.Certainty `json:"certainty,omitempty"`
	// Severity is the gravest that it reached: warning or critical.
	Severity string `json:"severity"`
	// BeganAt is the onset, and DetectedAt when the first alert opened. EndedAt is nil while it lasts.
	BeganAt    time.Time  `json:"began_at"`
	DetectedAt time.Time  `json:"detected_at"`
	EndedAt    *time.Time `json:"ended_at"`
	// LastSeenAt is set on an open one in a store's file that nothing has looked at lately.
	LastSeenAt time.Time `json:"last_seen_at,omitzero"`

	PeakTimeLagSeconds maybe.Value[float64] `json:"peak_time_lag_seconds"`
	PeakAt             *time.Time           `json:"peak_at"`
	PeakBacklog        maybe.Value[int64]   `json:"peak_backlog"`
	ObjectiveSeconds   float64              `json:"objective_seconds"`
	// ObjectiveTopic is that of the peak and the objective, where topics have their own.
	ObjectiveTopic       string  `json:"objective_topic,omitempty"`
	SecondsOverObjective float64 `json:"seconds_over_objective"`
	// Summary is the symptom at its worst, and Outcome says why it closed.
	Summary string `json:"summary"`
	Outcome string `json:"outcome,omitempty"`
}

// NewID names one occurrence of trouble. It begins with the ID that all the incidents of a subject have in a webhook's messages.
func NewID(subjectID string, detectedAt time.Time) string {
	return subjectID + "-" + strconv.FormatInt(detectedAt.UnixMilli(), 36)
}

// Detail is an Incident with its evidence.
type Detail struct {
	Incident
	// Alerts are the names of all that opened.
	Alerts []string `json:"alerts"`
	// Findings has each cause that was found, the incident's own first.
	Findings []report.Finding `json:"findings"`
	// Timeline is oldest first.
	Timeline []report.Event `json:"timeline"`
	// OverObjective says when the SecondsOverObjective were spent, oldest first.
	OverObjective []Span `json:"over_objective"`
}

// Span is a time over the objective. It is longer than its Seconds where several were joined, to bound their number.
type Span struct {
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Seconds float64   `json:"seconds"`
}

// Query picks the incidents that were open at some moment of a span. A zero field allows all.
type Query struct {
	From, To              time.Time
	Cluster, Vhost, Group string
	Owner                 string
	Cause                 report.Cause
	Severity              string
	OnlyOpen, OnlyEnded   bool
	// Limit is the most that are returned, which are the newest.
	Limit int
}

func (q *Query) allows(in *Incident) bool {
	switch {
	case !q.To.IsZero() && in.BeganAt.After(q.To), in.EndedAt != nil && in.EndedAt.Before(q.From):
		return false
	case q.OnlyOpen && in.EndedAt != nil, q.OnlyEnded && in.EndedAt == nil:
		return false
	case !fits(q.Owner, in.Owner), q.Group != "" && (in.Group == nil || *in.Group != q.Group):
		return false
	}
	return fits(q.Cluster, in.Cluster) && fits(q.Vhost, in.Vhost) && fits(q.Cause, in.Cause) && fits(q.Severity, in.Severity)
}

func fits[T ~string](wanted, value T) bool { return wanted == "" || wanted == value }

// Overrun is how long one group was over its objective in a span.
type Overrun struct {
	Cluster   string  `json:"cluster"`
	Vhost     string  `json:"vhost,omitempty"`
	Group     string  `json:"group"`
	Seconds   float64 `json:"seconds_over_objective"`
	Incidents int     `json:"incidents"`
}
