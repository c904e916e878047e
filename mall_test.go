package headway_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/leaderepoch"
	"github.com/headway/headway/internal/maybe"
)

const (
	everyone      = -1
	keysPerTenant = 5000
	// A fetch takes fetchTime, and brings at most fetchRecords of each partition.
	fetchTime    = 10 * time.Millisecond
	fetchRecords = 1000
)

var errPanics = errors.New("the handler is to panic")

// A mall has logs that can be read again, with 2,000 records a second of 1 KiB from ten tenants. A call takes 10 ms.
type mall struct {
	*rig
	config  headway.Config
	rng     *rand.Rand
	tenants int
	logs    [][]sale
	began   time.Time
	value   []byte
	// hotKey, if set, says which of a tenant's records have the key 0.
	hotKey func(tenant int32) bool
	// reread counts the records that were fetched again, and mostBytes is the largest charge to the budget.
	reread    int
	mostBytes int64

	mu      sync.Mutex
	failing map[int]way
	// exempted are the tenants that are expected to wait. The rest of these fields are about the others.
	exempted      map[int]bool
	waits         []time.Duration
	written, done int
	worstShare    float64
	// last is the offset of each key that was handled last, and handled counts all.
	last    map[[2]int32]int64
	handled int
}

type sale struct {
	tenant, key int32
	at          time.Duration
}

func newMall(t *testing.T, config headway.Config, partitions int) *mall {
	t.Helper()
	config.Tenant = byPrefix
	return &mall{
		rig: &rig{t: t}, config: config, rng: rand.New(rand.NewPCG(1, 2)), tenants: 10, logs: make([][]sale, partitions),
		began: time.Now(), value: make([]byte, 1024), worstShare: 1,
		failing: map[int]way{}, exempted: map[int]bool{}, last: map[[2]int32]int64{},
	}
}

func openMall(t *testing.T, config headway.Config, partitions int) *mall {
	t.Helper()
	m := newMall(t, config, partitions)
	m.open(func(ctx context.Context, r *headway.Record) error { return m.handle(ctx, r) })
	return m
}

func (m *mall) open(handler any) {
	m.rig = start(m.t, m.config, handler)
	for p := range int32(len(m.logs)) {
		m.assign(p, 0, commitnote.Note{})
	}
}

func (m *mall) assign(p int32, commit int64, note commitnote.Note) {
	m.lanes[p] = m.engine.Assign(consume.Assignment{
		Topic: "orders", Partition: p, Start: commit, Finished: note.Finished, Behind: note.Behind, Refetchable: true, CatchesUp: true,
	})
}

// handOver passes each partition through a note, as to another member.
func (m *mall) handOver() {
	for p, log := range m.logs {
		lane := m.lanes[int32(p)]
		m.engine.Drain(lane)
		progress, behind := lane.Checkpoint(commitnote.MaxRanges)
		place := commitnote.Place{Commit: progress.Commit}
		text, _ := commitnote.Encode(place, commitnote.Note{
			Finished: progress.Finished, Behind: behind, Vitals: maybe.Some(lane.Vitals()),
			Log: maybe.Some(commitnote.Log{History: leaderepoch.History{End: int64(len(log))}}),
		}, commitnote.MaxLength)
		note, _ := commitnote.Decode(place, text)
		m.engine.Drop(lane)
		m.assign(int32(p), progress.Commit, note)
	}
}

func (m *mall) fail(tenant int, w way) {
	m.exempt(tenant)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failing[tenant] = w
}

func (m *mall) mend(tenant int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.failing, tenant)
}

func (m *mall) exempt(tenant int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.exempted[tenant] = true
}

