package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/offsets"
)

const (
	peekTime = 10 * time.Second
	// A peek makes at most peekFetches fetches for at most sampleSize records.
	peekFetches = 16
	sampleSize  = 2000
	hotKeys     = 5
	headBytes   = 256
)

// Peek looks at records to add to the findings of the last round's report,
// which must not have been published yet: the hottest keys of a hot partition,
// and the head of the record at a commit that does not move.
func (o *Observer) Peek(ctx context.Context, r *report.Report) {
	ctx, cancel := context.WithTimeout(ctx, peekTime)
	defer cancel()
	for i := range r.Groups {
		g := &r.Groups[i]
		if g.Cluster != names.Escape(o.config.Cluster) {
			continue
		}
		for j := range g.Findings {
			f := &g.Findings[j]
			if f.Cause.Traits().Peek == report.NoPeek {
				continue
			}
			if p := worstPartition(g, f); p != nil {
				f.Peek = o.peek(ctx, p, f)
			}
		}
	}
}

// worstPartition returns the finding's first partition or, when it concerns the
// whole group, the one that has waited longest.
func worstPartition(g *report.Group, f *report.Finding) *report.Partition {
	var worst *report.Partition
	for i := range g.Partitions {
		p := &g.Partitions[i]
		switch {
		case len(f.Partitions) > 0:
			if f.Partitions[0] == (report.PartitionRef{Topic: p.Topic, Partition: p.Partition}) {
				return p
			}
		case p.Backlog.Or(0)+p.Uncommitted.Or(0) == 0 || slices.Contains(p.Notes, report.Unsubscribed):
		case worst == nil || p.TimeLagSeconds.Or(0) > worst.TimeLagSeconds.Or(0):
			worst = p
		}
	}
	return worst
}

func (o *Observer) peek(ctx context.Context, p *report.Partition, f *report.Finding) *report.Peek {
	peek := &report.Peek{PartitionRef: report.PartitionRef{Topic: p.Topic, Partition: p.Partition}}
	from, count := f.Offset.Or(p.Committed.Or(0)), 1
	kind := f.Cause.Traits().Peek
	hot := kind != report.PeekRecord
	if hot {
		count = sampleSize
	}
	if kind == report.PeekNewestKeys {
		from = p.End.Or(0) - sampleSize
	}
	keys := keyCounts{}
	peek.Problem = o.readRecords(ctx, partitionID{names.Unescape(p.Topic), p.Partition}, from, count, func(r *kgo.Record) {
		if hot {
			keys.add(r.Key)
			peek.Sampled++
		} else {
			peek.Record = recordHead(r)
		}
	})
	if peek.Sampled > 0 {
		peek.HotKeys = keys.hottest(peek.Sampled)
	}
	return peek
}

// readRecords visits between one and count records from an offset on, or returns a problem.
func (o *Observer) readRecords(ctx context.Context, id partitionID, from int64, count int, visit func(*kgo.Record)) *report.Problem {
	subject := "the records of topic " + id.topic
	memory := o.topics[id.topic]
	switch {
	case o.config.DescribeOnly:
		return newProblem(report.Denied, "Leave out --describe-only.", "--describe-only forbids reading records")
	case memory == nil || !holds(memory.topic, id.number):
		return failed(subject, kerr.UnknownTopicOrPartition)
	}
	log := &memory.topic.Logs[id.number]
	leader := o.cluster.broker(log.Leader)
	if log.Problem != nil || leader == nil {
		return cmp.Or(log.Problem, failed(subject, kerr.BrokerNotAvailable))
	}

	cursor := kafkaconn.ReadRange(id.byName(), offsets.Range{From: max(from, log.Start), To: log.End}, readUncommitted)
	defer cursor.Close()
	visited := 0
	for !cursor.Done() && visited < count && cursor.Fetches() < peekFetches {
		records, err := cursor.Next(ctx, fetcher{leader.links[probeLane]})
		if err != nil && !errors.Is(err, kafkaconn.ErrNoRecords) {
			if visited > 0 {
				break // A smaller sample, whose size is shown.
			}
			return peekProblem(id.topic, cursor.Rest().From, err)
		}
		for _, r := range records[:min(len(records), count-visited)] {
			visit(r)
			visited++
		}
	}
	if visited == 0 {
		return newProblem(report.NotFound, "The offsets may hold only transaction markers, or the broker may be throttling reads.",
			"the broker returned no record of topic %s, partition %d", id.topic, id.number)
	}
	return nil
}

func peekProblem(topic string, offset int64, err error) *report.Problem {
	subject := "the records of topic " + topic
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return denied("Read", "topic", topic)
	case errors.As(err, new(*kafkaconn.TooLargeError)):
		return newProblem(report.Failed, "It may be too large for the consumers too. Find the producer that wrote it.",
			"cannot show %s at offset %d: %v", subject, offset, err)
	case errors.Is(err, kafkaconn.ErrDamaged):
		return newProblem(report.Failed, "A batch that cannot be decoded stops consumers too. Look in the broker's log.",
			"cannot decode %s at offset %d: %v", subject, offset, err)
	default:
		return failed(subject, err)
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
