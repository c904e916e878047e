package skip

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

const (
	// mostListed is the most members or partitions that a message names.
	mostListed = 5

	stopConsumers = "Stop every consumer of the group, and run this again. One that was killed, or is a static member, " +
		"counts until its session times out (45s by default)."
)

// look reads the group and its topics.
func (s *Skipper) look(ctx context.Context) (*snapshot.Group, map[string]*snapshot.Topic, error) {
	looking, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	snap := s.Observe(looking)
	if ctx.Err() != nil {
		return nil, nil, errInterrupted
	}
	i := slices.IndexFunc(snap.Groups, func(g snapshot.Group) bool { return g.Name == s.Group })
	switch {
	case i < 0 && len(snap.Problems) > 0:
		return nil, nil, unreadable(&snap.Problems[0])
	case i < 0:
		return nil, nil, fail(NoCommit, "Check the group's name.", "group %s has no commits", s.Group)
	case snap.Groups[i].Problem != nil:
		return nil, nil, unreadable(snap.Groups[i].Problem)
	case snap.Groups[i].Kind == report.Share:
		return nil, nil, fail(Unsupported, "The broker gives up on a record by itself after group.share.delivery.count.limit deliveries.",
			"%s is a share group, which has no commit to move", s.Group)
	}
	return &snap.Groups[i], snap.Topics, nil
}

var errInterrupted = fail(NotMoved, "", "interrupted before the commit was moved")

func unreadable(p *report.Problem) error {
	return &Error{Code: Unreadable, Message: p.Message, Fix: p.Fix}
}

func requireStopped(g *snapshot.Group) error {
	const why = "a running consumer keeps its own position, so the broker lets nobody else commit"
	var members []string
	for _, m := range g.Members {
		members = append(members, cmp.Or(m.InstanceID, m.ClientID, m.ID)+"@"+strings.TrimPrefix(m.Host, "/"))
	}
	if len(members) == 0 {
		return nil
	}
	slices.Sort(members)
	return fail(HasMembers, stopConsumers, "group %s has %s (%s): %s", g.Name, human.Plural(len(members), "member"), list(members), why)
}

func list(items []string) string {
	if more := len(items) - mostListed; more > 0 {
		return strings.Join(items[:mostListed], ", ") + " and " + human.Count(int64(more)) + " more"
	}
	return strings.Join(items, ", ")
}

// commitOn returns the group's commit on a partition, if it has one.
func commitOn(g *snapshot.Group, topic string, partition int32) (Commit, bool) {
	for _, p := range g.Positions {
		if p.Topic == topic && p.Partition == partition {
			return Commit{p.Committed.Or(-1), p.Metadata}, p.Committed.Known()
		}
	}
	return Commit{Offset: -1}, false
}

// awaitQuiet requires the group to be as it was seen, after the quiet period.
func (s *Skipper) awaitQuiet(ctx context.Context, move Move, seen *snapshot.Group) error {
	select {
	case <-time.After(s.Quiet):
		return s.requireUnchanged(ctx, move, seen)
	case <-ctx.Done():
		return errInterrupted
	}
}

func (s *Skipper) requireUnchanged(ctx context.Context, move Move, seen *snapshot.Group) error {
	const stopCommitter = "Something commits without joining the group, " +
		"such as Flink, Spark or a consumer that assigns itself partitions. " +
		"Stop it, and run this again. A job that keeps its offsets in its own checkpoints ignores a skip."
	group, _, err := s.look(ctx)
	if err != nil {
		return err
	}
	if err := requireStopped(group); err != nil {
		return err
	}
	switch now, ok := commitOn(group, move.Topic, move.Partition); {
	case !ok:
		return fail(CommitMoved, "Run this again.", "the commit on %s/%d can no longer be read", move.Topic, move.Partition)
	case now != move.From:
		return fail(CommitMoved, stopCommitter, "the commit on %s/%d has changed since it was read: it was at offset %d, and is now at %d",
			move.Topic, move.Partition, move.From.Offset, now.Offset)
	}
	for _, p := range group.Positions {
		if before, _ := commitOn(seen, p.Topic, p.Partition); p.Committed.Known() && before != (Commit{p.Committed.Or(-1), p.Metadata}) {
			return fail(SeemsAlive, stopCommitter, "group %s has no members but seems alive: it has just committed on %s/%d",
				s.Group, p.Topic, p.Partition)
		}
	}
	return nil
}

// commit makes a move and reads it back. Once begun it ignores Ctrl-C, which
// would leave the user not knowing whether it happened.
func (s *Skipper) commit(ctx context.Context, move Move) error {
	ctx = context.WithoutCancel(ctx)
	committing, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var commits kadm.Offsets
	commits.Add(kadm.Offset{
		Topic: move.Topic, Partition: move.Partition, At: move.To.Offset, LeaderEpoch: move.epoch.Or(-1), Metadata: move.To.Metadata,
	})
	refusal := kadm.NewClient(s.Client).CommitAllOffsets(committing, s.Group, commits)

	// Even a refusal may be that of a retry, whose first try went through.
	const lookAgain = "See where the group stands with headway lag before you do anything else."
	group, _, err := s.look(ctx)
	if err != nil {
		return fail(Unconfirmed, lookAgain, "the commit was sent, but cannot be read back: %v", cmp.Or(refusal, err))
	}
	code, answered := errors.AsType[*kerr.Error](refusal)
	switch now, _ := commitOn(group, move.Topic, move.Partition); {
	case now == move.To:
		return nil
	case refusal == nil:
		return fail(Unconfirmed, lookAgain, "the broker took the commit, but something has replaced it with one at offset %d", now.Offset)
	case errors.Is(refusal, kerr.UnknownMemberID), errors.Is(refusal, kerr.IllegalGeneration), errors.Is(refusal, kerr.RebalanceInProgress):
		return fail(HasMembers, stopConsumers, "the broker refused the commit, because a member has just joined group %s", s.Group)
	case answered && !code.Retriable:
		return fail(NotMoved, "Committing needs Read on the group and on the topic.", "the broker refused the commit: %v", refusal)
	default:
		return fail(Unconfirmed, lookAgain, "the commit was not acknowledged, and may yet arrive: %v", refusal)
	}
}
