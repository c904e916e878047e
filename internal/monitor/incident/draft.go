package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

const (
	warning, critical = "warning", "critical"

	// mostSpans bounds the times over the objective. The closest are joined.
	mostSpans = 20
	// provedShare is how much of a time lag must be proved for the figure to count. The rest may be a marker's age.
	provedShare = 0.9
	// unwatchedRounds is the least gap between two looks, in intervals, that the timeline tells of.
	unwatchedRounds = 3
)

// Draft writes up one incident, look by look. It begins with the first sign of trouble, which may come to nothing. It has no clock.
type Draft struct {
	// row has no ID until an alert opens. Its cause and its time over the objective are left to Detail.
	row    Incident
	alerts []string
	causes causes
	events timeline
	over   []Span

	// notBefore is when all was last known to be well, and lastEnded when the incident before this one ended.
	notBefore, lastEnded time.Time
	// dated says that BeganAt is that of a cause.
	dated         bool
	peakBacklogAt time.Time
	// clearAt is since when no alert has had reason to be open, and wellAt the first look since then that found no backlog to speak of.
	clearAt, wellAt time.Time
	// endedUnseen says that the trouble was there before a gap in the looks, and gone after it.
	endedUnseen bool
	// forecast says that the row's Summary is one.
	forecast bool

	last look
	// gap is the last time without looks, until the trouble is seen to have outlived it.
	gap gap
	// restored says that the monitor has been away since the last look.
	restored bool
}

// look is what the next one needs of a look.
type look struct {
	at time.Time
	// proved is the time lag that was proved. objective is what that was held to, and topic whose that was, if any's.
	proved, objective float64
	topic             string
	backlog           int64
	well              bool
	// afterGap says that there was a time without looks before it.
	afterGap bool
}

func (l look) over() bool { return l.proved > l.objective }

// gap is a time without looks. What happened in it may be learned only some looks later. Its JSON is part of a [StoredDraft].
type gap struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// SettledAt is when in it the findings closed, if that is known.
	SettledAt time.Time `json:"settled_at,omitzero"`
	// BacklogLeft says that a look since has found the group not yet well.
	BacklogLeft bool `json:"backlog_left,omitzero"`
}

// NewDraft returns a Draft of trouble that came after two times, which may be zero: when all was well, and when the last incident ended.
func NewDraft(wellAt, lastEnded time.Time) *Draft {
	return &Draft{notBefore: latest(wellAt, lastEnded), lastEnded: lastEnded}
}

// ID is empty until an alert has opened.
func (d *Draft) ID() string { return d.row.ID }

// Ended is zero until the Draft is closed.
func (d *Draft) Ended() time.Time {
	if d.row.EndedAt == nil {
		return time.Time{}
	}
	return *d.row.EndedAt
}

// TimeLag is a group's time lag as far as it can be believed.
func TimeLag(g *report.Group) maybe.Value[float64] {
	judged := g.JudgedTimeLag()
	figure, dated := judged.TimeLagSeconds.Get()
	switch {
	case g.CaughtUp():
		return maybe.Of(0.0)
	case dated && (judged.TimeLagMethod == report.Estimate || g.TimeLagAtLeastSeconds.Or(0) >= provedShare*figure):
		return judged.TimeLagSeconds
	default:
		return g.TimeLagAtLeastSeconds
	}
}

// Look takes a round's group. One that was not measured leaves a gap.
func (d *Draft) Look(g *report.Group, at time.Time, interval time.Duration) {
	d.row.Owner = g.Owner
	if !at.After(d.last.at) || (!g.Backlog.Known() && len(g.Findings) == 0) {
		return
	}
	before, lag := d.last, TimeLag(g)
	d.pass(at, interval, at.Add(-seconds(lag.Or(0))))
	now := &d.last
	now.backlog, now.well = g.Backlog.Or(0), g.CaughtUp() || g.Status == report.OK
	now.objective, now.topic = g.ObjectiveSeconds, g.ObjectiveTopic
	if !g.CaughtUp() {
		now.proved = g.TimeLagAtLeastSeconds.Or(0)
	}
	for _, e := range g.Events {
		inGap := e.At.After(d.gap.From) && e.At.Before(d.gap.To)
		if inGap || !e.At.Before(before.at.Add(-backdated)) {
			d.events.addOfGroup(e, before.at)
		}
		if inGap && e.Kind == report.FindingClosed {
			d.gap.SettledAt = e.At
		}
	}
	if !d.gap.To.IsZero() && !now.well && (g.Status != report.Unknown || now.over()) {
		d.gap.BacklogLeft = true
	}
	d.followPeak(lag)
	if g.Backlog.Or(-1) > d.row.PeakBacklog.Or(-1) {
		d.row.PeakBacklog, d.peakBacklogAt = g.Backlog, at
	}
	d.countOver(before)
	// While the backlog falls, what looks like a cause may be the recovery going by.
	firm := !g.Undecided && !now.well && g.Status != report.CatchingUp && now.backlog >= before.backlog
	d.causes.add(g.Findings, firm, d.atPeak(), at)
	d.date()
}

