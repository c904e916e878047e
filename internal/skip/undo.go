package skip

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/headway/headway/internal/names"
)

// An Undo is what it takes to reverse a skip. It is written FROM..TO, the skip's
// two offsets, followed by a colon and the old metadata in base64url if there was any.
type Undo struct {
	Restore Commit
	// Expect is the offset at which the skip left the commit.
	Expect int64
}

// Undo returns the way back from a move.
func (m Move) Undo() Undo { return Undo{Restore: m.From, Expect: m.To.Offset} }

func (u Undo) String() string {
	text := fmt.Sprintf("%d..%d", u.Restore.Offset, u.Expect)
	if u.Restore.Metadata != "" {
		text += ":" + base64.RawURLEncoding.EncodeToString([]byte(u.Restore.Metadata))
	}
	return text
}

var undoText = regexp.MustCompile(`^(\d+)\.\.(\d+)(?::([\w-]+))?$`)

// ParseUndo reverses [Undo.String]. It takes no step forward, so that an undo
// can never pass a record.
func ParseUndo(text string) (Undo, error) {
	malformed := errors.New("give it as the skip printed it, such as 480..481")
	parts := undoText.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return Undo{}, malformed
	}
	from, fromErr := strconv.ParseInt(parts[1], 10, 64)
	to, toErr := strconv.ParseInt(parts[2], 10, 64)
	metadata, metadataErr := base64.RawURLEncoding.DecodeString(parts[3])
	if errors.Join(fromErr, toErr, metadataErr) != nil || from > to || (from == to && len(metadata) == 0) {
		return Undo{}, malformed
	}
	return Undo{Restore: Commit{from, string(metadata)}, Expect: to}, nil
}

// Undo puts back the commit that a skip replaced or, unless execute is set, only
// checks that it could. The group must be stopped where the skip left it.
func (s *Skipper) Undo(ctx context.Context, topic string, partition int32, undo Undo, execute bool) error {
	group, topics, err := s.look(ctx)
	if err != nil {
		return err
	}
	now, ok := commitOn(group, topic, partition)
	switch {
	case !ok:
		return fail(NoCommit, "Check --topic and --partition.", "group %s has no commit on %s/%d", s.Group, topic, partition)
	case now == undo.Restore, now.Offset == undo.Restore.Offset && now.Offset != undo.Expect:
		return fail(CommitMoved, "There is nothing to undo.", "the commit on %s/%d is already at offset %d", topic, partition, now.Offset)
	case now.Offset != undo.Expect:
		return fail(CommitMoved, fmt.Sprintf("Send the saved record again instead. To repeat all that followed it too, use "+
			"kafka-consumer-groups.sh --reset-offsets --topic %s:%d --to-offset %d.", names.Escape(topic), partition, undo.Restore.Offset),
			"the commit on %s/%d is at offset %d, not at %d where the skip left it", topic, partition, now.Offset, undo.Expect)
	}
	// A commit outside the log would send a consumer to the end, by default.
	if t := topics[topic]; t != nil && int(partition) < len(t.Logs) && t.Logs[partition].Start > undo.Restore.Offset {
		return fail(OutOfRange, "Send the saved record again instead.",
			"offset %d of %s/%d has been deleted", undo.Restore.Offset, topic, partition)
	}
	if err := requireStopped(group); err != nil || !execute {
		return err
	}
	move := Move{Group: s.Group, Topic: topic, Partition: partition, From: now, To: undo.Restore}
	if err := s.awaitQuiet(ctx, move, group); err != nil {
		return err
	}
	return s.commit(ctx, move)
}
