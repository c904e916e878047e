package alert

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/saved"
)

const (
	// confirmRounds is for how many rounds a condition must hold to open an alert, and the fewest for which it must be over to close it.
	confirmRounds = 3
	// recoveryRounds is for how many intervals the monitor must measure again before an alert on its own coverage closes.
	recoveryRounds = 6
)

// tracker decides when alerts and incidents open and close. It has no clock, and
// reads nothing but its memory. Its size follows the number of groups.
type tracker struct {
	startedAt time.Time
	clusters  map[string]*clusterState
	incidents map[subject]*tracked
	memory    *memory
}

// clusterState is what is remembered of a cluster's rounds.
type clusterState struct {
	// id is the cluster's own. Once the cluster is identified, an empty one means that it has none.
	id           string
	identified   bool
	restrictions restrictions
	// home is where its state is saved once it is identified, and unreached where until then.
	home, unreached saved.Cluster

	rounds uint64
	// readAt is when a round, or the lack of one, was last counted.
	readAt time.Time
	// observedAt is when that round looked.
	observedAt time.Time
	coverage   coverage
	overdue    bool
	interval   time.Duration
	// lags are the time lags above 0 that the last round proved.
	lags     map[report.ID]float64
	buildUps map[report.ID]buildUp
	// stragglers are as the last round left them.
	stragglers []straggler
}

// condition is one rule's progress for one subject.
type condition struct {
	alert
	open bool
	// heldRounds and unknownRounds decide whether it opens; clearRounds and clearFor, whether it closes.
	heldRounds, unknownRounds, clearRounds int
	clearFor                               time.Duration
}

// round is one cluster's turn.
type round struct {
	now, observedAt   time.Time
	elapsed, interval time.Duration
	// newSince is when a group that the last round did not list cannot have been there, or zero.
	newSince time.Time
	// timing and team are those of the group in hand.
	timing timing
	team   report.Team
}

// update is what one step gives the receivers.
type update struct {
	// open are all that are open; closed are those that this step closed.
	open, closed []alert
	changes      []change
	// ended are the incidents that this step closed, and recalled what it restored.
	ended    []record
	recalled []*recalled
	// stragglers are counted for each receiver.
	stragglers map[thread]int
}

func newTracker(now time.Time) *tracker {
	return &tracker{startedAt: now, clusters: map[string]*clusterState{}, incidents: map[subject]*tracked{}}
}

// step counts each cluster's round once, however often it is shown the same view.
func (t *tracker) step(v *board.View, now time.Time) (n update, counted bool) {
	for i := range v.Clusters {
		c := &v.Clusters[i]
		w := t.clusters[c.Name]
		if w == nil {
			w = &clusterState{readAt: now, restrictions: restrictions{}}
			t.clusters[c.Name] = w
		}
		if r, due := w.next(c, now); due {
			t.count(c, w, r, &n)
			w.stragglers = t.stragglersOf(c.Report, c.Name, w.id)
			counted = true
		}
	}
	for name := range t.clusters {
		if v.Cluster(name) == nil {
			delete(t.clusters, name)
			t.forget(func(s subject) bool { return s.Cluster == name }, now, &n)
			counted = true
		}
	}
	if counted {
		n.open = t.open()
	}
	return n, counted
}

// next returns the round that has yet to be counted, if any. Once rounds have stopped coming, each interval counts as one.
func (w *clusterState) next(c *board.Cluster, now time.Time) (r round, due bool) {
	elapsed := now.Sub(w.readAt)
	switch {
	case c.Rounds != w.rounds:
		w.overdue = false
	case c.Stale || w.overdue:
		if elapsed < c.Interval {
			return r, false
		}
	case c.Rounds == 0 && elapsed > board.StaleAfter(c.Interval):
		w.overdue = true
	default:
		return r, false
	}
	w.rounds = c.Rounds
	w.readAt = now
	w.interval = c.Interval
	// A group's window is measured between observations, so the time for which a condition is over must be too.
	r = round{now: now, observedAt: cmp.Or(c.Report.ObservedAt, now), interval: c.Interval}
	r.elapsed = max(0, r.observedAt.Sub(w.observedAt))
	w.observedAt = r.observedAt
	return r, true
}

