package skip

import (
	"context"
	"fmt"
	"time"
)

// repeatWindow is how long after a skip another on the same partition may be the
// same command, run twice by accident.
const repeatWindow = 15 * time.Minute

// A Store is a place to save skipped records: a [File] or a [Topic].
type Store interface {
	fmt.Stringer
	// check finds out, without writing, whether save is bound to fail.
	check(context.Context, *Plan) error
	// earlier returns the recent skips of the plan's group and partition.
	earlier(context.Context, *Plan) ([]pastSkip, error)
	// save returns once the record is durable.
	save(context.Context, *Plan) (*Receipt, error)
}

// A Receipt says where a record is saved: in File, or else in Topic.
type Receipt struct {
	File      string
	Topic     string
	Partition int32
	Offset    int64
}

type pastSkip struct {
	offset int64
	at     time.Time
}

// precedes reports whether a plan may be this skip's command once more. One that
// saved the plan's own record did not move the commit, or was undone.
func (e pastSkip) precedes(plan *Plan, now time.Time) bool {
	return e.offset < plan.Record.Offset && (e.offset+1 == plan.From.Offset || now.Sub(e.at) < repeatWindow)
}
