package assess

import "github.com/headway/headway/internal/monitor/report"

// Findings come in the order of these lists: root causes, then harm done, then forecasts.
// A cause may have several rules, where different evidence can show it.

type (
	groupRule = rule[*diagnosis]
	queueRule = rule[*queueDiagnosis]
)

var groupRules = []stage[*diagnosis]{
	// What the offsets prove, whatever the group's status.
	{rules: []groupRule{
		{report.PartitionOffline, (*diagnosis).partitionOffline},
		{report.CommitBeyondEnd, (*diagnosis).commitBeyondEnd},
		{report.OffsetRewind, (*diagnosis).rewindAsRootCause},
	}},

	// Partitions that stand still for a known reason.
	{prepare: (*diagnosis).excuseProofs, explains: itsPartitions, rules: []groupRule{
		outageRule(report.HandlerPanics, (*diagnosis).handlerPanics),
		outageRule(report.HandlerTimeouts, (*diagnosis).handlerTimeouts),
		outageRule(report.DownstreamOutage, (*diagnosis).downstreamOutage),
		outageRule(report.PartialOutage, (*diagnosis).partialOutage),
		{report.PoisonRecord, (*diagnosis).poisonRecord},
		{report.Unassigned, (*diagnosis).unassigned},
	}},

	shareStage,

	// A group whose members come and go stalls and falls behind, so no other reason is sought for either.
	{when: (*diagnosis).churnUnexplained, rules: []groupRule{
		{report.PollTimeout, (*diagnosis).pollTimeout},
		{report.CrashLoop, (*diagnosis).crashOnRecord},
		{report.PollTimeout, (*diagnosis).blockedLoop},
	}},
	{when: (*diagnosis).mayBeHurtByRebalances, rules: []groupRule{
		{report.RebalanceLoop, (*diagnosis).rebalanceLoop},
	}},

	// What else has stopped: a producer's transaction, the group, a member or a partition.
	{prepare: (*diagnosis).prepareStall, when: (*diagnosis).progressUnexplained, rules: []groupRule{
		{report.OpenTransaction, (*diagnosis).openTransaction},
		{report.NoConsumers, (*diagnosis).noConsumers},
		{report.HotPartition, (*diagnosis).suspectedHotPartition},
		{report.StuckMember, (*diagnosis).stuckMember},
		{report.StuckPartition, (*diagnosis).stuckPartition},
		{report.GroupStalled, (*diagnosis).groupStalled},
	}},

	// Members work flat out and do not keep up. First comes what they say limits them.
	{prepare: (*diagnosis).prepareOverload, when: (*diagnosis).hasOverload, largestFirst: true, explains: itsPartitions, rules: []groupRule{
		limitRule(report.HandlerPanics, (*diagnosis).handlerPanics),
		limitRule(report.HandlerTimeouts, (*diagnosis).handlerTimeouts),
		limitRule(report.DownstreamOutage, (*diagnosis).downstreamOutage),
		limitRule(report.PartialOutage, (*diagnosis).partialOutage),
		limitRule(report.RateLimited, (*diagnosis).rateLimited),
		limitRule(report.HotKeyCause, (*diagnosis).hotKey),
		limitRule(report.CPUBound, (*diagnosis).cpuBound),
		limitRule(report.DownstreamSaturated, (*diagnosis).downstreamSaturated),
	}},
	// More members would bring more CPU, unless one of these is in the way.
	{when: (*diagnosis).overloadIsCPU, explains: theOverload, rules: []groupRule{
		{report.HotPartition, (*diagnosis).hotPartition},
		{report.PartitionLimit, (*diagnosis).partitionLimit},
	}},
	// Where they say nothing, the cause may lie with a few members or partitions.
	{when: (*diagnosis).overloadUnexplained, explains: theOverload, rules: []groupRule{
		{report.SlowMember, (*diagnosis).slowMember},
		{report.HotPartition, (*diagnosis).hotPartition},
		{report.SlowMember, (*diagnosis).lateMember},
	}},
	// Failing that, it lies with the whole group.
	{prepare: (*diagnosis).prepareShift, when: (*diagnosis).overloadUnexplained, rules: []groupRule{
		{report.ScalingIneffective, (*diagnosis).scalingIneffective},
		shiftRule(report.TrafficSpike, (*diagnosis).trafficSpike),
		shiftRule(report.Slowdown, (*diagnosis).slowdown),
		shiftRule(report.UnderCapacity, (*diagnosis).underCapacity),
		{report.PartitionLimit, (*diagnosis).partitionLimitAfterShift},
	}},

	// Lesser causes, and guesses.
	{rules: []groupRule{
		{report.StuckPartition, (*diagnosis).starvedPartition},
		{report.OffsetRewind, (*diagnosis).rewindAsLesserCause},
		{report.RedeliveryLoop, (*diagnosis).someRecordsFail},
		{report.TrafficSpike, (*diagnosis).suspectedSpike},
		{report.Unassigned, (*diagnosis).suspectedUnassigned},
	}},

	// Tenants that are left behind. The rules above judged everyone else, whose trouble comes first.
	{rules: []groupRule{
		{report.TenantOutage, (*diagnosis).tenantOutage},
		{report.PoisonRecord, (*diagnosis).tenantBehindBadRecords},
		{report.TenantFlood, (*diagnosis).tenantFlood},
	}},

	// Harm done, and forecasts.
	{rules: []groupRule{
		{report.DataExpired, (*diagnosis).dataExpired},
		{report.DataExpired, (*diagnosis).archivedUnhandled},
		{report.RetentionRisk, (*diagnosis).retentionRisk},
		{report.PollRisk, (*diagnosis).pollRisk},
		{report.DiskRisk, (*diagnosis).diskRisk},
		{report.ObjectiveRisk, (*diagnosis).objectiveRisk},
	}},
}

var queueRules = []stage[*queueDiagnosis]{
	// The consumers have one root cause at most: the first that is found.
	{when: (*queueDiagnosis).seeksRootCause, rules: []queueRule{
		{report.RedeliveryLoop, (*queueDiagnosis).redeliveryLoop},
		{report.NoConsumers, (*queueDiagnosis).noConsumers},
		{report.PrefetchFull, (*queueDiagnosis).prefetchFull},
		{report.GroupStalled, (*queueDiagnosis).queueStalled},
		{report.TrafficSpike, (*queueDiagnosis).trafficSpike},
		{report.Slowdown, (*queueDiagnosis).slowdown},
		{report.UnderCapacity, (*queueDiagnosis).underCapacity},
	}},

	// The broker's own trouble, and forecasts.
	{rules: []queueRule{
		{report.PublishersBlocked, (*queueDiagnosis).publishersBlocked},
		{report.RetentionRisk, (*queueDiagnosis).retentionRisk},
		{report.ObjectiveRisk, (*queueDiagnosis).objectiveRisk},
	}},
}
