package kafkafeed_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/headway/headway"
	"github.com/headway/headway/kafka"
)

var (
	firstSeed = flag.Uint64("feed.seed", 1, "first seed of the simulation")
	seeds     = flag.Uint64("feed.runs", 36, "number of seeds to simulate")
)

// TestSimulation runs whole consumers, in virtual time, on logs that change leaders, are
// truncated, expire and are created anew, while members come, go, crash and are cut off.
// Every record of the last log must be handled, and each key must end at its last record.
// Half of the runs have tenants, which go down, and whose function a deploy may change or remove.
// In a third of the runs nothing unclean happens, and then nothing may be repeated either.
//
// A seed fixes the events, but not how the goroutines interleave.
func TestSimulation(t *testing.T) {
	runs := *seeds
	if testing.Short() {
		runs = min(runs, 6)
	}
	for seed := *firstSeed; seed < *firstSeed+runs; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newSim(t, seed)
				defer s.close()
				for range 70 {
					s.step()
					time.Sleep(time.Duration(s.rng.ExpFloat64() * float64(time.Second)))
				}
				s.drain()
				s.check()
			})
		})
	}
	if reread.Load() == 0 && runs >= 6 {
		t.Error("no tenant was left behind")
	}
}

var reread atomic.Uint64

const simPartitions, simKeys = 2, 12

type sim struct {
	t       *testing.T
	rng     *rand.Rand
	clean   bool
	network kfake.VirtualNetwork
	broker  *simBroker
	admin   *kgo.Client
	source  kafka.Source
	// recreates is false for versions of the protocol that have no topic IDs.
	recreates bool
	members   []*simMember
	// tenants is the number among which the function of the next member divides the keys, or 0 for no function.
	tenants    int
	hasTenants bool

	// The broker's lock guards the rest.
	records []*simRecord
	stuck   map[string]bool
	calls   int
	log     strings.Builder
}

func newSim(t *testing.T, seed uint64) *sim {
	t.Helper()
	s := &sim{t: t, rng: rand.New(rand.NewPCG(seed, 0)), clean: seed%3 == 0, recreates: true, stuck: map[string]bool{}}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.ListenFn(s.network.Listen),
		kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "1000"}))
	s.must(err)
	if s.hasTenants = seed%4 >= 2; s.hasTenants {
		s.tenants = 3
	}
	s.broker = &simBroker{Cluster: cluster, grantsSessions: seed%5 != 0, sessions: map[int32]*simSession{}}
	s.admin, err = kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.Dialer(s.network.DialContext))
	s.must(err)
	s.broker.serveLogs()
	s.createTopic()
	s.source = kafka.Source{Brokers: cluster.ListenAddrs(), Group: "billing", Topics: []string{simTopic}}
	switch s.rng.IntN(4) {
	case 0:
		s.source.Protocol = kafka.ConsumerProtocol
	case 1: // Commits go by the topic's name.
		s.source.ClientOptions = []kgo.Opt{kgo.MaxVersions(kversion.V3_5_0())}
	case 2: // A fetch carries no epoch of what was read.
		s.source.ClientOptions, s.recreates = []kgo.Opt{kgo.MaxVersions(kversion.V2_6_0())}, false
	}
	s.join()
	return s
}

func (s *sim) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Write takes the members' logs, and the events.
func (s *sim) Write(p []byte) (int, error) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	return s.log.Write(p)
}

// change alters the logs or the handler.
func (s *sim) change(event string, do func()) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	fmt.Fprintf(&s.log, "%s EVENT %s\n", time.Now().Format(time.TimeOnly+".000"), event)
	do()
}

func (s *sim) step() {
	partition := s.rng.Int32N(simPartitions)
	switch n := s.rng.IntN(100); {
	case s.hasTenants && s.rng.IntN(6) == 0:
		s.tenantOutage(partition)
	case n < 2:
		s.change("the fetch sessions are evicted", func() { clear(s.broker.sessions) })
	case n < 35:
		s.produce(partition)
	case n < 47:
		key := s.key()
		s.change("key "+key+" fails", func() { s.stuck[key] = true })
	case n < 53:
		s.change("no key fails", func() { clear(s.stuck) })
	case n < 63:
		s.elect(partition, "a clean election", func(*simLog) {})
	case n < 69 && len(s.members) < 3:
		s.join()
	case n < 78:
		s.stopOne()
		s.join()
	case n < 84:
		// The next owner finishes what was stuck, and stops before it has read much.
		s.stopAll()
		s.change("no key fails", func() { clear(s.stuck) })
		s.join()
		time.Sleep(time.Duration(s.rng.IntN(1500)) * time.Millisecond)
		s.stopOne()
		s.join()
	case !s.clean:
		s.fault(partition)
	}
}

// tenantOutage lasts until no key fails, and is long enough for the tenant to be left behind.
func (s *sim) tenantOutage(partition int32) {
	tenant := s.rng.IntN(3)
	s.change(fmt.Sprint("tenant ", tenant, " is down"), func() {
		for key := tenant; key < simKeys; key += 3 {
			s.stuck[strconv.Itoa(key)] = true
		}
	})
	for range 4 {
		s.produce(partition)
	}
	time.Sleep(10 * time.Second)
	if !s.clean && s.rng.IntN(4) == 0 {
		s.change("the next members have another Tenant function", func() { s.tenants = []int{0, 2, 3, 3}[s.rng.IntN(4)] })
	}
}

