package headway_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/consume"
)

// rig runs a Consumer in virtual time, on a source that the test drives by hand.
type rig struct {
	*headway.Consumer
	t      *testing.T
	engine *consume.Engine
	lanes  map[int32]*consume.Lane
	// final is the progress of each lane at shutdown.
	final map[int32]consume.Progress
	stop  func()

	mu  sync.Mutex
	log bytes.Buffer
	// dead and later are the offsets written to the outbox, which fails with refusal.
	dead, later []int64
	refusal     error
}

func (r *rig) put(list *[]int64, letter consume.Letter) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusal == nil {
		*list = append(*list, letter.Record.Offset)
	}
	return r.refusal
}

func (r *rig) DeadLetter(_ context.Context, l consume.Letter) error { return r.put(&r.dead, l) }
func (r *rig) Postpone(_ context.Context, l consume.Letter) error   { return r.put(&r.later, l) }

func (r *rig) refuse(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusal = err
}

func (r *rig) deadLetters() []int64 {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(slices.Values(r.dead))
}

func (r *rig) wantProblem(phrase string) {
	r.t.Helper()
	if problems := r.Stats().Problems; !strings.Contains(fmt.Sprint(problems), phrase) || (phrase == "" && len(problems) > 0) {
		r.t.Errorf("problems = %v, want %q", problems, phrase)
	}
}

type rigFeed struct{ *rig }

func (r *rig) Open(consume.Setup) (consume.Feed, error) { return rigFeed{r}, nil }

func (f rigFeed) Run(ctx context.Context, e *consume.Engine) error {
	f.engine = e
	e.SetOutbox(f.rig, true)
	<-ctx.Done()
	for partition := range f.lanes {
		f.final[partition] = f.revoke(partition)
	}
	return nil
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(p)
}

func (r *rig) logged(phrase string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), phrase)
}

// start takes a handler for New or for NewBatch.
func start(t *testing.T, config headway.Config, handler any) *rig {
	t.Helper()
	r := &rig{t: t, lanes: map[int32]*consume.Lane{}, final: map[int32]consume.Progress{}}
	config.Logger = slog.New(slog.NewTextHandler(r, nil))
	var err error
	switch h := handler.(type) {
	case func(context.Context, *headway.Record) error:
		r.Consumer, err = headway.New(r, h, config)
	case func(context.Context, []*headway.Record) error:
		r.Consumer, err = headway.NewBatch(r, h, config)
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Errorf("Run returned %v", err)
		}
	})
	t.Cleanup(r.stop)
	synctest.Wait()
	return r
}

func (r *rig) lane(partition int32) *consume.Lane {
	if r.lanes[partition] == nil {
		r.lanes[partition] = r.engine.Assign(consume.Assignment{Topic: "orders", Partition: partition, Refetchable: true})
	}
	return r.lanes[partition]
}

func (r *rig) revoke(partition int32) consume.Progress {
	lane := r.lane(partition)
	r.engine.Drain(lane)
	progress := lane.Progress(1000)
	r.engine.Drop(lane)
	delete(r.lanes, partition)
	return progress
}

// send delivers a record for each key, and waits until nothing more can happen without time passing.
func (r *rig) send(partition int32, keys ...string) {
	records := make([]consume.Record, len(keys))
	for i, key := range keys {
		records[i] = consume.Record{Key: []byte(key), Timestamp: time.Now()}
	}
	r.sendRecords(partition, records...)
}

func (r *rig) sendRecords(partition int32, records ...consume.Record) {
	lane := r.lane(partition)
	from := lane.Want().Position
	items := make([]*consume.Item, len(records))
	for i, record := range records {
		record.Topic = "orders"
		record.Partition = partition
		record.Offset = from + int64(i)
		items[i] = consume.NewItem(record)
	}
	if !lane.Deliver(from, items, from+int64(len(items))) {
		r.t.Fatal("the lane refused its records")
	}
	synctest.Wait()
}

func (r *rig) wantProgress(partition int32, want string) {
	r.t.Helper()
	synctest.Wait()
	if got := fmt.Sprint(r.lane(partition).Progress(1000)); got != want {
		r.t.Errorf("progress = %s, want %s", got, want)
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func distinctKeys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint("k", i)
	}
	return keys
}

// journal is a list that handlers append to.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

func (j *journal) want(t *testing.T, want string) {
	t.Helper()
	synctest.Wait()
	j.mu.Lock()
	defer j.mu.Unlock()
	if got := strings.Join(j.lines, " "); got != want {
		t.Errorf("calls = %q, want %q", got, want)
	}
}

func fixed(concurrency int) headway.Config {
	return headway.Config{MinConcurrency: concurrency, MaxConcurrency: concurrency}
}

func sleeper(d time.Duration) func(context.Context, *headway.Record) error {
	return func(ctx context.Context, _ *headway.Record) error {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
		return nil
	}
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
