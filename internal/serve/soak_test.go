package serve_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/monitor"
	"github.com/headway/headway/internal/monitor/alert"
	"github.com/headway/headway/internal/monitor/assess"
	"github.com/headway/headway/internal/monitor/board"
	"github.com/headway/headway/internal/monitor/metrics"
	"github.com/headway/headway/internal/monitor/observe/kafka"
	"github.com/headway/headway/internal/serve"
)

const (
	soakInterval   = 10 * time.Second
	soakPartitions = 8
	soakPort       = 9092
)

// Each generation replaces a topic, its groups and a member. Every ten also see
// an outage of a broker, another that leaves and comes back, and two reloads.
// The test is not parallel, because it counts the whole process.
func TestSoakStaysFlat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const settled, generations = 30, 130
		s := newSoak(t)
		var before footprint
		for generation := 1; generation <= generations; generation++ {
			// A round is due at this very instant. If it saw some of the new groups, those
			// would be a round older than usual, and so have a series more.
			synctest.Wait()
			s.turnOver(generation)
			s.disturb(generation)
			time.Sleep(4 * soakInterval)
			if generation == settled {
				before = s.footprint()
			}
		}
		after := s.footprint()
		t.Logf("after %d generations: %+v; after %d: %+v", settled, before, generations, after)

		// Keeping only the name of each group that has gone would take 1.2 MB.
		const heapSlack = 400 << 10
		if after.heap > before.heap+heapSlack || after.goroutines > before.goroutines || after.connections > before.connections ||
			!maps.Equal(after.series, before.series) || after.alerts != before.alerts {
			t.Error("the footprint has grown")
		}
		if after.alerts == 0 || after.connections == 0 || after.goroutines == 0 {
			t.Error("the soak counts no alert, connection or goroutine, so it shows nothing")
		}
		if s.fake.TopicInfo(soakTopic(1)) != nil {
			t.Error("a deleted topic was created again")
		}
		if refused := s.network.refusals(); refused > 20*generations/10 {
			t.Errorf("%d dials were refused in %d outages: retries do not back off", refused, generations/10)
		}
		s.rounds.Close()
		synctest.Wait()
		if s.network.connections() != 0 {
			t.Errorf("%d connections outlive the rounds", s.network.connections())
		}
	})
}

type soak struct {
	t       *testing.T
	network soakNetwork
	fake    *kfake.Cluster
	member  string

	board   board.Board
	rounds  *serve.Rounds
	alerter *alert.Alerter
	metrics http.Handler
}

func newSoak(t *testing.T) *soak {
	t.Helper()
	s := &soak{t: t, network: soakNetwork{open: map[*soakConn]string{}}}
	var err error
	s.fake, err = kfake.NewCluster(kfake.ListenFn(s.network.Listen), kfake.Ports(soakPort, soakPort+1, soakPort+2),
		kfake.AllowAutoTopicCreation(), kfake.SeedTopics(soakPartitions, "steady"))
	s.must(err)
	t.Cleanup(s.fake.Close)

	log := slog.New(slog.DiscardHandler)
	s.rounds, s.alerter = serve.NewRounds(&s.board, log), alert.New(&s.board, log)
	t.Cleanup(s.rounds.Close)
	go s.alerter.Run(t.Context())
	s.reload("main")
	return s
}

func (s *soak) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// soakSource is the one cluster under a name.
type soakSource struct {
	name string
	soak *soak
}

func (s soakSource) Equal(other monitor.Source) bool { return other == s }

func (s soakSource) Open() (monitor.ClosingObserver, error) {
	return kafka.New(kafka.Config{
		Cluster: s.name, Brokers: []string{soakAddress(0)}, ClientOptions: []kgo.Opt{kgo.Dialer(s.soak.network.dial)},
		MaxProbes: 100, RecallPast: true, Inventory: true,
	})
}

// reload watches the one cluster under each name. "main" is never opened again, so it keeps whatever it leaks.
func (s *soak) reload(names ...string) {
	var clusters []serve.Cluster
	for _, name := range names {
		clusters = append(clusters, serve.Cluster{
			Name: name, Interval: soakInterval, Settings: assess.Settings{Objective: time.Minute},
			Source: soakSource{name, s},
		})
	}
	s.must(s.rounds.Apply(s.t.Context(), clusters))
	s.must(s.alerter.Configure(alert.Config{}))
	s.metrics = metrics.Handler(&s.board, metrics.Options{KafkaExporter: true, Extra: []prometheus.Collector{s.alerter.Collector()}})
}

func (s *soak) disturb(generation int) {
	switch generation % 10 {
	case 1:
		s.network.cut(soakAddress(1))
	case 2:
		s.network.cut("")
		s.reload("main", bulky("extra", generation))
	case 3:
		s.must(s.fake.RemoveNode(2))
	case 4:
		_, _, err := s.fake.AddNode(2, soakPort+2)
		s.must(err)
	case 5:
		s.reload("main")
	}
}

func soakAddress(node int) string { return fmt.Sprintf("localhost:%d", soakPort+node) }

func soakTopic(generation int) string { return fmt.Sprintf("topic-%d", generation) }

// bulky makes a name so long that to keep it shows in the heap.
func bulky(kind string, number int) string {
	return fmt.Sprintf("%s-%d-%s", kind, number, strings.Repeat("x", 4000))
}

func soakGroups(generation int) []string {
	return []string{bulky("a", generation), bulky("b", generation), bulky("c", generation)}
}

