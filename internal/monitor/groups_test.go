package monitor_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// watchListed watches whichever of the groups the brokers list.
func watchListed(t *testing.T, c *kafkatest.Cluster, groups ...string) *watcher {
	t.Helper()
	return watchWith(t, kafka.Config{Brokers: c.Addrs(), WantGroup: func(name string) bool { return slices.Contains(groups, name) }},
		assess.Settings{})
}

// listing replaces what kfake's brokers list.
func listing(c *kafkatest.Cluster, groups ...kmsg.ListGroupsResponseGroup) {
	control(c, func(request *kmsg.ListGroupsRequest) kmsg.Response {
		response := request.ResponseKind().(*kmsg.ListGroupsResponse)
		response.Groups = groups
		return response
	})
}

func TestBrokerDeletedGroupsAndTopicsDisappear(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	doomed, doomedTopic := lagging(t, c, 5, recent(10)...)
	lasting, _ := lagging(t, c, 7, recent(10)...)
	c.Commit(t, lasting, doomedTopic, offsets{0: 1})
	w := watchListed(t, c, doomed, lasting)
	known(t, "lag on both topics", w.group(lasting).Lag, 12)

	_, err := c.Admin(t).DeleteGroup(t.Context(), doomed)
	must(t, err)
	if r := w.round(); find(r, doomed) != nil || len(r.Problems) > 0 {
		t.Errorf("after deleting group %s the report is %s", doomed, dump(r))
	}

	_, err = c.Admin(t).DeleteTopic(t.Context(), doomedTopic)
	must(t, err)
	g := w.until(lasting, func(g *report.Group) bool { return len(g.Partitions) == 1 })
	known(t, "lag", g.Lag, 3)
	equal(t, "problems", len(g.Problems), 0)
}

func TestFailedListingIsNoDeletion(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group, _ := lagging(t, c, 40, recent(100)...)
	w := watch(t, c)
	w.round()

	failing(c, kmsg.ListGroups, kerr.CoordinatorLoadInProgress, kfake.Fault{TopLevel: true})
	r := w.round()
	known(t, "lag", groupIn(t, r, group).Lag, 60)
	wantProblem(t, r.Problems, report.Failed, "list of groups", "COORDINATOR_LOAD_IN_PROGRESS")

	failing(c, kmsg.FindCoordinator, kerr.CoordinatorNotAvailable, kfake.Fault{})
	g := w.group(group)
	equal(t, "status", g.Status, report.Unknown)
	unknown(t, "lag", g.Lag)
	wantProblem(t, g.Problems, report.Unreachable, "no coordinator")
}

func TestBrokerTopicThatTheGroupLeftIsOutsideTheTotals(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	for name, opts := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		t.Run(name, func(t *testing.T) {
			group, old := lagging(t, c, 10, recent(500)...)
			current := c.Topic(t, 1, nil)
			c.Produce(t, current, 0, 10)
			c.Commit(t, group, current, offsets{0: 7})
			join(t, c, group, current, opts...)

			g := watch(t, c, group).until(group, settled(1))
			known(t, "lag", g.Lag, 3)
			wantNote(t, g, report.Unsubscribed, old)
		})
	}
}

func TestBrokerLagRisesAfterTheLastMemberLeaves(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := lagging(t, c, 100, recent(100)...)
	member := join(t, c, group, topic)
	watch(t, c, group).until(group, settled(1)) // A busy broker can take longer over the join than the window below.
	w := watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}},
		assess.Settings{Objective: time.Second, Window: time.Second})
	known(t, "lag before", w.until(group, settled(1)).Lag, 0)

	member.Close()
	c.Produce(t, topic, 0, 500)
	g := w.until(group, (*report.Group).InTrouble)
	known(t, "lag", g.Lag, 500)
	known(t, "members", g.Members, 0)
	equal(t, "no consumers", hasCause(g, report.NoConsumers), true)
}

func TestBrokerConsumerThatNeverCommitsHasNoLagFigure(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "group"), c.Topic(t, 1, nil)
	c.Produce(t, topic, 0, 1000)
	w := watch(t, c, group)
	wantProblem(t, w.untilReport(func(r *report.Report) bool { return len(r.Groups) == 0 }).Problems,
		report.NotFound, "no committed offsets")

	join(t, c, group, topic)
	g := w.until(group, settled(1))
	unknown(t, "lag", g.Lag)
	equal(t, "status", g.Status, report.Unknown)
}

