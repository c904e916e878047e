package snapshot

import (
	"time"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// Queue is a RabbitMQ queue, as of the broker's latest statistics.
type Queue struct {
	Vhost, Name, Type, State string
	// Problem, when set, means that nothing below is known.
	Problem *report.Problem

	Ready, Unacknowledged int64
	ReadyBytes            maybe.Value[int64]
	Consumers             int
	// Head is the timestamp property of the first message, or zero.
	Head time.Time

	// The counters start anew when a node does. Finished messages were
	// acknowledged, or delivered to a consumer that never acknowledges.
	Published, Finished, Delivered, Redelivered int64
	// Polled is the part of Delivered that was asked for with basic.get, by workers that are not among Consumers.
	Polled int64
	// NeverConsumed says that the counters show no consumer since they began.
	NeverConsumed bool
	// Uncounted says that some consumers feed no counters, so that more may be finished than they show.
	Uncounted bool
	// Rates are the broker's own, over its last few seconds.
	Rates report.Rates

	TTL                 maybe.Value[time.Duration]
	MaxLength, MaxBytes maybe.Value[int64]
	// RejectsPublishes says that a full queue refuses new messages, and keeps the old.
	RejectsPublishes bool
	DeadLetters      bool
	// Priorities says that messages may overtake each other, so that the first need not be the oldest.
	Priorities bool
}

// Alarm is a node's lack of a resource, which blocks publishers on every node.
type Alarm struct {
	Node string
	// Resource is "memory" or "disk".
	Resource string
}