// followPeak keeps the time lag that has used the most of its objective.
func (d *Draft) followPeak(lag maybe.Value[float64]) {
	now, row := d.last, &d.row
	if now.topic == row.ObjectiveTopic || !row.PeakTimeLagSeconds.Known() {
		row.ObjectiveSeconds, row.ObjectiveTopic = now.objective, now.topic
	}
	higher := lag.Or(-1) > row.PeakTimeLagSeconds.Or(-1)
	if now.topic != row.ObjectiveTopic {
		higher = lag.Or(-1)/now.objective > row.PeakTimeLagSeconds.Or(-1)/row.ObjectiveSeconds
	}
	if higher {
		d.peakAt(now, lag)
	}
}

func (d *Draft) peakAt(l look, lag maybe.Value[float64]) {
	d.row.PeakTimeLagSeconds, d.row.PeakAt, d.row.ObjectiveSeconds, d.row.ObjectiveTopic = lag, &l.at, l.objective, l.topic
}

// LookAtMonitor takes a round in which it is the monitor that is in trouble, or was.
func (d *Draft) LookAtMonitor(at time.Time, interval time.Duration) {
	if at.After(d.last.at) {
		d.pass(at, interval, at)
		d.last.well = true
	}
}

// pass moves on to a look, which would put the onset at a time.
func (d *Draft) pass(at time.Time, interval time.Duration, onset time.Time) {
	if d.row.BeganAt.IsZero() {
		d.row.BeganAt = latest(onset, d.notBefore)
	}
	away := at.Sub(d.last.at)
	afterGap := !d.last.at.IsZero() && (d.restored || away > unwatchedRounds*interval)
	if afterGap {
		message := "Nothing could be measured for " + human.Duration(away)
		if d.restored {
			message = "The monitor was not watching for " + human.Duration(away)
		}
		d.events.add(report.Event{At: d.last.at, Kind: Unwatched, Message: message})
		if d.gap.To.IsZero() || d.gap.BacklogLeft {
			d.gap = gap{From: d.last.at}
		}
		d.gap.To = at
	}
	d.last, d.restored = look{at: at, afterGap: afterGap}, false
}

func (d *Draft) atPeak() bool { return d.row.PeakAt == nil || d.row.PeakAt.Equal(d.last.at) }

// countOver takes the oldest record's word for the time before a look, so that it also covers what nobody watched.
func (d *Draft) countOver(before look) {
	now := d.last
	if before.topic == now.topic {
		before.objective = now.objective
	}
	wasOver := before.over() && !now.afterGap
	switch {
	case now.over() && wasOver:
		d.addOver(before.at, now.at)
	case now.over():
		d.addOver(latest(now.at.Add(-seconds(now.proved-now.objective)), d.notBefore), now.at)
	case wasOver:
		// Of another topic, only the share of its objective says how far this one has come back at least.
		left := now.proved
		if before.topic != now.topic {
			left *= before.objective / now.objective
		}
		share := (before.proved - before.objective) / (before.proved - left)
		d.addOver(before.at, before.at.Add(seconds(share*now.at.Sub(before.at).Seconds())))
	}
}

func (d *Draft) addOver(from, to time.Time) {
	if n := len(d.over); n > 0 && !from.After(d.over[n-1].To) {
		last := &d.over[n-1]
		last.Seconds += to.Sub(last.To).Seconds()
		last.To = to
		return
	}
	d.over = append(d.over, Span{from, to, to.Sub(from).Seconds()})
	if len(d.over) <= mostSpans {
		return
	}
	apart := func(i int) time.Duration { return d.over[i].From.Sub(d.over[i-1].To) }
	closest := 1
	for i := 2; i < len(d.over); i++ {
		if apart(i) < apart(closest) {
			closest = i
		}
	}
	d.over[closest-1].To = d.over[closest].To
	d.over[closest-1].Seconds += d.over[closest].Seconds
	d.over = slices.Delete(d.over, closest, closest+1)
}

