//go:build real

package monitor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestRealCompactedRangeIsCounted(t *testing.T) {
	t.Parallel()
	configs := map[string]string{"cleanup.policy": "compact", "segment.ms": "600000", "min.cleanable.dirty.ratio": "0"}
	testCompactedRange(t, kafkatest.Shared(t), configs, func() {})
}

func TestRealStreamsGroupsHaveTheirOwnStateAndOwners(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	node := c.Client(t).SeedBrokers()[0]
	// member returns a function that keeps a member in the group, taking what it is given.
	member := func(group, source string) func() {
		request := kmsg.NewPtrStreamsGroupHeartbeatRequest()
		request.Group = group
		request.MemberID = "member"
		request.ProcessID = new("process")
		request.RebalanceTimeoutMillis = 60_000
		request.ActiveTasks = []kmsg.TaskIDs{}
		request.StandbyTasks = []kmsg.TaskIDs{}
		request.WarmupTasks = []kmsg.TaskIDs{}
		request.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{source}}},
		}
		return func() {
			response, err := request.RequestWith(t.Context(), node)
			must(t, err)
			if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
				t.Logf("heartbeat: %v %s", err, dump(response.ErrorMessage))
				return
			}
			request.MemberEpoch, request.Topology = response.MemberEpoch, nil
			if response.ActiveTasks != nil {
				request.ActiveTasks = response.ActiveTasks
			}
		}
	}

	running, topic := lagging(t, c, 40, recent(100)...)
	waiting := c.Name(t, "streams")
	beatRunning, beatWaiting := member(running, topic), member(waiting, c.Name(t, "missing"))
	w := watch(t, c, running, waiting)
	r := w.untilReport(func(r *report.Report) bool {
		beatRunning()
		beatWaiting()
		return len(r.Groups) == 2 && settled(1)(find(r, running)) && find(r, waiting).State == "NotReady"
	})
	for _, g := range r.Groups {
		equal(t, "kind", g.Kind, report.Streams)
		known(t, "members", g.Members, 1)
	}
	known(t, "lag", groupIn(t, r, running).Lag, 60)
}

func TestRealLimitedPrincipal(t *testing.T) {
	c := kafkatest.Start(t, kafkatest.ACLs())
	t.Run("a cluster that never had a group", func(t *testing.T) {
		r := watchWith(t, kafka.Config{Brokers: c.SASLAddrs(t), ClientOptions: c.ClientOptions(), Groups: []string{"billing"}},
			assess.Settings{}).round()
		wantProblem(t, r.Problems, report.NotFound, "billing")
	})

	stamps := every(time.Second, ago(time.Hour), 100)
	_, open := lagging(t, c, 0, stamps...)
	secret := c.Topic(t, 2, nil)
	c.Commit(t, "shop-orders", open, offsets{0: 90})
	c.Commit(t, "shop-mixed", open, offsets{0: 40})
	c.Commit(t, "shop-mixed", secret, offsets{0: 0, 1: 0})
	c.Commit(t, "hr-sync", secret, offsets{0: 0})

	t.Run("no rights", func(t *testing.T) {
		wantProblem(t, watch(t, c).round().Problems, report.Denied, "Describe ACL on every group")
		r := watch(t, c, "hr-sync").round()
		wantProblem(t, append(r.Problems, groupIn(t, r, "hr-sync").Problems...), report.Denied, "Describe ACL on group hr-sync")
	})

	allow := func() *kadm.ACLBuilder { return kadm.NewACLs().Allow(kafkatest.Anonymous).Operations(kadm.OpDescribe) }
	c.Grant(t, allow().Clusters().Topics(open))
	c.Grant(t, allow().Groups("shop-").ResourcePatternType(kadm.ACLPatternPrefixed))
	t.Run("describe alone", func(t *testing.T) {
		w := watch(t, c)
		for _, fetches := range []int{1, 0} {
			r := w.round()
			g := groupIn(t, r, "shop-orders")
			known(t, "lag", g.Lag, 10)
			w.wantAge(g.TimeLag, stamps[90])
			wantNote(t, g, report.Limited, "Read ACL")
			wantNote(t, g, report.Limited, "DescribeConfigs ACL")
			equal(t, "fetches", w.sent(kmsg.Fetch), fetches)

			denied := groupIn(t, r, "hr-sync")
			unknown(t, "lag of the denied group", denied.Lag)
			wantProblem(t, append(r.Problems, denied.Problems...), report.Denied, "Describe ACL on group hr-sync")
		}
		wantProblem(t, []report.Problem{*w.peek("shop-orders", report.StuckPartition).Problem}, report.Denied, "Read ACL on topic "+open)
	})

	t.Run("a hidden topic", func(t *testing.T) {
		join(t, c, "shop-mixed", open).AddConsumeTopics(secret)
		join(t, c, "shop-modern", secret, kgo.ServerSideBalancer())
		w := watch(t, c)
		// The member stands before a quiet backlog, which only Read could tell from an aborted one.
		kafkatest.Eventually(t, func() error { return wantGap(w.group("shop-mixed"), secret, "Read ACL") })
		g := w.until("shop-modern", func(g *report.Group) bool { return len(g.Problems) > 0 })
		wantProblem(t, g.Problems, report.Denied, "every topic")
	})

	t.Run("logins", func(t *testing.T) {
		wrong := kgo.SASL(scram.Auth{User: c.User(t).Name, Pass: "hunter2"}.AsSha512Mechanism())
		for says, config := range map[string]kafka.Config{
			"expects SASL":         {Brokers: c.SASLAddrs(t)},
			"login was refused":    {Brokers: c.SASLAddrs(t), ClientOptions: []kgo.Opt{wrong}},
			"does not expect SASL": {Brokers: c.Addrs(), ClientOptions: []kgo.Opt{wrong}},
		} {
			problems := watchWith(t, config, assess.Settings{}).round().Problems
			wantProblem(t, problems, report.Denied, says)
			equal(t, "password shown", strings.Contains(dump(problems), "hunter2"), false)
		}
	})
}

