package kafka_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// commitsInParts has a consumer leave a long note on each partition, and then another finish them.
func (s *scene) commitsInParts(partitions int32, repeatsNothing bool) {
	const each = 400
	var records []*kgo.Record
	for partition := range partitions {
		for i := range each {
			key := fmt.Sprint(i)
			if i%3 == 1 {
				key = "stuck"
			}
			records = append(records, &kgo.Record{Topic: s.topic, Partition: partition, Key: []byte(key)})
		}
	}
	s.ProduceRecords(s.t, records...)
	held := newGate()
	first := s.start(held.only("stuck"), fixedWorkers(2*int(partitions)), withDrain(shortDrain))
	awaitEqual(s.t, "handled", len(records)-int(partitions)*(each/3), func() int { return len(s.records()) })
	first.stop()
	for partition := range partitions {
		s.wantCommit(partition, 1)
	}

	s.start(succeed)
	for partition := range partitions {
		s.awaitCommit(partition, each)
	}
	if repeatsNothing {
		s.awaitEachOnce(len(records))
	}
}

func TestCommitThatIsTooLargeAsAWholeIsMadeInParts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		refusal        *kerr.Error
		mostNoteBytes  int
		repeatsNothing bool
	}{
		"Kafka 4":              {kerr.UnknownServerError, 1000, true},
		"Kafka 3":              {kerr.InvalidCommitOffsetSize, 1000, true},
		"no room for any note": {kerr.UnknownServerError, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := fake(t, 12)
			refusals := s.Fake.Fault(kfake.Fault{Keys: commits, Err: c.refusal, Count: -1, When: func(req kmsg.Request) bool {
				size := 0
				for _, p := range req.(*kmsg.OffsetCommitRequest).Topics[0].Partitions {
					size += len(*p.Metadata)
				}
				return size > c.mostNoteBytes
			}})
			s.commitsInParts(12, c.repeatsNothing)
			if refusals.Hits() == 0 {
				t.Error("no commit was too large")
			}
		})
	}
}

func TestServerErrorThatIsNotAboutSizeIsReported(t *testing.T) {
	s := fake(t, 4)
	m := s.start(succeed)
	s.awaitCommit(3, 0)
	refusal := s.Fake.Fault(kfake.Fault{Keys: commits, Err: kerr.UnknownServerError, Count: -1})
	s.produce(3, "a")
	m.awaitProblem("cannot commit", "UNKNOWN_SERVER_ERROR")
	refusal.Remove()
	s.awaitCommit(3, 1)
	m.awaitNoProblem()
}