// date takes the onset from the cause. One that came after the alert did not begin the incident.
func (d *Draft) date() {
	root := d.causes.root()
	if d.row.ID == "" || root == nil || root.Since == nil || root.Cause.Traits().Consequence || root.Since.After(d.row.DetectedAt) {
		return
	}
	if since := latest(*root.Since, d.lastEnded); !d.dated || since.Before(d.row.BeganAt) {
		d.row.BeganAt, d.dated = since, true
	}
}

// Subject is what an incident is about.
type Subject struct {
	// ID is the same for all of its incidents.
	ID, Cluster, ClusterID, Vhost string
	Group                         *string
}

// Open makes an incident of the Draft. Its first alert's condition has held since a time.
func (d *Draft) Open(s Subject, heldSince, now time.Time) {
	row := &d.row
	row.ID = NewID(s.ID, latest(heldSince, d.lastEnded))
	row.Cluster, row.ClusterID, row.Vhost, row.Group, row.DetectedAt = s.Cluster, s.ClusterID, s.Vhost, s.Group, now
	if row.BeganAt.IsZero() || heldSince.Before(row.BeganAt) {
		row.BeganAt = heldSince
	}
	// A group may have been a little behind for days, for reasons and with peaks that have nothing to do with this.
	d.causes.keepSeenAt(d.last.at)
	d.date()
	d.events.keepSince(row.BeganAt.Add(-leadUp))
	if row.PeakAt != nil && row.PeakAt.Before(row.BeganAt) && !d.atPeak() {
		d.peakAt(d.last, maybe.Of(d.last.proved))
	}
	if row.PeakBacklog.Known() && d.peakBacklogAt.Before(row.BeganAt) {
		row.PeakBacklog, d.peakBacklogAt = maybe.Of(d.last.backlog), d.last.at
	}
}

// Alert is one that is open.
type Alert struct {
	Name     string
	Critical bool
	// Finding has the alert's own words, whose Summary is the symptom.
	report.Finding
	// OwnCause says that no finding of a group's stands for its cause.
	OwnCause bool
	// Forecast says that its Summary tells of what is to come.
	Forecast bool
}

// Opened notes an alert.
func (d *Draft) Opened(a Alert, now time.Time) {
	kind, message := AlertOpened, a.Name+" opened"
	if a.Critical && d.row.Severity == warning {
		kind, message = Escalated, a.Name+" made it critical"
	}
	d.events.add(report.Event{At: now, Kind: kind, Message: message + ": " + a.Summary})
	if !slices.Contains(d.alerts, a.Name) {
		d.alerts = append(d.alerts, a.Name)
	}
	if a.Critical && d.row.Severity != critical {
		d.row.Severity, d.row.Summary, d.forecast = critical, a.Summary, a.Forecast
	} else if d.row.Severity == "" {
		d.row.Severity, d.row.Summary, d.forecast = warning, a.Summary, a.Forecast
	}
	d.Holds(a, true)
}

// Holds says that the trouble is not over, and gives the gravest alert that it keeps open, whose words may be of an earlier look.
func (d *Draft) Holds(a Alert, current bool) {
	d.clearAt, d.wellAt, d.endedUnseen = time.Time{}, time.Time{}, false
	if !current {
		return
	}
	d.gap = gap{}
	if d.atPeak() && a.Critical == (d.row.Severity == critical) {
		d.row.Summary, d.forecast = a.Summary, a.Forecast
	}
	if a.OwnCause {
		d.causes.add([]report.Finding{a.Finding}, d.row.Group == nil, true, d.last.at)
	}
}

// Clear says that the last look gave no alert a reason to be open.
func (d *Draft) Clear() {
	if d.clearAt.IsZero() {
		d.clearAt, d.endedUnseen = d.last.at, !d.gap.To.IsZero()
	}
	if d.last.well {
		d.wellAt = cmp.Or(d.wellAt, d.last.at)
	}
	settled := d.gap.SettledAt
	if settled.IsZero() {
		return
	}
	if d.clearAt.After(settled) {
		d.clearAt = settled
	}
	if d.wellAt.After(settled) && !d.gap.BacklogLeft {
		d.wellAt = settled
	}
}

// Close ends the incident when the trouble ended, which is before its alerts close. It returns the outcome as it is to be told.
func (d *Draft) Close(outcome string, now time.Time) string {
	if d.restored { // Its group has not been seen again.
		proved := d.last.proved
		d.pass(now, 0, now)
		d.last.proved = proved
	}
	end := latest(cmp.Or(d.wellAt, d.clearAt, now), d.row.DetectedAt)
	if d.endedUnseen && d.row.Group != nil {
		outcome += " while the monitor was not watching"
	}
	d.row.EndedAt, d.row.Outcome = &end, outcome
	return outcome
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
