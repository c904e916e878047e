package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// readCommits reads where the described groups stand: on every topic, or only on those that are asked for.
func readCommits(ctx context.Context, b *cluster.Broker, groups []*group) {
	consumers := lists.Filter(groups, func(g *group) bool { return g.Problem == nil && g.Kind != report.Share })
	batchOrEach(consumers, func(groups []*group) bool { return fetchOffsets(ctx, b, groups) })
	if shares := lists.Filter(groups, func(g *group) bool { return g.Problem == nil && g.Kind == report.Share }); len(shares) > 0 {
		fetchShareOffsets(ctx, b, shares)
	}
}

func fetchOffsets(ctx context.Context, b *cluster.Broker, groups []*group) (batched bool) {
	const (
		firstVersionForAllTopics = 2
		firstBatchVersion        = 8
		lastVersionWithNames     = 9
	)
	type answer = kmsg.OffsetFetchResponseGroup
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = groups[0].Name
	for _, g := range groups {
		entry := kmsg.NewOffsetFetchRequestGroup()
		entry.Group = g.Name
		for _, t := range g.only {
			entry.Topics = append(entry.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.topic, Partitions: t.partitions})
		}
		request.Groups = append(request.Groups, entry)
	}
	for _, t := range groups[0].only {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: t.topic, Partitions: t.partitions})
	}
	response, err := cluster.Ask[*kmsg.OffsetFetchResponse](ctx, b.Core(), cluster.UpTo(request, lastVersionWithNames))
	if err == nil && response.Version < firstVersionForAllTopics { // Its empty answer would pass for "no commits".
		err = kerr.UnsupportedVersion
	}
	if err != nil {
		failAll(groups, b, err)
		return true
	}
	batched = response.Version >= firstBatchVersion
	if !batched {
		groups = groups[:1]
		response.Groups = []answer{asBatchEntry(groups[0].Name, response)}
	}
	eachAnswer(groups, response.Groups, func(a *answer) (string, int16) { return a.Group, a.ErrorCode }, func(g *group, a *answer) {
		// Positions are several times as large as the answers, and so slower to sort.
		slices.SortFunc(a.Topics, func(a, b kmsg.OffsetFetchResponseGroupTopic) int { return strings.Compare(a.Topic, b.Topic) })
		count := 0
		for _, t := range a.Topics {
			sortAnswers(t.Partitions)
			count += len(t.Partitions)
		}
		g.Positions = slices.Grow(g.Positions, count)
		for _, t := range a.Topics {
			for _, p := range t.Partitions {
				position := g.addPosition(t.Topic, p.Partition, p.Offset, p.ErrorCode)
				if position == nil {
					continue
				}
				position.Epoch = p.LeaderEpoch
				if p.Metadata != nil {
					position.Metadata = *p.Metadata
				}
			}
		}
	})
	return batched
}

// sortAnswers orders them by partition. A group mostly has all of a topic, and
// then each can be swapped straight to its place.
func sortAnswers(answers []kmsg.OffsetFetchResponseGroupTopicPartition) {
	for i := range answers {
		for int(answers[i].Partition) != i {
			to := answers[i].Partition
			if to < 0 || int(to) >= len(answers) || answers[to].Partition == to {
				slices.SortFunc(answers, func(a, b kmsg.OffsetFetchResponseGroupTopicPartition) int {
					return cmp.Compare(a.Partition, b.Partition)
				})
				return
			}
			answers[i], answers[to] = answers[to], answers[i]
		}
	}
}

// asBatchEntry gives an old broker's answer about one group the newer shape.
func asBatchEntry(name string, response *kmsg.OffsetFetchResponse) kmsg.OffsetFetchResponseGroup {
	entry := kmsg.OffsetFetchResponseGroup{Group: name, ErrorCode: response.ErrorCode}
	for _, t := range response.Topics {
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition(p))
		}
		entry.Topics = append(entry.Topics, topic)
	}
	return entry
}

