package report

import (
	"time"

	"github.com/headway/headway/internal/maybe"
)

// Status is a group's symptom. The set is open.
type Status string

// The statuses, in the order in which they are tried.
const (
	Stalled       Status = "stalled"
	FallingBehind Status = "falling_behind"
	Unknown       Status = "unknown"
	CatchingUp    Status = "catching_up"
	Behind        Status = "behind"
	OK            Status = "ok"
)

// Cause names a reason for trouble. The set is open.
type Cause string

// The causes that offsets and group descriptions can show.
const (
	NoConsumers        Cause = "no_consumers"
	GroupStalled       Cause = "group_stalled"
	StuckMember        Cause = "stuck_member"
	StuckPartition     Cause = "stuck_partition"
	Unassigned         Cause = "unassigned"
	SlowMember         Cause = "slow_member"
	HotPartition       Cause = "hot_partition"
	TrafficSpike       Cause = "traffic_spike"
	Slowdown           Cause = "slowdown"
	UnderCapacity      Cause = "under_capacity"
	PartitionLimit     Cause = "partition_limit"
	ScalingIneffective Cause = "scaling_ineffective"
	RebalanceLoop      Cause = "rebalance_loop"
	OpenTransaction    Cause = "open_transaction"
	OffsetRewind       Cause = "offset_rewind"
	CommitBeyondEnd    Cause = "commit_beyond_end"
	PartitionOffline   Cause = "partition_offline"
	DataExpired        Cause = "data_expired"
	RetentionRisk      Cause = "retention_risk"
	DiskRisk           Cause = "disk_risk"
	ObjectiveRisk      Cause = "objective_risk"
)

// The causes that only a consumer's own vitals can show.
const (
	PoisonRecord        Cause = "poison_record"
	DownstreamOutage    Cause = "downstream_outage"
	PartialOutage       Cause = "partial_outage"
	HandlerPanics       Cause = "handler_panics"
	HandlerTimeouts     Cause = "handler_timeouts"
	DownstreamSaturated Cause = "downstream_saturated"
	CPUBound            Cause = "cpu_bound"
	HotKeyCause         Cause = "hot_key"
	RateLimited         Cause = "rate_limited"
)

// The causes that only queues have.
const (
	PrefetchFull      Cause = "prefetch_full"
	RedeliveryLoop    Cause = "redelivery_loop"
	PublishersBlocked Cause = "publishers_blocked"
)

// Certainty separates what was seen from what was inferred.
type Certainty string

// The two degrees of certainty.
const (
	Seen      Certainty = "observed"
	Suspected Certainty = "suspected"
)

// Finding is one reason for a group's status.
type Finding struct {
	Cause        Cause     `json:"cause"`
	Certainty    Certainty `json:"certainty"`
	Summary      string    `json:"summary"`
	Evidence     []string  `json:"evidence"`
	Advice       string    `json:"advice"`
	ScalingHelps bool      `json:"scaling_helps"`
	// Runbook is the address of the steps to take for the cause.
	Runbook string `json:"runbook_url"`
	// Partitions are those concerned, worst first; empty when it is the whole group.
	Partitions []PartitionRef `json:"partitions"`
	Members    []Member       `json:"members,omitempty"`
	// Offset is that of the failing record on the first partition, where one is known.
	Offset maybe.Value[int64] `json:"offset,omitzero"`
	// Peek is set only when the user asked to look at records.
	Peek *Peek `json:"peek,omitempty"`
}

// PartitionRef names a partition.
type PartitionRef struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// Peek is what the records of a finding's worst partition show: its hottest
// keys, the record that blocks it, or why they could not be read.
type Peek struct {
	PartitionRef
	// Sampled is the number of records behind HotKeys.
	Sampled int         `json:"sampled,omitempty"`
	HotKeys []HotKey    `json:"hot_keys,omitempty"`
	Record  *RecordHead `json:"record,omitempty"`
	Problem *Problem    `json:"problem,omitempty"`
}

// HotKey is one key's share, from 0 to 1, of the sampled records.
type HotKey struct {
	Key   *string `json:"key"` // Nil for records with no key.
	Share float64 `json:"share"`
}

// RecordHead is the beginning of a record, escaped as names are.
type RecordHead struct {
	Offset     int64     `json:"offset"`
	Timestamp  time.Time `json:"timestamp,omitzero"`
	Key        *string   `json:"key"`
	Value      *string   `json:"value"`
	ValueBytes int       `json:"value_bytes"`
	// Truncated says that the key or the value goes on.
	Truncated bool `json:"truncated"`
}
