package kafka_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

// usedKafka is set once a test has used a real node, whose supervisor outlives the tests.
var usedKafka atomic.Bool

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	code := m.Run()
	if code == 0 && !usedKafka.Load() {
		if err := goleak.Find(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// A scene is a topic, a group that reads it, and a record of what was handled.
type scene struct {
	*kafkatest.Cluster
	t            *testing.T
	admin        *kadm.Client
	topic, group string
	protocol     kafka.Protocol

	mu      sync.Mutex
	handled []*headway.Record
}

func newScene(t *testing.T, c *kafkatest.Cluster, partitions int) *scene {
	t.Helper()
	if c.Real() {
		usedKafka.Store(true)
	}
	return &scene{Cluster: c, t: t, admin: c.Admin(t), topic: c.Topic(t, partitions, nil), group: c.Name(t, "group")}
}

func shared(t *testing.T, partitions int) *scene {
	t.Helper()
	t.Parallel()
	return newScene(t, kafkatest.Shared(t), partitions)
}

func fake(t *testing.T, partitions int, opts ...kfake.Opt) *scene {
	t.Helper()
	t.Parallel()
	opts = append(opts, kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "200"}))
	return newScene(t, kafkatest.Fake(t, opts...), partitions)
}

func underBothProtocols(t *testing.T, test func(*testing.T, kafka.Protocol)) {
	t.Helper()
	t.Parallel()
	t.Run("classic", func(t *testing.T) { test(t, kafka.ClassicProtocol) })
	t.Run("consumer", func(t *testing.T) { test(t, kafka.ConsumerProtocol) })
}

func (s *scene) under(protocol kafka.Protocol) *scene {
	s.protocol = protocol
	return s
}

// produce appends a record for each key.
func (s *scene) produce(partition int32, keys ...string) {
	s.t.Helper()
	var records []*kgo.Record
	for _, key := range keys {
		records = append(records, &kgo.Record{Topic: s.topic, Partition: partition, Key: []byte(key)})
	}
	s.ProduceRecords(s.t, records...)
}

type handler = func(context.Context, *headway.Record) error

func succeed(context.Context, *headway.Record) error { return nil }

// failing fails the records of one key, for ever.
func failing(key string) handler {
	return func(_ context.Context, r *headway.Record) error {
		if string(r.Key) == key {
			return errors.New("not now")
		}
		return nil
	}
}

// A gate holds calls until it is opened, or they are cancelled.
type gate struct {
	opened  chan struct{}
	waiting atomic.Int32
}

func newGate() *gate { return &gate{opened: make(chan struct{})} }

func (g *gate) open() { close(g.opened) }

func (g *gate) pass(ctx context.Context, _ *headway.Record) error {
	g.waiting.Add(1)
	defer g.waiting.Add(-1)
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// only holds the records of one key.
func (g *gate) only(key string) handler {
	return func(ctx context.Context, r *headway.Record) error {
		if string(r.Key) != key {
			return nil
		}
		return g.pass(ctx, r)
	}
}

func (g *gate) awaitCalls(t *testing.T, n int32) {
	t.Helper()
	awaitEqual(t, "calls at the gate", n, g.waiting.Load)
}

type tweak = func(*kafka.Source, *headway.Config)

func withOptions(opts ...kgo.Opt) tweak {
	return func(s *kafka.Source, _ *headway.Config) { s.ClientOptions = append(s.ClientOptions, opts...) }
}

func withDrain(d time.Duration) tweak {
	return func(_ *kafka.Source, c *headway.Config) { c.DrainTimeout = d }
}

func withBudget(bytes int64) tweak {
	return func(_ *kafka.Source, c *headway.Config) { c.MaxBufferBytes = bytes }
}

// withoutPeriodicCommits leaves only those of a start, a revoke and a shutdown.
func withoutPeriodicCommits(s *kafka.Source, _ *headway.Config) { s.CommitInterval = time.Hour }

func atEnd(s *kafka.Source, _ *headway.Config) { s.StartAtEnd = true }

// A member is a running consumer.
type member struct {
	*headway.Consumer
	t      *testing.T
	cancel func()
	ended  chan struct{}
	err    error

	mu  sync.Mutex
	log bytes.Buffer
}

func (m *member) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.Write(p)
}

func (m *member) logged() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.log.String()
}

// start runs a consumer until the test ends, and notes each record that it finishes.
func (s *scene) start(handle handler, tweaks ...tweak) *member {
	s.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	m := &member{t: s.t, cancel: cancel, ended: make(chan struct{})}
	source := kafka.Source{
		Brokers: s.Addrs(), Group: s.group, Topics: []string{s.topic}, Protocol: s.protocol, CommitInterval: 50 * time.Millisecond,
	}
	if s.protocol == kafka.ClassicProtocol {
		source.HeartbeatInterval = 200 * time.Millisecond
	}
	config := headway.Config{Logger: slog.New(slog.NewTextHandler(m, nil))}
	for _, tweak := range tweaks {
		tweak(&source, &config)
	}
	var err error
	m.Consumer, err = headway.New(source, func(ctx context.Context, r *headway.Record) error {
		if err := handle(ctx, r); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.handled = append(s.handled, r)
		return nil
	}, config)
	must(s.t, err)
	go func() {
		defer close(m.ended)
		m.err = m.Run(ctx)
	}()
	s.t.Cleanup(func() {
		cancel()
		if err := m.wait(); s.t.Failed() {
			s.t.Logf("a member ended with %v, and logged:\n%s", err, m.logged())
		}
	})
	return m
}

