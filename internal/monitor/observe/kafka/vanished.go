package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// groupMemory is what is kept of a group from the last round that could read it.
type groupMemory struct {
	kind report.Kind
	// commits are the partitions on which it had a commit, or may have had.
	commits []topicPartitions
	// topicsNamed says that its members had named their topics.
	topicsNamed bool
}

type topicPartitions struct {
	topic      string
	partitions []int32
}

// rememberGroups forgets every group but these.
func (o *Observer) rememberGroups(groups []*group) {
	remembered := make(map[string]groupMemory, len(groups))
	for _, g := range groups {
		memory := o.groups[g.Name]
		if g.Problem == nil {
			memory = groupMemory{commits: commitsIn(g.Positions), topicsNamed: !o.topicsUnnamed(g)}
		}
		memory.kind = g.Kind
		remembered[g.Name] = memory
	}
	o.groups = remembered
}

func commitsIn(all []snapshot.Position) (commits []topicPartitions) {
	for topic, positions := range snapshot.ByTopic(all) {
		partitions := make([]int32, 0, len(positions))
		for i := range positions {
			if p := &positions[i]; p.Committed.Known() || p.Unread {
				partitions = append(partitions, p.Partition)
			}
		}
		commits = append(commits, topicPartitions{topic, partitions})
	}
	return commits
}

// vanishedFrom returns the remembered commits that the group's ordered positions
// lack, but for those on topics that its members have left.
func (o *Observer) vanishedFrom(g *group) (vanished []topicPartitions) {
	for _, before := range o.groups[g.Name].commits {
		if g.subscribed != nil && !g.subscribed[before.topic] {
			continue
		}
		first, _ := slices.BinarySearchFunc(g.Positions, snapshot.Position{Topic: before.topic, Partition: -1}, comparePositions)
		rest := g.Positions[first:]
		gone := lists.Filter(before.partitions, func(partition int32) bool {
			for len(rest) > 0 && rest[0].Topic == before.topic && rest[0].Partition < partition {
				rest = rest[1:]
			}
			return len(rest) == 0 || rest[0].Topic != before.topic || rest[0].Partition != partition
		})
		if len(gone) > 0 && o.config.WantTopic(before.topic) {
			vanished = append(vanished, topicPartitions{before.topic, gone})
		}
	}
	return vanished
}

// readVanished asks by name for the commits that a group had and no longer shows.
// Asked for all, a broker leaves out alike those that are deleted and those on topics
// that we may not describe. Asked by name, it tells them apart.
func (o *Observer) readVanished(ctx context.Context, b *cluster.Broker, groups []*group) {
	readCommits(ctx, b, lists.Filter(groups, func(g *group) bool {
		sortPositions(g.Positions)
		g.only = o.vanishedFrom(g)
		return len(g.only) > 0
	}))
}

// deleted reports whether an error about a commit that was asked for by name means that its topic is gone.
func (g *group) deleted(code int16) bool {
	return g.only != nil && (code == kerr.UnknownTopicOrPartition.Code || code == kerr.UnknownTopicID.Code)
}

// askAboutAbsent asks a second broker about the topics that the first does not
// know. One that has just started may not have heard of them yet.
func (o *Observer) askAboutAbsent(ctx context.Context, found layout, names []string) {
	absent := lists.Filter(names, func(name string) bool {
		return name != offsetsTopic && found.topics[name] == nil && found.hidden[name] == nil
	})
	brokers := o.cluster.Reachable()
	if len(absent) == 0 || len(brokers) < 2 {
		return
	}
	second := brokers[len(brokers)-1] // AskAny begins with the first.
	response, err := cluster.Ask[*kmsg.MetadataResponse](ctx, second.Core(), o.cluster.LayoutRequest(absent))
	found.add(absent, response, err)
}
