package metrics

import (
	"maps"
	"slices"

	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
)

// cluster is one of a view's.
type cluster struct {
	*board.Cluster
	view *board.View
}

var clusterFamilies = []family[cluster]{
	{"headway_cluster_info", "1, labelled with the cluster's own ID. Absent until that is known.", func(s series, c cluster) {
		if c.ID != "" {
			s.with("cluster_id", c.ID).count(1)
		}
	}},
	{"headway_cluster_blind", "1 while the cluster may have groups that the monitor cannot see, else 0.",
		func(s series, c cluster) { s.flag(c.view.Hides(board.Scope{"cluster": {c.Name}})) }},
	{"headway_cluster_stale", "1 while the latest round is too old to count, else 0.",
		func(s series, c cluster) { s.flag(c.Stale) }},
	{"headway_cluster_problem", "1 for each kind of failure that belongs to no one group.",
		func(s series, c cluster) { writeProblems(s, c.Report.Problems) }},
	{"headway_cluster_observed_timestamp_seconds", "When the latest round looked at the cluster.", func(s series, c cluster) {
		if c.Rounds > 0 {
			s.number(float64(c.Report.ObservedAt.UnixMilli()) / 1000)
		}
	}},
	{"headway_cluster_round_duration_seconds", "How long the latest round took.", func(s series, c cluster) {
		if c.Rounds > 0 {
			s.number(c.RoundTook.Seconds())
		}
	}},
	{"headway_cluster_interval_seconds", "The time between rounds.",
		func(s series, c cluster) { s.number(c.Interval.Seconds()) }},
	{"headway_cluster_rounds_total", "Rounds that have ended.",
		func(s series, c cluster) { s.count(int64(c.Rounds)) }},
	{"headway_cluster_incomplete_rounds_total", "Rounds in which something could not be measured.",
		func(s series, c cluster) { s.count(int64(c.IncompleteRounds)) }},
}

var diskFamilies = []family[*report.Disk]{
	{"headway_disk_size_bytes", "The size of the volume under a broker's log folder.",
		func(s series, d *report.Disk) { s.count(d.TotalBytes) }},
	{"headway_disk_usable_bytes", "The space that is left on the volume.",
		func(s series, d *report.Disk) { s.count(d.UsableBytes) }},
	{"headway_disk_full_in_seconds", "When the volume will be full. Absent unless it is filling steadily.",
		func(s series, d *report.Disk) { s.knownNumber(d.FullInSeconds) }},
}

func writeClusters(e *exposition, view *board.View) {
	writeFamilies(e, clusterFamilies, func(s series, visit func(series, cluster)) {
		for i := range view.Clusters {
			c := &view.Clusters[i]
			visit(s.with("cluster", c.Name), cluster{c, view})
		}
	})
	writeFamilies(e, diskFamilies, func(s series, visit func(series, *report.Disk)) {
		for i := range view.Report.Disks {
			d := &view.Report.Disks[i]
			visit(s.with("cluster", d.Cluster).withNumber("broker", d.Broker).with("dir", d.Dir), d)
		}
	})
}

func writeProblems(s series, problems []report.Problem) {
	writeSet(s, "kind", problems, func(p *report.Problem) string { return string(p.Kind) })
}

// writeSet writes a 1 for each distinct value that the items give to a label.
func writeSet[T any](s series, label string, items []T, value func(*T) string) {
	if len(items) == 0 {
		return
	}
	set := map[string]bool{}
	for i := range items {
		set[value(&items[i])] = true
	}
	for _, v := range slices.Sorted(maps.Keys(set)) {
		s.with(label, v).count(1)
	}
}
