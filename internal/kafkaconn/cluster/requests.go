package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/errtext"
)

// GroupsPerRequest keeps a response well under the client's size limit.
const GroupsPerRequest = 200

// ErrUnanswered is the error of a group, topic or partition that was asked about in vain.
var ErrUnanswered = errors.New("the broker left it out of its answer")

// Unsupported reports whether err means that the broker lacks the API.
func Unsupported(err error) bool {
	return errors.Is(err, kerr.UnsupportedVersion) || errtext.Has(err, errtext.BrokerTooOld, errtext.UnknownRequest)
}

// UpTo holds a request to a version, such as the last that addresses topics by name.
func UpTo(request kmsg.Request, version int16) kmsg.Request { return cappedRequest{request, version} }

type cappedRequest struct {
	kmsg.Request
	version int16
}

func (r cappedRequest) MaxVersion() int16 { return r.version }

// AskAny sends a request that any broker can answer, to a second one if need be.
func AskAny[R kmsg.Response](ctx context.Context, c *Client, purpose Purpose, request kmsg.Request) (R, error) {
	var response R
	err := errTimeout
	candidates := slices.DeleteFunc(c.Reachable(), func(b *Broker) bool { return b.conns[purpose].Failure() != nil })
	for _, b := range candidates[:min(2, len(candidates))] {
		response, err = Ask[R](ctx, b.conns[purpose], request)
		if err == nil {
			break
		}
	}
	return response, err
}

// MetadataRequest never creates a topic. Nil names mean all topics.
func MetadataRequest(names []string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = false
	if names != nil {
		request.Topics = make([]kmsg.MetadataRequestTopic, len(names))
		for i := range names {
			request.Topics[i].Topic = &names[i]
		}
	}
	return request
}

// topicsRequest asks for all topics where asking for some by name could create them.
func (c *Client) topicsRequest(names []string) *kmsg.MetadataRequest {
	const firstVersionThatCanForbidCreation = 4
	if c.metadataVersion < firstVersionThatCanForbidCreation {
		return MetadataRequest(nil)
	}
	return MetadataRequest(names)
}

// LayoutRequest asks for some topics, and for our rights on them. No audit log records the latter.
func (c *Client) LayoutRequest(names []string) *kmsg.MetadataRequest {
	request := c.topicsRequest(names)
	request.IncludeTopicAuthorizedOperations = true
	return request
}
