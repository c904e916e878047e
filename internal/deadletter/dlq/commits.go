package dlq

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// commitsWithRetention limits OffsetCommit to the last version that says how long a
// commit is to be kept.
func commitsWithRetention() kgo.Opt {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 4)
	return kgo.MaxVersions(versions)
}

// A commit is one of a replay's groups' on a partition of the dead-letter topic.
type commit struct {
	partition int32
	offset    int64
	metadata  string
}

func (t *Topic) commit(ctx context.Context, group string, life time.Duration, commits ...commit) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	topic := kmsg.OffsetCommitRequestTopic{Topic: t.name}
	for _, c := range commits {
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset = c.partition, c.offset
		partition.Metadata = &c.metadata
		topic.Partitions = append(topic.Partitions, partition)
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.RetentionTimeMillis = group, life.Milliseconds()
	req.Topics = []kmsg.OffsetCommitRequestTopic{topic}
	resp, err := req.RequestWith(ctx, t.client)
	if err != nil {
		return t.explainGroup("save", group, err)
	}
	for _, answer := range resp.Topics {
		for _, partition := range answer.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return t.explainGroup("save", group, err)
			}
		}
	}
	return nil
}

func (t *Topic) commits(ctx context.Context, group string) (commits []commit, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	fetched, err := kadm.NewClient(t.client).FetchOffsets(ctx, group)
	if err == nil {
		err = fetched.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, t.explainGroup("read", group, err)
	}
	for _, c := range fetched[t.name] {
		if c.At >= 0 && int(c.Partition) < len(t.spans) {
			commits = append(commits, commit{c.Partition, c.At, c.Metadata})
		}
	}
	return commits, nil
}

func (t *Topic) explainGroup(verb, group string, err error) error {
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return fmt.Errorf("a replay keeps its progress in group %q, which is denied: "+
			"grant this client Read on groups that start with %q", group, GroupPrefix)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return t.explainRead(err)
	}
	return fmt.Errorf("%s the replay's progress in group %q: %w", verb, group, err)
}
