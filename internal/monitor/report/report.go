// Package report defines the one value that every output of the monitor
// renders. Its JSON form is a public contract: add to it, never rename.
//
// Every name in a Report, also inside sentences, is written by [names.Escape].
// A terminal must still pass text through [names.Printable].
package report

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/maybe"
)

// Report is the verdict of one round. It is never changed once published.
type Report struct {
	ObservedAt time.Time `json:"observed_at"`
	// Groups are ordered worst first.
	Groups []Group `json:"groups"`
	// Partial is [Report.MayHideGroups], for those who read the JSON.
	Partial bool   `json:"partial"`
	Disks   []Disk `json:"disks,omitempty"`
	// SharedCauses are those that several groups have, the widest first.
	SharedCauses []SharedCause `json:"shared_causes,omitempty"`
	// Problems are failures that belong to no group listed here: the cluster,
	// a broker, or a group that was asked for and does not exist.
	Problems []Problem `json:"problems,omitempty"`
	// ClusterID is that of the Snapshot, and is empty in a Report on several clusters.
	ClusterID string `json:"-"`
	// NoCommitLog is that of the Snapshot. Nothing is unmeasured for it.
	NoCommitLog *Problem `json:"-"`
	// Inventory is set only when it was asked for.
	Inventory *Inventory `json:"-"`
}

// MayHideGroups reports whether there may be groups that are not listed.
func (r *Report) MayHideGroups() bool {
	return slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Kind != NotFound })
}

// Kind is the protocol of a group. The set is open: a type that we do not know
// is listed under the broker's name for it.
type Kind string

// The kinds that can be measured.
const (
	Classic  Kind = "classic"
	Consumer Kind = "consumer" // KIP-848
	Share    Kind = "share"
	Streams  Kind = "streams"
	Queue    Kind = "queue" // A RabbitMQ queue and its consumers.
)

// Group is the state of one consumer group. Its time lag is that of its worst
// partition. Its counts are sums that leave out UnmeasuredPartitions and
// unsubscribed partitions, and are unknown when nothing could be summed.
type Group struct {
	Cluster string           `json:"cluster"`
	Name    string           `json:"group"`
	Vhost   string           `json:"vhost,omitempty"`
	Kind    Kind             `json:"kind"`
	State   string           `json:"state,omitempty"` // The broker's word: Stable, Empty...
	Members maybe.Value[int] `json:"members"`
	// Queue is set for kind Queue, which has no partitions and counts messages.
	Queue *QueueState `json:"queue,omitempty"`
	Team

	Status Status `json:"status"`
	// Reason says why the status is unknown, as a short phrase.
	Reason string `json:"reason,omitempty"`

	Counts
	TimeLag
	UnmeasuredPartitions int `json:"unmeasured_partitions"`
	// Tenants is set while some are left behind. The figures above include them.
	Tenants *Tenants `json:"tenants,omitempty"`

	Rates
	// GrowthPerSecond is the trend of the backlog's troughs: 0 within noise.
	GrowthPerSecond maybe.Value[float64] `json:"growth_per_second"`
	Accelerating    bool                 `json:"accelerating"`
	// CatchUpSeconds is known only while the backlog is shrinking.
	CatchUpSeconds maybe.Value[float64] `json:"catch_up_seconds"`
	// DataLossInSeconds is the earliest that retention could delete a record
	// which is unread now, if the group stopped. It is not a countdown.
	DataLossInSeconds maybe.Value[float64] `json:"data_loss_in_seconds"`

	ObjectiveSeconds float64 `json:"objective_seconds"`
	// ObjectiveTopic is set where topics have objectives of their own, and has used the most of its objective.
	// ObjectiveSeconds, UsualWaitSeconds and the two bounds of the time lag are then this topic's.
	ObjectiveTopic string `json:"objective_topic,omitempty"`
	// ReactionTimeSeconds is how far ahead the forecasts among the findings look.
	ReactionTimeSeconds float64 `json:"reaction_time_seconds"`
	// WindowSeconds is the span behind the rates and the verdict; 0 after one look.
	WindowSeconds         float64              `json:"window_seconds"`
	CommitIntervalSeconds maybe.Value[float64] `json:"commit_interval_seconds"`
	// CommitsWithinSeconds bounds the commit interval as far as looks show, which is never below the time between them.
	CommitsWithinSeconds maybe.Value[float64] `json:"-"`
	// PastSeconds is how much of the time before the first look was rebuilt from the commit log, and can be believed.
	PastSeconds float64 `json:"-"`
	// WarmingUp says that the window has not filled, so a cause may not show yet.
	WarmingUp bool `json:"warming_up"`
	// Undecided says that the evidence fits several verdicts, and that watching on may tell them apart.
	Undecided bool `json:"undecided"`
	// Urgent says that it is stalled, and will pass its objective within the reaction time unless someone acts.
	Urgent bool `json:"urgent"`
	// UsualWaitSeconds is how long its records wait by design, as for a periodic job or on a retry topic.
	UsualWaitSeconds maybe.Value[float64] `json:"usual_wait_seconds"`

	Scale Scale `json:"scale"`
	// Quota is set only while input outruns the group.
	Quota    *Quota   `json:"quota,omitempty"`
	Workload Workload `json:"-"`

	// Findings are ordered root cause first, and are empty for a healthy group.
	Findings []Finding `json:"findings"`
	// SharedCause is the ID of one of the Report's, if the group has a part in it.
	SharedCause string `json:"shared_cause,omitempty"`
	// Notes qualify the figures, once per code.
	Notes []Note `json:"notes,omitempty"`
	// Events are the recent ones, oldest first.
	Events []Event `json:"events,omitempty"`
	// Problems say what could not be measured, each once.
	Problems []Problem `json:"problems,omitempty"`
	// Partitions are ordered by topic and number.
	Partitions []Partition `json:"partitions,omitzero"`
	// Hidden are the partitions that were behind, and could not be measured in this round.
	Hidden []LastSeen `json:"-"`

	// Throttling lists the topics whose producers hold records back for this group's sake. Only a server knows of it.
	Throttling []Throttling `json:"throttling,omitempty"`
	// LastWaits are the seconds that a new record faced a round ago, where the gates need that. A queue has the zero key.
	LastWaits map[PartitionRef]float64 `json:"-"`
}

