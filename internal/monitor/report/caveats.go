package report

import (
	"slices"
	"time"
)

// Problem is something that the monitor could not measure, and how to mend that.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// Message says what failed and why, as a sentence without its full stop.
	Message string `json:"message"`
	// Fix says what to do, in full sentences.
	Fix string `json:"fix"`
	// Cluster is set on a Report's own problems when several clusters are watched.
	Cluster string `json:"cluster,omitempty"`
	// Doubt says that everything was measured, and that what was found may not be records.
	Doubt bool `json:"doubt,omitempty"`
}

// ProblemKind classifies a Problem. The set is open.
type ProblemKind string

// The reasons why a measurement fails.
const (
	Unreachable ProblemKind = "unreachable"
	Denied      ProblemKind = "denied"
	NoLeader    ProblemKind = "no_leader"
	NotFound    ProblemKind = "not_found"
	Unsupported ProblemKind = "unsupported"
	Stale       ProblemKind = "stale"      // No round has ended for too long.
	WarmingUp   ProblemKind = "warming_up" // The first round has not ended.
	NoHistory   ProblemKind = "no_history" // A past moment cannot be known.
	Failed      ProblemKind = "failed"     // Any other error from a broker.
)

// Note qualifies a group's figures without being trouble in itself.
type Note struct {
	Code    NoteCode `json:"code"`
	Message string   `json:"message"`
	// Revoked says that a [Limited] note is about a right that the monitor held before.
	Revoked bool `json:"-"`
}

// Leaderless reports whether the cluster itself says that partitions which the group needs have no leader. That is a stall, though nothing
// can be measured there. A leader that does not answer proves nothing: only the monitor may be cut off, and a dead one is soon fenced.
func (g *Group) Leaderless() bool {
	return slices.ContainsFunc(g.Findings, func(f Finding) bool { return f.Cause == PartitionOffline }) &&
		!slices.ContainsFunc(g.Notes, func(n Note) bool { return n.Code == Abandoned })
}

// CaughtUp reports whether the group has the note of that name, which is evidence that its incident is over.
func (g *Group) CaughtUp() bool {
	return slices.ContainsFunc(g.Notes, func(n Note) bool { return n.Code == CaughtUp })
}

// NoteCode classifies a Note. The set is open.
type NoteCode string

// The caveats that a figure can carry.
const (
	Unmeasured          NoteCode = "unmeasured"           // The partition could not be read.
	NeverCommitted      NoteCode = "never_committed"      // Assigned, with no commit.
	Unsubscribed        NoteCode = "unsubscribed"         // An old commit, outside the totals.
	Abandoned           NoteCode = "abandoned"            // Nobody seems to mean the group to run.
	NoOwner             NoteCode = "unassigned"           // Nobody was given the partition.
	NeverRead           NoteCode = "never_read"           // Partitions that may be left alone on purpose, outside the totals.
	OnlyMarkers         NoteCode = "only_markers"         // The lag holds nothing to process.
	MaybeMarker         NoteCode = "maybe_marker"         // The one offset of lag may be a marker.
	OneShort            NoteCode = "one_short"            // The one record of lag may be done, and its own offset committed.
	OnlyAborted         NoteCode = "only_aborted"         // The backlog is aborted records.
	MaybeAborted        NoteCode = "maybe_aborted"        // The backlog could not be read, and may be aborted records.
	CaughtUp            NoteCode = "caught_up"            // The group is unknown only for offsets that may hold no work.
	UpperBound          NoteCode = "upper_bound"          // Some offsets may hold no record to process.
	FinishedAhead       NoteCode = "finished_ahead"       // Records above the commit are finished.
	RemoteStorage       NoteCode = "remote_storage"       // The commit is in the remote tier.
	TimestampsUnordered NoteCode = "timestamps_unordered" // A search by time may be misled.
	TimestampsDisagree  NoteCode = "timestamps_disagree"  // Timestamps are not arrival times.
	RareCommits         NoteCode = "rare_commits"         // Commits are further apart than the objective.
	ServiceTime         NoteCode = "service_time"         // How a relay's calls divide between its service and the way there.
	Limited             NoteCode = "limited"              // An optional fact is unavailable.
)

// Event is a change that happened at one moment.
type Event struct {
	At      time.Time `json:"at"`
	Kind    EventKind `json:"kind"`
	Message string    `json:"message"`
}

// EventKind classifies an Event. The set is open.
type EventKind string

// The changes that the monitor records.
const (
	Rebalanced     EventKind = "rebalanced"
	Rewound        EventKind = "rewound"
	TopicRecreated EventKind = "topic_recreated"
	TopicDropped   EventKind = "topic_unsubscribed"
	FindingOpened  EventKind = "finding_opened"
	FindingClosed  EventKind = "finding_closed"
)
