package kafkafeed_test

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const simTopic = "orders"

// A simRecord is known by its id, since an offset may come to hold another.
type simRecord struct {
	id        int
	partition int32
	offset    int64
	epoch     int32
	key       string
	// previous is the record of its key before it, in the log that it was written to.
	previous *simRecord

	handled int
	// lastCall orders the calls of all records.
	lastCall int
	expired  bool
}

// A simLog is a partition as its leader has it.
type simLog struct {
	// records is indexed by offset, also below start.
	records []*simRecord
	start   int64
	epoch   int32
	// former is the log of the leader that the last unclean election replaced.
	former []*simRecord
}

func (l *simLog) end() int64 { return int64(len(l.records)) }

// endOf answers as Kafka's leader epoch cache does.
func (l *simLog) endOf(epoch int32) (found int32, end int64) {
	if epoch > l.epoch {
		return -1, -1
	}
	end = l.end()
	if i := slices.IndexFunc(l.records, func(r *simRecord) bool { return r.epoch > epoch }); i >= 0 {
		end = int64(i)
	}
	if epoch == l.epoch || end <= l.start {
		return epoch, max(end, l.start)
	}
	return l.records[end-1].epoch, end
}

// A simBroker is kfake's groups and metadata before logs of our own, since kfake's cannot be truncated.
type simBroker struct {
	*kfake.Cluster

	mu      sync.Mutex
	topicID [16]byte
	logs    []*simLog

	// grantsSessions says whether it has room for fetch sessions.
	grantsSessions bool
	sessions       map[int32]*simSession
	lastSession    int32
}

// A simSession is what the broker remembers of a consumer's fetches.
type simSession struct {
	epoch int32
	// asks has those that were served longest ago first.
	asks []*simAsk
}

type simAsk struct {
	topicID [16]byte
	kmsg.FetchRequestTopicPartition
	// toldEnd is the end of the log that was last sent, or -1.
	toldEnd int64
}

func (s *simSession) find(topicID [16]byte, partition int32) int {
	return slices.IndexFunc(s.asks, func(a *simAsk) bool { return a.topicID == topicID && a.Partition == partition })
}

// update takes the additions first and then the removals, as Kafka does.
func (s *simSession) update(req *kmsg.FetchRequest) {
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			if i := s.find(t.TopicID, p.Partition); i >= 0 {
				s.asks[i].FetchRequestTopicPartition = p
			} else {
				s.asks = append(s.asks, &simAsk{t.TopicID, p, -1})
			}
		}
	}
	for _, t := range req.ForgottenTopics {
		for _, partition := range t.Partitions {
			if i := s.find(t.TopicID, partition); i >= 0 {
				s.asks = slices.Delete(s.asks, i, i+1)
			}
		}
	}
}

// sessionFor fills in the response's session ID, or else its error.
func (b *simBroker) sessionFor(req *kmsg.FetchRequest, resp *kmsg.FetchResponse) *simSession {
	session := b.sessions[req.SessionID]
	switch {
	case req.SessionEpoch <= 0:
		delete(b.sessions, req.SessionID)
		session = new(simSession)
		if req.SessionEpoch == 0 && b.grantsSessions {
			b.lastSession++
			b.sessions[b.lastSession], resp.SessionID = session, b.lastSession
		}
	case session == nil:
		resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return nil
	case session.epoch != req.SessionEpoch:
		resp.ErrorCode = kerr.InvalidFetchSessionEpoch.Code
		return nil
	default:
		resp.SessionID = req.SessionID
	}
	session.epoch++
	session.update(req)
	return session
}

func (b *simBroker) serveLogs() {
	for key, serve := range map[kmsg.Key]func(kmsg.Request) kmsg.Response{
		kmsg.Fetch: b.fetch, kmsg.ListOffsets: b.listOffsets, kmsg.OffsetForLeaderEpoch: b.offsetForLeaderEpoch,
	} {
		b.ControlKey(key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			b.KeepControl()
			if key == kmsg.Fetch {
				// Slow, so that a member can stop before it has read what its note lists.
				b.SleepControl(func() { time.Sleep(300 * time.Millisecond) })
			}
			b.mu.Lock()
			defer b.mu.Unlock()
			return serve(req), nil, true
		})
	}
}

func (b *simBroker) lead(partition, currentEpoch int32) (*simLog, int16) {
	switch log := b.logs[partition]; {
	case currentEpoch >= 0 && currentEpoch < log.epoch:
		return nil, kerr.FencedLeaderEpoch.Code
	case currentEpoch > log.epoch:
		return nil, kerr.UnknownLeaderEpoch.Code
	default:
		return log, 0
	}
}