func (s *sim) tenantFunction() func(*headway.Record) string {
	tenants := s.tenants
	if tenants == 0 {
		return nil
	}
	return func(r *headway.Record) string {
		if id, _ := strconv.Atoi(string(r.Value)); id%97 == 0 {
			return "" // As a tombstone.
		}
		key, _ := strconv.Atoi(string(r.Key))
		return strconv.Itoa(key % tenants)
	}
}

func (s *sim) fault(partition int32) {
	switch n := s.rng.IntN(100); {
	case n < 25:
		// The log is cut back, and grows again, under a note.
		key := s.key()
		s.change("key "+key+" fails", func() { s.stuck[key] = true })
		s.produce(partition)
		time.Sleep(3 * time.Second)
		s.stopAll()
		s.elect(partition, "an unclean election", s.truncate)
		s.produce(partition)
		s.produce(partition)
		s.join()
	case n < 45:
		s.elect(partition, "an unclean election", s.truncate)
		s.produce(partition)
	case n < 60:
		s.members[0].dead.Store(true)
		s.members[0].cut(true)
		s.stopOne()
		s.evictSilent(nil)
		s.join()
	case n < 75:
		s.isolate()
	case n < 90:
		s.change(fmt.Sprint("retention on ", partition), func() {
			log := s.broker.logs[partition]
			log.start += s.rng.Int64N((log.end()-log.start)/2 + 1)
			log.former = nil
			for _, r := range log.records[:log.start] {
				r.expired = true
			}
		})
	case s.recreates:
		s.must(s.broker.DeleteTopic(simTopic))
		s.createTopic()
		s.produce(partition)
	}
}

func (s *sim) key() string { return strconv.Itoa(s.rng.IntN(simKeys)) }

func (s *sim) createTopic() {
	s.change("the topic is created", func() {
		s.broker.logs = nil
		for range simPartitions {
			s.broker.logs = append(s.broker.logs, &simLog{})
		}
		s.broker.topicID = [16]byte{}
	})
	s.must(s.broker.CreateTopic(simTopic, simPartitions, nil))
	id := s.broker.TopicInfo(simTopic).TopicID
	s.change("its ID is known", func() { s.broker.topicID = id })
}

func (s *sim) produce(partition int32) {
	n := 1 + s.rng.IntN(60)
	s.change(fmt.Sprintf("%d records on %d", n, partition), func() {
		log := s.broker.logs[partition]
		for range n {
			r := &simRecord{id: len(s.records), partition: partition, offset: log.end(), epoch: log.epoch, key: s.key()}
			for _, earlier := range log.records {
				if earlier.key == r.key {
					r.previous = earlier
				}
			}
			s.records, log.records = append(s.records, r), append(log.records, r)
		}
	})
}

func (s *sim) elect(partition int32, event string, change func(*simLog)) {
	s.change(fmt.Sprint(event, " on ", partition), func() {
		log := s.broker.logs[partition]
		log.epoch++
		change(log)
	})
	s.must(s.broker.MoveTopicPartition(simTopic, partition, 0))
}

// truncate gives the lead to a replica that is behind, or back to the one that lost it.
func (s *sim) truncate(log *simLog) {
	was := log.records
	if log.former != nil && s.rng.IntN(3) == 0 {
		log.records = log.former
	} else {
		log.records = slices.Clone(was[:max(log.start, log.end()-s.rng.Int64N(80))])
	}
	log.former = was
	fmt.Fprintf(&s.log, "    from %d to %d records, in epoch %d\n", len(was), len(log.records), log.epoch)
}

// isolate cuts a member off, with work in its buffer, until another has taken its partitions.
func (s *sim) isolate() {
	m := s.members[0]
	s.change("a member is cut off", func() { m.cut(true) })
	m.failing.Store(true)
	s.join()
	s.change("no key fails", func() { clear(s.stuck) })
	time.Sleep(45 * time.Second)
	s.evictSilent(m)
	time.Sleep(15 * time.Second)
	m.failing.Store(false)
	time.Sleep(15 * time.Second)
	s.change("it is back", func() { m.cut(false) })
}

type simMember struct {
	*headway.Consumer
	clientID string
	cancel   func()
	ended    chan error
	// A dead member's calls do nothing, and a failing one's fail.
	dead, failing atomic.Bool

	mu    sync.Mutex
	isCut bool
	conns []*silentConn
}

// A silentConn loses what is written to it once it is cut.
type silentConn struct {
	net.Conn
	isCut atomic.Bool
}

