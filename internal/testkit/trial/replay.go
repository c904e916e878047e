package trial

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/session"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/target"
)

// variant is how much of a recording the monitor is shown.
type variant int

const (
	asRecorded variant = iota
	withoutLog
	variants
)

// view leaves out what a hosted service hides, which is all that comes from Kafka's internal topics.
func (v variant) view(snap *snapshot.Snapshot) *snapshot.Snapshot {
	if v == asRecorded {
		return snap
	}
	hosted := *snap
	hosted.Groups = slices.Clone(snap.Groups)
	for i := range hosted.Groups {
		hosted.Groups[i].Log, hosted.Groups[i].ShareLog = nil, nil
	}
	return &hosted
}

// replay is what today's monitor makes of one trial.
type replay struct {
	name  string
	truth *Truth
	// breaches are when each group's records first waited longer than its objective.
	breaches map[string]time.Time
	rounds   [variants][]*report.Report
	joins    [variants]joins
	colds    [][variants]coldLook
	looks    []Look
}

// coldLook is one start of explain.
type coldLook struct {
	name     string
	began    time.Time
	verdicts map[string]coldVerdict
}

// coldVerdict is what explain says of a group, and when. The group is nil if it is not listed.
type coldVerdict struct {
	group *report.Group
	at    time.Time
	final bool
}

func replayTrial(dir string) (*replay, error) {
	truth, err := readTruth(dir)
	if err != nil {
		return nil, err
	}
	files, err := snapshotFiles(dir)
	if err != nil {
		return nil, err
	}
	r := &replay{name: filepath.Base(dir), truth: truth, breaches: map[string]time.Time{}, colds: make([][variants]coldLook, len(files)-1)}
	if r.looks, err = readLooks(dir); err != nil {
		return nil, err
	}
	errs := make([]error, len(files))
	var streams sync.WaitGroup
	streams.Go(func() { errs[0] = r.replayServe(filepath.Join(dir, files[0])) })
	for i, file := range files[1:] {
		streams.Go(func() { r.colds[i], errs[i+1] = truth.replayCold(filepath.Join(dir, file)) })
	}
	streams.Wait()
	return r, errors.Join(errs...)
}

func (t *Truth) group(name string) *Group {
	if i := slices.IndexFunc(t.Groups, func(g Group) bool { return g.Name == name }); i >= 0 {
		return &t.Groups[i]
	}
	return nil
}

// assessor has a command's settings, and each group's objective.
func (t *Truth) assessor(cluster target.Cluster) *assess.Assessor {
	cluster.Settings.ForGroup = func(name string) (own assess.GroupSettings) {
		if g := t.group(name); g != nil {
			own.Objective = g.Objective
		}
		return own
	}
	return assess.New(cluster.Settings)
}

// assessBoth gives use the Report of each variant for each round of a file.
func (t *Truth) assessBoth(path string, cluster target.Cluster, use func(*snapshot.Snapshot, [variants]*report.Report) (more bool)) error {
	assessors := [variants]*assess.Assessor{t.assessor(cluster), t.assessor(cluster)}
	return readSnapshots(path, func(snap *snapshot.Snapshot) bool {
		var reports [variants]*report.Report
		var both sync.WaitGroup
		for v := range variants {
			both.Go(func() { reports[v] = assessors[v].Assess(v.view(snap)) })
		}
		both.Wait()
		return use(snap, reports)
	})
}

func (r *replay) replayServe(path string) error {
	return r.truth.assessBoth(path, serveCluster(""), func(snap *snapshot.Snapshot, reports [variants]*report.Report) bool {
		for v := range variants {
			r.joins[v].add(snap, reports[v])
			r.rounds[v] = append(r.rounds[v], reports[v])
		}
		r.noteBreaches(snap)
		return true
	})
}

func (r *replay) noteBreaches(snap *snapshot.Snapshot) {
	for i := range snap.Groups {
		seen := &snap.Groups[i]
		g := r.truth.group(seen.Name)
		if _, known := r.breaches[seen.Name]; known || g == nil {
			continue
		}
		if oldest := oldestWaiting(snap, seen); !oldest.IsZero() && snap.At.Sub(oldest) > g.objective() {
			r.breaches[g.Name] = oldest.Add(g.objective())
		}
	}
}

// oldestWaiting goes by the records' timestamps alone, so that no rule is scored against itself.
func oldestWaiting(snap *snapshot.Snapshot, g *snapshot.Group) (oldest time.Time) {
	for i := range g.Positions {
		p := &g.Positions[i]
		topic := snap.Topics[p.Topic]
		if p.Oldest.At.IsZero() || p.Unsubscribed || topic == nil || !topic.HasPartition(p.Partition) {
			continue
		}
		if p.Pending.Or(topic.Logs[p.Partition].End-p.Committed.Or(0)) <= p.Aborted {
			continue
		}
		at := p.Oldest.At
		if p.Oldest.MaybeMarker {
			at = at.Add(p.Oldest.Error.Or(0))
		}
		if oldest.IsZero() || at.Before(oldest) {
			oldest = at
		}
	}
	return oldest
}

func announcements(rounds []*report.Report) []alert.Announcement {
	cluster := serveCluster("")
	return alert.Replay(board.Watched{Name: cluster.Name, Interval: cluster.Interval}, rounds)
}

func (t *Truth) replayCold(path string) (looks [variants]coldLook, err error) {
	looks[asRecorded].name, looks[withoutLog].name = filepath.Base(path), filepath.Base(path)
	err = t.assessBoth(path, explainCluster(""), func(_ *snapshot.Snapshot, reports [variants]*report.Report) (more bool) {
		for v := range variants {
			more = looks[v].watch(t.Groups, reports[v]) || more
		}
		return more
	})
	return looks, err
}

// watch takes a round, and reports whether explain would go on for any group.
func (l *coldLook) watch(groups []Group, r *report.Report) (more bool) {
	if l.began.IsZero() {
		l.began, l.verdicts = r.ObservedAt, map[string]coldVerdict{}
	}
	watched := r.ObservedAt.Sub(l.began)
	for i := range groups {
		name := groups[i].Name
		if l.verdicts[name].final {
			continue
		}
		g := find(r, name)
		atOnce := watched == 0 && g != nil && session.PastSuffices(g, session.FirstWindow, session.LongestWatch)
		if !atOnce && watched < session.FirstWindow {
			more = true
			continue
		}
		final := atOnce || g == nil || !g.Undecided || watched >= session.LongestWatch
		l.verdicts[name] = coldVerdict{group: g, at: r.ObservedAt, final: final}
		more = more || !final
	}
	return more
}

func find(r *report.Report, raw string) *report.Group {
	name := names.Escape(raw)
	for i := range r.Groups {
		if r.Groups[i].Name == name {
			return &r.Groups[i]
		}
	}
	return nil
}
