//go:build real

package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestRealSkipFreesAJavaConsumerThatDiesOnAnAbortedRecord(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	s := newStage(t, c, 1, nil)
	record := func(value string) *kgo.Record { return &kgo.Record{Topic: s.topic, Value: []byte(value)} }
	c.ProduceRecords(t, record("good"), record("good"))
	producer := c.Client(t, kgo.TransactionalID(c.Name(t, "producer")))
	err := errors.Join(
		producer.BeginTransaction(),
		producer.ProduceSync(t.Context(), record("poison"), record("aborted")).FirstErr(),
		producer.EndTransaction(t.Context(), kgo.TryAbort),
	)
	if err != nil {
		t.Fatal(err)
	}
	kafkatest.Eventually(t, func() error {
		stable, err := s.admin.ListCommittedOffsets(t.Context(), s.topic)
		if at, _ := stable.Lookup(s.topic, 0); err == nil && at.Offset != 5 {
			return fmt.Errorf("the stable offset is %d", at.Offset)
		}
		return err
	})
	c.ProduceRecords(t, record("last"))

	consume := func(want string) {
		t.Helper()
		if got := c.Tool(t, "testdata/Fragile.java", s.topic, s.group); got != want {
			t.Fatalf("the consumer printed %q, want %q", got, want)
		}
	}
	consume("handled 0\nhandled 1\ndied on 2\n")

	skip := []string{"skip", s.group, "--quiet-for", "1ms", "--save-file", filepath.Join(t.TempDir(), "skipped.jsonl")}
	for _, more := range [][]string{nil, {"--execute"}, {"--offset", "5", "--execute"}} {
		refused := headway(t, c, append(skip, more...)...)
		refused.wantCode(t, exitCannotTell)
		if strings.Contains(refused.stdout, "--execute") || !strings.Contains(refused.stderr, "read_uncommitted") {
			t.Fatal("it suggests a skip, or does not ask for the isolation level")
		}
	}

	preview := headway(t, c, append(skip, "--isolation-level", "read_uncommitted")...)
	_, suggested, _ := strings.Cut(preview.stdout, binary)
	headway(t, c, strings.Fields(suggested)...).wantCode(t, exitDone)
	consume("handled 3\nhandled 5\n")
}