func (c *silentConn) Write(p []byte) (int, error) {
	if c.isCut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (m *simMember) cut(cut bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.isCut = cut
	for _, conn := range m.conns {
		if cut {
			conn.isCut.Store(true)
		}
	}
}

func (s *sim) join() {
	ctx, cancel := context.WithCancel(s.t.Context())
	m := &simMember{clientID: fmt.Sprint(s.rng.Uint64()), cancel: cancel, ended: make(chan error, 1)}
	source := s.source
	source.ClientOptions = append(slices.Clone(source.ClientOptions), kgo.ClientID(m.clientID),
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			inner, err := s.network.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			conn := &silentConn{Conn: inner}
			conn.isCut.Store(m.isCut)
			m.conns = append(m.conns, conn)
			return conn, nil
		}))
	// The small buffer makes a lane give records up when it gains a neighbour.
	consumer, err := headway.New(source, func(_ context.Context, r *headway.Record) error { return s.handle(m, r) }, headway.Config{
		MaxBufferBytes: 64 << 10, MinConcurrency: 8, MaxConcurrency: 8, Retry: headway.RetryPolicy{MaxBackoff: time.Second},
		Tenant: s.tenantFunction(),
		Logger: slog.New(slog.NewTextHandler(s, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	s.must(err)
	m.Consumer = consumer
	s.change("a member starts", func() { s.members = append(s.members, m) })
	go func() { m.ended <- consumer.Run(ctx) }()
}

func (s *sim) stopOne() {
	m := s.members[0]
	s.change("a member stops", func() { s.members = s.members[1:] })
	m.cancel()
	if err := <-m.ended; err != nil && s.clean {
		s.t.Errorf("Run returned %v", err)
	}
	reread.Add(m.Stats().RereadBytes)
}

func (s *sim) stopAll() {
	for len(s.members) > 0 {
		s.stopOne()
	}
}

var errNotNow = errors.New("not now")

func (s *sim) handle(m *simMember, got *headway.Record) error {
	id, _ := strconv.Atoi(string(got.Value))
	time.Sleep(time.Duration(id%7) * 10 * time.Millisecond)
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	r := s.records[id]
	if m.dead.Load() || m.failing.Load() || s.stuck[r.key] {
		return errNotNow
	}
	if before := r.previous; before != nil && before.handled == 0 && !before.expired {
		s.t.Errorf("partition %d: offset %d ran before %d, of the same key", r.partition, r.offset, before.offset)
	}
	s.calls++
	r.handled, r.lastCall = r.handled+1, s.calls
	return nil
}

// drain ends the faults, and waits until the group has committed the end of every log.
func (s *sim) drain() {
	s.change("no key fails", func() { clear(s.stuck) })
	for began := time.Now(); time.Since(began) < 10*time.Minute; {
		time.Sleep(10 * time.Second)
		s.evictSilent(nil)
		commits, err := kadm.NewClient(s.admin).FetchOffsets(s.t.Context(), s.source.Group)
		s.must(err)
		drained := 0
		for partition, log := range s.broker.logs {
			if commit, ok := commits.Lookup(simTopic, int32(partition)); ok && commit.At == log.end() {
				drained++
			}
		}
		if drained == simPartitions {
			return
		}
	}
	s.t.Errorf("the backlog does not drain: %+v", s.broker.GroupInfo(s.source.Group))
	for _, m := range s.members {
		s.t.Logf("a member has %+v", m.Stats().Partitions)
	}
}

// evictSilent removes the members that have stopped, and one that is cut off. Kafka would
// by itself, but kfake ends no session during a rebalance or after a first join.
func (s *sim) evictSilent(cutOff *simMember) {
	group := s.broker.GroupInfo(s.source.Group)
	if group == nil || s.source.Protocol != kafka.ClassicProtocol {
		return
	}
	for _, member := range group.Members {
		if !slices.ContainsFunc(s.members, func(m *simMember) bool { return m.clientID == member.ClientID && m != cutOff }) {
			leave := kmsg.LeaveGroupRequest{Group: group.Group, Members: []kmsg.LeaveGroupRequestMember{{MemberID: member.MemberID}}}
			_, err := leave.RequestWith(s.t.Context(), s.admin)
			s.must(err)
		}
	}
}

func (s *sim) check() {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	for partition, log := range s.broker.logs {
		var lost, repeated, stale []int64
		last := map[string]*simRecord{}
		for _, r := range slices.Backward(log.records[log.start:]) {
			switch newest := last[r.key]; {
			case r.handled == 0:
				lost = append(lost, r.offset)
			case r.handled > 1 && s.clean:
				repeated = append(repeated, r.offset)
			case newest == nil:
				last[r.key] = r
			case r.lastCall > newest.lastCall:
				stale = append(stale, r.offset)
			}
		}
		if len(lost)+len(repeated)+len(stale) > 0 {
			s.t.Errorf("partition %d: lost %v; repeated %v; run after their key's last record %v", partition, lost, repeated, stale)
		}
	}
	if s.clean && strings.Contains(s.log.String(), "truncated") {
		s.t.Error("a truncation was reported, and there was none")
	}
}

func (s *sim) close() {
	s.stopAll()
	time.Sleep(time.Minute) // For the fetches that the broker is holding.
	s.admin.Close()
	s.broker.Close()
	if s.t.Failed() {
		s.t.Logf("the events, and the members' errors:\n%s", &s.log)
	}
}
