//go:build real

package runtime_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/process"
	"github.com/headway/headway/kafka"
)

const (
	totalRecords = 200_000
	partitions   = 12
	groupSize    = 3
)

func partitionOf(key int) int32 { return int32(key % partitions) }

// A group is consumer processes, their topic and their journal. It belongs to
// the test's goroutine.
type group struct {
	history

	t       *testing.T
	cluster *kafkatest.Cluster
	admin   *kadm.Client
	spec    memberSpec // For the next member.
	journal journal
	members map[int]*process.Process // Those that should be running.
	skewed  *rand.Zipf
	ends    [partitions]int64
	program string // The next member's.
	padding int    // Bytes that each record carries in a header.
}

func newGroup(t *testing.T, cluster *kafkatest.Cluster, protocol kafka.Protocol) *group {
	seed := rand.Uint64()
	t.Logf("the keys' seed is %d", seed)
	g := &group{
		t:       t,
		cluster: cluster,
		program: os.Args[0],
		admin:   cluster.Admin(t),
		members: map[int]*process.Process{},
		// The busiest key gets about one record in 40.
		skewed: rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.1, 8, 5000),
		spec: memberSpec{
			Brokers:  cluster.Addrs(),
			Group:    cluster.Name(t, "runtime"),
			Topic:    cluster.Topic(t, partitions, nil),
			Protocol: protocol,
			Journal:  filepath.Join(t.TempDir(), "journal"),
		},
	}
	var err error
	if g.journal, err = openJournal(g.spec.Journal); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.journal.file.Close() })
	return g
}

// fill starts members until the group has its size.
func (g *group) fill() {
	g.t.Helper()
	for ; len(g.members) < groupSize; g.spec.ID++ {
		spec, err := json.Marshal(g.spec)
		if err != nil {
			g.t.Fatal(err)
		}
		cmd := exec.CommandContext(context.WithoutCancel(g.t.Context()), g.program, "member", strconv.Itoa(g.spec.ID))
		cmd.Env = append(os.Environ(), envMember+"="+string(spec))
		g.members[g.spec.ID] = kafkatest.Background(g.t, cmd)
	}
}

func (g *group) running() []int { return slices.Sorted(maps.Keys(g.members)) }

func (g *group) kill(id int) {
	g.members[id].Kill()
	delete(g.members, id)
}

// stop sends SIGTERM and expects a clean exit.
func (g *group) stop(id int) {
	g.t.Helper()
	member := g.members[id]
	delete(g.members, id)
	go member.Stop()
	select {
	case <-member.Done():
	case <-time.After(kafkatest.Patience):
		g.t.Fatalf("member %d did not stop", id)
	}
	if err := member.Wait(); err != nil {
		g.t.Fatalf("member %d stopped with %v", id, err)
	}
}

func (g *group) skewedKey() int { return int(g.skewed.Uint64()) }

// publish adds n records to the workload and returns the index of the first.
func (g *group) publish(n int, nextKey func() int) (first int) {
	g.t.Helper()
	first = len(g.keys)
	records, padding := make([]*kgo.Record, n), make([]byte, g.padding)
	for i := range records {
		key := nextKey()
		records[i] = kgo.KeyStringRecord(strconv.Itoa(key), strconv.Itoa(first+i))
		records[i].Topic, records[i].Partition = g.spec.Topic, partitionOf(key)
		if g.padding > 0 {
			records[i].Headers = []kgo.RecordHeader{{Key: "padding", Value: padding}}
		}
		g.keys = append(g.keys, key)
		g.ends[partitionOf(key)]++
	}
	g.cluster.ProduceRecords(g.t, records...)
	return first
}

func (g *group) readJournal() {
	g.t.Helper()
	g.events = append(g.events, g.journal.since(g.t, len(g.events))...)
}

// await waits for a condition on the latest history. It allows for a slow
// machine by failing only after a long time in which no record finished.
func (g *group) await(check func() error) {
	g.t.Helper()
	for met := false; !met; {
		kafkatest.Eventually(g.t, func() error {
			for id, member := range g.members {
				select {
				case <-member.Done():
					g.t.Fatalf("member %d exited by itself: %v", id, member.Wait())
				default:
				}
			}
			seen := len(g.events)
			g.readJournal()
			err := check()
			if met = err == nil; !met && slices.ContainsFunc(g.events[seen:], func(e event) bool { return e.kind == finished }) {
				time.Sleep(100 * time.Millisecond)
				return nil
			}
			return err
		})
	}
}

// awaitBusy returns one of the candidates once it is well into the records from
// first on.
func (g *group) awaitBusy(first int, candidates []int) (id int) {
	g.t.Helper()
	const wellInto = 2000
	counts, seen := map[int]int{}, 0
	g.await(func() error {
		for ; seen < len(g.events); seen++ {
			e := g.events[seen]
			if e.kind == finished && e.record >= first && slices.Contains(candidates, e.member) {
				if counts[e.member]++; counts[e.member] == wellInto {
					id = e.member
					return nil
				}
			}
		}
		return fmt.Errorf("of the records from %d on, members %v have finished only %v", first, candidates, counts)
	})
	return id
}

// leftBy looks at the partitions on which a member has worked since the record
// first. It counts their unfinished records, and the finished records above
// those, which only the commit's note keeps from being repeated.
func (g *group) leftBy(id, first int) (unfinished, ahead int) {
	g.t.Helper()
	g.readJournal()
	var worked, holed [partitions]bool
	for _, e := range g.events {
		if e.member == id && e.record >= first {
			worked[partitionOf(g.keys[e.record])] = true
		}
	}
	for record, finishes := range g.finishes() {
		switch p := partitionOf(g.keys[record]); {
		case worked[p] && finishes == 0:
			holed[p] = true
			unfinished++
		case holed[p]:
			ahead++
		}
	}
	return unfinished, ahead
}

// commits returns the group's commit on each partition, or 0 where it has none.
func (g *group) commits() (commits [partitions]int64, err error) {
	ctx, cancel := context.WithTimeout(g.t.Context(), kafkatest.Patience)
	defer cancel()
	fetched, err := g.admin.FetchOffsets(ctx, g.spec.Group)
	for p, commit := range fetched[g.spec.Topic] {
		commits[p] = commit.At
	}
	return commits, errors.Join(err, fetched.Error())
}

func (g *group) awaitCommits(want [partitions]int64) {
	g.t.Helper()
	g.await(func() error {
		got, err := g.commits()
		if err == nil && got != want {
			return fmt.Errorf("the commits are %v, want %v", got, want)
		}
		return err
	})
}

// finish waits until the group says that it is done, stops it, and judges what
// it really did.
func (g *group) finish(guarantees ...guarantee) {
	g.t.Helper()
	g.awaitCommits(g.ends)
	for _, id := range g.running() {
		g.stop(id)
	}
	g.readJournal()
	calls := 0
	for _, n := range g.finishes() {
		calls += n
	}
	g.t.Logf("%d records took %d successful calls in %d processes", len(g.keys), calls, g.spec.ID)
	for _, check := range guarantees {
		if err := check(g.history); err != nil {
			g.t.Error(err)
		}
	}
}
