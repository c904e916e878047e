package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	consumer "github.com/headway/headway"
	"github.com/headway/headway/internal/deadletter"
	"github.com/headway/headway/internal/skip"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

// stuck is a stopped group with a topic of its own, which has two partitions.
type stuck struct {
	*kafkatest.Cluster
	t                  *testing.T
	admin              *kadm.Client
	group, topic, file string
}

func newStuck(t *testing.T, c *kafkatest.Cluster) *stuck {
	t.Helper()
	return &stuck{
		Cluster: c, t: t, admin: c.Admin(t),
		group: c.Name(t, "billing"), topic: c.Topic(t, 2, nil), file: filepath.Join(t.TempDir(), "skipped.jsonl"),
	}
}

// stuckAtThree has ten records on partition 0, and has handled three.
func stuckAtThree(t *testing.T, c *kafkatest.Cluster) *stuck {
	t.Helper()
	s := newStuck(t, c)
	c.Produce(t, s.topic, 0, 10)
	c.Commit(t, s.group, s.topic, map[int32]int64{0: 3, 1: 0})
	return s
}

func (s *stuck) args(more ...string) []string {
	return append([]string{"skip", s.group, "-b", s.Bootstrap(), "--quiet-for", "1ms"}, more...)
}

func (s *stuck) skip(more ...string) result {
	s.t.Helper()
	return headway(s.t, s.args(more...)...)
}

func (s *stuck) commit() skip.Commit {
	s.t.Helper()
	commits, err := s.admin.FetchOffsets(s.t.Context(), s.group)
	if err != nil {
		s.t.Fatal(err)
	}
	commit, _ := commits.Lookup(s.topic, 0)
	return skip.Commit{Offset: commit.At, Metadata: commit.Metadata}
}

func (s *stuck) standsAt(offset int64) {
	s.t.Helper()
	if got := s.commit().Offset; got != offset {
		s.t.Fatalf("the commit is at %d, want %d", got, offset)
	}
}

// paste runs the command that a result ends with.
func (r result) paste(t *testing.T) result {
	t.Helper()
	return headway(t, strings.Fields(lastLine(r.stdout))[1:]...)
}

func (r result) skipResult(t *testing.T) (decoded skipResult) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &decoded); err != nil {
		t.Fatalf("%v in:\n%s\n%s", err, r.stdout, r.stderr)
	}
	return decoded
}

func (r result) refuses(t *testing.T, code skip.Code, phrases ...string) {
	t.Helper()
	if got := r.exits(t, exitCouldNotTell).skipResult(t); got.Executed || got.Failure == nil || got.Failure.Code != code {
		t.Fatalf("want the refusal %s, got:\n%s", code, r.stdout)
	}
	mentions(t, r.stderr, phrases...)
}

func awkwardRecord(topic string) *kgo.Record {
	return &kgo.Record{
		Topic: topic, Key: []byte{}, Value: []byte("\x1b[2J\xff\nNaN"), Timestamp: time.Now().Add(-time.Minute).Truncate(time.Millisecond),
		Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte{0, 1}}, {Key: "trace"}},
	}
}

