//go:build real

package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	runtime "github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

// The first release wrote this for topic "released" at offset 50: 51 to 199 are finished.
const releasedNote = "hw1.MgECgJWokYCb"

// An election is a topic of one partition on two nodes, and a group of the same name.
type election struct {
	t       *testing.T
	cluster *kafkatest.Cluster
	name    string
	options []kgo.Opt
	// stuck is the key that fails.
	stuck atomic.Value

	mu      sync.Mutex
	handled map[string]int
	log     strings.Builder
}

func TestRealElectionsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	c := kafkatest.Start(t, kafkatest.Nodes(3), kafkatest.Override("unclean.leader.election.enable", "true"))
	clean := newElection(t, c, "clean", 1, 2)
	restarted, running := newElection(t, c, "restarted", 0, 1), newElection(t, c, "running", 0, 1)
	released, passed := newElection(t, c, "released", 0, 1), newElection(t, c, "passed", 0, 1)
	passed.options = []kgo.Opt{kgo.MaxVersions(kversion.V2_6_0())}
	unclean := []*election{restarted, running, released, passed}

	// Offsets 0 to 99 are on both nodes, and 100 to 199 on one.
	clean.produce("old", 0, 1000)
	for _, e := range unclean {
		e.produce("old", 0, 100)
	}
	c.Stop(t, 1)
	clean.awaitLeader(2)
	clean.produce("new", 0, 1000)
	for _, e := range unclean {
		e.produce("old", 100, 200)
	}

	clean.stuck.Store("old-0")
	clean.consumeUntil(func() error { return clean.has(1999) })
	clean.stuck.Store("")
	clean.options = []kgo.Opt{kgo.FetchMaxPartitionBytes(1)} // So that it stops before it has read much.
	clean.consumeUntil(func() error { return clean.has(2000) })

	restarted.stuck.Store("old-50")
	restarted.consumeUntil(func() error { return restarted.has(199) })
	passed.consumeUntil(func() error { return passed.has(200) })
	released.commit(50, releasedNote)
	running.stuck.Store("old-50")
	stopRunning := running.consume()
	kafkatest.Eventually(t, func() error { return running.has(199) })
	// If the kill takes its coordinator too, only a committed note tells it of the truncation.
	kafkatest.Eventually(t, func() error {
		if backlog := headway(t, c, "lag", "running", "--json").group(t, "running").Backlog.Or(0); backlog != 1 {
			return fmt.Errorf("the backlog is %d, want 1", backlog)
		}
		return nil
	})

	c.Kill(t, 0)
	c.Restart(t, 1)
	for _, e := range unclean {
		e.awaitLeader(1)
		e.produce("new", 0, 300)
	}

	t.Run("lag and skip count the new records", func(t *testing.T) {
		// Of 350 offsets, 51 to 99 are finished.
		kafkatest.Eventually(t, func() error {
			lag := headway(t, c, "lag", "restarted", "released", "--json")
			got, old := lag.group(t, "restarted").Backlog.Or(0), lag.group(t, "released").Backlog.Or(0)
			if got != 301 || old < 301 {
				return fmt.Errorf("the backlogs are %d and %d, want 301 and at least that", got, old)
			}
			return nil
		})
		if refused := headway(t, c, "skip", "passed"); !strings.Contains(refused.stderr, "truncated to offset 100") {
			t.Errorf("skip takes a commit beyond the truncation: %s%s", refused.stdout, refused.stderr)
		}
		skip := []string{"skip", "restarted", "--offset", "50", "--quiet-for", "1ms", "--save-file", t.TempDir() + "/skipped", "--execute"}
		skipped := headway(t, c, skip...)
		skipped.wantCode(t, exitDone)
		if got := restarted.committed(); got != 100 {
			t.Errorf("skip moved the commit to %d, want 100", got)
		}
		_, token, _ := strings.Cut(skipped.stdout, "--undo ")
		undo := []string{"skip", "restarted", "--topic", "restarted/0", "--quiet-for", "1ms", "--execute"}
		headway(t, c, append(undo, "--undo", strings.Trim(strings.Fields(token)[0], "'"))...).wantCode(t, exitDone)
	})

	for _, e := range unclean {
		e.stuck.Store("")
		stop := stopRunning
		if e != running {
			stop = e.consume()
		}
		e.awaitCommit(400)
		stop()
		if e == running { // It may have lost its group meanwhile, and repeated some.
			if err := e.has(500); err != nil {
				t.Error(err)
			}
		} else {
			e.wantOnce("new", 0, 300)
			e.wantOnce("old", 50, 51)
		}
		if !strings.Contains(e.log.String(), "differs_from=100") && e != released {
			t.Errorf("%s: the truncation was not logged:\n%s", e.name, &e.log)
		}
	}
	restarted.wantOnce("old", 0, 200)

	clean.options = nil
	clean.produce("last", 0, 1)
	clean.consumeUntil(func() error { return clean.has(2001) })
	clean.wantOnce("old", 0, 1000)
	clean.wantOnce("new", 0, 1000)
	if strings.Contains(clean.log.String(), "truncated") {
		t.Errorf("a clean change of leader was taken for a truncation:\n%s", &clean.log)
	}
}

