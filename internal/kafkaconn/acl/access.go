// Package acl asks a Kafka cluster what this client may do, without doing any of it.
package acl

import (
	"context"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// The last versions that report what [Probe] needs.
const (
	lastMetadataWithClusterRights = 10
	// Later ones give an error, and no rights, for a group that is absent or not classic.
	lastDescribeOfAnyGroup = 5
)

// Access is what the brokers say that this client may do.
type Access struct {
	// Brokers is how many the cluster lists.
	Brokers int
	// Problems has one for each broker that cannot be used.
	Problems       []report.Problem
	Cluster        Rights
	Groups, Topics map[string]Rights
}

// Probe asks for the client's rights on the cluster and on some groups and topics,
// by raw name. It creates nothing. The problem says why no broker can be asked.
func Probe(ctx context.Context, c *cluster.Client, groups, topics []string) (*Access, *report.Problem) {
	if problem := c.Connect(ctx); problem != nil {
		return nil, problem
	}
	access := &Access{Brokers: len(c.Brokers()), Groups: map[string]Rights{}}
	access.Cluster, access.Topics, _ = OnTopics(ctx, c, topics, true) // After a failure they are unknown.
	// Every broker is asked, since looking for a coordinator can create the offsets topic.
	for _, b := range c.Brokers() {
		err := b.Core().Failure()
		for batch := range slices.Chunk(groups, cluster.GroupsPerRequest) {
			if err == nil {
				err = access.readGroups(ctx, b, batch)
			}
		}
		if err != nil && !cluster.Unsupported(err) {
			access.Problems = append(access.Problems, *cluster.BrokerProblem(b, err))
		}
	}
	return access, nil
}

// OnTopics asks for the client's rights on some topics and, with ofCluster, on the cluster.
// An audit log records each that may not be described.
func OnTopics(ctx context.Context, c *cluster.Client, topics []string, ofCluster bool) (Rights, map[string]Rights, error) {
	request := c.LayoutRequest(topics)
	request.IncludeClusterAuthorizedOperations = ofCluster
	metadata, err := cluster.AskAny[*kmsg.MetadataResponse](ctx, c, cluster.Core, cluster.UpTo(request, lastMetadataWithClusterRights))
	if err != nil {
		return Rights{}, nil, err
	}
	var onCluster Rights
	if metadata.AuthorizedOperations != math.MinInt32 {
		onCluster.operations = maybe.Of(metadata.AuthorizedOperations)
	}
	onTopics := map[string]Rights{}
	for _, topic := range metadata.Topics {
		if topic.Topic != nil {
			onTopics[*topic.Topic] = rightsOf(topic.ErrorCode, topic.AuthorizedOperations)
		}
	}
	return onCluster, onTopics, nil
}

// OnCluster asks for the client's rights on the cluster.
func OnCluster(ctx context.Context, c *cluster.Client) (Rights, error) {
	rights, _, err := OnTopics(ctx, c, []string{}, true)
	return rights, err
}

// OnGroups asks for the client's rights on some groups. Any broker will do, since it checks
// the right before it looks whether it is the coordinator. Only Describe is sure to be known.
func OnGroups(ctx context.Context, c *cluster.Client, groups []string) (map[string]Rights, error) {
	rights := map[string]Rights{}
	for batch := range slices.Chunk(groups, cluster.GroupsPerRequest) {
		response, err := cluster.AskAny[*kmsg.DescribeGroupsResponse](ctx, c, cluster.Core, groupRightsRequest(batch))
		if err != nil {
			return nil, err
		}
		for _, g := range response.Groups {
			rights[g.Group] = rightsOf(g.ErrorCode, g.AuthorizedOperations)
		}
	}
	return rights, nil
}

func groupRightsRequest(groups []string) kmsg.Request {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups, request.IncludeAuthorizedOperations = groups, true
	return cluster.UpTo(request, lastDescribeOfAnyGroup)
}

func (a *Access) readGroups(ctx context.Context, b *cluster.Broker, groups []string) error {
	response, err := cluster.Ask[*kmsg.DescribeGroupsResponse](ctx, b.Core(), groupRightsRequest(groups))
	if err != nil {
		return err
	}
	for _, g := range response.Groups {
		if !a.Groups[g.Group].operations.Known() {
			a.Groups[g.Group] = rightsOf(g.ErrorCode, g.AuthorizedOperations)
		}
	}
	return nil
}