func TestBrokerSkipPreviewsSavesMovesAndUndoes(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Shared(t))
	bad := awkwardRecord(s.topic)
	s.Produce(t, s.topic, 0, 3)
	s.ProduceRecords(t, bad)
	s.Produce(t, s.topic, 0, 3)
	s.Commit(t, s.group, s.topic, map[int32]int64{1: 0})
	before := skip.Commit{Offset: 3, Metadata: "a client's own: é"}
	var commits kadm.Offsets
	commits.Add(kadm.Offset{Topic: s.topic, At: before.Offset, LeaderEpoch: -1, Metadata: before.Metadata})
	if err := s.admin.CommitAllOffsets(t.Context(), s.group, commits); err != nil {
		t.Fatal(err)
	}

	forgotten := invocation{env: map[string]string{"HEADWAY_EXECUTE": "true"}}
	preview := forgotten.run(t, s.args("--save-file", s.file)...).exits(t, exitDone)
	mentions(t, preview.stdout, "/0 at offset 3", `'\x1b[2J\xff\x0aNaN'`, "nothing has changed")
	if _, err := os.Stat(s.file); err == nil || s.commit() != before {
		t.Fatal("the preview changed something")
	}

	done := preview.paste(t).exits(t, exitDone)
	if got := s.commit(); got != (skip.Commit{Offset: 4}) {
		t.Fatalf("the commit is %+v, want 4 with no metadata", got)
	}
	text, err := os.ReadFile(s.file)
	if err != nil {
		t.Fatal(err)
	}
	mentions(t, string(text), `{"format":"headway.skip","version":1,`, fmt.Sprintf(`"topic":%q,"partition":0,"offset":3,"timestamp_ms":%d,`+
		`"key_base64":"","value_base64":"G1sySv8KTmFO",`+
		`"headers":[{"key":"trace","value_base64":"AAE="},{"key":"trace","value_base64":null}],"undo":"3..4:`,
		s.topic, bad.Timestamp.UnixMilli()))
	if info, err := os.Stat(s.file); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}

	mentions(t, preview.paste(t).exits(t, exitCouldNotTell).stderr, "already past offset 3")
	done.paste(t).exits(t, exitDone)
	if got := s.commit(); got != before {
		t.Fatalf("after the undo the commit is %+v, want %+v", got, before)
	}
	mentions(t, done.paste(t).exits(t, exitCouldNotTell).stderr, "nothing to undo")
	s.Commit(t, s.group, s.topic, map[int32]int64{0: 6})
	mentions(t, done.paste(t).exits(t, exitCouldNotTell).stderr, "not at 4 where the skip left it")
	s.standsAt(6)
}

func TestBrokerSkipSavesADeadLetter(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Shared(t))
	bad, letters := awkwardRecord(s.topic), s.Topic(t, 1, nil)
	s.ProduceRecords(t, bad)
	s.Commit(t, s.group, s.topic, map[int32]int64{0: 0})

	s.skip("--save-topic", letters, "--execute").exits(t, exitDone)
	s.standsAt(1)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	saved := s.Client(t, kgo.ConsumeTopics(letters)).PollFetches(ctx).Records()
	if len(saved) != 1 {
		t.Fatalf("%d dead letters, want 1", len(saved))
	}
	letter, err := deadletter.Unwrap(saved[0].Headers)
	if err != nil || letter.Topic != s.topic || letter.Group != s.group || letter.Offset != 0 || !letter.Timestamp.Equal(bad.Timestamp) ||
		!reflect.DeepEqual([]any{saved[0].Key, saved[0].Value, letter.Headers}, []any{bad.Key, bad.Value, bad.Headers}) {
		t.Errorf("saved %+v as %+v (%v)", saved[0], letter, err)
	}
	s.skip("--json").refuses(t, skip.NoBacklog)
}

func TestBrokerSkipDoesNotSkipASecondRecordByAccident(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--save-file", "--save-topic"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			s := stuckAtThree(t, kafkatest.Shared(t))
			place := s.file
			if flag == "--save-topic" {
				place = s.Topic(t, 3, nil)
			}
			s.skip(flag, place, "--execute").exits(t, exitDone)
			s.skip(flag, place, "--execute", "--json").refuses(t, skip.Repeated, "offset 3", "second record", "--offset 4")
			s.standsAt(4)
			s.skip(flag, place, "--execute", "--offset", "4").exits(t, exitDone)
			s.standsAt(5)
		})
	}
}

