package report

import (
	"maps"
	"slices"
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
	PollTimeout        Cause = "poll_timeout"
	CrashLoop          Cause = "crash_loop"
	OpenTransaction    Cause = "open_transaction"
	OffsetRewind       Cause = "offset_rewind"
	CommitBeyondEnd    Cause = "commit_beyond_end"
	PartitionOffline   Cause = "partition_offline"
	DataExpired        Cause = "data_expired"
	PollRisk           Cause = "poll_risk"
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
	TenantOutage        Cause = "tenant_outage"
	TenantFlood         Cause = "tenant_flood"
)

// The causes that only queues have, but for RedeliveryLoop, which a share group can have too.
const (
	PrefetchFull      Cause = "prefetch_full"
	RedeliveryLoop    Cause = "redelivery_loop"
	PublishersBlocked Cause = "publishers_blocked"
)

// Traits are all that other code needs to know of a cause. The zero value is a
// root cause that gets no special treatment.
type Traits struct {
	// Consequence says that it is harm done or forecast, and not why a group is behind.
	Consequence bool
	// NeedsCapacity says that its advice begins with the number of members to go to.
	NeedsCapacity bool
	// ExcessInput says that the consumers are healthy, and are sent more than they can do.
	ExcessInput bool
	// HidesCapacity says that output is no measure of what a member can do, so the scaling advisor must not learn from it.
	HidesCapacity bool
	// ComesOfCrowding says that too many consumers on one dependency can bring it about, so that the advisor undoes its last rise.
	ComesOfCrowding bool
	// MembersComeAndGo says that the members present are no measure of the group's size.
	MembersComeAndGo bool
	// BlocksPartitions says that slower producers would not free the finding's partitions, so the producer gate leaves them out.
	BlocksPartitions bool
	// CitesVitals says that offsets show it, and that what the consumers report of themselves is added as evidence.
	CitesVitals bool
	// Peek is what --peek reads for it. If there is anything, explain proposes --peek.
	Peek PeekKind
}

// PeekKind says which records of a finding's worst partition are worth reading.
type PeekKind int

// The kinds of peek.
const (
	NoPeek PeekKind = iota
	// PeekRecord shows the record that fails, or else the one at the commit.
	PeekRecord
	// PeekWaitingKeys counts the keys of the records that wait at the commit.
	PeekWaitingKeys
	// PeekNewestKeys counts the keys of the records that arrived last.
	PeekNewestKeys
)

// traits has a row for each cause. A cause also needs a rule in package assess
// and a section in docs/runbooks.md; tests fail if any of the three is missing.
var traits = map[Cause]Traits{
	NoConsumers:        {},
	GroupStalled:       {CitesVitals: true, HidesCapacity: true, Peek: PeekRecord},
	StuckMember:        {CitesVitals: true, BlocksPartitions: true, Peek: PeekRecord},
	StuckPartition:     {CitesVitals: true, BlocksPartitions: true, Peek: PeekRecord},
	Unassigned:         {BlocksPartitions: true},
	SlowMember:         {CitesVitals: true, HidesCapacity: true},
	HotPartition:       {CitesVitals: true, Peek: PeekNewestKeys},
	TrafficSpike:       {CitesVitals: true, NeedsCapacity: true, ExcessInput: true},
	Slowdown:           {CitesVitals: true, NeedsCapacity: true},
	UnderCapacity:      {CitesVitals: true, NeedsCapacity: true, ExcessInput: true},
	PartitionLimit:     {},
	ScalingIneffective: {},
	RebalanceLoop:      {HidesCapacity: true, MembersComeAndGo: true},
	PollTimeout:        {HidesCapacity: true, MembersComeAndGo: true, ComesOfCrowding: true},
	CrashLoop:          {HidesCapacity: true, MembersComeAndGo: true, BlocksPartitions: true, Peek: PeekRecord},
	OpenTransaction:    {BlocksPartitions: true},
	OffsetRewind:       {},
	CommitBeyondEnd:    {},
	PartitionOffline:   {},
	DataExpired:        {Consequence: true},
	PollRisk:           {Consequence: true},
	RetentionRisk:      {Consequence: true},
	DiskRisk:           {Consequence: true},
	ObjectiveRisk:      {Consequence: true},

	PoisonRecord:        {BlocksPartitions: true, Peek: PeekRecord},
	DownstreamOutage:    {HidesCapacity: true, ComesOfCrowding: true},
	PartialOutage:       {HidesCapacity: true, BlocksPartitions: true, Peek: PeekRecord},
	HandlerPanics:       {HidesCapacity: true, Peek: PeekRecord},
	HandlerTimeouts:     {HidesCapacity: true, ComesOfCrowding: true, Peek: PeekRecord},
	DownstreamSaturated: {},
	CPUBound:            {},
	HotKeyCause:         {HidesCapacity: true, Peek: PeekWaitingKeys},
	RateLimited:         {},
	TenantOutage:        {Peek: PeekRecord},
	TenantFlood:         {},

	PrefetchFull:      {},
	RedeliveryLoop:    {HidesCapacity: true},
	PublishersBlocked: {},
}

// Traits returns the cause's row. A cause from a later version has the zero value.
func (c Cause) Traits() Traits { return traits[c] }

// Causes returns every cause that has a row, in alphabetical order.
func Causes() []Cause { return slices.Sorted(maps.Keys(traits)) }
