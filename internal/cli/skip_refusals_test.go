package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/skip"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// join adds a member that never commits, and waits for its first record.
func (s *stuck) join(opts ...kgo.Opt) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	member := s.Client(s.t, append(opts, kgo.ConsumeTopics(s.topic), kgo.ClientID("worker"))...)
	kafkatest.Eventually(s.t, func() error {
		s.Produce(s.t, s.topic, 1, 1)
		if fetches := member.PollFetches(ctx); fetches.NumRecords() == 0 {
			return fmt.Errorf("no record: %w", fetches.Err())
		}
		return nil
	})
}

func TestBrokerSkipRefusesAGroupWithMembers(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stuckAtThree(t, kafkatest.Shared(t))
			s.join(append(opts, kgo.ConsumerGroup(s.group), kgo.DisableAutoCommit())...)
			mentions(t, s.skip("--partition", "0").exits(t, exitCouldNotTell).stdout, "at offset 3")
			s.skip("--partition", "0", "--save-file", s.file, "--execute", "--json").refuses(t, skip.HasMembers,
				"1 member (worker@", "Stop every consumer")
			s.skip("--topic", s.topic+"/0", "--undo", "2..3", "--execute", "--json").refuses(t, skip.HasMembers)
			s.standsAt(3)
			if _, err := os.Stat(s.file); err == nil {
				t.Error("the refused skip saved the record")
			}
		})
	}
}

func TestSkipRefusesAShareGroup(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Fake(t))
	s.Client(t, kgo.ShareGroup(s.group), kgo.ConsumeTopics(s.topic))
	kafkatest.Eventually(t, func() error {
		if out := s.skip("--json"); out.skipResult(t).Failure.Code != skip.Unsupported {
			return fmt.Errorf("got %s", out.stdout)
		}
		return nil
	})
}

func TestBrokerSkipNoticesWhatHappensWhileItWatches(t *testing.T) {
	t.Parallel()
	for code, meanwhile := range map[skip.Code]func(*stuck){
		skip.CommitMoved: func(s *stuck) { s.Commit(s.t, s.group, s.topic, map[int32]int64{0: 2}) },
		skip.SeemsAlive:  func(s *stuck) { s.Commit(s.t, s.group, s.topic, map[int32]int64{1: 1}) },
		skip.HasMembers:  func(s *stuck) { s.join(kgo.ConsumerGroup(s.group), kgo.DisableAutoCommit()) },
	} {
		t.Run(string(code), func(t *testing.T) {
			t.Parallel()
			s := stuckAtThree(t, kafkatest.Shared(t))
			var once sync.Once
			in := invocation{until: func(_, stderr string) bool {
				if strings.Contains(stderr, "Watching") {
					once.Do(func() { meanwhile(s) })
				}
				return false
			}}
			in.run(t, s.args("--save-file", s.file, "--execute", "--json")...).refuses(t, code)
			if got := s.commit().Offset; got > 3 {
				t.Errorf("the commit moved to %d", got)
			}
		})
	}
}

func TestBrokerSkipSaysWhyItHasNoRecordToSkip(t *testing.T) {
	t.Parallel()
	s := stuckAtThree(t, kafkatest.Shared(t))
	s.skip("--json", "--partition", "1").refuses(t, skip.NoBacklog)
	s.skip("--json", "--partition", "7").refuses(t, skip.NoCommit, "no commit on partition 7")
	s.skip("--json", "--topic", "other").refuses(t, skip.NoCommit, "only on "+s.topic)
	s.skip("--json", "--offset", "1,004").refuses(t, skip.WrongOffset, "at offset 3, not 1004")
	headway(t, "skip", "--group", s.group+"x", "-b", s.Bootstrap(), "--json").refuses(t, skip.Unreadable, s.group+"x")

	s.Produce(t, s.topic, 1, 1)
	s.skip("--json").refuses(t, skip.Ambiguous, "/0 at offset 3", "/1 at offset 0")
	s.Commit(t, s.group, s.topic, map[int32]int64{1: 5})
	s.skip("--json", "--partition", "1").refuses(t, skip.OutOfRange)
	var upTo kadm.Offsets
	upTo.AddOffset(s.topic, 0, 5, -1)
	if _, err := s.admin.DeleteRecords(t.Context(), upTo); err != nil {
		t.Fatal(err)
	}
	s.skip("--json", "--partition", "0").refuses(t, skip.OutOfRange, "from 5 to 10")
	s.skip("--json", "--topic", s.topic+":0", "--undo", "2..3").refuses(t, skip.OutOfRange)
}

