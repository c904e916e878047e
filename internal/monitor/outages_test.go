package monitor_test

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/monitor/report"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

// serve listens on loopback, greets each connection with banner, and then only reads.
func serve(t *testing.T, banner string) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.WriteString(conn, banner)
				_, _ = io.Copy(io.Discard, conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// closedPort returns an address that refuses connections. It is the local end
// of a connection, so no other test can start to listen there.
func closedPort(t *testing.T) string {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", serve(t, ""))
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

func TestEachWayOfFailingToConnectIsOneProblem(t *testing.T) {
	t.Parallel()
	web := httptest.NewTLSServer(http.NotFoundHandler())
	web.Close() // Only its certificate is wanted.
	secure := kafkatest.Fake(t, kfake.TLS(&tls.Config{Certificates: web.TLS.Certificates})).Addrs()[:1]
	withLogin := kafkatest.Fake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "admin", "right")).Addrs()[:1]
	noMetadata := kversion.Stable()
	noMetadata.SetMaxKeyVersion(kmsg.Metadata.Int16(), -1)

	misadvertised, elsewhere := kafkatest.Fake(t), closedPort(t)
	control(misadvertised, func(request *kmsg.MetadataRequest) kmsg.Response {
		host, port, _ := net.SplitHostPort(elsewhere)
		number, _ := strconv.Atoi(port)
		return &kmsg.MetadataResponse{
			Version: request.Version, Brokers: []kmsg.MetadataResponseBroker{{NodeID: 7, Host: host, Port: int32(number)}},
		}
	})
	noDNS := kgo.Dialer(func(_ context.Context, network, _ string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Net: network, Err: &net.DNSError{Name: "kafka.invalid", IsNotFound: true}}
	})
	login := kgo.SASL(plain.Auth{User: "admin", Pass: "wrong"}.AsMechanism())

	for name, test := range map[string]struct {
		brokers []string
		option  kgo.Opt
		kind    report.ProblemKind
		says    string
	}{
		"closed port":        {[]string{closedPort(t), closedPort(t)}, nil, report.Unreachable, "refused"},
		"silent listener":    {[]string{serve(t, ""), serve(t, "")}, nil, report.Unreachable, "did not answer"},
		"HTTP server":        {[]string{serve(t, "HTTP/1.1 400 Bad Request\r\n\r\n")}, nil, report.Unreachable, "HTTP server"},
		"SSH server":         {[]string{serve(t, "SSH-2.0-test\r\n")}, nil, report.Unreachable, "does not speak the Kafka protocol"},
		"unknown name":       {[]string{"kafka.invalid:9092"}, noDNS, report.Unreachable, "kafka.invalid does not resolve"},
		"TLS is missing":     {secure, nil, report.Unreachable, "expects TLS"},
		"unknown CA":         {secure, kgo.DialTLS(), report.Unreachable, "certificate"},
		"SASL is missing":    {withLogin, nil, report.Denied, "expects SASL"},
		"wrong password":     {append([]string{closedPort(t)}, withLogin...), login, report.Unreachable, "SASL login"},
		"controller":         {kafkatest.Fake(t, kfake.MaxVersions(noMetadata)).Addrs(), nil, report.Unreachable, "KRaft controller"},
		"advertised address": {misadvertised.Addrs(), nil, report.Unreachable, "broker 7 advertises " + elsewhere},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := kafka.Config{Brokers: test.brokers, Groups: []string{"billing", "search"}}
			if test.option != nil {
				config.ClientOptions = []kgo.Opt{test.option}
			}
			w := watchWith(t, config, assess.Settings{})
			for round := range 2 {
				began := time.Now()
				r := w.round()
				t.Logf("round %d, after %v: %s", round, time.Since(began).Round(time.Millisecond), dump(r.Problems))
				wantProblem(t, r.Problems, test.kind, test.says)
				equal(t, "groups", len(r.Groups), 0)
			}
		})
	}
}

func TestBadBootstrapAddressIsAnError(t *testing.T) {
	for _, brokers := range [][]string{nil, {"localhost:port"}} {
		if _, err := kafka.New(kafka.Config{Brokers: brokers}); err == nil {
			t.Errorf("New accepted %q", brokers)
		}
	}
}

// mutable makes the kfake nodes for which mute is true swallow every request.
func mutable(c *kafkatest.Cluster, mute func(node int32, key kmsg.Key) bool) {
	c.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		return nil, nil, mute(c.Fake.CurrentNode(), kmsg.Key(request.Key()))
	})
}

// spread makes a group with a lag of 10 on each node, whose coordinator is not node 0.
func spread(t *testing.T, c *kafkatest.Cluster) string {
	t.Helper()
	group, topic := c.Name(t, "group"), c.TopicOn(t, 1, 2, 0)
	for !c.Real() && c.Fake.CoordinatorFor(group) == 0 {
		group = c.Name(t, "group")
	}
	for partition := range int32(3) {
		if !c.Real() { // kfake ignores the assignment that a topic is created with.
			must(t, c.Fake.MoveTopicPartition(topic, partition, (partition+1)%3))
		}
		c.Produce(t, topic, partition, 100)
	}
	c.Commit(t, group, topic, offsets{0: 90, 1: 90, 2: 90})
	return group
}

