package monitor_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/headway/headway/internal/kafkaconn/acl"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// clusterRights makes kfake say that these operations are allowed on the cluster.
func clusterRights(c *kafkatest.Cluster, operations int32) {
	control(c, func(request *kmsg.MetadataRequest) kmsg.Response {
		if !request.IncludeClusterAuthorizedOperations {
			return nil
		}
		return &kmsg.MetadataResponse{Version: request.Version, AuthorizedOperations: operations}
	})
}

func TestVanishedCommitsAreAskedForByName(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{"in a batch": kversion.Stable(), "singly": kversion.V2_7_0()} {
		t.Run(name, func(t *testing.T) {
			c := kafkatest.Fake(t, kfake.MaxVersions(versions))
			group, topic := lagging(t, c, 40, recent(100)...)
			w := watch(t, c)
			w.round()
			control(c, func(request *kmsg.OffsetFetchRequest) kmsg.Response {
				if len(request.Topics) > 0 || len(request.Groups) > 0 && len(request.Groups[0].Topics) > 0 {
					return nil
				}
				return &kmsg.OffsetFetchResponse{Version: request.Version, Groups: []kmsg.OffsetFetchResponseGroup{{Group: group}}}
			})
			known(t, "lag", w.group(group).Lag, 60)

			failing(c, kmsg.OffsetFetch, kerr.TopicAuthorizationFailed, kfake.Fault{Topic: topic})
			for range 2 {
				g := w.group(group)
				equal(t, "unmeasured partitions", g.UnmeasuredPartitions, 1)
				wantProblem(t, g.Problems, report.Denied, "Describe ACL on topic "+topic)
			}
		})
	}
}

func TestOneBrokerThatLacksATopicIsNoDeletion(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group, topic := lagging(t, c, 40, recent(100)...)
	failing(c, kmsg.Metadata, kerr.UnknownTopicOrPartition, kfake.Fault{Topic: topic, Nodes: []int32{0}})
	known(t, "lag", watch(t, c).group(group).Lag, 60)
}

func TestLoadingCoordinatorIsNoWitnessToADeletion(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group, _ := lagging(t, c, 40, recent(100)...)
	w := watch(t, c, group)
	w.round()
	failing(c, kmsg.ListGroups, kerr.CoordinatorLoadInProgress, kfake.Fault{TopLevel: true})
	_, err := c.Admin(t).DeleteGroup(t.Context(), group)
	must(t, err)
	wantProblem(t, w.group(group).Problems, report.Failed, "COORDINATOR_LOAD_IN_PROGRESS")
}

func TestALastingDenialIsTriedEverMoreRarely(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t, kfake.NumBrokers(1))
	group, topic := lagging(t, c, 100, recent(100)...)
	clusterRights(c, 0)
	var tries atomic.Int32
	var granted atomic.Bool
	control(c, func(request *kmsg.DescribeGroupsRequest) kmsg.Response {
		if !slices.Contains(request.Groups, acl.AnyName) || granted.Load() {
			return nil
		}
		tries.Add(1)
		denied := kmsg.DescribeGroupsResponseGroup{Group: acl.AnyName, ErrorCode: kerr.GroupAuthorizationFailed.Code}
		return &kmsg.DescribeGroupsResponse{Version: request.Version, Groups: []kmsg.DescribeGroupsResponseGroup{denied}}
	})
	w := watch(t, c)
	const rounds = 200
	for range rounds {
		r := w.round()
		equal(t, "partial", r.Partial, true)
		equal(t, "status", groupIn(t, r, group).Status, report.OK)
		time.Sleep(time.Millisecond)
	}
	if tries.Load() > rounds/2 {
		t.Errorf("%d denials in %d rounds", tries.Load(), rounds)
	}

	granted.Store(true)
	c.Commit(t, "revealed", topic, offsets{0: 100})
	equal(t, "partial once more is in sight", w.round().Partial, false)
}

func TestLogFoldersSayNothingOfHiddenGroups(t *testing.T) {
	t.Parallel()
	const describe = 1 << kmsg.ACLOperationDescribe
	refuse := func(r *kmsg.DescribeLogDirsResponse) { r.ErrorCode = kerr.ClusterAuthorizationFailed.Code }
	leaveEmpty := func(r *kmsg.DescribeLogDirsResponse) {
		r.Dirs = []kmsg.DescribeLogDirsResponseDir{{Dir: "/data", TotalBytes: -1}, {Dir: "remote://", TotalBytes: -1}}
	}
	for name, service := range map[string]struct {
		answer func(*kmsg.DescribeLogDirsResponse)
		rights int32
	}{"Confluent Cloud": {refuse, describe}, "Kafka": {refuse, 0}, "Redpanda": {leaveEmpty, 0}} {
		t.Run(name, func(t *testing.T) {
			c := kafkatest.Fake(t)
			clusterRights(c, service.rights)
			control(c, func(request *kmsg.DescribeLogDirsRequest) kmsg.Response {
				response := request.ResponseKind().(*kmsg.DescribeLogDirsResponse)
				service.answer(response)
				return response
			})
			equal(t, "problems of an empty cluster", len(watch(t, c).round().Problems), 0)

			group, _ := lagging(t, c, 40, recent(100)...)
			g := watch(t, c).group(group)
			wantNote(t, g, report.Limited, "Disk space")
			equal(t, "an ACL is advised", strings.Contains(dump(g.Notes), "ACL"), service.rights == 0)

			listing(c)
			failing(c, kmsg.DescribeGroups, kerr.GroupAuthorizationFailed, kfake.Fault{})
			equal(t, "partial", watch(t, c).round().Partial, service.rights == 0)
		})
	}
}