func TestBrokerFailedSaveMovesNothing(t *testing.T) {
	t.Parallel()
	s := stuckAtThree(t, kafkatest.Shared(t))
	const precious = "someone's notes"
	if err := os.WriteFile(s.file, []byte(precious), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]string{
		{"--save-file", s.file, "something other"},
		{"--save-file", t.TempDir(), "not a regular file"},
		{"--save-file", filepath.Join(t.TempDir(), "absent", "file"), "cannot save"},
		{"--save-topic", s.Name(t, "absent"), "does not exist"},
		{"--save-topic", s.topic, "own topic"},
		{"--save-topic", s.Topic(t, 1, map[string]string{"cleanup.policy": "compact"}), "compacted"},
		{"--save-topic", s.Topic(t, 1, map[string]string{"max.message.bytes": "80"}), "too large"},
	} {
		s.skip(c[0], c[1], "--execute", "--json").refuses(t, skip.NotSaved, c[2])
		s.standsAt(3)
	}
	if text, err := os.ReadFile(s.file); err != nil || string(text) != precious {
		t.Errorf("the file now holds %q (%v)", text, err)
	}
}

func TestSkipAppendsAfterASaveThatWasCutShort(t *testing.T) {
	t.Parallel()
	s := stuckAtThree(t, kafkatest.Fake(t))
	const torn = `{"format":"headway.skip","vers`
	if err := os.WriteFile(s.file, []byte(torn), 0o600); err != nil {
		t.Fatal(err)
	}
	s.skip("--save-file", s.file, "--execute").exits(t, exitDone)
	if text, err := os.ReadFile(s.file); err != nil || !strings.HasPrefix(string(text), torn+"\n"+torn+`ion":1`) {
		t.Errorf("the file holds %q (%v)", text, err)
	}
}

func TestSkipReportsACommitThatDidNotTake(t *testing.T) {
	t.Parallel()
	for want, answer := range map[skip.Code]int16{
		skip.HasMembers: kerr.UnknownMemberID.Code, skip.NotMoved: kerr.GroupAuthorizationFailed.Code, skip.Unconfirmed: 0,
	} {
		s := stuckAtThree(t, kafkatest.Fake(t))
		s.Fake.ControlKey(kmsg.OffsetCommit.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
			topic, response := r.(*kmsg.OffsetCommitRequest).Topics[0], r.ResponseKind().(*kmsg.OffsetCommitResponse)
			response.Topics = []kmsg.OffsetCommitResponseTopic{{
				Topic: topic.Topic, TopicID: topic.TopicID, Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: answer}},
			}}
			return response, nil, true
		})
		out := s.skip("--save-file", s.file, "--execute", "--json")
		out.refuses(t, want)
		if got := out.skipResult(t); got.Saved == nil || (got.Undo != "") != (want == skip.Unconfirmed) {
			t.Errorf("after %s: %s", want, out.stdout)
		}
		s.skip("--save-file", s.file, "--execute").exits(t, exitDone) // Not a second record.
		s.standsAt(4)
	}
}

func TestSkipRefusesBadUsage(t *testing.T) {
	t.Parallel()
	address := listen(t).Addr().String()
	for args, want := range map[string]string{
		"":                                "name one group",
		"a b":                             "name one group",
		"a --group b":                     "name one group",
		"a --execute":                     "only once it is saved",
		"a --save-file f --save-topic t":  "not both",
		"a --save-file -":                 "real file",
		"a --partition -1":                "whole number",
		"a --partition 1,2":               "whole number",
		"a --topic t/1 --partition 2":     "different partitions",
		"a --save-topic dead/letters":     "only letters",
		"a --undo 3..4":                   "needs --topic",
		"a --topic t/1 --undo 4..3":       "as the skip printed it",
		"a --offset 99999999999999999999": "whole number",
	} {
		mentions(t, headway(t, strings.Fields("skip -b "+address+" "+args)...).exits(t, exitUsage).stderr, want)
	}
}