func wantPartial(t *testing.T, g *report.Group) {
	t.Helper()
	known(t, "lag", g.Lag, 20)
	equal(t, "unmeasured partitions", g.UnmeasuredPartitions, 1)
	unknown(t, "lag of the lost partition", g.Partitions[2].Lag)
	if g.Status == report.OK || !g.Partitions[0].TimeLagSeconds.Known() {
		t.Errorf("got %s, want a status other than ok and the other partitions dated", dump(g))
	}
}

func TestSilentBrokerHidesOnlyItsOwnPartitions(t *testing.T) {
	t.Parallel()
	for name, swallows := range map[string]func(kmsg.Key) bool{
		"from the start": func(kmsg.Key) bool { return true },
		"in mid-round":   func(key kmsg.Key) bool { return key == kmsg.ListOffsets },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kafkatest.Fake(t)
			group := spread(t, c)
			var swallowed atomic.Int32
			mutable(c, func(node int32, key kmsg.Key) bool {
				if node != 0 || !swallows(key) {
					return false
				}
				swallowed.Add(1)
				return true
			})

			w := watch(t, c)
			const rounds = 10
			for round := range rounds {
				began := time.Now()
				g := w.group(group)
				if round < 2 {
					t.Logf("round %d took %v", round, time.Since(began).Round(time.Millisecond))
				}
				wantPartial(t, g)
				wantProblem(t, g.Problems, report.Unreachable, "broker 0 at "+c.Addrs()[0])
			}
			if n := swallowed.Load(); n >= rounds/2 {
				t.Errorf("%d requests went to the silent broker in %d rounds, want it left alone", n, rounds)
			}
		})
	}
}

// switchboard is a dialer that counts connections and can cut them all.
type switchboard struct {
	down        atomic.Bool
	dials, open atomic.Int32
	conns       chan net.Conn
}

type countedConn struct {
	net.Conn
	board  *switchboard
	closed atomic.Bool
}

func (c *countedConn) Close() error {
	if !c.closed.Swap(true) {
		c.board.open.Add(-1)
	}
	return c.Conn.Close()
}

func (s *switchboard) dialer(refusing string) kgo.Opt {
	s.conns = make(chan net.Conn, 1000)
	return kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		s.dials.Add(1)
		if s.down.Load() {
			address = refusing
		}
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		s.open.Add(1)
		s.conns <- conn
		return &countedConn{Conn: conn, board: s}, nil
	})
}

func (s *switchboard) cut() {
	for len(s.conns) > 0 {
		(<-s.conns).Close()
	}
}

func TestOutagesKeepGroupsKnownAndLeakNothing(t *testing.T) {
	t.Parallel()
	c := kafkatest.Fake(t)
	group := spread(t, c)
	var board switchboard
	w := watchWith(t, kafka.Config{Brokers: c.Addrs(), ClientOptions: []kgo.Opt{board.dialer(closedPort(t))}}, assess.Settings{})
	whole := func(g *report.Group) bool { return g.Lag.Or(0) == 30 }
	w.until(group, whole)
	baseline := board.open.Load()

	board.cut()
	known(t, "lag after idle connections were closed", w.group(group).Lag, 30)
	for range 10 {
		board.down.Store(true)
		board.cut()
		r := w.round()
		wantProblem(t, r.Problems, report.Unreachable, "refused")
		g := groupIn(t, r, group)
		equal(t, "status", g.Status, report.Unknown)
		unknown(t, "lag", g.Lag)
		board.down.Store(false)
		w.until(group, whole)
	}
	if open := board.open.Load(); open > baseline {
		t.Errorf("%d connections are open, want at most the %d from before", open, baseline)
	}

	board.down.Store(true)
	board.cut()
	board.dials.Store(0)
	const rounds = 200
	for range rounds {
		w.round()
	}
	if dials := board.dials.Load(); dials > rounds/2 {
		t.Errorf("%d dials in %d rounds, want retries to back off", dials, rounds)
	}
}

func TestTopicDeletedInMidRoundStaysDeleted(t *testing.T) {
	t.Parallel()
	old := kversion.V1_0_0()
	old.SetMaxKeyVersion(kmsg.Metadata.Int16(), 3)
	for name, versions := range map[string]*kversion.Versions{"new": kversion.Stable(), "unable to forbid creation": old} {
		t.Run(name, func(t *testing.T) {
			c := kafkatest.Fake(t, kfake.AllowAutoTopicCreation())
			group, topic := lagging(t, c, 40, recent(100)...)
			options := []kgo.Opt{kgo.AllowAutoTopicCreation(), kgo.MaxVersions(versions)}
			w := watchWith(t, kafka.Config{Brokers: c.Addrs(), ClientOptions: options}, assess.Settings{})
			known(t, "lag", w.group(group).Lag, 60)

			var deleted atomic.Bool
			control(c, func(request *kmsg.MetadataRequest) kmsg.Response {
				greeting := request.Topics != nil && len(request.Topics) == 0
				if !greeting && !deleted.Swap(true) {
					c.Fake.SleepControl(func() { _ = c.Fake.DeleteTopic(topic) })
				}
				return nil
			})
			equal(t, "partitions", len(w.group(group).Partitions), 0)
			w.round()
			equal(t, "topic", c.Fake.TopicInfo(topic), nil)
			equal(t, "offsets topic", c.Fake.TopicInfo("__consumer_offsets"), nil)
		})
	}
}

