package incident

import (
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// StoredDraft is a Draft as it outlives a restart. Its JSON is a stored format, built on the public ones: add to it, never rename.
type StoredDraft struct {
	Row       Incident       `json:"row"`
	Alerts    []string       `json:"alerts,omitempty"`
	Causes    []storedCause  `json:"causes,omitempty"`
	Events    []report.Event `json:"events,omitempty"`
	LeftOut   int            `json:"left_out,omitzero"`
	LeftOutAt time.Time      `json:"left_out_at,omitzero"`
	Over      []Span         `json:"over,omitempty"`

	NotBefore     time.Time `json:"not_before,omitzero"`
	LastEnded     time.Time `json:"last_ended,omitzero"`
	Dated         bool      `json:"dated,omitzero"`
	PeakBacklogAt time.Time `json:"peak_backlog_at,omitzero"`
	ClearAt       time.Time `json:"clear_at,omitzero"`
	WellAt        time.Time `json:"well_at,omitzero"`
	EndedUnseen   bool      `json:"ended_unseen,omitzero"`
	Gap           gap       `json:"gap,omitzero"`
	Forecast      bool      `json:"forecast,omitzero"`

	LookedAt time.Time `json:"looked_at,omitzero"`
	Proved   float64   `json:"proved_seconds,omitzero"`
	// Objective and Topic are those of the last look, where they are not the row's.
	Objective float64 `json:"objective_seconds,omitzero"`
	Topic     string  `json:"objective_topic,omitzero"`
	Backlog   int64   `json:"backlog,omitzero"`
	// Unmeasured says that the monitor's last round told nothing of the group.
	Unmeasured bool `json:"unmeasured,omitzero"`
}

type storedCause struct {
	Finding   report.Finding `json:"finding"`
	FirmLooks int            `json:"firm_looks"`
	Looks     int            `json:"looks"`
	SeenAt    time.Time      `json:"seen_at"`
}

// Stored returns what is to be kept, given when the monitor last looked. It shares memory with the Draft.
func (d *Draft) Stored(lookedAt time.Time) *StoredDraft {
	s := &StoredDraft{
		Row: d.row, Alerts: d.alerts, Events: d.events.events, LeftOut: d.events.leftOut, LeftOutAt: d.events.leftOutAt, Over: d.over,
		NotBefore: d.notBefore, LastEnded: d.lastEnded, Dated: d.dated, PeakBacklogAt: d.peakBacklogAt,
		ClearAt: d.clearAt, WellAt: d.wellAt, EndedUnseen: d.endedUnseen, Gap: d.gap, Forecast: d.forecast,
		LookedAt: d.last.at, Proved: d.last.proved, Backlog: d.last.backlog, Unmeasured: d.last.at.Before(lookedAt),
	}
	if d.last.topic != d.row.ObjectiveTopic {
		s.Objective, s.Topic = d.last.objective, d.last.topic
	}
	for i := range d.causes {
		c := &d.causes[i]
		s.Causes = append(s.Causes, storedCause{c.Finding, c.firmLooks, c.looks, c.seenAt})
	}
	return s
}

// Draft goes on from what was kept. The monitor watched until a time, and would have kept any turn of events before that.
func (s *StoredDraft) Draft(watchedUntil time.Time) *Draft {
	if s.Unmeasured {
		watchedUntil = s.LookedAt
	}
	d := &Draft{
		row: s.Row, alerts: s.Alerts, events: timeline{s.Events, s.LeftOut, s.LeftOutAt}, over: s.Over,
		notBefore: s.NotBefore, lastEnded: s.LastEnded, dated: s.Dated, peakBacklogAt: s.PeakBacklogAt,
		clearAt: s.ClearAt, wellAt: s.WellAt, endedUnseen: s.EndedUnseen, gap: s.Gap, forecast: s.Forecast,
		last: look{at: latest(s.LookedAt, watchedUntil), proved: s.Proved, backlog: s.Backlog}, restored: true,
	}
	d.last.objective, d.last.topic = s.Row.ObjectiveSeconds, s.Row.ObjectiveTopic
	if s.Objective > 0 {
		d.last.objective, d.last.topic = s.Objective, s.Topic
	}
	if n := len(d.over); n > 0 && d.last.over() {
		d.addOver(d.over[n-1].To, latest(d.over[n-1].To, d.last.at))
	}
	for i := range s.Causes {
		c := &s.Causes[i]
		d.causes = append(d.causes, cause{c.Finding, c.FirmLooks, c.Looks, c.SeenAt})
	}
	return d
}

// Turn differs between two states of a Draft if more than its figures have changed.
type Turn struct {
	id                   string
	cause                report.Cause
	began, clearAt, well int64
	events, causes       int
	over, unmeasured     bool
}

// Turn returns the present one, given when the monitor last looked.
func (d *Draft) Turn(lookedAt time.Time) Turn {
	t := Turn{
		id: d.row.ID, began: d.row.BeganAt.Unix(), clearAt: d.clearAt.Unix(), well: d.wellAt.Unix(),
		events: len(d.events.events) + d.events.leftOut, causes: len(d.causes), over: d.last.over(),
		unmeasured: d.last.at.Before(lookedAt),
	}
	if root := d.causes.root(); root != nil {
		t.cause = root.Cause
	}
	return t
}