func fetchShareOffsets(ctx context.Context, b *cluster.Broker, groups []*group) {
	const firstVersionWithLag = 1
	type answer = kmsg.DescribeShareGroupOffsetsResponseGroup
	request := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	for _, g := range groups {
		entry := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: g.Name}
		for _, t := range g.only {
			entry.Topics = append(entry.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: t.topic, Partitions: t.partitions})
		}
		request.Groups = append(request.Groups, entry)
	}
	response, err := cluster.Ask[*kmsg.DescribeShareGroupOffsetsResponse](ctx, b.Core(), request)
	if err != nil {
		failAll(groups, b, err)
		return
	}
	eachAnswer(groups, response.Groups, func(a *answer) (string, int16) { return a.GroupID, a.ErrorCode }, func(g *group, a *answer) {
		for _, t := range a.Topics {
			for _, p := range t.Partitions {
				position := g.addPosition(t.Topic, p.Partition, p.StartOffset, p.ErrorCode)
				if position != nil && !position.Unread && response.Version >= firstVersionWithLag && p.Lag >= 0 {
					position.ShareLag = maybe.Of(p.Lag)
				}
			}
		}
	})
}

// addPosition records a commit or the failure to read one. It returns nil when
// the broker says that there is none.
func (g *group) addPosition(topic string, partition int32, offset int64, code int16) *snapshot.Position {
	position := snapshot.Position{Topic: topic, Partition: partition, Epoch: leaderepoch.None}
	switch {
	case g.deleted(code):
		return nil
	case code == kerr.TopicAuthorizationFailed.Code:
		position.Unread = true
		g.Gaps = addProblem(g.Gaps, denied("Describe", "topic", topic))
	case code != 0:
		position.Unread = true
		g.Gaps = addProblem(g.Gaps, cluster.ReadProblem("the commits on topic "+topic, kerr.ErrorForCode(code)))
	case offset < 0:
		return nil
	default:
		position.Committed = maybe.Of(offset)
	}
	g.Positions = append(g.Positions, position)
	return &g.Positions[len(g.Positions)-1]
}

// joinPositions joins the commits with the assignments, and filters and orders them.
func (g *group) joinPositions(wantTopic func(string) bool) {
	if g.Problem != nil {
		return
	}
	g.Joined = g.Kind != report.Classic || g.protocol == consumerProtocol
	sortPositions(g.Positions)
	committed := maps.Collect(snapshot.ByTopic(g.Positions))
	var uncommitted []snapshot.Position
	for _, a := range g.assigned {
		positions := committed[a.topic]
		for _, partition := range a.partitions {
			i := int(partition) // A group mostly has all of a topic.
			if i < 0 || i >= len(positions) || positions[i].Partition != partition {
				i = sort.Search(len(positions), func(i int) bool { return positions[i].Partition >= partition })
			}
			if i < len(positions) && positions[i].Partition == partition {
				positions[i].Owner = a.owner
			} else {
				uncommitted = append(uncommitted, snapshot.Position{Topic: a.topic, Partition: partition, Owner: a.owner})
			}
		}
	}
	if len(uncommitted) > 0 {
		g.Positions = append(g.Positions, uncommitted...)
		slices.SortFunc(g.Positions, comparePositions)
		g.Positions = slices.CompactFunc(g.Positions, func(a, b snapshot.Position) bool { return comparePositions(a, b) == 0 })
	}

	kept := g.Positions[:0]
	for topic, positions := range snapshot.ByTopic(g.Positions) {
		if !wantTopic(topic) {
			g.filtered = true
			continue
		}
		if g.subscribed != nil && !g.subscribed[topic] {
			for i := range positions {
				positions[i].Unsubscribed = true
			}
		}
		kept = append(kept, positions...)
	}
	g.Positions = kept
	g.Subscribed = lists.Filter(slices.Sorted(maps.Keys(g.subscribed)), func(topic string) bool { return topic != "" && wantTopic(topic) })
}

// sortPositions looks first, since they mostly come in order and a sort copies two for every comparison.
func sortPositions(positions []snapshot.Position) {
	for i := 1; i < len(positions); i++ {
		if a, b := &positions[i-1], &positions[i]; a.Topic == b.Topic && a.Partition > b.Partition || a.Topic > b.Topic {
			slices.SortFunc(positions, comparePositions)
			return
		}
	}
}

func comparePositions(a, b snapshot.Position) int {
	if a.Topic != b.Topic {
		return strings.Compare(a.Topic, b.Topic)
	}
	return cmp.Compare(a.Partition, b.Partition)
}
