package metrics

import (
	"slices"
	"strconv"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

var groupFamilies = []family[*report.Group]{
	{"headway_group_info", "1 for each group, labelled with its kind.",
		func(s series, g *report.Group) { s.with("kind", string(g.Kind)).count(1) }},
	{"headway_group_owner", "1 for each group that has an owner, to join on.", func(s series, g *report.Group) {
		if g.Owner != "" {
			s.with("owner", g.Owner).count(1)
		}
	}},
	{"headway_group_quiet", "1 for each group that may send no alerts, or only warnings.", func(s series, g *report.Group) {
		if limit := g.MaySend(); limit != report.CriticalAlerts {
			s.with("alerts", string(limit)).count(1)
		}
	}},
	{"headway_group_status", "1 for the status that the group has now.",
		func(s series, g *report.Group) { s.with("status", string(g.Status)).count(1) }},
	{"headway_group_cause", "1 for the root cause of the group's trouble.", writeCause},
	{"headway_group_finding", "1 for each cause among the group's findings, forecasts included.", func(s series, g *report.Group) {
		writeSet(s, "cause", g.Findings, func(f *report.Finding) string { return string(f.Cause) })
	}},
	{"headway_group_problem", "1 for each kind of failure to measure the group.",
		func(s series, g *report.Group) { writeProblems(s, g.Problems) }},
	{"headway_group_warming_up", "1 while the group has been watched for less than the window, so that a cause may not show yet.",
		func(s series, g *report.Group) {
			if g.WarmingUp {
				s.count(1)
			}
		}},
	{"headway_group_urgent", "1 while the group is stalled, and will pass its objective within the reaction time.",
		func(s series, g *report.Group) {
			if g.Urgent {
				s.count(1)
			}
		}},
	{"headway_group_undecided", "1 while the evidence fits several verdicts, and watching on may tell them apart.",
		func(s series, g *report.Group) {
			if g.Undecided {
				s.count(1)
			}
		}},
	{"headway_group_caught_up", "1 while the group is unknown only for offsets that transactions may have left.",
		func(s series, g *report.Group) {
			if g.CaughtUp() {
				s.count(1)
			}
		}},
	{"headway_group_leaderless", "1 while the group cannot read, since partitions of its own have no leader.",
		func(s series, g *report.Group) {
			if g.Leaderless() {
				s.count(1)
			}
		}},
	{"headway_group_limited", "1 while an optional fact about the group is missing, and whether a right to one was revoked.", writeLimited},
	{"headway_group_members", "The group's members.", writeMembers},

	{"headway_group_lag", "End offsets minus committed offsets.",
		func(s series, g *report.Group) { s.knownCount(g.Lag) }},
	{"headway_group_backlog", "Offsets that are still there to process.",
		func(s series, g *report.Group) { s.knownCount(g.Backlog) }},
	{"headway_group_expired", "Offsets that were deleted before the group read them.",
		func(s series, g *report.Group) { s.knownCount(g.Expired) }},
	{"headway_group_uncommitted", "Offsets retained on assigned partitions that have no commit.",
		func(s series, g *report.Group) { s.knownCount(g.Uncommitted) }},
	{"headway_group_unmeasured_partitions", "Partitions that the group's figures leave out.",
		func(s series, g *report.Group) {
			if g.HasPartitions() {
				s.count(int64(g.UnmeasuredPartitions))
			}
		}},
	{"headway_group_time_lag_seconds", "How long the oldest record of the backlog has waited.",
		func(s series, g *report.Group) { s.knownNumber(g.TimeLagSeconds) }},
	{"headway_group_time_lag_error_seconds", "How far off the time lag may be. Absent when nothing bounds that.",
		func(s series, g *report.Group) { s.knownNumber(g.TimeLagErrorSeconds) }},
	{"headway_group_time_lag_at_least_seconds", "The wait that is proved, whatever is in doubt about other partitions.",
		func(s series, g *report.Group) { s.knownNumber(g.TimeLagAtLeastSeconds) }},
	{"headway_group_time_lag_at_most_seconds", "The longest that the wait may be. Absent when nothing bounds it.",
		func(s series, g *report.Group) { s.knownNumber(g.TimeLagAtMostSeconds) }},
	{"headway_group_usual_wait_seconds", "How long records wait by design, as for a periodic job. Absent when they do not.",
		func(s series, g *report.Group) { s.knownNumber(g.UsualWaitSeconds) }},

	{"headway_group_left_behind_tenants", "Tenants that are left behind, by reason: the most on any one partition.",
		func(s series, g *report.Group) {
			t := g.Tenants.OrUnknown()
			write := func(reason string, count maybe.Value[int]) {
				if n, known := count.Get(); known {
					s.with("reason", reason).count(int64(n))
				}
			}
			write("blocked", t.Blocked)
			write("down", t.Down)
			write("flooding", t.Flooding)
		}},
	{"headway_group_left_behind_backlog", "The backlog of the tenants that are left behind. Absent when none is.",
		func(s series, g *report.Group) { s.knownCount(g.Tenants.OrUnknown().LeftBehind.Backlog) }},
	{"headway_group_left_behind_time_lag_seconds", "The time lag of the tenants that are left behind. Absent when none is.",
		func(s series, g *report.Group) { s.knownNumber(g.Tenants.OrUnknown().LeftBehind.TimeLagSeconds) }},
	{"headway_group_others_backlog", "Everyone else's backlog, while tenants are left behind.",
		func(s series, g *report.Group) { s.knownCount(g.Tenants.OrUnknown().Others.Backlog) }},
	{"headway_group_others_time_lag_seconds", "Everyone else's time lag, while tenants are left behind.",
		func(s series, g *report.Group) { s.knownNumber(g.Tenants.OrUnknown().Others.TimeLagSeconds) }},

	{"headway_queue_ready", "Messages that wait for a consumer.",
		func(s series, g *report.Group) { s.knownCount(g.QueueState().Ready) }},
	{"headway_queue_unacknowledged", "Messages that consumers hold and have not acknowledged.",
		func(s series, g *report.Group) { s.knownCount(g.QueueState().Unacknowledged) }},

	{"headway_group_in_per_second", "Offsets produced each second, over the window.",
		func(s series, g *report.Group) { s.knownNumber(g.InPerSecond) }},
	{"headway_group_out_per_second", "Offsets committed each second, over the window.",
		func(s series, g *report.Group) { s.knownNumber(g.OutPerSecond) }},
	{"headway_group_growth_per_second", "The trend of the backlog's troughs: 0 within noise.",
		func(s series, g *report.Group) { s.knownNumber(g.GrowthPerSecond) }},
	{"headway_group_catch_up_seconds", "When the backlog will be gone. Absent unless it is shrinking.",
		func(s series, g *report.Group) { s.knownNumber(g.CatchUpSeconds) }},
	{"headway_group_data_loss_in_seconds", "The earliest that retention could delete an unread record, if the group stopped.",
		func(s series, g *report.Group) { s.knownNumber(g.DataLossInSeconds) }},
	{"headway_group_commit_interval_seconds", "How often the group usually commits.",
		func(s series, g *report.Group) { s.knownNumber(g.CommitIntervalSeconds) }},

	{"headway_group_advised_replicas", "The replicas that the group should have.", func(s series, g *report.Group) {
		if n, known := g.Scale.Replicas.Get(); known {
			s.count(int64(n))
		}
	}},
	{"headway_group_replica_capacity_per_second", "What one replica was seen to handle while it was behind.",
		func(s series, g *report.Group) { s.knownNumber(g.Scale.CapacityPerSecond) }},

	{"headway_group_objective_seconds", "The time lag that the group must stay under.",
		func(s series, g *report.Group) { s.number(g.ObjectiveSeconds) }},
	{"headway_group_objective_topic", "1 for the topic that the group is judged by, where topics have their own objectives.",
		func(s series, g *report.Group) {
			if g.ObjectiveTopic != "" {
				s.with("topic", g.ObjectiveTopic).count(1)
			}
		}},
	{"headway_group_reaction_time_seconds", "How far ahead the group's forecasts look.",
		func(s series, g *report.Group) { s.number(g.ReactionTimeSeconds) }},
}

func writeGroups(e *exposition, groups []report.Group) {
	writeFamilies(e, groupFamilies, func(s series, visit func(series, *report.Group)) {
		for i := range groups {
			visit(s.ofGroup(&groups[i]), &groups[i])
		}
	})
}

func (s series) ofGroup(g *report.Group) series {
	s = s.with("cluster", g.Cluster).with("group", g.Name)
	if g.Vhost != "" {
		s = s.with("vhost", g.Vhost)
	}
	return s
}

func writeCause(s series, g *report.Group) {
	if len(g.Findings) == 0 {
		return
	}
	root := &g.Findings[0]
	s.with("cause", string(root.Cause)).with("certainty", string(root.Certainty)).
		with("scaling_helps", strconv.FormatBool(root.ScalingHelps)).count(1)
}

func writeLimited(s series, g *report.Group) {
	if slices.ContainsFunc(g.Notes, func(n report.Note) bool { return n.Code == report.Limited }) {
		s.with("revoked", strconv.FormatBool(slices.ContainsFunc(g.Notes, func(n report.Note) bool { return n.Revoked }))).count(1)
	}
}

func writeMembers(s series, g *report.Group) {
	if n, known := g.Members.Get(); known {
		s.count(int64(n))
	}
}
