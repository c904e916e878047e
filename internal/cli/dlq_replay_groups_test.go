package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	runtime "github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

// A ledger is a running consumer that notes what it has handled.
type ledger struct {
	group string
	mu    sync.Mutex
	// rejects is a value that it dead-letters.
	rejects string
	handled []*runtime.Record
}

func (p *postOffice) startLedger(rejects string, topics ...string) *ledger {
	p.t.Helper()
	l := &ledger{group: p.Name(p.t, "group"), rejects: rejects}
	source := kafka.Source{
		Brokers: p.Addrs(), Group: l.group, Topics: topics, DeadLetterTopic: p.dlq, CommitInterval: 50 * time.Millisecond,
	}
	consumer, err := runtime.New(source, func(_ context.Context, r *runtime.Record) error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if string(r.Value) == l.rejects {
			return runtime.Permanent(errors.New("no such customer"))
		}
		l.handled = append(l.handled, r)
		return nil
	}, runtime.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		p.t.Fatal(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- consumer.Run(p.t.Context()) }()
	p.t.Cleanup(func() { <-ended })
	return l
}

func (l *ledger) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rejects = "nothing"
}

// want waits until the group has committed all of a topic, and checks what it has handled.
func (p *postOffice) want(l *ledger, topic string, values ...string) (last *runtime.Record) {
	p.t.Helper()
	admin := p.Admin(p.t)
	kafkatest.Eventually(p.t, func() error {
		ends, endsErr := admin.ListEndOffsets(p.t.Context(), topic)
		commits, err := admin.FetchOffsets(p.t.Context(), l.group)
		ends.Each(func(end kadm.ListedOffset) {
			if commit, found := commits.Lookup(topic, end.Partition); !found || commit.At != end.Offset {
				err = fmt.Errorf("partition %d is not committed at %d", end.Partition, end.Offset)
			}
		})
		return errors.Join(endsErr, err)
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	var got []string
	for _, r := range l.handled {
		got, last = append(got, string(r.Value)), r
	}
	if !slices.Equal(got, values) {
		p.t.Fatalf("handled %q, want %q", got, values)
	}
	return last
}

// rollBack has billing dead-letter a balance of 10, and then handle one of 99.
func (p *postOffice) rollBack(billingAlsoReads ...string) (billing, audit *ledger) {
	p.t.Helper()
	billing, audit = p.startLedger("10", append(billingAlsoReads, p.orders)...), p.startLedger("nothing", p.orders)
	for _, balance := range []string{"10", "99"} {
		headers := []kgo.RecordHeader{{Key: "null"}, {Key: "", Value: []byte{}}}
		p.ProduceRecords(p.t, &kgo.Record{Topic: p.orders, Partition: 1, Key: []byte("ann"), Value: []byte(balance), Headers: headers})
	}
	p.want(billing, p.orders, "99")
	p.want(audit, p.orders, "10", "99")
	billing.mend()
	return billing, audit
}

func TestBrokerAReplayReachesOnlyTheGroupThatFailed(t *testing.T) {
	p := sharedPostOffice(t)
	billing, audit := p.rollBack()
	mentions(t, p.run(exitDone, "replay", "--error", "no such", "--execute").stdout, "marked for group "+billing.group)
	mentions(t, p.run(exitDone, "replay", "--execute").stdout, "Replayed nothing")

	replayed := p.want(billing, p.orders, "99", "10")
	p.want(audit, p.orders, "10", "99")
	mentions(t, fmt.Sprintf("%s", replayed.Headers),
		"{headway.replay.topic "+p.orders+"} {headway.replay.partition 1} {headway.replay.offset 0}")

	// An application puts the very same record back, as a way to try it later.
	p.ProduceRecords(t, p.contents(p.orders)[2])
	p.want(audit, p.orders, "10", "99", "10")
}

func TestBrokerAReplayToACompactedTopicOffersAnother(t *testing.T) {
	p := sharedPostOffice(t)
	p.orders = p.Topic(t, 2, map[string]string{"cleanup.policy": "compact,delete"})
	retry := p.Topic(t, 1, nil)
	billing, audit := p.rollBack(retry)
	mentions(t, p.refuses("compaction").stdout, p.orders+" is compacted", "only this consumer reads", "--to="+p.orders+"."+billing.group)
	p.refuses("compaction", "--allow=other-groups")
	p.refuses("compaction", "--to", p.Topic(t, 1, map[string]string{"cleanup.policy": "compact"}))

	// A group that reads only the other topic has not had the original.
	archive := p.startLedger("nothing", retry)
	p.want(archive, retry)
	p.run(exitDone, "replay", "--to", retry, "--execute")
	p.want(billing, retry, "99", "10")
	p.want(archive, retry, "10")
	p.want(audit, p.orders, "10", "99")

	// One that reads both has.
	both := p.Name(t, "both")
	p.Commit(t, both, retry, map[int32]int64{0: 0})
	p.Commit(t, both, p.orders, map[int32]int64{0: 0})
	mentions(t, p.refuses("other_groups", "--to", retry, "--restart").stdout, both)
}

func TestBrokerAReplayThatNobodyWouldHandleIsRefused(t *testing.T) {
	p := sharedPostOffice(t)
	renamed := p.startLedger("nothing", p.orders)
	p.want(renamed, p.orders)
	p.post(1, "a", "x")
	mentions(t, p.refuses("no_reader").stdout, "for group billing", renamed.group, "--for-group")
	p.run(exitDone, "replay", "--for-group", renamed.group, "--execute")
	p.want(renamed, p.orders, "a0")

	// Connect's letters name no group.
	p.ProduceRecords(t, &kgo.Record{Topic: p.dlq, Headers: []kgo.RecordHeader{{Key: "__connect.errors.topic", Value: []byte(p.orders)}}})
	mentions(t, p.refuses("other_groups").stdout, "do not say which group", "--for-group")
}
