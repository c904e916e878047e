package alert

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/incident"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

// tracked is an incident, which is the time during which a subject has any alert open, and the
// conditions that may start one.
type tracked struct {
	subject
	// home is where it is saved, if anywhere.
	home saved.Cluster
	team report.Team
	// draft is nil for one that is inherited.
	draft *incident.Draft
	// conditions are in the order of the rules, so the gravest come first.
	conditions []*condition
	// startedAt is zero until an alert opens.
	startedAt time.Time
	// announced is the gravest severity that has been told of, if any.
	announced severity
	told      toldCause
	sharing   sharing
	// listed says that this run has seen the group, and listedInPart that the list was partial when it last did.
	listed, listedInPart bool
	// hiddenAt is since when a partial list has left the group out, with no proof of its deletion.
	hiddenAt time.Time
	// inherited is for one that was adopted without the cluster's ID. It is closed but never
	// announced, because trouble that goes on has an incident with the ID.
	inherited bool
	// restored is for one that an earlier run saved, until its group is listed. absentRounds counts the lists without it meanwhile.
	restored     bool
	absentRounds int
	// shownAt is the round as of which the log has it.
	shownAt time.Time
}

// state is what a message says of its incidents.
type state string

const (
	opened       state = "opened"
	escalated    state = "escalated"
	causeChanged state = "cause_changed"
	closed       state = "closed"
)

// change is one thing to tell of an incident.
type change struct {
	state state
	// alert is the gravest of the incident's, with the incident's own times.
	alert
	// alertNames are those open, or the last to close.
	alertNames []string
	// previousCause is set when the cause has changed.
	previousCause string
	// outcome says why the incident closed, and lasted is from the trouble's onset to its end.
	outcome string
	lasted  time.Duration
	// ongoing is for a closing of an incident that is not over. ownerOnly is for a hand-over, which general receivers are not told of.
	ongoing, ownerOnly bool
	// keys are those under which it is saved as owed to a receiver, with the changes that were folded into it.
	keys []string
	// sendBy ends a webhook's wait for others of its shared cause, and stillOpen counts those that a closing goes without.
	sendBy    time.Time
	stillOpen int
	// further says that the webhook has been told of its shared cause before.
	further bool
}

func (in *tracked) condition(r *rule) *condition {
	if in == nil {
		return nil
	}
	if i := slices.IndexFunc(in.conditions, func(c *condition) bool { return c.rule == r }); i >= 0 {
		return in.conditions[i]
	}
	return nil
}

func (in *tracked) endAll(now time.Time) {
	for _, c := range in.conditions {
		c.endedAt = now
	}
}

// settle drops the conditions that have ended, and adds what has changed to the update.
func (in *tracked) settle(outcome string, now time.Time, n *update) {
	var anyOpen, stillOpen bool
	// confirmed is the gravest that this run has seen hold, and not just adopted.
	var confirmed *condition
	for _, c := range in.conditions {
		c.home = in.home
		if c.open && (in.startedAt.IsZero() || c.startedAt.Before(in.startedAt)) {
			in.startedAt = c.startedAt
		}
	}
	if !in.startedAt.IsZero() {
		in.note(now)
	}
	for _, c := range in.conditions {
		if !c.open {
			continue
		}
		anyOpen = true
		if !c.endedAt.IsZero() {
			if !c.quiet() {
				n.closed = append(n.closed, c.alert)
			}
			continue
		}
		stillOpen = true
		if confirmed == nil && c.heldRounds >= confirmRounds {
			confirmed = c
		}
	}
	if anyOpen && !stillOpen {
		end := in.change(closed)
		end.endedAt, end.outcome, end.shared = now, outcome, in.sharing.last
		if in.announced == critical && in.told.cause != unknownCause { // The last rounds show the recovery, and not what was wrong.
			end.cause = in.told.cause
		}
		in.conclude(&end, now, n)
		if !end.quiet() {
			n.changes = append(n.changes, end)
		}
		in.startedAt, in.announced, in.sharing = time.Time{}, "", sharing{}
	}
	in.conditions = slices.DeleteFunc(in.conditions, func(c *condition) bool { return !c.endedAt.IsZero() })
	if in.announced != "" && in.outlasts(n) {
		return
	}
	if in.announced == critical {
		in.followCause(now, n)
		return
	}
	// A message cannot be amended, so it waits for its cause.
	if confirmed == nil || confirmed.premature || confirmed.quiet() || in.inherited || in.announced == confirmed.severity() {
		return
	}
	next := in.change(opened)
	if in.announced != "" {
		next.state = escalated
	}
	n.changes = append(n.changes, next)
	in.announced, in.told = next.severity(), toldCause{cause: next.cause}
	in.sharing.noteTold()
}

// followCause tells those who were paged of a new cause, in the words of the gravest alert that held in this round.
func (in *tracked) followCause(now time.Time, n *update) {
	i := slices.IndexFunc(in.conditions, func(c *condition) bool {
		return c.open && c.rule.severity == critical && c.heldRounds > 0 && c.unknownRounds == 0
	})
	var current *details
	if i >= 0 && (!in.sharing.current || !in.sharing.told) { // How a cause that was told shows in one group is no news.
		current = &in.conditions[i].details
	}
	if former, changed := in.told.follow(current, now); changed {
		next := in.change(causeChanged)
		next.details, next.previousCause = *current, former
		n.changes = append(n.changes, next)
		in.sharing.noteTold()
	}
}

func (in *tracked) change(s state) change {
	ch := change{state: s}
	for _, c := range in.conditions {
		if !c.open {
			continue
		}
		if ch.rule == nil {
			ch.alert = c.alert
		}
		ch.alertNames = append(ch.alertNames, c.rule.name)
	}
	ch.startedAt = in.startedAt
	return ch
}
