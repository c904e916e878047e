package monitor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/monitor/snapshot"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// watcher is a monitor under test. It keeps its last snapshot and counts its requests.
type watcher struct {
	t        *testing.T
	observer *kafka.Observer
	monitor  *monitor.Monitor
	snapshot *snapshot.Snapshot

	mu       sync.Mutex
	requests map[kmsg.Key]int // In the last round.
}

func watch(t *testing.T, c *kafkatest.Cluster, groups ...string) *watcher {
	t.Helper()
	return watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: groups}, assess.Settings{})
}

func watchWith(t *testing.T, config kafka.Config, settings assess.Settings) *watcher {
	t.Helper()
	w := &watcher{t: t, requests: map[kmsg.Key]int{}}
	config.Cluster, config.ReadCommitted = "test", settings.Isolation == assess.ReadCommitted
	config.ClientOptions = append(config.ClientOptions, kgo.WithHooks(w))
	var err error
	w.observer, err = kafka.New(config)
	must(t, err)
	t.Cleanup(w.observer.Close)
	w.monitor = monitor.New(w, settings)
	return w
}

// withAndWithoutRead runs a test with a monitor that may fetch and one that may not.
func withAndWithoutRead(t *testing.T, c *kafkatest.Cluster, group string, test func(t *testing.T, w *watcher, mayRead bool)) {
	t.Helper()
	for name, mayRead := range map[string]bool{"read": true, "describe only": false} {
		t.Run(name, func(t *testing.T) {
			w := watchWith(t, kafka.Config{Brokers: c.Addrs(), Groups: []string{group}, DescribeOnly: !mayRead}, assess.Settings{})
			test(t, w, mayRead)
			if !mayRead {
				equal(t, "fetches", w.sent(kmsg.Fetch), 0)
			}
		})
	}
}

func (w *watcher) Observe(ctx context.Context) *snapshot.Snapshot {
	w.mu.Lock()
	clear(w.requests)
	w.mu.Unlock()
	w.snapshot = w.observer.Observe(ctx)
	return w.snapshot
}

func (w *watcher) OnBrokerWrite(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests[kmsg.Key(key)]++
}

// sent counts the last round's requests of the given kinds, or of all.
func (w *watcher) sent(keys ...kmsg.Key) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	total := 0
	for key, n := range w.requests {
		if len(keys) == 0 || slices.Contains(keys, key) {
			total += n
		}
	}
	return total
}

func (w *watcher) round() *report.Report { return w.monitor.Round(w.t.Context()) }

// group takes a round and returns one group of it.
func (w *watcher) group(name string) *report.Group {
	w.t.Helper()
	return groupIn(w.t, w.round(), name)
}

// until takes rounds until the group is there and passes the test.
func (w *watcher) until(name string, ready func(*report.Group) bool) *report.Group {
	w.t.Helper()
	var g *report.Group
	w.untilReport(func(r *report.Report) bool {
		g = find(r, name)
		return g != nil && ready(g)
	})
	return g
}

func (w *watcher) untilReport(ready func(*report.Report) bool) *report.Report {
	w.t.Helper()
	var r *report.Report
	kafkatest.Eventually(w.t, func() error {
		r = w.round()
		if !ready(r) {
			return fmt.Errorf("the report is still %s", dump(r))
		}
		return nil
	})
	return r
}

// oldest is the stamp of the last snapshot's first position.
func (w *watcher) oldest() snapshot.Stamp { return w.snapshot.Groups[0].Positions[0].Oldest }

// wantAge checks a time lag against the truth, to within a second or 1%.
func (w *watcher) wantAge(lag report.TimeLag, stamped time.Time) {
	w.t.Helper()
	truth := w.snapshot.At.Sub(stamped).Seconds()
	if got, known := lag.TimeLagSeconds.Get(); !known || math.Abs(got-truth) > max(1, truth/100) {
		w.t.Errorf("time lag is %s, want %.3f s", dump(lag), truth)
	}
}

func find(r *report.Report, name string) *report.Group {
	if i := slices.IndexFunc(r.Groups, func(g report.Group) bool { return g.Name == name }); i >= 0 {
		return &r.Groups[i]
	}
	return nil
}

func groupIn(t *testing.T, r *report.Report, name string) *report.Group {
	t.Helper()
	g := find(r, name)
	if g == nil {
		t.Fatalf("group %q is not in %s", name, dump(r))
	}
	return g
}

func dump(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %s, want %s", what, dump(got), dump(want))
	}
}

func known[T maybe.Number](t *testing.T, what string, got maybe.Value[T], want T) {
	t.Helper()
	equal(t, what, got, maybe.Of(want))
}

