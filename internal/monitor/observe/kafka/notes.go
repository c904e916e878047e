package kafka

import (
	"context"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/offsets"
)

// A notedCommit is a commit whose note calls offsets finished.
type notedCommit struct {
	position *snapshot.Position
	logEnd   int64
	claim    commitnote.Claim
	check    *leaderepoch.Check
}

// verifyNotes finds how far the log is still the one that each note was written for.
// That costs a request only where the leader has changed since. What is not proved
// counts as backlog.
func (o *Observer) verifyNotes(ctx context.Context, snap *snapshot.Snapshot) {
	var commits []notedCommit
	checks := map[*cluster.Broker][]*leaderepoch.Check{}
	for i := range snap.Groups {
		for j := range snap.Groups[i].Positions {
			p := &snap.Groups[i].Positions[j]
			if p.Metadata == "" {
				continue
			}
			commit := commitnote.Commit{Offset: p.Committed.Or(-1), Epoch: p.Epoch}
			note, _ := commitnote.Decode(commitnote.Place{Topic: p.Topic, Partition: p.Partition, Commit: commit.Offset}, p.Metadata)
			topic := snap.Topics[p.Topic]
			if note.End() == 0 || topic == nil || int(p.Partition) >= len(topic.Logs) {
				continue
			}
			log := &topic.Logs[p.Partition]
			leader := o.cluster.Broker(log.Leader)
			if log.Problem != nil || leader == nil {
				continue
			}
			claim := note.Claim(commit, commitnote.NewLogID("", topic.ID), log.LeaderEpoch)
			check := &leaderepoch.Check{Topic: p.Topic, Partition: p.Partition, LeaderEpoch: log.LeaderEpoch, History: claim.History}
			commits = append(commits, notedCommit{p, log.End, claim, check})
			checks[leader] = append(checks[leader], check)
		}
	}
	inParallel(checks, func(leader *cluster.Broker, checks []*leaderepoch.Check) {
		leaderepoch.Verify(ctx, leader.Core(), checks)
	})
	for _, l := range commits {
		if l.check.Err == nil {
			l.position.SameLogTo = offsets.End(l.claim.Finished(l.check.History, l.logEnd), 0)
			if behind := l.claim.Behind(l.check.History, l.logEnd); behind != nil {
				l.position.SameLogTo = offsets.End(behind.Finished, behind.From)
			}
		}
	}
}
