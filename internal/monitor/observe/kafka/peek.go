package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/kafkaconn/cluster"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/offsets"
)

const (
	// peekFetches is the most fetches that one peek makes.
	peekFetches = 16
	hotKeys     = 5
	headBytes   = 256
)

// Name is that of the cluster, as snapshots carry it.
func (o *Observer) Name() string { return o.config.Cluster }

// PeekRecord returns the head of the first record from an offset on, in a partition that the last round read.
func (o *Observer) PeekRecord(ctx context.Context, partition report.PartitionRef, from int64) report.Peek {
	var first *report.RecordHead
	problem := o.readRecords(ctx, partition, from, 1, func(r *kgo.Record) { first = recordHead(r) })
	return report.Peek{PartitionRef: partition, Record: first, Problem: problem}
}

// PeekKeys returns the hottest keys among up to count records from an offset on, in a partition that the last round read.
func (o *Observer) PeekKeys(ctx context.Context, partition report.PartitionRef, from int64, count int) report.Peek {
	keys, sampled := keyCounts{}, 0
	problem := o.readRecords(ctx, partition, from, count, func(r *kgo.Record) {
		keys.add(r.Key)
		sampled++
	})
	peek := report.Peek{PartitionRef: partition, Sampled: sampled, Problem: problem}
	if sampled > 0 {
		peek.HotKeys = keys.hottest(sampled)
	}
	return peek
}

// readRecords visits between one and count records from an offset on, or returns a problem.
func (o *Observer) readRecords(
	ctx context.Context, ref report.PartitionRef, from int64, count int, visit func(*kgo.Record),
) *report.Problem {
	id := kafkaconn.Partition{Topic: names.Unescape(ref.Topic), Number: ref.Partition}
	subject := "the records of topic " + id.Topic
	memory := o.topics[id.Topic]
	switch {
	case o.config.DescribeOnly:
		return cluster.NewProblem(report.Denied, "Leave out --describe-only.", "--describe-only forbids reading records")
	case memory == nil || !memory.topic.HasPartition(id.Number):
		return cluster.ReadProblem(subject, kerr.UnknownTopicOrPartition)
	}
	log := &memory.topic.Logs[id.Number]
	leader := o.cluster.Broker(log.Leader)
	if log.Problem != nil || leader == nil {
		return cmp.Or(log.Problem, cluster.ReadProblem(subject, kerr.BrokerNotAvailable))
	}

	cursor := kafkaconn.ReadRange(id, offsets.Range{From: max(from, log.Start), To: log.End}, kafkaconn.ReadUncommitted)
	defer cursor.Close()
	visited := 0
	for !cursor.Done() && visited < count && cursor.Fetches() < peekFetches {
		records, err := cursor.Next(ctx, leader.Conn(cluster.Probes))
		if err != nil && !errors.Is(err, kafkaconn.ErrNoRecords) {
			if visited > 0 {
				break // A smaller sample, whose size is shown.
			}
			return peekProblem(id.Topic, cursor.Rest().From, err)
		}
		for _, r := range records[:min(len(records), count-visited)] {
			visit(r)
			visited++
		}
	}
	if visited == 0 {
		return cluster.NewProblem(report.NotFound, "The offsets may hold only transaction markers, or the broker may be throttling reads.",
			"the broker returned no record of topic %s, partition %d", id.Topic, id.Number)
	}
	return nil
}

func peekProblem(topic string, offset int64, err error) *report.Problem {
	subject := "the records of topic " + topic
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return denied("Read", "topic", topic)
	case errors.As(err, new(*kafkaconn.TooLargeError)):
		return cluster.NewProblem(report.Failed, "It may be too large for the consumers too. Find the producer that wrote it.",
			"cannot show %s at offset %d: %v", subject, offset, err)
	case errors.Is(err, kafkaconn.ErrDamaged):
		return cluster.NewProblem(report.Failed, "A batch that cannot be decoded stops consumers too. Look in the broker's log.",
			"cannot decode %s at offset %d: %v", subject, offset, err)
	default:
		return cluster.ReadProblem(subject, err)
	}
}

// keyCounts counts records by the hash of their key, since keys may be of any size.
type keyCounts map[keyHash]*keyCount

type keyHash struct {
	sum     [sha256.Size]byte
	present bool
}

type keyCount struct {
	head    *string
	records int
}

func (c keyCounts) add(key []byte) {
	hash := keyHash{sha256.Sum256(key), key != nil}
	if c[hash] == nil {
		c[hash] = &keyCount{head: head(key)}
	}
	c[hash].records++
}

func (c keyCounts) hottest(sampled int) []report.HotKey {
	text := func(k *keyCount) string { return *cmp.Or(k.head, new("")) }
	counts := slices.SortedFunc(maps.Values(c), func(a, b *keyCount) int {
		return cmp.Or(cmp.Compare(b.records, a.records), strings.Compare(text(a), text(b)))
	})
	hottest := make([]report.HotKey, min(hotKeys, len(counts)))
	for i := range hottest {
		hottest[i] = report.HotKey{Key: counts[i].head, Share: float64(counts[i].records) / float64(sampled)}
	}
	return hottest
}

func recordHead(r *kgo.Record) *report.RecordHead {
	h := &report.RecordHead{
		Offset: r.Offset, Key: head(r.Key), Value: head(r.Value), ValueBytes: len(r.Value),
		Truncated: max(len(r.Key), len(r.Value)) > headBytes,
	}
	// JSON cannot write a year past 9999, which a timestamp in the wrong unit gives.
	if r.Timestamp.UnixMilli() >= 0 && r.Timestamp.UTC().Year() <= 9999 {
		h.Timestamp = r.Timestamp.UTC()
	}
	return h
}

// head returns the escaped beginning of data, cut between characters, or nil for nil.
func head(data []byte) *string {
	if data == nil {
		return nil
	}
	end := min(len(data), headBytes)
	for end < len(data) && end > headBytes-utf8.UTFMax && !utf8.RuneStart(data[end]) {
		end--
	}
	return new(names.Escape(string(data[:end])))
}
