package report

import (
	"cmp"
	"maps"
	"time"

	"github.com/headway/headway/internal/human"
)

// Team is what the settings say of who answers for a group, and of how they are told. It changes no figure and no verdict.
type Team struct {
	Owner string `json:"owner,omitempty"`
	// Labels are further labels of its alerts. The map is shared, and never changed.
	Labels  map[string]string `json:"labels,omitempty"`
	Runbook string            `json:"runbook,omitempty"`
	Alerts  AlertLimit        `json:"alerts,omitempty"`
	// Silence is no setting: the board adds it to its View. It is zero if there is none.
	Silence Silence `json:"silence,omitzero"`
}

// Silence stops a group's alerts for a time.
type Silence struct {
	ID        string    `json:"id"`
	StartedAt time.Time `json:"started_at"`
	EndsAt    time.Time `json:"ends_at"`
	Comment   string    `json:"comment"`
	// Author is the user who asked for it, where users sign in.
	Author string `json:"author,omitempty"`
}

// Sentence tells of it, with no full stop. It holds a user's text.
func (s Silence) Sentence() string {
	by := ""
	if s.Author != "" {
		by = " by " + s.Author
	}
	return "Silenced" + by + " until " + human.Moment(s.EndsAt) + " (" + s.Comment + ")"
}

// Silenced reports whether a silence is in force.
func (t *Team) Silenced() bool { return t.Silence.ID != "" }

// MaySend is the limit that is in force, by the settings or by a silence.
func (t *Team) MaySend() AlertLimit {
	if t.Silenced() {
		return NoAlerts
	}
	return cmp.Or(t.Alerts, CriticalAlerts)
}

// AlertLimit is the gravest alert that a group may send. Empty is CriticalAlerts.
type AlertLimit string

// The limits, as the file spells them.
const (
	NoAlerts       AlertLimit = "none"
	WarningAlerts  AlertLimit = "warning"
	CriticalAlerts AlertLimit = "critical"
)

// Or fills in what is not set, label by label, from another Team.
func (t Team) Or(other Team) Team {
	labels := other.Labels
	if len(t.Labels) > 0 {
		labels = map[string]string{}
		maps.Copy(labels, other.Labels)
		maps.Copy(labels, t.Labels)
	}
	return Team{cmp.Or(t.Owner, other.Owner), labels, cmp.Or(t.Runbook, other.Runbook), cmp.Or(t.Alerts, other.Alerts), t.Silence}
}
