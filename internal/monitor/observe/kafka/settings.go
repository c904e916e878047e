package kafka

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor/snapshot"
)

// The topic settings that matter to lag.
const (
	cleanupPolicy  = "cleanup.policy"
	retentionMs    = "retention.ms"
	retentionBytes = "retention.bytes"
	remoteStorage  = "remote.storage.enable"
)

// settings are a topic's settings, or the reason why they are missing.
type settings struct {
	known, compacted, tiered bool
	retentionTime            maybe.Value[time.Duration]
	retentionBytes           maybe.Value[int64]

	note    string
	expires time.Time
}

// readConfigs gives each topic its settings, asking only for those that are due.
func (o *Observer) readConfigs(ctx context.Context, snap *snapshot.Snapshot) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for name := range snap.Topics {
		if snap.At.After(o.topics[name].settings.expires) {
			request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
				ConfigNames: []string{cleanupPolicy, retentionMs, retentionBytes, remoteStorage},
			})
		}
	}
	if len(request.Resources) > 0 {
		response, err := cluster.AskAny[*kmsg.DescribeConfigsResponse](ctx, o.cluster, cluster.Extras, request)
		answers := map[string]*kmsg.DescribeConfigsResponseResource{}
		if err == nil {
			err = cluster.ErrUnanswered // For the topics that are left out.
			for i := range response.Resources {
				answers[response.Resources[i].ResourceName] = &response.Resources[i]
			}
		}
		for _, resource := range request.Resources {
			s := &o.topics[resource.ResourceName].settings
			switch answer := answers[resource.ResourceName]; {
			case answer == nil:
				s.fail(err)
			case answer.ErrorCode != 0:
				s.fail(kerr.ErrorForCode(answer.ErrorCode))
			default:
				*s = parseSettings(answer.Configs)
			}
		}
	}
	for name, topic := range snap.Topics {
		s := &o.topics[name].settings
		topic.Compacted = s.compacted
		topic.RetentionTime, topic.RetentionBytes = s.retentionTime, s.retentionBytes
	}
}

// fail keeps what was known, so that no forecast ends for want of a right. A passing
// error is soon tried again.
func (s *settings) fail(err error) {
	const soon = 10 * time.Second
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed) && s.known:
		s.note, s.expires = oldSettings, time.Now().Add(memoryTime)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		*s = settings{note: noSettings + "they need the DescribeConfigs ACL on the topic.", expires: time.Now().Add(memoryTime)}
	case cluster.Unsupported(err):
		*s = settings{note: noSettings + "the broker lacks the DescribeConfigs API.", expires: time.Now().Add(memoryTime)}
	case s.known:
		s.expires = time.Now().Add(soon)
	default:
		*s = settings{note: noSettings + "the DescribeConfigs request failed.", expires: time.Now().Add(soon)}
	}
}

func parseSettings(configs []kmsg.DescribeConfigsResponseResourceConfig) settings {
	values := map[string]string{}
	for _, config := range configs {
		if config.Value != nil {
			values[config.Name] = *config.Value
		}
	}
	s := settings{
		known:     true,
		compacted: strings.Contains(values[cleanupPolicy], "compact"),
		tiered:    strings.EqualFold(values[remoteStorage], "true"),
		expires:   time.Now().Add(memoryTime),
	}
	if policy, stated := values[cleanupPolicy]; stated && !strings.Contains(policy, "delete") {
		return s
	}
	// People write "for ever" as a huge number, which a Duration cannot hold.
	const century = 100 * 365 * 24 * time.Hour
	if ms, err := strconv.ParseInt(values[retentionMs], 10, 64); err == nil && ms >= 0 && ms < century.Milliseconds() {
		s.retentionTime = maybe.Of(time.Duration(ms) * time.Millisecond)
	}
	if size, err := strconv.ParseInt(values[retentionBytes], 10, 64); err == nil && size >= 0 {
		s.retentionBytes = maybe.Of(size)
	}
	return s
}
