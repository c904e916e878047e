// Package assess turns snapshots into verdicts. It has no clock and does no
// I/O, so the same code judges a live cluster and a simulated one.
//
// A round has three steps for each group. Measuring derives the figures of this
// look and updates what is remembered of each partition (measure.go, track.go).
// Judging decides which backlogs are frozen or growing (group.go, states.go,
// trend.go, status.go). Explaining tries the rules (rules.go, cause_*.go), some of
// which read what a consumer reports of itself (vitals.go).
// The scaling advice (advice.go) comes last, and rests on all three.
// A queue takes the same steps (queue.go). The numbers are in thresholds.go.
//
// Times are float64 seconds since the first snapshot, which may be a rebuilt one.
package assess

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/headway/headway/internal/monitor/assess/series"
	"github.com/headway/headway/internal/monitor/past"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// Assessor holds what has been learned about one cluster. It is not safe for
// concurrent use.
type Assessor struct {
	settings Settings
	epoch    time.Time
	opening  past.Opening
	// liveSince is the first look that was not rebuilt.
	liveSince float64
	topics    map[string]*topicHistory
	groups    map[string]*groupHistory
	queues    map[queueID]*queueHistory
	disks     map[diskID]series.Series[diskUse]
	filling   []fillingDisk
	// roundGaps are the times between the last snapshots.
	roundGaps series.Durations
	lastRound time.Time
	// The buffers are reused by each group in turn, to spare allocations.
	partitionBuffer            []partition
	measuredBuffer, waitBuffer []*partition
	holdBuffer                 []float64
	ownerBuffer                []*owner
	packer                     trackPacker
	// memory is nil unless what is learned is saved. hasRecalled says that some round has taken it up.
	memory      *memory
	hasRecalled bool
}

// New returns an Assessor that has learned nothing yet.
func New(settings Settings) *Assessor {
	return &Assessor{
		settings: settings.withDefaults(),
		topics:   map[string]*topicHistory{},
		disks:    map[diskID]series.Series[diskUse]{},
	}
}

// SetSettings changes the yardsticks, and keeps what has been learned.
func (a *Assessor) SetSettings(settings Settings) { a.settings = settings.withDefaults() }

// round is what all groups share while one snapshot is assessed.
type round struct {
	*Assessor
	snapshot *snapshot.Snapshot
	now      float64
	// The settings, in seconds.
	baseWindow, objective, reactionTime float64
	// ownScaling, team and topicObjectives are those of the group in hand.
	topicObjectives []TopicObjective
	ownScaling      Scaling
	team            report.Team
	// hasOwnObjective says that someone has set one for that group.
	hasOwnObjective bool
}

// Assess learns from a snapshot and returns the verdict. Snapshots must come in
// the order in which they were taken.
func (a *Assessor) Assess(snap *snapshot.Snapshot) *report.Report {
	if seen := a.opening.Add(snap); len(seen) > 0 {
		a.beginWithPast(seen[0])
		for _, earlier := range seen[:len(seen)-1] {
			a.assess(earlier)
		}
		snap = seen[len(seen)-1]
	}
	return a.assess(snap)
}

// beginWithPast starts again, from what the first snapshot shows of the time before it.
func (a *Assessor) beginWithPast(first *snapshot.Snapshot) {
	fresh := New(a.settings)
	fresh.opening, fresh.memory = a.opening, a.memory
	*a = *fresh
	for earlier := range past.Before(first) {
		if a.epoch.IsZero() {
			a.epoch = earlier.At
			a.liveSince = a.seconds(first.At)
		}
		a.assess(earlier)
	}
	// Those ends came from timestamps, so they cannot show timestamps to be wrong.
	for _, topic := range a.topics {
		topic.since = a.liveSince
	}
	for _, history := range a.groups {
		history.forgetArrivals(&a.packer)
	}
}

func (a *Assessor) assess(snap *snapshot.Snapshot) *report.Report {
	if a.epoch.IsZero() {
		a.epoch = snap.At
	}
	r := &round{
		Assessor: a, snapshot: snap, now: a.seconds(snap.At),
		baseWindow:   a.settings.Window.Seconds(),
		objective:    a.settings.Objective.Seconds(),
		reactionTime: a.settings.ReactionTime.Seconds(),
	}
	r.recall()
	if !a.lastRound.IsZero() {
		a.roundGaps.Add(snap.At.Sub(a.lastRound).Seconds())
	}
	a.lastRound = snap.At
	r.learnTopics()
	out := &report.Report{
		ObservedAt:  snap.At.UTC(),
		Groups:      make([]report.Group, len(snap.Groups)),
		Disks:       r.assessDisks(),
		Problems:    snap.Problems,
		Inventory:   snap.Inventory,
		NoCommitLog: snap.NoCommitLog,
		ClusterID:   names.Escape(snap.ClusterID),
	}
	known := make(map[string]*groupHistory, len(snap.Groups))
	for i := range snap.Groups {
		seen := &snap.Groups[i]
		history := a.groups[seen.Name]
		if history == nil {
			history = newGroupHistory()
		}
		known[seen.Name] = history
		out.Groups[i] = r.forGroup(seen.Name).watchedSince(history.since).assessGroup(seen, history)
	}
	a.groups = known
	out.Groups = append(out.Groups, r.assessQueues()...)
	slices.SortFunc(out.Groups, report.WorstFirst)
	out.Partial = out.MayHideGroups()
	return out
}