func TestBrokerEachProtocolIsDescribedByItsOwnCall(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	classic := c.Name(t, "classic")
	consumer := c.Name(t, "consumer")
	topic := c.Topic(t, 3, nil)
	join(t, c, classic, topic)
	for range 3 {
		join(t, c, consumer, topic, kgo.ServerSideBalancer())
	}
	w := watch(t, c, classic, consumer)
	equal(t, "kind", w.until(classic, settled(1)).Kind, report.Classic)
	equal(t, "kind", w.until(consumer, settled(3)).Kind, report.Consumer)
}

// shareAll adds a member to a share group, which accepts the topic's n records.
func shareAll(t *testing.T, c *kafkatest.Cluster, group, topic string, n int) *kgo.Client {
	t.Helper()
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
	}}
	response, err := request.RequestWith(t.Context(), c.Client(t))
	must(t, err)
	must(t, kerr.ErrorForCode(response.Resources[0].ErrorCode))

	member := c.Client(t, kgo.ShareGroup(group), kgo.ConsumeTopics(topic), kgo.FetchMaxWait(100*time.Millisecond))
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	for accepted := 0; accepted < n; {
		records := member.PollFetches(ctx).Records()
		member.MarkAcks(kgo.AckAccept, records...)
		must(t, errors.Join(ctx.Err(), member.FlushAcks(ctx)))
		accepted += len(records)
	}
	return member
}

func TestBrokerShareGroupLagIsTheBrokers(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := c.Name(t, "share"), c.Topic(t, 1, nil)
	c.ProduceAt(t, topic, 0, every(time.Second, ago(time.Hour), 130)...)
	member := shareAll(t, c, group, topic, 130)
	g := watch(t, c, group).until(group, func(g *report.Group) bool { return g.Lag.Or(1) == 0 })
	equal(t, "kind", g.Kind, report.Share)
	known(t, "members", g.Members, 1)

	member.Close()
	waiting := every(time.Second, ago(10*time.Minute), 70)
	c.ProduceAt(t, topic, 0, waiting...)
	w := watch(t, c, group)
	g = w.group(group)
	known(t, "lag", g.Lag, 70)
	known(t, "backlog", g.Backlog, 70)
	w.wantAge(g.TimeLag, waiting[0])
}

func TestShareLagIsAnUpperBoundWhenTheBrokerGivesNone(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t, kfake.NumBrokers(1))
	topic := c.Topic(t, 1, nil)
	c.Produce(t, topic, 0, 200)
	listing(c, kmsg.ListGroupsResponseGroup{Group: "jobs", GroupType: "share"})
	control(c, func(request *kmsg.ShareGroupDescribeRequest) kmsg.Response {
		return &kmsg.ShareGroupDescribeResponse{Version: request.Version, Groups: []kmsg.ShareGroupDescribeResponseGroup{
			{
				GroupID: "jobs", GroupState: "Stable",
				Members: slices.Repeat([]kmsg.ShareGroupDescribeResponseGroupMember{{SubscribedTopicNames: []string{topic}}}, 8),
			},
		}}
	})
	var lag atomic.Int64
	control(c, func(request *kmsg.DescribeShareGroupOffsetsRequest) kmsg.Response {
		return &kmsg.DescribeShareGroupOffsetsResponse{Version: request.Version, Groups: []kmsg.DescribeShareGroupOffsetsResponseGroup{{
			GroupID: "jobs", Topics: []kmsg.DescribeShareGroupOffsetsResponseGroupTopic{{
				Topic: topic, Partitions: []kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{{StartOffset: 100, Lag: lag.Load()}},
			}},
		}}}
	})

	lag.Store(70)
	g := watch(t, c).group("jobs")
	known(t, "lag", g.Lag, 70)
	known(t, "members", g.Members, 8)

	lag.Store(-1)
	g = watch(t, c).group("jobs")
	known(t, "lag", g.Lag, 100)
	wantNote(t, g, report.UpperBound, "")
}

func TestUnknownGroupTypeIsListedAsSuch(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	listing(c, kmsg.ListGroupsResponseGroup{Group: "novel", GroupType: "Pipeline"})
	g := watch(t, c).group("novel")
	equal(t, "kind", g.Kind, "pipeline")
	equal(t, "status", g.Status, report.Unknown)
	wantProblem(t, g.Problems, report.Unsupported, "pipeline")
}

