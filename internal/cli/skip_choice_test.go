package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/names"
	"github.com/headway/headway/internal/skip"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/vitals"
)

// begin writes one record to partition 0 in a transaction, and returns what ends that.
func (s *stuck) begin() (end func(kgo.TransactionEndTry)) {
	s.t.Helper()
	producer := s.Client(s.t, kgo.TransactionalID(s.Name(s.t, "producer")))
	if err := producer.BeginTransaction(); err != nil {
		s.t.Fatal(err)
	}
	if err := producer.ProduceSync(s.t.Context(), &kgo.Record{Topic: s.topic, Value: []byte("v")}).FirstErr(); err != nil {
		s.t.Fatal(err)
	}
	return func(how kgo.TransactionEndTry) {
		s.t.Helper()
		if err := producer.EndTransaction(s.t.Context(), how); err != nil {
			s.t.Fatal(err)
		}
		kafkatest.Eventually(s.t, func() error {
			stable, err := s.admin.ListCommittedOffsets(s.t.Context(), s.topic)
			if at, _ := stable.Lookup(s.topic, 0); err == nil && at.Offset < 2 {
				return fmt.Errorf("the stable offset is %d", at.Offset)
			}
			return err
		})
	}
}

func TestBrokerSkipRefusesWhereIsolationLevelsDisagree(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Shared(t))
	end := s.begin()
	s.Commit(t, s.group, s.topic, map[int32]int64{0: 0, 1: 0})
	execute := func(more ...string) result {
		return s.skip(append(more, "--save-file", s.file, "--execute", "--json")...)
	}
	execute().refuses(t, skip.UnknownIsolation, "open transaction", "--isolation-level")

	end(kgo.TryAbort)
	execute().refuses(t, skip.UnknownIsolation, "aborted")

	// The other partition's record is not the only one that may be meant.
	s.Produce(t, s.topic, 1, 1)
	execute().refuses(t, skip.Ambiguous)

	s.Produce(t, s.topic, 0, 1)
	for _, offset := range []string{"0", "2"} {
		execute("--partition", "0", "--offset", offset).refuses(t, skip.UnknownIsolation, "offset 0", "offset 2")
	}
	s.standsAt(0)
	if _, err := os.Stat(s.file); err == nil {
		t.Error("a refused skip saved a record")
	}
	s.skip("--partition", "0", "--save-file", s.file, "--isolation-level", "read_uncommitted").paste(t).exits(t, exitDone)
	s.standsAt(1)
}

func TestBrokerSkipNeedsNoIsolationLevelWhereBothAgree(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Shared(t))
	s.begin()(kgo.TryCommit)
	s.Produce(t, s.topic, 0, 1)
	s.begin()
	s.Commit(t, s.group, s.topic, map[int32]int64{0: 1})
	mentions(t, s.skip("--save-file", s.file, "--execute").exits(t, exitDone).stdout, "Skipped offset 2", " UTC")

	commits, err := s.admin.FetchOffsets(t.Context(), s.group)
	if commit, _ := commits.Lookup(s.topic, 0); err != nil || commit.LeaderEpoch != 0 {
		t.Errorf("the commit is %+v (%v), want the record's leader epoch", commit, err)
	}
}

func TestBrokerSkipLeavesARecordThatIsNotTheOneThatFails(t *testing.T) {
	t.Parallel()
	s := stuckAtThree(t, kafkatest.Shared(t))
	s.skip("--offset", "5", "--json").refuses(t, skip.WrongOffset, "unsaved")

	failing := vitals.Vitals{WrittenAt: time.Now(), Blocker: maybe.Some(vitals.Blocker{Offset: 5, Attempts: 9})}
	note, _ := commitnote.Encode(commitnote.Place{Topic: s.topic, Commit: 3}, commitnote.Note{Vitals: maybe.Some(failing)},
		commitnote.MaxLength)
	var commits kadm.Offsets
	commits.Add(kadm.Offset{Topic: s.topic, At: 3, LeaderEpoch: -1, Metadata: note})
	if err := s.admin.CommitAllOffsets(t.Context(), s.group, commits); err != nil {
		t.Fatal(err)
	}
	s.skip("--save-file", s.file, "--execute", "--json").refuses(t, skip.WrongOffset, "offset 5")
	s.standsAt(3)
	s.skip("--save-file", s.file, "--execute", "--offset", "3").exits(t, exitDone)
	s.standsAt(4)
}

func TestBrokerSkipFindsItsEarlierRunInABusyTopic(t *testing.T) {
	t.Parallel()
	s := stuckAtThree(t, kafkatest.Shared(t))
	letters := s.Topic(t, 1, nil)
	s.skip("--save-topic", letters, "--execute").exits(t, exitDone)
	s.Produce(t, letters, 0, 1500)
	s.skip("--save-topic", letters, "--execute", "--json").refuses(t, skip.Repeated)
	s.standsAt(4)
}

func TestSkipSavesALongRecordExactlyAndFindsItAgain(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Fake(t))
	value := bytes.Repeat([]byte("é\xff\"\u202e"), 130_000)
	s.ProduceRecords(t, &kgo.Record{Topic: s.topic, Value: value}, &kgo.Record{Topic: s.topic})
	s.Commit(t, s.group, s.topic, map[int32]int64{0: 0})

	out := s.skip("--save-file", s.file, "--execute", "--json").exits(t, exitDone)
	if shown := *out.skipResult(t).Record.Value; shown != names.Escape(string(value)) || slices.Contains([]rune(out.stdout), '\u202e') {
		t.Error("the value is not shown whole and escaped")
	}
	var saved struct {
		Value []byte `json:"value_base64"`
	}
	text, _ := os.ReadFile(s.file)
	if err := json.Unmarshal(text, &saved); err != nil || !bytes.Equal(saved.Value, value) {
		t.Errorf("%d of %d bytes are saved (%v)", len(saved.Value), len(value), err)
	}
	if again := s.skip("--save-file", s.file, "--execute", "--json"); again.skipResult(t).Failure.Code != skip.Repeated {
		t.Errorf("a second run gave %s", again.stdout)
	}
}