func unknown[T maybe.Number](t *testing.T, what string, got maybe.Value[T]) {
	t.Helper()
	equal(t, what, got, maybe.Value[T]{})
}

func hasCause(g *report.Group, cause report.Cause) bool {
	return slices.ContainsFunc(g.Findings, func(f report.Finding) bool { return f.Cause == cause })
}

func wantNote(t *testing.T, g *report.Group, code report.NoteCode, text string) {
	t.Helper()
	if n := count(g.Notes, func(n report.Note) bool { return n.Code == code && strings.Contains(n.Message, text) }); n != 1 {
		t.Errorf("want one %s note that mentions %q, got %s", code, text, dump(g.Notes))
	}
}

// wantProblem checks for exactly one problem, with a fix, that mentions each text.
func wantProblem(t *testing.T, problems []report.Problem, kind report.ProblemKind, texts ...string) {
	t.Helper()
	if len(problems) != 1 || problems[0].Kind != kind || problems[0].Fix == "" {
		t.Fatalf("want one %s problem with a fix, got %s", kind, dump(problems))
	}
	for _, text := range texts {
		if !strings.Contains(problems[0].Message+". "+problems[0].Fix, text) {
			t.Errorf("%s does not mention %q", dump(problems[0]), text)
		}
	}
}

func count[T any](all []T, match func(T) bool) int {
	return len(slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !match(item) }))
}

type offsets = map[int32]int64

// ago is a time in the past, to Kafka's precision.
func ago(d time.Duration) time.Time { return time.Now().Add(-d).Truncate(time.Millisecond) }

// every returns n times from first on.
func every(step time.Duration, first time.Time, n int) []time.Time {
	times := make([]time.Time, n)
	for i := range times {
		times[i] = first.Add(time.Duration(i) * step)
	}
	return times
}

// lagging makes a group that has committed at offset on a new topic of one partition.
func lagging(t *testing.T, c *kafkatest.Cluster, offset int64, stamps ...time.Time) (group, topic string) {
	t.Helper()
	group, topic = c.Name(t, "group"), c.Topic(t, 1, map[string]string{"retention.ms": "-1"})
	c.ProduceAt(t, topic, 0, stamps...)
	c.Commit(t, group, topic, offsets{0: offset})
	return group, topic
}

func recent(n int) []time.Time {
	return every(time.Millisecond, ago(time.Duration(n)*time.Millisecond), n)
}

// join adds a member that takes its assignment and never commits.
func join(t *testing.T, c *kafkatest.Cluster, group, topic string, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	return c.Client(t, append(opts, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(),
		kgo.HeartbeatInterval(100*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond))...)
}

// settled is true of a stable group with that many members, which own all that they subscribe to.
func settled(members int) func(*report.Group) bool {
	return func(g *report.Group) bool {
		unowned := func(p report.Partition) bool { return p.Owner == nil && !slices.Contains(p.Notes, report.Unsubscribed) }
		return g.State == "Stable" && g.Members.Or(0) == members && len(g.Partitions) > 0 && !slices.ContainsFunc(g.Partitions, unowned)
	}
}

// control lets hook see each request of type R on kfake, and answer it unless it returns nil.
func control[R kmsg.Request](c *kafkatest.Cluster, hook func(R) kmsg.Response) {
	var kind R
	c.Fake.ControlKey(kind.Key(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		response := hook(request.(R))
		return response, nil, response != nil
	})
}

// failing makes kfake answer a kind of request with an error from now on.
func failing(c *kafkatest.Cluster, key kmsg.Key, err *kerr.Error, fault kfake.Fault) {
	fault.Keys = []kmsg.Key{key}
	fault.Err = err
	fault.Count = -1
	c.Fake.Fault(fault)
}

// endsAt answers a ListOffsets request with one offset for every partition.
func endsAt(request *kmsg.ListOffsetsRequest, offset int64) kmsg.Response {
	response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
	for _, topic := range request.Topics {
		answer := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Offset: offset, Timestamp: -1})
		}
		response.Topics = append(response.Topics, answer)
	}
	return response
}

func askedTime(request *kmsg.ListOffsetsRequest) int64 {
	return request.Topics[0].Partitions[0].Timestamp
}

// searches counts the look-ups by time that kfake gets from now on.
func searches(c *kafkatest.Cluster) *kfake.FaultHandle {
	return c.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Observe: true, Count: -1, When: func(request kmsg.Request) bool {
		at := askedTime(request.(*kmsg.ListOffsetsRequest))
		return at >= 0 || at == -3
	}})
}