// LastSeen is a partition as of the last round that measured it.
type LastSeen struct {
	Partition
	Stuck bool
}

// QueueState splits a queue's backlog.
type QueueState struct {
	Type           string             `json:"type"` // The broker's word: classic, quorum, stream...
	Ready          maybe.Value[int64] `json:"ready"`
	Unacknowledged maybe.Value[int64] `json:"unacknowledged"`
}

// InTrouble reports whether the group needs someone's attention.
func (g *Group) InTrouble() bool {
	return len(g.Findings) > 0 || g.Status == Stalled || g.Status == FallingBehind || g.Status == Behind
}

// Counts are distances in offsets.
type Counts struct {
	// Lag is the end offset minus the committed one, never below 0.
	Lag maybe.Value[int64] `json:"lag"`
	// Backlog is what is still there to process.
	Backlog maybe.Value[int64] `json:"backlog"`
	// Expired offsets were deleted before the group read them.
	Expired maybe.Value[int64] `json:"expired"`
	// Uncommitted offsets are retained on assigned partitions with no commit.
	Uncommitted maybe.Value[int64] `json:"uncommitted"`
}

// TimeLag is how long the oldest record of the backlog has waited.
type TimeLag struct {
	TimeLagSeconds maybe.Value[float64] `json:"time_lag_seconds"`
	TimeLagMethod  Method               `json:"time_lag_method"`
	// TimeLagErrorSeconds is how far off the figure may be: 0 when it is
	// proven, unknown when nothing bounds it.
	TimeLagErrorSeconds maybe.Value[float64] `json:"time_lag_error_seconds"`
	// TimeLagAtLeastSeconds is the wait that is proved. A group's is the highest of its
	// partitions', whatever is in doubt about the others. Trouble is judged by it.
	TimeLagAtLeastSeconds maybe.Value[float64] `json:"time_lag_at_least_seconds"`
	// TimeLagAtMostSeconds is unknown when nothing bounds the wait, or a part of the
	// group was not measured. Recovery is judged by it.
	TimeLagAtMostSeconds maybe.Value[float64] `json:"time_lag_at_most_seconds"`
}

// Method is how a time lag was obtained.
type Method string

// The ways to date a record.
const (
	NoMethod Method = "none"     // There is no backlog, or it could not be dated.
	Search   Method = "search"   // Offset look-ups by time; needs only Describe.
	Fetch    Method = "fetch"    // The record's own timestamp; needs Read.
	Observed Method = "observed" // When the monitor saw the end offset pass it.

	Timestamp Method = "timestamp" // The timestamp property of a queue's first message.
	Estimate  Method = "estimate"  // From a queue's depth and counters; nothing bounds the error.
)

// Rates are offsets per second over the window.
type Rates struct {
	InPerSecond  maybe.Value[float64] `json:"in_per_second"`
	OutPerSecond maybe.Value[float64] `json:"out_per_second"`
}

// Partition is a group's position on one partition.
type Partition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// MeantToWait says that its consumer holds records by design, within the topic's own objective.
	MeantToWait bool `json:"-"`

	Committed maybe.Value[int64] `json:"committed"`
	Start     maybe.Value[int64] `json:"start"`
	End       maybe.Value[int64] `json:"end"`
	Counts
	TimeLag
	Rates
	// Tenants is set while some are left behind. The figures above include them.
	Tenants *Tenants `json:"tenants,omitempty"`
	// ObjectiveSeconds is set where any of the group's topics has its own. See [Group.ObjectiveOf].
	ObjectiveSeconds float64 `json:"objective_seconds,omitempty"`

	// Owner is nil when nobody holds the partition, and for share groups, whose
	// members hold partitions jointly.
	Owner *Member `json:"owner"`
	// LastOwner is the ID of the latest owner, and outlasts a rebalance.
	LastOwner string     `json:"-"`
	Notes     []NoteCode `json:"notes,omitempty"`
}

// Ref names the partition.
func (p *Partition) Ref() PartitionRef { return PartitionRef{Topic: p.Topic, Partition: p.Partition} }

// Member is one consumer of a group.
type Member struct {
	ID         string `json:"member_id"`
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	// Tag is the end of its ID, where only that tells it from another member.
	Tag string `json:"tag,omitempty"`
}

// Disk is the volume under one of a broker's log folders.
type Disk struct {
	Cluster     string `json:"cluster"`
	Broker      int32  `json:"broker"`
	Dir         string `json:"dir"`
	TotalBytes  int64  `json:"size_bytes"`
	UsableBytes int64  `json:"usable_bytes"`
	// FullInSeconds is known only while the volume is filling steadily.
	FullInSeconds maybe.Value[float64] `json:"full_in_seconds"`
}