// turnOver adds a topic with stalled groups, deletes those of two generations ago, and restarts a member.
func (s *soak) turnOver(generation int) {
	ctx, topic := s.t.Context(), soakTopic(generation)
	client, err := kgo.NewClient(kgo.SeedBrokers(soakAddress(0)), kgo.Dialer(s.network.DialContext),
		kgo.ClientID(fmt.Sprint("client-", generation)),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableIdempotentWrite(), kgo.ProducerLinger(0), kgo.DisableClientMetrics())
	s.must(err)
	defer client.Close()
	admin := kadm.NewClient(client)

	s.must(s.fake.CreateTopic(topic, soakPartitions, map[string]string{"retention.ms": "-1"}))
	var records []*kgo.Record
	var commits, steady kadm.Offsets
	for p := range int32(soakPartitions) {
		for range 3 {
			records = append(records, &kgo.Record{Topic: topic, Partition: p, Timestamp: time.Now().Add(-time.Hour)})
		}
		commits.AddOffset(topic, p, 1, -1)
		steady.AddOffset("steady", p, 0, -1)
	}
	s.must(client.ProduceSync(ctx, records...).FirstErr())
	for _, group := range soakGroups(generation) {
		s.must(admin.CommitAllOffsets(ctx, group, commits))
	}
	if generation == 1 {
		s.must(admin.CommitAllOffsets(ctx, "steady", steady))
	}
	if old := generation - 2; old > 0 {
		deleted, err := admin.DeleteGroups(ctx, soakGroups(old)...)
		s.must(errors.Join(err, deleted.Error(), s.fake.DeleteTopic(soakTopic(old))))
	}
	s.restartMember(client)
}

// restartMember speaks the protocol itself, since a consumer's heartbeats would take most of the test's time.
func (s *soak) restartMember(client *kgo.Client) {
	ctx := s.t.Context()
	if s.member != "" {
		leave := kmsg.LeaveGroupRequest{Group: "steady", Members: []kmsg.LeaveGroupRequestMember{{MemberID: s.member}}}
		_, err := leave.RequestWith(ctx, client)
		s.must(err)
	}
	join := kmsg.JoinGroupRequest{
		Group: "steady", SessionTimeoutMillis: 120_000, RebalanceTimeoutMillis: 1000, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{
			{Name: "range", Metadata: (&kmsg.ConsumerMemberMetadata{Topics: []string{"steady"}}).AppendTo(nil)},
		},
	}
	named, err := join.RequestWith(ctx, client)
	s.must(err)
	s.member, join.MemberID = named.MemberID, named.MemberID
	joined, err := join.RequestWith(ctx, client)
	s.must(err)

	all := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "steady"}}}
	for p := range int32(soakPartitions) {
		all.Topics[0].Partitions = append(all.Topics[0].Partitions, p)
	}
	assign := kmsg.SyncGroupRequest{
		Group: "steady", Generation: joined.Generation, MemberID: s.member, ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: s.member, MemberAssignment: all.AppendTo(nil)}},
	}
	assigned, err := assign.RequestWith(ctx, client)
	s.must(err)
	s.must(kerr.ErrorForCode(assigned.ErrorCode))
}

type footprint struct {
	heap                            uint64
	goroutines, connections, alerts int
	// series counts by metric.
	series map[string]int
}

// goroutines counts those of the bubble, with the world stopped. runtime.NumGoroutine
// can still include one that has just ended, or the one that runs finalizers.
func (s *soak) goroutines() int {
	var stacks strings.Builder
	s.must(pprof.Lookup("goroutine").WriteTo(&stacks, 2))
	return strings.Count(stacks.String(), "synctest bubble")
}

func (s *soak) footprint() footprint {
	synctest.Wait()
	f := footprint{goroutines: s.goroutines(), connections: s.network.connections(), series: map[string]int{}}
	scrape := httptest.NewRecorder()
	s.metrics.ServeHTTP(scrape, httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, "/metrics", nil))
	for line := range strings.Lines(scrape.Body.String()) {
		if strings.HasPrefix(line, "headway_") || strings.HasPrefix(line, "kafka_") {
			f.series[strings.Clone(line[:strings.IndexAny(line, "{ ")])]++ // Or the name would keep the scrape alive.
		}
		if strings.HasPrefix(line, "headway_alerts_open") {
			var open int
			_, err := fmt.Sscan(line[strings.LastIndex(line, " "):], &open)
			s.must(err)
			f.alerts += open
		}
	}
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	f.heap = memory.HeapAlloc
	return f
}

// soakNetwork counts the monitor's connections, and can cut it off from one address.
type soakNetwork struct {
	kfake.VirtualNetwork

	mu      sync.Mutex
	open    map[*soakConn]string
	down    string
	refused int
}

type soakConn struct {
	net.Conn
	network *soakNetwork
}

func (c *soakConn) Close() error {
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	delete(c.network.open, c)
	return c.Conn.Close()
}

func (n *soakNetwork) dial(ctx context.Context, network, address string) (net.Conn, error) {
	raw, err := n.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if address == n.down {
		n.refused++
		return nil, errors.Join(errors.New("connection refused"), raw.Close())
	}
	conn := &soakConn{raw, n}
	n.open[conn] = address
	return conn, nil
}

// cut breaks the connections to an address, which still count until the monitor closes them.
func (n *soakNetwork) cut(address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.down = address
	for conn, to := range n.open {
		if to == address {
			_ = conn.Conn.Close()
		}
	}
}

func (n *soakNetwork) connections() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.open)
}

func (n *soakNetwork) refusals() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.refused
}
