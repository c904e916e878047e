package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/lists"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// The group states that need interpreting.
const (
	stateStable = "Stable"
	stateEmpty  = "Empty"
	stateDead   = "Dead"
)

var rebalancingStates = []string{"PreparingRebalance", "CompletingRebalance", "AwaitingSync", "Assigning", "Reconciling"}

// A describer knows the describe call of one kind of group. To the calls of
// the other kinds, a live group looks dead.
type describer struct {
	kind     report.Kind
	describe func(context.Context, *cluster.Conn, []*group) error
}

var describers = []describer{
	{report.Classic, describeClassic},
	{report.Consumer, describeConsumer},
	{report.Share, describeShare},
	{report.Streams, describeStreams},
}

// describe reads the state and members of groups that b coordinates.
func describe(ctx context.Context, b *cluster.Broker, groups []*group) {
	for _, g := range groups {
		if !slices.ContainsFunc(describers, func(d describer) bool { return d.kind == g.Kind }) {
			g.Problem = cluster.NewProblem(report.Unsupported, "Upgrade Headway, or leave the group out with a filter.",
				"group %s is of type %s, which Headway cannot measure", g.Name, g.Kind)
		}
	}
	for _, d := range describers {
		if batch := lists.Filter(groups, func(g *group) bool { return g.Kind == d.kind }); len(batch) > 0 {
			if err := d.describe(ctx, b.Core(), batch); err != nil {
				failAll(batch, b, err)
			}
		}
	}
	for _, d := range describers {
		d.retryAbsent(ctx, b, groups)
	}
	for _, g := range groups {
		if g.absent {
			g.State = stateEmpty
		}
		g.Rebalancing = slices.Contains(rebalancingStates, g.State)
		if g.State != stateStable || len(g.Members) == 0 {
			g.subscribed = nil
		}
	}
}

// retryAbsent tries this kind on groups that the call of their supposed kind
// does not know: they were not listed, or have migrated since.
func (d describer) retryAbsent(ctx context.Context, b *cluster.Broker, groups []*group) {
	absent := lists.Filter(groups, func(g *group) bool { return g.absent && g.Kind != d.kind })
	if len(absent) == 0 {
		return
	}
	trials := make([]*group, len(absent))
	for i, g := range absent {
		trials[i] = &group{Group: snapshot.Group{Name: g.Name, Kind: d.kind}, named: g.named, coordinator: b}
	}
	if d.describe(ctx, b.Core(), trials) != nil {
		return // The API is missing, or the connection has failed and reading the commits will say so.
	}
	for i, trial := range trials {
		if !trial.absent && !cluster.Unsupported(trial.err) {
			*absent[i] = *trial
		}
	}
}

// begin records what every kind of description starts with.
func (g *group) begin(state string) {
	g.State = state
	g.absent = state == stateDead
	g.subscribed = map[string]bool{}
}

func (g *group) join(id string, instanceID *string, clientID, host string) {
	member := snapshot.Member{ID: id, ClientID: clientID, Host: host}
	if instanceID != nil {
		member.InstanceID = *instanceID
	}
	g.Members = append(g.Members, member)
}

func (g *group) subscribe(topics ...string) {
	if g.subscribed == nil {
		return
	}
	for _, topic := range topics {
		g.subscribed[topic] = true
	}
}

// assign also counts as subscribing, which covers subscriptions by pattern.
func (g *group) assign(a assignment) {
	g.assigned = append(g.assigned, a)
	g.subscribe(a.topic)
}