// forGroup returns the round with a group's own yardsticks.
func (r *round) forGroup(raw string) *round {
	if r.settings.ForGroup == nil {
		return r
	}
	own, settings := *r, r.settings.ForGroup(raw)
	own.objective = cmp.Or(settings.Objective.Seconds(), r.objective)
	own.reactionTime = cmp.Or(settings.ReactionTime.Seconds(), r.reactionTime)
	own.ownScaling, own.hasOwnObjective = settings.Scaling, settings.Objective > 0
	own.team, own.topicObjectives = settings.Team, settings.Topics
	return &own
}

// watchedSince returns the round with the window that a watch has grown to.
func (r *round) watchedSince(since float64) *round {
	grown := min(r.now-since, r.settings.LongestWindow.Seconds())
	if since == never || grown <= r.baseWindow {
		return r
	}
	own := *r
	own.baseWindow = grown
	return &own
}

// ticksPerSecond is the precision of every time.
const ticksPerSecond = float64(time.Second / time.Microsecond)

func (a *Assessor) seconds(t time.Time) float64 {
	return float64(t.Sub(a.epoch).Microseconds()) / ticksPerSecond
}

func (a *Assessor) timeOf(seconds float64) time.Time {
	return a.epoch.Add(time.Duration(seconds * float64(time.Second))).UTC().Round(time.Second)
}

func (r *round) learnTopics() {
	for name, topic := range r.snapshot.Topics {
		history := r.topics[name]
		if history == nil || !history.continues(topic) {
			history = &topicHistory{id: topic.ID, recreated: history != nil && history.replacedBy(topic), since: r.now}
			history.flow.changedAt = never
			history.firstPartitions = len(topic.Logs)
			r.topics[name] = history
		}
		history.learn(topic, r.now, r.seconds)
		history.learnFlow(r.baseWindow)
	}
	// A topic may be missing only because it could not be read, or the group that reads it.
	unread := map[string]bool{}
	for i := range r.snapshot.Groups {
		g := &r.snapshot.Groups[i]
		if r.groups[g.Name] == nil {
			continue
		}
		for name := range r.groups[g.Name].tracks {
			if r.snapshot.Topics[name] == nil && (g.Problem != nil || len(g.Gaps) > 0 ||
				slices.ContainsFunc(g.Positions, func(p snapshot.Position) bool { return p.Topic == name })) {
				unread[name] = true
			}
		}
	}
	maps.DeleteFunc(r.topics, func(name string, _ *topicHistory) bool { return r.snapshot.Topics[name] == nil && !unread[name] })
}

// unjudged is a group before it has been measured, and all there is to say of one that could not be read.
func (r *round) unjudged(seen *snapshot.Group) report.Group {
	out := report.Group{
		Cluster: r.snapshot.Cluster, Name: names.Escape(seen.Name), Kind: seen.Kind, State: names.Escape(seen.State),
		ObjectiveSeconds: r.objective, ReactionTimeSeconds: r.reactionTime, Team: r.team,
		TimeLag:    report.TimeLag{TimeLagMethod: report.NoMethod},
		Findings:   []report.Finding{},
		Partitions: []report.Partition{},
	}
	if seen.Problem != nil {
		out.Status, out.Reason = report.Unknown, problemReason(seen.Problem.Kind)
		out.Problems, out.Scale.Reason = []report.Problem{*seen.Problem}, out.Reason
	}
	return out
}

func (r *round) assessGroup(seen *snapshot.Group, history *groupHistory) report.Group {
	out, tracks := r.unjudged(seen), r.packer.unpack(history.tracks)
	if seen.Problem != nil {
		history.disturbedAt, out.Hidden = r.now, tracks.hiddenBacklogs(r.now)
		for _, onTopic := range tracks {
			out.UnmeasuredPartitions += len(onTopic)
		}
		return out
	}
	g := &group{round: r, seen: seen, history: history, tracks: tracks, out: &out}
	g.positions = g.choosePositions()
	r.partitionBuffer = slices.Grow(r.partitionBuffer[:0], len(g.positions))[:len(g.positions)]
	g.all = r.partitionBuffer
	g.measure()
	g.judge()
	g.learnScaling()
	g.explain()
	g.advise()
	if !r.snapshot.Hindsight {
		g.adviseQuota()
	}
	if r.settings.Workload {
		g.describeWorkload()
	}
	g.annotate()
	out.PastSeconds = g.believablePast()
	g.setAsideIfAbandoned()
	out.Urgent, out.Undecided = g.urgent(), g.tooSoonToTell()
	if out.Undecided && out.Status == report.Behind && len(out.Findings) == 0 {
		out.Reason = tooFewCommits
	}
	g.rememberBacklogs()
	if out.UnmeasuredPartitions > 0 {
		out.Hidden = tracks.hiddenBacklogs(r.now)
	}
	for i := range g.all {
		p := &g.all[i]
		if len(p.troughs) > 0 && p.troughs.Last().At == r.now {
			p.packed.repack(p.troughs, p.unchanged)
		}
		*p = partition{troughs: p.troughs} // Lets go of the snapshot.
	}
	r.packer.pack(tracks, history.tracks)
	return out
}

// never is the time of something that has not happened. It is before every other time.
var never = math.Inf(-1)