func TestManagedServiceWithFewAPIsIsMeasured(t *testing.T) {
	t.Parallel()
	versions := kversion.V2_7_0()
	for key, version := range map[kmsg.Key]int16{
		kmsg.DescribeLogDirs: -1, kmsg.DescribeConfigs: -1, kmsg.ListOffsets: 5, kmsg.OffsetFetch: 5, kmsg.ListGroups: 2,
	} {
		versions.SetMaxKeyVersion(key.Int16(), version)
	}
	c := kafkatest.Fake(t, kfake.MaxVersions(versions), kfake.NumBrokers(1))
	stamps := every(time.Second, ago(time.Hour), 1000)
	first, topic := lagging(t, c, 400, stamps...)
	c.Commit(t, "second", topic, offsets{0: 600})
	c.Commit(t, "third", topic, offsets{0: 800})
	failing(c, kmsg.Metadata, kerr.TopicAuthorizationFailed, kfake.Fault{Topic: "__consumer_offsets"})

	check := func(w *watcher) {
		r := w.round()
		equal(t, "problems", len(r.Problems), 0)
		for group, commit := range map[string]int64{first: 400, "second": 600, "third": 800} {
			g := groupIn(t, r, group)
			known(t, "lag", g.Lag, 1000-commit)
			w.wantAge(g.TimeLag, stamps[commit])
			wantNote(t, g, report.Limited, "DescribeLogDirs API")
			wantNote(t, g, report.Limited, "DescribeConfigs API")
		}
	}
	check(watch(t, c))
	listing(c) // Coordinators must now be found, one at a time.
	check(watch(t, c, first, "second", "third"))
}

func TestBrokerTooOldToListCommitsSaysSo(t *testing.T) {
	t.Parallel()
	c := kafkatest.Shared(t)
	group, _ := lagging(t, c, 40, recent(100)...)
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 1)
	config := kafka.Config{Brokers: c.Addrs(), Groups: []string{group}, ClientOptions: []kgo.Opt{kgo.MaxVersions(versions)}}
	wantProblem(t, watchWith(t, config, assess.Settings{}).group(group).Problems, report.Unsupported, "Upgrade the broker")
}

// populate makes groups that each lag on every partition of a topic, ten groups to a topic.
func populate(tb testing.TB, c *kafkatest.Cluster, groups, partitions int) {
	tb.Helper()
	client := c.Client(tb)
	for first := range slices.Chunk(make([]struct{}, groups), 10) {
		topic := c.Name(tb, "topic")
		must(tb, c.Fake.CreateTopic(topic, int32(partitions), nil))
		request := kmsg.NewPtrOffsetCommitRequest()
		request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: topic, TopicID: c.Fake.TopicInfo(topic).TopicID}}
		var records []*kgo.Record
		for partition := range int32(partitions) {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: partition, LeaderEpoch: -1})
			records = append(records, &kgo.Record{Topic: topic, Partition: partition})
		}
		c.ProduceRecords(tb, records...)
		for range first {
			request.Group = c.Name(tb, "group")
			_, err := request.RequestWith(tb.Context(), client)
			must(tb, err)
		}
	}
}

func TestLargeClusterIsReadInBatches(t *testing.T) {
	skipIfShort(t)
	c := kafkatest.Fake(t)
	const groups, partitions = 1000, 10
	populate(t, c, groups, partitions)
	w := watch(t, c)
	r := w.round()
	equal(t, "groups measured in full", count(r.Groups, func(g report.Group) bool {
		return g.Lag.Or(0) == partitions && g.TimeLagSeconds.Known()
	}), groups)
	if w.sent() > 60 {
		t.Errorf("the round took %d requests, want at most 60", w.sent())
	}
}

// BenchmarkObserve includes the time that kfake, in the same process, takes to answer.
func BenchmarkObserve(b *testing.B) {
	for _, groups := range []int{100, 1000} {
		b.Run(strconv.Itoa(groups)+" groups of 100 partitions", func(b *testing.B) {
			c := kafkatest.Fake(b)
			populate(b, c, groups, 100)
			w := &watcher{requests: map[kmsg.Key]int{}}
			var err error
			w.observer, err = kafka.New(kafka.Config{Brokers: c.Addrs(), ClientOptions: []kgo.Opt{kgo.WithHooks(w)}})
			must(b, err)
			defer w.observer.Close()
			w.Observe(b.Context())
			for b.Loop() {
				w.Observe(b.Context())
			}
			b.ReportMetric(float64(w.sent()), "requests/op")
		})
	}
}