func (m *mall) handle(ctx context.Context, records ...*headway.Record) error {
	called, w := time.Since(m.began), way{after: 10 * time.Millisecond}
	m.mu.Lock()
	for _, r := range records {
		for _, whose := range []int{everyone, int(m.logs[r.Partition][r.Offset].tenant)} {
			if failing, fails := m.failing[whose]; fails {
				w = failing
			}
		}
	}
	m.mu.Unlock()
	if w.after > time.Minute {
		<-ctx.Done()
	} else {
		time.Sleep(w.after)
	}
	if errors.Is(w.err, errPanics) {
		panic("boom")
	} else if w.err != nil {
		return w.err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range records {
		s := m.logs[r.Partition][r.Offset]
		if last, seen := m.last[[2]int32{s.tenant, s.key}]; seen && last >= r.Offset {
			if !m.t.Failed() { // Thousands may follow.
				m.t.Errorf("key %s: offset %d came after %d", r.Key, r.Offset, last)
			}
		}
		m.last[[2]int32{s.tenant, s.key}] = r.Offset
		if m.handled++; !m.exempted[int(s.tenant)] {
			m.done, m.waits = m.done+1, append(m.waits, called-s.at)
		}
	}
	return nil
}

func (m *mall) write(records int, tenant func() int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for range records {
		s := sale{int32(tenant()), m.rng.Int32N(keysPerTenant), time.Since(m.began)}
		if m.hotKey != nil && m.hotKey(s.tenant) {
			s.key = 0
		}
		p := int(s.key) % len(m.logs)
		if m.logs[p] = append(m.logs[p], s); !m.exempted[int(s.tenant)] {
			m.written++
		}
	}
}

// read takes records from a position while a lane has room, as a fetcher does.
func (m *mall) read(p int32, position int64, room func(int64) consume.Want, add func(consume.Stretch)) (records int) {
	log, key := m.logs[p], []byte{}
	for end := min(position+fetchRecords, int64(len(log))); position < end; {
		want, stretch := room(position), consume.Stretch{From: position}
		for ; position < end && want.Room > 0; position++ {
			s := log[position]
			key = strconv.AppendInt(append(strconv.AppendInt(append(key[:0], 't'), int64(s.tenant), 10), '/'), int64(s.key), 10)
			item := consume.NewItem(consume.Record{Partition: p, Offset: position, Key: key, Value: m.value, Timestamp: m.began.Add(s.at)})
			stretch.Items, want.Room = append(stretch.Items, item), want.Room-item.Cost()-want.RecordOverhead
		}
		if stretch.Next = position; len(stretch.Items) == 0 {
			break
		}
		m.engine.Label(m.t.Context(), stretch.Items)
		add(stretch)
		records += len(stretch.Items)
	}
	return records
}

func (m *mall) fetch() {
	for p := range int32(len(m.logs)) {
		lane := m.lanes[p]
		m.read(p, lane.Want().Position, func(int64) consume.Want { return lane.Want() },
			func(s consume.Stretch) { lane.Add(s.From, s.Items, s.Next) })
		if want := lane.NextBehind(); want.Room > 0 {
			m.reread += m.read(p, want.Position, lane.WantBehind, func(s consume.Stretch) {
				if _, sound := lane.AddBehind(s); !sound {
					m.t.Fatal("what was read again is not what was left")
				}
			})
		}
	}
}

// trade notes the least share of the others' records that any ten seconds have handled.
func (m *mall) trade(d time.Duration) {
	for ; d > 0; d -= 10 * time.Second {
		m.mu.Lock()
		written, done := m.written, m.done
		m.mu.Unlock()
		for range min(d, 10*time.Second) / fetchTime {
			m.write(int(2000*fetchTime.Seconds()), func() int { return m.rng.IntN(m.tenants) })
			time.Sleep(fetchTime)
			m.fetch()
		}
		synctest.Wait()
		m.mostBytes = max(m.mostBytes, m.Stats().BufferedBytes)
		m.mu.Lock()
		m.worstShare = min(m.worstShare, float64(m.done-done)/float64(m.written-written))
		m.mu.Unlock()
	}
}

func (m *mall) records() (records int) {
	for _, log := range m.logs {
		records += len(log)
	}
	return records
}

func (m *mall) tradeUntilDrained() {
	m.t.Helper()
	began := time.Now()
	for int(m.Stats().Handled) < m.records()-500 {
		if m.trade(10 * time.Second); time.Since(began) > 20*time.Minute {
			m.t.Fatalf("it does not drain: %+v", m.Stats())
		}
	}
	m.t.Logf("drained within %v", time.Since(began))
}

func (m *mall) forgetWaits() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.waits, m.worstShare = nil, 1
}

func (m *mall) wantOthersServed(p99 time.Duration) {
	m.t.Helper()
	defer m.forgetWaits()
	m.mu.Lock()
	defer m.mu.Unlock()
	slices.Sort(m.waits)
	wait, longest := m.waits[len(m.waits)*99/100], m.waits[len(m.waits)-1]
	m.t.Logf("the others: %.1f%% of their rate in the worst 10 s; p99 wait %v, longest %v", 100*m.worstShare, wait, longest)
	if m.worstShare < 0.95 || wait >= p99 {
		m.t.Error("that is too slow")
	}
}

// wantAllDone also finds a repeat or a loss, by the count.
func (m *mall) wantAllDone() {
	m.t.Helper()
	// A record that was told to wait a minute, just before its tenant was mended, may wait a tenth more.
	for range 70 * time.Second / fetchTime {
		m.fetch()
		time.Sleep(fetchTime)
	}
	for p, log := range m.logs {
		m.wantProgress(int32(p), "{"+strconv.Itoa(len(log))+" []}")
	}
	m.wantProblem("")
	s := m.Stats()
	m.t.Logf("%d records, %d read again; at most %d MiB buffered", m.records(), m.reread, m.mostBytes>>20)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.handled != m.records() || s.DeadLettered > 0 || len(s.Tenants) > 0 || s.BufferedBytes > 0 || m.mostBytes > s.MaxBufferBytes {
		m.t.Errorf("%d were handled and %d dead-lettered; %d bytes and %+v remain", m.handled, s.DeadLettered, s.BufferedBytes, s.Tenants)
	}
}