func (t *tracker) count(c *board.Cluster, w *clusterState, r round, n *update) {
	t.identify(c, w, &r, n)
	lastWasWhole := w.identified && !w.coverage.listFailed && !w.coverage.listInPart
	w.coverage = coverageOf(c.Report)
	w.identified = w.identified || w.id != "" || w.coverage.measured > 0
	t.readCoverage(c, w, r)
	if lastWasWhole {
		r.newSince = r.observedAt.Add(-r.elapsed)
	}
	listed := t.readGroups(c, w, r, n)
	t.share(c.Report, c.Name)
	for s, in := range t.incidents {
		if s.Cluster != c.Name {
			continue
		}
		if s.clusterID != "" && s.clusterID != w.id {
			if w.identified { // It was adopted before the cluster's ID was known, and is another cluster's.
				delete(t.incidents, s)
			}
			continue
		}
		in.home = cmp.Or(in.home, w.home, w.unreached)
		if s.wholeCluster && !in.inherited {
			in.lookAtMonitor(r)
		}
		switch {
		case s.problem != "" && len(w.coverage.restrictions) > 0:
			t.settle(in, "One of the monitor's problems is over, and others remain", r.now, n)
		case s.wholeCluster:
			t.settle(in, "The monitor can measure again", r.now, n)
		case listed[s.ID]:
			in.listed, in.restored = true, false
			in.listedInPart = w.coverage.listInPart
			in.hiddenAt = time.Time{}
			t.settle(in, "Recovered", r.now, n)
		default:
			if outcome := t.whyGone(in, &w.coverage, r.now); outcome != "" {
				in.endAll(r.now)
				t.settle(in, outcome, r.now, n)
			} else {
				in.silenceUnlisted(c.Silences, r.now, n)
			}
		}
	}
}

// whyGone is empty unless a group's absence from the list ends its incident. The observer asks
// by name for what it has seen, so that even a partial list shows when such a group is deleted.
// That does not go for one that we never saw, or that left as the restriction came, as with a new principal.
func (t *tracker) whyGone(in *tracked, s *coverage, now time.Time) string {
	switch {
	case s.listFailed, !in.listed && len(s.outages) > 0:
		return ""
	case in.restored && in.absentRounds < confirmRounds-1: // A new observer has no proof of a deletion, but only its lists.
		in.absentRounds++
		return ""
	case !s.listInPart || in.listedInPart:
		return "The " + in.noun() + " was deleted, or is no longer watched"
	}
	in.hiddenAt = cmp.Or(in.hiddenAt, now)
	if now.Sub(in.hiddenAt) < alertTTL {
		return ""
	}
	return "The " + in.noun() + " has not been listed for a day: it was deleted, or the monitor may not see it"
}

func (t *tracker) readGroups(c *board.Cluster, w *clusterState, r round, n *update) (listed map[report.ID]bool) {
	listed = make(map[report.ID]bool, len(c.Report.Groups))
	previous := w.lags
	w.lags = make(map[report.ID]float64, len(previous))
	if w.buildUps == nil {
		w.buildUps = map[report.ID]buildUp{}
	}
	for i := range c.Report.Groups {
		g := &c.Report.Groups[i]
		if !g.Measurable() {
			continue // The alerts of a queue that it replaced close as for a deleted one.
		}
		listed[g.ID()] = true
		if least := g.TimeLagAtLeastSeconds.Or(0); least > 0 {
			w.lags[g.ID()] = least
		}
		if in := t.incidents[subject{ID: g.ID(), clusterID: w.id}]; in != nil && in.restored && g.WarmingUp {
			in.doubtRecovery()
		}
		r.timing, r.team = timingOf(g, previous[g.ID()], r), g.Team
		for _, id := range slices.Compact([]string{w.id, ""}) {
			if in := t.incidents[subject{ID: g.ID(), clusterID: id}]; in != nil {
				in.reassign(g.Team, r.now, n)
			}
		}
		stall := t.incidents[subject{ID: g.ID(), clusterID: w.id}].condition(stalledRule)
		r.timing = r.timing.withLeaders(stall, g, r)
		t.readRules(g, stall, c, w, r)
		w.buildUps[g.ID()] = t.follow(g, w, r)
	}
	if !w.coverage.listFailed {
		maps.DeleteFunc(w.buildUps, func(id report.ID, _ buildUp) bool { return !listed[id] })
	}
	return listed
}

func (t *tracker) readRules(g *report.Group, stall *condition, c *board.Cluster, w *clusterState, r round) {
	// A window that is still filling is as long as the whole watch, so a monitor
	// that has just started closes nothing before it could have seen a trend.
	window := time.Duration(g.WindowSeconds * float64(time.Second))
	for _, rule := range groupRules {
		read := rule.read(g)
		if rule == overRule && r.timing.aboutToPass(g) {
			read = holds
		}
		if rule == stalledRule && read == over && stillSetBack(stall, g) {
			read = borderline
		}
		// Disks and alarms are the brokers', so a group can be measured in full without them.
		ofBrokers := rule == diskRule || rule == blockedRule
		if read == over && ((ofBrokers && w.coverage.listFailed) || (rule == diskRule && len(c.Report.Disks) == 0)) {
			read = unknown
		}
		t.apply(subject{ID: g.ID(), clusterID: w.id}, rule, read, r, window, func() details {
			d := rule.describe(g)
			d.recovering = g.Status == report.CatchingUp
			return d
		})
	}
}

