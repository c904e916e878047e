package kafka

import (
	"context"
	"slices"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// confirmExpired reads again the commits that lie below their logs' starts. The starts
// were read later, and Kafka Streams deletes records as soon as it has committed them.
func confirmExpired(ctx context.Context, groups []*group, found layout) {
	work := map[*cluster.Broker][]*group{}
	originals := map[*group]*group{}
	for _, g := range groups {
		if expired := found.expiredCommits(g); len(expired) > 0 {
			again := &group{Group: snapshot.Group{Name: g.Name, Kind: g.Kind}, only: expired}
			work[g.coordinator] = append(work[g.coordinator], again)
			originals[again] = g
		}
	}
	inParallel(work, func(b *cluster.Broker, groups []*group) {
		for batch := range slices.Chunk(groups, cluster.GroupsPerRequest) {
			readCommits(ctx, b, batch)
		}
	})
	for again, g := range originals {
		g.renewCommits(again, found)
	}
}

func (l layout) expiredCommits(g *group) (expired []topicPartitions) {
	for topic, positions := range snapshot.ByTopic(g.Positions) {
		var partitions []int32
		logs := l.topics[topic].Logs
		for i := range positions {
			if p := &positions[i]; belowStart(p, &logs[p.Partition]) {
				partitions = append(partitions, p.Partition)
			}
		}
		if len(partitions) > 0 {
			expired = append(expired, topicPartitions{topic, partitions})
		}
	}
	return expired
}

func belowStart(p *snapshot.Position, log *snapshot.Log) bool {
	committed, known := p.Committed.Get()
	return known && log.Problem == nil && committed < log.Start
}

// renewCommits takes in a second reading. A commit that could not be read again proves nothing, and so is unread.
func (g *group) renewCommits(again *group, found layout) {
	if again.Problem != nil {
		g.Gaps = addProblem(g.Gaps, again.Problem)
	}
	for i := range again.Gaps {
		g.Gaps = addProblem(g.Gaps, &again.Gaps[i])
	}
	slices.SortFunc(again.Positions, comparePositions)
	for i := range g.Positions {
		p := &g.Positions[i]
		log := &found.topics[p.Topic].Logs[p.Partition]
		if !belowStart(p, log) {
			continue
		}
		j, answered := slices.BinarySearchFunc(again.Positions, *p, comparePositions)
		switch {
		case again.Problem != nil || answered && again.Positions[j].Unread:
			p.Unread, p.Committed = true, maybe.Value[int64]{}
		case answered:
			fresh := &again.Positions[j]
			// The end is now the older figure, so a commit past it means only that the group has reached it.
			p.Committed = maybe.Of(min(fresh.Committed.Or(0), log.End))
			p.Metadata, p.Epoch, p.ShareLag = fresh.Metadata, fresh.Epoch, fresh.ShareLag
		}
	}
}
