package metrics

import (
	"cmp"
	"iter"
	"slices"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/report"
)

// noCommit is kafka_exporter's offset and lag for a partition without a commit.
const noCommit = -1

var exporterClusterFamilies = []family[*report.Inventory]{
	{"kafka_brokers", "Brokers that the cluster lists.",
		func(s series, in *report.Inventory) { s.count(int64(len(in.Brokers))) }},
	{"kafka_broker_info", "1 for each broker.", func(s series, in *report.Inventory) {
		for _, b := range in.Brokers {
			s.with("address", b.Address).withNumber("id", b.ID).count(1)
		}
	}},
	{"kafka_topic_partitions", "The topic's partitions.", func(s series, in *report.Inventory) {
		for _, t := range in.Topics {
			s.with("topic", t.Name).count(int64(len(t.Logs)))
		}
	}},
	{"kafka_topic_partition_current_offset", "The partition's end offset.",
		eachLog(func(s series, log *report.Log) { s.knownCount(log.End) })},
	{"kafka_topic_partition_oldest_offset", "The partition's start offset.",
		eachLog(func(s series, log *report.Log) { s.knownCount(log.Start) })},
	{"kafka_topic_partition_leader", "The ID of the partition's leader.", eachLog(func(s series, log *report.Log) {
		if id, led := log.Leader.Get(); led {
			s.count(int64(id))
		}
	})},
	{"kafka_topic_partition_leader_is_preferred", "1 while the first replica leads, else 0.",
		eachLog(func(s series, log *report.Log) {
			s.flag(len(log.Replicas) > 0 && log.Leader == maybe.Of(log.Replicas[0]))
		})},
	{"kafka_topic_partition_replicas", "The partition's replicas.",
		eachLog(func(s series, log *report.Log) { s.count(int64(len(log.Replicas))) })},
	{"kafka_topic_partition_in_sync_replica", "The partition's replicas that are in sync.",
		eachLog(func(s series, log *report.Log) { s.count(int64(len(log.InSync))) })},
	{"kafka_topic_partition_under_replicated_partition", "1 while a replica is out of sync, else 0.",
		eachLog(func(s series, log *report.Log) { s.flag(len(log.InSync) < len(log.Replicas)) })},
}

// exporterGroup is a group, and its cluster's topics if they could be listed.
type exporterGroup struct {
	*report.Group
	inventory *report.Inventory
}

var exporterGroupFamilies = []family[exporterGroup]{
	{"kafka_consumergroup_members", "The group's members.", func(s series, g exporterGroup) { writeMembers(s, g.Group) }},
	{"kafka_consumergroup_current_offset", "The committed offset, or -1 without one.",
		eachPosition(func(s series, p position) { s.count(p.committed) })},
	{"kafka_consumergroup_lag", "The end offset minus the committed one, or -1 without a commit.",
		eachPosition(func(s series, p position) { s.knownCount(p.lag()) })},
	{"kafka_consumergroup_current_offset_sum", "The sum of kafka_consumergroup_current_offset, with each -1.",
		sumOfPositions(func(p position) maybe.Value[int64] { return maybe.Of(p.committed) })},
	{"kafka_consumergroup_lag_sum", "The sum of kafka_consumergroup_lag over the partitions with a commit.",
		sumOfPositions(func(p position) maybe.Value[int64] {
			if p.committed == noCommit {
				return maybe.Value[int64]{}
			}
			return p.lag()
		})},
}

// writeKafkaExporter labels by cluster only if there are several: that tool
// has no such label, and its users often add their own when they scrape it.
func writeKafkaExporter(e *exposition, clusters []board.Cluster) {
	ofCluster := func(s series, c *board.Cluster) series {
		if len(clusters) > 1 {
			return s.with("cluster", c.Name)
		}
		return s
	}
	writeFamilies(e, exporterClusterFamilies, func(s series, visit func(series, *report.Inventory)) {
		for i := range clusters {
			if c := &clusters[i]; c.Report.Inventory != nil {
				visit(ofCluster(s, c), c.Report.Inventory)
			}
		}
	})
	writeFamilies(e, exporterGroupFamilies, func(s series, visit func(series, exporterGroup)) {
		for i := range clusters {
			s, r := ofCluster(s, &clusters[i]), clusters[i].Report
			for j := range r.Groups {
				// Share groups and queues have no committed offsets to subtract.
				if g := &r.Groups[j]; g.HasCommits() {
					visit(s.with("consumergroup", g.Name), exporterGroup{g, r.Inventory})
				}
			}
		}
	})
}

func eachLog(write func(series, *report.Log)) func(series, *report.Inventory) {
	return func(s series, in *report.Inventory) {
		for _, t := range in.Topics {
			s := s.with("topic", t.Name)
			for i := range t.Logs {
				write(s.withNumber("partition", int32(i)), &t.Logs[i])
			}
		}
	}
}

func eachPosition(write func(series, position)) func(series, exporterGroup) {
	return func(s series, g exporterGroup) {
		for t := range topicsOf(g.Group) {
			s := s.with("topic", t[0].Topic)
			for p := range g.positions(t) {
				write(s.withNumber("partition", p.partition), p)
			}
		}
	}
}

// sumOfPositions differs from kafka_exporter in one thing: a sum of nothing is absent, not 0.
func sumOfPositions(figure func(position) maybe.Value[int64]) func(series, exporterGroup) {
	return func(s series, g exporterGroup) {
		for t := range topicsOf(g.Group) {
			var sum maybe.Value[int64]
			for p := range g.positions(t) {
				if n, known := figure(p).Get(); known {
					sum = maybe.Of(sum.Or(0) + n)
				}
			}
			s.with("topic", t[0].Topic).knownCount(sum)
		}
	}
}

// position is a group's place on a partition, as kafka_exporter sees it.
type position struct {
	partition int32
	committed int64
	end       maybe.Value[int64]
}

func (p position) lag() maybe.Value[int64] {
	switch end, known := p.end.Get(); {
	case !known:
		return maybe.Value[int64]{}
	case p.committed == noCommit:
		return maybe.Of[int64](noCommit)
	default:
		return maybe.Of(end - p.committed)
	}
}

// positions yields nothing for a topic without any commit, and otherwise every
// partition whose commit could be read, assigned or not.
func (g exporterGroup) positions(t topic) iter.Seq[position] {
	return func(yield func(position) bool) {
		if !slices.ContainsFunc(t, func(p report.Partition) bool { return p.Committed.Known() }) {
			return
		}
		for i := range t {
			p := &t[i]
			if (p.Committed.Known() || measured(p)) && !yield(position{p.Partition, p.Committed.Or(noCommit), p.End}) {
				return
			}
		}
		listed := 0
		for number, log := range g.logsOf(t[0].Topic) {
			if listed < len(t) && int(t[listed].Partition) == number {
				listed++
			} else if !yield(position{int32(number), noCommit, log.End}) {
				return
			}
		}
	}
}

func (g exporterGroup) logsOf(name string) []report.Log {
	if g.inventory == nil {
		return nil
	}
	i, found := slices.BinarySearchFunc(g.inventory.Topics, name, func(t report.Topic, name string) int {
		return cmp.Compare(t.Name, name)
	})
	if !found {
		return nil
	}
	return g.inventory.Topics[i].Logs
}
