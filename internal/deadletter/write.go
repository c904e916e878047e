package deadletter

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// maxRecordBytes leaves the limit to the topic: the client's own would refuse
// what a default topic accepts. It is within a broker's default for a request.
const maxRecordBytes = 96 << 20

// ProducerOptions make a client wait for all replicas in sync, and let it write
// any record that the topic can take. A write that is [RefusedForContent] must be tried
// once more.
func ProducerOptions() []kgo.Opt {
	whereNeeded := newCompressor()
	return []kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.WithCompressor(whereNeeded),
		kgo.WithHooks(whereNeeded),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 {
			if topic == "" { // The client refuses an answer above kgo.BrokerMaxWriteBytes.
				return 1 << 10
			}
			return maxRecordBytes
		}),
	}
}

// RefusedForContent is whether a write failed for what was in its batch, and
// not for the state of the topic.
func RefusedForContent(err error) bool { return tooLarge(err) || invalid(err) }

func tooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

func invalid(err error) bool {
	return errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.CorruptMessage)
}

// ExplainWrite gives the cause of a failed write and its remedy, in words that
// follow the topic's name.
func ExplainWrite(err error) error {
	words := "cannot be written"
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		words = "does not exist: create it, or correct the name"
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		words = "may not be written: grant this client Write on it"
	case errors.Is(err, ErrCompacted):
		words = "is compacted: set its cleanup.policy to delete, or name another topic"
	case tooLarge(err):
		words = "refuses a record as too large: raise the topic's max.message.bytes"
	case invalid(err):
		words = "refuses a record as invalid, as a compacted topic does one with no key: set its cleanup.policy to delete"
	case errors.Is(err, kerr.NotEnoughReplicas), errors.Is(err, kerr.NotEnoughReplicasAfterAppend):
		words = "has fewer replicas in sync than its min.insync.replicas: bring their brokers back"
	case errors.Is(err, kgo.ErrRecordTimeout), errors.Is(err, kgo.ErrRecordRetries), errors.Is(err, context.DeadlineExceeded):
		words = "did not acknowledge a write in time: check that its partitions have leaders within reach, and enough replicas in sync"
	}
	return fmt.Errorf("%s: %w", words, err)
}
