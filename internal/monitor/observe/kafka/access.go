package kafka

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/report"
)

// The last versions that report what [Observer.Access] needs.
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

// Rights are the operations on one resource. The zero value knows of none.
type Rights struct {
	// Absent says that a topic may be described, and does not exist.
	Absent bool
	// described is all that some answers tell.
	described  maybe.Value[bool]
	operations maybe.Value[int32]
}

// Allow reports whether an operation is allowed, if the broker has said so.
func (r Rights) Allow(operation kmsg.ACLOperation) maybe.Value[bool] {
	if operations, known := r.operations.Get(); known {
		return maybe.Of(operations&(1<<operation) != 0)
	}
	if operation == kmsg.ACLOperationDescribe || !r.described.Or(true) { // Read and Write imply Describe.
		return r.described
	}
	return maybe.Value[bool]{}
}

// rightsOf reads the answer about a group or a topic.
func rightsOf(code int16, operations int32) Rights {
	switch err := kerr.ErrorForCode(code); {
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.GroupAuthorizationFailed):
		return Rights{described: maybe.Of(false)}
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.InvalidTopicException):
		return Rights{described: maybe.Of(true), Absent: true}
	case err != nil && !kerr.IsRetriable(err) && !errors.Is(err, kerr.GroupIDNotFound):
		return Rights{}
	case err != nil || operations&(1<<kmsg.ACLOperationDescribe) == 0: // It did describe it, so the field is not filled in.
		return Rights{described: maybe.Of(true)}
	default:
		return Rights{described: maybe.Of(true), operations: maybe.Of(operations)}
	}
}

// Access asks for the client's rights on the cluster and on some groups and topics,
// by raw name. It creates nothing. The problem says why no broker can be asked.
func (o *Observer) Access(ctx context.Context, groups, topics []string) (*Access, *report.Problem) {
	if problem := o.cluster.connect(ctx); problem != nil {
		return nil, problem
	}
	access := &Access{Brokers: len(o.cluster.brokers), Groups: map[string]Rights{}}
	access.Cluster, access.Topics, _ = o.cluster.rights(ctx, topics, true) // After a failure they are unknown.
	// Every broker is asked, since looking for a coordinator can create the offsets topic.
	for _, b := range o.cluster.brokers {
		err := b.core().failure()
		for batch := range slices.Chunk(groups, groupsPerRequest) {
			if err == nil {
				err = access.readGroups(ctx, b, batch)
			}
		}
		if err != nil && !unsupported(err) {
			access.Problems = append(access.Problems, *brokerProblem(b, err))
		}
	}
	return access, nil
}

// rights asks for the client's rights on some topics and, if need be, on the cluster.
// An audit log records each that may not be described.
func (c *cluster) rights(ctx context.Context, topics []string, ofCluster bool) (Rights, map[string]Rights, error) {
	request := c.layoutRequest(topics)
	request.IncludeClusterAuthorizedOperations = ofCluster
	metadata, err := askAny[*kmsg.MetadataResponse](ctx, c, coreLane, upTo{request, lastMetadataWithClusterRights})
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

func groupRightsRequest(groups []string) kmsg.Request {
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups, request.IncludeAuthorizedOperations = groups, true
	return upTo{request, lastDescribeOfAnyGroup}
}

func (a *Access) readGroups(ctx context.Context, b *broker, groups []string) error {
	response, err := ask[*kmsg.DescribeGroupsResponse](ctx, b.core(), groupRightsRequest(groups))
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