func describeClassic(ctx context.Context, conn *cluster.Conn, groups []*group) error {
	type answer = kmsg.DescribeGroupsResponseGroup
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = namesOf(groups)
	response, err := cluster.Ask[*kmsg.DescribeGroupsResponse](ctx, conn, request)
	if err != nil {
		return err
	}
	eachAnswer(groups, response.Groups, func(a *answer) (string, int16) { return a.Group, a.ErrorCode }, func(g *group, a *answer) {
		g.begin(a.State)
		g.protocol = a.ProtocolType
		if g.coordinatesOnly() {
			g.subscribed = nil
		}
		g.Members, g.assigned = slices.Grow(g.Members, len(a.Members)), slices.Grow(g.assigned, len(a.Members))
		for i := range a.Members {
			m := &a.Members[i]
			g.join(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
			if !g.coordinatesOnly() && g.State == stateStable {
				g.decodeClassicMember(m)
			}
		}
	})
	return nil
}

// decodeClassicMember reads the bytes that clients write and brokers only pass on.
func (g *group) decodeClassicMember(m *kmsg.DescribeGroupsResponseGroupMember) {
	// Some clients claim a version whose later fields they leave out. The topics come first.
	var subscription kmsg.ConsumerMemberMetadata
	err := subscription.ReadFrom(m.ProtocolMetadata)
	if err != nil && (len(subscription.Topics) == 0 || slices.Contains(subscription.Topics, "")) {
		g.subscribed = nil
	}
	g.subscribe(subscription.Topics...)

	if len(m.MemberAssignment) == 0 {
		return
	}
	var assigned kmsg.ConsumerMemberAssignment
	if err := assigned.ReadFrom(m.MemberAssignment); err != nil {
		g.subscribed = nil
		g.Gaps = addProblem(g.Gaps, cluster.NewProblem(report.Failed, "Check the client library of the group's members.",
			"group %s has a member whose assignment is not in the consumer protocol's format", g.Name))
		return
	}
	for _, t := range assigned.Topics {
		g.assign(assignment{owner: m.MemberID, topic: t.Topic, partitions: t.Partitions})
	}
}

func describeConsumer(ctx context.Context, conn *cluster.Conn, groups []*group) error {
	type answer = kmsg.ConsumerGroupDescribeResponseGroup
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = namesOf(groups)
	response, err := cluster.Ask[*kmsg.ConsumerGroupDescribeResponse](ctx, conn, request)
	if err != nil {
		return err
	}
	eachAnswer(groups, response.Groups, func(a *answer) (string, int16) { return a.Group, a.ErrorCode }, func(g *group, a *answer) {
		g.begin(a.State)
		g.Epoch = maybe.Of(a.Epoch)
		for i := range a.Members {
			m := &a.Members[i]
			g.join(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
			g.subscribe(m.SubscribedTopics...)
			for _, t := range m.Assignment.TopicPartitions {
				g.assign(assignment{owner: m.MemberID, topic: t.Topic, topicID: t.TopicID, partitions: t.Partitions})
			}
		}
	})
	return nameAssignedTopics(ctx, conn, groups)
}

// nameAssignedTopics looks up the topics that a broker has given by ID alone.
func nameAssignedTopics(ctx context.Context, conn *cluster.Conn, groups []*group) error {
	named := map[[16]byte]string{}
	request := cluster.MetadataRequest([]string{})
	for _, g := range groups {
		for _, a := range g.assigned {
			if _, asked := named[a.topicID]; a.topic == "" && !asked {
				named[a.topicID] = ""
				request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{TopicID: a.topicID})
			}
		}
	}
	if len(named) == 0 {
		return nil
	}
	response, err := cluster.Ask[*kmsg.MetadataResponse](ctx, conn, request)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		if t.Topic != nil {
			named[t.TopicID] = *t.Topic
		}
	}
	for _, g := range groups {
		for i := range g.assigned {
			a := &g.assigned[i]
			a.topic = cmp.Or(a.topic, named[a.topicID])
			g.subscribe(a.topic)
			if a.topic == "" {
				g.Gaps = addProblem(g.Gaps, cluster.ReadProblem("a topic of group "+g.Name, kerr.UnknownTopicID))
			}
		}
		g.assigned = slices.DeleteFunc(g.assigned, func(a assignment) bool { return a.topic == "" })
	}
	return nil
}

func describeShare(ctx context.Context, conn *cluster.Conn, groups []*group) error {
	type answer = kmsg.ShareGroupDescribeResponseGroup
	request := kmsg.NewPtrShareGroupDescribeRequest()
	request.GroupIDs = namesOf(groups)
	response, err := cluster.Ask[*kmsg.ShareGroupDescribeResponse](ctx, conn, request)
	if err != nil {
		return err
	}
	eachAnswer(groups, response.Groups, func(a *answer) (string, int16) { return a.GroupID, a.ErrorCode }, func(g *group, a *answer) {
		g.begin(a.GroupState)
		g.Epoch = maybe.Of(a.GroupEpoch)
		for i := range a.Members {
			m := &a.Members[i]
			g.join(m.MemberID, nil, m.ClientID, m.ClientHost)
			g.subscribe(m.SubscribedTopicNames...)
			for _, t := range m.Assignment.TopicPartitions {
				g.assign(assignment{topic: t.Topic, topicID: t.TopicID, partitions: t.Partitions})
			}
		}
	})
	return nameAssignedTopics(ctx, conn, groups)
}

func describeStreams(ctx context.Context, conn *cluster.Conn, groups []*group) error {
	type answer = kmsg.StreamsGroupDescribeResponseGroup
	request := kmsg.NewPtrStreamsGroupDescribeRequest()
	request.Groups = namesOf(groups)
	response, err := cluster.Ask[*kmsg.StreamsGroupDescribeResponse](ctx, conn, request)
	if err != nil {
		return err
	}
	eachAnswer(groups, response.Groups, func(a *answer) (string, int16) { return a.Group, a.ErrorCode }, func(g *group, a *answer) {
		g.begin(a.State)
		g.Epoch = maybe.Of(a.Epoch)
		sources := sourceTopics(a.Topology)
		if len(sources) == 0 {
			g.subscribed = nil
		}
		for _, topics := range sources {
			g.subscribe(topics...)
		}
		for i := range a.Members {
			m := &a.Members[i]
			g.join(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
			for _, task := range m.Assignment.ActiveTasks {
				for _, topic := range sources[task.SubtopologyID] {
					g.assign(assignment{owner: m.MemberID, topic: topic, partitions: task.Partitions})
				}
			}
		}
	})
	return nil
}

// sourceTopics maps each subtopology to the topics that its tasks read.
func sourceTopics(topology *kmsg.StreamsGroupDescribeResponseGroupTopology) map[string][]string {
	if topology == nil {
		return nil
	}
	sources := map[string][]string{}
	for _, sub := range topology.Subtopologies {
		topics := slices.Clone(sub.SourceTopics)
		for _, repartition := range sub.RepartitionSourceTopics {
			topics = append(topics, repartition.Topic)
		}
		sources[sub.SubtopologyID] = topics
	}
	return sources
}