func (m *member) wait() error {
	m.t.Helper()
	select {
	case <-m.ended:
	case <-time.After(kafkatest.Patience):
		m.t.Fatal("Run has not returned")
	}
	return m.err
}

func (m *member) stop() {
	m.t.Helper()
	m.cancel()
	must(m.t, m.wait())
}

func (m *member) awaitPartitions(n int) {
	m.t.Helper()
	awaitEqual(m.t, "assigned partitions", n, func() int { return len(m.Stats().Partitions) })
}

func (m *member) problems() string { return fmt.Sprint(m.Stats().Problems) }

func (m *member) awaitProblem(words ...string) {
	m.t.Helper()
	kafkatest.Eventually(m.t, func() error { return lacks(m.problems(), words...) })
}

func (m *member) awaitNoProblem() {
	m.t.Helper()
	awaitEqual(m.t, "problems", "[]", m.problems)
}

func (m *member) awaitLog(words ...string) {
	m.t.Helper()
	kafkatest.Eventually(m.t, func() error { return lacks(m.logged(), words...) })
}

func (m *member) wantFailure(words ...string) {
	m.t.Helper()
	must(m.t, lacks(fmt.Sprint(m.wait()), words...))
}

func (s *scene) records() []*headway.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.handled)
}

// awaitKeys waits until exactly these keys have been handled, as often as they are listed.
func (s *scene) awaitKeys(keys ...string) {
	s.t.Helper()
	awaitEqual(s.t, "handled keys", fmt.Sprint(slices.Sorted(slices.Values(keys))), func() string {
		var got []string
		for _, r := range s.records() {
			got = append(got, string(r.Key))
		}
		slices.Sort(got)
		return fmt.Sprint(got)
	})
}

// awaitEachOnce waits for n records, and checks that none was handled twice.
func (s *scene) awaitEachOnce(n int) {
	s.t.Helper()
	var repeats int
	awaitEqual(s.t, "distinct records handled", n, func() int {
		records, seen := s.records(), map[[2]int64]bool{}
		for _, r := range records {
			seen[[2]int64{int64(r.Partition), r.Offset}] = true
		}
		repeats = len(records) - len(seen)
		return len(seen)
	})
	if repeats > 0 {
		s.t.Fatalf("%d records were handled twice", repeats)
	}
}

// commit returns the group's commit, whose offset is -1 if there is none.
func (s *scene) commit(partition int32) kadm.Offset {
	commits, _ := s.admin.FetchOffsets(s.t.Context(), s.group)
	if commit, ok := commits.Lookup(s.topic, partition); ok {
		return commit.Offset
	}
	return kadm.Offset{At: -1}
}

func (s *scene) awaitCommit(partition int32, offset int64) {
	s.t.Helper()
	awaitEqual(s.t, fmt.Sprint("commit of partition ", partition), offset, func() int64 { return s.commit(partition).At })
}

func (s *scene) wantCommit(partition int32, offset int64) {
	s.t.Helper()
	if got := s.commit(partition).At; got != offset {
		s.t.Fatalf("commit of partition %d is %d, want %d", partition, got, offset)
	}
}

func (s *scene) setCommit(offset int64, epoch int32, metadata string) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: s.topic, At: offset, LeaderEpoch: epoch, Metadata: metadata})
	kafkatest.Eventually(s.t, func() error { return s.admin.CommitAllOffsets(s.t.Context(), s.group, offsets) })
}

// members counts the group's members, as the coordinator sees them.
func (s *scene) members() int {
	s.t.Helper()
	if s.protocol == kafka.ConsumerProtocol {
		groups, err := s.admin.DescribeConsumerGroups(s.t.Context(), s.group)
		must(s.t, errors.Join(err, groups.Error()))
		return len(groups[s.group].Members)
	}
	groups, err := s.admin.DescribeGroups(s.t.Context(), s.group)
	must(s.t, errors.Join(err, groups.Error()))
	return len(groups[s.group].Members)
}

func awaitHits(t *testing.T, fault *kfake.FaultHandle, n int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	must(t, fault.Wait(ctx, n))
}

func awaitEqual[T comparable](t *testing.T, what string, want T, get func() T) {
	t.Helper()
	kafkatest.Eventually(t, func() error {
		if got := get(); got != want {
			return fmt.Errorf("%s: got %v, want %v", what, got, want)
		}
		return nil
	})
}

func lacks(text string, words ...string) error {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return fmt.Errorf("%q is not in: %s", word, text)
		}
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shortDrain is for a member that is stopped with calls that will not return.
const shortDrain = 100 * time.Millisecond

func fixedWorkers(n int) tweak {
	return func(_ *kafka.Source, c *headway.Config) { c.MinConcurrency, c.MaxConcurrency = n, n }
}
