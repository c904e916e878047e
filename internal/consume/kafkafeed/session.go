package kafkafeed

import (
	"container/list"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/consume"
)

// An ask is what is wanted of one partition. It stands until it is replaced or withdrawn.
type ask struct {
	*partition
	id        topicID
	askedFor  *consume.Lane // An answer is void if the lane has been replaced since.
	viaLeader bool          // Do not let the leader refer it to a follower.
	request   kmsg.FetchRequestTopicPartition
	// It is for tenants that were left behind, for the proof of a note, or takes turns with one for the former.
	catchesUp, proves, takesTurns bool

	turn *list.Element
	// servedBy is the number of the last response that had records for it, and passes counts those since that had others'.
	servedBy, passes int
}

// A session is the asks of one broker, and what that broker remembers of them (KIP-227).
// Once it has granted a session, a request carries only the asks that have changed, and
// the response only the partitions with news. Until then each is full.
type session struct {
	id int32
	// epoch is that of the next request. At 0 it is full, and asks for a new session in place of id.
	epoch int32

	asks map[partitionName]*ask
	// turns has the asks that were served longest ago first, because only the first
	// partition with data is sure to get a batch. Within a session the broker keeps such an order.
	turns list.List
	// names knows every topic ID that has been asked for since the last full request.
	names     map[topicID]string
	withoutID int

	// changed and withdrawn are what the broker has yet to answer.
	changed   map[*ask]struct{}
	withdrawn map[partitionName]topicID
}

func newSession() *session {
	return &session{
		asks: map[partitionName]*ask{}, names: map[topicID]string{},
		changed: map[*ask]struct{}{}, withdrawn: map[partitionName]topicID{},
	}
}

func (s *session) full() bool { return s.epoch == 0 }

func (s *session) byID() bool { return s.withoutID == 0 }

// restart makes the next request a full one.
func (s *session) restart() { s.epoch = 0 }

// askOf returns the partition's ask to be filled in, and notes it as changed.
func (s *session) askOf(p *partition, id topicID) *ask {
	a := s.asks[p.partitionName]
	if a != nil && (a.partition != p || a.id != id) {
		s.withdraw(a)
		a = nil
	}
	if a == nil {
		a = s.add(p, id)
	}
	s.changed[a] = struct{}{}
	return a
}

func (s *session) add(p *partition, id topicID) *ask {
	// A broker that goes by names would take the withdrawal of a topic for that of its successor.
	if former, was := s.withdrawn[p.partitionName]; was && former != id {
		s.restart()
	}
	delete(s.withdrawn, p.partitionName)
	a := &ask{partition: p, id: id}
	a.turn = s.turns.PushBack(a)
	s.asks[p.partitionName] = a
	s.names[id] = p.topic
	if id == (topicID{}) {
		s.withoutID++
	}
	return a
}

func (s *session) withdraw(a *ask) {
	delete(s.asks, a.partitionName)
	delete(s.changed, a)
	s.turns.Remove(a.turn)
	s.withdrawn[a.partitionName] = a.id
	if a.id == (topicID{}) {
		s.withoutID--
	}
}

// describe puts the session's part into a request.
func (s *session) describe(req *kmsg.FetchRequest) {
	req.SessionID, req.SessionEpoch = s.id, s.epoch
	if s.full() {
		clear(s.names)
		for turn := s.turns.Front(); turn != nil; turn = turn.Next() {
			a := turn.Value.(*ask)
			s.changed[a] = struct{}{}
			s.names[a.id] = a.topic
			appendAsk(req, a)
		}
		return
	}
	for a := range s.changed {
		appendAsk(req, a)
	}
	for name, id := range s.withdrawn {
		last := len(req.ForgottenTopics) - 1
		if last < 0 || req.ForgottenTopics[last].Topic != name.topic || req.ForgottenTopics[last].TopicID != id {
			req.ForgottenTopics = append(req.ForgottenTopics, kmsg.FetchRequestForgottenTopic{Topic: name.topic, TopicID: id})
			last++
		}
		req.ForgottenTopics[last].Partitions = append(req.ForgottenTopics[last].Partitions, name.index)
	}
}

// appendAsk names a topic again whenever that is needed to keep the order.
func appendAsk(req *kmsg.FetchRequest, a *ask) {
	last := len(req.Topics) - 1
	if last < 0 || req.Topics[last].Topic != a.topic || req.Topics[last].TopicID != a.id {
		req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: a.topic, TopicID: a.id})
		last++
	}
	req.Topics[last].Partitions = append(req.Topics[last].Partitions, a.request)
}

// answered returns the ask that a part of a response is about, or nil.
func (s *session) answered(resp *kmsg.FetchResponse, t *kmsg.FetchResponseTopic, index int32) *ask {
	if resp.Version < firstFetchByID {
		return s.asks[partitionName{t.Topic, index}]
	}
	if a := s.asks[partitionName{s.names[t.TopicID], index}]; a != nil && a.id == t.TopicID {
		return a
	}
	return nil
}

// advance follows a response that has no error of its own.
func (s *session) advance(resp *kmsg.FetchResponse) {
	clear(s.withdrawn)
	switch {
	case s.full() && resp.SessionID != 0:
		s.id, s.epoch = resp.SessionID, 1
	case s.full():
		s.id = 0
	case resp.SessionID != s.id:
		s.restart()
	default:
		s.epoch = s.epoch%math.MaxInt32 + 1
	}
}

// endsSession reports whether an error is about the session alone, as when the broker has evicted it.
func endsSession(err error) bool {
	return isAny(err, kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch,
		kerr.FetchSessionTopicIDError, kerr.InconsistentTopicID)
}
