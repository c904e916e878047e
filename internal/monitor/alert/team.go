package alert

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/silence"
)

var ownLabels = []string{"alertname", "severity", "cluster", "cluster_id", "group", "vhost", "problem", "owner"}

// ReservedLabel reports whether a label is one that the monitor sets itself.
func ReservedLabel(name string) bool { return slices.Contains(ownLabels, name) }

// quiet says that the alert is tracked and recorded, but sent to nobody.
func (a *alert) quiet() bool { return a.team.MaySend() == report.NoAlerts }

// severity is that with which it is sent. A limit lowers a grave alert and does not drop it, which would leave only the lesser told.
func (a *alert) severity() severity {
	if a.team.Alerts == report.WarningAlerts {
		return warning
	}
	return a.rule.severity
}

// key differs whenever the labels do, since to Alertmanager that is another alert.
func (a *alert) key() string {
	if a.team.Owner == "" && len(a.team.Labels) == 0 && a.severity() == a.rule.severity {
		return a.id()
	}
	parts := []string{a.id(), a.team.Owner, string(a.severity())}
	for _, name := range slices.Sorted(maps.Keys(a.team.Labels)) {
		parts = append(parts, name, a.team.Labels[name])
	}
	return digest(parts...)
}

func (a *alert) runbookURL() string { return cmp.Or(a.team.Runbook, a.runbook) }

// replaces reports whether Alertmanager must be told to close an alert, now that it has become this one.
func (a *alert) replaces(sent *alert) bool {
	return !sent.quiet() && (a.quiet() || a.key() != sent.key())
}

// reassign puts a group's present team in force. The incident goes on, and whoever will hear no more of it gets a closing.
func (in *tracked) reassign(team report.Team, now time.Time, n *update) {
	if in.draft != nil && in.draft.ID() != "" {
		in.draft.Silence(team.Silence, now)
	}
	former, wasTold, wasQuiet := in.team, in.announced != "", in.team.MaySend() == report.NoAlerts
	if wasQuiet && !wasTold && in.mending() && team.MaySend() != report.NoAlerts { // Nobody is woken for what only waits to close.
		team.Alerts, team.Silence = former.Alerts, former.Silence
	}
	quiet, why := team.MaySend() == report.NoAlerts, "Its alerts were turned off"
	if team.Silenced() {
		why = team.Silence.Sentence()
	}
	handedOver := wasTold && !quiet && former.Owner != team.Owner
	switch {
	case wasTold && quiet:
		n.changes = append(n.changes, in.change(opened).withdrawn(why, now))
		in.announced = ""
	case handedOver:
		end := in.change(opened).withdrawn("Its owner has changed", now)
		end.ownerOnly = true
		n.changes = append(n.changes, end)
	}
	if in.announced == critical && team.Alerts == report.WarningAlerts {
		in.announced = warning
	}
	in.team = team
	for _, c := range in.conditions {
		sent := c.alert
		if c.team = team; c.open && c.replaces(&sent) {
			if sent.endedAt = now; quiet { // Alertmanager can only call it resolved, so its words must say that it is not.
				sent.summary = why + ". The incident is not over: " + sent.summary
			}
			n.closed = append(n.closed, sent)
		}
	}
	unmuted := wasQuiet && !wasTold && !quiet && !in.inherited
	if !handedOver && !unmuted {
		return
	}
	if next := in.change(opened); next.rule != nil && (handedOver || !next.premature) {
		next.ownerOnly = handedOver
		n.changes = append(n.changes, next)
		if unmuted {
			in.announced, in.told = next.severity(), toldCause{cause: next.cause}
		}
	}
}

// mending reports whether alerts are open, and the last measurement gave none of them a reason to be.
func (in *tracked) mending() bool {
	return slices.ContainsFunc(in.conditions, func(c *condition) bool { return c.open }) &&
		!slices.ContainsFunc(in.conditions, func(c *condition) bool { return c.open && c.heldRounds > 0 })
}

// silenceUnlisted follows the silences of a group that is out of sight, as after a restart in an outage.
func (in *tracked) silenceUnlisted(silences silence.Set, now time.Time, n *update) {
	team := in.team
	if team.Silence = silences.Of(in.ID); team.Silenced() || in.team.Silenced() {
		in.reassign(team, now, n)
	}
}

// withdrawn turns an opening into the closing for a receiver that will not be told of the incident's end.
func (ch change) withdrawn(why string, now time.Time) change {
	ch.state, ch.ongoing, ch.outcome, ch.endedAt = closed, true, why, now
	return ch
}

// superseded closes the alerts that an earlier run left open under other labels than they have now.
func (t *tracker) superseded(found []stored, now time.Time) (ended []alert) {
	for i := range found {
		f := &found[i]
		c, w := t.incidents[f.subject].condition(f.rule), t.clusters[f.Cluster]
		if c != nil && c.open && w != nil && c.replaces(&f.alert) && t.mayAdopt(f, w, true, now) {
			a := f.alert
			a.endedAt = now
			ended = append(ended, a)
		}
	}
	return ended
}