// apply gives a reading to a subject's alert, and to any that opened without the cluster's ID.
// If this run opened the latter, it stands in for the former, and nothing is told twice.
func (t *tracker) apply(s subject, rule *rule, read reading, r round, closeAfter time.Duration, describe func() details) {
	if in := t.incidents[s.withoutClusterID()]; s.clusterID != "" && in.condition(rule) != nil {
		t.advance(in.subject, rule, read, r, closeAfter, describe)
		if !in.inherited && t.incidents[s].condition(rule) == nil {
			return
		}
	}
	t.advance(s, rule, read, r, closeAfter, describe)
}

// advance counts one reading. An open alert closes once it has been over for longer than closeAfter.
func (t *tracker) advance(s subject, rule *rule, read reading, r round, closeAfter time.Duration, describe func() details) {
	c := t.incidents[s].condition(rule)
	if c == nil {
		if read != holds {
			return
		}
		c = t.add(alert{subject: s, rule: rule, team: r.team, startedAt: r.now})
	}
	switch {
	case read == holds:
		c.heldRounds++
		c.unknownRounds = 0
		c.clearRounds, c.clearFor = 0, 0
		if c.heldRounds >= r.timing.roundsToOpen(rule) {
			c.open, c.heldRounds = true, max(c.heldRounds, confirmRounds)
		}
		if c.open {
			c.details = describe()
			c.observedAt, c.breachAt = r.observedAt, r.timing.breachAt
			c.premature = c.premature && !r.timing.imminent
		}
	case read == unknown:
		// A lost round must not keep an alert from ever opening, but blips far apart must not add up.
		c.unknownRounds++
		if !c.open && c.unknownRounds >= confirmRounds {
			c.endedAt = r.now
		}
		c.premature = c.premature && c.unknownRounds < confirmRounds // Without measurements, no cause will be found.
	case !c.open:
		c.endedAt = r.now
	case read == borderline:
		c.heldRounds = 0
		c.clearRounds, c.clearFor = 0, 0
	default:
		if c.clearRounds > 0 {
			c.clearFor += min(r.elapsed, 2*r.interval) // A gap in the rounds shows nothing.
		}
		c.heldRounds = 0
		c.clearRounds++
		if c.clearRounds >= confirmRounds && c.clearFor > closeAfter+r.interval/2 {
			c.endedAt = r.now
		}
	}
}

func (t *tracker) add(a alert) *condition {
	in := t.incidents[a.subject]
	if in == nil {
		in = &tracked{subject: a.subject, team: a.team}
		t.incidents[a.subject] = in
	}
	c := &condition{alert: a}
	in.conditions = append(in.conditions, c)
	slices.SortFunc(in.conditions, func(a, b *condition) int {
		return cmp.Compare(slices.Index(allRules, a.rule), slices.Index(allRules, b.rule))
	})
	return c
}

func (t *tracker) settle(in *tracked, outcome string, now time.Time, n *update) {
	in.settle(outcome, now, n)
	if len(in.conditions) == 0 {
		delete(t.incidents, in.subject)
	}
}

func (t *tracker) forget(unwatched func(subject) bool, now time.Time, n *update) {
	for s, in := range t.incidents {
		if unwatched(s) {
			in.endAll(now)
			t.settle(in, "The cluster is no longer watched", now, n)
		}
	}
}

// open returns the alerts that are to be sent.
func (t *tracker) open() []alert {
	var open []alert
	for _, in := range t.incidents {
		for _, c := range in.conditions {
			if c.open && !c.quiet() {
				open = append(open, c.alert)
			}
		}
	}
	return open
}

// announced returns the openings that a new receiver has missed.
func (t *tracker) announced() []change {
	var changes []change
	for _, in := range t.incidents {
		if in.announced != "" {
			changes = append(changes, in.change(opened))
		}
	}
	return changes
}

// longestInterval is the pace at which updates can come.
func (t *tracker) longestInterval() (longest time.Duration) {
	for _, w := range t.clusters {
		longest = max(longest, w.interval)
	}
	return longest
}