func newElection(t *testing.T, c *kafkatest.Cluster, name string, replicas ...int32) *election {
	t.Helper()
	topic := kmsg.CreateTopicsRequestTopic{
		Topic: name, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(t.Context(), c.Client(t))
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	if err != nil {
		t.Fatal(err)
	}
	e := &election{t: t, cluster: c, name: name, handled: map[string]int{}}
	e.stuck.Store("")
	e.awaitLeader(replicas[0])
	return e
}

func (e *election) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.log.Write(p)
}

func (e *election) awaitLeader(node int32) {
	e.t.Helper()
	admin := e.cluster.Admin(e.t)
	kafkatest.Eventually(e.t, func() error {
		topics, err := admin.ListTopics(e.t.Context(), e.name)
		if p, ok := topics[e.name].Partitions[0]; !ok || p.Leader != node {
			return errors.Join(err, fmt.Errorf("node %d does not lead %s", node, e.name))
		}
		return nil
	})
}

// produce writes small batches, each record under a key of its own.
func (e *election) produce(prefix string, from, to int) {
	e.t.Helper()
	var records []*kgo.Record
	for i := from; i < to; i++ {
		records = append(records, &kgo.Record{Topic: e.name, Key: fmt.Appendf(nil, "%s-%d", prefix, i), Value: make([]byte, 100)})
	}
	client := e.cluster.Client(e.t, kgo.ProducerBatchMaxBytes(1024), kgo.UnknownTopicRetries(-1))
	if err := client.ProduceSync(e.t.Context(), records...).FirstErr(); err != nil {
		e.t.Fatal(err)
	}
}

func (e *election) consume() (stop func()) {
	e.t.Helper()
	source := kafka.Source{Brokers: e.cluster.Addrs(), Group: e.name, Topics: []string{e.name}, ClientOptions: e.options}
	consumer, err := runtime.New(source, func(_ context.Context, r *runtime.Record) error {
		if string(r.Key) == e.stuck.Load() {
			return errors.New("not now")
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		e.handled[string(r.Key)]++
		return nil
	}, runtime.Config{Logger: slog.New(slog.NewTextHandler(e, nil)), Retry: runtime.RetryPolicy{MaxBackoff: time.Second}})
	if err != nil {
		e.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(e.t.Context())
	ended := make(chan error, 1)
	go func() { ended <- consumer.Run(ctx) }()
	return func() {
		cancel()
		if err := <-ended; err != nil {
			e.t.Errorf("%s: %v", e.name, err)
		}
	}
}

func (e *election) consumeUntil(done func() error) {
	e.t.Helper()
	defer e.consume()()
	kafkatest.Eventually(e.t, done)
}

func (e *election) has(records int) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.handled) != records {
		return fmt.Errorf("%s: %d records are handled, want %d", e.name, len(e.handled), records)
	}
	return nil
}

func (e *election) wantOnce(prefix string, from, to int) {
	e.t.Helper()
	wrong := 0
	for i := from; i < to; i++ {
		if e.handled[fmt.Sprintf("%s-%d", prefix, i)] != 1 {
			wrong++
		}
	}
	if wrong > 0 {
		e.t.Errorf("%s: %d of the %s records from %d to %d were not handled exactly once:\n%s", e.name, wrong, prefix, from, to, &e.log)
	}
}

// commit stores the epoch of the first leader, as a consumer would have.
func (e *election) commit(offset int64, note string) {
	e.t.Helper()
	var commits kadm.Offsets
	commits.Add(kadm.Offset{Topic: e.name, At: offset, LeaderEpoch: 0, Metadata: note})
	admin := e.cluster.Admin(e.t)
	kafkatest.Eventually(e.t, func() error { return admin.CommitAllOffsets(e.t.Context(), e.name, commits) })
}

func (e *election) committed() int64 {
	e.t.Helper()
	var commits kadm.OffsetResponses
	kafkatest.Eventually(e.t, func() (err error) { // A new client may try the dead node first.
		client := kadm.NewClient(e.cluster.Client(e.t))
		defer client.Close()
		commits, err = client.FetchOffsets(e.t.Context(), e.name)
		return errors.Join(err, commits.Error())
	})
	commit, _ := commits.Lookup(e.name, 0)
	return commit.At
}

func (e *election) awaitCommit(offset int64) {
	e.t.Helper()
	kafkatest.Eventually(e.t, func() error {
		if got := e.committed(); got != offset {
			return fmt.Errorf("%s: the commit is at %d, want %d", e.name, got, offset)
		}
		return nil
	})
}