func (b *simBroker) listOffsets(request kmsg.Request) kmsg.Response {
	resp := request.ResponseKind().(*kmsg.ListOffsetsResponse)
	topic := kmsg.ListOffsetsResponseTopic{Topic: simTopic}
	for _, p := range request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions {
		log, code := b.lead(p.Partition, p.CurrentLeaderEpoch)
		answer := kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: code}
		if log != nil {
			answer.Offset = map[int64]int64{-1: log.end(), -2: log.start}[p.Timestamp]
		}
		topic.Partitions = append(topic.Partitions, answer)
	}
	resp.Topics = append(resp.Topics, topic)
	return resp
}

func (b *simBroker) offsetForLeaderEpoch(request kmsg.Request) kmsg.Response {
	resp := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
	topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: simTopic}
	for _, p := range request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Partitions {
		log, code := b.lead(p.Partition, p.CurrentLeaderEpoch)
		answer := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: p.Partition, ErrorCode: code}
		if log != nil {
			answer.LeaderEpoch, answer.EndOffset = log.endOf(p.LeaderEpoch)
		}
		topic.Partitions = append(topic.Partitions, answer)
	}
	resp.Topics = append(resp.Topics, topic)
	return resp
}

func (b *simBroker) fetch(request kmsg.Request) kmsg.Response {
	req := request.(*kmsg.FetchRequest)
	resp := req.ResponseKind().(*kmsg.FetchResponse)
	session := b.sessionFor(req, resp)
	if session == nil {
		return resp
	}
	var unserved, served []*simAsk
	for _, a := range session.asks {
		answer := kmsg.NewFetchResponseTopicPartition()
		answer.Partition, answer.HighWatermark = a.Partition, -1
		log, code := b.lead(a.Partition, a.CurrentLeaderEpoch)
		switch {
		case req.Version >= 13 && a.topicID != b.topicID:
			answer.ErrorCode = kerr.UnknownTopicID.Code
		case log == nil:
			answer.ErrorCode = code
		default:
			answer.HighWatermark, answer.LastStableOffset = log.end(), log.end()
			log.read(a.FetchRequestTopicPartition, &answer)
		}
		if len(answer.RecordBatches) > 0 {
			served = append(served, a)
		} else {
			unserved = append(unserved, a)
		}
		troubled := answer.ErrorCode != 0 || answer.DivergingEpoch.Epoch >= 0
		if len(answer.RecordBatches) > 0 || troubled || answer.HighWatermark != a.toldEnd {
			resp.Topics = append(resp.Topics,
				kmsg.FetchResponseTopic{Topic: simTopic, TopicID: a.topicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}})
		}
		a.toldEnd = answer.HighWatermark
	}
	session.asks = slices.Concat(unserved, served)
	return resp
}

func (l *simLog) read(p kmsg.FetchRequestTopicPartition, answer *kmsg.FetchResponseTopicPartition) {
	const mostRecords = 20
	epoch, end := l.endOf(p.LastFetchedEpoch)
	switch asked := p.LastFetchedEpoch >= 0; {
	case p.FetchOffset < l.start, asked && epoch < 0:
		answer.ErrorCode = kerr.OffsetOutOfRange.Code
	case asked && (epoch < p.LastFetchedEpoch || end < p.FetchOffset):
		answer.DivergingEpoch.Epoch, answer.DivergingEpoch.EndOffset = epoch, end
	case p.FetchOffset > l.end():
		answer.ErrorCode = kerr.OffsetOutOfRange.Code
	default:
		for _, r := range l.records[p.FetchOffset:min(p.FetchOffset+mostRecords, l.end())] {
			answer.RecordBatches = append(answer.RecordBatches, r.batch()...)
		}
	}
}

func (r *simRecord) batch() []byte {
	record := kmsg.Record{
		Key: []byte(r.key), Value: strconv.AppendInt(nil, int64(r.id), 10),
		Headers: []kmsg.Header{{Key: "padding", Value: make([]byte, 500)}},
	}
	body := record.AppendTo(nil)[1:] // Without its length, which is zero so far.
	batch := kmsg.RecordBatch{
		FirstOffset: r.offset, PartitionLeaderEpoch: r.epoch, Magic: 2, ProducerID: -1, NumRecords: 1,
		Records: append(kbin.AppendVarint(nil, int32(len(body))), body...),
	}
	wire := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(wire[8:], uint32(len(wire)-12))
	binary.BigEndian.PutUint32(wire[17:], crc32.Checksum(wire[21:], crc32.MakeTable(crc32.Castagnoli)))
	return wire
}
