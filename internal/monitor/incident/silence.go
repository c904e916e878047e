package incident

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/report"
)

// The kinds of event that say when an incident's alerts were kept back.
const (
	Silenced     report.EventKind = "silenced"
	SilenceEnded report.EventKind = "silence_ended"
)

// Silence notes the one that its group has now, which may be zero, unless that is what the timeline last said.
func (d *Draft) Silence(s report.Silence, now time.Time) {
	last := report.Event{Kind: SilenceEnded}
	for _, e := range slices.Backward(d.events.events) {
		if e.Kind == Silenced || e.Kind == SilenceEnded {
			last = e
			break
		}
	}
	switch {
	case s.ID == "" && last.Kind == Silenced:
		d.events.add(report.Event{At: now, Kind: SilenceEnded, Message: "The silence ended"})
	case s.ID != "" && last.Message != s.Sentence():
		at := latest(s.StartedAt, d.row.BeganAt)
		if !at.After(last.At) { // One that was there all along is left when a longer one is deleted.
			at = now
		}
		d.events.add(report.Event{At: at, Kind: Silenced, Message: s.Sentence()})
	}
}
