package history

import (
	"fmt"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/phrase"
	"github.com/headway/headway/internal/monitor/report"
)

// The events that only a history has.
const (
	ObjectiveBreached report.EventKind = "objective_breached"
	ObjectiveMet      report.EventKind = "objective_met"
)

// breach follows a group's time lag across its objective.
type breach struct {
	open bool
	// within is the latest round that was not over the objective, and back the first such round of an open breach.
	within, back time.Time
	peak         float64
	peakAt       time.Time
}

// follow returns the event of a round, if it has one. The status must agree, so that a lag that hovers at the objective is one breach.
func (b *breach) follow(g *report.Group, at time.Time) (report.Event, bool) {
	proved, objective := g.TimeLagAtLeastSeconds.Or(0), phrase.Objective(g.ObjectiveSeconds, g.ObjectiveTopic)
	// A topic that is within a longer objective has no part in the breach.
	partOfIt := g.ObjectiveTopic == "" || proved > g.ObjectiveSeconds
	if lag := firmTimeLag(g.JudgedTimeLag()).Or(proved); (lag > b.peak && partOfIt) || !b.open {
		b.peak, b.peakAt = lag, at
	}
	if proved > g.ObjectiveSeconds {
		b.back = time.Time{}
		if b.open || g.Status == report.OK {
			return report.Event{}, false
		}
		b.open = true
		if b.within.IsZero() {
			return report.Event{At: at, Kind: ObjectiveBreached, Message: "Already over its objective of " + objective}, true
		}
		// A record ages by a second each second, so it passed the objective this long ago, unless it was then seen not to have.
		passed := at.Add(-time.Duration((proved - g.ObjectiveSeconds) * float64(time.Second)))
		if passed.Before(b.within) {
			passed = at
		}
		return report.Event{At: passed, Kind: ObjectiveBreached, Message: "The time lag passed its objective of " + objective}, true
	}

	if most, bounded := g.TimeLagAtMostSeconds.Get(); (!bounded || most > g.ObjectiveSeconds) && g.Status != report.OK {
		return report.Event{}, false // Out of sight is not over.
	}
	b.within = at
	if b.back.IsZero() {
		b.back = at
	}
	if !b.open || (g.Status != report.OK && g.Status != report.CatchingUp) {
		return report.Event{}, false
	}
	b.open = false
	within := "its objective of " + objective
	if g.ObjectiveTopic != "" {
		within = "the objective of each topic"
	}
	return report.Event{At: b.back, Kind: ObjectiveMet, Message: fmt.Sprintf("Back within %s, after a peak of %s at %s",
		within, human.Seconds(b.peak), b.peakAt.UTC().Format("15:04:05 MST"))}, true
}