func TestRealWrongListenersAreNamed(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}
	response, err := request.RequestWith(t.Context(), c.Client(t))
	must(t, err)
	listener := response.Nodes[0].Listeners[0]

	controller := kafka.Config{Brokers: []string{fmt.Sprintf("%s:%d", listener.Host, listener.Port)}}
	wantProblem(t, watchWith(t, controller, assess.Settings{}).round().Problems, report.Unreachable, "KRaft controller")
	secure := kafka.Config{Brokers: c.Addrs(), ClientOptions: []kgo.Opt{kgo.DialTLS()}}
	wantProblem(t, watchWith(t, secure, assess.Settings{}).round().Problems, report.Unreachable, "does not speak TLS")
}

func TestRealFrozenBrokerHidesOnlyItsOwnPartitions(t *testing.T) {
	c := kafkatest.Start(t, kafkatest.Nodes(3))
	group := spread(t, c)
	w := watch(t, c)
	w.until(group, func(g *report.Group) bool { return g.Lag.Or(0) == 30 })

	c.Freeze(t, 0)
	for name, w := range map[string]*watcher{"running": w, "starting": watch(t, c, group)} {
		began := time.Now()
		g := w.group(group)
		t.Logf("the %s monitor's first round took %v", name, time.Since(began).Round(time.Millisecond))
		if g.Status == report.OK || !slices.ContainsFunc(g.Problems, func(p report.Problem) bool { return p.Fix != "" }) {
			t.Errorf("got %s, want the loss reported", dump(g))
		}
	}
	// The frozen node may have been the coordinator, which another takes over.
	g := w.until(group, func(g *report.Group) bool { return hasCause(g, report.PartitionOffline) && g.UnmeasuredPartitions == 1 })
	wantPartial(t, g)
	wantProblem(t, g.Problems, report.NoLeader, "no leader")
	wantPartial(t, watch(t, c).group(group))

	c.Thaw(t, 0)
	w.until(group, func(g *report.Group) bool { return g.Lag.Or(0) == 30 && len(g.Problems) == 0 })
}

func TestRealTwoThousandPartitionsAreDatedInAHundredRequests(t *testing.T) {
	testTwoThousandPartitions(t, kafkatest.Start(t))
}
