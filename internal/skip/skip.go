// Package skip moves a stopped consumer group past the one record that blocks it.
//
// The record is saved before the commit moves, so a failure at any step leaves
// it in the group's way, or saved, or both.
package skip

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/names"
)

// stepTimeout bounds each step that waits for the cluster.
const stepTimeout = 30 * time.Second

// An Error is why a skip was refused or did not finish, and what to do about it.
// Its text is escaped as by [names.Escape].
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

func (e *Error) Error() string { return e.Message }

// Code classifies an Error.
type Code string

// After any failure but Unconfirmed, the commit is as the skip found it.
const (
	HasMembers       Code = "has_members"
	SeemsAlive       Code = "seems_alive"
	CommitMoved      Code = "commit_moved"
	NoCommit         Code = "no_commit"
	NoBacklog        Code = "no_backlog"
	OutOfRange       Code = "out_of_range"
	Ambiguous        Code = "ambiguous"
	UnknownIsolation Code = "unknown_isolation"
	WrongOffset      Code = "wrong_offset"
	Repeated         Code = "repeated"
	Unsupported      Code = "unsupported"
	Unreadable       Code = "unreadable"
	TooLarge         Code = "too_large"
	NotSaved         Code = "not_saved"
	NotMoved         Code = "not_moved"
	Unconfirmed      Code = "unconfirmed"
)

func fail(code Code, fix, format string, args ...any) error {
	return &Error{Code: code, Message: names.Escape(fmt.Sprintf(format, args...)), Fix: fix}
}

func hasCode(err error, code Code) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Code == code
}

// A Target narrows down which record is meant.
type Target struct {
	// Topic and Partition may be left out if only one partition has a backlog.
	Topic     string
	Partition maybe.Option[int32]
	// Offset, if known, must be that of the blocking record.
	Offset maybe.Option[int64]
	// ReadUncommitted says that the consumers see aborted records and open
	// transactions. It may be unknown where that makes no difference.
	ReadUncommitted maybe.Option[bool]
}

// A Commit is what a group has stored for a partition.
type Commit struct {
	Offset   int64
	Metadata string
}

// A Move is a change of one commit.
type Move struct {
	Group     string
	Topic     string
	Partition int32
	From, To  Commit
	// epoch is the leader epoch of the offset before To, if that is known. By it
	// a consumer notices that the log has been truncated below its commit.
	epoch maybe.Value[int32]
}

// A Plan is a skip that has not happened yet.
type Plan struct {
	Move
	// Record is the first one at or after the commit that is not finished.
	Record *kgo.Record
	// KnownToFail says that a Headway consumer has noted that it fails on Record.
	KnownToFail bool
	// Finished counts the offsets after Record that stay finished.
	Finished int64
	// Stretch counts those that stay finished unless they belong to a tenant that is left behind.
	Stretch int64
	// Repeated is the most finished offsets that the new commit forgets.
	Repeated int64
	// ForeignMetadata says that the commit's metadata is no Headway note. It
	// describes the old offset, so only an undo brings it back.
	ForeignMetadata bool

	// offsetGiven says that the user named the record's offset.
	offsetGiven bool
	seen        *snapshot.Group
}

// Skipper works on one group.
type Skipper struct {
	Group string
	// Observe takes a look at the cluster that covers Group.
	Observe func(context.Context) *snapshot.Snapshot
	// Client has the options of [ClientOptions].
	Client *kgo.Client
	// Quiet is how long the group's commits must stand still before one is moved.
	// It exposes consumers that commit without joining the group.
	Quiet time.Duration
}

// Plan finds the blocking record. It only reads, and works on a running group.
func (s *Skipper) Plan(ctx context.Context, target Target) (*Plan, error) {
	group, topics, err := s.look(ctx)
	if err != nil {
		return nil, err
	}
	at, record, err := s.findBlocker(ctx, group, topics, target)
	if err != nil {
		return nil, err
	}
	plan := &Plan{
		Move:   Move{Group: s.Group, Topic: at.topic, Partition: at.partition, From: at.commit},
		Record: record, ForeignMetadata: at.foreign, offsetGiven: target.Offset.Known(), seen: group,
	}
	at.commitPast(plan)
	failing := at.failing.Or(-1)
	plan.KnownToFail = failing == record.Offset

	switch named := target.Offset.Or(record.Offset); {
	case named < at.commit.Offset:
		return plan, fail(WrongOffset, "If an earlier skip did that, there is nothing more to do. Otherwise check the offset.",
			"the group is already past offset %d of %s; its next record is at %d", named, at, record.Offset)
	case named > record.Offset:
		return plan, fail(WrongOffset, "Check the offset and the partition. "+
			"Skipping that one would also pass the records before it, unsaved. "+
			"If the consumer does fail on it, have it commit after each record, so that its commit gets there.",
			"the record that blocks %s is at offset %d, not %d", at, record.Offset, named)
	case failing > record.Offset && !plan.offsetGiven:
		return plan, fail(WrongOffset, fmt.Sprintf("Let the consumer finish the records before that one. "+
			"To skip offset %d even so, say so with --offset %[1]d.", record.Offset),
			"the consumer has noted that it fails on offset %d of %s, not on %d", failing, at, record.Offset)
	case named != record.Offset:
		return plan, fail(WrongOffset, "Only the record at the head of the backlog can be skipped. Check the offset and the partition.",
			"the record that blocks %s is at offset %d, not %d", at, record.Offset, named)
	}
	return plan, nil
}

// Check returns what stands in the way of a plan, as far as one look can tell.
// The store may be nil.
func (s *Skipper) Check(ctx context.Context, plan *Plan, store Store) error {
	if err := requireStopped(plan.seen); err != nil || store == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := store.check(ctx, plan); err != nil {
		return notSaved(store, err)
	}
	if plan.offsetGiven {
		return nil
	}
	fix := fmt.Sprintf("To skip offset %d, say so with --offset %[1]d.", plan.Record.Offset)
	earlier, err := store.earlier(ctx, plan)
	if err != nil {
		return fail(Repeated, fix, "cannot read %s to rule out that this command has run already: %v", store, err)
	}
	for _, e := range slices.Backward(earlier) {
		if e.precedes(plan, time.Now()) {
			return fail(Repeated, fix, "offset %d of this partition has been skipped already, so this would skip a second record", e.offset)
		}
	}
	return nil
}

// Execute saves the record of a plan that has passed [Skipper.Check], and then
// moves the commit. It returns where the record is saved, even with an error.
func (s *Skipper) Execute(ctx context.Context, plan *Plan, store Store) (*Receipt, error) {
	if err := s.awaitQuiet(ctx, plan.Move, plan.seen); err != nil {
		return nil, err
	}
	saving, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	receipt, err := store.save(saving, plan)
	if err != nil {
		return nil, notSaved(store, err)
	}
	// Kafka has no conditional commit, so the last look comes as late as it can.
	if err := s.requireUnchanged(ctx, plan.Move, plan.seen); err != nil {
		return receipt, err
	}
	return receipt, s.commit(ctx, plan.Move)
}

func notSaved(store Store, err error) error {
	if errors.As(err, new(*Error)) {
		return err
	}
	return fail(NotSaved, "The commit has not moved. Put that right, or save the record elsewhere.",
		"cannot save the record to %s: %v", store, err)
}
