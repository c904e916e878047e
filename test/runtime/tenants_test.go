//go:build real

package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/commitnote"
	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/kafka"
)

const (
	tenants    = 10
	tenantKeys = partitions * tenants * 4
	// With this padding, one wave has more of each tenant than a partition's share of the buffer holds.
	tenantWave, tenantPadding, tenantBuffer = 12_000, 3 << 10, 1 << 20
	// firstRelease knows nothing of tenants.
	firstRelease = "df594f6"
)

// tenantOf puts every tenant in every partition.
func tenantOf(key int) int { return key / partitions % tenants }

func isDown(key int) bool { return tenantOf(key) == tenantOf(stuckKey) }

// A tenantSpec gives a member tenants, of which that of stuckKey fails during the outage.
type tenantSpec struct {
	// Shift gives each tenant another's name, so that a note's cursors point at the wrong records.
	Shift int
}

func keyOf(r *headway.Record) int {
	key, _ := strconv.Atoi(string(r.Key))
	return key
}

func (s *tenantSpec) name(r *headway.Record) string {
	return fmt.Sprint("tenant-", (tenantOf(keyOf(r))+s.Shift)%tenants)
}

// startOutage returns a group that has left one tenant behind in every partition.
func startOutage(t *testing.T) *group {
	g := newGroup(t, kafkatest.Shared(t), kafka.ClassicProtocol)
	g.padding, g.spec.Tenants, g.spec.Session = tenantPadding, &tenantSpec{}, 6*time.Second
	g.spec.Outage = filepath.Join(t.TempDir(), "outage")
	if err := os.WriteFile(g.spec.Outage, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	g.fill()
	g.awaitSettled()
	g.publishTenants(tenantWave)
	g.awaitOthers()
	g.awaitLeftBehind()
	return g
}

func (g *group) publishTenants(n int) (first int) {
	next := len(g.keys)
	return g.publish(n, func() int {
		next++
		return next * 7 % tenantKeys // Seven is prime to their number.
	})
}

// awaitSettled waits until every member has partitions.
func (g *group) awaitSettled() {
	g.t.Helper()
	g.await(func() error {
		described, err := g.admin.DescribeGroups(g.t.Context(), g.spec.Group)
		owners := 0
		for _, m := range described[g.spec.Group].Members {
			if assigned, ok := m.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				owners++
			}
		}
		if owners != len(g.members) {
			return errors.Join(err, fmt.Errorf("%d of %d members have partitions", owners, len(g.members)))
		}
		return nil
	})
}

// awaitOthers waits until the tenants that are not down have finished all their records.
func (g *group) awaitOthers() {
	g.t.Helper()
	g.await(func() error {
		for record, finishes := range g.finishes() {
			if key := g.keys[record]; finishes == 0 && !isDown(key) {
				return fmt.Errorf("record %d of tenant %d, in partition %d, still waits", record, tenantOf(key), partitionOf(key))
			}
		}
		return nil
	})
}

// awaitLeftBehind waits until every commit's note has a cursor.
func (g *group) awaitLeftBehind() {
	g.t.Helper()
	g.await(func() error {
		fetched, err := g.admin.FetchOffsets(g.t.Context(), g.spec.Group)
		for p := range int32(partitions) {
			commit := fetched[g.spec.Topic][p]
			note, _ := commitnote.Decode(commitnote.Place{Topic: g.spec.Topic, Partition: p, Commit: commit.At}, commit.Metadata)
			if note.Behind == nil {
				return errors.Join(err, fmt.Errorf("the commit of partition %d, at %d, leaves no tenant behind", p, commit.At))
			}
		}
		return nil
	})
}

// replace applies a fault to a member while the others' records are flowing, and starts another.
func (g *group) replace(id int, fault func(id int)) {
	g.t.Helper()
	first, seen := g.publishTenants(tenantWave/4), len(g.events)
	g.await(func() error {
		if !slices.ContainsFunc(g.events[seen:], func(e event) bool { return e.kind == finished && e.record >= first }) {
			return errors.New("none of the new records is finished")
		}
		return nil
	})
	fault(id)
	g.fill()
	g.awaitSettled()
}

func (g *group) endOutage(guarantees ...guarantee) {
	g.t.Helper()
	g.publishTenants(tenantKeys)
	g.awaitOthers()
	if err := os.Remove(g.spec.Outage); err != nil {
		g.t.Fatal(err)
	}
	g.finish(append(guarantees, noneLost, keysInOrder, keysEndInOrder)...)
}

// keysEndInOrder holds if whatever was repeated of a key was repeated up to its last record.
func keysEndInOrder(h history) error {
	want, got := map[int]int{}, map[int]int{}
	for record, key := range h.keys {
		want[key] = record
	}
	for _, e := range h.events {
		if e.kind == finished {
			got[h.keys[e.record]] = e.record
		}
	}
	for key, last := range want {
		if got[key] != last {
			return fmt.Errorf("key %d ended on record %d, not on %d", key, got[key], last)
		}
	}
	return nil
}

// buildFirstRelease returns that release's build of these tests, whose member fails for stuckKey alone.
func buildFirstRelease(t *testing.T) string {
	dir := t.TempDir()
	run := func(in, name string, args ...string) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, name, args...)
		cmd.Dir = in
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
	}
	run("../..", "git", "archive", "--output", filepath.Join(dir, "source.tar"), firstRelease)
	run(dir, "tar", "-xf", "source.tar")
	run(dir, "go", "test", "-c", "-trimpath", "-buildvcs=false", "-vet=off", "-tags", "real", "-o", "member", "./test/runtime")
	return filepath.Join(dir, "member")
}

func TestRealATenantLeftBehindOutlasts(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T){
		"a rolling restart": func(t *testing.T) {
			g := startOutage(t)
			for _, id := range g.running() {
				g.replace(id, g.stop)
			}
			g.awaitLeftBehind()
			g.endOutage(noneRepeated, oneCallPerKey)
		},
		"kill -9": func(t *testing.T) {
			g := startOutage(t)
			for _, id := range g.running()[:2] {
				g.replace(id, g.kill)
			}
			g.endOutage()
		},
		"a changed Tenant function": func(t *testing.T) {
			g := startOutage(t)
			g.spec.Tenants = &tenantSpec{Shift: 1}
			for _, id := range g.running() {
				g.replace(id, g.stop)
			}
			g.endOutage(oneCallPerKey)
		},
		"a member of the first release": func(t *testing.T) {
			old := buildFirstRelease(t)
			g := startOutage(t)
			id := g.spec.ID
			g.program = old
			g.replace(g.running()[0], g.stop)
			g.awaitBusy(0, []int{id})
			g.program = os.Args[0]
			g.replace(id, g.stop)
			g.endOutage(oneCallPerKey)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}