func TestBrokerGroupThatOnlyCoordinatesIsLeftOutUnlessNamed(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group := c.Name(t, "connect")
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group = group
	request.InstanceID = new("worker")
	request.ProtocolType = "connect"
	request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = 120_000, 120_000
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "sessioned", Metadata: []byte("not a subscription")}}
	client := c.Client(t)
	kafkatest.Eventually(t, func() error {
		response, err := request.RequestWith(t.Context(), client)
		if err != nil {
			return err
		}
		request.MemberID = response.MemberID
		return kerr.ErrorForCode(response.ErrorCode)
	})

	equal(t, "groups", len(watchListed(t, c, group).round().Groups), 0)
	g := watch(t, c, group).group(group)
	known(t, "members", g.Members, 1)
	unknown(t, "lag", g.Lag)
}

func TestBrokerOddNamesAreListedAndAddressable(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	prefix, topic := lagging(t, c, 0, recent(100)...)
	groups := []string{"eu/pay", "a#b", "me@svc", `x"y`, "a%2Fb", "a/b", "$Default", "two\nlines", `corp\svc`}
	if !c.Real() { // Kafka replaces bytes that are not UTF-8.
		groups = append(groups, "g\xff", "g\xfe")
	}
	for i := range groups {
		groups[i] = prefix + groups[i]
		c.Commit(t, groups[i], topic, offsets{0: int64(100 - i)})
	}
	for _, w := range []*watcher{watch(t, c, groups...), watchListed(t, c, groups...)} {
		r := w.round()
		equal(t, "groups", len(r.Groups), len(groups))
		for i, group := range groups {
			known(t, "lag of "+group, groupIn(t, r, names.Escape(group)).Lag, int64(i))
		}
	}
}

func TestBrokerMisspeltGroupGetsASuggestion(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	_, topic := lagging(t, c, 0, recent(10)...)
	group := c.Name(t, "billing")
	c.Commit(t, group, topic, offsets{0: 4})
	for _, typed := range []string{strings.Replace(group, "billing", "biling", 1), strings.ToUpper(group), group + " "} {
		r := watch(t, c, typed, group, group).round()
		wantProblem(t, r.Problems, report.NotFound, typed, "Did you mean "+group+"?")
		equal(t, "groups", len(r.Groups), 1)
	}
}

func TestUnlistedGroupIsAskedForByName(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group, _ := lagging(t, c, 40, recent(100)...)
	remembering := watch(t, c)
	remembering.round()

	listing(c)
	control(c, func(request *kmsg.DescribeGroupsRequest) kmsg.Response {
		return &kmsg.DescribeGroupsResponse{
			Version: request.Version, Groups: []kmsg.DescribeGroupsResponseGroup{{Group: group, State: "Dead"}},
		}
	})
	known(t, "lag of the named group", watch(t, c, group).group(group).Lag, 60)
	for range 2 {
		known(t, "lag of the remembered group", remembering.group(group).Lag, 60)
	}
}

func TestFiltersLeaveOutGroupsAndTopics(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	kept, keptTopic := lagging(t, c, 40, recent(100)...)
	_, otherTopic := lagging(t, c, 1, recent(100)...)
	c.Commit(t, kept, otherTopic, offsets{0: 1})
	c.Commit(t, "excluded", keptTopic, offsets{0: 1})

	r := watchWith(t, kafka.Config{
		Brokers:   c.Addrs(),
		WantGroup: func(name string) bool { return name != "excluded" },
		WantTopic: func(name string) bool { return name == keptTopic },
	}, assess.Settings{}).round()
	equal(t, "groups", len(r.Groups), 1)
	known(t, "lag", groupIn(t, r, kept).Lag, 60)
}

func TestBrokerSubscribedTopicsAreTheWatchedOnesThatExist(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, topic := lagging(t, c, 40, recent(100)...)
	unwatched := c.Topic(t, 1, nil)
	config := kafka.Config{Brokers: c.Addrs(), Groups: []string{group}, WantTopic: func(name string) bool { return name != unwatched }}
	w := watchWith(t, config, assess.Settings{})
	w.round()
	equal(t, "topics with no members", len(w.snapshot.Groups[0].Subscribed), 0)

	join(t, c, group, topic).AddConsumeTopics(unwatched, c.Name(t, "missing"))
	w.until(group, settled(1))
	equal(t, "topics", dump(w.snapshot.Groups[0].Subscribed), dump([]string{topic}))
	equal(t, "logs", len(w.snapshot.Topics[topic].Logs), 1)
}