func TestBrokerSkipLooksPastMarkersAndAbortedRecords(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Shared(t))
	producer := s.Client(t, kgo.TransactionalID(s.Name(t, "producer")))
	write := func(partition int32, value string) {
		t.Helper()
		if err := producer.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		record := &kgo.Record{Topic: s.topic, Partition: partition, Value: []byte(value)}
		if err := producer.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	end := func(how kgo.TransactionEndTry) {
		t.Helper()
		if err := producer.EndTransaction(t.Context(), how); err != nil {
			t.Fatal(err)
		}
	}
	write(1, "handled")
	end(kgo.TryCommit)
	write(0, "aborted")
	end(kgo.TryAbort)
	write(0, "blocker")
	s.Commit(t, s.group, s.topic, map[int32]int64{0: 0, 1: 1}) // Partition 1 lags by its marker.
	const committed = "--isolation-level=read_committed"
	s.skip("--partition", "0", "--json", committed).refuses(t, skip.NoBacklog, "open transaction at offset 2")

	end(kgo.TryCommit)
	kafkatest.Eventually(t, func() error {
		if out := s.skip(committed); out.code != exitDone {
			return fmt.Errorf("the transaction has not ended: %s", out.stderr)
		}
		return nil
	})
	mentions(t, s.skip("--isolation-level", "read_uncommitted").exits(t, exitDone).stdout, "'aborted'", "--offset 0")
	mentions(t, s.skip("--save-file", s.file, committed).paste(t).exits(t, exitDone).stdout, "'blocker'", "from 0 to 3")
	s.standsAt(3)
}

func TestBrokerHeadwayConsumerResumesAfterASkipWithoutRepeats(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Shared(t))
	for _, key := range []string{"a", "b", "bad", "c", "d", "bad", "e", "f"} {
		s.ProduceRecords(t, &kgo.Record{Topic: s.topic, Key: []byte(key)})
	}
	var (
		mu      sync.Mutex
		handled []int64
	)
	// The record at offset 2 always fails, and holds back that at 5, which shares its key.
	consumeUntil := func(want ...int64) {
		t.Helper()
		source := kafka.Source{Brokers: s.Addrs(), Group: s.group, Topics: []string{s.topic}}
		c, err := consumer.New(source, func(_ context.Context, r *consumer.Record) error {
			if r.Offset == 2 {
				return os.ErrInvalid
			}
			mu.Lock()
			defer mu.Unlock()
			handled = append(handled, r.Offset)
			return nil
		}, consumer.Config{Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		ended := make(chan error, 1)
		go func() { ended <- c.Run(ctx) }()
		kafkatest.Eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			slices.Sort(handled)
			if !slices.Equal(slices.Compact(slices.Clone(handled)), want) {
				return fmt.Errorf("handled %v, want %v", handled, want)
			}
			return nil
		})
		stop()
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
		if len(handled) != len(want) {
			t.Fatalf("handled %v, want each once", handled)
		}
	}

	consumeUntil(0, 1, 3, 4, 6, 7)
	mentions(t, s.skip("--save-file", s.file, "--execute").exits(t, exitDone).stdout, "finished 4 offsets after it", "from 2 to 5")
	s.ProduceRecords(t, &kgo.Record{Topic: s.topic, Key: []byte("f")}) // Comes after any repeat of offset 7.
	consumeUntil(0, 1, 3, 4, 5, 6, 7, 8)
	s.standsAt(9)
}

func TestSkipLooksPastACompactionGap(t *testing.T) {
	t.Parallel()
	s := newStuck(t, kafkatest.Fake(t))
	s.topic = s.Topic(t, 1, map[string]string{"cleanup.policy": "compact"})
	for _, key := range []string{"kept", "replaced", "replaced", "last"} {
		s.ProduceRecords(t, &kgo.Record{Topic: s.topic, Key: []byte(key), Value: []byte("v")})
	}
	s.Commit(t, s.group, s.topic, map[int32]int64{0: 1})
	s.Fake.Compact()
	mentions(t, s.skip("--save-file", s.file, "--execute").exits(t, exitDone).stdout, "Skipped offset 2", "from 1 to 3")
}
