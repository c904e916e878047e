package assess

import (
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

const notYetDated = "not dated yet"

// Early reports the offsets and lags of a look that has not ended. It learns nothing and judges nothing: every group is unknown.
// So is its backlog, from which markers and finished records have yet to be taken.
func Early(snap *snapshot.Snapshot, settings Settings) *report.Report {
	a := New(settings)
	r := &round{Assessor: a, snapshot: snap, objective: a.settings.Objective.Seconds(), reactionTime: a.settings.ReactionTime.Seconds()}
	out := &report.Report{
		ObservedAt: snap.At.UTC(), Groups: make([]report.Group, len(snap.Groups)), Partial: true, ClusterID: names.Escape(snap.ClusterID),
		Problems: append(slices.Clone(snap.Problems), report.Problem{
			Kind: report.WarmingUp, Message: "the first round has read the offsets, and is still dating them",
			Fix: "Try again in a few seconds.",
		}),
	}
	for i := range snap.Groups {
		out.Groups[i] = r.forGroup(snap.Groups[i].Name).earlyGroup(&snap.Groups[i])
	}
	slices.SortFunc(out.Groups, report.WorstFirst)
	return out
}

func (r *round) earlyGroup(seen *snapshot.Group) report.Group {
	out := r.unjudged(seen)
	if seen.Problem != nil {
		return out
	}
	out.Status, out.Reason, out.Scale.Reason, out.WarmingUp = report.Unknown, notYetDated, notYetDated, true
	out.Members, out.Problems = maybe.Of(len(seen.Members)), slices.Clone(seen.Gaps)
	out.Partitions = make([]report.Partition, 0, len(seen.Positions))
	members := new(shownMembers).byID(seen.Members)
	for name, positions := range snapshot.ByTopic(seen.Positions) {
		topic, escaped := r.snapshot.Topics[name], names.Escape(name)
		for i := range positions {
			position := &positions[i]
			out.Partitions = append(out.Partitions, report.Partition{
				Topic: escaped, Partition: position.Partition, Committed: position.Committed, Owner: members[position.Owner],
				TimeLag: report.TimeLag{TimeLagMethod: report.NoMethod},
			})
			countEarly(&out, &out.Partitions[len(out.Partitions)-1], position, topic)
		}
	}
	return out
}

// countEarly gives a partition its lag, and adds that to its group's.
func countEarly(g *report.Group, p *report.Partition, position *snapshot.Position, topic *snapshot.Topic) {
	var log *snapshot.Log
	if topic != nil && topic.HasPartition(position.Partition) {
		log = &topic.Logs[position.Partition]
	}
	if log != nil && log.Problem == nil {
		p.Start, p.End = maybe.Of(log.Start), maybe.Of(log.End)
	}
	if position.Unsubscribed {
		p.Notes = append(p.Notes, report.Unsubscribed)
	}
	switch {
	case !p.End.Known() || position.Unread:
		p.Notes = append(p.Notes, report.Unmeasured)
		if position.Unsubscribed {
			return
		}
		g.UnmeasuredPartitions++
		if log != nil && log.Problem != nil && !slices.Contains(g.Problems, *log.Problem) {
			g.Problems = append(g.Problems, *log.Problem)
		}
	case !position.Committed.Known():
		p.Notes = append(p.Notes, report.NeverCommitted)
	default:
		if p.Lag = maybe.Of(lagOf(position, log)); !position.Unsubscribed {
			g.Lag = maybe.Of(g.Lag.Or(0) + p.Lag.Or(0))
		}
	}
}
